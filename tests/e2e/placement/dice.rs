//! Seeded choices.

use std::cell::RefCell;
use std::ops::RangeInclusive;

use fastrand::Rng;
use serde_json::Value;

pub struct Dice(RefCell<Rng>);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(RefCell::new(Rng::with_seed(seed)))
    }

    pub fn number(&self, range: RangeInclusive<u64>) -> u64 {
        self.0.borrow_mut().u64(range)
    }

    pub fn chance(&self, percent: u64) -> bool {
        self.number(1..=100) <= percent
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.number(1..=items.len() as u64) as usize - 1].clone()
    }

    /// One item, or sometimes two.
    pub fn few(&self, item: impl Fn() -> Value) -> Value {
        (0..self.pick(&[1, 1, 1, 2])).map(|_| item()).collect()
    }

    /// Sets a field, with this chance.
    pub fn maybe(&self, percent: u64, object: &mut Value, key: &str, value: impl Into<Value>) {
        if self.chance(percent) {
            object[key] = value.into();
        }
    }
}
