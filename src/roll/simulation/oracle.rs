//! Knows what is really up, and notes each broken rule. It uses nothing of the engine.

use std::collections::{BTreeMap, BTreeSet};

use super::cluster::Cluster;
use super::layout::{Kind, Pod};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    UnacceptedOutage,
    MoreOutagesThanPlanned,
    UntrueReport,
    NotBack,
    FirstNodeNotAlone,
    BadPatchSpread,
    ForeignNode,
    SecondStep,
    StepUnderPods,
    StepUnderVolume,
    StepUnderBalancer,
    StepUnderAutoscaler,
    SeveralZones,
    WaitWithoutEnd,
    SecondEviction,
    SecondRestart,
    JobLost,
    DataLost,
    LeftBehind,
    NeedlessStop,
    NoEnd,
}

#[derive(Default)]
pub struct Oracle {
    pub faults: Vec<(Fault, String)>,
    /// How often each app has gone down.
    pub outages: BTreeMap<String, usize>,
    down: BTreeSet<usize>,
    /// The apps whose downtime a person has accepted, and how often at most.
    pub accepted: BTreeMap<String, Option<usize>>,
    /// The apps that have lost a pod to something other than a roll.
    pub struck: BTreeSet<usize>,
    /// The apps with a pod that ran while it showed as not Ready.
    pub blurred: BTreeSet<usize>,
    /// By machine: the commands that have succeeded, and those that a person has asked for again.
    pub steps: BTreeMap<usize, usize>,
    pub reruns: BTreeMap<usize, usize>,
    evicted: BTreeSet<(usize, usize, usize)>,
    restarted: BTreeSet<(usize, usize)>,
}

impl Oracle {
    pub fn require(&mut self, holds: bool, fault: Fault, what: impl FnOnce() -> String) {
        if !holds {
            self.faults.push((fault, what()));
        }
    }

    pub fn look(&mut self, cluster: &Cluster) {
        for (at, app) in cluster.apps.iter().enumerate() {
            let is_reached = |pod: &Pod| {
                let node = pod.machine.and_then(|it| cluster.machines[it].node.as_ref());
                !app.is_balanced || node.is_some_and(|node| node.excluded_since.is_none())
            };
            let up = || cluster.pods_of(at).filter(|pod| cluster.runs(pod));
            if up().count() >= app.floor() && (app.floor() == 0 || up().any(is_reached)) {
                self.down.remove(&at);
            } else if self.down.insert(at) && !self.struck.contains(&at) {
                let times = self.outages.entry(app.name.clone()).or_default();
                *times += 1;
                let (times, what) = (*times, || format!("{} at {}", app.name, cluster.now));
                match self.accepted.get(&app.name).copied() {
                    Some(most) => self.require(
                        most.is_none_or(|it| times <= it),
                        Fault::MoreOutagesThanPlanned,
                        what,
                    ),
                    None => self.require(false, Fault::UnacceptedOutage, what),
                }
            }
        }
        for (volume, copies) in cluster.copies.iter().enumerate() {
            let is_kept = copies.iter().any(|it| !cluster.machines[*it].is_destroyed);
            let is_known = self.faults.iter().any(|it| it.0 == Fault::DataLost);
            self.require(is_kept || is_known, Fault::DataLost, || format!("volume {volume}"));
        }
    }

    pub fn evicting(&mut self, cluster: &Cluster, pod: &Pod) {
        let (app, machine) = (&cluster.apps[pod.app], pod.machine.unwrap());
        let what = || format!("{} on {}", app.name, cluster.machines[machine].name);
        let is_alive = cluster.machines[machine].off_since.is_none();
        let is_accepted = self.accepted.contains_key(&app.name) && !app.is_protected;
        self.require(app.kind != Kind::Job || is_accepted || !is_alive, Fault::JobLost, what);
        let is_new = self.evicted.insert((pod.app, pod.ordinal, machine));
        let may_repeat = app.kind != Kind::StatefulSet || self.reruns.contains_key(&machine);
        self.require(is_new || may_repeat, Fault::SecondEviction, what);
    }

    pub fn restarting(&mut self, cluster: &Cluster, app: usize, machine: usize) {
        let is_new = self.restarted.insert((app, machine)) || self.reruns.contains_key(&machine);
        self.require(is_new, Fault::SecondRestart, || cluster.apps[app].name.clone());
    }

    /// A command begins on the machine, or its Node is deleted.
    pub fn stepping(&mut self, cluster: &Cluster, at: usize, deregister_for: i64) {
        let (machine, name) =
            (&cluster.machines[at], || format!("{} at {}", cluster.machines[at].name, cluster.now));
        let Some(node) = machine.node.as_ref().filter(|_| machine.off_since.is_none()) else {
            return;
        };
        let may_stay =
            |pod: &Pod| cluster.apps[pod.app].stays() || cluster.apps[pod.app].tolerates_all;
        let is_empty = cluster.pods.iter().all(|pod| pod.machine != Some(at) || may_stay(pod));
        self.require(is_empty && node.is_cordoned, Fault::StepUnderPods, name);
        let is_detached = cluster
            .attachments
            .iter()
            .all(|it| it.machine != at || cluster.apps[it.app].tolerates_all);
        self.require(is_detached, Fault::StepUnderVolume, name);
        self.require(node.opt_outs.len() == 2, Fault::StepUnderAutoscaler, name);
        let has_left =
            node.excluded_since.is_some_and(|since| cluster.now - since >= deregister_for);
        let is_excused = cluster.apps.iter().all(|it| !it.is_balanced)
            || cluster.apps.iter().any(|it| it.is_balanced && self.accepted.contains_key(&it.name));
        self.require(has_left || is_excused, Fault::StepUnderBalancer, name);
    }

    pub fn stepped(&mut self, cluster: &Cluster, at: usize) {
        let steps = self.steps.entry(at).or_default();
        *steps += 1;
        let is_wanted = *steps <= 1 + self.reruns.get(&at).unwrap_or(&0);
        self.require(is_wanted, Fault::SecondStep, || cluster.machines[at].name.clone());
    }

    /// A roll says that the machine is back from its reboot.
    pub fn back(&mut self, cluster: &Cluster, at: usize) {
        let machine = &cluster.machines[at];
        let residents =
            cluster.apps.iter().enumerate().filter(|(_, it)| it.stays() && it.homes.contains(&at));
        let mut residents =
            residents.filter(|(app, _)| !self.struck.contains(app) && !self.blurred.contains(app));
        let is_up =
            |app| cluster.pods_of(app).any(|pod| pod.machine == Some(at) && cluster.runs(pod));
        let is_back = machine.is_patched && residents.all(|(app, _)| is_up(app));
        self.require(is_back, Fault::NotBack, || format!("{} at {}", machine.name, cluster.now));
    }
}
