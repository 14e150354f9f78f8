//! Where the pods of the nodes that are out can go.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::WorkloadId;
use crate::groups::World;
use crate::model::{Key, Name, Pod, Taint};
use crate::placement::{Draft, successor};

/// The cluster once these nodes are back, with the pods that waited for them.
pub fn after_return<'a>(world: World<'a>, nodes: &[Name]) -> Draft<'a> {
    let mut after = world.draft();
    nodes.iter().for_each(|node| after.reopen(node));
    let pods = world.snapshot.pods.iter().take_while(|_| !nodes.is_empty());
    pods.filter(|pod| pod.node.is_none() && pod.is_active())
        .for_each(|it| _ = after.start(&it.key));
    after
}

#[derive(Clone)]
pub struct Room<'a> {
    world: World<'a>,
    /// With the nodes that are out closed, and their pods moved.
    now: Draft<'a>,
    /// With every node back.
    at_best: Draft<'a>,
}

impl<'a> Room<'a> {
    pub fn new(world: World<'a>, out: &[Name]) -> Self {
        Self::with_closed(world, out, &[])
    }

    /// The nodes in `closed` keep their pods, and take no more.
    fn with_closed(world: World<'a>, out: &[Name], closed: &[Name]) -> Self {
        let mut room = Self { world, now: world.draft(), at_best: world.draft() };
        out.iter().chain(closed).for_each(|node| room.now.cordon(node));
        out.iter().for_each(|node| room.at_best.reopen(node));
        out.iter().for_each(|node| _ = room.take_out(node, &BTreeSet::new()));
        room
    }

    /// With only the nodes open on which a pod can stay: those that no roll has in its queue.
    pub fn on_finished_nodes(world: World<'a>, out: &[Name], queue: &[Name]) -> Self {
        let queued = world.snapshot.nodes.iter().filter(|it| it.taints.contains(&Taint::QUEUED));
        let closed =
            Vec::from_iter(queued.map(|it| it.name().clone()).chain(queue.iter().cloned()));
        Self::with_closed(world, out, &closed)
    }

    /// Moves the node's pods, those of the workloads in `last` after the others. It gives the pods
    /// that lack a place which they would have with no other node closed.
    pub fn take_out(&mut self, node: &Name, last: &BTreeSet<WorkloadId>) -> Vec<Key> {
        self.now.cordon(node);
        let (before, at_best) = (self.now.clone(), World { snapshot: &self.at_best, ..self.world });
        let mut pods = before.pods_on(node);
        pods.retain(|pod| pod.is_active() && !pod.stays_on_node && pod.owner.is_some());
        if !last.is_empty() {
            pods.sort_by_cached_key(|pod| last.contains(&before.workload_id(pod)));
        }
        let lacks_place = |pod: &&Pod| {
            let template = successor(&before, pod);
            let fits_at_best = || {
                let search = at_best.search(&pod.key.namespace, &template);
                let search = search.without(at_best.snapshot.pods.get(&pod.key));
                search.closing(Some(node)).run().found.is_ok()
            };
            self.now.replace(pod, &template, self.world.now).is_none() && fits_at_best()
        };
        pods.into_iter().filter(lacks_place).map(|pod| pod.key.clone()).collect()
    }
}

/// How often each of these workloads may go down in a reboot by these waves. A pod that no finished
/// node can take is taken to land in the very next wave.
pub fn restarts(
    world: World,
    waves: &[Vec<Name>],
    going_down: &BTreeSet<WorkloadId>,
) -> BTreeMap<WorkloadId, usize> {
    let mut room = Room::on_finished_nodes(world, &[], &waves.concat());
    let (mut times, mut adrift) = (BTreeMap::new(), Vec::<Key>::new());
    let id_of = |key: &Key| {
        let pod = world.snapshot.pods.get(key)?;
        Some(world.snapshot.workload_id(pod)).filter(|id| going_down.contains(id))
    };
    for wave in waves {
        let own = wave.iter().flat_map(|node| world.snapshot.pods_on(node));
        let moving = own.filter(|pod| pod.is_active()).map(|pod| &pod.key).chain(&adrift);
        for id in BTreeSet::from_iter(moving.filter_map(id_of)) {
            *times.entry(id).or_default() += 1;
        }
        // The others take their places first, and are given only one try, which keeps this linear.
        adrift.sort_by_key(|key| id_of(key).is_some());
        let earlier = std::mem::take(&mut adrift);
        wave.iter().for_each(|node| adrift.extend(room.take_out(node, going_down)));
        adrift.extend(earlier.into_iter().filter(|it| !room.now.start(it) && id_of(it).is_some()));
        wave.iter().for_each(|node| room.now.reopen(node));
    }
    times
}
