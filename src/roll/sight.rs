//! The cluster as a roll must take it. A machine that reboots reads Ready for a while, and so do
//! its pods, so a node counts as down from its step until it is known to be back.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use crate::api::{Finish, Mark, Roll, Stage};
use crate::groups::{Away, World};
use crate::model::{Name, Node};
use crate::store::Snapshot;

/// A roll that has stopped may have left a reboot pending, but not for longer than this.
const STEP_OUTLIVES_ROLL: SignedDuration = SignedDuration::from_mins(30);

#[derive(Clone, Copy)]
pub struct Sight<'a> {
    /// With the dark nodes down.
    pub world: World<'a>,
    /// As the API server has it.
    pub raw: World<'a>,
    /// With the dark nodes out.
    pub away: &'a Away,
    /// The nodes that other rolls have out.
    pub elsewhere: &'a [Name],
}

fn change(snapshot: &mut Snapshot, name: &Name, change: impl FnOnce(&mut Node)) {
    if let Some(mut node) = snapshot.node(name).cloned() {
        change(&mut node);
        snapshot.put_node(node);
    }
}

/// Shows which of the roll's nodes come back, whether or not their annotations say so yet.
pub fn with_intents(snapshot: &Snapshot, roll: &Roll) -> Snapshot {
    let mut snapshot = snapshot.clone();
    for own in roll
        .nodes
        .iter()
        .filter(|it| roll.finish != Finish::Cordon && it.marks.contains(&Mark::Cordon))
    {
        let comes_back = roll.finish == Finish::Reboot;
        if snapshot.node(&own.name).is_some_and(|node| node.reboot_intent != comes_back) {
            change(&mut snapshot, &own.name, |node| node.reboot_intent = comes_back);
        }
    }
    snapshot
}

pub fn darken(world: World, own: &Roll, others: &[Roll]) -> (Snapshot, Away) {
    let mut snapshot = with_intents(world.snapshot, own);
    let mut away = Away::default();
    let is_recent = |roll: &&Roll| world.now.duration_since(roll.renewed) < STEP_OUTLIVES_ROLL;
    for roll in others.iter().filter(is_recent).chain([own]) {
        let deletes = roll.finish == Finish::Delete;
        away.deleted_voters += roll.deleted_voters;
        for node in &roll.nodes {
            let is_there = || snapshot.node(&node.name).is_some_and(|it| it.uid == node.uid);
            if node.stage.is_dark() {
                away.out.insert(node.name.clone());
                // Its Node no longer shows that etcd has this member.
                away.deleted_voters +=
                    usize::from(node.visit.is_voter && snapshot.node(&node.name).is_none());
            } else if deletes && node.stage == Stage::Done && is_there() {
                away.gone.insert(node.name.clone());
            } else {
                continue;
            }
            change(&mut snapshot, &node.name, |node| {
                (node.ready, node.ready_changed) = (false, Some(world.now));
                node.deleting |= deletes;
            });
        }
    }
    for eviction in
        others.iter().flat_map(|roll| &roll.evictions).filter(|it| it.is_recent(world.now))
    {
        if let Some(mut pod) =
            snapshot.pods.get(&eviction.pod).filter(|it| it.uid.is(&eviction.uid)).cloned()
        {
            pod.set_unready(world.now);
            snapshot.put_pod(pod);
        }
    }
    (snapshot, away)
}

pub fn out_elsewhere(world: World, others: &[Roll], dark: &BTreeSet<Name>) -> Vec<Name> {
    let of_roll = |roll: &Roll| {
        let mut nodes = roll.names(Stage::is_under_way);
        nodes.retain(|node| roll.may_be_running(world.now) || dark.contains(node));
        nodes
    };
    others.iter().flat_map(of_roll).collect()
}
