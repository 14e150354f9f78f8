//! The nodes, in the order of their names and by their labels.

use imbl::OrdMap;

use super::Table;
use super::any::Rows;
use super::index::{Slot, Tag};
use crate::model::{Key, Name, Node};

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    table: Table<Node>,
    order: OrdMap<Name, Slot>,
    /// For each label key, how many nodes have each value.
    values: OrdMap<Name, OrdMap<Name, usize>>,
}

impl std::ops::Deref for Nodes {
    type Target = Table<Node>;

    fn deref(&self) -> &Table<Node> {
        &self.table
    }
}

impl Nodes {
    /// Every node, beginning at `name` and wrapping round.
    pub fn around<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Node> {
        let from = self
            .order
            .range::<_, str>((std::ops::Bound::Included(name), std::ops::Bound::Unbounded));
        let before = std::iter::once_with(move || {
            self.order.iter().take_while(move |(found, _)| found.as_str() < name)
        });
        from.chain(before.flatten()).filter_map(|(_, slot)| self.table.row(*slot))
    }

    /// The values that nodes have for a label.
    pub fn values_of(&self, key: &str) -> impl Iterator<Item = &Name> {
        self.values.get(key).into_iter().flat_map(OrdMap::keys)
    }

    /// Whether few nodes share a value of this label, as with their host names.
    pub fn is_narrow(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|values| values.len() * 2 > self.order.len())
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// Whether this label sorts the nodes into a few large sets, as a zone or a pool does.
    pub fn is_broad(&self, key: &str) -> bool {
        self.values.get(key).is_none_or(|values| values.len() <= 16 && !self.is_narrow(key))
    }

    /// Whether every node has a value of its own for this label.
    pub fn is_unique(&self, key: &str) -> bool {
        self.values.get(key).is_some_and(|values| values.len() == self.order.len())
    }

    pub fn labelled<'a>(&'a self, key: &'a str, value: &'a str) -> impl Iterator<Item = &'a Node> {
        self.table
            .tagged(Tag::label("", key, value))
            .filter(move |node| node.labels.has(key, value))
    }

    pub(super) fn insert(&mut self, node: Node) {
        if self.table.get(&node.key).is_some_and(|old| old.labels == node.labels) {
            return self.table.insert(node);
        }
        let name = node.name().clone();
        self.remove(&node.key);
        for (key, value) in node.labels.iter() {
            *self.values.entry(key.clone()).or_default().entry(value.clone()).or_default() += 1;
        }
        self.table.insert(node);
        if let Some((slot, _)) = self.table.locate("", &name) {
            self.order.insert(name, slot);
        }
    }

    pub(super) fn remove(&mut self, key: &Key) {
        let Some(node) = self.table.get(key) else { return };
        for (label, value) in node.labels.iter() {
            let Some(values) = self.values.get_mut(label) else { continue };
            if let Some(count @ 2..) = values.remove(value) {
                values.insert(value.clone(), count - 1);
            } else if values.is_empty() {
                self.values.remove(label);
            }
        }
        self.order.remove(&key.name);
        self.table.remove(key);
    }
}

impl Rows for Nodes {
    type Row = Node;

    fn table(&self) -> &Table<Node> {
        &self.table
    }

    fn put(&mut self, row: Node) {
        self.insert(row);
    }

    fn delete(&mut self, key: &Key) {
        self.remove(key);
    }
}
