//! Why a member cannot be counted on.

use std::borrow::Cow;

use jiff::SignedDuration;

use super::{Case, World};
use crate::model::{Name, Owner, OwnerKind, Pod};
use crate::store::Snapshot;
use crate::text::{duration, quoted};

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
    #[error("is Pending, and no node has room for it")]
    NoRoom,
    #[error("has been down for {}", duration(*.0))]
    Overdue(SignedDuration),
    #[error("is not Ready")]
    NotReady,
    #[error("is on a node that is not Ready")]
    NodeNotReady,
    #[error("is being evicted by a NoExecute taint")]
    Tainted,
    #[error("is about to be removed by its own controller")]
    Superseded,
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
            Self::Unplaceable
            | Self::NoRoom
            | Self::Overdue(_)
            | Self::SameNode { leaving: false } => false,
            _ => true,
        }
    }
}

/// Whether the pod runs and is Ready, whatever is about to happen to it.
pub fn serving(world: World, pod: &Pod) -> Health {
    if pod.is_terminating() {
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
    let remembered = || world.memory.evictor(&pod.uid, world.now);
    if let Some(caller) = same_request.or_else(earlier).or_else(remembered) {
        return Err(Shortfall::Reserved(caller.clone()));
    }
    if is_superseded(world.snapshot, pod) {
        return Err(Shortfall::Superseded);
    }
    let workload =
        pod.owner.as_ref().and_then(|it| world.snapshot.workload(&pod.key.namespace, it));
    settled(world, pod, workload.map(|it| it.min_ready_seconds))?;
    let node = world.snapshot.node_of(pod);
    if node.is_some_and(|it| it.deleting && it.karpenter_finalizer) && pod.is_ignored_by_karpenter()
    {
        return Err(Shortfall::transient("will end with its node, which Karpenter is removing"));
    }
    let mut taints = node.into_iter().flat_map(|node| &node.taints);
    if taints.any(|taint| pod.spec.evicted_by(taint)) { Err(Shortfall::Tainted) } else { Ok(()) }
}

/// Whether a scale-down or a rollout has done with the pod, though it is not terminating yet.
pub fn is_superseded(snapshot: &Snapshot, pod: &Pod) -> bool {
    let (namespace, Some(owner)) = (&pod.key.namespace, pod.owner.as_deref()) else { return false };
    let Some(set) = snapshot.workload(namespace, owner) else { return false };
    if owner.kind == OwnerKind::StatefulSet {
        return pod.ordinal().is_some_and(|it| it >= set.first_ordinal as usize + set.replicas);
    }
    let is_replaced = |top: &Owner| {
        snapshot.workload(namespace, top).is_some_and(|deployment| {
            let ready = |owner| snapshot.count_under(namespace, owner, true);
            let enough = deployment.rollout.least_available.max(1) as usize;
            set.revision < deployment.revision
                && !deployment.rollout.paused
                && ready(top).saturating_sub(ready(owner)) >= enough
        })
    };
    set.replicas == 0 || set.owner.as_deref().is_some_and(is_replaced)
}

pub fn settled(world: World, pod: &Pod, seconds: Option<u32>) -> Health {
    match seconds.filter(|it| *it > 0).zip(pod.ready_for(world.now)) {
        Some((seconds, ready_for)) if ready_for.as_secs() < seconds.into() => {
            Err(Shortfall::Unsettled(seconds))
        }
        _ => Ok(()),
    }
}

/// For how long the pod has not served. Zero if it does, or if nothing tells.
pub fn down_for(world: World, pod: &Pod) -> SignedDuration {
    let dead_node = world.snapshot.node_of(pod).filter(|node| !node.ready);
    let since = pod.down_since().into_iter().chain(dead_node.and_then(|node| node.ready_changed));
    since.min().map_or(SignedDuration::ZERO, |since| world.now.duration_since(since))
}

/// Down for so long that nobody should be told to wait for it.
pub fn is_overdue(world: World, pod: &Pod) -> bool {
    let in_grace = pod.termination.as_ref().is_some_and(|it| it.deadline > world.now);
    !in_grace && down_for(world, pod) >= world.policy.time_to_recover()
}

/// Tells a pod that is stuck from one that is on its way. For a Pending one, that takes a search
/// of the nodes.
pub fn explain(world: World, pod: &Pod, shortfall: Shortfall, nodes_are_added: bool) -> Shortfall {
    if shortfall == Shortfall::Pending {
        let template = pod.template();
        let placement = world.search(&pod.key.namespace, &template).run();
        if placement.is_hopeless() {
            return Shortfall::Unplaceable;
        }
        if placement.unmodelled.is_none() && placement.found.is_err() && !nodes_are_added {
            return Shortfall::NoRoom;
        }
    }
    use Shortfall::{NodeNotReady, NotReady, Pending, Terminating};
    if matches!(shortfall, Pending | NotReady | NodeNotReady | Terminating)
        && is_overdue(world, pod)
    {
        return Shortfall::Overdue(down_for(world, pod));
    }
    shortfall
}
