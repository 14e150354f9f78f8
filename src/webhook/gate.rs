//! Takes one request from the cache's answer, through verification, to its reply and audit trail.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::body::Bodies;
use super::queues::Queues;
use super::review::{Envelope, Question};
use super::tls::Served;
use super::{Call, Route, probe, reply};
use crate::api::{Reason, SubjectKind};
use crate::audit::{Audit, Report};
use crate::backstop::{Backstop, Covered};
use crate::cluster::admission::{self, Unverified, Verifier};
use crate::cluster::live::ApiServer;
use crate::cluster::memory::SharedMemory;
use crate::cluster::{ApiError, Cache, View, judging};
use crate::groups::{Eviction, NodeRequest, Via, World};
use crate::plan::cordon_warnings;
use crate::rules::{Decision, Settles, Verdict, judge_node, unjudged, unjudged_node};
use crate::store::Kind;
use crate::work::Work;

const VERIFYING_AT_ONCE: usize = 256;

pub struct Gate {
    cache: Arc<Cache>,
    pub(super) audit: Arc<Audit>,
    live: ApiServer,
    pub memory: SharedMemory,
    served: Arc<Served>,
    backstop: Arc<Backstop>,
    handover_requested: Arc<Notify>,
    pub(super) bodies: Bodies,
    verifying: Semaphore,
    /// For requests that pass even unverified, so that a flood of them denies no guarded pod.
    verifying_ordinary: Semaphore,
    queues: Queues,
}

impl Gate {
    pub fn new(
        cache: Arc<Cache>,
        audit: Arc<Audit>,
        live: ApiServer,
        served: Arc<Served>,
        backstop: Arc<Backstop>,
        handover_requested: Arc<Notify>,
    ) -> Self {
        Self {
            cache,
            audit,
            live,
            served,
            backstop,
            handover_requested,
            memory: SharedMemory::default(),
            bodies: Bodies::default(),
            verifying_ordinary: Semaphore::new(VERIFYING_AT_ONCE),
            verifying: Semaphore::new(VERIFYING_AT_ONCE),
            queues: Queues::default(),
        }
    }

    fn verifier(&self, deadline: Instant) -> Verifier<'_, ApiServer> {
        let (view, staleness) = (self.cache.view(), self.cache.staleness());
        Verifier::new(&self.live, &self.memory, &view, staleness, deadline)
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

    /// Leaves in `view` what the decision was made on.
    async fn decide(
        &self,
        eviction: &Eviction,
        view: &mut Arc<View>,
        deadline: Instant,
    ) -> Decision {
        let (stale, is_silent) = (self.cache.stale(), self.cache.pods_are_silent());
        // A delete is not tried again, so only what has been read live may deny it.
        let is_delete = eviction.via == Via::Delete;
        let times = (Timestamp::now(), deadline);
        let cached = admission::from_cache(view, &self.memory, times, eviction, stale, is_silent);
        let (cached, live_read) = match cached.await {
            Ok((decision, None)) => return decision,
            Ok((decision, Some(live_read))) => (decision, live_read),
            Err(cause) if is_delete => return Decision::failed_open(&eviction.pod, cause),
            Err(cause) => {
                let decision = unjudged(view.world(Timestamp::now()), eviction);
                return decision.unverified(&eviction.pod, cause);
            }
        };
        let group = cached.reservations.first().filter(|_| !eviction.dry_run).map(|it| &it.0);
        let alone = async {
            let mut verifier = self.verifier(deadline);
            let decision = verifier.eviction(eviction, live_read).await;
            *view = Arc::new(verifier.view);
            decision
        };
        let verification = async {
            let Some(group) = group else { return alone.await };
            self.queues.of(group).in_turn(deadline, alone).await
        };
        Box::pin(self.verify(&cached, deadline, verification)).await.unwrap_or_else(|cause| {
            let decision = match stale.filter(|_| cached.verdict() == Verdict::Deny) {
                _ if is_delete => Decision::failed_open(&eviction.pod, cause),
                Some(stale) => cached.on_stale_cache(&eviction.pod, stale),
                None => cached.unverified(&eviction.pod, cause),
            };
            self.memory.remember(&view.snapshot, eviction, &decision, Timestamp::now());
            decision
        })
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
        let decision = self.decide(eviction, &mut view, deadline).await;
        if decision.attempt.is_some() {
            self.handover_requested.notify_one();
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
        let route = if eviction.via == Via::Delete { Route::Pod } else { Route::Eviction };
        self.answer(envelope, route, &report, began)
    }

    pub(super) async fn node(
        &self,
        envelope: &Envelope,
        request: Box<NodeRequest>,
        began: Instant,
        deadline: Instant,
    ) -> Vec<u8> {
        let (node, view) = (&request.node, self.cache.view());
        let pods = view.snapshot.pods_on(node.name());
        let is_light = pods.iter().all(|pod| view.snapshot.is_light(&pod.key.namespace));
        let own = request.clone();
        let decide = move |work: &Work| {
            let world = World { work, ..view.world(Timestamp::now()) };
            (judge_node(world, &own), cordon_warnings(world, &own))
        };
        let cached = judging::run(deadline, is_light, decide).await;
        let (mut decision, warnings) = cached.unwrap_or_else(|cause| {
            let unjudged = unjudged_node(self.cache.view().world(Timestamp::now()), &request);
            (unjudged.unverified(&node.key, cause), Vec::new())
        });
        if decision.verdict() == Verdict::Allow && decision.settles != Settles::Nothing {
            let mut verifier = self.verifier(deadline);
            let verified =
                self.verify(&decision, deadline, verifier.node(&request, &decision)).await;
            decision = verified.unwrap_or_else(|cause| decision.unverified(&node.key, cause));
        } else if let Some(stale) = self.cache.stale()
            // A hold is read from the request itself.
            && decision.deciding().any(|finding| finding.reason != Reason::Held)
        {
            decision = decision.on_stale_cache(&node.key, stale);
        }
        decision.findings.extend(warnings);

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
        self.answer(envelope, Route::Node, &report, began)
    }

    /// Only for a call through the registration that fails open.
    pub(super) fn covers(&self, question: &Question) -> Covered {
        self.backstop.note_call();
        match question {
            Question::Eviction(eviction) => self.backstop.covers_eviction(eviction),
            Question::Node(request) => {
                self.backstop.covers_node(&self.cache.view().policy, request)
            }
            Question::Other(_) => Covered::No,
        }
    }

    /// The backstop's call verifies, reserves and records. This one only repeats a denial that the
    /// cache is sure of, so that a drain goes on retrying even if the other call fails. `None` if
    /// it has to be judged in full after all.
    pub(super) async fn beside_backstop(
        &self,
        envelope: &Envelope,
        question: &Question,
        deadline: Instant,
    ) -> Option<Vec<u8>> {
        let view = Some(self.cache.view()).filter(|_| self.cache.stale().is_none())?;
        let (route, decision, is_final) = match question {
            Question::Eviction(eviction) => {
                let times = (Timestamp::now(), deadline);
                let cached =
                    admission::from_cache(&view, &self.memory, times, eviction, None, false);
                let (decision, live_read) = cached.await.ok()?;
                (Route::Eviction, decision, live_read.is_none())
            }
            Question::Node(request) => {
                let own = request.clone();
                let decide = move |work: &Work| {
                    judge_node(World { work, ..view.world(Timestamp::now()) }, &own)
                };
                (Route::Node, judging::run(deadline, false, decide).await.ok()?, true)
            }
            Question::Other(_) => return None,
        };
        if decision.verdict() != Verdict::Allow {
            return is_final
                .then(|| reply::judged(envelope, route, &decision, &decision.messages()));
        }
        // No watch shows the change to RBAC that switches the backstop off.
        let _place = self.verifying.try_acquire().ok()?;
        let is_on = timeout_at(deadline, Box::pin(self.backstop.is_on())).await.ok()?.ok()?;
        is_on.then(|| reply::unjudged(envelope, None))
    }

    fn about_itself(&self) -> probe::Answer {
        probe::Answer {
            version: env!("CARGO_PKG_VERSION").into(),
            certificate_expires: self.served.expires().unwrap_or_default(),
            resources_without_access: Kind::names(&self.cache.forbidden()),
            default_mode: self.cache.default_mode,
            stale: self.cache.stale().is_some(),
            backstop: self.backstop.state(),
        }
    }

    fn answer(
        &self,
        envelope: &Envelope,
        route: Route,
        report: &Report,
        began: Instant,
    ) -> Vec<u8> {
        if envelope.call != Call::BesideBackstop {
            self.audit.report(report, began.elapsed());
        }
        reply::judged(envelope, route, report.decision, report.messages)
    }
}
