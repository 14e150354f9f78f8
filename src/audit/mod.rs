//! The trail that a decision leaves: a log line, metrics, Events and DrainRecords.
//! The request path only queues; [`Writer`] talks to the API server.

mod metrics;
mod note;
mod queue;
mod writer;

use std::time::Duration;

use jiff::Timestamp;
pub use metrics::{Metrics, Refusal, Sink};
pub use writer::Writer;

use self::note::{Note, RecordKey};
use self::queue::Queue;
use crate::api::{Attempt, Outcome, Reason, SubjectKind};
use crate::engine::{Decision, Settles, Verdict};
use crate::model::{Key, Name};
use crate::text::clipped;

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

#[derive(Default)]
pub struct Audit {
    pub metrics: Metrics,
    queue: Queue,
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
                r#override = report.decision.override_reason().map(|why| clipped(why, 1024)).as_deref(),
                "{}",
                messages.join(Decision::SEPARATOR)
            );
        }
        if report.dry_run {
            return;
        }

        // The API server refuses such a pod whatever drainguard answers, so its drain is still blocked.
        let held = ruled.iter().any(|(finding, _)| finding.reason == Reason::BudgetExhausted);
        let verdict = if held && verdict == Verdict::Allow { Verdict::Deny } else { verdict };
        for (finding, message) in ruled {
            if !finding.is_recorded() {
                continue;
            }
            let key = RecordKey::new(
                report.kind,
                report.object,
                &report.uid,
                report.caller,
                finding.reason,
            );
            let why = finding.override_reason.as_ref().map(|why| clipped(why, 1024).into_owned());
            let note = Note::request(
                &report.node,
                report.draining,
                finding.effect,
                finding.outlook,
                message,
                why,
                verdict,
            );
            self.enqueue(key, note);
        }
        if verdict == Verdict::Allow && report.decision.settles != Settles::Nothing {
            self.queue.passed(report.object, &report.uid, report.decision.settles);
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
        self.enqueue(
            key,
            Note::handover(
                &attempt.node,
                &format!("{reason}: {message}"),
                outcome.map(|outcome| (outcome, Timestamp::now())),
            ),
        );
    }

    fn enqueue(&self, key: RecordKey, note: Note) {
        if !self.queue.push(key, note) {
            self.metrics.dropped(Sink::Queue);
        }
    }
}
