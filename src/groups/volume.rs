//! A volume that lies on the disks of certain nodes, and so is lost with the last of them.

use super::World;
use crate::api::GroupId;
use crate::model::{Name, Node, Volume};
use crate::placement::nodes_of;
use crate::store::Query;
use crate::text::abridged;

pub struct StoredVolume<'a> {
    /// What messages call the system that keeps it. `None` if only its affinity tells where it is.
    pub system: Option<&'static str>,
    /// Of its PersistentVolume.
    pub name: &'a Name,
    /// Those with a healthy copy.
    pub nodes: Vec<&'a Name>,
    /// How many more copies its system is making, or is about to.
    pub rebuilding: usize,
    /// What an approval re-reads live, to know that another copy is still healthy.
    pub read: Option<Query>,
}

impl<'a> StoredVolume<'a> {
    /// Those of which the node has a copy. Without a claim, a volume's affinity guards nothing.
    pub fn all_on(world: World<'a>, node: &Node) -> Vec<Self> {
        let snapshot = world.snapshot;
        let is_kept = |it: &&Volume| snapshot.claim_of(it).is_some_and(|claim| !claim.is_ephemeral);
        let claimed = snapshot.volumes_naming(node).into_iter().filter(is_kept);
        let by_affinity = claimed.filter_map(|volume| {
            let nodes = Some(nodes_of(snapshot, volume)).filter(|it| it.contains(&node.name()))?;
            Some(Self { system: None, name: &volume.key.name, nodes, rebuilding: 0, read: None })
        });
        by_affinity
            .chain(world.operators.iter().flat_map(|it| it.volumes_on(world, node)))
            .collect()
    }

    pub fn is_shared_beyond(&self, node: &Name) -> bool {
        self.nodes.iter().any(|other| *other != node)
    }

    pub fn outlives(&self, world: World, node: &Name) -> bool {
        self.cover(world, node).is_some()
    }

    /// Another node that has a copy, and is neither going nor out of touch.
    pub fn cover(&self, world: World, node: &Name) -> Option<&'a Name> {
        let reserved = world.ledgers.get(&GroupId::nodes());
        let stays = |other: &Node| {
            let is_going = other.deleting || other.is_scaling_down() || other.is_interrupted();
            let is_reserved = reserved.is_some_and(|ledger| ledger.reserves_node(other, world.now));
            let is_up = other.ready && !other.is_out_of_service() && !other.is_planned;
            is_up && !is_going && !is_reserved
        };
        let mut others = self.nodes.iter().copied().filter(|other| *other != node);
        others.find(|other| world.snapshot.node(other).is_some_and(stays))
    }

    /// Such as `Acme volumes a, b`. `None` if there are none.
    pub fn describe(volumes: &[Self]) -> Option<String> {
        let noun = if volumes.len() == 1 { "volume" } else { "volumes" };
        let names = abridged(volumes.iter().map(|volume| volume.name), ", ");
        Some(format!("{} {noun} {names}", volumes.first()?.system?))
    }
}
