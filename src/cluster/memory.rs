//! The one [`Memory`] that all the requests at a replica share.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::Cache;
use crate::api::Effect;
use crate::groups::{Eviction, Memory, World};
use crate::rules::Decision;
use crate::rules::delay_is_over;
use crate::store::Snapshot;

const PRUNE_EVERY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct SharedMemory(Mutex<Memory>);

impl SharedMemory {
    pub fn new(memory: Memory) -> Self {
        Self(Mutex::new(memory))
    }

    pub fn recall(&self) -> Memory {
        self.0.lock().clone()
    }

    /// `false` if the decision must be made again, because a pod that it counts on has been
    /// approved since `recall`.
    pub fn remember(
        &self,
        snapshot: &Snapshot,
        eviction: &Eviction,
        decision: &Decision,
        now: Timestamp,
    ) -> bool {
        let delayed = decision.findings.iter().filter(|finding| finding.is_delay());
        let since = delayed.filter_map(|finding| finding.waiting_since).min();
        let denial = decision.findings.iter().find(|it| it.effect == Effect::Denied);
        let matters = !eviction.dry_run && (denial.is_some() || decision.counts_on.is_some());
        let Some(pod) = matters.then(|| snapshot.pods.get(&eviction.pod)).flatten() else {
            return true;
        };
        let mut memory = self.0.lock();
        if let Some(since) = since {
            memory.delay(pod, since);
        } else if let Some(denial) = denial {
            memory.deny(pod, denial.reason, now);
        } else if decision.counts_on.iter().flatten().any(|it| memory.evictor(it, now).is_some()) {
            return false;
        } else {
            memory.approve(pod, &eviction.caller.user, now);
        }
        true
    }

    pub fn prune(&self, world: World) {
        let outdated = self.recall().outdated(world, delay_is_over);
        self.0.lock().forget(outdated, world.now);
    }

    pub async fn prune_forever(&self, cache: &Cache) {
        loop {
            tokio::time::sleep(PRUNE_EVERY).await;
            let view = cache.view();
            self.prune(view.world(Timestamp::now()));
        }
    }
}
