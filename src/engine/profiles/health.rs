//! Why a member cannot be counted on.

use crate::engine::World;
use crate::engine::placement::Search;
use crate::model::text::quoted;
use crate::model::{Name, Pod};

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
    #[error("has a Patroni status that cannot be read ({0})")]
    UnreadableStatus(String),
    #[error("has a Patroni config that cannot be read ({0})")]
    UnreadableConfig(String),
    #[error("is in Patroni state {}", quoted(.0))]
    NotRunning(Name),
    #[error("lags by {bytes} bytes, over the limit of {limit}")]
    Lagging { bytes: u64, limit: i64 },
    #[error("is not streaming from the primary, and is behind it")]
    NotStreaming,
    #[error("is on an old timeline")]
    OldTimeline,
    #[error("is tagged nofailover")]
    NoFailover,
    #[error("publishes no api_url")]
    NoApi,
    #[error("cannot be promoted while Patroni is paused")]
    Paused,
    #[error("is not synchronous")]
    NotSynchronous,
    #[error("has too few synchronous peers to win a quorum")]
    TooFewVoters,
    #[error("has been Ready for less than 60 s")]
    Unsettled,
    #[error("is out of quorum")]
    OutOfQuorum,
    #[error("has no pod")]
    NoPod,
}

impl Shortfall {
    pub fn clears_by_itself(&self) -> bool {
        !matches!(
            self,
            Self::Unplaceable
                | Self::SameNode { leaving: false }
                | Self::UnreadableConfig(_)
                | Self::NoFailover
                | Self::NoApi
                | Self::Paused
        )
    }
}

/// Whether the pod runs and is Ready, whatever is about to happen to it.
pub fn serving(world: World, pod: &Pod) -> Result<(), Shortfall> {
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
pub fn up(world: World, pod: &Pod) -> Result<(), Shortfall> {
    serving(world, pod)?;
    if let Some(caller) =
        world.ledgers.values().find_map(|ledger| ledger.holder(&pod.uid, world.now))
    {
        return Err(Shortfall::Reserved(caller.clone()));
    }
    let mut taints = world.snapshot.node_of(pod).into_iter().flat_map(|node| &node.taints);
    if taints.any(|taint| pod.spec.evicted_by(taint)) { Err(Shortfall::Tainted) } else { Ok(()) }
}

/// Tells a Pending pod that is stuck from one that only waits. It takes a search of the nodes.
pub fn explain(world: World, pod: &Pod, shortfall: Shortfall) -> Shortfall {
    let stuck =
        || Search::new(world.snapshot, &pod.key.namespace, &pod.template()).run().is_hopeless();
    if shortfall == Shortfall::Pending && stuck() { Shortfall::Unplaceable } else { shortfall }
}
