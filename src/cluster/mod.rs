//! The API server: the watches that keep the snapshot, live re-reads, and reservations.

pub mod access;
pub mod admission;
mod api;
mod cache;
mod client;
pub mod events;
pub mod judging;
pub mod leases;
pub mod live;
pub mod memory;
pub mod policy_status;
mod reader;
#[cfg(test)]
mod simulation;
pub mod watch;

pub use api::{ApiError, bounded, root_cause};
pub use cache::{Cache, Stale, Staleness, View};
pub use client::{Source, connect};
pub use reader::{Change, Listed, Reader};

/// The name of the Service and the registration, and of the writer of everything drainguard stores.
pub const NAME: &str = "drainguard";
