//! Whether the pods of several nodes that are out together all have somewhere to go.

use crate::engine::placement::{Search, successor};
use crate::model::{Name, Node, Pod, Shared, Taint};
use crate::store::Snapshot;

pub fn closed(node: &Node) -> Node {
    let others = node.taints.iter().filter(|taint| **taint != Taint::CORDON);
    let taints = others.cloned().chain([Taint::CORDON]).collect();
    Node { cordoned: true, taints, ..node.clone() }
}

fn returned(node: &Node) -> Node {
    let taints = node.taints.iter().filter(|taint| **taint != Taint::CORDON && !taint.is_health());
    Node { cordoned: false, ready: true, taints: taints.cloned().collect(), ..node.clone() }
}

fn with_nodes(snapshot: &Snapshot, names: &[Name], change: fn(&Node) -> Node) -> Snapshot {
    let mut changed = snapshot.clone();
    for node in names.iter().filter_map(|name| snapshot.node(name)) {
        changed.nodes.insert(change(node));
    }
    changed
}

/// The cluster once these nodes are back, with the pods that waited for them.
pub fn after_return(snapshot: &Snapshot, nodes: &[Name]) -> Snapshot {
    let mut after = with_nodes(snapshot, nodes, returned);
    let pods = snapshot.pods.iter().filter(|_| !nodes.is_empty());
    for pod in pods.filter(|pod| pod.node.is_none() && pod.is_active()) {
        if let Ok(node) = Search::new(&after, &pod.key.namespace, &pod.template()).run().found {
            let mut pod = Pod { node: Some(Shared::new(node)), ..pod.clone() };
            pod.set_ready();
            after.pods.insert(pod);
        }
    }
    after
}

#[derive(Clone)]
pub struct Room {
    /// With the nodes that are out closed, and their pods moved.
    now: Snapshot,
    /// With every node back.
    at_best: Snapshot,
}

impl Room {
    pub fn new(snapshot: &Snapshot, out: &[Name]) -> Self {
        let (now, at_best) =
            (with_nodes(snapshot, out, closed), with_nodes(snapshot, out, returned));
        let mut room = Self { now, at_best };
        out.iter().for_each(|node| _ = room.take_out(node));
        room
    }

    /// Moves the node's pods. `false` if one lacks a place that it would have with no other out.
    pub fn take_out(&mut self, node: &Name) -> bool {
        self.now = with_nodes(&self.now, std::slice::from_ref(node), closed);
        let before = self.now.clone();
        let moves = |pod: &&Pod| pod.is_active() && !pod.stays_on_node && pod.owner.is_some();
        let mut has_room = true;
        for pod in before.pods_on(node).into_iter().filter(moves) {
            let template = successor(&before, pod);
            let search = |snapshot: &Snapshot| {
                let search = Search::new(snapshot, &pod.key.namespace, &template);
                search.without(snapshot.pods.get(&pod.key)).closing(Some(node)).run().found.ok()
            };
            let found = search(&self.now);
            has_room = has_room && (found.is_some() || search(&self.at_best).is_none());
            self.now.pods.insert(Pod { node: found.map(Shared::new), ..pod.clone() });
        }
        has_room
    }
}
