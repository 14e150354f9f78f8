//! Runs the engine for a request, so that no decision holds up the others or passes its deadline.

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::admission::Unverified;
use crate::work::Work;

/// In steps: about half a millisecond. Nearly every decision takes a hundredth of that, which is
/// less than a change of threads would.
const BRIEF: u64 = 10_000;
/// Some seconds. It ends a decision that nobody waits for any more.
const LONGEST: u64 = 50_000_000;

/// More at once would take the CPU from the threads that serve.
static LONG_DECISIONS: Semaphore = Semaphore::const_new(4);

/// Decides on this thread if `is_light` and the decision stays brief, and else again on another.
pub async fn run<T: Send + 'static>(
    deadline: Instant,
    is_light: bool,
    decide: impl Fn(&Work) -> T + Send + 'static,
) -> Result<T, Unverified> {
    if let Some(done) = is_light.then(|| Work::within(BRIEF, &decide)).flatten() {
        return Ok(done);
    }
    let elsewhere = async {
        let place = LONG_DECISIONS.acquire().await.ok()?;
        let task = move || (Work::within(LONGEST, decide), place).0;
        tokio::task::spawn_blocking(task).await.ok()?
    };
    timeout_at(deadline, elsewhere).await.ok().flatten().ok_or(Unverified::TooSlow)
}
