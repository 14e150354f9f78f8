//! The simulated cluster: pods, their controllers, and a checker that knows no rule.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::groups::{self, BUDGETED, GROUPS, Group};
use super::server::{Sim, State};
use super::tally::{Event, Pass};
use crate::model::{Budget, Key, Pod};
use crate::scene::*;

const OLD_NODES: usize = 3;

/// An eviction that a replica has allowed.
#[derive(Clone, Copy)]
pub struct Admitted {
    /// Of the pod that then had the name.
    pub generation: usize,
    pub began: Instant,
    pub pass: Pass,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Life {
    Starting,
    Serving,
    Terminating,
    Absent,
}

#[derive(Clone, Copy)]
struct Member {
    group: &'static Group,
    ordinal: usize,
    /// 0 is the pod on the old pool.
    generation: usize,
    node: usize,
    life: Life,
    /// When it reached that life, from the start of the run.
    since: Duration,
    leads: bool,
    /// How and when it last ceased to serve.
    left: Option<(Pass, Instant)>,
}

#[derive(Clone)]
pub struct Pool {
    members: Vec<Member>,
}

impl Member {
    fn key(&self) -> Key {
        Key::new("sim", format!("{}-{}", self.group.name, self.ordinal))
    }

    fn pod(&self) -> Pod {
        let roles = json!({
            "leads": self.leads.to_string(),
            "can-lead": self.group.can_lead(self.ordinal).to_string(),
        });
        let labels = with(self.group.labels(), roles);
        let mut pod = with(
            pod(&self.key().to_string(), &format!("n{}", self.node + 1), labels),
            owner(self.group.kind(), self.group.name),
        );
        pod["metadata"]["uid"] = json!(format!("{}-{}", self.key(), self.generation));
        let since = NOW.parse::<Timestamp>().unwrap() + self.since;
        let life = match self.life {
            Life::Terminating => json!({"metadata": {"deletionTimestamp": since}}),
            life => json!({"status": {"conditions": [{
                "type": "Ready",
                "status": if life == Life::Serving { "True" } else { "False" },
                "lastTransitionTime": since,
            }]}}),
        };
        decoded_pod(with(pod, life))
    }
}

impl State<Pool> {
    fn change(&mut self, index: usize, change: impl FnOnce(&mut Member)) {
        let before = self.truth.members[index].life;
        change(&mut self.truth.members[index]);
        if self.truth.members[index].life != before {
            self.truth.members[index].since = self.began().elapsed();
        }
        let member = self.truth.members[index];
        self.publish(|snapshot| match member.life {
            Life::Absent => snapshot.remove_pod(&member.key()),
            _ => snapshot.put_pod(member.pod()),
        });
    }

    fn serving(&self, group: &Group) -> Vec<usize> {
        let serves = |index: &usize| {
            self.truth.members[*index].group.name == group.name
                && self.truth.members[*index].life == Life::Serving
        };
        (0..self.truth.members.len()).filter(serves).collect()
    }

    /// Whether the eviction that has just been carried out left its group down, and why.
    /// `evicted` is the member as it was before.
    fn outage(&self, evicted: Member, last: Admitted) -> Option<Event> {
        let group = evicted.group;
        let members = || self.truth.members.iter().filter(|member| member.group.name == group.name);
        let is_up_with = |counts: &dyn Fn(&Member) -> bool| {
            let up = members().filter(|member| member.life == Life::Serving || counts(member));
            group.is_up(&up.map(|member| member.ordinal).collect::<Vec<_>>())
        };
        if is_up_with(&|_| false) {
            return None;
        } else if !group.is_ordinary() {
            return Some(Event::GuardedViolation);
        } else if last.pass != Pass::Verified {
            return Some(Event::AcceptedOutage(last.pass));
        }
        // A pod that turned Ready only after it was approved was never counted on.
        let was_starting = self.began() + evicted.since > last.began;
        // Only a verified eviction gives way to one that is approved and not yet carried out.
        let overtook = |member: &Member| {
            let (pass, at) = member.left.filter(|_| member.life != Life::Serving)?;
            (pass != Pass::Verified && (at >= last.began || was_starting)).then_some(pass)
        };
        let cause =
            members().find_map(overtook).filter(|_| is_up_with(&|it| overtook(it).is_some()));
        let predecessor = evicted.left.map(|(pass, _)| pass);
        let cause = cause.or(predecessor.filter(|pass| was_starting && *pass != Pass::Verified));
        if cause.is_none() {
            let left = |it: &Member| it.left.map(|(pass, at)| (pass, at.elapsed()));
            let states: Vec<_> = members().map(|it| (it.life, it.since, left(it))).collect();
            println!("{}, asked for {:?} ago: {states:?}", evicted.key(), last.began.elapsed());
        }
        Some(cause.map_or(Event::OrdinaryViolation, Event::AcceptedOutage))
    }

    /// Gives the role to a serving member: after a failure, or as some operators do, once a
    /// standby has left the old pool.
    fn operate(&mut self, group: &'static Group) {
        let mut serving = self.serving(group);
        serving.retain(|index| group.can_lead(self.truth.members[*index].ordinal));
        let leader = serving.iter().copied().find(|index| self.truth.members[*index].leads);
        let has_moved = |index: &usize| self.truth.members[*index].generation > 0;
        let successor = match leader {
            None => serving.first().copied(),
            Some(leader) if group.name == BUDGETED && !has_moved(&leader) => {
                serving.iter().copied().find(has_moved)
            }
            Some(_) => None,
        };
        if let Some(successor) = successor {
            leader
                .into_iter()
                .for_each(|leader| self.change(leader, |member| member.leads = false));
            self.change(successor, |member| member.leads = true);
        }
    }
}

impl Sim<Pool> {
    pub fn new(seed: u64, keeps_ledgers: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut scene = Scene::new(2 * OLD_NODES);
        (1..=OLD_NODES).for_each(|node| _ = scene.patch(&format!("n{node}"), cordoned()));
        scene.policy(groups::policy());
        let mut members = Vec::new();
        for group in &GROUPS {
            scene.add(workload(
                group.kind(),
                &format!("sim/{}", group.name),
                group.size,
                &group.labels(),
                &json!({}),
            ));
            let member = |ordinal| Member {
                group,
                ordinal,
                generation: 0,
                node: random.usize(..OLD_NODES),
                life: Life::Serving,
                since: Duration::ZERO,
                leads: ordinal == 0,
                left: None,
            };
            members.extend((0..group.size).map(member));
        }
        let (mut snapshot, mut policy) =
            scene.with_world(|world| (world.snapshot.clone(), world.policy.clone()));
        // In half of the runs, even a pair of replicas is counted as a large workload is.
        if seed % 2 == 1 {
            policy.large_group = 1;
        }
        members.iter().for_each(|member| snapshot.put_pod(member.pod()));

        let sim = Self::start(Pool { members }, random, snapshot, policy, keeps_ledgers);
        // The budget's status comes late, so at first the primary is approved and then refused.
        let late = sim.clone();
        tokio::spawn(async move {
            sleep(late.millis(20_000)).await;
            let held: Budget = serde_json::from_value(budget(
                "sim/pdb",
                json!({"group": BUDGETED, "leads": "true"}),
                1,
                1,
                1,
            ))
            .unwrap();
            late.lock().publish(|snapshot| snapshot.budgets.insert(held));
        });
        sim
    }

    pub fn key(&self, member: usize) -> Key {
        self.lock().truth.members[member].key()
    }

    pub fn generation(&self, member: usize) -> usize {
        self.lock().truth.members[member].generation
    }

    pub fn is_ordinary(&self, member: usize) -> bool {
        self.lock().truth.members[member].group.is_ordinary()
    }

    /// For how long the sibling that went down last has been down. Only those with a pod count.
    pub fn siblings_down_for(&self, member: usize) -> Option<Duration> {
        let state = self.lock();
        let own = state.truth.members[member];
        let siblings = state.truth.members.iter().filter(|it| it.group.name == own.group.name);
        let down = siblings.filter(|it| matches!(it.life, Life::Starting | Life::Terminating));
        let down = down.filter(|it| it.ordinal != own.ordinal);
        down.map(|sibling| self.began.elapsed() - sibling.since).min()
    }

    pub fn has_moved(&self, member: usize) -> bool {
        self.generation(member) > 0
    }

    /// Carries out an admitted eviction by name.
    pub fn delete(&self, index: usize, admitted: Admitted) -> bool {
        let mut state = self.lock();
        let member = state.truth.members[index];
        // The promise's stated limit: a successor is not Ready before the request that was
        // admitted for its predecessor has ended, or else the request names a UID.
        if member.generation != admitted.generation && member.life == Life::Serving {
            return false;
        }
        if matches!(member.life, Life::Terminating | Life::Absent) {
            return true;
        }
        if member.group.name == BUDGETED && member.leads {
            state.tally.note(Event::RefusedByBudget);
            return false;
        }
        state.change(index, |member| member.life = Life::Terminating);
        state.tally.note(match member.group.is_ordinary() {
            true => Event::OrdinaryEviction(admitted.pass),
            false => Event::GuardedEviction,
        });
        if member.life == Life::Serving {
            // One that was approved while it was starting is still away for its predecessor's cause.
            let was_starting = self.began + member.since > admitted.began;
            let earlier = member.left.map(|(pass, _)| pass).filter(|_| was_starting);
            let pass = earlier.filter(|_| admitted.pass == Pass::Verified).unwrap_or(admitted.pass);
            state.truth.members[index].left = Some((pass, Instant::now()));
            if let Some(outage) = state.outage(member, admitted) {
                state.tally.note(outage);
            }
        }
        tokio::spawn(self.clone().replace(index));
        true
    }

    async fn replace(self, index: usize) {
        let group = self.lock().truth.members[index].group;
        let generation = self.generation(index) + 1;
        sleep(self.millis(10_000)).await;
        self.lock().change(index, |member| member.life = Life::Absent);
        self.lock().operate(group);
        sleep(self.millis(2000)).await;
        let node = OLD_NODES + self.below(OLD_NODES);
        self.lock().change(index, |member| {
            *member = Member { generation, node, life: Life::Starting, leads: false, ..*member }
        });
        // Some take longer than a reservation lasts.
        sleep(self.millis(if self.one_in(3) { 90_000 } else { 5000 })).await;
        let mut state = self.lock();
        if (state.truth.members[index].generation, state.truth.members[index].life)
            == (generation, Life::Starting)
        {
            state.change(index, |member| member.life = Life::Serving);
            state.operate(group);
        }
    }
}
