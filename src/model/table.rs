//! The objects of one kind, with an index. Cloning is cheap, and a clone never sees later changes.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};

use super::{Key, Labels, Selector};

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

    pub fn node(name: &str) -> Self {
        Self::of((1, name))
    }

    pub fn host_port(node: &str, port: u16) -> Self {
        Self::of((2, node, port))
    }

    pub fn about(key: &Key) -> Self {
        Self::of((3, key))
    }

    fn label(namespace: &str, key: &str, value: &str) -> Self {
        Self::of((4, namespace, key, value))
    }

    pub fn labels(namespace: &str, labels: &Labels) -> Vec<Self> {
        labels.iter().map(|(key, value)| Self::label(namespace, key, value)).collect()
    }

    fn selector(namespace: &str, label: Option<(&str, &str)>) -> Self {
        Self::of((5, namespace, label))
    }

    /// For a row that holds a selector: a label that every match must have, if there is one.
    pub fn selecting(namespace: &str, selector: &Selector) -> Vec<Self> {
        let mut requirements = selector.requirements().iter();
        match requirements.find_map(|requirement| Some((&requirement.key, requirement.one_of()?))) {
            Some((key, values)) => {
                values.iter().map(|value| Self::selector(namespace, Some((key, value)))).collect()
            }
            None => vec![Self::selector(namespace, None)],
        }
    }
}

pub trait Row: PartialEq {
    fn key(&self) -> &Key;

    fn tags(&self) -> Vec<Tag> {
        Vec::new()
    }
}

type Slot = u32;

#[derive(Debug)]
pub struct Table<T> {
    slots: OrdMap<Key, Slot>,
    rows: Vector<Option<Arc<T>>>,
    free: Vector<Slot>,
    /// Points at slots, so that a change of status, which keeps the tags, leaves it alone.
    index: OrdSet<(Tag, Slot)>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            slots: OrdMap::new(),
            rows: Vector::new(),
            free: Vector::new(),
            index: OrdSet::new(),
        }
    }
}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        Self {
            slots: self.slots.clone(),
            rows: self.rows.clone(),
            free: self.free.clone(),
            index: self.index.clone(),
        }
    }
}

impl<T: Row> Table<T> {
    fn row(&self, slot: Slot) -> Option<&T> {
        self.rows.get(slot as usize)?.as_deref()
    }

    pub fn get(&self, key: &Key) -> Option<&T> {
        self.row(*self.slots.get(key)?)
    }

    /// In the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.slots.values().filter_map(|slot| self.row(*slot))
    }

    /// Every row, beginning at `key` and wrapping round.
    pub fn around(&self, key: &Key) -> impl Iterator<Item = &T> {
        let slots = self.slots.range(key.clone()..).chain(self.slots.range(..key.clone()));
        slots.filter_map(|(_, slot)| self.row(*slot))
    }

    pub fn in_namespace<'a>(&'a self, namespace: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let first = Key::new(namespace, "");
        let slots = self.slots.range(first.clone()..);
        slots
            .take_while(move |(key, _)| key.namespace == first.namespace)
            .filter_map(|(_, slot)| self.row(*slot))
    }

    fn slots_tagged(&self, tag: Tag) -> impl Iterator<Item = Slot> + use<'_, T> {
        self.index.range((tag, Slot::MIN)..=(tag, Slot::MAX)).map(|(_, slot)| *slot)
    }

    pub fn tagged(&self, tag: Tag) -> impl Iterator<Item = &T> {
        self.slots_tagged(tag).filter_map(|slot| self.row(slot))
    }

    fn rows_in(&self, mut slots: Vec<Slot>) -> Vec<&T> {
        slots.sort_unstable();
        slots.dedup();
        slots.into_iter().filter_map(|slot| self.row(slot)).collect()
    }

    /// The rows of a namespace whose labels match, in no set order.
    pub fn select(
        &self,
        namespace: &str,
        selector: &Selector,
        labels: impl Fn(&T) -> &Labels,
    ) -> Vec<&T> {
        let mut rows = match self.rarest(namespace, selector) {
            Some(slots) => self.rows_in(slots),
            None => self.in_namespace(namespace).collect(),
        };
        rows.retain(|row| row.key().namespace == namespace && selector.matches(labels(row)));
        rows
    }

    /// The candidates under whichever required label has few. A common one is not walked far.
    fn rarest(&self, namespace: &str, selector: &Selector) -> Option<Vec<Slot>> {
        let requirements = selector.requirements().iter().rev();
        let required =
            requirements.filter_map(|requirement| Some((&requirement.key, requirement.one_of()?)));
        required.clone().next()?;
        let mut limit = 16;
        loop {
            for (key, values) in required.clone() {
                let tagged = values
                    .iter()
                    .flat_map(|value| self.slots_tagged(Tag::label(namespace, key, value)));
                let slots: Vec<Slot> = tagged.take(limit).collect();
                if slots.len() < limit {
                    return Some(slots);
                }
            }
            limit *= 8;
        }
    }

    /// The rows whose selector, tagged with [`Tag::selecting`], may match these labels.
    pub fn selecting(&self, namespaces: &[&str], labels: &Labels) -> Vec<&T> {
        let anchors =
            || labels.iter().map(|(key, value)| Some((key.as_str(), value.as_str()))).chain([None]);
        let tags = namespaces
            .iter()
            .flat_map(|namespace| anchors().map(|label| Tag::selector(namespace, label)));
        self.rows_in(tags.flat_map(|tag| self.slots_tagged(tag)).collect())
    }

    pub fn insert(&mut self, row: T) {
        let known = self.slots.get(row.key()).copied();
        let old = known.and_then(|slot| self.row(slot));
        if old == Some(&row) {
            return;
        }
        let (old_tags, tags) = (old.map(Row::tags).unwrap_or_default(), row.tags());
        let slot = known.unwrap_or_else(|| self.claim_slot(row.key()));
        if old_tags != tags {
            self.untag(old_tags, slot);
            self.index.extend(tags.into_iter().map(|tag| (tag, slot)));
        }
        self.rows.set(slot as usize, Some(Arc::new(row)));
    }

    pub fn remove(&mut self, key: &Key) {
        let Some(slot) = self.slots.remove(key) else { return };
        if let Some(row) = self.rows.set(slot as usize, None) {
            self.untag(row.tags(), slot);
        }
        self.free.push_back(slot);
    }

    fn claim_slot(&mut self, key: &Key) -> Slot {
        let slot = self.free.pop_back().unwrap_or_else(|| {
            self.rows.push_back(None);
            (self.rows.len() - 1) as Slot
        });
        self.slots.insert(key.clone(), slot);
        slot
    }

    fn untag(&mut self, tags: Vec<Tag>, slot: Slot) {
        for tag in tags {
            self.index.remove(&(tag, slot));
        }
    }
}
