//! The objects of one kind, with an index. Cloning is cheap, and a clone never sees later changes.

use std::fmt::Debug;
use std::sync::{Arc, LazyLock};

use imbl::Vector;

pub use super::index::Tag;
use super::index::{Index, Slot};
use super::shapes::{Shape, Shapes};
use crate::model::{Key, Labels, Name, Selector};

pub trait Row: Clone + Debug + PartialEq + Send + Sync + 'static {
    fn key(&self) -> &Key;

    /// The labels by which `Table::select` finds it.
    fn labels(&self) -> &Labels {
        static NONE: LazyLock<Labels> = LazyLock::new(Labels::default);
        &NONE
    }

    fn tags(&self) -> Vec<Tag> {
        Vec::new()
    }

    /// Each with a namespace that it looks at, or [`Tag::ANY_NAMESPACE`].
    fn selectors(&self) -> Vec<(&str, &Selector)> {
        Vec::new()
    }

    /// What one test of all its selectors costs, in steps.
    fn selector_cost(&self) -> usize {
        self.selectors().iter().map(|(_, selector)| selector.cost()).sum()
    }
}

/// In the order of their keys, so that no message depends on the order of events.
pub fn sorted<'a, T: Row>(rows: impl IntoIterator<Item = &'a T>) -> Vec<&'a T> {
    let mut rows: Vec<&T> = rows.into_iter().collect();
    rows.sort_unstable_by(|a, b| a.key().cmp(b.key()));
    rows
}

#[derive(Clone, Debug)]
pub struct Table<T: Clone> {
    rows: Vector<Option<Arc<T>>>,
    free: Vector<Slot>,
    /// Points at slots, so that a change of status, which keeps the tags, leaves it alone.
    index: Index,
    shapes: Shapes,
}

impl<T: Clone> Default for Table<T> {
    fn default() -> Self {
        Self {
            rows: Vector::new(),
            free: Vector::new(),
            index: Index::default(),
            shapes: Shapes::default(),
        }
    }
}

impl<T: Row> Table<T> {
    pub(super) fn row(&self, slot: Slot) -> Option<&T> {
        self.rows.get(slot as usize)?.as_deref()
    }

    pub(super) fn locate(&self, namespace: &str, name: &str) -> Option<(Slot, &T)> {
        let mut candidates = self
            .index
            .get(Tag::key(namespace, name))
            .iter()
            .filter_map(|(_, slot)| Some((*slot, self.row(*slot)?)));
        candidates.find(|(_, row)| row.key().name == name && row.key().namespace == namespace)
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<&T> {
        self.locate(namespace, name).map(|(_, row)| row)
    }

    pub fn get(&self, key: &Key) -> Option<&T> {
        self.find(&key.namespace, &key.name)
    }

    /// In no set order.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.rows.iter().filter_map(Option::as_deref)
    }

    pub fn in_namespace(&self, namespace: &str) -> Vec<&T> {
        sorted(
            self.tagged(Tag::namespace(namespace)).filter(|row| row.key().namespace == namespace),
        )
    }

    pub fn tagged(&self, tag: Tag) -> impl Iterator<Item = &T> {
        self.index.get(tag).iter().filter_map(|(_, slot)| self.row(*slot))
    }

    /// How many rows have the tag, or one that collides with it.
    pub fn count_tagged(&self, tag: Tag) -> usize {
        self.index.get(tag).len()
    }

    /// Whether the namespace has few enough rows, and plain enough selectors, that any lookup in it
    /// takes well under a millisecond.
    pub fn is_light(&self, namespace: &str) -> bool {
        self.count_tagged(Tag::namespace(namespace)) <= 1000
            && self.count_tagged(Tag::costly(namespace)) == 0
            && self.shapes.count() <= 100
    }

    fn tagged_any(&self, tags: impl Iterator<Item = Tag>) -> Vec<&T> {
        let mut slots: Vec<Slot> = Vec::new();
        tags.for_each(|tag| slots.extend(self.index.get(tag).iter().map(|(_, slot)| *slot)));
        slots.sort_unstable();
        slots.dedup();
        slots.into_iter().filter_map(|slot| self.row(slot)).collect()
    }

    /// The tags of whichever label that the selector requires is on the fewest rows.
    fn rarest<'s>(
        &self,
        namespace: &'s str,
        selector: &'s Selector,
    ) -> Option<impl Iterator<Item = Tag> + use<'s, T>> {
        let tags = move |(key, values): (&'s Name, &'s [Name])| {
            values.iter().map(move |value| Tag::label(namespace, key, value))
        };
        let rows = |label: &_| tags(*label).map(|tag| self.count_tagged(tag)).sum::<usize>();
        selector.required().min_by_key(rows).map(tags)
    }

    /// At least as many as `select` gives, without a look at any.
    pub fn most_selected(&self, namespace: &str, selector: &Selector) -> usize {
        match self.rarest(namespace, selector) {
            Some(tags) => tags.map(|tag| self.count_tagged(tag)).sum(),
            None => self.count_tagged(Tag::namespace(namespace)),
        }
    }

    /// The rows of a namespace whose labels match, in no set order.
    pub fn select(&self, namespace: &str, selector: &Selector) -> Vec<&T> {
        let mut rows = match self.rarest(namespace, selector) {
            Some(tags) => self.tagged_any(tags),
            None => self.tagged(Tag::namespace(namespace)).collect(),
        };
        // Replicas share one copy of their labels, so one test speaks for a run of them.
        let mut last: Option<(&Labels, bool)> = None;
        rows.retain(|row| {
            let own = row.labels();
            let known = last.filter(|(earlier, _)| std::ptr::eq(*earlier, own));
            let (_, matches) = *last.insert(known.unwrap_or_else(|| (own, selector.matches(own))));
            matches && row.key().namespace == namespace
        });
        rows
    }

    /// The rows with a selector that looks at one of these namespaces, and may match these labels.
    pub fn selecting(&self, namespaces: &[&str], labels: &Labels) -> Vec<&T> {
        self.tagged_any(self.shapes.fitting(labels).flat_map(|fixed| {
            namespaces.iter().map(move |namespace| Tag::selector(namespace, &fixed))
        }))
    }

    fn shapes_of(row: &T) -> Vec<Shape> {
        row.selectors().into_iter().map(|(_, selector)| Shape::of(selector)).collect()
    }

    fn all_tags(row: &T) -> Vec<Tag> {
        let Key { namespace, name } = row.key();
        let mut tags = Tag::labels(namespace, row.labels());
        tags.extend(row.tags());
        tags.push(Tag::key(namespace, name));
        tags.extend((row.selector_cost() > 32).then(|| Tag::costly(namespace)));
        tags.extend((!namespace.is_empty()).then(|| Tag::namespace(namespace)));
        tags.extend(row.selectors().into_iter().map(|(namespace, selector)| {
            Tag::selector(namespace, &Vec::from_iter(selector.fixed()))
        }));
        tags
    }

    pub fn insert(&mut self, row: T) {
        let (slot, old_tags, old_shapes) = match self.locate(&row.key().namespace, &row.key().name)
        {
            Some((_, old)) if *old == row => return,
            Some((slot, old)) => (slot, Self::all_tags(old), Self::shapes_of(old)),
            None => (self.claim_slot(), Vec::new(), Vec::new()),
        };
        let shapes = Self::shapes_of(&row);
        if shapes != old_shapes {
            old_shapes.into_iter().for_each(|shape| self.shapes.remove(shape));
            shapes.into_iter().for_each(|shape| self.shapes.add(shape));
        }
        let tags = Self::all_tags(&row);
        old_tags
            .iter()
            .filter(|tag| !tags.contains(tag))
            .for_each(|tag| self.index.remove(*tag, slot));
        tags.iter()
            .filter(|tag| !old_tags.contains(tag))
            .for_each(|tag| self.index.insert(*tag, slot));
        self.rows.set(slot as usize, Some(Arc::new(row)));
    }

    pub fn remove(&mut self, key: &Key) {
        let Some((slot, row)) = self.locate(&key.namespace, &key.name) else { return };
        let (tags, shapes) = (Self::all_tags(row), Self::shapes_of(row));
        tags.into_iter().for_each(|tag| self.index.remove(tag, slot));
        shapes.into_iter().for_each(|shape| self.shapes.remove(shape));
        self.rows.set(slot as usize, None);
        self.free.push_back(slot);
    }

    fn claim_slot(&mut self) -> Slot {
        self.free.pop_back().unwrap_or_else(|| {
            self.rows.push_back(None);
            (self.rows.len() - 1) as Slot
        })
    }
}
