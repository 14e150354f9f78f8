//! One process of `drainguard drain`: the real step, under a driver that acts on the simulation.

use jiff::SignedDuration;

use super::cluster::Evicted;
use super::mirror::time;
use super::oracle::Fault;
use super::session::Session;
use crate::api::{Finish, Mark, Outcome};
use crate::groups::Abilities;
use crate::model::Autoscaler;
use crate::operators;
use crate::plan::roll::Concern;
use crate::roll::{Action, Answer};
use crate::rules::handover::{Progress, Turn, progress};

pub const DEREGISTER_FOR: SignedDuration = SignedDuration::from_secs(20);
const COMMAND_TAKES: i64 = 4;

/// An action on its way to the API server, or its answer on the way back.
pub struct Flight {
    pub due: i64,
    /// The person whose process asked.
    pub person: usize,
    /// That process has died.
    pub is_orphan: bool,
    pub action: Action,
    pub answer: Option<Answer>,
    /// It is a command, and has begun.
    pub is_running: bool,
}

impl Session {
    /// Carries out the actions that are due, and delivers the answers that are.
    pub fn land(&mut self) {
        for mut flight in std::mem::take(&mut self.flights) {
            if flight.due <= self.cluster.now && flight.answer.is_none() {
                flight.answer = self.perform(&mut flight);
                self.oracle.look(&self.cluster);
                // As the driver does, it waits for the cache to show what it has done.
                if matches!(flight.action, Action::Mark { .. }) {
                    flight.due = self.cluster.now + self.cache_lag as i64;
                }
            }
            match flight.answer.take_if(|_| flight.due <= self.cluster.now) {
                None => self.flights.push(flight),
                Some(answer) => {
                    let run = self.people[flight.person].run.as_mut().filter(|_| !flight.is_orphan);
                    run.into_iter().for_each(|run| {
                        run.answer(flight.action.clone(), answer.clone(), time(self.cluster.now))
                    });
                }
            }
        }
    }

    fn own_machine(&mut self, person: usize, node: &str) -> usize {
        let at = self.cluster.machine_named(node);
        self.oracle.require(self.people[person].machines.contains(&at), Fault::ForeignNode, || {
            node.into()
        });
        at
    }

    /// `None` for a command that has not ended.
    fn perform(&mut self, flight: &mut Flight) -> Option<Answer> {
        let (now, person) = (self.cluster.now, flight.person);
        if let Action::RunCommand { node } = flight.action.clone() {
            let at = self.own_machine(person, &node);
            return self.command(flight, at);
        }
        if self.api_is_down.contains(&now) {
            return Some(Answer::Refused(Concern::wait("the API server cannot be reached")));
        }
        Some(match &flight.action {
            Action::Mark { node, uid, set, unset } => {
                let at = self.own_machine(person, node);
                let own = self.cluster.machines[at].node.as_mut();
                let Some(own) = own.filter(|it| *uid == format!("{node}/{}", it.serial)) else {
                    return Some(Answer::Gone);
                };
                for (mark, is_set) in set.union(unset).map(|mark| (mark, set.contains(mark))) {
                    let autoscaler = if *mark == Mark::NoKarpenter {
                        Autoscaler::Karpenter
                    } else {
                        Autoscaler::Cluster
                    };
                    match mark {
                        Mark::Cordon => own.is_cordoned = is_set,
                        Mark::Intent => own.has_intent = is_set,
                        Mark::Queued => own.is_tainted = is_set,
                        Mark::NoBalancers => own.excluded_since = is_set.then_some(now),
                        Mark::Checkpoint => {}
                        _ if is_set => _ = own.opt_outs.insert(autoscaler.node_opt_out()),
                        _ => _ = own.opt_outs.remove(autoscaler.node_opt_out()),
                    }
                }
                Answer::Done
            }
            Action::Evict { uid, .. } | Action::Nudge { uid, .. } => {
                let serial = uid.parse().unwrap();
                let pod = self
                    .cluster
                    .pods
                    .iter()
                    .find(|it| it.serial == serial && it.stopped.is_none())
                    .cloned();
                match self.cluster.evict(serial) {
                    Evicted::Missing => Answer::Gone,
                    Evicted::ByNoMeans => Answer::Refused(Concern::wait("its budget")),
                    Evicted::Yes => {
                        pod.iter().for_each(|pod| self.oracle.evicting(&self.cluster, pod));
                        Answer::Done
                    }
                }
            }
            Action::Look { node } => {
                let (at, known) = (self.cluster.machine_named(node), self.cache().pods_on(node));
                let mut there = self.cluster.pods.iter().filter(|pod| pod.machine == Some(at));
                match there.all(|pod| known.iter().any(|it| it.uid.is(&pod.serial.to_string()))) {
                    true => Answer::Done,
                    false => Answer::Refused(Concern::wait("a pod that is new")),
                }
            }
            Action::Delete { node, .. } => {
                let at = self.own_machine(person, node);
                self.oracle.stepping(&self.cluster, at, DEREGISTER_FOR.as_secs());
                self.cluster.destroy(at);
                self.cluster.delete_node(at);
                Answer::Done
            }
            Action::HandOver { attempt, .. } => {
                let world = operators::world(self.cache(), &self.policy, time(now));
                let stamp = Some(attempt.started.to_string());
                let app = self
                    .cluster
                    .apps
                    .iter()
                    .position(|it| attempt.pod.name.starts_with(&format!("{}-", it.name)))?;
                let own = &self.cluster.apps[app];
                let is_rolling = self
                    .cluster
                    .pods_of(app)
                    .any(|it| it.revision < own.revision && it.stopped.is_none());
                Answer::Turn(match progress(world, attempt, Abilities::ALL) {
                    Progress::TimedOut(why) => Turn::Ended(Outcome::HandoverFailed, why),
                    Progress::Unwanted(why) => Turn::Ended(Outcome::Uncordoned, why.into()),
                    Progress::Wanted if own.stamp != stamp && !is_rolling => {
                        self.oracle.restarting(
                            &self.cluster,
                            app,
                            self.cluster.machine_named(&attempt.node),
                        );
                        let own = &mut self.cluster.apps[app];
                        (own.stamp, own.revision) = (stamp, own.revision + 1);
                        Turn::Asked("restarted".into())
                    }
                    _ => Turn::Unchanged,
                })
            }
            _ => Answer::Done,
        })
    }

    fn command(&mut self, flight: &mut Flight, at: usize) -> Option<Answer> {
        let (now, person) = (self.cluster.now, &mut self.people[flight.person]);
        let name = || self.cluster.machines[at].name.clone();
        if !std::mem::replace(&mut flight.is_running, true) {
            self.oracle.stepping(&self.cluster, at, DEREGISTER_FOR.as_secs());
            self.oracle.require(person.running.insert(at), Fault::SecondStep, name);
            person.tried.insert(at);
            self.oracle.require(
                person.has_done_one || person.tried.len() == 1,
                Fault::FirstNodeNotAlone,
                name,
            );
            flight.due = now + COMMAND_TAKES;
            return None;
        }
        person.running.remove(&at);
        let (finish, machine) = (person.command.finish, &mut self.cluster.machines[at]);
        if machine.failures > 0 {
            machine.failures -= 1;
            return Some(Answer::Refused(Concern::wait("the command failed")));
        }
        match finish {
            Finish::Reboot => machine.goes_down_at = Some(now + machine.shutdown),
            Finish::Delete => self.cluster.destroy(at),
            Finish::Cordon => {}
        }
        self.oracle.stepped(&self.cluster, at);
        Some(Answer::Done)
    }
}
