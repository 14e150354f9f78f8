//! The annotations with which someone accepts a risk.

use jiff::Timestamp;

pub const ALLOW: &str = "drainguard.dev/allow";
pub const ALLOW_UNTIL: &str = "drainguard.dev/allow-until";

#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    why: String,
    until: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Void {
    #[error("it gives no reason")]
    NoReason,
    #[error("it ended at {0}")]
    Expired(Timestamp),
    #[error("{ALLOW_UNTIL} is {}, not an RFC 3339 time", super::text::quoted(.0))]
    UnreadableTime(String),
}

impl Override {
    /// An end without a reason is kept too: it would void an override that is set later.
    pub fn new(why: Option<String>, until: Option<String>) -> Option<Self> {
        (why.is_some() || until.is_some()).then(|| Self { why: why.unwrap_or_default(), until })
    }

    /// The reason given, while the override holds.
    pub fn reason(&self, now: Timestamp) -> Result<&str, Void> {
        if let Some(until) = &self.until {
            let end: Timestamp =
                until.trim().parse().map_err(|_| Void::UnreadableTime(until.clone()))?;
            if end <= now {
                return Err(Void::Expired(end));
            }
        }
        if self.why.trim().is_empty() { Err(Void::NoReason) } else { Ok(&self.why) }
    }
}
