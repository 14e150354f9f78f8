//! The annotations with which someone accepts a risk.

use jiff::Timestamp;

use crate::text::clipped;

pub const ALLOW: &str = "drainguard.dev/allow";
pub const ALLOW_UNTIL: &str = "drainguard.dev/allow-until";
/// In bytes. No record shows more of a reason.
const LONGEST: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Override {
    why: String,
    until: Option<String>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum InvalidOverride {
    #[error("it gives no reason")]
    NoReason,
    #[error("it ended at {0}")]
    Expired(Timestamp),
    #[error("{ALLOW_UNTIL} is {}, not an RFC 3339 time", crate::text::quoted(.0))]
    UnreadableTime(String),
}

impl Override {
    /// An end without a reason is kept too: it would void an override that is set later.
    pub fn new(why: Option<String>, until: Option<String>) -> Option<Self> {
        let kept = |text: String| clipped(text.trim(), LONGEST).into_owned();
        (why.is_some() || until.is_some())
            .then(|| Self { why: why.map(kept).unwrap_or_default(), until: until.map(kept) })
    }

    /// The reason given, while the override holds.
    pub fn reason(&self, now: Timestamp) -> Result<&str, InvalidOverride> {
        if let Some(until) = &self.until {
            let end: Timestamp =
                until.parse().map_err(|_| InvalidOverride::UnreadableTime(until.clone()))?;
            if end <= now {
                return Err(InvalidOverride::Expired(end));
            }
        }
        if self.why.is_empty() { Err(InvalidOverride::NoReason) } else { Ok(&self.why) }
    }
}
