//! One drainguard replica: the real admission code, over an unreliable simulated API server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::groups::PATIENCE;
use super::server::Sim;
use super::tally::{Event, Pass};
use super::truth::{Admitted, Pool};
use crate::api::GroupId;
use crate::cluster::admission::{self, Verifier};
use crate::cluster::leases::Stored;
use crate::cluster::live::Live;
use crate::cluster::memory::SharedMemory;
use crate::cluster::{ApiError, View};
use crate::groups::{Caller, Eviction, NodeRequest, Via};
use crate::model::{Key, Name, Node};
use crate::rules::{Decision, Verdict, judge_node};
use crate::scene::NOW;
use crate::store::{Kind, Object, Query};

const TIME_TO_VERIFY: Duration = Duration::from_secs(4);
/// Of one clock, with a second for a pod's rounded times.
const MOST_SKEW: Duration = Duration::from_secs(14);

#[derive(Clone)]
pub struct Replica<T> {
    sim: Sim<T>,
    memory: Arc<SharedMemory>,
    /// When it first delayed each ordinary pod, by UID, as the checker saw it.
    first_delays: Arc<Mutex<BTreeMap<Name, Instant>>>,
    /// Two clocks differ by less than the 26 s that a reservation has to spare.
    skew: SignedDuration,
}

impl Replica<Pool> {
    pub async fn admit(&self, member: usize) -> Option<Admitted> {
        let (sim, began) = (&self.sim, Instant::now());
        let generation = sim.generation(member);
        if generation > 0 {
            sim.note(Event::SuccessorAskedFor);
        }
        let down_before = sim.siblings_down_for(member);
        let (decision, mut pass, view) = self.decide(sim.key(member)).await;
        let is_allowed = decision.verdict() == Verdict::Allow;

        let judged = view.snapshot.pods.get(&sim.key(member)).map(|pod| pod.uid.to_name());
        // A pod that is not in the cache and cannot be read may be a guarded one.
        if let Some(uid) = judged.filter(|_| sim.is_ordinary(member)) {
            let mut first_delays = self.first_delays.lock();
            let first = first_delays.get(&uid).copied();
            let has_waited = first.is_some_and(|it| it.elapsed() + TIME_TO_VERIFY >= PATIENCE);
            let down = down_before.max(sim.siblings_down_for(member));
            let is_hopeless = down.is_some_and(|down| down + MOST_SKEW >= PATIENCE);
            if pass == Pass::Verified && (has_waited || is_hopeless) {
                pass = Pass::AfterPatience;
            }
            if !is_allowed {
                let is_overdue = first.is_some_and(|first| began > first + PATIENCE);
                let is_blocked = is_overdue || pass == Pass::Unverified;
                sim.note(if is_blocked { Event::OrdinaryPodBlocked } else { Event::Delay });
                first_delays.entry(uid).or_insert_with(Instant::now);
            }
        }
        is_allowed.then_some(Admitted { generation, began, pass })
    }
}

impl<T: Clone + Send + 'static> Replica<T> {
    pub fn new(sim: &Sim<T>) -> Self {
        Self {
            sim: sim.clone(),
            memory: Arc::default(),
            first_delays: Arc::default(),
            skew: SignedDuration::from_secs(sim.below(26) as i64 - 13),
        }
    }

    /// The steps that the webhook takes. Also gives the view that the decision rests on.
    pub async fn decide(&self, pod: Key) -> (Decision, Pass, View) {
        let (sim, memory) = (&self.sim, &self.memory);
        let eviction =
            Eviction { pod, via: Via::Evict, uid: None, caller: Caller::default(), dry_run: false };
        let (view, deadline) = (Arc::new(self.cache()), Instant::now() + TIME_TO_VERIFY);
        let cached =
            admission::from_cache(&view, memory, (self.now(), deadline), &eviction, None, false);
        let ((cached, live_read), view) = (cached.await.unwrap(), View::clone(&view));
        let Some(live_read) = live_read else { return (cached, Pass::FromCache, view) };
        let mut verifier = Verifier::new(self, memory, &view, Default::default(), deadline);
        let verified = timeout(TIME_TO_VERIFY, verifier.eviction(&eviction, live_read)).await;
        match verified {
            // Without a reservation, the live read showed replicas to spare.
            Ok(Ok(it)) if it.reservations.is_empty() => (it, Pass::FromCache, verifier.view),
            Ok(Ok(verified)) => (verified, Pass::Verified, verifier.view),
            _ => {
                sim.note(Event::FailedVerification);
                let decision = cached.unverified(&eviction.pod, "it failed");
                memory.remember(&view.snapshot, &eviction, &decision, self.now());
                (decision, Pass::Unverified, view)
            }
        }
    }

    /// The same for a Node, which the request carries as it is now.
    pub async fn decide_deletion(&self, node: Node) -> Decision {
        let request =
            NodeRequest { dry_run: false, ..NodeRequest::dry_delete(&node, &Caller::default()) };
        let (view, deadline) = (self.cache(), Instant::now() + TIME_TO_VERIFY);
        let cached = judge_node(view.world(self.now()), &request);
        if cached.verdict() != Verdict::Allow {
            return cached;
        }
        let mut verifier = Verifier::new(self, &self.memory, &view, Default::default(), deadline);
        match timeout(TIME_TO_VERIFY, verifier.node(&request, &cached)).await {
            Ok(Ok(verified)) => verified,
            _ => {
                self.sim.note(Event::FailedVerification);
                cached.unverified(&request.node.key, "it failed")
            }
        }
    }

    fn cache(&self) -> View {
        self.sim.view(self.sim.millis(if self.sim.one_in(4) { 30_000 } else { 500 }))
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
                    state.tally.note(Event::Swept);
                }
            }
        }
    }

    async fn latency(&self) {
        sleep(self.sim.millis(if self.sim.one_in(25) { 5000 } else { 200 })).await;
    }

    /// The call takes effect at some moment within it, also if the caller has crashed meanwhile.
    async fn call<A: Send + 'static>(
        &self,
        effect: impl FnOnce(&Sim<T>) -> A + Send + 'static,
    ) -> Result<A, ApiError> {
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

impl<T: Clone + Send + 'static> Live for Replica<T> {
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
            kind if kind == Kind::NODE => snapshot
                .nodes
                .iter()
                .filter(|node| query.name.as_ref().is_none_or(|name| name == node.name()))
                .cloned()
                .map(|node| Object::new(Kind::NODE, node))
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
        let write = move |sim: &Sim<T>| {
            let mut state = sim.lock();
            if state.leases.get(&group).and_then(|present| present.version.as_ref())
                != stored.version.as_ref()
            {
                state.tally.note(Event::Conflict);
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
