//! Finds a table's rows by what they have in common.

use std::array::repeat;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use strum::EnumCount;

use crate::model::{Labels, Name, OwnerKind};

/// Each has its own tree. Every decision looks up keys and selectors, and in a tree that they
/// shared with the far more numerous labels, each lookup would wait for memory several times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
enum Family {
    Key,
    Selector,
    Attribute,
}

/// A hash of something that rows have in common. Hashes collide, so a lookup by tag gives
/// candidates, which the caller must still test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(Family, u32);

impl Tag {
    pub const ANY_NAMESPACE: &str = "";
    pub const BLOCKED: Self = Self(Family::Attribute, 0);
    pub const DELAYING: Self = Self(Family::Attribute, 1);

    fn of(family: Family, parts: impl Hash) -> Self {
        Self(family, rustc_hash::FxBuildHasher.hash_one(parts) as u32)
    }

    pub(super) fn key(namespace: &str, name: &str) -> Self {
        Self::of(Family::Key, (namespace, name))
    }

    pub(super) fn namespace(namespace: &str) -> Self {
        Self::of(Family::Attribute, (1, namespace))
    }

    pub fn node(name: &str) -> Self {
        Self::of(Family::Attribute, (2, name))
    }

    pub fn host_port(node: &str, port: u16) -> Self {
        Self::of(Family::Attribute, (3, node, port))
    }

    pub fn about(namespace: &str, name: &str) -> Self {
        Self::of(Family::Attribute, (4, namespace, name))
    }

    pub fn label(namespace: &str, key: &str, value: &str) -> Self {
        Self::of(Family::Attribute, (5, namespace, key, value))
    }

    pub fn owner(namespace: &str, kind: OwnerKind, name: &str) -> Self {
        Self::of(Family::Attribute, (6, namespace, kind, name))
    }

    /// For a pod that is Ready and not on its way out, in the place of `owner`.
    pub fn owner_of_ready(namespace: &str, kind: OwnerKind, name: &str) -> Self {
        Self::of(Family::Attribute, (7, namespace, kind, name))
    }

    /// Such a pod has `owner` as well.
    pub fn owner_of_pending_or_ending(namespace: &str, kind: OwnerKind, name: &str) -> Self {
        Self::of(Family::Attribute, (8, namespace, kind, name))
    }

    pub fn labels(namespace: &str, labels: &Labels) -> Vec<Self> {
        labels.iter().map(|(key, value)| Self::label(namespace, key, value)).collect()
    }

    pub(super) fn selector(namespace: &str, fixed: &[(&Name, &Name)]) -> Self {
        Self::of(Family::Selector, (namespace, fixed))
    }
}

/// A row's place in its table.
pub type Slot = u32;

const FAN: usize = 64;
type Branch<T> = Arc<[T; FAN]>;
/// Hashes and their slots, sorted.
type Bucket = Arc<Vec<(u32, Slot)>>;

/// Fixed trees of buckets, in which a change copies only its own path. A general persistent set
/// takes several times the memory, and allocates for every range that it reads.
#[derive(Clone, Debug)]
pub struct Index([Branch<Branch<Bucket>>; Family::COUNT]);

impl Default for Index {
    fn default() -> Self {
        Self(repeat(Arc::new(repeat(Arc::new(repeat(Bucket::default()))))))
    }
}

impl Index {
    pub fn get(&self, Tag(family, hash): Tag) -> &[(u32, Slot)] {
        let bucket = &self.0[family as usize][hash as usize % FAN][hash as usize / FAN % FAN];
        let from = &bucket[bucket.partition_point(|(found, _)| *found < hash)..];
        match from {
            [(first, _), ..] if *first != hash => &[],
            _ => &from[..from.partition_point(|(found, _)| *found == hash)],
        }
    }

    fn bucket(&mut self, Tag(family, hash): Tag) -> &mut Vec<(u32, Slot)> {
        let tree = Arc::make_mut(&mut self.0[family as usize]);
        let branch = Arc::make_mut(&mut tree[hash as usize % FAN]);
        Arc::make_mut(&mut branch[hash as usize / FAN % FAN])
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
