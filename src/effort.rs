//! Counts the steps of a decision, and cuts it short at a limit.
//!
//! A step is about one row looked up or one requirement tested. Every loop in the engine runs over
//! those, so no rule needs a limit of its own: once the steps are spent, tables look empty and
//! selectors match nothing, the work soon ends, and its result is thrown away.

use std::cell::Cell;
use std::time::Instant;

/// How many steps lie between two looks at the clock.
const SLICE: u64 = 1 << 14;

thread_local! {
    static SPENT: Cell<u64> = const { Cell::new(0) };
    /// The count at which the work ends.
    static LIMIT: Cell<u64> = const { Cell::new(u64::MAX) };
    /// With the count at which the clock is next asked.
    static DEADLINE: Cell<Option<(Instant, u64)>> = const { Cell::new(None) };
}

/// `false` once the limit has been passed.
#[inline]
pub fn spend(steps: usize) -> bool {
    let spent = SPENT.get() + steps as u64;
    SPENT.set(spent);
    spent <= LIMIT.get() && DEADLINE.get().is_none_or(|(_, next)| spent < next || has_time(spent))
}

#[cold]
fn has_time(spent: u64) -> bool {
    let in_time = DEADLINE.get().filter(|(deadline, _)| Instant::now() < *deadline);
    in_time.inspect(|(deadline, _)| DEADLINE.set(Some((*deadline, spent + SLICE)))).is_some()
}

/// Puts the outer limits back, also after a panic.
struct Restore(u64, Option<Option<(Instant, u64)>>);

impl Drop for Restore {
    fn drop(&mut self) {
        LIMIT.set(self.0);
        self.1.into_iter().for_each(|deadline| DEADLINE.set(deadline));
    }
}

/// `None` if the work takes more steps. It must change nothing that outlives it.
pub fn within<T>(steps: u64, work: impl FnOnce() -> T) -> Option<T> {
    let _outer = Restore(LIMIT.replace(LIMIT.get().min(SPENT.get() + steps)), None);
    Some(work()).filter(|_| SPENT.get() <= LIMIT.get())
}

/// The same with a limit in time.
pub fn until<T>(deadline: Instant, work: impl FnOnce() -> T) -> Option<T> {
    let _outer = Restore(LIMIT.get(), Some(DEADLINE.replace(Some((deadline, SPENT.get() + 1)))));
    // A look at the clock that came too late leaves the next one overdue.
    Some(work()).filter(|_| DEADLINE.get().is_some_and(|(_, next)| SPENT.get() < next))
}

#[cfg(test)]
pub fn steps_of<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let before = SPENT.get();
    (work(), SPENT.get() - before)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn endless() {
        while spend(1) {}
    }

    #[test]
    fn work_ends_at_the_nearest_limit_and_the_work_around_it_goes_on() {
        assert_eq!(within(10, || spend(10)), Some(true));
        assert_eq!(within(100, || (within(10, endless), spend(1))), Some((None, true)));
        assert_eq!(within(10, || within(100, endless)), None);
        let after = |millis| Instant::now() + Duration::from_millis(millis);
        assert_eq!(until(after(5), || within(u64::MAX / 2, endless)), None);
        assert_eq!(until(after(3_600_000), || spend(1 << 20)), Some(true));
        assert!(spend(1 << 20));
    }
}
