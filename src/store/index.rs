//! Finds a table's rows by what they have in common.

use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, LazyLock};

use strum::EnumCount;

use crate::model::{Labels, Name, OwnerKind};

/// Each part has its own buckets. Every decision looks up keys and selectors, and in buckets that
/// they shared with the far more numerous labels, each lookup would wait for memory several times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
enum Part {
    Key,
    Selector,
    Attribute,
}

/// A hash of something that rows have in common. Hashes collide, so a lookup by tag gives
/// candidates, which the caller must still test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(Part, u32);

impl Tag {
    pub const ANY_NAMESPACE: &str = "";
    pub const BLOCKED: Self = Self(Part::Attribute, 0);
    pub const DELAYING: Self = Self(Part::Attribute, 1);
    pub const REBOOTING: Self = Self(Part::Attribute, 2);
    pub const BALANCED: Self = Self(Part::Attribute, 3);

    fn bucket(self) -> usize {
        self.0 as usize * BUCKETS + self.1 as usize % BUCKETS
    }

    fn of(part: Part, parts: impl Hash) -> Self {
        Self(part, rustc_hash::FxBuildHasher.hash_one(parts) as u32)
    }

    pub(super) fn key(namespace: &str, name: &str) -> Self {
        Self::of(Part::Key, (namespace, name))
    }

    pub(super) fn namespace(namespace: &str) -> Self {
        Self::of(Part::Attribute, (1, namespace))
    }

    pub fn node(name: &str) -> Self {
        Self::of(Part::Attribute, (2, name))
    }

    pub fn host_port(node: &str, port: u16) -> Self {
        Self::of(Part::Attribute, (3, node, port))
    }

    pub fn about(namespace: &str, name: &str) -> Self {
        Self::of(Part::Attribute, (4, namespace, name))
    }

    pub fn label(namespace: &str, key: &str, value: &str) -> Self {
        Self::of(Part::Attribute, (5, namespace, key, value))
    }

    pub fn owner(namespace: &str, kind: OwnerKind, name: &str) -> Self {
        Self::of(Part::Attribute, (6, namespace, kind, name))
    }

    /// For a pod that is Ready and not on its way out, in the place of `owner`.
    pub fn owner_of_ready(namespace: &str, kind: OwnerKind, name: &str) -> Self {
        Self::of(Part::Attribute, (7, namespace, kind, name))
    }

    /// Such a pod has `owner` as well.
    pub fn owner_of_pending_or_ending(namespace: &str, kind: OwnerKind, name: &str) -> Self {
        Self::of(Part::Attribute, (8, namespace, kind, name))
    }

    /// For a row with a selector that takes unusually long to test.
    pub(super) fn costly(namespace: &str) -> Self {
        Self::of(Part::Attribute, (9, namespace))
    }

    pub fn labels(namespace: &str, labels: &Labels) -> Vec<Self> {
        labels.iter().map(|(key, value)| Self::label(namespace, key, value)).collect()
    }

    pub(super) fn selector(namespace: &str, fixed: &[(&Name, &Name)]) -> Self {
        Self::of(Part::Selector, (namespace, fixed))
    }
}

/// A row's place in its table.
pub type Slot = u32;

/// In each part of an index. A change copies one bucket, and the path to it.
const BUCKETS: usize = 4096;

/// Hashes and their slots, sorted.
type Bucket = Arc<Vec<(u32, Slot)>>;

/// Sorted buckets take a fraction of the memory of a persistent set, and give a count at once.
#[derive(Clone, Debug)]
pub struct Index(imbl::Vector<Bucket>);

impl Default for Index {
    fn default() -> Self {
        static EMPTY: LazyLock<Index> = LazyLock::new(|| {
            Index(std::iter::repeat_n(Bucket::default(), Part::COUNT * BUCKETS).collect())
        });
        EMPTY.clone()
    }
}

impl Index {
    pub fn get(&self, tag @ Tag(_, hash): Tag) -> &[(u32, Slot)] {
        let bucket = &self.0[tag.bucket()];
        let from = &bucket[bucket.partition_point(|(found, _)| *found < hash)..];
        match from {
            [(first, _), ..] if *first != hash => &[],
            _ => &from[..from.partition_point(|(found, _)| *found == hash)],
        }
    }

    fn bucket(&mut self, tag: Tag) -> &mut Vec<(u32, Slot)> {
        Arc::make_mut(&mut self.0[tag.bucket()])
    }

    pub fn insert(&mut self, tag: Tag, slot: Slot) {
        let bucket = self.bucket(tag);
        if let Err(at) = bucket.binary_search(&(tag.1, slot)) {
            // Doubling would leave much of a large index empty.
            if bucket.len() == bucket.capacity() {
                bucket.reserve_exact(1 + bucket.len() / 8);
            }
            bucket.insert(at, (tag.1, slot));
        }
    }

    pub fn remove(&mut self, tag: Tag, slot: Slot) {
        let bucket = self.bucket(tag);
        if let Ok(at) = bucket.binary_search(&(tag.1, slot)) {
            bucket.remove(at);
        }
    }
}
