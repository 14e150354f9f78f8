//! Waiting for a condition, with a deadline that a loaded machine can keep.

use std::thread::sleep;
use std::time::{Duration, Instant};

pub const DEADLINE: Duration = Duration::from_secs(120);

/// Repeats `attempt` until it succeeds. Past the deadline, panics with its last complaint.
#[track_caller]
pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Result<T, String>) -> T {
    eventually_within(DEADLINE, what, attempt)
}

#[track_caller]
pub fn eventually_within<T>(
    limit: Duration,
    what: &str,
    mut attempt: impl FnMut() -> Result<T, String>,
) -> T {
    let start = Instant::now();
    loop {
        let complaint = match attempt() {
            Ok(value) => return value,
            Err(complaint) => complaint,
        };
        let waited = start.elapsed();
        assert!(waited < limit, "waited {limit:?} for {what}: {complaint}");
        // Poll less often as the wait grows, to leave the CPU to what is being waited for.
        sleep((waited / 5).clamp(Duration::from_millis(20), Duration::from_millis(400)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()).ok_or_else(|| "it never happened".to_owned()));
}
