//! Slim copies of the cluster's objects, and the indexed [`Snapshot`] of them. No I/O.
//!
//! Each type decodes straight from the API server's JSON and keeps only what a rule reads.

mod budget;
mod ceph;
mod cnpg;
mod index;
mod kind;
mod labels;
mod meta;
mod node;
mod nodes;
mod overrides;
mod patroni;
mod pod;
mod policy;
mod quantity;
mod reason;
mod record;
mod selector;
mod shapes;
mod snapshot;
mod spec;
mod storage;
mod table;
pub mod text;
mod uid;
mod workload;

#[cfg(test)]
pub mod fixtures;
#[cfg(test)]
pub mod properties;

pub use budget::Budget;
pub use ceph::{CephCluster, CephSettings, DO_NOT_RECONCILE, MON_LIST, MonList};
pub use cnpg::CnpgCluster;
pub use kind::{Kind, Object};
pub use labels::Labels;
pub use meta::{Key, Name, Namespace, Owner, OwnerKind, Shared};
pub use node::{HOLD_PREFIX, HOSTNAME, INTENT, Node, Taint, TaintEffect};
pub use overrides::{ALLOW, ALLOW_UNTIL, Override};
pub use patroni::{PatroniConfig, PatroniObject, PatroniState, PatroniStatus, SyncMode};
pub use pod::{Phase, Pod};
pub use policy::StoredPolicy;
pub use quantity::Resources;
pub use reason::{Outlook, Reason, Rule};
pub use record::{DrainRecord, DrainRecordSpec, Outcome, Record, Ruling, Subject, SubjectKind};
pub use selector::{Requirement, Selector, SelectorSpec};
pub use snapshot::Snapshot;
pub use spec::{NodeSelector, PodTerm, Spec, Spread, Template, Unmodelled};
pub use storage::{Attachment, Claim, Volume};
pub use table::Table;
pub use uid::Uid;
pub use workload::Workload;
