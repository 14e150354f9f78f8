//! The pods, and what they request of each node.

use super::any::Rows;
use super::{Row, Table};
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

impl Pods {
    pub(super) fn insert(&mut self, pod: Pod) {
        let old = self.table.get(&pod.key);
        if !old.is_some_and(|old| old.occupies() == pod.occupies() && old.spec == pod.spec) {
            change_load(&mut self.loads, old, Resources::subtract);
            change_load(&mut self.loads, Some(&pod), Resources::add);
        }
        self.table.insert(pod);
    }

    pub(super) fn remove(&mut self, key: &Key) {
        change_load(&mut self.loads, self.table.get(key), Resources::subtract);
        self.table.remove(key);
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
