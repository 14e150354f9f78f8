//! Approvals in one group take turns, instead of racing for its Lease. This only saves calls.

use std::hash::BuildHasher;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::api::GroupId;
use crate::cluster::admission::Unverified;

const QUEUES: usize = 1024;

/// Each holds how long its last turn took.
pub struct Queues(Vec<Mutex<Duration>>);

impl Default for Queues {
    fn default() -> Self {
        Self(std::iter::repeat_with(Mutex::default).take(QUEUES).collect())
    }
}

impl Queues {
    /// A request whose turn comes too late gives it up. Otherwise, in a long queue, each would
    /// begin, run out of time, and leave too little for the next.
    pub async fn in_turn<T>(
        &self,
        group: Option<&GroupId>,
        deadline: Instant,
        work: impl Future<Output = Result<T, Unverified>>,
    ) -> Result<T, Unverified> {
        let Some(group) = group else { return work.await };
        let hash = rustc_hash::FxBuildHasher.hash_one((&group.namespace, &group.name));
        let queue = &self.0[hash as usize % QUEUES];
        let mut last_turn = match queue.try_lock() {
            Ok(free) => free,
            Err(_) => Some(queue.lock().await)
                .filter(|last_turn| Instant::now() + **last_turn * 3 / 2 < deadline)
                .ok_or(Unverified::Overloaded)?,
        };
        let began = Instant::now();
        let outcome = work.await;
        *last_turn = began.elapsed();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout_at};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_queue_that_is_too_long_still_answers_at_full_rate() {
        let (queues, group) =
            (Queues::default(), GroupId { namespace: "a".into(), name: "b".into() });
        // For 20 s, four times as many arrive as can be served.
        let ask = async |number: u64| {
            sleep(Duration::from_millis(50 * number)).await;
            let deadline = Instant::now() + Duration::from_secs(4);
            let work = async {
                sleep(Duration::from_millis(200)).await;
                Ok(())
            };
            let answer = timeout_at(deadline, queues.in_turn(Some(&group), deadline, work)).await;
            matches!(answer, Ok(Ok(())))
        };
        let answers = futures::future::join_all((0..400).map(ask)).await;
        assert!(answers.into_iter().filter(|answered| *answered).count() >= 100);
    }
}
