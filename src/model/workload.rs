//! A Deployment, ReplicaSet or StatefulSet.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde::Deserialize;

use super::meta::{Condition, Meta, or_default};
use super::spec::PodSpec;
use super::{
    Key, Labels, Name, Override, OwnAnnotations, Owner, OwnerKind, Selector, Shared, Template,
};
use crate::text::clipped;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Workload {
    pub key: Key,
    /// Its own labels, not its pods'.
    pub labels: Shared<Labels>,
    pub owner: Option<Shared<Owner>>,
    pub other_owners: Option<Shared<Vec<Owner>>>,
    pub replicas: usize,
    pub deleting: bool,
    /// On itself or on its template.
    pub accepts_downtime: bool,
    pub override_annotation: Option<Box<Override>>,
    /// Of a Deployment or its ReplicaSet. Zero if it is not known.
    pub revision: u32,
    /// Of a StatefulSet's first pod.
    pub first_ordinal: u32,
    /// The Service that gives a StatefulSet's pods their names.
    pub service_name: Name,
    /// The pods that its controller last counted.
    pub current: usize,
    /// Empty for a Deployment's ReplicaSet, whose pods are found by the Deployment's.
    pub selector: Selector,
    pub template: Template,
    /// Set while its controller fails to create pods, as under a quota.
    pub failure: Option<Box<ReplicaFailure>>,
    /// For how long a pod must have been Ready before it counts as available.
    pub min_ready_seconds: u32,
    pub generation: u32,
    /// Means something only for a Deployment.
    pub rollout: Rollout,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ReplicaFailure {
    pub since: jiff::Timestamp,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rollout {
    pub paused: bool,
    pub in_progress: bool,
    /// It starts a new pod before it stops any old one.
    pub surges_first: bool,
    /// Its controller removes old pods for as long as this many others are Ready.
    pub least_available: u32,
}

impl Workload {
    pub fn owners(&self) -> impl Iterator<Item = &Owner> {
        let others = self.other_owners.iter().flat_map(|owners| owners.iter());
        self.owner.as_deref().into_iter().chain(others)
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta<Annotations>,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "deployment.kubernetes.io/revision")]
    revision: Option<Name>,
    #[serde(flatten)]
    own: OwnAnnotations,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Ordinals {
    start: u32,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    ordinals: Ordinals,
    service_name: Name,
    replicas: Option<u32>,
    selector: Selector,
    template: PodTemplate,
    min_ready_seconds: u32,
    paused: bool,
    strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    metadata: TemplateMeta,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
struct TemplateMeta {
    #[serde(default, deserialize_with = "or_default")]
    labels: Labels,
    #[serde(default, deserialize_with = "or_default")]
    annotations: OwnAnnotations,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Strategy {
    r#type: Name,
    rolling_update: RollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RollingUpdate {
    max_surge: Option<IntOrString>,
    max_unavailable: Option<IntOrString>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    observed_generation: i64,
    replicas: u32,
    updated_replicas: u32,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Explained>,
}

#[derive(Deserialize)]
struct Explained {
    #[serde(flatten)]
    condition: Condition,
    #[serde(default)]
    message: String,
}

impl Explained {
    fn replica_failure(&self) -> Option<Box<ReplicaFailure>> {
        let failure = Condition::find(std::slice::from_ref(&self.condition), "ReplicaFailure");
        let since = failure.filter(|it| it.holds())?.last_transition_time?;
        Some(Box::new(ReplicaFailure { since, message: clipped(&self.message, 400).into() }))
    }
}

/// A count or percentage of `replicas`, in hundredths of a pod.
fn hundredths(amount: Option<&IntOrString>, replicas: u32) -> i64 {
    let percent: u32 = match amount {
        Some(IntOrString::Int(pods)) => return i64::from(*pods) * 100,
        Some(IntOrString::String(text)) => text.trim_end_matches('%').parse().unwrap_or(0),
        None => 25,
    };
    i64::from(percent).saturating_mul(replicas.into())
}

impl From<Wire> for Workload {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let replicas = spec.replicas.unwrap_or(1);
        let rolling = &spec.strategy.rolling_update;
        let unavailable = hundredths(rolling.max_unavailable.as_ref(), replicas) / 100;
        let Annotations { revision, own } = &metadata.annotations;
        let rollout = Rollout {
            least_available: replicas.saturating_sub(unavailable.try_into().unwrap_or(u32::MAX)),
            paused: spec.paused,
            in_progress: status.observed_generation < metadata.generation
                || status.updated_replicas < status.replicas,
            // The surge rounds up, and the unavailable share down.
            surges_first: spec.strategy.r#type != "Recreate"
                && hundredths(rolling.max_surge.as_ref(), replicas) > 0
                && unavailable == 0,
        };
        Self {
            key: metadata.key(),
            owner: metadata.owner().map(Shared::new),
            other_owners: metadata.other_owners(),
            replicas: replicas as usize,
            deleting: metadata.deletion_timestamp.is_some(),
            accepts_downtime: own.accepts_downtime()
                || spec.template.metadata.annotations.accepts_downtime(),
            override_annotation: own.override_annotation(),
            revision: revision.as_ref().and_then(|it| it.parse().ok()).unwrap_or(0),
            first_ordinal: spec.ordinals.start,
            service_name: spec.service_name,
            current: status.replicas as usize,
            failure: status.conditions.iter().find_map(Explained::replica_failure),
            min_ready_seconds: spec.min_ready_seconds,
            generation: metadata.generation as u32,
            selector: if metadata.owner().is_some_and(|owner| owner.kind == OwnerKind::Deployment) {
                Selector::default()
            } else {
                Some(spec.selector).filter(super::is_small).unwrap_or_default()
            },
            template: Template {
                labels: Shared::new(spec.template.metadata.labels),
                claims: spec.template.spec.claims(),
                spec: Shared::new(spec.template.spec.into_template_spec()),
            },
            rollout,
            labels: Shared::new(metadata.labels),
        }
    }
}
