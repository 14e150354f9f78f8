//! What one rule has to say about a request.

use std::fmt;

use crate::api::{Effect, Outlook, Reason};
use crate::text::{plain, quoted};

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    pub effect: Effect,
    pub outlook: Outlook,
    /// What is at risk, as a sentence without its full stop.
    pub risk: String,
    /// What clears it. A command comes last, so that it can be copied to the end of the finding.
    pub exit: String,
    /// What the person wrote who overrode it.
    pub override_reason: Option<String>,
}

impl Finding {
    pub fn deny(reason: Reason, outlook: Outlook, risk: String, exit: impl Into<String>) -> Self {
        Self {
            reason,
            effect: Effect::Denied,
            outlook,
            risk,
            exit: exit.into(),
            override_reason: None,
        }
    }

    pub fn skip(reason: Reason, risk: String, exit: impl Into<String>) -> Self {
        Self { effect: Effect::Skipped, ..Self::deny(reason, Outlook::Action, risk, exit) }
    }

    pub fn warn(reason: Reason, risk: String) -> Self {
        Self { effect: Effect::Warned, ..Self::deny(reason, Outlook::Action, risk, "") }
    }

    pub fn blocks(&self) -> bool {
        matches!(self.effect, Effect::Denied | Effect::Skipped)
    }

    /// Whether it leaves a DrainRecord and an Event.
    pub fn is_recorded(&self) -> bool {
        self.effect != Effect::Warned
    }

    /// Whether it goes in the audit log. So does every approval that could not be verified.
    pub fn is_audited(&self) -> bool {
        self.is_recorded() || self.reason == Reason::Unverified
    }

    /// The same finding as a warning about a drain that has not reached it yet.
    pub fn into_forecast(self) -> Self {
        let exit = format!("{}{}", self.lead(), self.exit);
        Self { effect: Effect::Warned, exit, ..self }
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
            (Effect::WouldDeny, _) => f.write_str(" Allowed only because of Warn mode"),
            _ if self.exit.is_empty() => Ok(()),
            _ => write!(f, " {}{}", self.lead(), plain(&self.exit)),
        }
    }
}
