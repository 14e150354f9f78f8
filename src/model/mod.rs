//! Slim copies of Kubernetes' own objects. No I/O.
//!
//! Each type decodes straight from the API server's JSON and keeps only what a rule reads.

mod autoscaler;
mod budget;
mod job;
mod labels;
mod meta;
mod node;
mod overrides;
mod pod;
pub mod quantity;
mod quota;
mod selector;
mod service;
mod size;
mod spec;
mod storage;
mod uid;
mod workload;

#[cfg(test)]
pub mod fixtures;

pub use autoscaler::Autoscaler;
pub use budget::Budget;
pub use job::Job;
pub use labels::Labels;
pub use meta::{Key, Meta, Name, Namespace, OnlyMeta, Owner, OwnerKind, Shared, or_default};
pub use node::{
    DONE_AT, EXCLUDE_FROM_BALANCERS, HOLD_PREFIX, HOSTNAME, INTENT, Node, REVISIONS, Taint,
    TaintEffect,
};
pub use overrides::{ACCEPTED, ALLOW, ALLOW_UNTIL, DOWNTIME, Override, OwnAnnotations};
pub use pod::{ContainerHealth, PROTECT, Phase, Pod, PodKeys, Protection};
pub use quantity::Resources;
pub use quota::Quota;
pub use selector::{Requirement, Selector, SelectorSpec};
pub use service::{Backend, Extension, Service, TrafficPolicy};
pub use size::is_small;
pub use spec::{Containers, NodeSelector, Placement, PodTerm, Spec, Spread, Template, Unmodelled};
pub use storage::{Attachment, Claim, Volume};
pub use uid::Uid;
pub use workload::Workload;
