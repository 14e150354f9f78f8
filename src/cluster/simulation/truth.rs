//! The simulated cluster: pods, their controllers, and a checker that knows no rule.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::groups::{self, BUDGETED, GROUPS, Group};
use crate::api::GroupId;
use crate::cluster::View;
use crate::cluster::leases::Stored;
use crate::engine::Policy;
use crate::engine::scene::*;
use crate::model::{Budget, Key, Pod};
use crate::store::Snapshot;

const OLD_NODES: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Tally {
    pub violations: usize,
    pub evictions: usize,
    pub conflicts: usize,
    pub swept: usize,
    pub unverified: usize,
    pub refused_by_budget: usize,
    pub successors_asked_for: usize,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.evictions += other.evictions;
        self.conflicts += other.conflicts;
        self.swept += other.swept;
        self.unverified += other.unverified;
        self.refused_by_budget += other.refused_by_budget;
        self.successors_asked_for += other.successors_asked_for;
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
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
    stage: Stage,
    leads: bool,
}

pub struct State {
    random: fastrand::Rng,
    members: Vec<Member>,
    policy: Arc<Policy>,
    /// What the API server has held, and since when.
    history: Vec<(Instant, Snapshot)>,
    pub leases: BTreeMap<GroupId, Stored>,
    pub versions: u64,
    pub tally: Tally,
}

#[derive(Clone)]
pub struct Sim {
    state: Arc<Mutex<State>>,
    pub began: Instant,
    pub keeps_ledgers: bool,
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
            owner("StatefulSet", self.group.name),
        );
        pod["metadata"]["uid"] = json!(format!("{}-{}", self.key(), self.generation));
        let stage = if self.stage == Stage::Terminating {
            terminating()
        } else {
            ready(self.stage == Stage::Serving)
        };
        serde_json::from_value(with(pod, stage)).unwrap()
    }
}

impl State {
    fn publish(&mut self, change: impl FnOnce(&mut Snapshot)) {
        let mut snapshot = self.history.last().unwrap().1.clone();
        change(&mut snapshot);
        self.history.push((Instant::now(), snapshot));
    }

    fn change(&mut self, index: usize, change: impl FnOnce(&mut Member)) {
        change(&mut self.members[index]);
        let member = self.members[index];
        self.publish(|snapshot| match member.stage {
            Stage::Absent => snapshot.pods.remove(&member.key()),
            _ => snapshot.pods.insert(member.pod()),
        });
    }

    fn serving(&self, group: &Group) -> Vec<usize> {
        let serves = |index: &usize| {
            self.members[*index].group.name == group.name
                && self.members[*index].stage == Stage::Serving
        };
        (0..self.members.len()).filter(serves).collect()
    }

    /// Gives the role to a serving member: after a failure, or as some operators do, once a
    /// standby has left the old pool.
    fn operate(&mut self, group: &'static Group) {
        let mut serving = self.serving(group);
        serving.retain(|index| group.can_lead(self.members[*index].ordinal));
        let leader = serving.iter().copied().find(|index| self.members[*index].leads);
        let has_moved = |index: &usize| self.members[*index].generation > 0;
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

impl Sim {
    pub fn new(seed: u64, keeps_ledgers: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut scene = Scene::new(2 * OLD_NODES);
        (1..=OLD_NODES).for_each(|node| _ = scene.patch(&format!("n{node}"), cordoned()));
        scene.policy(groups::policy());
        let mut members = Vec::new();
        for group in &GROUPS {
            scene.add(workload(
                "StatefulSet",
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
                stage: Stage::Serving,
                leads: ordinal == 0,
            };
            members.extend((0..group.size).map(member));
        }
        let (mut snapshot, mut policy) =
            scene.with_world(|world| (world.snapshot.clone(), world.policy.clone()));
        // In half of the runs, even a pair of replicas is judged by a witness.
        if seed % 2 == 1 {
            policy.large_group = 1;
        }
        let policy = Arc::new(policy);
        members.iter().for_each(|member| snapshot.pods.insert(member.pod()));

        let began = Instant::now();
        let state = State {
            random,
            members,
            policy,
            history: vec![(began, snapshot)],
            leases: BTreeMap::new(),
            versions: 0,
            tally: Tally::default(),
        };
        let sim = Self { state: Arc::new(Mutex::new(state)), began, keeps_ledgers };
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

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub fn below(&self, bound: usize) -> usize {
        self.lock().random.usize(..bound)
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn millis(&self, bound: usize) -> Duration {
        Duration::from_millis(self.below(bound) as u64)
    }

    pub fn tally(&self) -> Tally {
        self.lock().tally.clone()
    }

    /// The cluster as it was `lag` ago.
    pub fn view(&self, lag: Duration) -> View {
        let state = self.lock();
        let (_, snapshot) = state
            .history
            .iter()
            .rfind(|(at, _)| *at + lag <= Instant::now())
            .unwrap_or(&state.history[0]);
        View { snapshot: snapshot.clone(), policy: state.policy.clone() }
    }

    pub fn key(&self, member: usize) -> Key {
        self.lock().members[member].key()
    }

    pub fn generation(&self, member: usize) -> usize {
        self.lock().members[member].generation
    }

    pub fn has_moved(&self, member: usize) -> bool {
        self.generation(member) > 0
    }

    /// Carries out an admitted eviction by name. `admitted` is the generation at admission.
    pub fn delete(&self, index: usize, admitted: usize) -> bool {
        let mut state = self.lock();
        let member = state.members[index];
        // The promise's stated limit: a successor is not Ready before the request that was
        // admitted for its predecessor has ended, or else the request names a UID.
        if member.generation != admitted && member.stage == Stage::Serving {
            return false;
        }
        if matches!(member.stage, Stage::Terminating | Stage::Absent) {
            return true;
        }
        if member.group.name == BUDGETED && member.leads {
            state.tally.refused_by_budget += 1;
            return false;
        }
        state.change(index, |member| member.stage = Stage::Terminating);
        state.tally.evictions += 1;
        let serving = state.serving(member.group).into_iter();
        let serving: Vec<usize> = serving.map(|index| state.members[index].ordinal).collect();
        state.tally.violations +=
            usize::from(member.stage == Stage::Serving && !member.group.is_up(&serving));
        tokio::spawn(self.clone().replace(index));
        true
    }

    async fn replace(self, index: usize) {
        let group = self.lock().members[index].group;
        let generation = self.generation(index) + 1;
        sleep(self.millis(10_000)).await;
        self.lock().change(index, |member| member.stage = Stage::Absent);
        self.lock().operate(group);
        sleep(self.millis(2000)).await;
        let node = OLD_NODES + self.below(OLD_NODES);
        self.lock().change(index, |member| {
            *member = Member { generation, node, stage: Stage::Starting, leads: false, ..*member }
        });
        // Some take longer than a reservation lasts.
        sleep(self.millis(if self.one_in(3) { 90_000 } else { 5000 })).await;
        let mut state = self.lock();
        if (state.members[index].generation, state.members[index].stage)
            == (generation, Stage::Starting)
        {
            state.change(index, |member| member.stage = Stage::Serving);
            state.operate(group);
        }
    }
}
