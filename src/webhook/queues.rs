//! Approvals in one group take turns, instead of racing for its Lease. This only saves calls.

use std::hash::BuildHasher;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::api::GroupId;
use crate::cluster::admission::Unverified;
use crate::rules::Decision;

const QUEUES: usize = 1024;

pub struct Queues(Vec<Queue>);

#[derive(Default)]
pub struct Queue {
    /// Holds how long the last turn took.
    turn: Mutex<Duration>,
}

impl Default for Queues {
    fn default() -> Self {
        Self(std::iter::repeat_with(Queue::default).take(QUEUES).collect())
    }
}

impl Queues {
    pub fn of(&self, group: &GroupId) -> &Queue {
        let hash = rustc_hash::FxBuildHasher.hash_one((&group.namespace, &group.name));
        &self.0[hash as usize % QUEUES]
    }
}

impl Queue {
    pub async fn in_turn(
        &self,
        deadline: Instant,
        verify: impl Future<Output = Result<Decision, Unverified>>,
    ) -> Result<Decision, Unverified> {
        let (mut last_turn, has_waited) = match self.turn.try_lock() {
            Ok(free) => (free, false),
            Err(_) => (self.turn.lock().await, true),
        };
        // Otherwise, in a long queue, each would begin, run out of time, and leave too little for
        // the next.
        let began = Instant::now();
        if has_waited && began + *last_turn * 3 / 2 >= deadline {
            return Err(Unverified::Overloaded);
        }
        let outcome = verify.await;
        *last_turn = began.elapsed();
        outcome
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout_at};

    use super::*;

    /// For 20 s, four times as many arrive as could be verified one by one.
    #[tokio::test(start_paused = true)]
    async fn a_long_queue_is_answered_at_full_rate() {
        let (queue, turn) = (Queue::default(), Duration::from_millis(200));
        let ask = async |number: u64| {
            sleep(Duration::from_millis(50 * number)).await;
            let deadline = Instant::now() + Duration::from_secs(4);
            let alone = async {
                sleep(turn).await;
                Ok(Decision::default())
            };
            let answer = timeout_at(deadline, queue.in_turn(deadline, alone));
            matches!(answer.await, Ok(Ok(_)))
        };
        let answers = futures::future::join_all((0..400).map(ask)).await;
        assert!(answers.into_iter().filter(|answered| *answered).count() >= 100);
    }
}
