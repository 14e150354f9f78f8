//! A PodDisruptionBudget.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::meta::{Meta, or_default};
use super::{Key, Labels, Name, Owner, OwnerKind, Selector, Shared};
use crate::text::clipped;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Budget {
    pub key: Key,
    /// Without one, it covers no pod.
    pub selector: Option<Selector>,
    pub labels: Shared<Labels>,
    /// The operator's object that it belongs to. That operator would undo an edit.
    pub owner: Option<Shared<Owner>>,
    /// The setting by which it can never allow an eviction.
    pub frozen_by: Option<Name>,
    /// Why its controller cannot count its pods.
    pub sync_failure: Option<Box<str>>,
    pub always_allows_unready: bool,
    /// Its controller has seen the present spec. Until then the API server refuses.
    pub observed: bool,
    pub allowed: i32,
    pub healthy: i32,
    pub desired: i32,
    pub expected: i32,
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
    selector: Option<Selector>,
    min_available: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
    unhealthy_pod_eviction_policy: Name,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: i64,
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    expected_pods: i32,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    reason: Name,
    message: String,
}

impl Spec {
    fn frozen_by(&self) -> Option<&'static str> {
        match (&self.max_unavailable, &self.min_available) {
            (Some(IntOrString::Int(0)), _) => Some("maxUnavailable: 0"),
            (Some(IntOrString::String(share)), _) if share == "0%" => Some("maxUnavailable: 0%"),
            (_, Some(IntOrString::String(share))) if share == "100%" => Some("minAvailable: 100%"),
            _ => None,
        }
    }
}

impl From<Wire> for Budget {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let owner = metadata.owner().or_else(|| metadata.other_owners()?.first().cloned());
        let failure = status.conditions.iter().find(|condition| condition.reason == "SyncFailed");
        Self {
            key: metadata.key(),
            owner: owner.filter(|owner| owner.kind == OwnerKind::Other).map(Shared::new),
            frozen_by: spec.frozen_by().map(Name::new_static),
            sync_failure: failure.map(|failure| clipped(&failure.message, 256).into()),
            selector: spec.selector.filter(super::is_small),
            always_allows_unready: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            observed: status.observed_generation >= metadata.generation,
            allowed: status.disruptions_allowed,
            healthy: status.current_healthy,
            desired: status.desired_healthy,
            expected: status.expected_pods,
            labels: Shared::new(metadata.labels),
        }
    }
}
