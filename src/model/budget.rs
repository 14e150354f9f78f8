//! A PodDisruptionBudget, and all the arithmetic on one.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::meta::{Meta, or_default};
use super::{Key, Labels, Name, Owner, OwnerKind, Pod, Selector, Shared};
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
    min_available: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
    allowed: usize,
    pub healthy: usize,
    pub desired: usize,
    pub expected: usize,
}

impl Budget {
    pub fn covers(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
    }

    /// The API server's own test.
    pub fn refuses(&self, pod: &Pod) -> bool {
        let spares_unready =
            self.always_allows_unready || (self.healthy >= self.desired && self.desired > 0);
        (pod.is_ready() || !spares_unready) && (!self.observed || self.allowed == 0)
    }

    /// It allows no eviction even when all its pods are healthy.
    pub fn spares_none(&self) -> bool {
        self.desired >= self.expected
    }

    /// Whether it keeps a pod up of a workload that it covers. One that spans several workloads
    /// may be met by the others alone.
    pub fn keeps_one_of(&self, replicas: Option<usize>) -> bool {
        self.desired > replicas.map_or(0, |replicas| self.expected.saturating_sub(replicas))
    }

    /// What its controller would make of it, over so many pods. It rounds a percentage up.
    pub fn over(&self, expected: usize, healthy: usize) -> Self {
        let count = |limit: &IntOrString| match limit {
            IntOrString::Int(count) => usize::try_from(*count).ok(),
            IntOrString::String(share) => Some(
                share
                    .strip_suffix('%')?
                    .parse::<usize>()
                    .ok()?
                    .saturating_mul(expected)
                    .div_ceil(100),
            ),
        };
        let spared =
            self.max_unavailable.as_ref().and_then(count).map(|it| expected.saturating_sub(it));
        let desired = spared.or_else(|| count(self.min_available.as_ref()?)).unwrap_or(0);
        let allowed = healthy.saturating_sub(desired);
        Self { expected, healthy, desired, allowed, observed: true, ..self.clone() }
    }

    /// What its controller would make of it, once so many more pods are healthy.
    pub fn recounted(&self, more: isize) -> Self {
        if self.sync_failure.is_some() {
            return self.clone();
        }
        let healthy = self.healthy.saturating_add_signed(more);
        Self { healthy, allowed: healthy.saturating_sub(self.desired), ..self.clone() }
    }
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
        let count = |number: i32| usize::try_from(number).unwrap_or(0);
        Self {
            key: metadata.key(),
            owner: owner.filter(|owner| owner.kind == OwnerKind::Other).map(Shared::new),
            frozen_by: spec.frozen_by().map(Name::new_static),
            sync_failure: failure.map(|failure| clipped(&failure.message, 256).into()),
            selector: spec.selector.filter(super::is_small),
            always_allows_unready: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            observed: status.observed_generation >= metadata.generation,
            min_available: spec.min_available,
            max_unavailable: spec.max_unavailable,
            allowed: count(status.disruptions_allowed),
            healthy: count(status.current_healthy),
            desired: count(status.desired_healthy),
            expected: count(status.expected_pods),
            labels: Shared::new(metadata.labels),
        }
    }
}
