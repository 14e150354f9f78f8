//! What becomes of the members, the machines and the copies on them.

use std::time::Duration;

use jiff::SignedDuration;
use tokio::time::{Instant, sleep};

use super::copies::Copies;
use super::layout::{self, GROUPS, Life, Machine, Member, NEW, VOLUMES, WITH_PODS};
use crate::cluster::simulation::server::{Sim, State};
use crate::cluster::simulation::tally::{Event, Medium};
use crate::model::Key;
use crate::store::Kind;

/// The policy's default.
pub const PATIENCE: Duration = Duration::from_mins(5);

#[derive(Clone)]
pub struct Disks {
    pub members: Vec<Member>,
    pub machines: Vec<Machine>,
    /// Of each group's data, by the members' indexes.
    pub in_groups: Vec<Copies>,
    /// Of each volume, by the machines' indexes.
    pub in_volumes: Vec<Copies>,
    /// When an override last took a copy of each volume.
    overridden: Vec<Option<Instant>>,
}

impl Disks {
    /// For how long the machine has had the only copy of some volume.
    pub fn last_on(&self, node: usize) -> Option<Duration> {
        self.in_volumes.iter().filter_map(|copies| copies.alone_for(node)).max()
    }

    /// For how long the member has had the only copy of its group's data.
    pub fn last_in(&self, member: usize) -> Option<Duration> {
        self.in_groups[self.members[member].group].alone_for(member)
    }

    fn members_on(&self, node: usize) -> Vec<usize> {
        (0..self.members.len()).filter(|index| self.members[*index].node == node).collect()
    }
}

impl State<Disks> {
    pub fn change_member(&mut self, index: usize, change: impl FnOnce(&mut Member)) {
        let now = layout::after(self.began().elapsed());
        let (before, member) = (self.truth.members[index], &mut self.truth.members[index]);
        change(member);
        if (before.is_ready(), before.is_running()) != (member.is_ready(), member.is_running()) {
            member.since = now;
        }
        let member = *member;
        self.publish(|snapshot| match member.life {
            Life::Absent => snapshot.remove_pod(&member.key()),
            _ => snapshot.put_pod(member.pod()),
        });
    }

    pub fn change_machine(&mut self, index: usize, change: impl FnOnce(&mut Machine)) {
        change(&mut self.truth.machines[index]);
        let machine = self.truth.machines[index];
        self.publish(|snapshot| match machine.is_deleted {
            true => snapshot.remove(Kind::NODE, &Key::global(layout::node_name(index))),
            false => snapshot.put_node(machine.node(index)),
        });
    }

    fn report(&mut self, node: usize, is_ready: bool) {
        let since = layout::after(self.began().elapsed());
        self.change_machine(node, |machine| *machine = Machine { is_ready, since, ..*machine });
    }

    fn mark_pods(&mut self, node: usize, is_marked: bool) {
        for index in self.truth.members_on(node) {
            self.change_member(index, |member| member.is_marked = is_marked);
        }
    }

    fn count(&mut self, medium: Medium, left: usize, is_overridden: bool) {
        self.tally.note(match (left, is_overridden) {
            (0, false) => Event::Lost(medium),
            (0, true) => Event::GivenUp(medium),
            _ => Event::CopyRemoved(medium),
        });
    }
}

impl Sim<Disks> {
    pub fn new(seed: u64, keeps_ledgers: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let since = layout::after(Duration::ZERO) - SignedDuration::from_hours(1);
        let (mut members, mut in_groups) = (Vec::new(), Vec::new());
        for (index, group) in GROUPS.iter().enumerate() {
            let up = group.size - group.down;
            in_groups.push(Copies::on(members.len()..members.len() + up));
            members.extend((0..group.size).map(|ordinal| Member {
                group: index,
                ordinal,
                generation: 0,
                node: random.usize(if ordinal < up { WITH_PODS } else { NEW }),
                life: if ordinal < up { Life::Serving } else { Life::Starting },
                is_marked: false,
                since,
                is_overridden: false,
            }));
        }
        let machine = Machine { is_ready: true, since, is_overridden: false, is_deleted: false };
        let (mut snapshot, policy) =
            layout::scene().with_world(|world| (world.snapshot.clone(), world.policy.clone()));
        (0..NEW.end).for_each(|index| snapshot.put_node(machine.node(index)));
        members.iter().for_each(|member| snapshot.put_pod(member.pod()));

        let truth = Disks {
            members: members.clone(),
            machines: vec![machine; NEW.end],
            in_groups,
            in_volumes: VOLUMES.iter().map(|nodes| Copies::on(nodes.iter().copied())).collect(),
            overridden: vec![None; VOLUMES.len()],
        };
        let sim = Self::start(truth, random, snapshot, policy, keeps_ledgers);
        for (index, member) in members.iter().enumerate() {
            if member.life == Life::Starting && !GROUPS[member.group].is_abandoned {
                tokio::spawn(sim.clone().come_up(index, sim.millis(400_000)));
            }
        }
        for node in 0..NEW.end {
            tokio::spawn(sim.clone().blip(node));
        }
        sim
    }

    pub fn member(&self, index: usize) -> Member {
        self.lock().truth.members[index]
    }

    pub fn machine(&self, index: usize) -> Machine {
        self.lock().truth.machines[index]
    }

    /// Carries out an eviction by name. `asked_for` is the member as it was when the request began.
    pub fn evict(&self, index: usize, asked_for: Member) {
        let member = self.member(index);
        // The promise's stated limit: a successor is not Ready before its predecessor's request ends.
        if member.generation == asked_for.generation || member.life != Life::Serving {
            self.end(index);
        }
    }

    /// Carries out a deletion that was asked for at `began`. The machine's disks go with it.
    pub fn delete_node(&self, node: usize, began: Instant) {
        let is_overridden = self.machine(node).is_overridden;
        let mut state = self.lock();
        state.change_machine(node, |machine| machine.is_deleted = true);
        for volume in 0..VOLUMES.len() {
            let Some(left) = state.truth.in_volumes[volume].destroy(node) else { continue };
            if is_overridden {
                state.truth.overridden[volume] = Some(Instant::now());
            }
            // An override gives way to no deletion that is approved and not yet carried out.
            let was_overtaken = state.truth.overridden[volume].is_some_and(|at| at >= began);
            state.count(Medium::Volume, left, was_overtaken);
        }
        let members = state.truth.members_on(node);
        drop(state);
        members.into_iter().for_each(|index| self.end(index));
    }

    /// Its emptyDir counts as gone from the moment that it terminates.
    fn end(&self, index: usize) {
        let (member, mut state) = (self.member(index), self.lock());
        if !member.is_running() {
            return;
        }
        state.change_member(index, |member| member.life = Life::Terminating);
        if let Some(left) = state.truth.in_groups[member.group].destroy(index) {
            state.count(Medium::EmptyDir, left, member.is_overridden);
        }
        tokio::spawn(self.clone().replace(index));
    }

    async fn replace(self, index: usize) {
        sleep(self.millis(10_000)).await;
        self.lock().change_member(index, |member| member.life = Life::Absent);
        sleep(self.millis(2000)).await;
        let node = NEW.start + self.below(NEW.len());
        let is_marked = !self.machine(node).is_ready;
        self.lock().change_member(index, |member| {
            let (generation, life) = (member.generation + 1, Life::Starting);
            *member = Member { generation, node, life, is_marked, is_overridden: false, ..*member }
        });
        let start = if self.one_in(4) { PATIENCE + self.millis(90_000) } else { self.millis(5000) };
        self.come_up(index, start).await;
    }

    /// Like Redis under its usual probe, it is Ready before it has its copy.
    async fn come_up(self, index: usize, start: Duration) {
        let Member { generation, group, .. } = self.member(index);
        let is_there =
            || self.member(index).generation == generation && self.member(index).is_running();
        sleep(start).await;
        if is_there() {
            self.lock().change_member(index, |member| member.life = Life::Serving);
        }
        sleep(self.millis(15_000)).await;
        if is_there() {
            self.lock().truth.in_groups[group].copy_to(index);
        }
    }

    /// The kubelet falls silent while its pods run on, for too short a time to be called dead.
    async fn blip(self, node: usize) {
        loop {
            sleep(self.millis(400_000)).await;
            if self.machine(node).is_deleted {
                return;
            }
            self.note(Event::Blip);
            self.lock().report(node, false);
            self.lock().mark_pods(node, true);
            sleep(self.millis(if self.one_in(5) { 100_000 } else { 15_000 })).await;
            self.lock().report(node, true);
            sleep(self.millis(5000)).await;
            self.lock().mark_pods(node, false);
        }
    }
}
