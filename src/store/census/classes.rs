//! Sorts the nodes into classes that a pod's constraints treat alike, each ordered by free room.
//!
//! The nodes of a class have the same state, taints, broad labels, kinds of resource and host ports
//! in use. So one test rules a whole class out, and in a full one only the emptiest node is asked.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;

use imbl::{HashMap, OrdMap, OrdSet};

use crate::model::{Name, Node, Resources};
use crate::store::pods::Pods;
use crate::store::{Nodes, Tag};

#[derive(Clone, Debug, Default)]
pub struct Class {
    pub nodes: OrdSet<Name>,
    /// For each resource, the nodes with the most of it free first.
    by_room: OrdMap<Name, OrdSet<(Reverse<i128>, Name)>>,
}

impl Class {
    /// The nodes that have this much of a resource free, the emptiest first.
    pub fn with_free(&self, resource: &Name, wanted: i128) -> impl Iterator<Item = &Name> {
        let nodes = self.by_room.get(resource).into_iter().flatten();
        nodes.take_while(move |(Reverse(free), _)| *free >= wanted).map(|(_, node)| node)
    }
}

/// Where a node has been filed.
#[derive(Clone, Debug, Default)]
struct Entry {
    /// A hash of all that its class goes by, apart from the counts of pods.
    description: u64,
    class: u64,
    free: Arc<[(Name, i128)]>,
}

#[derive(Clone, Debug, Default)]
pub struct Classes {
    entries: HashMap<Name, Entry>,
    classes: OrdMap<u64, Class>,
}

/// The same in every run, so that the classes are always tried in the same order.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Classes {
    pub fn iter(&self) -> impl Iterator<Item = &Class> {
        self.classes.values()
    }

    pub fn describe(&mut self, nodes: &Nodes, pods: &Pods, node: &Node) {
        let labels = Vec::from_iter(node.labels.iter().filter(|(key, _)| nodes.is_broad(key)));
        let resources = Vec::from_iter(node.allocatable.iter().map(|(resource, _)| resource));
        let guests = pods.tagged(Tag::node(node.name()));
        let guests = guests.filter(|pod| pod.occupies() == Some(node.name()));
        let mut ports = Vec::from_iter(guests.flat_map(|pod| &pod.spec.host_ports).map(hash));
        ports.sort_unstable();
        let state = (node.ready, node.cordoned, node.deleting, &node.taints);
        self.entries.entry(node.name().clone()).or_default().description =
            hash((state, labels, resources, ports));
    }

    pub fn file(&mut self, node: &Node, load: Option<&Resources>, counts: impl Hash) {
        let name = node.name();
        let entry = self.entries.entry(name.clone()).or_default();
        if let Some(class) = self.classes.get_mut(&entry.class) {
            class.nodes.remove(name);
            for (resource, free) in entry.free.iter() {
                class
                    .by_room
                    .get_mut(resource)
                    .map(|it| it.remove(&(Reverse(*free), name.clone())));
            }
            if class.nodes.is_empty() {
                self.classes.remove(&entry.class);
            }
        }
        let used = |resource: &Name| load.map_or(0, |load| load.get(resource));
        entry.free =
            node.allocatable.iter().map(|(it, all)| (it.clone(), all - used(it))).collect();
        entry.class = hash((entry.description, counts));
        let class = self.classes.entry(entry.class).or_default();
        class.nodes.insert(name.clone());
        for (resource, free) in entry.free.iter() {
            class
                .by_room
                .entry(resource.clone())
                .or_default()
                .insert((Reverse(*free), name.clone()));
        }
    }
}
