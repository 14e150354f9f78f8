//! Why a member cannot be counted on.

use std::borrow::Cow;

use crate::engine::placement::Search;
use crate::engine::{Case, World};
use crate::model::{Name, Pod};
use crate::text::quoted;

pub type Health = Result<(), Shortfall>;

/// Each reads as the rest of a sentence that begins with the member's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Shortfall {
    #[error("is terminating")]
    Terminating,
    #[error("is reserved for an eviction by {}", quoted(.0))]
    Reserved(Name),
    #[error("is Pending")]
    Pending,
    #[error("is Pending, and no node can take it")]
    Unplaceable,
    #[error("is not Ready")]
    NotReady,
    #[error("is on a node that is not Ready")]
    NodeNotReady,
    #[error("is being evicted by a NoExecute taint")]
    Tainted,
    #[error("is on the same node")]
    SameNode { leaving: bool },
    #[error("is not labelled as a standby that can take over")]
    NotStandby,
    #[error("has been Ready for less than {0} s")]
    Unsettled(u32),
    /// In an operator's words.
    #[error("{text}")]
    Reported { text: Cow<'static, str>, clears_by_itself: bool },
}

impl Shortfall {
    pub fn transient(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Reported { text: text.into(), clears_by_itself: true }
    }

    /// One that lasts until someone acts.
    pub fn lasting(text: impl Into<Cow<'static, str>>) -> Self {
        Self::Reported { text: text.into(), clears_by_itself: false }
    }

    pub fn clears_by_itself(&self) -> bool {
        match self {
            Self::Reported { clears_by_itself, .. } => *clears_by_itself,
            Self::Unplaceable | Self::SameNode { leaving: false } => false,
            _ => true,
        }
    }
}

/// Whether the pod runs and is Ready, whatever is about to happen to it.
pub fn serving(world: World, pod: &Pod) -> Health {
    if pod.terminating {
        Err(Shortfall::Terminating)
    } else if pod.node.is_none() {
        Err(Shortfall::Pending)
    } else if !pod.is_ready() {
        Err(Shortfall::NotReady)
    } else if !world
        .snapshot
        .node_of(pod)
        .is_some_and(|node| node.ready && !node.is_out_of_service())
    {
        Err(Shortfall::NodeNotReady)
    } else {
        Ok(())
    }
}

/// Whether the pod serves, and nothing is known that will stop it.
pub fn up(case: &Case, pod: &Pod) -> Health {
    let world = case.world;
    serving(world, pod)?;
    let same_request = case.disruption.takes(&pod.key).then(|| &case.caller().user);
    let earlier = || world.ledgers.values().find_map(|ledger| ledger.holder(pod, world.now));
    if let Some(caller) = same_request.or_else(earlier) {
        return Err(Shortfall::Reserved(caller.clone()));
    }
    let mut taints = world.snapshot.node_of(pod).into_iter().flat_map(|node| &node.taints);
    if taints.any(|taint| pod.spec.evicted_by(taint)) { Err(Shortfall::Tainted) } else { Ok(()) }
}

pub fn settled(world: World, pod: &Pod, seconds: Option<u32>) -> Health {
    let Some((seconds, since)) = seconds.filter(|it| *it > 0).zip(pod.ready_since) else {
        return Ok(());
    };
    let ready_for = world.now.as_second() - i64::from(since.get());
    if ready_for >= seconds.into() { Ok(()) } else { Err(Shortfall::Unsettled(seconds)) }
}

/// Tells a Pending pod that is stuck from one that only waits. It takes a search of the nodes.
pub fn explain(world: World, pod: &Pod, shortfall: Shortfall) -> Shortfall {
    let stuck =
        || Search::new(world.snapshot, &pod.key.namespace, &pod.template()).run().is_hopeless();
    if shortfall == Shortfall::Pending && stuck() { Shortfall::Unplaceable } else { shortfall }
}
