//! The DrainRecord resource.

#![expect(clippy::duplicated_attributes, reason = "every printer column has a type")]

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Harm, Outlook, Reason, Trait};
use crate::model::{Key, Meta};

/// What drainguard told one caller about one object for one reason, and how that ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "drainguard.dev",
    version = "v1alpha1",
    kind = "DrainRecord",
    doc = "A denial, stall, downtime, skip or override. Written by drainguard.",
    printcolumn(name = "Namespace", type_ = "string", json_path = ".spec.object.namespace"),
    printcolumn(name = "Object", type_ = "string", json_path = ".spec.object.name"),
    printcolumn(name = "Node", type_ = "string", json_path = ".spec.node"),
    printcolumn(name = "Caller", type_ = "string", json_path = ".spec.caller"),
    printcolumn(name = "Reason", type_ = "string", json_path = ".spec.reason"),
    printcolumn(name = "Decision", type_ = "string", json_path = ".spec.decision"),
    printcolumn(name = "Count", type_ = "integer", json_path = ".spec.count"),
    printcolumn(name = "Age", type_ = "date", json_path = ".spec.firstTime"),
    printcolumn(name = "Outcome", type_ = "string", json_path = ".spec.outcome"),
    printcolumn(name = "Message", type_ = "string", json_path = ".spec.message", priority = 1)
)]
#[serde(rename_all = "camelCase")]
pub struct DrainRecordSpec {
    pub object: Subject,
    pub node: String,
    /// Whether the node was draining at the last request.
    pub draining: bool,
    pub caller: String,
    /// As rule/Reason.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// Of the last request.
    pub decision: Effect,
    pub outlook: Outlook,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harm: Option<Harm>,
    /// The message of the last request.
    pub message: String,
    /// The text of the override that let the request pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#override: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub first_time: Timestamp,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub last_time: Timestamp,
    #[schemars(with = "i64")]
    pub count: u64,
    /// How many of those requests were denied, by drainguard or a budget.
    #[serde(default)]
    #[schemars(with = "i64")]
    pub denials: u64,
    /// The time between separate drains, for a record that ended and was opened again.
    #[serde(default)]
    pub idle_seconds: i64,
    /// When the pod was first delayed, for as long as that counts towards the policy's patience.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub waiting_since: Option<Timestamp>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub end_time: Option<Timestamp>,
}

impl DrainRecordSpec {
    /// drainguard itself held nothing up. Such records have a cap of their own.
    pub fn is_advisory(&self) -> bool {
        self.decision.is_advice() && (self.denials == 0 || self.reason == Reason::BudgetExhausted)
    }

    /// Whether a drain had to wait.
    pub fn has_blocked(&self) -> bool {
        self.denials > 0 || self.reason == Reason::Stuck
    }

    /// Whether what was being held to prevent an outage or a loss is gone, and nothing approved that.
    pub fn went_unjudged(&self) -> bool {
        self.outcome == Outcome::Gone && self.was_guarding()
    }

    /// Whether the last request was denied to prevent an outage or a loss.
    pub fn was_guarding(&self) -> bool {
        self.decision == Effect::Denied
            && (self.reason.is(Trait::GuardsSafety) || self.harm == Some(Harm::LostData))
    }

    pub fn lasted_until(&self, now: Timestamp) -> Timestamp {
        match self.outcome {
            Outcome::Blocked => now,
            // Nobody was waiting any more once the retries stopped.
            Outcome::Abandoned => self.last_time,
            _ => self.end_time.unwrap_or(self.last_time).max(self.last_time),
        }
    }

    /// The seconds for which it has been open.
    pub fn duration(&self, now: Timestamp) -> i64 {
        self.lasted_until(now)
            .duration_since(self.first_time)
            .as_secs()
            .saturating_sub(self.idle_seconds)
            .max(0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub kind: SubjectKind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Subject {
    pub fn new(kind: SubjectKind, key: &Key, uid: &str) -> Self {
        Self {
            kind,
            namespace: key.namespace.as_str().into(),
            name: key.name.as_str().into(),
            uid: uid.into(),
        }
    }

    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::IntoStaticStr,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum SubjectKind {
    Pod,
    Node,
}

/// What a finding did to the request. WouldDeny is a denial in Warn mode, and Accepted a
/// restart that the workload has accepted.
#[derive(
    PartialOrd,
    Ord,
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Effect {
    Denied,
    Skipped,
    Overridden,
    WouldDeny,
    Warned,
    Accepted,
}

impl Effect {
    /// It holds nothing up, and nobody had to act for it.
    pub fn is_advice(self) -> bool {
        matches!(self, Self::Warned | Self::Accepted)
    }

    /// Its name in metrics and in `check`'s JSON.
    pub fn label(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Skipped => "skipped",
            Self::Overridden => "overridden",
            Self::WouldDeny => "would_deny",
            Self::Warned => "warned",
            Self::Accepted => "accepted",
        }
    }
}

/// How it ended. Blocked means that it has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Blocked,
    Allowed,
    Skipped,
    Gone,
    Uncordoned,
    Abandoned,
    Cleared,
    HandedOver,
    HandoverFailed,
}

/// The cache's copy of a record, without its texts.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Record {
    pub key: Key,
    pub spec: DrainRecordSpec,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    spec: DrainRecordSpec,
}

impl From<Wire> for Record {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let spec = DrainRecordSpec { message: String::new(), r#override: None, ..spec };
        Self { key: metadata.key(), spec }
    }
}
