//! drainguard is a Kubernetes admission webhook that stops a node drain from causing an outage.
//!
//! The product is the `drainguard` binary, and the library offers only its entry point.
//! Imports point one way: `cli`, `webhook` and `handover`, `audit`, `cluster`, `engine`, `model`.

mod audit;
mod cli;
mod cluster;
#[cfg(test)]
mod crds;
mod engine;
mod handover;
mod model;
#[doc(hidden)]
pub mod testing;
mod webhook;

pub use cli::main;
