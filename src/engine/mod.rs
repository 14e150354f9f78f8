//! Decides. Snapshot, policy, request and time go in, and a decision comes out: no I/O, no clock.

#[cfg(test)]
mod agreement;
mod case;
mod critical;
mod decision;
mod deletion;
mod eviction;
mod finding;
mod group;
pub mod kubectl;
mod memory;
mod modes;
mod node;
mod operator;
pub mod placement;
mod plan;
mod policy;
pub mod remedy;
mod request;
pub mod roll;
mod rules;

#[cfg(test)]
pub mod scene;
#[cfg(test)]
mod strain_tests;

use std::sync::LazyLock;

use jiff::Timestamp;

pub use case::Case;
pub use decision::{Decision, Exemption, Settles, Verdict};
pub use eviction::{judge_eviction, may_be_guarded, unjudged};
pub use finding::Finding;
pub use group::{
    Declared, Group, GroupReads, GroupRef, Health, Member, Role, Roster, Shortfall, Unknown,
    groups_of,
};
pub use memory::Memory;
pub use node::judge_node;
pub use operator::{Operator, Remedy, SolePrimary, Switchover, SwitchoverRequest};
pub use plan::{Fate, Forecast, Plan, Step};
pub use policy::{PodTraits, Policy, Profile};
pub use request::{Caller, Disruption, Eviction, NodeChange, NodeRequest, Via};
pub use rules::availability::delay_is_over;
pub use rules::handover::{Progress, progress, switchover_request};
pub use rules::karpenter::advice as karpenter_advice;
pub use rules::termination::stuck_pods;

use crate::api::Ledgers;
use crate::store::Snapshot;

/// All that a decision depends on, apart from the request.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub ledgers: &'a Ledgers,
    pub memory: &'a Memory,
    /// Set within a plan.
    pub shortcuts: Option<&'a placement::Shortcuts>,
    pub now: Timestamp,
}

impl<'a> World<'a> {
    /// With nothing reserved or remembered.
    pub fn new(snapshot: &'a Snapshot, policy: &'a Policy, now: Timestamp) -> Self {
        static NONE: Ledgers = Ledgers::new();
        static BLANK: LazyLock<Memory> = LazyLock::new(Memory::default);
        Self { snapshot, policy, ledgers: &NONE, memory: &BLANK, shortcuts: None, now }
    }
}
