//! Follows the workloads that a roll has moved: what was down and for how long, and what has not
//! come back.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::WorkloadId;
use crate::groups::{Roster, World, explain, groups_of, serving};
use crate::model::{Name, Node, Owner, Pod, Uid};
use crate::placement::is_pinned;
use crate::text::duration;

/// All the time in which a workload had no replica up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outage {
    pub lasted: SignedDuration,
    pub has_ended: bool,
}

struct Moved {
    owner: Owner,
    /// It is one of several that make a group, which serves without it.
    is_a_part: bool,
    /// How many replicas were up before.
    wanted: usize,
    /// The cache may still show these as up.
    evicted: Vec<Uid>,
    /// When it was last moved, or last had a good reason to be short.
    since: Timestamp,
    is_expected_back: bool,
    /// A node on which a replica stays, and which is still to go down.
    stays_on: Option<Name>,
    was_down_at: Option<Timestamp>,
}

#[derive(Default)]
pub struct Recovery {
    short: BTreeMap<WorkloadId, Moved>,
    pub outages: BTreeMap<WorkloadId, Outage>,
}

impl Moved {
    fn up(&self, world: World, id: &WorkloadId) -> usize {
        let pods = world.snapshot.pods_under(&id.namespace, &self.owner);
        pods.filter(|pod| serving(world, pod).is_ok() && !self.evicted.contains(&pod.uid)).count()
    }

    /// How many replicas can run only on a node that the roll will not reopen.
    fn stranded(&self, world: World, id: &WorkloadId, out: &[Name]) -> usize {
        let is_stranded = |pod: &&Pod| {
            let is_closed = |node: &&Node| node.cordoned && !out.contains(node.name());
            let (mut closed, template) =
                (world.snapshot.nodes.iter().filter(is_closed), pod.template());
            closed.any(|node| is_pinned(world.snapshot, &id.namespace, &template, node))
        };
        let pods = world.snapshot.pods_under(&id.namespace, &self.owner);
        pods.filter(|pod| pod.node.is_none() && pod.is_active()).filter(is_stranded).count()
    }

    fn state(&self, world: World, id: &WorkloadId) -> String {
        let pods = world.snapshot.pods_under(&id.namespace, &self.owner);
        let down = pods.filter(|pod| !pod.is_finished());
        let down = down.filter_map(|pod| Some((pod, serving(world, pod).err()?)));
        match down.max_by_key(|(pod, _)| (pod.is_active(), pod.down_since())) {
            Some((pod, why)) => format!("{} {}", pod.key, explain(world, pod, why, false)),
            None => "no successor has been created".into(),
        }
    }
}

impl Recovery {
    fn follow(&mut self, world: World, pod: &Pod) -> Option<&mut Moved> {
        let owner = world.snapshot.top_owner(pod).filter(|_| pod.is_replica())?;
        let id = world.snapshot.workload_id(pod);
        let moved = self.short.entry(id.clone()).or_insert_with(|| Moved {
            is_a_part: groups_of(world, pod).iter().any(|group| {
                let members = Roster::of(world, group, pod).pods;
                members.iter().any(|it| world.snapshot.top_owner(it).as_ref() != Some(&owner))
            }),
            owner,
            wanted: 0,
            evicted: Vec::new(),
            since: world.now,
            is_expected_back: true,
            stays_on: None,
            was_down_at: None,
        });
        (moved.wanted, moved.since) = (moved.wanted.max(moved.up(world, &id)), world.now);
        Some(moved)
    }

    /// `world` is from before the eviction.
    pub fn evicted(&mut self, world: World, pod: &Pod, is_expected_back: bool) {
        if serving(world, pod).is_ok()
            && let Some(moved) = self.follow(world, pod)
        {
            moved.evicted.push(pod.uid.clone());
            moved.is_expected_back &= is_expected_back;
        }
    }

    /// For a pod that will go down with its node.
    pub fn left_behind(&mut self, world: World, pod: &Pod) {
        if let Some(moved) = self.follow(world, pod) {
            moved.stays_on = pod.node_name().cloned();
        }
    }

    /// Gives the cause, if a workload has been short for too long. While any nodes are `out`, a pod
    /// with no node may be waiting for one of them.
    pub fn observe(&mut self, world: World, out: &[Name]) -> Option<String> {
        let limit = world.policy.time_to_recover();
        let mut failure = None;
        self.short.retain(|id, moved| {
            let size = world.snapshot.workload(&id.namespace, &moved.owner).map(|it| it.replicas);
            let (up, wanted) = (moved.up(world, id), moved.wanted.min(size.unwrap_or(usize::MAX)));
            let is_down = up == 0 && wanted > 0 && !moved.is_a_part;
            if is_down || moved.was_down_at.is_some() {
                let outage = self.outages.entry(id.clone()).or_default();
                outage.lasted += world.now.duration_since(moved.was_down_at.unwrap_or(world.now));
                outage.has_ended = !is_down;
                moved.was_down_at = is_down.then_some(world.now);
            }
            let has_excuse = |pod: &Pod| match &pod.termination {
                Some(termination) => termination.deadline > world.now,
                None => !out.is_empty() && pod.node.is_none() && pod.is_active(),
            };
            moved.stays_on.take_if(|node| !out.contains(node));
            if moved.stays_on.is_some()
                || world.snapshot.pods_under(&id.namespace, &moved.owner).any(has_excuse)
            {
                moved.since = world.now;
            }
            if up < wanted && moved.is_expected_back && out.is_empty() {
                moved.is_expected_back = up + moved.stranded(world, id, out) < wanted;
            }
            let waited = world.now.duration_since(moved.since);
            if up < wanted && moved.is_expected_back && waited >= limit {
                moved.is_expected_back = false;
                let (waited, state) = (duration(waited), moved.state(world, id));
                failure = Some(format!("{id} has not recovered after {waited}: {state}"));
            }
            up < wanted || moved.stays_on.is_some()
        });
        failure
    }

    /// A workload that has still to recover, and why.
    pub fn awaited(&self, world: World) -> Option<String> {
        let (id, moved) =
            self.short.iter().find(|(_, it)| it.is_expected_back && it.stays_on.is_none())?;
        Some(format!("{id} to recover: {}", moved.state(world, id)))
    }
}
