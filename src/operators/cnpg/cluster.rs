//! What CloudNativePG's Cluster says of its instances.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::groups::{Health, Shortfall};
use crate::model::{Key, Meta, Name, Pod, or_default};
use crate::store::{Kind, KindSpec, Row, Snapshot, whole};

pub const CLUSTERS: Kind = Kind(
    &KindSpec::new("postgresql.cnpg.io/v1", "Cluster", "clusters", &whole::<Cluster>)
        .custom()
        .optional(),
);
pub const CLUSTER_LABEL: &str = "cnpg.io/cluster";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Cluster {
    key: Key,
    pub instances: usize,
    /// Names, or `*` for all.
    fenced: Vec<Name>,
    /// Those that the status lists as failed, or as still catching up.
    unhealthy: Vec<Name>,
    on_old_timeline: Vec<Name>,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta<Annotations>,
    spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
struct Annotations {
    /// A JSON list.
    #[serde(default, rename = "cnpg.io/fencedInstances")]
    fenced: String,
}

#[derive(Deserialize)]
struct Spec {
    instances: Option<u16>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    instances_status: BTreeMap<Name, Vec<Name>>,
    instances_reported_state: BTreeMap<Name, Reported>,
    #[serde(rename = "timelineID")]
    timeline: u64,
}

#[derive(Deserialize)]
struct Reported {
    #[serde(rename = "timeLineID")]
    timeline: Option<u64>,
}

impl From<Wire> for Cluster {
    fn from(Wire { metadata, spec, mut status }: Wire) -> Self {
        status.instances_status.remove("healthy");
        let is_behind = |state: &Reported| state.timeline.is_some_and(|own| own < status.timeline);
        let behind = status.instances_reported_state.iter().filter(|(_, state)| is_behind(state));
        Self {
            key: metadata.key(),
            instances: spec.instances.unwrap_or(1).into(),
            fenced: serde_json::from_str(&metadata.annotations.fenced).unwrap_or_default(),
            on_old_timeline: behind.map(|(name, _)| name.clone()).collect(),
            unhealthy: status.instances_status.into_values().flatten().collect(),
        }
    }
}

impl Row for Cluster {
    fn key(&self) -> &Key {
        &self.key
    }
}

impl Cluster {
    pub fn of<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Self> {
        snapshot.table(CLUSTERS)?.find(&pod.key.namespace, pod.labels.get(CLUSTER_LABEL)?)
    }

    pub fn fences(&self, instance: &str) -> bool {
        self.fenced.iter().any(|name| name == "*" || name == instance)
    }

    pub fn can_take_over(&self, instance: &str) -> Health {
        let lists = |names: &[Name]| names.iter().any(|name| name == instance);
        if lists(&self.unhealthy) {
            Err(Shortfall::transient("is not healthy, says the Cluster"))
        } else if lists(&self.on_old_timeline) {
            Err(Shortfall::transient("is on an old timeline"))
        } else {
            Ok(())
        }
    }
}
