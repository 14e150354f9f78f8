//! The indexed [`Snapshot`] of the cluster, and the [`Kind`]s that fill it. No I/O.

mod any;
mod census;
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

#[cfg(test)]
pub mod properties;

pub use any::Object;
pub use census::{Census, Class, Counted, Subject, Tally};
pub use kind::{Fetch, Kind, KindSpec, Query, whole};
pub use nodes::Nodes;
pub use resource::{Resource, ResourceFields};
pub use snapshot::Snapshot;
pub use table::{Row, Table, Tag};
