//! From a request to a decision that holds: the cache first, then live reads and a reservation.
//!
//! An approval reads the group's ledger, then its pods, decides, and writes the ledger only if
//! nobody else has. So of two approvals that race, the second sees the first's reservation, or
//! else its pod already terminating.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;

use super::leases::Stored;
use super::live::Live;
use super::memory::SharedMemory;
use super::{ApiError, Stale, Staleness, View, judging};
use crate::api::{GroupId, Ledgers};
use crate::groups::{Eviction, GroupReads, NodeRequest, Via, World};
use crate::model::{Key, Name};
use crate::rules::{Decision, Exemption, Verdict, judge_eviction, judge_node, may_be_guarded};
use crate::store::{Kind, Object, Query, Snapshot};
use crate::work::Work;

#[derive(Debug, thiserror::Error)]
pub enum Unverified {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Stale(#[from] Stale),
    #[error("too many requests are being verified at once")]
    Overloaded,
    #[error("it could not be judged in time")]
    TooSlow,
}

/// What must be read live before a decision from the cache can be given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LiveRead {
    /// Its groups, after which the pod is reserved.
    Groups,
    /// The pod and its node, and then its groups.
    PodFirst,
}

/// The cache's answer, and what is left to verify.
pub async fn from_cache(
    view: &Arc<View>,
    memory: &SharedMemory,
    (now, deadline): (Timestamp, Instant),
    eviction: &Eviction,
    stale: Option<Stale>,
    pods_are_silent: bool,
) -> Result<(Decision, Option<LiveRead>), Unverified> {
    loop {
        let (shared, recalled, own) = (view.clone(), memory.recall(), eviction.clone());
        let decide = move |work: &Work| {
            let world = World { memory: &recalled, work, ..shared.world(now) };
            let decision = judge_eviction(world, &own);
            let live_read = live_read(world, &own, &decision, stale.is_some(), pods_are_silent);
            (decision, live_read)
        };
        let is_light = view.snapshot.is_light(&eviction.pod.namespace);
        let (mut decision, live_read) = judging::run(deadline, is_light, decide).await?;
        if live_read.is_some() {
            return Ok((decision, live_read));
        }
        // An ordinary pod never waits on a stale cache's word.
        if let Some(stale) = stale.filter(|_| decision.is_delay()) {
            decision = decision.unverified(&eviction.pod, stale);
        }
        if memory.remember(&view.snapshot, eviction, &decision, now) {
            return Ok((decision, None));
        }
    }
}

fn live_read(
    world: World,
    eviction: &Eviction,
    decision: &Decision,
    is_stale: bool,
    pods_are_silent: bool,
) -> Option<LiveRead> {
    // A hand-over depends on the ledger, and on a cordon that may be only milliseconds old.
    let may_hand_over = !world.policy.handover.is_empty() && !decision.reads.is_empty();
    match (decision.exemption, decision.verdict()) {
        // An operator deletes within milliseconds of a cordon.
        _ if eviction.via == Via::Delete => Some(LiveRead::PodFirst),
        (Some(_), _) => {
            (pods_are_silent || may_be_guarded(world, eviction)).then_some(LiveRead::PodFirst)
        }
        (None, Verdict::Skip) => Some(LiveRead::PodFirst),
        (None, _) if may_hand_over => Some(LiveRead::PodFirst),
        // The cache may have missed an override, or the node's death.
        (None, Verdict::Deny) if !(is_stale && decision.is_delay()) => {
            is_stale.then_some(LiveRead::PodFirst)
        }
        // A cordon may be only milliseconds old.
        (None, Verdict::Allow) if decision.assumes_no_drain => Some(LiveRead::PodFirst),
        (None, Verdict::Allow) if !decision.reads.is_empty() => Some(LiveRead::Groups),
        (None, _) => pods_are_silent.then_some(LiveRead::PodFirst),
    }
}

type Judge = Arc<dyn Fn(World) -> Decision + Send + Sync>;

/// One request's own copy of the cluster, which it corrects with live reads.
pub struct Verifier<'a, L> {
    live: &'a L,
    memory: &'a SharedMemory,
    pub view: View,
    staleness: Staleness,
    deadline: Instant,
}

impl<'a, L: Live> Verifier<'a, L> {
    pub fn new(
        live: &'a L,
        memory: &'a SharedMemory,
        view: &View,
        staleness: Staleness,
        deadline: Instant,
    ) -> Self {
        Self { live, memory, view: view.clone(), staleness, deadline }
    }

    pub async fn eviction(
        &mut self,
        eviction: &Eviction,
        live_read: LiveRead,
    ) -> Result<Decision, Unverified> {
        let mut confirmed = live_read == LiveRead::PodFirst;
        loop {
            if confirmed {
                match self.refresh_pod(&eviction.pod).await {
                    // No later try would do better, and no override could be seen.
                    Err(cause @ ApiError::Undecodable { .. }) => {
                        return Ok(Decision::failed_open(&eviction.pod, cause));
                    }
                    refreshed => refreshed?,
                }
            }
            let (namespace, own) = (Some(&eviction.pod.namespace), eviction.clone());
            let judge: Judge = Arc::new(move |world| judge_eviction(world, &own));
            let (mut decision, listed) = self.settle(namespace, judge, eviction.dry_run).await?;
            // A pod that a list lacks may only have changed its labels.
            let unconfirmed = match decision.exemption {
                Some(Exemption::Missing) => listed,
                Some(Exemption::NodeIsDead) => listed && !confirmed,
                _ => decision.verdict() == Verdict::Skip && !confirmed,
            };
            if unconfirmed {
                confirmed = true;
                continue;
            }
            let is_denied = decision.verdict() == Verdict::Deny;
            let denied_on = self.staleness.of(&[]).filter(|_| is_denied);
            if let Some(stale) = self.stale_for(&decision).or(denied_on) {
                decision = decision.on_stale_cache(&eviction.pod, stale);
            }
            if self.memory.remember(&self.view.snapshot, eviction, &decision, self.live.now()) {
                return Ok(decision);
            }
        }
    }

    /// Verifies an approval that takes the node or its pods away. `cached` is the cache's answer.
    pub async fn node(
        &mut self,
        request: &NodeRequest,
        cached: &Decision,
    ) -> Result<Decision, Unverified> {
        if cached.reads.is_empty() {
            return self.staleness.of(&[]).map_or_else(|| Ok(cached.clone()), |it| Err(it.into()));
        }
        let own = request.clone();
        let judge: Judge = Arc::new(move |world| judge_node(world, &own));
        let (decision, _) = self.settle(None, judge, request.dry_run).await?;
        self.stale_for(&decision).map_or(Ok(decision), |stale| Err(stale.into()))
    }

    /// The stale kind, if any, under an approval or a hand-over.
    fn stale_for(&self, decision: &Decision) -> Option<Stale> {
        let acts = decision.attempt.is_some()
            || (decision.verdict() == Verdict::Allow && !decision.reads.is_empty());
        self.staleness.of(&decision.reads).filter(|_| acts)
    }

    async fn refresh_pod(&mut self, pod: &Key) -> Result<(), ApiError> {
        self.refresh(Kind::POD, pod).await?;
        match self.view.snapshot.pods.get(pod).and_then(|pod| pod.node_name()).cloned() {
            Some(node) => self.refresh(Kind::NODE, &Key::global(node)).await,
            None => Ok(()),
        }
    }

    async fn refresh(&mut self, kind: Kind, key: &Key) -> Result<(), ApiError> {
        match self.live.get(kind, key).await? {
            Some(object) => self.view.snapshot.insert(object),
            None => self.view.snapshot.remove(kind, key),
        }
        Ok(())
    }

    /// `namespace` is where it looks, if that is only one.
    async fn judge(
        &self,
        namespace: Option<&Name>,
        judge: &Judge,
        ledgers: Ledgers,
    ) -> Result<Decision, Unverified> {
        let (view, memory, now) = (self.view.clone(), self.memory.recall(), self.live.now());
        let (is_light, judge) =
            (namespace.is_some_and(|it| view.snapshot.is_light(it)), judge.clone());
        let decide = move |work: &Work| {
            judge(World { ledgers: &ledgers, memory: &memory, work, ..view.world(now) })
        };
        judging::run(self.deadline, is_light, decide).await
    }

    /// Also tells whether it read any group.
    async fn settle(
        &mut self,
        namespace: Option<&Name>,
        judge: Judge,
        dry_run: bool,
    ) -> Result<(Decision, bool), Unverified> {
        let mut decision = self.judge(namespace, &judge, Ledgers::new()).await?;
        if decision.reads.is_empty() {
            return Ok((decision, false));
        }
        loop {
            let reads = std::mem::take(&mut decision.reads);
            let stored = self.read(&reads).await?;
            let ledgers = stored
                .iter()
                .map(|(group, stored)| (group.clone(), stored.ledger.clone()))
                .collect();
            decision = self.judge(namespace, &judge, ledgers).await?;
            if !decision.reads.iter().all(|group| reads.contains(group)) {
                continue;
            }
            // A pod that will pass even though the cache is stale must still be reserved.
            let writes =
                !dry_run && (self.stale_for(&decision).is_none() || decision.allow_if_unverified);
            if !writes || self.commit(&decision, stored).await? {
                return Ok((decision, true));
            }
        }
    }

    /// The ledgers must be read before the pods.
    async fn read(&mut self, reads: &[GroupReads]) -> Result<Vec<(GroupId, Stored)>, ApiError> {
        let groups = distinct(reads.iter().map(|group| &group.id));
        let stored =
            a_few_at_once(groups.iter().map(|group| self.live.read_ledger(group)).collect())
                .await?;
        let queries = distinct(reads.iter().flat_map(|group| &group.queries));
        let lists =
            a_few_at_once(queries.iter().map(|query| self.live.list(query)).collect()).await?;
        for (query, objects) in queries.into_iter().zip(lists) {
            replace(&mut self.view.snapshot, query, objects);
        }
        Ok(groups.into_iter().cloned().zip(stored).collect())
    }

    async fn commit(
        &self,
        decision: &Decision,
        stored: Vec<(GroupId, Stored)>,
    ) -> Result<bool, ApiError> {
        let writes = stored.into_iter().map(|(group, mut stored)| async move {
            let reservations: Vec<_> =
                decision.reservations.iter().filter(|(own, _)| *own == group).collect();
            let attempt = decision.attempt.as_ref().filter(|(own, _)| *own == group);
            if reservations.is_empty() && attempt.is_none() {
                return Ok(true);
            }
            for (_, reservation) in reservations {
                stored.ledger.reserve(reservation.clone(), self.live.now());
            }
            if let Some((_, attempt)) = attempt {
                stored.ledger.begin(attempt.clone(), self.live.now());
            }
            self.live.write_ledger(&group, &stored).await
        });
        Ok(a_few_at_once(writes.collect()).await?.into_iter().all(|written| written))
    }
}

/// A taint can touch hundreds of groups, and each call at once would need its own connection.
async fn a_few_at_once<T>(
    calls: Vec<impl Future<Output = Result<T, ApiError>>>,
) -> Result<Vec<T>, ApiError> {
    stream::iter(calls).buffered(16).try_collect().await
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// Puts the answer to a query in the place of what the cache holds for it.
fn replace(snapshot: &mut Snapshot, query: &Query, objects: Vec<Object>) {
    let listed: std::collections::BTreeSet<&Key> = objects.iter().map(Object::key).collect();
    for key in snapshot.keys(query, |key| !listed.contains(key)) {
        snapshot.remove(query.kind, &key);
    }
    objects.into_iter().for_each(|object| snapshot.insert(object));
}
