//! Finds the selectors that could match a set of labels.
//!
//! A selector is filed under all the labels that it fixes, taken together. Any one of them, such as
//! `role=primary`, may be shared by every selector in a namespace. A lookup then has to know
//! which keys to take together, and a cluster has few such *shapes*.

use imbl::OrdMap;

use crate::model::{Labels, Name, Selector};

/// How many selectors fix each list of keys.
#[derive(Clone, Debug, Default)]
pub struct Shapes(OrdMap<Shape, usize>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape(Box<[Name]>);

impl Shape {
    pub fn of(selector: &Selector) -> Self {
        Self(selector.fixed().map(|(key, _)| key.clone()).collect())
    }
}

impl Shapes {
    pub fn add(&mut self, shape: Shape) {
        *self.0.entry(shape).or_default() += 1;
    }

    pub fn remove(&mut self, shape: Shape) {
        if let Some(count @ 2..) = self.0.remove(&shape) {
            self.0.insert(shape, count - 1);
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// For each shape that these labels fit, what a matching selector of that shape would fix.
    pub fn fitting<'a>(
        &'a self,
        labels: &'a Labels,
    ) -> impl Iterator<Item = Vec<(&'a Name, &'a Name)>> {
        self.0.keys().filter_map(|Shape(keys)| {
            keys.iter().map(|key| Some((key, labels.get(key)?))).collect()
        })
    }
}
