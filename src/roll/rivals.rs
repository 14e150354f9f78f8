//! Keeps the pods that move at the same time from taking each other's only place. Each eviction is
//! judged by the room that is free, which does not show the successors that have no node yet.

use jiff::{SignedDuration, Timestamp};

use super::Run;
use super::waits::{Hold, Limit};
use crate::api::{Finish, WorkloadId};
use crate::groups::World;
use crate::model::{Key, Pod, Resources, Shared, Spec, Uid};
use crate::placement::{Leeway, successor};

/// A successor that has no node so long after its pod has gone is waiting for something else.
const PLACED_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// A pod whose eviction has been asked for, and whose successor has no node yet.
#[derive(Clone)]
pub(super) struct Move {
    pod: Key,
    pub uid: Uid,
    workload: WorkloadId,
    spec: Shared<Spec>,
    /// Absent if it has plenty of places, or none to lose.
    leeway: Option<Leeway>,
    rivals: Rivals,
    last_seen: Timestamp,
}

/// The other pods that have been moving at any time since it began to.
#[derive(Clone, Default)]
struct Rivals {
    pods: usize,
    requests: Resources,
    /// Replicas may repel each other however much room there is.
    has_sibling: bool,
}

impl Move {
    fn beside(mut self, other: &Self) -> Self {
        self.rivals.pods += 1;
        self.rivals.requests.add(&other.spec.requests);
        self.rivals.has_sibling |= other.workload == self.workload;
        self
    }

    /// Whether a node is left for it, wherever the scheduler puts its rivals.
    fn is_sure_of_a_place(&self) -> bool {
        let Rivals { pods, requests, has_sibling } = &self.rivals;
        self.leeway.as_ref().is_none_or(|Leeway { nodes, room }| {
            let mut resources = self.spec.requests.iter().map(|(resource, _)| resource);
            pods < nodes || (!has_sibling && resources.all(|it| requests.get(it) <= room.get(it)))
        })
    }
}

impl Run {
    /// Counts the pod as moving, unless it must wait for others to get their nodes.
    pub(super) fn begin_move(&mut self, world: World, pod: &Pod) -> Result<(), Hold> {
        // A node that reboots comes back empty, and takes the pods that found no other.
        if self.roll.finish == Finish::Reboot || !pod.is_replica() {
            return Ok(());
        }
        let template = successor(world.snapshot, pod);
        let search = world.search(&pod.key.namespace, &template).without([pod]);
        let own = Move {
            pod: pod.key.clone(),
            uid: pod.uid.clone(),
            workload: world.snapshot.workload_id(pod),
            spec: template.spec.clone(),
            leeway: search.closing(pod.node_name()).leeway().filter(|it| it.nodes > 0),
            rivals: Rivals::default(),
            last_seen: self.now,
        };
        let mut moves = Vec::from_iter(self.moves.iter().map(|it| it.clone().beside(&own)));
        moves.push(self.moves.iter().fold(own, Move::beside));
        if !moves.iter().all(Move::is_sure_of_a_place) {
            let message = "the pods that are moving to get their nodes, as room is short";
            return Err(Hold::new(Limit::Other, message));
        }
        self.moves = moves;
        Ok(())
    }

    /// Forgets the moves whose successors have nodes.
    pub(super) fn observe_moves(&mut self, world: World) {
        let mut moves = std::mem::take(&mut self.moves);
        moves.retain_mut(|own| {
            let pod = world.snapshot.pods.get(&own.pod).filter(|pod| pod.uid == own.uid);
            // One that outlasts its grace period may never end.
            let is_stuck =
                |pod: &Pod| pod.termination.as_ref().is_some_and(|it| it.deadline < self.now);
            if pod.is_some_and(|pod| !is_stuck(pod)) {
                own.last_seen = self.now;
            }
            let is_overdue = self.now.duration_since(own.last_seen) >= PLACED_WITHIN;
            pod.is_some_and(Pod::is_active) || !(is_overdue || self.is_placed(world, &own.workload))
        });
        self.moves = moves;
    }
}
