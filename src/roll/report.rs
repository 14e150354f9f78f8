//! What a run has done, for its last word.

use jiff::{SignedDuration, Timestamp};

use super::Run;
use super::event::{NodeReport, OutageReport, Outcome, Report, seconds};
use super::waits::Waits;
use crate::api::{Outage, Stage};

/// One run's work on one node.
#[derive(Clone, Debug, Default)]
pub(super) struct Task {
    /// It has begun, and has neither stopped nor finished.
    pub is_active: bool,
    pub began: Timestamp,
    pub drained: Option<Timestamp>,
    pub waits: Waits,
    pub report: NodeReport,
}

impl Task {
    pub fn end(&mut self, now: Timestamp) {
        if std::mem::take(&mut self.is_active) {
            let drained = self.drained.unwrap_or(now);
            self.report.drain_seconds = seconds(drained.duration_since(self.began));
            self.report.finish_seconds = seconds(now.duration_since(drained));
        }
    }
}

impl Run {
    /// Without its commands, which the command line knows.
    pub fn report(&self) -> Report {
        let own = self.roll.nodes.iter().filter(|node| self.to_do.contains(&node.name));
        let nodes = own.map(|node| {
            let task = self.tasks.get(&node.name).cloned().unwrap_or_default();
            let outcome = match node.stage {
                Stage::Queued | Stage::LeftOut => Outcome::NotStarted,
                Stage::Done => Outcome::Done,
                _ => Outcome::Unfinished,
            };
            NodeReport { name: node.name.clone(), outcome, waits: task.waits.all, ..task.report }
        });
        let outage = |Outage { workload, times, milliseconds, since }: &Outage| {
            let lasting = self.now.duration_since(since.unwrap_or(self.now));
            OutageReport {
                workload: workload.clone(),
                times: *times,
                seconds: seconds(SignedDuration::from_millis(*milliseconds as i64) + lasting),
                ended: since.is_none(),
            }
        };
        let is_well = self.is_over && self.failures.is_empty();
        Report {
            succeeded: is_well && !self.roll.is_paused,
            paused: is_well && self.roll.is_paused,
            seconds: seconds(self.now.duration_since(self.began)),
            nodes: nodes.collect(),
            downtime: self.roll.outages.iter().map(outage).collect(),
            failures: self.failures.clone(),
            resume: None,
            give_up: None,
        }
    }
}
