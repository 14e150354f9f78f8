//! The trail that a decision leaves: a log line, metrics, Events and DrainRecords.
//! The request path only queues; [`Writer`] talks to the API server.

mod departures;
mod metrics;
mod queue;
mod rolls;
mod update;
mod writer;

use std::time::Duration;

use jiff::Timestamp;
pub use metrics::{Metrics, Refusal, Sink};
pub use writer::Writer;

use self::departures::{Departure, Departures};
use self::queue::{Pushed, Queue};
use self::update::{RecordKey, RecordUpdate};
use crate::api::{Attempt, Finding, Outcome, Reason, SubjectKind, command};
use crate::cluster::{Cache, NAME};
use crate::groups::World;
use crate::model::{Key, Name};
use crate::rules::termination::stuck_pods;
use crate::rules::{Decision, Settles, Verdict};
use crate::text::{clipped, plain};

/// A request that has been answered.
pub struct Report<'a> {
    pub kind: SubjectKind,
    pub object: &'a Key,
    /// Empty where the pod could not be found.
    pub uid: Name,
    pub node: Name,
    pub draining: bool,
    pub caller: &'a str,
    pub dry_run: bool,
    pub decision: &'a Decision,
    /// Each finding as it was sent.
    pub messages: &'a [String],
}

impl Report<'_> {
    fn update(
        &self,
        finding: &Finding,
        message: &str,
        verdict: Verdict,
    ) -> (RecordKey, RecordUpdate) {
        let key = RecordKey::new(self.kind, self.object, &self.uid, self.caller, finding.reason);
        (key, RecordUpdate::request(&self.node, self.draining, finding, message, verdict))
    }

    /// What to record if the pod goes. After a denial that is nothing.
    fn departure(&self) -> Departure {
        let Decision { findings, later, refusal, .. } = self.decision;
        let is_approved = self.decision.verdict() == Verdict::Allow;
        let findings = findings.iter().chain(later).filter(|_| is_approved);
        let updates = findings.clone().filter(|it| it.is_recorded && it.presumes_pod_goes());
        Departure {
            namespace: self.object.namespace.clone(),
            uid: self.uid.clone(),
            approved: Timestamp::now(),
            updates: updates.map(|it| self.update(it, &it.to_string(), Verdict::Allow)).collect(),
            downtime: findings.filter(|it| it.means_downtime()).map(|it| it.reason).next(),
            is_behind_a_budget: refusal.is_some(),
        }
    }
}

#[derive(Default)]
pub struct Audit {
    pub metrics: Metrics,
    queue: Queue,
    departures: Departures,
}

impl Audit {
    pub fn report(&self, report: &Report, took: Duration) {
        let verdict = report.decision.verdict();
        self.metrics.count(report.kind, verdict, report.dry_run, &report.decision.findings, took);
        let ruled = report.decision.findings.iter().zip(report.messages);
        let ruled: Vec<_> = ruled.filter(|(finding, _)| finding.is_audited()).collect();
        if !ruled.is_empty() {
            let messages: Vec<&str> = ruled.iter().map(|(_, message)| message.as_str()).collect();
            tracing::info!(
                target: "audit",
                decision = <&str>::from(verdict),
                reasons = report.decision.audited_reasons(),
                kind = <&str>::from(report.kind),
                namespace = report.object.namespace.as_str(),
                name = report.object.name.as_str(),
                uid = report.uid.as_str(),
                node = report.node.as_str(),
                caller = report.caller,
                dry_run = report.dry_run,
                r#override = report.decision.override_reason().map(|why| plain(&clipped(why, 1024)).into_owned()),
                "{}",
                command::join(messages.iter().map(AsRef::as_ref))
            );
        }
        if report.dry_run {
            return;
        }

        // The API server enforces the budget even if drainguard approves, so record a denial.
        let held = ruled.iter().any(|(finding, _)| finding.reason == Reason::BudgetExhausted);
        let verdict = if held && verdict == Verdict::Allow { Verdict::Deny } else { verdict };
        let is_unverified = ruled.iter().any(|(finding, _)| finding.reason == Reason::Unverified);
        if verdict == Verdict::Deny && report.kind == SubjectKind::Pod && !is_unverified {
            let key = |reason| {
                RecordKey::new(report.kind, report.object, &report.uid, report.caller, reason)
            };
            self.queue.denied(report.object, ruled.iter().map(|it| key(it.0.reason)).collect());
        }
        let recorded = ruled.into_iter().filter(|(finding, _)| finding.is_recorded);
        for (finding, message) in recorded.filter(|(finding, _)| !finding.presumes_pod_goes()) {
            let (key, update) = report.update(finding, message, verdict);
            self.enqueue(key, update);
        }
        if report.kind == SubjectKind::Pod
            && !report.uid.is_empty()
            && !self.departures.expect(report.object, report.departure())
        {
            self.metrics.dropped(Sink::Queue);
        }
        if verdict == Verdict::Allow && report.decision.settles != Settles::Nothing {
            self.queue.passed(report.object, &report.uid, report.decision.settles);
        }
    }

    fn record_departures(&self, cache: &Cache) {
        let (view, was_evicted_last) = (cache.view(), |uid: &str| cache.was_evicted_last(uid));
        for departure in
            self.departures.take_confirmed(&view.snapshot, Timestamp::now(), was_evicted_last)
        {
            departure
                .downtime
                .into_iter()
                .for_each(|reason| self.metrics.went_down(reason, &departure.namespace));
            departure.updates.into_iter().for_each(|(key, update)| _ = self.enqueue(key, update));
        }
    }

    /// Finds stuck pods in the cache, as no request arrives while a drain waits for one to end.
    fn record_stuck_pods(&self, world: World) {
        for (pod, finding) in stuck_pods(world) {
            let (uid, node) = (pod.uid.to_name(), pod.node_name().cloned().unwrap_or_default());
            let message = finding.to_string();
            let key = RecordKey::new(SubjectKind::Pod, &pod.key, &uid, NAME, finding.reason);
            // Count the stall from now: the pod may have been terminating long before the cordon.
            if self.enqueue(key, RecordUpdate::observation(&node, &finding, &message, world.now)) {
                tracing::info!(
                    target: "audit",
                    reasons = %finding.reason,
                    kind = <&str>::from(SubjectKind::Pod),
                    namespace = pod.key.namespace.as_str(),
                    name = pod.key.name.as_str(),
                    uid = uid.as_str(),
                    node = node.as_str(),
                    "{message}"
                );
            }
        }
    }

    /// A step of a hand-over. It goes on the record of the denial that began it.
    pub fn handover(&self, attempt: &Attempt, outcome: Option<Outcome>, message: &str) {
        let reason = attempt.action.reason();
        tracing::info!(
            target: "audit",
            handover = %attempt.action.kind(),
            outcome = outcome.map(tracing::field::display),
            namespace = attempt.pod.namespace.as_str(),
            name = attempt.pod.name.as_str(),
            node = attempt.node.as_str(),
            caller = attempt.caller.as_str(),
            "{message}"
        );
        let key =
            RecordKey::new(SubjectKind::Pod, &attempt.pod, &attempt.uid, &attempt.caller, reason);
        self.enqueue(key, RecordUpdate::handover(attempt, message, outcome));
    }

    /// Returns whether the record is new to this replica's queue.
    fn enqueue(&self, key: RecordKey, update: RecordUpdate) -> bool {
        let pushed = self.queue.push(key, update);
        if pushed == Pushed::Full {
            self.metrics.dropped(Sink::Queue);
        }
        pushed == Pushed::New
    }
}
