//! Decides. Snapshot, policy, request and time go in, and a decision comes out: no I/O, no clock.

mod case;
mod decision;
mod eviction;
mod ledger;
mod node;
pub mod placement;
mod plan;
mod policy;
mod profiles;
mod remedy;
mod request;
mod rules;

#[cfg(test)]
pub mod scene;

use jiff::Timestamp;

pub use decision::{Decision, Effect, Exemption, Finding, Verdict};
pub use eviction::judge_eviction;
pub use ledger::{Action, Attempt, GroupId, Ledger, Ledgers, Reservation};
pub use node::judge_node;
pub use plan::{Fate, Plan, Step};
pub use policy::{DrainPolicy, Handover, Mode, Policy, PolicyStatus};
pub use profiles::{Group, Query, Scope, guards};
pub use request::{Caller, Eviction, NodeChange, NodeRequest};
pub use rules::handover::{Progress, patroni_store, progress};

use crate::model::Snapshot;

/// All that a decision depends on, apart from the request.
#[derive(Clone, Copy)]
pub struct World<'a> {
    pub snapshot: &'a Snapshot,
    pub policy: &'a Policy,
    pub ledgers: &'a Ledgers,
    pub now: Timestamp,
}

impl<'a> World<'a> {
    /// With nothing reserved.
    pub fn new(snapshot: &'a Snapshot, policy: &'a Policy, now: Timestamp) -> Self {
        static NONE: Ledgers = Ledgers::new();
        Self { snapshot, policy, ledgers: &NONE, now }
    }
}
