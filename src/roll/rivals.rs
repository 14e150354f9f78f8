//! Keeps the pods that move at the same time from taking each other's only place. Each eviction is
//! judged by the room that is free, which does not show the successors that have no node yet.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Run;
use super::waits::{Hold, Limit};
use crate::api::Finish;
use crate::groups::World;
use crate::model::{Key, Owner, Pod, Resources, Shared, Spec, Uid};
use crate::placement::{Place, repelling_taint, successor};

/// A successor that has no node so long after its pod has gone is waiting for something else.
const PLACED_WITHIN: SignedDuration = SignedDuration::from_secs(30);

/// A pod that is to be made again, with the spec of its successor.
#[derive(Clone)]
pub(super) struct Mover {
    key: Key,
    pub uid: Uid,
    spec: Shared<Spec>,
}

/// A pod whose eviction has been asked for, and whose successor has no node yet.
#[derive(Clone)]
pub(super) struct Move {
    pub pod: Mover,
    owner: Owner,
    /// How many of the owner's pods had a node.
    placed: usize,
    /// Absent if it has plenty, or none to lose.
    places: Option<Arc<[Place]>>,
    /// The pods that have been moving at any time since it began to, and may land in one of those.
    rivals: Vec<Mover>,
    last_seen: Timestamp,
}

impl Mover {
    fn may_land(&self, world: World, place: &Place) -> bool {
        let node = world.snapshot.node(&place.node);
        node.is_some_and(|it| self.spec.selects(it) && repelling_taint(&self.spec, it).is_none())
    }

    /// Whether one may keep the other off a node, or a whole zone, however much room there is.
    fn may_repel(&self, other: &Self) -> bool {
        let keeps_apart = |it: &Spec| !it.anti_affinity.is_empty() || !it.spread.is_empty();
        let mut ports = self.spec.host_ports.iter();
        ports.any(|port| other.spec.host_ports.iter().any(|it| it.collides_with(port)))
            || (self.key.namespace == other.key.namespace
                && keeps_apart(&self.spec)
                && keeps_apart(&other.spec))
    }
}

impl Move {
    fn beside(mut self, world: World, other: &Mover) -> Self {
        let mut places = self.places.iter().flat_map(|places| places.iter());
        let is_new = self.rivals.iter().all(|rival| rival.uid != other.uid);
        if is_new && places.any(|place| other.may_land(world, place)) {
            self.rivals.push(other.clone());
        }
        self
    }

    /// Whether a node is left for it, wherever the scheduler puts its rivals.
    fn is_sure_of_a_place(&self, world: World) -> bool {
        let takes_all = |place: &Place| {
            let mut taken = Resources::default();
            let rivals = self.rivals.iter().filter(|rival| rival.may_land(world, place));
            rivals.for_each(|rival| taken.add(&rival.spec.requests));
            self.pod.spec.requests.iter().all(|(it, _)| taken.get(it) <= place.spare.get(it))
        };
        self.places.as_ref().is_none_or(|places| {
            !self.rivals.iter().any(|rival| rival.may_repel(&self.pod))
                && (self.rivals.len() < places.len() || places.iter().any(takes_all))
        })
    }

    fn is_under_way(&mut self, world: World) -> bool {
        let pod = world.snapshot.pods.get(&self.pod.key).filter(|pod| pod.uid == self.pod.uid);
        // One that outlasts its grace period may never end.
        let is_stuck =
            |pod: &Pod| pod.termination.as_ref().is_some_and(|it| it.deadline < world.now);
        if pod.is_some_and(|pod| !is_stuck(pod)) {
            self.last_seen = world.now;
        }
        let is_awaited = world.now.duration_since(self.last_seen) < PLACED_WITHIN
            && placed(world, &self.pod.key, &self.owner) < self.placed;
        is_awaited || pod.is_some_and(Pod::is_active)
    }
}

fn placed(world: World, pod: &Key, owner: &Owner) -> usize {
    world.snapshot.pods_under(&pod.namespace, owner).filter(|it| !it.is_pending_or_ending()).count()
}

impl Run {
    /// Counts the pod as moving, unless it must wait for others to get their nodes.
    pub(super) fn begin_move(&mut self, world: World, pod: &Pod) -> Result<(), Hold> {
        // A node that reboots comes back empty, and takes the pods that found no other.
        let needs_a_place = self.roll.finish != Finish::Reboot && pod.is_active();
        let Some(owner) = world.snapshot.top_owner(pod).filter(|_| needs_a_place) else {
            return Ok(());
        };
        let require_a_place = |own: Move| {
            let message = "the pods that are moving to get their nodes, as room is short";
            let is_sure = own.is_sure_of_a_place(world);
            is_sure.then_some(own).ok_or_else(|| Hold::new(Limit::Other, message))
        };
        let template = successor(world.snapshot, pod);
        let mover =
            Mover { key: pod.key.clone(), uid: pod.uid.clone(), spec: template.spec.clone() };
        let others = self.moves.iter().map(|other| other.clone().beside(world, &mover));
        let mut moves: Vec<Move> = others.map(require_a_place).collect::<Result<_, _>>()?;

        let search = world.search(&pod.key.namespace, &template).without([pod]);
        let places = search.closing(pod.node_name()).places();
        let own = Move {
            pod: mover,
            placed: placed(world, &pod.key, &owner),
            owner,
            places: places.filter(|places| !places.is_empty()).map(Arc::from),
            rivals: Vec::new(),
            last_seen: self.now,
        };
        let own = moves.iter().fold(own, |own, other| own.beside(world, &other.pod));
        moves.push(require_a_place(own)?);
        self.moves = moves;
        Ok(())
    }

    /// Forgets the moves whose successors have nodes.
    pub(super) fn observe_moves(&mut self, world: World) {
        self.moves.retain_mut(|own| own.is_under_way(world));
    }
}
