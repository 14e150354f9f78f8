//! drainguard is a Kubernetes admission webhook that stops a node drain from causing an outage.
//!
//! The product is the `drainguard` binary, and the library offers only its entry point.
//! docs/contributing.md has a map of the modules.

mod api;
mod audit;
mod backstop;
mod cli;
mod cluster;
mod drain;
mod groups;
mod handover;
mod model;
mod operators;
mod placement;
mod plan;
mod policy;
mod roll;
mod rules;
#[cfg(test)]
mod scene;
mod store;
#[doc(hidden)]
pub mod testing;
mod text;
mod webhook;
mod work;

pub use cli::main;
