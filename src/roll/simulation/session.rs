//! The people who run rolls, and the clock that takes them and the cluster on together.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use jiff::SignedDuration;

use super::cluster::Cluster;
use super::mirror::{Mirror, time};
use super::oracle::{Fault, Oracle};
use super::process::{DEREGISTER_FOR, Flight};
use crate::api::{Finish, Harm, Mark, Roll, Stage};
use crate::groups::Caller;
use crate::operators;
use crate::plan::roll::{Flags, Impact, Schedule, Terms};
use crate::policy::Policy;
use crate::roll::opening::{self, Choices, Unopened, Wish};
use crate::roll::{Event, Options, Report, Run, Seen};
use crate::store::Snapshot;

/// What a person types.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub selector: String,
    pub finish: Finish,
    pub flags: Flags,
    pub choices: Choices,
    pub rerun_step: bool,
    pub timeout: Option<i64>,
    pub window: Option<i64>,
}

#[derive(Default)]
pub struct Person {
    pub command: Command,
    pub run: Option<Run>,
    /// Those that the first command selected.
    pub machines: BTreeSet<usize>,
    pub plan: Option<Schedule>,
    pub report: Option<Report>,
    pub events: Vec<(i64, Event)>,
    pub has_done_one: bool,
    /// The machines on which a command has begun, and those on which one runs.
    pub tried: BTreeSet<usize>,
    pub running: BTreeSet<usize>,
    /// The flags that an earlier run has had.
    spent: (bool, bool),
}

/// A guard to take out, to show that the simulation would miss it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Without {
    /// A pod's status counts although it is from before the reboot.
    NewStatus,
    /// The roll does not see where Longhorn keeps its copies.
    Copies,
    /// The roll is forgotten once its last node is done.
    LastWait,
}

pub struct Session {
    pub cluster: Cluster,
    pub oracle: Oracle,
    pub people: Vec<Person>,
    pub stored: Vec<Roll>,
    pub flights: Vec<Flight>,
    pub policy: Policy,
    pub api_is_down: Range<i64>,
    /// In seconds.
    pub cache_lag: usize,
    pub without: Option<Without>,
    mirror: Mirror,
    /// The newest last.
    caches: VecDeque<Snapshot>,
}

impl Command {
    pub fn new(selector: &str, finish: Finish, max_parallel: usize) -> Self {
        Self {
            selector: selector.into(),
            finish,
            flags: Flags { has_command: true, ..Flags::default() },
            choices: Choices { max_parallel: Some(max_parallel), ..Choices::default() },
            ..Self::default()
        }
    }

    pub fn wish(&self) -> Wish {
        Wish {
            selector: Some(self.selector.parse().unwrap()),
            finish: self.finish,
            has_command: self.flags.has_command,
            rerun_step: self.rerun_step,
            ..Wish::default()
        }
    }
}

impl Session {
    pub fn new(cluster: Cluster, commands: Vec<Command>) -> Self {
        let policy = Policy::built_in(operators::catalog()).for_a_roll();
        let people = commands.into_iter().map(|command| Person { command, ..Person::default() });
        Self {
            cluster,
            oracle: Oracle::default(),
            people: people.collect(),
            stored: Vec::new(),
            flights: Vec::new(),
            mirror: Mirror::new(&policy),
            policy,
            api_is_down: 0..0,
            cache_lag: 0,
            without: None,
            caches: VecDeque::new(),
        }
    }

    pub fn cache(&self) -> &Snapshot {
        &self.caches[0]
    }

    fn refresh(&mut self) {
        let copies = (self.without == Some(Without::Copies))
            .then(|| std::mem::take(&mut self.cluster.copies));
        self.mirror.catch_up(&self.cluster);
        self.cluster.copies.extend(copies.into_iter().flatten());
        self.caches.push_back(self.mirror.snapshot.clone());
        while self.caches.len() > self.cache_lag + 1 {
            self.caches.pop_front();
        }
    }

    /// Runs the person's command. `Ok(false)` if its plan is refused.
    pub fn begin(&mut self, who: usize) -> Result<bool, Unopened> {
        self.caches.clear();
        self.refresh();
        let (now, person) = (time(self.cluster.now), &mut self.people[who]);
        let (world, wish) =
            (operators::world(&self.caches[0], &self.policy, now), person.command.wish());
        let Command { finish, flags, choices, timeout, window, .. } = person.command.clone();
        let (roll, terms) = (
            opening::find(world, &self.stored, &wish)?,
            Terms::new(finish, flags, Caller::new("sre", None)),
        );
        let mut opened = opening::open(world, roll, &wish, terms, choices);
        person.plan = Some(opened.schedule.clone());
        if opened.is_refused {
            return Ok(false);
        }
        if person.machines.is_empty() {
            person.machines =
                wish.selected(world).iter().map(|it| self.cluster.machine_named(it)).collect();
        }
        // A person accepts what the plan names when a flag is first given.
        for note in opened.schedule.concerns().filter(|note| note.impact == Impact::Downtime) {
            let is_new = match note.harm_done() {
                Harm::Stranded => flags.stranded && !person.spent.1,
                _ => flags.downtime && !person.spent.0,
            };
            if let Some(workload) = note.workload.as_ref().filter(|_| is_new) {
                let most =
                    self.oracle.accepted.entry(workload.name.to_string()).or_insert(note.times);
                *most = most.zip(note.times).map(|(a, b)| a.max(b));
            }
        }
        person.spent = (person.spent.0 || flags.downtime, person.spent.1 || flags.stranded);
        let options = Options {
            max_parallel: opened.max_parallel,
            deadline: timeout.map(|it| now + SignedDuration::from_secs(it)),
            window_ends: window.map(|it| now + SignedDuration::from_secs(it)),
            deregister_for: DEREGISTER_FOR,
            ..Options::default()
        };
        opened.roll.holder = Some("a process".into());
        person.run = Some(Run::new(opened.roll.clone(), opened.terms, options, now));
        person.report = None;
        self.store(opened.roll);
        Ok(true)
    }

    fn store(&mut self, roll: Roll) {
        self.stored.retain(|it| it.id != roll.id);
        let is_done = roll.nodes.iter().all(|node| node.stage.is_finished());
        if !(is_done && self.without == Some(Without::LastWait)) {
            let json =
                serde_json::to_string(&Roll { renewed: time(self.cluster.now), ..roll }).unwrap();
            self.stored.push(serde_json::from_str(&json).unwrap());
        }
    }

    /// SIGKILL. What it has asked for may or may not still happen.
    pub fn kill(&mut self, who: usize) {
        self.people[who].run = None;
        self.flights.retain_mut(|flight| {
            flight.is_orphan |= flight.person == who;
            flight.person != who || flight.is_running || self.cluster.random.bool()
        });
    }

    pub fn abort(&mut self, who: usize) {
        let world = operators::world(self.cache(), &self.policy, time(self.cluster.now));
        let roll = opening::to_abort(world, &self.stored, &self.people[who].command.wish())
            .unwrap()
            .cloned();
        for action in roll.iter().flat_map(opening::undoing) {
            self.flights.push(Flight {
                due: 0,
                person: who,
                is_orphan: true,
                action,
                answer: None,
                is_running: false,
            });
        }
        self.stored.retain(|it| Some(it) != roll.as_ref());
        self.land();
    }

    /// Lets a second pass.
    pub fn tick(&mut self) {
        self.cluster.tick();
        self.oracle.look(&self.cluster);
        self.land();
        self.refresh();
        (0..self.people.len()).for_each(|who| self.step(who));
    }

    fn step(&mut self, who: usize) {
        let Some(mut run) = self.people[who].run.take() else { return };
        if self.without == Some(Without::NewStatus) {
            let visits = run.roll.nodes.iter_mut().map(|node| &mut node.visit);
            for visit in visits.filter(|visit| visit.booted.is_some()) {
                visit.is_doubtful = false;
                visit.residents.iter_mut().for_each(|resident| resident.containers = 1);
            }
        }
        let now = self.cluster.now;
        let others = Vec::from_iter(self.stored.iter().filter(|it| it.id != run.roll.id).cloned());
        // The cache is stale until it has seen what happened meanwhile.
        let is_cut_off =
            (0..=self.cache_lag as i64).any(|ago| self.api_is_down.contains(&(now - ago)));
        let world = operators::world(self.cache(), &self.policy, time(now));
        let (mut run, _) = run.step(Seen {
            world,
            others: &others,
            pause: is_cut_off.then_some("the API server"),
        });
        let is_stored = self
            .stored
            .iter()
            .any(|it| Roll { renewed: run.roll.renewed, ..it.clone() } == run.roll);
        if !is_cut_off && (!is_stored || now % 20 == 0) {
            self.store(run.roll.clone());
        }
        for action in run.actions.drain(..) {
            let due = now + self.cluster.random.i64(1..=2);
            self.flights.push(Flight {
                due,
                person: who,
                is_orphan: false,
                action,
                answer: None,
                is_running: false,
            });
        }
        self.watch(who, &mut run);
        if !run.is_over {
            return self.people[who].run = Some(run);
        }
        let report = self.people[who].report.insert(run.report());
        match report.succeeded {
            true => self.stored.retain(|it| it.id != run.roll.id),
            false if !is_cut_off => self.store(Roll { holder: None, ..run.roll }),
            false => {}
        }
        self.flights.iter_mut().for_each(|flight| flight.is_orphan |= flight.person == who);
    }

    /// Holds what the run says to what is so.
    fn watch(&mut self, who: usize, run: &mut Run) {
        let (cluster, person) = (&self.cluster, &mut self.people[who]);
        for event in run.events.drain(..) {
            match &event {
                Event::Done { node } => {
                    person.has_done_one = true;
                    if run.roll.finish == Finish::Reboot {
                        self.oracle.back(cluster, cluster.machine_named(node));
                    }
                }
                Event::Waiting { message, limit_seconds: None, .. } => {
                    self.oracle
                        .require(message.contains("Job"), Fault::WaitWithoutEnd, || message.clone())
                }
                _ => {}
            }
            person.events.push((cluster.now, event));
        }
        let is_out = |it: &&crate::api::RollNode| {
            it.stage > Stage::Closing && it.stage < Stage::Done && it.marks.contains(&Mark::Cordon)
        };
        let out = run.roll.nodes.iter().filter(is_out);
        let zones = BTreeSet::from_iter(
            out.map(|it| cluster.machines[cluster.machine_named(&it.name)].zone),
        );
        self.oracle.require(zones.len() <= 1, Fault::SeveralZones, || format!("{zones:?}"));
    }

    /// What there was and what happened, for whoever looks into a failure.
    pub fn story(&self) -> String {
        let mut lines = Vec::from_iter(self.cluster.machines.iter().map(|it| format!("{it:?}")));
        lines.extend(self.cluster.apps.iter().map(|app| format!("{app:?}")));
        for person in &self.people {
            lines.push(format!("{:?}", person.command));
            lines.extend(
                person
                    .plan
                    .iter()
                    .flat_map(Schedule::concerns)
                    .map(|it| format!("{:?} {:?} {}", it.impact, it.times, it.message)),
            );
            lines.extend(person.events.iter().map(|(at, event)| format!("{at:>5} {event:?}")));
        }
        lines.join("\n") + &format!("\n{:?}", self.oracle.faults)
    }

    /// Lets time pass until the condition holds. `false` if it has not within six hours.
    pub fn until(&mut self, is_time: impl Fn(&Self) -> bool) -> bool {
        let end = self.cluster.now + 6 * 3600;
        while !is_time(self) && self.cluster.now < end {
            self.tick();
        }
        is_time(self)
    }
}
