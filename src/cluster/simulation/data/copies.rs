//! Counts the copies of one piece of data. It knows no rule, and nothing of Kubernetes.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Debug)]
pub struct Copies {
    holders: BTreeSet<usize>,
    changed: Instant,
}

impl Copies {
    pub fn on(holders: impl IntoIterator<Item = usize>) -> Self {
        Self { holders: holders.into_iter().collect(), changed: Instant::now() }
    }

    /// Data that has been lost cannot be copied.
    pub fn copy_to(&mut self, holder: usize) {
        if !self.holders.is_empty() && self.holders.insert(holder) {
            self.changed = Instant::now();
        }
    }

    /// How many are left, if the holder had one.
    pub fn destroy(&mut self, holder: usize) -> Option<usize> {
        self.holders.remove(&holder).then(|| {
            self.changed = Instant::now();
            self.holders.len()
        })
    }

    /// For how long the holder has had the only one.
    pub fn alone_for(&self, holder: usize) -> Option<Duration> {
        self.holders.iter().eq([&holder]).then(|| self.changed.elapsed())
    }
}
