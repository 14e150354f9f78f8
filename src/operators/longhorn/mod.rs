//! Longhorn. It handles drains with budgets of its own, but nothing stops a Node's deletion.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::groups::{About, Case, Group, Operator, OperatorBudget, Remedy, StoredVolume};
use crate::model::{Budget, Key, Meta, Name, Node};
use crate::store::{Kind, KindSpec, Query, Row, Snapshot, Tag};

const REPLICAS: Kind = Kind(
    &KindSpec::new("longhorn.io/v1beta2", "Replica", "replicas", &Replica::decode)
        .custom()
        .optional(),
);

/// A healthy copy of a volume.
#[derive(Clone, Debug, PartialEq)]
struct Replica {
    key: Key,
    volume: Name,
    node: Name,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    volume_name: Name,
    #[serde(rename = "nodeID")]
    node_id: Name,
    healthy_at: Name,
    failed_at: Name,
    active: Option<bool>,
}

impl Replica {
    /// Keeps those that Longhorn itself counts as healthy, whether or not the volume is attached.
    fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        let Wire { metadata, spec } = serde_json::from_str(json)?;
        let is_healthy = !spec.healthy_at.is_empty()
            && spec.failed_at.is_empty()
            && spec.active != Some(false)
            && metadata.deletion_timestamp.is_none();
        let replica = Self { key: metadata.key(), volume: spec.volume_name, node: spec.node_id };
        Ok(is_healthy.then_some(replica))
    }
}

impl Row for Replica {
    fn key(&self) -> &Key {
        &self.key
    }

    fn tags(&self) -> Vec<Tag> {
        vec![Tag::node(&self.node), Tag::about(&self.key.namespace, &self.volume)]
    }
}

#[derive(Debug)]
pub struct Longhorn;

impl Operator for Longhorn {
    fn about(&self) -> About {
        About { kinds: &[REPLICAS], ..About::serving(|_| false) }
    }

    fn budget(&self, case: &Case, _: Option<&Group>, _: &Budget) -> Option<OperatorBudget> {
        if !case.pod.labels.has("longhorn.io/component", "instance-manager") {
            return None;
        }
        let mut last_copies = self.volumes_on(case.world.snapshot, case.node);
        last_copies.retain(|volume| !volume.outlives(case.world, case.node.name()));
        Some(OperatorBudget::Managed(match StoredVolume::describe(&last_copies) {
            Some(volumes) => Remedy::action(format!(
                "Longhorn keeps it while the node has the last healthy copy of {volumes}; \
                 give that a replica on another node, or request the node's eviction in Longhorn"
            )),
            None => Remedy::wait(
                "Longhorn removes this budget once the node is cordoned and its volumes have detached",
            ),
        }))
    }

    fn volumes_on<'a>(&self, snapshot: &'a Snapshot, node: &Node) -> Vec<StoredVolume<'a>> {
        let Some(replicas) = snapshot.table::<Replica>(REPLICAS) else { return Vec::new() };
        let here = replicas.tagged(Tag::node(node.name())).filter(|it| it.node == *node.name());
        let volumes = BTreeSet::from_iter(here.map(|it| (&it.volume, &it.key.namespace)));
        let with_copies = |(name, namespace): (&'a Name, &Name)| {
            let copies =
                replicas.tagged(Tag::about(namespace, name)).filter(|it| it.volume == *name);
            let copies = Vec::from_iter(copies);
            let read = copies.iter().find(|copy| copy.node != *node.name());
            let read = read.map(|it| Query::within(REPLICAS, namespace).named(it.key.name.clone()));
            let nodes = copies.iter().map(|copy| &copy.node).collect();
            StoredVolume { system: Some("Longhorn"), name, nodes, read }
        };
        volumes.into_iter().map(with_copies).collect()
    }
}
