//! The pods, and what they request of each node.

use std::sync::Arc;

use super::any::Rows;
use super::nodes::Nodes;
use super::{Row, Subject, Table, Tallies};
use crate::model::{Key, Name, Pod, Resources};

#[derive(Clone, Debug, PartialEq)]
struct Load {
    node: Key,
    requests: Resources,
}

impl Row for Load {
    fn key(&self) -> &Key {
        &self.node
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pods {
    table: Table<Pod>,
    loads: Table<Load>,
    tallies: Option<Arc<Tallies>>,
}

impl std::ops::Deref for Pods {
    type Target = Table<Pod>;

    fn deref(&self) -> &Table<Pod> {
        &self.table
    }
}

fn change_load(loads: &mut Table<Load>, pod: Option<&Pod>, change: fn(&mut Resources, &Resources)) {
    let Some((pod, node)) = pod.and_then(|pod| Some((pod, Key::global(pod.occupies()?.clone()))))
    else {
        return;
    };
    let mut requests = loads.get(&node).map(|load| load.requests.clone()).unwrap_or_default();
    change(&mut requests, &pod.spec.requests);
    if requests.is_empty() { loads.remove(&node) } else { loads.insert(Load { node, requests }) }
}

fn change_tallies(tallies: &mut Option<Arc<Tallies>>, pod: Option<&Pod>, by: isize) {
    if let Some((tallies, pod)) = tallies.as_mut().zip(pod) {
        Arc::make_mut(tallies).change(pod, by);
    }
}

impl Pods {
    pub fn insert(&mut self, pod: Pod) {
        let old = self.table.get(&pod.key);
        if !old.is_some_and(|old| old.occupies() == pod.occupies() && old.spec == pod.spec) {
            change_load(&mut self.loads, old, Resources::subtract);
            change_load(&mut self.loads, Some(&pod), Resources::add);
        }
        change_tallies(&mut self.tallies, old, -1);
        change_tallies(&mut self.tallies, Some(&pod), 1);
        self.table.insert(pod);
    }

    pub fn remove(&mut self, key: &Key) {
        change_load(&mut self.loads, self.table.get(key), Resources::subtract);
        change_tallies(&mut self.tallies, self.table.get(key), -1);
        self.table.remove(key);
    }

    /// Counts these subjects, and keeps the counts up to date here and in every later copy.
    pub fn keep_tallies(&mut self, nodes: &Nodes, subjects: Vec<Subject>) {
        self.tallies = Some(Arc::new(Tallies::new(nodes, &self.table, subjects)));
    }

    pub(super) fn tallies(&self) -> Option<&Tallies> {
        self.tallies.as_deref()
    }

    /// What the pods on a node request.
    pub fn load(&self, node: &Name) -> Option<&Resources> {
        self.loads.find("", node).map(|load| &load.requests)
    }
}

impl Rows for Pods {
    type Row = Pod;

    fn table(&self) -> &Table<Pod> {
        &self.table
    }

    fn put(&mut self, row: Pod) {
        self.insert(row);
    }

    fn delete(&mut self, key: &Key) {
        self.remove(key);
    }
}
