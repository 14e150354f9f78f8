//! A second registration, which fails closed and names only what is guarded. So a hold outlives
//! drainguard, as a PodDisruptionBudget outlives its controller. docs/backstop.md describes it.

mod keeper;
mod list;
pub mod registration;
mod shape;
#[cfg(test)]
mod tests;

use std::time::Duration;

use arc_swap::ArcSwap;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

pub use self::keeper::Keeper;
pub use self::list::List;
use crate::groups::{Eviction, NodeRequest, Via};
use crate::policy::Policy;

/// How long API servers get to notice a change to the registration.
const PROPAGATION: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub on: bool,
    /// The shapes of names, and the nodes, that should be in the registration and are not.
    pub uncovered: usize,
}

/// Whether the API server also asks about a request through the backstop.
#[derive(Clone, Copy, PartialEq)]
pub enum Covered {
    No,
    /// It has only just been listed.
    Probably,
    Surely,
}

/// What this replica knows of the backstop.
#[derive(Default)]
pub struct Backstop(ArcSwap<Known>);

#[derive(Default)]
struct Known {
    state: State,
    listed: List,
    /// What has been listed for long enough that every API server has it.
    in_force: List,
    /// After this time the keeper has not confirmed that.
    until: Option<Instant>,
}

impl Backstop {
    pub fn state(&self) -> State {
        self.0.load().state
    }

    fn covers(&self, has: impl Fn(&List) -> bool) -> Covered {
        let known = self.0.load();
        if !has(&known.listed) || known.until.is_none_or(|until| Instant::now() >= until) {
            Covered::No
        } else if has(&known.in_force) {
            Covered::Surely
        } else {
            Covered::Probably
        }
    }

    pub fn covers_eviction(&self, eviction: &Eviction) -> Covered {
        self.covers(|list| eviction.via == Via::Evict && list.has_pod(&eviction.pod))
    }

    pub fn covers_node(&self, policy: &Policy, request: &NodeRequest) -> Covered {
        let is_not_waived = registration::is_not_waived(policy, request);
        self.covers(|list| is_not_waived && list.nodes.contains(request.node.name()))
    }
}
