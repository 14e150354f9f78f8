//! Picks the nodes that can be out together. The plan and the run both use it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::demands::{self, Demand, Expectation, Margin, Source};
use super::room::Room;
use super::{Terms, hosts};
use crate::api::{Finish, WorkloadId};
use crate::groups::{Away, HostGroup, Spare, StoredVolume, World, serving};
use crate::model::{Key, Name, Node, OwnerKind, Pod};

/// Trying a node's pods out is costly, and in a full cluster every node would fail.
const FAILED_TRIES: usize = 8;

/// What a roll knows, beyond what the cluster shows.
#[derive(Clone, Default)]
pub struct Pace {
    pub expectation: Expectation,
    /// A node has come through its step.
    pub is_proven: bool,
    /// The DaemonSets that have.
    pub proven: BTreeSet<WorkloadId>,
    /// A zone whose stateful pods have not all recovered.
    pub zone: Option<Name>,
    /// The nodes that other rolls have out.
    pub elsewhere: Vec<Name>,
    /// The workloads that go down whenever their pod moves.
    pub going_down: BTreeSet<WorkloadId>,
}

/// What the nodes that are out have taken.
#[derive(Default)]
struct Taken {
    own_nodes: usize,
    away: Away,
    zones: BTreeSet<Name>,
    pods: BTreeMap<Source, usize>,
    unproven: BTreeSet<WorkloadId>,
}

/// Why a node cannot go yet.
enum Hindrance<'a> {
    FirstNode,
    Zone(Name),
    Unproven(WorkloadId),
    Host(HostGroup),
    Volume(&'a Name),
    /// By its place among the node's demands.
    Group(usize),
}

pub struct Waves<'a> {
    world: World<'a>,
    terms: &'a Terms,
    pub pace: Pace,
    demands: BTreeMap<Name, Rc<[Demand<'a>]>>,
    margins: BTreeMap<Source, Margin>,
}

impl<'a> Waves<'a> {
    pub fn new(world: World<'a>, terms: &'a Terms, pace: Pace) -> Self {
        Self { world, terms, pace, demands: BTreeMap::new(), margins: BTreeMap::new() }
    }

    fn demands(&mut self, node: &Name) -> Rc<[Demand<'a>]> {
        let of_node = || demands::of_node(self.world, node).into();
        self.demands.entry(node.clone()).or_insert_with(of_node).clone()
    }

    fn margin(&mut self, demand: &Demand<'a>) -> Margin {
        if let Some(margin) = self.margins.get(&demand.source) {
            return *margin;
        }
        let margin = demand.margin(self.world, self.pace.expectation);
        self.margins.insert(demand.source.clone(), margin);
        margin
    }

    /// The DaemonSets on the node that no step has been tried on.
    fn unproven(&self, node: &Name) -> Vec<WorkloadId> {
        let snapshot = self.world.snapshot;
        let is_tried = |_: &&Pod| self.terms.finish == Finish::Reboot;
        let pods = snapshot.pods_on(node).into_iter().filter(is_tried);
        let pods = pods.filter(|pod| pod.is_owned_by(OwnerKind::DaemonSet) && pod.is_active());
        let ids = pods.map(|pod| snapshot.workload_id(pod));
        ids.filter(|id| !self.pace.proven.contains(id)).collect()
    }

    /// As if these nodes had come through their steps.
    pub(super) fn prove(&mut self, nodes: &[Name]) {
        self.pace.is_proven = true;
        for node in nodes {
            self.pace.proven.extend(self.unproven(node));
        }
    }

    fn take(&mut self, name: &Name, taken: &mut Taken) {
        for demand in self.demands(name).iter() {
            *taken.pods.entry(demand.source.clone()).or_default() += demand.pods;
        }
        taken.away.out.insert(name.clone());
        taken.zones.extend(self.world.snapshot.node(name).and_then(Node::zone).cloned());
    }

    fn take_own(&mut self, name: &Name, taken: &mut Taken) {
        self.take(name, taken);
        taken.own_nodes += 1;
        taken.unproven.extend(self.unproven(name));
    }

    fn taken(&mut self, out: &[Name]) -> Taken {
        let mut taken = Taken::default();
        taken.zones.extend(self.pace.zone.clone());
        self.pace.elsewhere.clone().iter().for_each(|node| self.take(node, &mut taken));
        out.iter().for_each(|node| self.take_own(node, &mut taken));
        taken
    }

    /// For each node, the most turns in which any one of its groups must be moved.
    pub(super) fn chains<'n>(
        &mut self,
        nodes: impl Iterator<Item = &'n Name> + Clone,
    ) -> BTreeMap<Name, usize> {
        let mut taken = Taken::default();
        nodes.clone().for_each(|node| self.take(node, &mut taken));
        let chain = |node: &Name| {
            let demands = self.demands(node);
            let turns =
                demands.iter().map(|it| taken.pods[&it.source].div_ceil(self.margin(it).capacity));
            (node.clone(), turns.max().unwrap_or(0))
        };
        nodes.map(chain).collect()
    }

    fn is_short(&mut self, demand: &Demand<'a>, taken: &Taken) -> bool {
        let Margin { capacity, away } = self.margin(demand);
        let away = away + taken.pods.get(&demand.source).unwrap_or(&0);
        away > 0 && away + demand.pods > capacity
    }

    fn hindrance(&mut self, name: &Name, taken: &Taken) -> Option<Hindrance<'a>> {
        let (world, finish) = (self.world, self.terms.finish);
        let node = world.snapshot.node(name)?;
        if taken.own_nodes > 0 && !self.pace.is_proven && self.terms.changes_hosts() {
            return Some(Hindrance::FirstNode);
        }
        if let Some(zone) = node.zone().and_then(|own| taken.zones.iter().find(|it| *it != own)) {
            return Some(Hindrance::Zone(zone.clone()));
        }
        if let Some(at) = self.demands(name).iter().position(|it| self.is_short(it, taken)) {
            return Some(Hindrance::Group(at));
        }
        if !taken.unproven.is_empty()
            && let Some(id) = self.unproven(name).into_iter().find(|it| taken.unproven.contains(it))
        {
            return Some(Hindrance::Unproven(id));
        }
        let must_wait = |it: &HostGroup| hosts::spare(world, it, node, &taken.away) == Spare::Later;
        if let Some(group) = hosts::groups(world, finish, node).into_iter().find(must_wait) {
            return Some(Hindrance::Host(group));
        }
        let lacks_a_copy = |volume: &StoredVolume| {
            volume.rebuilding > 0 || volume.nodes.iter().any(|it| taken.away.out.contains(*it))
        };
        let volume = StoredVolume::all_on(world, node).into_iter().find(lacks_a_copy)?;
        Some(Hindrance::Volume(volume.name))
    }

    /// What the node waits for, with none of the roll's own out.
    pub fn awaited(&mut self, node: &Name) -> Option<String> {
        let taken = self.taken(&[]);
        Some(match self.hindrance(node, &taken)? {
            Hindrance::FirstNode => "the first node to be done".into(),
            Hindrance::Zone(zone) => format!("zone {zone} to be whole"),
            Hindrance::Unproven(id) => format!("{id} to be back on a first node"),
            Hindrance::Host(group) => hosts::awaited(&group),
            Hindrance::Volume(volume) => format!("volume {volume} to have all its copies"),
            Hindrance::Group(at) => format!("{} to be healthy", self.demands(node)[at].title()),
        })
    }

    fn goes_down(&self, key: &Key) -> bool {
        let (snapshot, going_down) = (self.world.snapshot, &self.pace.going_down);
        // On a node that only blips, a pod still runs.
        let blips = |node: &Node| !node.ready && !node.is_dead(self.world.now);
        let runs = |pod: &&Pod| {
            serving(self.world, pod).is_ok() || snapshot.node_of(pod).is_some_and(blips)
        };
        let pod = snapshot.pods.get(key).filter(runs);
        pod.is_some_and(|pod| !pod.stays_on_node && going_down.contains(&snapshot.workload_id(pod)))
    }

    /// Whether a workload would go down again later, as no finished node can take its pod yet.
    fn goes_down_twice(&self, node: &Name, out: &[Name], queue: &[Name]) -> bool {
        let has_any = || self.world.snapshot.pods_on(node).iter().any(|it| self.goes_down(&it.key));
        !self.pace.going_down.is_empty() && has_any() && {
            let mut room = Room::on_finished_nodes(self.world, out, queue);
            let adrift = room.take_out(node, &self.pace.going_down);
            adrift.iter().any(|key| self.goes_down(key))
        }
    }

    /// Takes from the queue, in its order, up to `slots` nodes that can go beside those that are
    /// `out`. `may_start` has the last word on each.
    pub fn fill(
        &mut self,
        out: &[Name],
        queue: &mut Vec<Name>,
        slots: usize,
        mut may_start: impl FnMut(&Name) -> bool,
    ) -> Vec<Name> {
        let mut taken = self.taken(out);
        // Nodes that do not come back are no use to each other, so their order makes no room.
        let (world, reboots) = (self.world, self.terms.finish == Finish::Reboot);
        let mut room: Option<Room<'a>> = None;
        let (mut all_out, mut failures, mut too_early) = (out.to_vec(), 0, None);
        let mut has_to_wait = false;
        for node in queue.iter() {
            if all_out.len() == out.len() + slots || failures == FAILED_TRIES {
                break;
            }
            let is_own = self.terms.home.node.as_ref() == Some(node);
            if is_own && queue.len() + out.len() > 1 {
                continue;
            }
            if self.hindrance(node, &taken).is_some() {
                has_to_wait = true;
                continue;
            }
            let mut tried =
                reboots.then(|| room.get_or_insert_with(|| Room::new(world, out)).clone());
            let has_room = |room: &mut Room| room.take_out(node, &BTreeSet::new()).is_empty();
            if !(tried.as_mut().is_none_or(has_room) || all_out.is_empty()) || !may_start(node) {
                failures += 1;
            } else if reboots && self.goes_down_twice(node, &all_out, queue) {
                failures += 1;
                too_early.get_or_insert_with(|| node.clone());
            } else {
                room = tried;
                self.take_own(node, &mut taken);
                all_out.push(node.clone());
            }
        }
        // A node that only has to wait can be finished first, and then take that pod.
        if all_out.is_empty() && !has_to_wait {
            all_out.extend(too_early);
        }
        let started = all_out.split_off(out.len());
        queue.retain(|node| !started.contains(node));
        started
    }
}
