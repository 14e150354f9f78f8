//! One try at moving one pod: decided from the cache, verified live, and then asked for.

use std::time::Duration;

use kube::api::{DeleteParams, EvictParams, Preconditions};
use kube::{Api, Client};
use tokio::time::Instant;

use super::{Run, world};
use crate::api::{Outlook, Reason};
use crate::cluster::admission::{LiveRead, Verifier};
use crate::cluster::{ApiError, bounded};
use crate::groups::{Eviction, Via, World};
use crate::model::Pod;
use crate::plan::roll::Concern;
use crate::rules::{Verdict, judge_eviction};

const VERIFY_WITHIN: Duration = Duration::from_secs(20);

pub enum Try {
    Evicted,
    /// It has gone by other means, or is to stay.
    Passed,
    /// The cache's answer, which costs nothing to ask for again.
    Held(Concern),
    Refused(Concern),
}

async fn request(client: &Client, pod: &Pod) -> Result<(), ApiError> {
    let api =
        Api::<k8s_openapi::api::core::v1::Pod>::namespaced(client.clone(), &pod.key.namespace);
    let uid = Preconditions { uid: Some(pod.uid.to_name().into()), resource_version: None };
    let delete_options = Some(DeleteParams::default().preconditions(uid));
    let params = EvictParams { delete_options, ..EvictParams::default() };
    bounded(api.evict(&pod.key.name, &params)).await.map(drop)
}

impl Run<'_> {
    pub(super) async fn try_to_move(&self, pod: &Pod) -> Try {
        if let Some(failure) = self.handovers.failure(pod) {
            return Try::Held(failure);
        }
        let (view, terms) = (self.view(), &self.options.terms);
        let eviction = Eviction {
            pod: pod.key.clone(),
            via: Via::Evict,
            uid: Some(pod.uid.to_name()),
            caller: terms.caller.clone(),
            dry_run: false,
        };
        let (ledgers, memory) = (self.handovers.ledgers(), self.memory.recall());
        let world = World { ledgers: &ledgers, memory: &memory, ..world(&view) };
        let mut decision = judge_eviction(world, &eviction);
        if let Some(attempt) = decision.attempt.take() {
            if let Some(concern) = terms.before_handover(world, pod) {
                return Try::Held(concern);
            }
            if let Err(error) = self.handovers.begin(self, world, pod, attempt).await {
                return Try::Refused(Concern::wait(error));
            }
        }
        if decision.verdict() == Verdict::Skip {
            return Try::Passed;
        }
        if let Some(concern) = terms.before_eviction(world, pod, &decision) {
            if terms.is_awaited_by_an_operator(world, pod, &decision) {
                // Whatever the answer, the cache shows what became of the pod.
                _ = request(&self.client, pod).await;
                return Try::Refused(concern);
            }
            if decision.is_delay() {
                self.memory.remember(&view.snapshot, &eviction, &decision, world.now);
            }
            return Try::Held(concern);
        }

        // The verifier would write a hand-over to the shared Lease.
        let mut eviction = eviction;
        (eviction.caller.can.switch_over, eviction.caller.can.surge) = (false, false);
        let (staleness, deadline) = (self.cache.staleness(), Instant::now() + VERIFY_WITHIN);
        let mut verifier = Verifier::new(&self.ledgers, &self.memory, &view, staleness, deadline);
        let decision = match verifier.eviction(&eviction, LiveRead::Groups).await {
            Ok(decision) => decision,
            Err(cause) => return Try::Refused(Concern::wait(format!("{}: {cause}", pod.key))),
        };
        if let Some(concern) = terms.before_eviction(super::world(&verifier.view), pod, &decision) {
            return Try::Refused(concern);
        }
        match request(&self.client, pod).await {
            Ok(()) => {
                let has_room = decision.findings.iter().all(|it| it.reason != Reason::NowhereToGo);
                self.state.lock().recovery.evicted(world, pod, has_room);
                Try::Evicted
            }
            Err(error) if error.is_not_found() => Try::Passed,
            Err(error) => {
                let outlook = if error.is_transient() { Outlook::Wait } else { Outlook::Action };
                Try::Refused(Concern::new(outlook, format!("the eviction of {}: {error}", pod.key)))
            }
        }
    }
}
