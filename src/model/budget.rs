//! A PodDisruptionBudget.

use serde::Deserialize;

use super::meta::Meta;
use super::{Key, Name, Selector};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Budget {
    pub key: Key,
    /// Without one, it covers no pod.
    pub selector: Option<Selector>,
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
}

impl From<Wire> for Budget {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        Self {
            key: metadata.key(),
            selector: spec.selector,
            always_allows_unready: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            observed: status.observed_generation >= metadata.generation,
            allowed: status.disruptions_allowed,
            healthy: status.current_healthy,
            desired: status.desired_healthy,
            expected: status.expected_pods,
        }
    }
}
