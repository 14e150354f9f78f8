//! Approvals in one group take turns, instead of racing for its Lease. This only saves calls.
//!
//! Whoever has the turn also verifies the approvals that wait behind it, so that a burst takes a
//! few writes to the Lease and not one a pod.

use std::hash::BuildHasher;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use tokio::time::Instant;

use crate::api::GroupId;
use crate::cluster::admission::Unverified;
use crate::groups::Eviction;
use crate::rules::Decision;

const QUEUES: usize = 1024;
const LARGEST_BATCH: usize = 64;

pub struct Queues(Vec<Queue>);

#[derive(Default)]
pub struct Queue {
    /// Holds how long the last turn took.
    turn: Mutex<Duration>,
    waiting: parking_lot::Mutex<Vec<(Eviction, oneshot::Sender<Decision>)>>,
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
    /// `shared` is the request, if another's turn may verify it. `alone` runs unless it was approved.
    pub async fn in_turn<F: Future<Output = Vec<Option<Decision>>>>(
        &self,
        shared: Option<Eviction>,
        deadline: Instant,
        together: impl FnOnce(Vec<Eviction>) -> F,
        alone: impl Future<Output = Result<Decision, Unverified>>,
    ) -> Result<Decision, Unverified> {
        let (sender, mut approval) = oneshot::channel();
        self.waiting.lock().extend(shared.map(|eviction| (eviction, sender)));
        let (mut last_turn, has_waited) = match self.turn.try_lock() {
            Ok(free) => (free, false),
            Err(_) => (self.turn.lock().await, true),
        };
        if let Ok(decision) = approval.try_recv() {
            return Ok(decision);
        }
        // Otherwise, in a long queue, each would begin, run out of time, and leave too little for
        // the next.
        let began = Instant::now();
        if has_waited && began + *last_turn * 3 / 2 >= deadline {
            return Err(Unverified::Overloaded);
        }
        let (evictions, senders) = self.take_batch();
        if evictions.len() > 1 {
            for (sender, decision) in senders.into_iter().zip(together(evictions).await) {
                if let Some(decision) = decision {
                    _ = sender.send(decision);
                }
            }
        }
        let outcome = match approval.try_recv() {
            Ok(decision) => Ok(decision),
            Err(_) => alone.await,
        };
        *last_turn = began.elapsed();
        outcome
    }

    fn take_batch(&self) -> (Vec<Eviction>, Vec<oneshot::Sender<Decision>>) {
        let mut waiting = self.waiting.lock();
        waiting.retain(|(_, sender)| !sender.is_closed());
        let size = waiting.len().min(LARGEST_BATCH);
        waiting.drain(..size).unzip()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{sleep, timeout_at};

    use super::*;
    use crate::scene::Scene;

    /// For 20 s, four times as many arrive as could be verified one by one.
    async fn answered(shares: bool) -> usize {
        let (queue, turn) = (Queue::default(), Duration::from_millis(200));
        let ask = async |number: u64| {
            sleep(Duration::from_millis(50 * number)).await;
            let deadline = Instant::now() + Duration::from_secs(4);
            let shared = shares.then(|| Scene::new(0).eviction("a/b"));
            let together = |all: Vec<Eviction>| async move {
                sleep(turn).await;
                vec![Some(Decision::default()); all.len()]
            };
            let alone = async {
                sleep(turn).await;
                Ok(Decision::default())
            };
            let answer = timeout_at(deadline, queue.in_turn(shared, deadline, together, alone));
            matches!(answer.await, Ok(Ok(_)))
        };
        let answers = futures::future::join_all((0..400).map(ask)).await;
        answers.into_iter().filter(|answered| *answered).count()
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_queue_answers_all_that_can_share_a_turn_and_the_others_at_full_rate() {
        assert_eq!(answered(true).await, 400);
        assert!(answered(false).await >= 100);
    }
}
