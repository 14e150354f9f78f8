//! A Job, for whether it would run an evicted pod again.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Key, Meta, Name, or_default};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub key: Key,
    /// It would start another pod in the place of one that is evicted.
    pub retries: bool,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    backoff_limit: Option<i64>,
    backoff_limit_per_index: Option<i64>,
    pod_failure_policy: FailurePolicy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FailurePolicy {
    #[serde(deserialize_with = "or_default")]
    rules: Vec<FailureRule>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FailureRule {
    action: Name,
    #[serde(deserialize_with = "or_default")]
    on_pod_conditions: Vec<OnCondition>,
}

#[derive(Deserialize)]
struct OnCondition {
    r#type: Name,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    failed: i64,
    completion_time: Option<IgnoredAny>,
}

impl Job {
    /// `None` for one that has completed.
    pub fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        let Wire { metadata, spec, status } = serde_json::from_str(json)?;
        let on_eviction = spec.pod_failure_policy.rules.iter().find(|rule| {
            rule.on_pod_conditions.iter().any(|condition| condition.r#type == "DisruptionTarget")
        });
        let retries = match (on_eviction.map(|it| it.action.as_str()), spec.backoff_limit_per_index)
        {
            (Some("Ignore"), _) => true,
            (Some("FailJob" | "FailIndex"), _) => false,
            (_, Some(limit)) => limit > 0,
            _ => status.failed < spec.backoff_limit.unwrap_or(6),
        };
        Ok(status.completion_time.is_none().then(|| Self { key: metadata.key(), retries }))
    }
}
