//! Finds a table's rows by what they have in common.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use super::{Labels, Selector};

/// A hash of something that rows have in common. Hashes collide, so a lookup by tag gives
/// candidates, which the caller must still test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag(u32);

impl Tag {
    pub const ANY_NAMESPACE: &str = "";
    pub const BLOCKED: Self = Self(0);

    fn of(parts: impl Hash) -> Self {
        Self(rustc_hash::FxBuildHasher.hash_one(parts) as u32)
    }

    pub(super) fn key(namespace: &str, name: &str) -> Self {
        Self::of((0, namespace, name))
    }

    pub(super) fn namespace(namespace: &str) -> Self {
        Self::of((1, namespace))
    }

    pub fn node(name: &str) -> Self {
        Self::of((2, name))
    }

    pub fn host_port(node: &str, port: u16) -> Self {
        Self::of((3, node, port))
    }

    pub fn about(namespace: &str, name: &str) -> Self {
        Self::of((4, namespace, name))
    }

    pub fn label(namespace: &str, key: &str, value: &str) -> Self {
        Self::of((5, namespace, key, value))
    }

    pub fn labels(namespace: &str, labels: &Labels) -> Vec<Self> {
        labels.iter().map(|(key, value)| Self::label(namespace, key, value)).collect()
    }

    pub(super) fn selector(namespace: &str, label: Option<(&str, &str)>) -> Self {
        Self::of((6, namespace, label))
    }

    /// For a row that holds a selector: a label that every match must have, if there is one.
    pub fn selecting(namespace: &str, selector: &Selector) -> Vec<Self> {
        // The last, as a workload's own name tends to sort after labels that many share.
        match selector.required().last() {
            Some((key, values)) => {
                values.iter().map(|value| Self::selector(namespace, Some((key, value)))).collect()
            }
            None => vec![Self::selector(namespace, None)],
        }
    }
}

/// A row's place in its table.
pub type Slot = u32;

const FAN: usize = 64;
type Branch<T> = Arc<[T; FAN]>;
/// Sorted.
type Bucket = Arc<Vec<(Tag, Slot)>>;

/// A fixed tree of buckets, in which a change copies only its own path. A general persistent set
/// takes several times the memory, and allocates for every range that it reads.
#[derive(Clone, Debug)]
pub struct Index(Branch<Branch<Bucket>>);

impl Default for Index {
    fn default() -> Self {
        Self(Arc::new(std::array::repeat(Arc::new(std::array::repeat(Bucket::default())))))
    }
}

impl Index {
    pub fn get(&self, tag: Tag) -> &[(Tag, Slot)] {
        let bucket = &self.0[tag.0 as usize % FAN][tag.0 as usize / FAN % FAN];
        let from = &bucket[bucket.partition_point(|(found, _)| *found < tag)..];
        match from {
            [(first, _), ..] if *first != tag => &[],
            _ => &from[..from.partition_point(|(found, _)| *found == tag)],
        }
    }

    fn bucket(&mut self, tag: Tag) -> &mut Vec<(Tag, Slot)> {
        let branch = Arc::make_mut(&mut Arc::make_mut(&mut self.0)[tag.0 as usize % FAN]);
        Arc::make_mut(&mut branch[tag.0 as usize / FAN % FAN])
    }

    pub fn insert(&mut self, tag: Tag, slot: Slot) {
        let bucket = self.bucket(tag);
        if let Err(at) = bucket.binary_search(&(tag, slot)) {
            // Doubling would leave much of a large index empty.
            if bucket.len() == bucket.capacity() {
                bucket.reserve_exact(1 + bucket.len() / 8);
            }
            bucket.insert(at, (tag, slot));
        }
    }

    pub fn remove(&mut self, tag: Tag, slot: Slot) {
        let bucket = self.bucket(tag);
        if let Ok(at) = bucket.binary_search(&(tag, slot)) {
            bucket.remove(at);
        }
    }
}
