//! Starts the nodes whose turn has come, and says what the others wait for.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::sight::Sight;
use super::waits::{CONFIRM_FOR, Hold, Limit, Waits};
use super::{Event, Run};
use crate::api::{Harm, Resident, Stage, Visit};
use crate::groups::{Away, Spare, serving};
use crate::model::{EXCLUDE_FROM_BALANCERS, Name, Node};
use crate::plan::roll::{Concern, Expectation, Pace, Waves, before_start, hosts};

/// How long controllers get to create and place a pod.
const SETTLE_FOR: SignedDuration = SignedDuration::from_secs(3);

impl Run {
    fn pace(&self, sight: Sight, is_busy: bool) -> Pace {
        let is_settling = self.now.duration_since(self.busy_at) < SETTLE_FOR;
        let expects_missing = is_busy || is_settling || !sight.elsewhere.is_empty();
        let accepted = self.terms.consent.accepted.iter();
        let restarts = accepted.filter(|(_, harm)| *harm == Harm::Restart);
        // A Node that is about to register again shows no zone meanwhile.
        let has_lost_a_node = self
            .roll
            .names(Stage::is_under_way)
            .iter()
            .any(|it| sight.raw.snapshot.node(it).is_none());
        Pace {
            expectation: Expectation { began: self.roll.began, expects_missing },
            is_proven: self.roll.is_proven,
            proven: self.roll.proven.clone(),
            // Workloads of several zones may hold copies of the same data.
            zone: self.roll.zone.clone().filter(|_| self.is_data_recovering() || has_lost_a_node),
            elsewhere: sight.elsewhere.to_vec(),
            going_down: restarts
                .map(|it| &it.0)
                .chain(&self.terms.consent.declared)
                .cloned()
                .collect(),
        }
    }

    /// A load balancer takes a while to send traffic to a node that has come back.
    fn rejoining(&mut self) -> BTreeSet<Name> {
        let mut rejoining = BTreeSet::new();
        for node in &mut self.roll.nodes {
            node.rejoined.take_if(|at| self.now.duration_since(*at) >= self.options.deregister_for);
            rejoining.extend(node.rejoined.map(|_| node.name.clone()));
        }
        rejoining
    }

    /// Gives what holds up the queue, if no node of it can start.
    pub(super) fn start_nodes(&mut self, sight: Sight) -> Option<Hold> {
        let (world, rejoining) = (sight.world, self.rejoining());
        let (out, mut queue) =
            (self.roll.names(Stage::is_under_way), self.roll.names(|it| it == Stage::Queued));
        let absent = Vec::from_iter(queue.extract_if(.., |it| world.snapshot.node(it).is_none()));
        if queue.is_empty() {
            return self.await_registration(&absent, out.is_empty());
        }
        let slots = self.options.max_parallel.saturating_sub(out.len());
        if let Some(hold) = self.earlier_failure(sight).filter(|_| slots > 0) {
            return Some(hold);
        }
        let terms = self.terms.clone();
        let mut waves = Waves::new(world, &terms, self.pace(sight, !out.is_empty()));
        let deleted = Away { out: BTreeSet::new(), ..sight.away.clone() };
        let unbalanced =
            Away { out: &rejoining | &BTreeSet::from_iter(out.clone()), ..deleted.clone() };
        let mut concerns = Vec::new();
        let starting = waves.fill(&out, &mut queue, slots, |name| {
            let is_needed = |node: &Node| {
                !rejoining.is_empty()
                    && hosts::in_balancers(world, node, &unbalanced, |_| true) == Spare::Later
            };
            let concern = match world.snapshot.node(name).is_some_and(is_needed) {
                true => Some(Concern::wait("the load balancers to take another node back")),
                false => before_start(world, &terms, name, &deleted)
                    .map(|it| Concern { message: format!("{name}: {}", it.message), ..it }),
            };
            let is_away =
                terms.flags.has_job && world.snapshot.node(name).is_some_and(|it| !it.ready);
            let concern = concern.or(is_away
                .then(|| Concern::wait(format!("{name} to be Ready, so that it can run a Job"))));
            concern.map(|concern| concerns.push(concern)).is_none()
        });
        let untried = Vec::from_iter(starting.iter().filter_map(|it| self.try_images(it).err()));
        if let Some(hold) = untried.into_iter().next() {
            return Some(hold);
        }
        if !starting.is_empty()
            && let Err(hold) = self.pass_gates()
        {
            return Some(hold);
        }
        starting.iter().for_each(|name| self.start(sight, name));
        if !starting.is_empty() || !out.is_empty() {
            return None;
        }
        let awaited = queue.iter().find_map(|node| waves.awaited(node)).map(Concern::wait);
        let concern = awaited.or_else(|| concerns.into_iter().min_by_key(Concern::needs_a_person));
        Some(concern.unwrap_or_else(|| Concern::wait("room for the next node's pods")).into())
    }

    /// A Node that someone has deleted may register again, and is then still to be done.
    fn await_registration(&mut self, absent: &[Name], is_idle: bool) -> Option<Hold> {
        let first = absent.first()?;
        if !is_idle || self.now.duration_since(self.busy_at) < CONFIRM_FOR {
            return Some(Hold::new(Limit::Other, format!("{first} to register again")));
        }
        let queued = |node: &_| absent.contains(node);
        for at in 0..self.roll.nodes.len() {
            if queued(&self.roll.nodes[at].name) {
                self.finish(at);
            }
        }
        None
    }

    fn start(&mut self, sight: Sight, name: &Name) {
        let at = self.roll.nodes.iter().position(|node| node.name == *name);
        let Some((at, node)) = at.zip(sight.raw.snapshot.node(name)) else { return };
        self.roll.zone = node.zone().cloned().or(self.roll.zone.take());
        (self.roll.nodes[at].stage, self.roll.nodes[at].boot_id) =
            (Stage::Closing, node.boot_id.clone());
        let has_run = self.roll.nodes[at].visit.has_run;
        self.roll.nodes[at].visit = Visit { has_run, ..self.first_look(sight, node) };
        // A limit is on one wait, not on the sum of those before each node.
        (self.roll.waiting, self.waits) = (None, Waits::default());
        self.begin_task(name);
    }

    pub(super) fn begin_task(&mut self, name: &Name) {
        let now = self.now;
        (self.task(name).began, self.task(name).is_active) = (now, true);
        self.events.push(Event::Started { node: name.clone() });
    }

    pub(super) fn first_look(&self, sight: Sight, node: &Node) -> Visit {
        let snapshot = sight.raw.snapshot;
        let pods = snapshot.pods_on(node.name());
        let residents = pods.iter().filter(|it| it.stays_on_node && serving(sight.raw, it).is_ok());
        let residents = residents.map(|pod| Resident {
            workload: snapshot.workload_id(pod),
            containers: pod.container_ids,
        });
        Visit {
            residents: residents.collect(),
            taints: node
                .taints
                .iter()
                .filter(|it| !it.is_health())
                .map(|it| it.key.clone())
                .collect(),
            leaves_balancers: self.terms.has_step()
                && snapshot.has_load_balancers()
                && node.labels.get(EXCLUDE_FROM_BALANCERS).is_none(),
            ..Visit::default()
        }
    }
}
