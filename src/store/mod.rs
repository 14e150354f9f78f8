//! The indexed [`Snapshot`] of the cluster, and the [`Kind`]s that fill it. No I/O.

mod any;
mod index;
mod kind;
mod lookups;
mod nodes;
mod pods;
mod resource;
mod rows;
mod shapes;
mod snapshot;
mod table;
mod tallies;

#[cfg(test)]
pub mod properties;

pub use any::Object;
pub use kind::{Fetch, Kind, KindSpec, Need, Query, whole};
pub use resource::{Resource, ResourceFields};
pub use snapshot::Snapshot;
pub use table::{Row, Table, Tag};
pub use tallies::{Counted, Subject, Tallies, Tally};
