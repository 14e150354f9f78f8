//! One drainguard replica: the real admission code, over an unreliable simulated API server.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::{Instant, sleep, timeout};

use super::truth::Sim;
use crate::api::GroupId;
use crate::cluster::ApiError;
use crate::cluster::admission::{self, Verifier};
use crate::cluster::leases::Stored;
use crate::cluster::live::Live;
use crate::cluster::memory::SharedMemory;
use crate::engine::scene::NOW;
use crate::engine::{Caller, Eviction, Verdict, Via};
use crate::model::Key;
use crate::store::{Kind, Object, Query};

const TIME_TO_VERIFY: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Replica {
    sim: Sim,
    memory: std::sync::Arc<SharedMemory>,
    /// Two clocks differ by less than the 26 s that a reservation has to spare.
    skew: SignedDuration,
}

impl Replica {
    pub fn new(sim: &Sim) -> Self {
        Self {
            sim: sim.clone(),
            memory: Default::default(),
            skew: SignedDuration::from_secs(sim.below(26) as i64 - 13),
        }
    }

    /// If it allows the eviction, the generation of the pod that then had the name.
    pub async fn admit(&self, member: usize) -> Option<usize> {
        let sim = &self.sim;
        let generation = sim.generation(member);
        sim.lock().tally.successors_asked_for += usize::from(generation > 0);
        let eviction = Eviction {
            pod: sim.key(member),
            via: Via::Evict,
            uid: None,
            caller: Caller::default(),
            dry_run: false,
        };
        let view = sim.view(sim.millis(if sim.one_in(4) { 30_000 } else { 500 }));
        let (mut decision, live_read) =
            admission::from_cache(&view, &self.memory, self.now(), &eviction, None, false);
        if let Some(live_read) = live_read {
            decision = match timeout(
                TIME_TO_VERIFY,
                Verifier::new(
                    self,
                    &self.memory,
                    &view,
                    Default::default(),
                    Instant::now() + TIME_TO_VERIFY,
                )
                .eviction(&eviction, live_read),
            )
            .await
            {
                Ok(Ok(verified)) => verified,
                _ => {
                    sim.lock().tally.unverified += 1;
                    decision.unverified(&eviction.pod, "it failed")
                }
            };
        }
        (decision.verdict() == Verdict::Allow).then_some(generation)
    }

    pub async fn sweep(self) {
        loop {
            sleep(self.sim.millis(20_000)).await;
            let (leases, now) = (self.sim.lock().leases.clone(), self.now());
            for (group, read) in leases.into_iter().filter(|(_, stored)| stored.ledger.is_idle(now))
            {
                self.latency().await;
                let mut state = self.sim.lock();
                if state.leases.get(&group).is_some_and(|present| present.version == read.version) {
                    state.leases.remove(&group);
                    state.tally.swept += 1;
                }
            }
        }
    }

    async fn latency(&self) {
        sleep(self.sim.millis(if self.sim.one_in(25) { 5000 } else { 200 })).await;
    }

    /// The call takes effect at some moment within it, also if the caller has crashed meanwhile.
    async fn call<T: Send + 'static>(
        &self,
        effect: impl FnOnce(&Sim) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let own = self.clone();
        let answer = tokio::spawn(async move {
            own.latency().await;
            effect(&own.sim)
        });
        let answer = answer.await.unwrap();
        self.latency().await;
        if self.sim.one_in(30) { Err(ApiError::Timeout) } else { Ok(answer) }
    }
}

impl Live for Replica {
    fn now(&self) -> Timestamp {
        NOW.parse::<Timestamp>().unwrap() + self.sim.began.elapsed() + self.skew
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>, ApiError> {
        let snapshot = self.call(|sim| sim.view(Duration::ZERO)).await?.snapshot;
        Ok(match query.kind {
            kind if kind == Kind::POD => snapshot
                .pods
                .iter()
                .filter(|pod| query.selector.matches(&pod.labels))
                .filter(|pod| query.name.as_ref().is_none_or(|name| *name == pod.key.name))
                .cloned()
                .map(|pod| Object::new(Kind::POD, pod))
                .collect(),
            _ => snapshot
                .budgets
                .iter()
                .cloned()
                .map(|budget| Object::new(Kind::BUDGET, budget))
                .collect(),
        })
    }

    async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>, ApiError> {
        let snapshot = self.call(|sim| sim.view(Duration::ZERO)).await?.snapshot;
        Ok(match kind {
            _ if kind == Kind::POD => {
                snapshot.pods.get(key).cloned().map(|pod| Object::new(kind, pod))
            }
            _ => snapshot.nodes.get(key).cloned().map(|node| Object::new(kind, node)),
        })
    }

    async fn read_ledger(&self, group: &GroupId) -> Result<Stored, ApiError> {
        let group = group.clone();
        self.call(move |sim| sim.lock().leases.get(&group).cloned().unwrap_or_default()).await
    }

    async fn write_ledger(&self, group: &GroupId, stored: &Stored) -> Result<bool, ApiError> {
        let (group, stored) = (group.clone(), stored.clone());
        let write = move |sim: &Sim| {
            let mut state = sim.lock();
            if state.leases.get(&group).and_then(|present| present.version.as_ref())
                != stored.version.as_ref()
            {
                state.tally.conflicts += 1;
                return false;
            }
            state.versions += 1;
            let version = Some(state.versions.to_string());
            if sim.keeps_ledgers {
                state.leases.insert(group, Stored { version, ..stored });
            }
            true
        };
        self.call(write).await
    }
}
