//! Picks the nodes that can be out together. The plan and the run both use it.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::Timestamp;

use super::control_plane;
use super::demands::{self, Demand, Expectation, Margin, Source};
use super::room::Room;
use crate::api::Finish;
use crate::groups::World;
use crate::model::Name;

/// Trying a node's pods out is costly, and in a full cluster every node would fail.
const FAILED_TRIES: usize = 8;

pub struct Waves<'a> {
    world: World<'a>,
    finish: Finish,
    expectation: Expectation,
    demands: BTreeMap<Name, Rc<[Demand<'a>]>>,
    margins: BTreeMap<Source, Margin>,
}

impl<'a> Waves<'a> {
    /// It waits only for members that are starting. `began` is when the roll did.
    pub fn new(world: World<'a>, finish: Finish, began: Timestamp) -> Self {
        let expectation = Expectation { began, expects_missing: false };
        Self { world, finish, expectation, demands: BTreeMap::new(), margins: BTreeMap::new() }
    }

    /// Also waits for members that need a node to come back, or are still to be created.
    pub fn expecting_missing(mut self, expects_missing: bool) -> Self {
        self.expectation.expects_missing = expects_missing;
        self
    }

    fn demands(&mut self, node: &Name) -> Rc<[Demand<'a>]> {
        let of_node = || demands::of_node(self.world, node).into();
        self.demands.entry(node.clone()).or_insert_with(of_node).clone()
    }

    fn margin(&mut self, demand: &Demand<'a>) -> Margin {
        if let Some(margin) = self.margins.get(&demand.source) {
            return *margin;
        }
        let margin = demand.margin(self.world, self.expectation);
        self.margins.insert(demand.source.clone(), margin);
        margin
    }

    fn take(&mut self, node: &Name, taken: &mut BTreeMap<Source, usize>) {
        for demand in self.demands(node).iter() {
            *taken.entry(demand.source.clone()).or_default() += demand.pods;
        }
    }

    /// For each node, the most turns in which any one of its groups must be moved.
    pub(super) fn chains<'n>(
        &mut self,
        nodes: impl Iterator<Item = &'n Name> + Clone,
    ) -> BTreeMap<Name, usize> {
        let mut pods = BTreeMap::new();
        nodes.clone().for_each(|node| self.take(node, &mut pods));
        let chain = |node: &Name| {
            let demands = self.demands(node);
            let turns =
                demands.iter().map(|it| pods[&it.source].div_ceil(self.margin(it).capacity));
            (node.clone(), turns.max().unwrap_or(0))
        };
        nodes.map(chain).collect()
    }

    fn is_short(&mut self, demand: &Demand<'a>, taken: &BTreeMap<Source, usize>) -> bool {
        let Margin { capacity, away } = self.margin(demand);
        let away = away + taken.get(&demand.source).unwrap_or(&0);
        away > 0 && away + demand.pods > capacity
    }

    fn is_control_plane(&self, node: &Name) -> bool {
        self.world.snapshot.node(node).is_some_and(control_plane::is_member)
    }

    /// The group that must recover before this node can go, even alone.
    pub fn awaited_group(&mut self, node: &Name) -> Option<String> {
        if self.is_control_plane(node) && control_plane::is_recovering(self.world, node) {
            return Some("the control plane".into());
        }
        let demands = self.demands(node);
        demands.iter().find(|demand| self.is_short(demand, &BTreeMap::new())).map(Demand::title)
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
        let mut taken = BTreeMap::new();
        out.iter().for_each(|node| self.take(node, &mut taken));
        // Nodes that do not come back are no use to each other, so their order makes no room.
        let (world, reboots) = (self.world, self.finish == Finish::Reboot);
        let mut room: Option<Room<'a>> = None;
        let (mut started, mut failures) = (0, 0);
        let mut has_control_plane = out.iter().any(|node| self.is_control_plane(node));
        let starts = |node: &mut Name| {
            if started == slots
                || failures == FAILED_TRIES
                || (self.is_control_plane(node)
                    && (has_control_plane || control_plane::is_recovering(self.world, node)))
                || self.demands(node).iter().any(|demand| self.is_short(demand, &taken))
            {
                return false;
            }
            let mut tried =
                reboots.then(|| room.get_or_insert_with(|| Room::new(world, out)).clone());
            let is_alone = out.is_empty() && started == 0;
            let has_room = tried.as_mut().is_none_or(|room| room.take_out(node)) || is_alone;
            if !has_room || !may_start(node) {
                failures += 1;
                return false;
            }
            (room, started) = (tried, started + 1);
            has_control_plane |= self.is_control_plane(node);
            self.take(node, &mut taken);
            true
        };
        queue.extract_if(.., starts).collect()
    }
}
