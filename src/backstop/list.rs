//! The pods and nodes that the backstop names.

use std::collections::{BTreeMap, BTreeSet};

use super::shape;
use crate::groups::{Caller, Eviction, NodeRequest, World};
use crate::model::{Key, Name, Node, Phase, Pod};
use crate::rules::{Verdict, judge_eviction, judge_node, node_fails_closed, pod_fails_closed};
use crate::store::Snapshot;

/// A CEL expression may have 100,000 characters. The rest is for what stands around the list.
const LONGEST: usize = 97_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct List {
    /// By namespace, the shapes of the pods' names.
    pub pods: BTreeMap<Name, BTreeSet<String>>,
    pub nodes: BTreeSet<Name>,
}

impl List {
    /// All that fails closed, outside drainguard's own namespace.
    pub fn of(world: World, own_namespace: &str) -> Self {
        let holds = |pod: &Pod| pod.key.namespace != own_namespace && pod_fails_closed(world, pod);
        Self::new(world.snapshot, holds, |node| node_fails_closed(world, node))
    }

    /// Only what of that would be denied now.
    pub fn denied_now(world: World, own_namespace: &str) -> Self {
        let (all, caller) = (Self::of(world, own_namespace), Caller::default());
        let holds_pod = |pod: &Pod| {
            all.has_pod(&pod.key)
                && judge_eviction(world, &Eviction::dry_run(&pod.key, &caller)).verdict()
                    == Verdict::Deny
        };
        let holds_node = |node: &Node| {
            all.nodes.contains(node.name())
                && judge_node(world, &NodeRequest::dry_delete(node, &caller)).verdict()
                    == Verdict::Deny
        };
        Self::new(world.snapshot, holds_pod, holds_node)
    }

    fn new(
        snapshot: &Snapshot,
        holds_pod: impl Fn(&Pod) -> bool,
        holds_node: impl Fn(&Node) -> bool,
    ) -> Self {
        let mut held: BTreeMap<&Name, BTreeMap<String, BTreeSet<&str>>> = BTreeMap::new();
        let mut others = Vec::new();
        for pod in snapshot.pods.iter() {
            if holds_pod(pod) {
                let shapes = held.entry(&pod.key.namespace).or_default();
                shapes.entry(shape::of(pod)).or_default().insert(&pod.key.name);
            } else if pod.phase == Phase::Running {
                others.push(&pod.key);
            }
        }
        // A shape that would also catch a pod that must pass gives way to the names behind it.
        for other in others {
            let Some(shapes) = held.get_mut(&other.namespace) else { continue };
            for shape in shape::matching(&other.name) {
                let names = shapes.remove(&shape).unwrap_or_default();
                shapes.extend(names.into_iter().map(|name| (name.to_owned(), BTreeSet::new())));
            }
        }
        Self {
            pods: held
                .into_iter()
                .map(|(at, shapes)| (at.clone(), shapes.into_keys().collect()))
                .collect(),
            nodes: snapshot
                .nodes
                .iter()
                .filter(|it| holds_node(it))
                .map(|it| it.name().clone())
                .collect(),
        }
    }

    pub fn has_pod(&self, pod: &Key) -> bool {
        let shapes = self.pods.get(&pod.namespace);
        shapes.is_some_and(|shapes| shape::matching(&pod.name).any(|it| shapes.contains(&it)))
    }

    pub fn count(&self) -> usize {
        self.pods.values().map(BTreeSet::len).sum::<usize>() + self.nodes.len()
    }

    fn retain(
        &mut self,
        mut pod: impl FnMut(&Name, &String) -> bool,
        node: impl FnMut(&Name) -> bool,
    ) {
        self.pods.retain(|namespace, shapes| {
            shapes.retain(|shape| pod(namespace, shape));
            !shapes.is_empty()
        });
        self.nodes.retain(node);
    }

    fn has_shape(&self, namespace: &Name, shape: &String) -> bool {
        self.pods.get(namespace).is_some_and(|shapes| shapes.contains(shape))
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.retain(|at, shape| other.has_shape(at, shape), |node| other.nodes.contains(node));
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.retain(|at, shape| !other.has_shape(at, shape), |node| !other.nodes.contains(node));
        rest
    }

    /// Whether it names something that exists. What it does not may stay in the registration for a
    /// while, so that a pod that is made again costs no write.
    pub fn names_any_of(&self, snapshot: &Snapshot) -> bool {
        let mut pods = self.pods.keys().flat_map(|namespace| snapshot.pods.in_namespace(namespace));
        pods.any(|pod| pod.phase != Phase::Pending && self.has_pod(&pod.key))
            || self.nodes.iter().any(|node| snapshot.node(node).is_some())
    }

    /// As much as an expression has room for. The last by name are left out.
    pub fn clipped(&self) -> Self {
        let (mut list, mut last, mut used) = (self.clone(), Name::default(), [0, 0]);
        let [for_pods, for_nodes] = &mut used;
        let fits = |used: &mut usize, length: usize| {
            *used += length;
            *used <= LONGEST
        };
        let pod_fits = |namespace: &Name, shape: &String| {
            let is_first = std::mem::replace(&mut last, namespace.clone()) != *namespace;
            fits(for_pods, shape.len() + 3 + if is_first { namespace.len() + 5 } else { 0 })
        };
        list.retain(pod_fits, |node| fits(for_nodes, node.len() + 3));
        list
    }
}
