//! Runs the engine for a request, so that no decision holds up the others or passes its deadline.

use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::admission::Unverified;
use crate::effort;

/// In steps: about half a millisecond. Nearly every decision takes a hundredth of that, which is
/// less than a change of threads would.
pub const BRIEF: u64 = 20_000;

/// More at once would take the CPU from the threads that serve.
static LONG_DECISIONS: Semaphore = Semaphore::const_new(4);

/// `work` may run twice, and so must change nothing unless it runs to its end.
pub async fn run<T>(deadline: Instant, work: impl Fn() -> T) -> Result<T, Unverified> {
    if let Some(done) = effort::within(BRIEF, &work) {
        return Ok(done);
    }
    let _place =
        timeout_at(deadline, LONG_DECISIONS.acquire()).await.map_err(|_| Unverified::TooSlow)?;
    // This hands the thread's other requests over to a new one.
    tokio::task::block_in_place(|| effort::until(deadline.into_std(), work))
        .ok_or(Unverified::TooSlow)
}
