//! What one rule has to say about a request.

use std::fmt;

use jiff::Timestamp;

use super::{Effect, Harm, Outlook, Reason, Trait};
use crate::text::{plain, quoted};

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    pub effect: Effect,
    pub outlook: Outlook,
    pub harm: Option<Harm>,
    /// What is at risk, as a sentence without its full stop.
    pub risk: String,
    /// What clears it. A command comes last, so that it can be copied to the end of the finding.
    pub exit: String,
    /// How to accept the risk instead. It goes on from `exit`.
    pub offer: String,
    /// The API server will refuse for a budget, whatever becomes of this finding.
    pub is_behind_a_budget: bool,
    /// What the person wrote who overrode it.
    pub override_reason: Option<String>,
    /// Whether it leaves a DrainRecord and an Event.
    pub is_recorded: bool,
    /// Set for a delay, which is a denial that a timer ends.
    pub waiting_since: Option<Timestamp>,
}

impl Finding {
    pub fn deny(reason: Reason, outlook: Outlook, risk: String, exit: impl Into<String>) -> Self {
        Self {
            reason,
            effect: Effect::Denied,
            outlook,
            harm: reason.harm(),
            risk,
            exit: exit.into(),
            offer: String::new(),
            is_behind_a_budget: false,
            override_reason: None,
            is_recorded: true,
            waiting_since: None,
        }
    }

    pub fn skip(reason: Reason, risk: String, exit: impl Into<String>) -> Self {
        Self { effect: Effect::Skipped, ..Self::deny(reason, Outlook::Action, risk, exit) }
    }

    pub fn warn(reason: Reason, risk: String) -> Self {
        let denial = Self::deny(reason, Outlook::Action, risk, "");
        let is_recorded = reason.is(Trait::Advisory) || reason.is(Trait::LosesData);
        Self { effect: Effect::Warned, is_recorded, ..denial }
    }

    /// A warning that leaves a record, although its reason is not an advisory one.
    pub fn recorded(reason: Reason, risk: String) -> Self {
        Self { is_recorded: true, ..Self::warn(reason, risk) }
    }

    pub fn with_exit(self, exit: impl Into<String>) -> Self {
        Self { exit: exit.into(), ..self }
    }

    pub fn offering(self, offer: String) -> Self {
        Self { offer, ..self }
    }

    /// No override lifts a budget, so none is offered behind one.
    fn ways_out(&self) -> String {
        let offer = if self.is_behind_a_budget { "" } else { &self.offer };
        format!("{}{}{offer}", self.lead(), self.exit)
    }

    /// Whether only `Warn` mode stands between it and a refusal.
    fn passes_by_mode(&self) -> bool {
        self.effect == Effect::WouldDeny && !self.is_behind_a_budget
    }

    pub fn blocks(&self) -> bool {
        matches!(self.effect, Effect::Denied | Effect::Skipped)
    }

    pub fn is_delay(&self) -> bool {
        self.effect == Effect::Denied && self.waiting_since.is_some()
    }

    /// A warning about what follows if the pod does go.
    pub fn presumes_pod_goes(&self) -> bool {
        matches!(self.effect, Effect::Warned | Effect::Accepted)
            && self.reason.is(Trait::PresumesPodGoes)
    }

    /// The pod may go, and something is then down or lost that its workload has not accepted.
    pub fn means_downtime(&self) -> bool {
        !self.blocks()
            && self.effect != Effect::Accepted
            && self.reason.means_downtime()
            && self.harm.is_some()
    }

    /// If a delay cannot be verified, the pod goes with this warning.
    pub fn released(self) -> Self {
        let reason =
            if self.reason == Reason::LastReplica { Reason::Downtime } else { self.reason };
        Self::recorded(reason, self.risk)
    }

    /// Whether it goes in the audit log. So does every approval that could not be verified.
    pub fn is_audited(&self) -> bool {
        self.is_recorded || self.reason == Reason::Unverified
    }

    /// The same finding as a warning about a drain that has not reached it yet.
    pub fn into_forecast(self) -> Self {
        let exit =
            if self.passes_by_mode() { "Warn mode will let it go".into() } else { self.ways_out() };
        let offer = String::new();
        Self {
            effect: Effect::Warned,
            exit,
            offer,
            is_recorded: false,
            waiting_since: None,
            ..self
        }
    }

    /// The same finding, where something other than drainguard does the refusing.
    pub fn into_notice(self) -> Self {
        Self { is_recorded: true, ..self.into_forecast() }
    }

    fn lead(&self) -> &'static str {
        match (self.effect, self.outlook) {
            (Effect::Denied, Outlook::Wait) => "Waiting helps: ",
            (Effect::Denied, Outlook::Action) => "Waiting will not help: ",
            _ => "",
        }
    }
}

/// `rule/Reason: …`, on one line.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}.", self.reason, plain(&self.risk))?;
        match (self.effect, &self.override_reason) {
            (_, Some(why)) => write!(f, " Overridden: {}", quoted(why)),
            _ if self.passes_by_mode() => f.write_str(" Allowed only because of Warn mode"),
            (Effect::Accepted, _) => f.write_str(" Its workload accepts that"),
            _ if self.exit.is_empty() => Ok(()),
            _ => write!(f, " {}", plain(&self.ways_out())),
        }
    }
}
