//! Plays a drain through on a copy of the snapshot, as kubectl would carry it out: it asks for all
//! the pods of a node at once, retries those that are refused, and does not wait for successors.

mod controllers;
mod step;
#[cfg(test)]
mod tests;

pub use step::{Fate, Forecast, Step};

use self::controllers::Controllers;
use super::placement::{Search, successor};
use super::rules::{budget, termination};
use super::{
    Caller, Case, Disruption, Eviction, Finding, Memory, Verdict, Via, World, groups_of,
    judge_eviction,
};
use crate::api::{Effect, Outlook, Reason};
use crate::model::{Key, Name, Node, OwnerKind, Pod, Taint};

pub struct Plan<'a> {
    world: World<'a>,
    cluster: Controllers,
    memory: Memory,
    caller: &'a Caller,
}

/// A pod that has not gone yet.
struct Waiting {
    step: Step,
    /// What it was told when it was last refused.
    refusal: Vec<Finding>,
}

impl Waiting {
    fn denials(&self) -> impl Iterator<Item = &Finding> {
        self.refusal.iter().filter(|finding| finding.effect == Effect::Denied)
    }
}

impl<'a> Plan<'a> {
    pub fn new(world: World<'a>, caller: &'a Caller) -> Self {
        let cluster = Controllers::new(world.snapshot.clone());
        Self { world, cluster, memory: world.memory.clone(), caller }
    }

    pub(super) fn world(&self) -> World<'_> {
        let Controllers { snapshot, shortcuts, .. } = &self.cluster;
        World { snapshot, memory: &self.memory, shortcuts: Some(shortcuts), ..self.world }
    }

    pub fn cordon(&mut self, name: &Name) {
        let nodes = &mut self.cluster.snapshot.nodes;
        let Some(node) = nodes.find("", name).filter(|it| !it.taints.contains(&Taint::CORDON))
        else {
            return;
        };
        let taints = node.taints.iter().cloned().chain([Taint::CORDON]).collect();
        // An autoscaler's drain has no cordon, and operators tell the two apart.
        let cordoned = node.cordoned || !node.is_scaling_down();
        nodes.insert(Node { cordoned, taints, ..node.clone() });
        self.cluster.shortcuts.forget_failures();
    }

    /// The steps in the order of eviction. A later call goes on from where this one ended.
    pub fn drain(&mut self, node: &Name) -> Vec<Step> {
        self.cordon(node);
        let pods = self.cluster.snapshot.pods_on(node).into_iter();
        let (staying, mut waiting): (Vec<Waiting>, Vec<Waiting>) =
            pods.map(|pod| self.first_look(pod)).partition(|it| it.step.fate == Fate::Stays);

        let mut done = Vec::new();
        while !waiting.is_empty() {
            let before = done.len();
            for pod in std::mem::take(&mut waiting) {
                match self.attempt(pod) {
                    Ok(step) => done.push(step),
                    Err(pod) => waiting.push(*pod),
                }
            }
            if done.len() > before || self.cluster.finish_starting() {
                continue;
            }
            waiting.iter_mut().for_each(|pod| pod.step.is_held = true);
            if self.recover_siblings(&waiting) || self.end_delays_for_work(&waiting) {
                continue;
            }
            // What is left is out of the plan's sight, so the findings are taken at their word.
            let clears = |pod: &Waiting| pod.denials().all(|it| it.outlook == Outlook::Wait);
            let Some(at) = waiting.iter().position(clears) else { break };
            let Waiting { step, refusal } = waiting.remove(at);
            done.push(self.evict(Step { fate: Fate::GoesLater, findings: refusal, ..step }));
        }
        waiting.iter().for_each(|pod| self.remember_lack_of_nodes(pod));
        let blocked = waiting.into_iter().map(|Waiting { step, refusal }| Step {
            fate: Fate::Blocked,
            findings: refusal,
            ..step
        });
        done.into_iter().chain(blocked).chain(staying.into_iter().map(|it| it.step)).collect()
    }

    /// A guarded pod may be refused at first, and yet pass once the pods before it have been asked.
    fn first_look(&self, pod: &Pod) -> Waiting {
        let fate = if pod.stays_on_node { Fate::Stays } else { Fate::Goes };
        let is_guarded = fate == Fate::Goes && !groups_of(self.world(), pod).is_empty();
        let refusal = is_guarded.then(|| self.judge(pod)).filter(|it| it.0 == Verdict::Deny);
        Waiting {
            step: Step {
                pod: pod.key.clone(),
                fate,
                findings: Vec::new(),
                is_held: false,
                room_on: None,
            },
            refusal: refusal.map(|(_, findings)| findings).unwrap_or_default(),
        }
    }

    /// What drainguard and then the API server would answer, or else what the drain waits for.
    fn judge(&self, pod: &Pod) -> (Verdict, Vec<Finding>) {
        if let Some(stuck) = termination::judge(self.world(), pod) {
            return (Verdict::Deny, vec![stuck]);
        }
        let (key, caller) = (pod.key.clone(), self.caller.clone());
        let mut decision = judge_eviction(
            self.world(),
            &Eviction { pod: key, via: Via::Evict, uid: None, caller, dry_run: true },
        );
        // The API server applies a budget whatever drainguard's mode or an override says.
        let is_budget = |finding: &Finding| finding.reason == Reason::BudgetExhausted;
        if !decision.findings.iter().any(|finding| is_budget(finding) && finding.blocks()) {
            let refusal = self.with_case(pod, |case| {
                let has_budget = !case.world.snapshot.budgets_of(pod).is_empty();
                has_budget
                    .then(|| budget::judge(case, case.groups().first(), &decision.findings))?
            });
            decision.findings.retain(|finding| !is_budget(finding));
            decision.findings.extend(refusal);
        }
        (decision.verdict(), decision.findings)
    }

    fn attempt(&mut self, Waiting { step, refusal }: Waiting) -> Result<Step, Box<Waiting>> {
        let Some(pod) = self.cluster.snapshot.pods.get(&step.pod) else { return Ok(step) };
        let (verdict, findings) = self.judge(pod);
        let mut denials = findings.iter().filter(|finding| finding.effect == Effect::Denied);
        let is_handed_over = denials.clone().any(|denial| denial.reason.is_handover())
            && denials.all(|denial| denial.outlook == Outlook::Wait);
        Ok(match verdict {
            Verdict::Skip => Step { fate: Fate::Skipped, findings, is_held: true, ..step },
            Verdict::Deny if is_handed_over => {
                self.evict(Step { fate: Fate::HandedOver, findings, is_held: true, ..step })
            }
            Verdict::Deny => return Err(Box::new(Waiting { step, refusal: findings })),
            Verdict::Allow => {
                let fate = if refusal.is_empty() { Fate::Goes } else { Fate::GoesLater };
                let waited =
                    refusal.into_iter().filter(|it| it.blocks() && it.outlook == Outlook::Wait);
                self.evict(Step { fate, findings: waited.chain(findings).collect(), ..step })
            }
        })
    }

    fn with_case<T>(&self, pod: &Pod, look: impl FnOnce(&Case) -> Option<T>) -> Option<T> {
        let disruption = Disruption::eviction(&pod.key, self.caller);
        look(&Case::new(self.world(), &disruption, pod)?)
    }

    fn evict(&mut self, step: Step) -> Step {
        let snapshot = &self.cluster.snapshot;
        let Some(pod) = snapshot.pods.get(&step.pod) else { return step };
        // The successor of a pod that is terminating exists already, unless it must take its name.
        let is_replaced = pod.owner.is_some()
            && !pod.is_finished()
            && (!pod.is_terminating() || pod.is_owned_by(OwnerKind::StatefulSet));
        let by_operator = |case: &Case| {
            case.profile?.operators.iter().find_map(|it| it.successor(case, &step.findings))
        };
        let template = is_replaced
            .then(|| self.with_case(pod, by_operator).unwrap_or_else(|| successor(snapshot, pod)));
        let room_on = self.cluster.replace(self.world, pod.clone(), template);
        Step { room_on, ..step }
    }

    /// Notes that no node takes this pod's successor, so that its siblings need not search again.
    fn remember_lack_of_nodes(&mut self, blocked: &Waiting) {
        let Controllers { snapshot, shortcuts, .. } = &mut self.cluster;
        if blocked.denials().any(|denial| denial.reason == Reason::NowhereToGo)
            && let Some(pod) = snapshot.pods.get(&blocked.step.pod)
        {
            let template = successor(snapshot, pod);
            let search = Search::new(snapshot, &pod.key.namespace, &template);
            shortcuts.learn_failure(search.without([pod]).closing(pod.node_name()));
        }
    }

    /// Lets the siblings that these pods wait for come up. `false` if none does.
    fn recover_siblings(&mut self, waiting: &[Waiting]) -> bool {
        let snapshot = &self.cluster.snapshot;
        let mut down: Vec<Key> = Vec::new();
        for pod in waiting.iter().filter_map(|it| snapshot.pods.get(&it.step.pod)) {
            let (namespace, owner) = (&pod.key.namespace, snapshot.top_owner(pod));
            let replicas = owner.iter().flat_map(|owner| snapshot.pods_under(namespace, owner));
            let members = self.with_case(pod, |case| {
                let pods = case.groups().into_iter().flat_map(|group| group.pods);
                Some(
                    pods.filter(|pod| !pod.is_ready())
                        .map(|pod| pod.key.clone())
                        .collect::<Vec<_>>(),
                )
            });
            down.extend(replicas.filter(|pod| !pod.is_ready()).map(|pod| pod.key.clone()));
            down.extend(members.into_iter().flatten());
        }
        down.sort_unstable();
        down.dedup();
        down.iter().filter(|key| self.cluster.recover(self.world, key)).count() > 0
    }

    /// Nothing says that a marked pod will finish, so the plan lets the patience run out.
    fn end_delays_for_work(&mut self, waiting: &[Waiting]) -> bool {
        let is_for_work = |it: &Finding| it.is_delay() && it.reason == Reason::WorkLost;
        let delayed = waiting.iter().filter(|pod| pod.denials().any(is_for_work));
        let pods = delayed.filter_map(|it| self.cluster.snapshot.pods.get(&it.step.pod));
        pods.map(|pod| self.memory.delay(pod, jiff::Timestamp::MIN)).count() > 0
    }
}
