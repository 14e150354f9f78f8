//! The annotations with which someone accepts a risk.

use jiff::Timestamp;
use serde::Deserialize;

use crate::text::clipped;

pub const ALLOW: &str = "drainguard.dev/allow";
pub const ALLOW_UNTIL: &str = "drainguard.dev/allow-until";
pub const DOWNTIME: &str = "drainguard.dev/downtime";
pub const ACCEPTED: &str = "accepted";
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

    pub fn has_end(&self) -> bool {
        self.until.is_some()
    }

    pub fn end(&self) -> Option<Timestamp> {
        self.until.as_ref()?.parse().ok()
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

/// Those annotations, as a workload, its pod template or a namespace has them.
#[derive(Default, Deserialize)]
pub struct OwnAnnotations {
    #[serde(rename = "drainguard.dev/allow")]
    allow: Option<String>,
    #[serde(rename = "drainguard.dev/allow-until")]
    allow_until: Option<String>,
    #[serde(rename = "drainguard.dev/downtime")]
    downtime: Option<String>,
}

impl OwnAnnotations {
    pub fn accepts_downtime(&self) -> bool {
        self.downtime.as_deref() == Some(ACCEPTED)
    }

    pub fn override_annotation(&self) -> Option<Box<Override>> {
        Override::new(self.allow.clone(), self.allow_until.clone()).map(Box::new)
    }
}
