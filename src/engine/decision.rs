//! What the engine answers.

use std::fmt;

use serde::Serialize;

use super::{Attempt, GroupId, Reservation, Scope};
use crate::model::text::{plain, quoted};
use crate::model::{Outlook, Reason, Ruling};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Allow,
    Deny,
    /// The drain goes on, and the pod stays.
    Skip,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Deny,
    Skip,
    Warn,
    /// A denial that someone overrode, with their reason.
    Overridden(String),
    /// A denial or skip in `Warn` mode.
    WouldDeny,
}

impl Effect {
    /// Its name in metrics and JSON.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Deny => "denied",
            Self::Skip => "skipped",
            Self::Warn => "warned",
            Self::Overridden(_) => "overridden",
            Self::WouldDeny => "would_deny",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    pub effect: Effect,
    pub outlook: Outlook,
    /// What is at risk, as a sentence without its full stop.
    pub risk: String,
    /// What clears it. A command comes last, so that it can be copied to the end of the finding.
    pub exit: String,
}

impl Finding {
    pub fn deny(reason: Reason, outlook: Outlook, risk: String, exit: impl Into<String>) -> Self {
        Self { reason, effect: Effect::Deny, outlook, risk, exit: exit.into() }
    }

    pub fn skip(reason: Reason, risk: String, exit: impl Into<String>) -> Self {
        Self { effect: Effect::Skip, ..Self::deny(reason, Outlook::Action, risk, exit) }
    }

    pub fn warn(reason: Reason, risk: String) -> Self {
        Self { effect: Effect::Warn, ..Self::deny(reason, Outlook::Action, risk, "") }
    }

    pub fn blocks(&self) -> bool {
        matches!(self.effect, Effect::Deny | Effect::Skip)
    }

    /// `None` for a mere warning, which leaves no record.
    pub fn ruling(&self) -> Option<Ruling> {
        match self.effect {
            Effect::Deny => Some(Ruling::Denied),
            Effect::Skip => Some(Ruling::Skipped),
            Effect::Overridden(_) => Some(Ruling::Overridden),
            Effect::WouldDeny => Some(Ruling::WouldDeny),
            Effect::Warn => None,
        }
    }

    /// An approval that could not be verified is never silent.
    pub fn is_audited(&self) -> bool {
        self.ruling().is_some() || self.reason == Reason::Unverified
    }

    /// The same finding as a warning about a drain that has not reached it yet.
    pub fn foretold(self) -> Self {
        let exit = format!("{}{}", self.lead(), self.exit);
        Self { effect: Effect::Warn, exit, ..self }
    }

    fn lead(&self) -> &'static str {
        match (&self.effect, self.outlook) {
            (Effect::Deny, Outlook::Wait) => "Waiting helps: ",
            (Effect::Deny, Outlook::Action) => "Waiting will not help: ",
            _ => "",
        }
    }
}

/// `rule/Reason: …`, on one line.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}.", self.reason, plain(&self.risk))?;
        match &self.effect {
            Effect::Overridden(why) => write!(f, " Overridden: {}", quoted(why)),
            Effect::WouldDeny => f.write_str(" Allowed only because of Warn mode"),
            _ if self.exit.is_empty() => Ok(()),
            _ => write!(f, " {}{}", self.lead(), plain(&self.exit)),
        }
    }
}

/// Why an eviction passes without being judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    Missing,
    OtherUid,
    /// Finished, unscheduled or terminating.
    NotRunning,
    NodeNotReady,
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub findings: Vec<Finding>,
    pub exemption: Option<Exemption>,
    /// The guarded groups at stake. An approval holds only if it was made on fresh copies of them.
    pub scopes: Vec<Scope>,
    /// What an approval must first write to the ledgers.
    pub reservations: Vec<(GroupId, Reservation)>,
    /// A hand-over to begin.
    pub attempt: Option<(GroupId, Attempt)>,
    /// It passes even if it cannot be verified.
    pub lenient: bool,
}

impl Decision {
    /// Between findings in one line. A shell takes the rest as a comment, so a command that is
    /// copied to the end of the line still runs.
    pub const SEPARATOR: &str = " # also: ";

    pub fn verdict(&self) -> Verdict {
        let has = |effect: Effect| self.findings.iter().any(|finding| finding.effect == effect);
        if has(Effect::Skip) {
            Verdict::Skip
        } else if has(Effect::Deny) {
            Verdict::Deny
        } else {
            Verdict::Allow
        }
    }

    /// The findings that make it a denial or a skip.
    pub fn deciding(&self) -> impl Iterator<Item = &Finding> {
        let effect = if self.verdict() == Verdict::Skip { Effect::Skip } else { Effect::Deny };
        self.findings.iter().filter(move |finding| finding.effect == effect)
    }

    pub fn messages(&self) -> Vec<String> {
        self.findings.iter().map(Finding::to_string).collect()
    }

    /// The reasons that go in the audit trail, with commas between them.
    pub fn audited_reasons(&self) -> String {
        let audited = self.findings.iter().filter(|finding| finding.is_audited());
        audited.map(|finding| finding.reason.to_string()).collect::<Vec<_>>().join(",")
    }

    pub fn override_text(&self) -> Option<&str> {
        self.findings.iter().find_map(|finding| match &finding.effect {
            Effect::Overridden(why) => Some(why.as_str()),
            _ => None,
        })
    }

    /// What is left of a decision that could not be checked against the live cluster.
    pub fn unverified(mut self, subject: impl fmt::Display, cause: impl fmt::Display) -> Self {
        let risk =
            format!("drainguard could not verify that {subject} is safe to disrupt: {cause}");
        if self.lenient {
            self.findings.push(Finding::warn(Reason::Unverified, risk));
        } else {
            let exit = "the next try checks again; if this lasts, see drainguard's log";
            self.findings
                .retain(|finding| finding.effect == Effect::Deny && !finding.reason.is_handover());
            self.findings.push(Finding::deny(Reason::Unverified, Outlook::Wait, risk, exit));
        }
        self
    }
}
