//! drainguard is a Kubernetes admission webhook that stops a node drain from causing an outage.
//!
//! The product is the `drainguard` binary, and the library offers only its entry point.
//! docs/architecture.md has a map of the modules.

mod api;
mod audit;
mod cli;
mod cluster;
mod drain;
mod effort;
mod engine;
mod handover;
mod model;
mod operators;
mod store;
#[doc(hidden)]
pub mod testing;
mod text;
mod webhook;

pub use cli::main;
