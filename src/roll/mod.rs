//! A roll as a pure step: the stored roll, the cluster and the time in; the next roll and the
//! actions out. The driver in `drain` stores the roll before it carries any of them out.
//! docs/drain.md has the rules that always hold.

mod action;
mod back;
mod clearance;
pub mod due;
mod empty;
mod event;
mod follow;
mod gate;
mod handovers;
mod marks;
pub mod migration;
pub mod opening;
mod report;
mod rivals;
mod schedule;
mod sight;
#[cfg(test)]
mod simulation;
mod visit;
mod waits;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use action::{Action, Answer};
pub use event::{Event, Outcome, Report};
use jiff::{SignedDuration, Timestamp};
pub use marks::is_set;

use self::action::{Call, Subject};
use self::clearance::GateClock;
use self::report::Task;
use self::rivals::Move;
use self::sight::Sight;
use self::waits::{CONFIRM_FOR, Hold, Limit, Waits};
use crate::api::{Roll, Stage, WorkloadId};
use crate::groups::{Memory, World};
use crate::model::Name;
use crate::plan::roll::{Terms, expect_new_nodes};
use crate::rules::delay_is_over;
use crate::store::Snapshot;

/// What the nodes whose step has begun, and the calls under way, get once a run is to end.
const GRACE: SignedDuration = CONFIRM_FOR;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub max_parallel: usize,
    pub deadline: Option<Timestamp>,
    /// No node starts after this.
    pub window_ends: Option<Timestamp>,
    pub deregister_for: SignedDuration,
    pub soak: SignedDuration,
    pub has_gates: bool,
}

/// What a step goes by.
#[derive(Clone, Copy)]
pub struct Seen<'a> {
    /// With the policy `for_a_roll`.
    pub world: World<'a>,
    /// The cluster's other rolls.
    pub others: &'a [Roll],
    /// What is waited for, if nothing may be decided at this moment.
    pub pause: Option<&'a str>,
}

/// One process's work on a roll. All but `roll` ends with the process.
#[derive(Clone)]
pub struct Run {
    pub roll: Roll,
    /// To be carried out once `roll` is stored.
    pub actions: Vec<Action>,
    pub events: Vec<Event>,
    pub is_over: bool,
    pub terms: Terms,
    /// The evictions that the cache may not show yet.
    pub memory: Memory,
    options: Options,
    to_do: Arc<BTreeSet<Name>>,
    /// The nodes that an earlier run began.
    resumed: Arc<[Name]>,
    began: Timestamp,
    now: Timestamp,
    /// Since the step before.
    passed: SignedDuration,
    /// When a node was last out.
    busy_at: Timestamp,
    time_to_recover: SignedDuration,
    tasks: BTreeMap<Name, Task>,
    calls: BTreeMap<Subject, Call>,
    moves: Vec<Move>,
    waits: Waits,
    short_since: BTreeMap<WorkloadId, Timestamp>,
    unrecovered: BTreeSet<WorkloadId>,
    failures: Vec<String>,
    has_bad_step: bool,
    /// A node has taken its step in this very step.
    has_stepped: bool,
    gates: GateClock,
    /// A first node could start.
    is_cleared: bool,
    pub is_interrupted: bool,
    ending_since: Option<Timestamp>,
}

impl Run {
    pub fn new(roll: Roll, terms: Terms, options: Options, now: Timestamp) -> Self {
        let under_way = roll.names(Stage::is_under_way);
        let mut run = Self {
            to_do: Arc::new(roll.names(|stage| !stage.is_finished()).into_iter().collect()),
            resumed: under_way.clone().into(),
            roll,
            actions: Vec::new(),
            events: Vec::new(),
            is_over: false,
            terms,
            memory: Memory::default(),
            options,
            began: now,
            now,
            passed: SignedDuration::ZERO,
            busy_at: now,
            time_to_recover: SignedDuration::ZERO,
            tasks: BTreeMap::new(),
            calls: BTreeMap::new(),
            moves: Vec::new(),
            waits: Waits::default(),
            short_since: BTreeMap::new(),
            unrecovered: BTreeSet::new(),
            failures: Vec::new(),
            has_bad_step: false,
            has_stepped: false,
            gates: GateClock::default(),
            is_cleared: false,
            is_interrupted: false,
            ending_since: None,
        };
        under_way.iter().for_each(|node| run.begin_task(node));
        run
    }

    /// Also gives the cluster as the step took it, by which its actions are to be verified.
    pub fn step(&self, seen: Seen) -> (Self, Snapshot) {
        let (mut run, rest) = (self.clone(), self.terms.home.hide(seen.world.snapshot));
        let raw = World { snapshot: &rest, ..seen.world };
        (run.now, run.passed) =
            (raw.now, raw.now.duration_since(self.now).max(SignedDuration::ZERO));
        (run.has_stepped, run.time_to_recover) = (false, raw.policy.time_to_recover());
        if let Some(pause) = seen.pause {
            run.pause(pause);
            return (run, raw.snapshot.clone());
        }
        run.recognise_nodes(raw);
        let (mut snapshot, away) = sight::darken(raw, &run.roll, seen.others);
        let mut next = run.roll.names(Stage::is_under_way);
        next.extend(
            run.roll.names(|it| it == Stage::Queued).into_iter().take(run.options.max_parallel),
        );
        expect_new_nodes(&mut snapshot, &run.terms, &next);
        let elsewhere = sight::out_elsewhere(raw, seen.others, &away.out);
        let world = World { snapshot: &snapshot, ..raw };
        run.decide(Sight { world, raw, away: &away, elsewhere: &elsewhere });
        (run, snapshot)
    }

    /// Stops at a signal. A command that runs gets a moment to end.
    pub fn interrupt(&mut self, cause: &str) {
        if !std::mem::replace(&mut self.is_interrupted, true) {
            self.fail(cause.into());
        }
        let now = self.now;
        self.tasks.values_mut().for_each(|task| task.end(now));
    }

    fn decide(&mut self, sight: Sight) {
        let outdated = self.memory.outdated(sight.world, delay_is_over);
        self.memory.forget(outdated, self.now);
        self.observe(sight);
        self.observe_moves(sight.world);
        let stages = Vec::from_iter(self.roll.nodes.iter().map(|node| node.stage));
        let was_busy = self.work_on_nodes(sight);
        self.carry_out_handovers(sight.world);
        // A node that has only just changed its stage is not in this step's sight yet.
        let is_current = self.roll.nodes.iter().map(|node| node.stage).eq(stages);
        self.watch_for_a_loop(sight);
        if self.failures.is_empty() && is_current {
            self.go_on(sight, was_busy);
        }
        self.end_if_stopped();
    }

    /// Starts further nodes, or ends the run.
    fn go_on(&mut self, sight: Sight, was_busy: bool) {
        let is_done = self.roll.nodes.iter().all(|node| node.stage.is_finished());
        let is_closed = self.options.window_ends.is_some_and(|end| self.now >= end);
        self.roll.is_paused = is_closed && !is_done && self.active().is_empty();
        let cleared = if is_closed { Ok(()) } else { self.before_any_mark(sight) };
        let is_marking = cleared.is_ok() && (self.is_cleared || self.roll.is_paused);
        let hold = match if is_marking { self.mark_others(sight) } else { cleared } {
            Err(hold) => Some(hold),
            Ok(()) if is_closed => None,
            Ok(()) if self.is_late(SignedDuration::ZERO) => self.next_in_queue(),
            Ok(()) => self.start_nodes(sight),
        };
        let is_idle = !was_busy && self.active().is_empty();
        let mut hold = hold.or_else(|| self.unrecovered(sight.world));
        if is_idle && is_done && hold.is_none() {
            hold = self.mark_others(sight).and_then(|()| self.pass_gates()).err();
        }
        let is_settled = is_idle && hold.is_none() && !self.has_requests();
        self.is_over = is_settled && (is_done || self.roll.is_paused);
        match hold.filter(|hold| is_idle || hold.limit == Limit::Gate) {
            Some(hold) => self.hold_roll(hold),
            None => self.waits.is_over(),
        }
    }

    fn next_in_queue(&self) -> Option<Hold> {
        let next = self.roll.nodes.iter().find(|node| node.stage == Stage::Queued)?;
        Some(Hold::new(Limit::Other, format!("the start of {}", next.name)))
    }

    fn active(&self) -> Vec<Name> {
        self.tasks.iter().filter(|(_, task)| task.is_active).map(|(name, _)| name.clone()).collect()
    }

    /// Whether any is out.
    fn work_on_nodes(&mut self, sight: Sight) -> bool {
        let (active, mut holds) = (self.active(), Vec::new());
        for at in 0..self.roll.nodes.len() {
            let name = self.roll.nodes[at].name.clone();
            if self.roll.nodes[at].stage.is_under_way() && active.contains(&name) {
                match self.advance(sight, at) {
                    Ok(()) => *self.stored_wait(Some(&name)) = None,
                    Err(hold) => holds.push((name, hold)),
                }
            }
        }
        let is_hopeless =
            holds.len() == active.len() && holds.iter().all(|it| it.1.concern.needs_a_person());
        holds.into_iter().for_each(|(name, hold)| self.hold_node(&name, hold, is_hopeless));
        if !active.is_empty() {
            self.busy_at = self.now;
        }
        !active.is_empty()
    }

    fn is_late(&self, grace: SignedDuration) -> bool {
        self.options.deadline.is_some_and(|deadline| self.now.duration_since(deadline) >= grace)
    }

    fn hold_node(&mut self, name: &Name, hold: Hold, is_hopeless: bool) {
        let has_stepped = self.roll.node(name).is_some_and(|node| node.stage >= Stage::Running);
        if self.is_late(if has_stepped { GRACE } else { SignedDuration::ZERO }) {
            let cause = format!("the timeout passed while waiting for {}", hold.concern.message);
            return self.stop_node(name, &cause);
        }
        match self.wait(Some(name), hold, is_hopeless) {
            Some(cause) if has_stepped => self.fail_step(name, &cause),
            Some(cause) => self.stop_node(name, &cause),
            None => {}
        }
    }

    fn hold_roll(&mut self, hold: Hold) {
        let needs_a_person = hold.concern.needs_a_person();
        let failure = match self.is_late(SignedDuration::ZERO) {
            true => Some(format!("the timeout passed while waiting for {}", hold.concern.message)),
            false => self.wait(None, hold, needs_a_person),
        };
        failure.into_iter().for_each(|cause| self.fail(cause));
    }

    fn pause(&mut self, awaited: &str) {
        // Nothing is known of this time, so it counts against no workload.
        self.short_since.values_mut().for_each(|since| *since += self.passed);
        self.tasks.values_mut().for_each(|task| task.waits.is_over());
        let (hold, active) = (Hold::new(Limit::ApiServer, awaited), self.active());
        if active.is_empty() && self.failures.is_empty() {
            self.hold_roll(hold.clone());
        }
        active.iter().for_each(|node| self.hold_node(node, hold.clone(), false));
        self.end_if_stopped();
    }

    fn end_if_stopped(&mut self) {
        if !self.failures.is_empty() && self.active().is_empty() {
            let since = *self.ending_since.get_or_insert(self.now);
            let is_quiet = !self.has_requests() && self.calls.values().all(|it| !it.is_pending);
            self.is_over = is_quiet || self.now.duration_since(since) >= GRACE;
        }
    }

    fn task(&mut self, node: &Name) -> &mut Task {
        self.tasks.entry(node.clone()).or_default()
    }

    /// No further node starts, and those that are out are finished where that is safe.
    pub fn fail(&mut self, cause: String) {
        self.roll.failure.get_or_insert_with(|| crate::text::clipped(&cause, 1000).into());
        self.failures.push(cause.clone());
        self.events.push(Event::Failed { cause });
    }

    fn stop_node(&mut self, node: &Name, cause: &str) {
        let now = self.now;
        self.task(node).end(now);
        self.fail(format!("{node}: {cause}"));
    }

    /// What has gone wrong here may go wrong on any node, so no other takes its step.
    fn fail_step(&mut self, node: &Name, cause: &str) {
        (self.has_bad_step, self.roll.is_proven) = (true, false);
        self.stop_node(node, cause);
    }

    fn is_step_suspect(&self) -> bool {
        self.terms.changes_hosts() && (self.has_bad_step || !self.unrecovered.is_empty())
    }
}
