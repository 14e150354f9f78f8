//! Shares the machine among tests, since a starved API server misses its webhooks' timeouts.

use std::thread;

use parking_lot::{Condvar, Mutex};

/// Whoever holds it is next, so that light tests cannot keep a heavier one out.
static TURN: Mutex<()> = Mutex::new(());
static TAKEN: Mutex<usize> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

#[derive(Clone, Copy, PartialEq)]
pub enum Weight {
    /// It mostly waits.
    Light,
    /// It keeps a core busy, and is not about how soon an answer comes.
    Heavy,
    /// Its bursts need every core to be answered within the shipped timeout.
    Alone,
}

/// A test's part of the machine.
pub(super) struct Share(usize);

impl Share {
    /// A test that already has one may wait for ever.
    pub fn take(weight: Weight) -> Share {
        const LIGHT_PER_CORE: usize = 3;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // Each cluster takes over half a gigabyte.
        let whole = (LIGHT_PER_CORE * cores).min(8);
        let part = match weight {
            Weight::Light => 1,
            Weight::Heavy => LIGHT_PER_CORE,
            Weight::Alone => whole,
        };
        let _turn = TURN.lock();
        let mut taken = TAKEN.lock();
        FREED.wait_while(&mut taken, |taken| *taken + part > whole);
        *taken += part;
        Share(part)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        *TAKEN.lock() -= self.0;
        FREED.notify_one();
    }
}
