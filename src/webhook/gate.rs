//! Takes one request from the cache's answer, through verification, to its reply and audit trail.

use std::hash::BuildHasher;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::{Mutex, Notify, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::body::Bodies;
use super::review::Envelope;
use super::tls::Served;
use super::{probe, reply};
use crate::api::{GroupId, SubjectKind};
use crate::audit::{Audit, Report};
use crate::cluster::admission::{self, Unverified, Verifier};
use crate::cluster::live::ApiServer;
use crate::cluster::memory::SharedMemory;
use crate::cluster::{ApiError, Cache};
use crate::engine::{Decision, Eviction, NodeRequest, Settles, Verdict, World, judge_node};

const VERIFYING_AT_ONCE: usize = 256;
const GROUP_LOCKS: usize = 1024;

pub struct Gate {
    cache: Arc<Cache>,
    pub(super) audit: Arc<Audit>,
    live: ApiServer,
    pub memory: SharedMemory,
    served: Arc<Served>,
    handover_requested: Arc<Notify>,
    pub(super) bodies: Bodies,
    verifying: Semaphore,
    /// For requests that pass even unverified, so that a flood of them denies no guarded pod.
    verifying_ordinary: Semaphore,
    /// Approvals in one group queue here instead of racing for its Lease. This only saves calls.
    group_locks: Vec<Mutex<()>>,
}

impl Gate {
    pub fn new(
        cache: Arc<Cache>,
        audit: Arc<Audit>,
        live: ApiServer,
        served: Arc<Served>,
        handover_requested: Arc<Notify>,
    ) -> Self {
        Self {
            cache,
            audit,
            live,
            served,
            handover_requested,
            memory: SharedMemory::default(),
            bodies: Bodies::default(),
            verifying_ordinary: Semaphore::new(VERIFYING_AT_ONCE),
            verifying: Semaphore::new(VERIFYING_AT_ONCE),
            group_locks: std::iter::repeat_with(Mutex::default).take(GROUP_LOCKS).collect(),
        }
    }

    fn group_lock(&self, group: &GroupId) -> Option<&Mutex<()>> {
        let hash = rustc_hash::FxBuildHasher.hash_one((&group.namespace, &group.name));
        self.group_locks.get(hash as usize % GROUP_LOCKS)
    }

    fn verifier(&self) -> Verifier<'_, ApiServer> {
        Verifier::new(&self.live, &self.memory, &self.cache.view(), self.cache.staleness())
    }

    async fn verify(
        &self,
        cached: &Decision,
        deadline: Instant,
        work: impl Future<Output = Result<Decision, Unverified>>,
    ) -> Result<Decision, Unverified> {
        let places =
            if cached.allow_if_unverified { &self.verifying_ordinary } else { &self.verifying };
        let _place = places.try_acquire().map_err(|_| Unverified::Overloaded)?;
        // Boxed, so that the many requests that never verify do not carry its state.
        timeout_at(deadline, Box::pin(work)).await.unwrap_or(Err(ApiError::Timeout.into()))
    }

    pub(super) async fn eviction(
        &self,
        envelope: &Envelope,
        eviction: &Eviction,
        began: Instant,
        deadline: Instant,
    ) -> Vec<u8> {
        let mut view = self.cache.view();
        if eviction.dry_run
            && eviction.pod.name == probe::POD
            && view.snapshot.pods.get(&eviction.pod).is_none()
        {
            return reply::probed(envelope, &self.about_itself());
        }
        let (mut decision, live_read) = admission::from_cache(
            &view,
            &self.memory,
            Timestamp::now(),
            eviction,
            self.cache.stale(),
            self.cache.pods_are_silent(),
        );
        if let Some(live_read) = live_read {
            let reserved = decision.reservations.first().filter(|_| !eviction.dry_run);
            let lock = reserved.and_then(|(group, _)| self.group_lock(group));
            let verified = Box::pin(self.verify(&decision, deadline, async {
                let _turn = futures::future::OptionFuture::from(lock.map(Mutex::lock)).await;
                let mut verifier = self.verifier();
                let decision = verifier.eviction(eviction, live_read).await;
                view = Arc::new(verifier.view);
                decision
            }));
            decision = verified.await.unwrap_or_else(|cause| {
                let decision = decision.unverified(&eviction.pod, cause);
                self.memory.remember(&view.snapshot, eviction, &decision, Timestamp::now());
                decision
            });
            if decision.attempt.is_some() {
                self.handover_requested.notify_one();
            }
        }

        let pod = view
            .snapshot
            .pods
            .get(&eviction.pod)
            .filter(|_| !decision.findings.is_empty() || decision.settles != Settles::Nothing);
        let messages = decision.messages();
        let report = Report {
            kind: SubjectKind::Pod,
            object: &eviction.pod,
            uid: pod.map(|pod| pod.uid.to_name()).unwrap_or_default(),
            node: pod.and_then(|pod| pod.node_name().cloned()).unwrap_or_default(),
            draining: pod
                .and_then(|pod| view.snapshot.node_of(pod))
                .is_some_and(|node| node.is_draining()),
            caller: &eviction.caller.user,
            dry_run: eviction.dry_run,
            decision: &decision,
            messages: &messages,
        };
        self.answer(envelope, &report, began)
    }

    pub(super) async fn node(
        &self,
        envelope: &Envelope,
        request: Box<NodeRequest>,
        began: Instant,
        deadline: Instant,
    ) -> Vec<u8> {
        let request: Arc<NodeRequest> = request.into();
        let node = &request.node;
        // A cordon plays a whole drain through, which must not hold up this worker's other requests.
        let (view, shared) = (self.cache.view(), request.clone());
        let cached = tokio::task::spawn_blocking(move || {
            judge_node(World::new(&view.snapshot, &view.policy, Timestamp::now()), &shared)
        });
        let unjudged = || Decision { allow_if_unverified: true, ..Decision::default() };
        let mut decision = match timeout_at(deadline, cached).await {
            Ok(Ok(decision)) => decision,
            _ => unjudged().unverified(&node.key, "it could not be judged in time"),
        };

        if decision.verdict() == Verdict::Allow && decision.settles != Settles::Nothing {
            let verified =
                self.verify(&decision, deadline, self.verifier().node(&request, &decision)).await;
            decision = verified.unwrap_or_else(|cause| decision.unverified(&node.key, cause));
        }

        let messages = decision.messages();
        let report = Report {
            kind: SubjectKind::Node,
            object: &node.key,
            uid: node.uid.clone(),
            node: node.name().clone(),
            draining: node.is_draining(),
            caller: &request.caller.user,
            dry_run: request.dry_run,
            decision: &decision,
            messages: &messages,
        };
        self.answer(envelope, &report, began)
    }

    fn about_itself(&self) -> probe::Answer {
        probe::Answer {
            version: env!("CARGO_PKG_VERSION").into(),
            certificate_expires: self.served.expires().unwrap_or_default(),
            resources_without_access: self.cache.forbidden(),
            stale: self.cache.stale().is_some(),
        }
    }

    fn answer(&self, envelope: &Envelope, report: &Report, began: Instant) -> Vec<u8> {
        self.audit.report(report, began.elapsed());
        reply::judged(envelope, report.kind, report.decision, report.messages)
    }
}
