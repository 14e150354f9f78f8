//! Longhorn. It handles drains with budgets of its own, but nothing stops a Node's deletion.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::groups::{
    About, Case, Group, Operator, OperatorBudget, Peers, Remedy, StoredVolume, World,
};
use crate::model::{Budget, Key, Meta, Name, Node, Pod, Requirement};
use crate::store::{Kind, KindSpec, Query, Row, Tag};

const REPLICAS: Kind = Kind(
    &KindSpec::new("longhorn.io/v1beta2", "Replica", "replicas", &Replica::decode)
        .custom()
        .optional()
        .locating_data(),
);

const COMPONENT: &str = "longhorn.io/component";
const INSTANCE_MANAGER: &str = "instance-manager";

/// Longhorn tries to reuse a failed replica for so long, by default, before it makes another.
const REUSED_WITHIN: SignedDuration = SignedDuration::from_mins(10);
/// With no healthy replica, Longhorn salvages those that failed so close to the last.
const SALVAGED_WITHIN: SignedDuration = SignedDuration::from_mins(1);

/// A copy of a volume.
#[derive(Clone, Debug, PartialEq)]
struct Replica {
    key: Key,
    volume: Name,
    node: Name,
    state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    /// As Longhorn itself counts it, whether or not the volume is attached.
    Healthy,
    Rebuilding,
    Failed {
        at: Timestamp,
        has_data: bool,
    },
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
    desire_state: Name,
    active: Option<bool>,
}

impl Replica {
    fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        let Wire { metadata, spec } = serde_json::from_str(json)?;
        let state = match () {
            _ if spec.active == Some(false) || metadata.deletion_timestamp.is_some() => None,
            _ if !spec.failed_at.is_empty() => {
                let has_data = !spec.healthy_at.is_empty();
                spec.failed_at.parse().ok().map(|at| State::Failed { at, has_data })
            }
            _ if !spec.healthy_at.is_empty() => Some(State::Healthy),
            _ => (spec.desire_state == "running").then_some(State::Rebuilding),
        };
        let (key, volume, node) = (metadata.key(), spec.volume_name, spec.node_id);
        Ok(state.map(|state| Self { key, volume, node, state }))
    }

    /// A replica fails when its node is drained, and is rebuilt once that node is back.
    fn is_rebuilding(&self, world: World) -> bool {
        world.snapshot.node(&self.node).is_some_and(|node| match self.state {
            State::Healthy => false,
            State::Rebuilding => !node.is_dead(world.now),
            State::Failed { at, .. } => {
                let is_back = node.ready && !node.cordoned;
                let is_fresh = is_recent(at, world.now)
                    || node.ready_changed.is_some_and(|time| is_recent(time, world.now));
                node.is_rebooting() || (is_back && is_fresh)
            }
        })
    }
}

fn is_recent(time: Timestamp, now: Timestamp) -> bool {
    now.duration_since(time) < REUSED_WITHIN
}

/// The replicas of one volume from which Longhorn would serve it.
fn copies<'a>(all: &[&'a Replica]) -> Vec<&'a Replica> {
    let failed_at = |replica: &Replica| match replica.state {
        State::Failed { at, has_data: true } => Some(at),
        _ => None,
    };
    let is_faulted = all.iter().all(|it| it.state != State::Healthy);
    let last = all.iter().filter_map(|it| failed_at(it)).max().filter(|_| is_faulted);
    let is_salvaged = |it: &Replica| {
        failed_at(it).zip(last).is_some_and(|(at, last)| last.duration_since(at) <= SALVAGED_WITHIN)
    };
    all.iter().copied().filter(|it| it.state == State::Healthy || is_salvaged(it)).collect()
}

/// The volumes of which the node has a copy that passes the test.
fn volumes_with<'a>(
    world: World<'a>,
    node: &Node,
    test: fn(&Replica) -> bool,
) -> Vec<StoredVolume<'a>> {
    let Some(replicas) = world.snapshot.table::<Replica>(REPLICAS) else { return Vec::new() };
    let is_here = |it: &&Replica| it.node == *node.name() && test(it);
    let here = replicas.tagged(Tag::node(node.name())).filter(is_here);
    let volumes = BTreeSet::from_iter(here.map(|it| (&it.volume, &it.key.namespace)));
    let with_copies = |(name, namespace): (&'a Name, &Name)| {
        let all = replicas.tagged(Tag::about(namespace, name)).filter(|it| it.volume == *name);
        let all = Vec::from_iter(all);
        let copies = Some(copies(&all)).filter(|copies| copies.iter().any(is_here))?;
        let read = copies.iter().find(|copy| copy.node != *node.name());
        Some(StoredVolume {
            system: Some("Longhorn"),
            name,
            nodes: copies.iter().map(|copy| &copy.node).collect(),
            rebuilding: all.iter().filter(|it| it.is_rebuilding(world)).count(),
            read: read.map(|it| Query::within(REPLICAS, namespace).named(it.key.name.clone())),
        })
    };
    volumes.into_iter().filter_map(with_copies).collect()
}

/// Whether Longhorn is still waiting to reuse a failed replica, after which it makes another.
fn is_about_to_be_replaced(case: &Case, volume: &Name) -> bool {
    let (world, tag) = (case.world, Tag::about(&case.pod.key.namespace, volume));
    let has_just_failed = |it: &Replica| {
        it.volume == *volume
            && matches!(it.state, State::Failed { at, .. } if is_recent(at, world.now))
    };
    world
        .snapshot
        .table::<Replica>(REPLICAS)
        .is_some_and(|all| all.tagged(tag).any(has_just_failed))
}

fn is_instance_manager(pod: &Pod) -> bool {
    pod.labels.has(COMPONENT, INSTANCE_MANAGER)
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
        if !is_instance_manager(case.pod) {
            return None;
        }
        let mut last_copies = volumes_with(case.world, case.node, |it| it.state == State::Healthy);
        last_copies.retain(|volume| !volume.outlives(case.world, case.node.name()));
        let is_returning = |name: &&Name| {
            let other = case.world.snapshot.node(name).filter(|it| it.key != case.node.key);
            other.is_some_and(Node::is_rebooting)
        };
        let (rebuilt, alone): (Vec<_>, Vec<_>) = last_copies.into_iter().partition(|it| {
            it.rebuilding > 0
                || it.nodes.iter().any(is_returning)
                || is_about_to_be_replaced(case, it.name)
        });
        let keeps = |volumes| {
            format!("Longhorn keeps it while the node has the last healthy copy of {volumes}")
        };
        let remedy = match (StoredVolume::describe(&alone), StoredVolume::describe(&rebuilt)) {
            (Some(volumes), _) => Remedy::action(format!(
                "{}; give that a replica on another node, or request the node's eviction in Longhorn",
                keeps(volumes)
            )),
            (None, Some(volumes)) => {
                Remedy::wait(format!("{}, and another is on its way", keeps(volumes)))
            }
            (None, None) => Remedy::wait(
                "Longhorn removes this budget once the node is cordoned and its volumes have detached",
            ),
        };
        Some(OperatorBudget::Managed(remedy))
    }

    fn volumes_on<'a>(&self, world: World<'a>, node: &Node) -> Vec<StoredVolume<'a>> {
        volumes_with(world, node, |_| true)
    }

    fn peers(&self, pod: &Pod) -> Option<Peers> {
        is_instance_manager(pod).then(|| Peers {
            name: INSTANCE_MANAGER.into(),
            selector: [Requirement::equal(COMPONENT, INSTANCE_MANAGER)].into_iter().collect(),
            hold_data: false,
            are_per_node: true,
        })
    }

    fn serves_volumes(&self, pod: &Pod) -> Option<&'static str> {
        is_instance_manager(pod).then_some("driver.longhorn.io")
    }
}
