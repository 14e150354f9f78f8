//! The answer to a request.

use std::fmt;

use serde::Serialize;

use crate::api::{Attempt, Effect, Finding, GroupId, Outlook, Reason, Reservation, Rule, Trait};
use crate::groups::GroupReads;
use crate::model::Uid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Allow,
    Deny,
    /// The drain goes on, and the pod stays.
    Skip,
}

/// Why an eviction passes without being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    Missing,
    OtherUid,
    /// Finished, unscheduled or terminating.
    NotRunning,
    NodeIsDead,
}

/// Which earlier denials of the same object are over once this request is allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Settles {
    #[default]
    Nothing,
    /// Those of a `NoExecute` taint.
    Taints,
    Everything,
}

impl Settles {
    pub fn covers(self, reason: Reason) -> bool {
        match self {
            Self::Nothing => false,
            Self::Taints => reason.rule() == Rule::Taint || reason == Reason::NodeStillAlive,
            Self::Everything => true,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub findings: Vec<Finding>,
    /// The warnings that are not sent while the pod is held, and will apply once it can go.
    pub later: Vec<Finding>,
    /// Set if the API server will refuse for a budget, which no mode and no override changes.
    pub refusal: Option<Finding>,
    pub exemption: Option<Exemption>,
    /// What must be read live before an approval can be given.
    pub reads: Vec<GroupReads>,
    /// What an approval must first write to the ledgers.
    pub reservations: Vec<(GroupId, Reservation)>,
    /// A hand-over to begin.
    pub attempt: Option<(GroupId, Attempt)>,
    pub allow_if_unverified: bool,
    /// It counts on the pod's node staying open, so an approval must read that node live.
    pub assumes_no_drain: bool,
    /// Set if an approval is to be remembered. It holds only while none of these pods, which are
    /// the ones that it counts on, has been approved as well.
    pub counts_on: Option<Vec<Uid>>,
    pub settles: Settles,
}

impl Decision {
    pub fn verdict(&self) -> Verdict {
        let has = |effect: Effect| self.findings.iter().any(|finding| finding.effect == effect);
        if has(Effect::Skipped) {
            Verdict::Skip
        } else if has(Effect::Denied) {
            Verdict::Deny
        } else {
            Verdict::Allow
        }
    }

    /// The same with the budget's refusal as a denial, which is what the caller meets in the end.
    pub fn with_refusal(mut self) -> Self {
        if let Some(refusal) = self.refusal.take() {
            self.findings.retain(|finding| finding.reason != refusal.reason);
            self.findings.push(refusal);
        }
        self
    }

    /// The findings that make it a denial or a skip.
    pub fn deciding(&self) -> impl Iterator<Item = &Finding> {
        let effect = if self.verdict() == Verdict::Skip { Effect::Skipped } else { Effect::Denied };
        self.findings.iter().filter(move |finding| finding.effect == effect)
    }

    /// It is denied, but only for a while.
    pub fn is_delay(&self) -> bool {
        self.verdict() == Verdict::Deny && self.deciding().all(Finding::is_delay)
    }

    pub fn messages(&self) -> Vec<String> {
        self.findings.iter().map(Finding::to_string).collect()
    }

    /// The reasons that go in the audit trail, with commas between them.
    pub fn audited_reasons(&self) -> String {
        let audited = self.findings.iter().filter(|finding| finding.is_audited());
        audited.map(|finding| finding.reason.to_string()).collect::<Vec<_>>().join(",")
    }

    pub fn override_reason(&self) -> Option<&str> {
        self.findings.iter().find_map(|finding| finding.override_reason.as_deref())
    }

    /// The answer to give when this one could not be checked against the live cluster.
    pub fn unverified(mut self, subject: impl fmt::Display, cause: impl fmt::Display) -> Self {
        let risk =
            format!("drainguard could not verify that {subject} is safe to disrupt: {cause}");
        if self.allow_if_unverified {
            let release = |it: Finding| if it.is_delay() { it.released() } else { it };
            self.findings = self.findings.into_iter().map(release).collect();
            self.findings.push(Finding::warn(Reason::Unverified, risk));
        } else {
            self.counts_on = None;
            let exit = "the next try checks again; if this lasts, see drainguard's log";
            self.findings.retain(|finding| {
                finding.effect == Effect::Denied && !finding.reason.is(Trait::Handover)
            });
            self.findings.push(Finding::deny(Reason::Unverified, Outlook::Wait, risk, exit));
        }
        self
    }

    /// For a request that must pass whenever it cannot be checked.
    pub fn failed_open(subject: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { allow_if_unverified: true, ..Self::default() }.unverified(subject, cause)
    }

    /// `unverified` for one that was made on a stale cache. That may lack an override, or a node's
    /// death, so a denial must not claim that waiting is of no use.
    pub fn on_stale_cache(mut self, subject: impl fmt::Display, stale: impl fmt::Display) -> Self {
        let Some(first) = self.deciding().find(|it| it.blocks() && !it.is_delay()) else {
            return self.unverified(subject, stale);
        };
        let cause = format!("{stale}, and last showed {}: {}", first.reason, first.risk);
        (self.findings, self.attempt, self.allow_if_unverified) = (Vec::new(), None, false);
        self.unverified(subject, cause)
    }
}
