//! Whether the pods of several nodes that are out together all have somewhere to go.

use crate::groups::World;
use crate::model::{Name, Pod};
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
        let mut room = Self { world, now: world.draft(), at_best: world.draft() };
        for node in out {
            room.now.cordon(node);
            room.at_best.reopen(node);
        }
        out.iter().for_each(|node| _ = room.take_out(node));
        room
    }

    /// Moves the node's pods. `false` if one lacks a place that it would have with no other out.
    pub fn take_out(&mut self, node: &Name) -> bool {
        self.now.cordon(node);
        let (before, at_best) = (self.now.clone(), World { snapshot: &self.at_best, ..self.world });
        let moves = |pod: &&Pod| pod.is_active() && !pod.stays_on_node && pod.owner.is_some();
        let mut has_room = true;
        for pod in before.pods_on(node).into_iter().filter(moves) {
            let template = successor(&before, pod);
            let fits_at_best = || {
                let search = at_best.search(&pod.key.namespace, &template);
                search
                    .without(at_best.snapshot.pods.get(&pod.key))
                    .closing(Some(node))
                    .run()
                    .found
                    .is_ok()
            };
            let fits = self.now.replace(pod, &template, self.world.now).is_some();
            has_room = has_room && (fits || !fits_at_best());
        }
        has_room
    }
}
