//! Longhorn. It handles drains with budgets of its own, but nothing stops a Node's deletion.

#[cfg(test)]
mod tests;

use serde::Deserialize;

use crate::api::{Outlook, ProfileSpec, Reason};
use crate::engine::{Case, Finding, Operator, Remedy, World, remedy};
use crate::model::{Budget, Key, Meta, Name, Node};
use crate::store::{Kind, KindSpec, Row, Snapshot, Tag};
use crate::text::abridged;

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

/// Names the volumes of which no other node that stays has a healthy copy.
fn last_copies(snapshot: &Snapshot, node: &Name) -> Option<String> {
    let replicas = snapshot.table::<Replica>(REPLICAS)?;
    let has_another = |own: &Replica| {
        let mut copies = replicas.tagged(Tag::about(&own.key.namespace, &own.volume));
        copies.any(|copy| {
            let stays = || snapshot.node(&copy.node).is_some_and(|it| it.ready && !it.deleting);
            copy.volume == own.volume && copy.node != *node && stays()
        })
    };
    let here = replicas.tagged(Tag::node(node)).filter(|replica| replica.node == *node);
    let mut volumes: Vec<&Name> = here.filter(|it| !has_another(it)).map(|it| &it.volume).collect();
    volumes.sort_unstable();
    volumes.dedup();
    let noun = if volumes.len() == 1 { "volume" } else { "volumes" };
    (!volumes.is_empty()).then(|| format!("Longhorn {noun} {}", abridged(volumes, ", ")))
}

#[derive(Debug)]
pub struct Longhorn;

impl Operator for Longhorn {
    fn serves(&self, _: &ProfileSpec) -> bool {
        false
    }

    fn kinds(&self) -> &'static [Kind] {
        &[REPLICAS]
    }

    fn explain_budget(&self, case: &Case, _: &Budget) -> Option<Remedy> {
        if !case.pod.labels.has("longhorn.io/component", "instance-manager") {
            return None;
        }
        Some(match last_copies(case.world.snapshot, case.node.name()) {
            Some(volumes) => Remedy::action(format!(
                "Longhorn keeps it while the node has the last healthy copy of {volumes}; \
                 give that a replica on another node, or request the node's eviction in Longhorn"
            )),
            None => Remedy::wait(
                "Longhorn removes this budget once the node is cordoned and its volumes have detached",
            ),
        })
    }

    fn node_findings(&self, world: World, node: &Node) -> Vec<Finding> {
        let finding = |volumes| {
            let risk = format!("{} has the last healthy copy of {volumes}", node.name());
            let exit = format!(
                "have Longhorn rebuild a replica on another node, or accept the loss with: {}",
                remedy::allow_node(node)
            );
            Finding::deny(Reason::LocalData, Outlook::Action, risk, exit)
        };
        last_copies(world.snapshot, node.name()).map(finding).into_iter().collect()
    }
}
