//! A limit on the work of a decision, counted in steps so that it needs no clock.
//!
//! A step is about one object looked at, or one requirement tested. Three things spend steps: a
//! search for a node, the listing of a group, and each try in a plan. A search and a plan stop at
//! the limit. Whoever sets one must then throw the result away, which [`Work::within`] does.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug)]
pub struct Work {
    limit: u64,
    spent: AtomicU64,
}

pub static UNLIMITED: Work = Work::new(u64::MAX);

impl Work {
    pub const fn new(limit: u64) -> Self {
        Self { limit, spent: AtomicU64::new(0) }
    }

    /// `None` if the task needs more steps than that.
    pub fn within<T>(limit: u64, task: impl FnOnce(&Self) -> T) -> Option<T> {
        let work = Self::new(limit);
        Some(task(&work)).filter(|_| !work.is_over_limit())
    }

    /// Like [`Work::within`], for a task whose steps also count towards this limit.
    pub fn part<T>(&self, limit: u64, task: impl FnOnce(&Self) -> T) -> Option<T> {
        Self::within(limit.min(self.left()), |part| {
            let done = task(part);
            self.spent.fetch_add(part.spent(), Relaxed);
            done
        })
    }

    pub fn spend(&self, steps: usize) -> Result<(), OverLimit> {
        self.spent.fetch_add(steps as u64, Relaxed);
        if self.is_over_limit() { Err(OverLimit) } else { Ok(()) }
    }

    pub fn spent(&self) -> u64 {
        self.spent.load(Relaxed)
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent())
    }

    pub fn is_over_limit(&self) -> bool {
        self.spent() > self.limit
    }
}

#[derive(Debug, PartialEq)]
pub struct OverLimit;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_is_given_only_within_the_limit() {
        assert_eq!(Work::within(10, |work| work.spend(10)), Some(Ok(())));
        assert_eq!(Work::within(10, |work| while work.spend(1).is_ok() {}), None);
    }

    #[test]
    fn a_part_stops_at_the_lower_limit_and_counts_towards_the_whole() {
        let endless = |work: &Work| while work.spend(1).is_ok() {};
        for (limit, spent, is_over_limit) in [(5, 6, false), (50, 11, true)] {
            let whole = Work::new(10);
            assert_eq!(whole.part(limit, endless), None);
            assert_eq!((whole.spent(), whole.is_over_limit()), (spent, is_over_limit));
        }
    }
}
