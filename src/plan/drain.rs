//! Plays a drain through on a copy of the snapshot, as kubectl would carry it out: it asks for all
//! the pods of a node at once, retries those that are refused, and does not wait for successors.

use jiff::Timestamp;

use super::{Fate, PodPlan};
use crate::api::{Finding, Outlook, Reason, Trait};
use crate::groups::{Caller, Case, Eviction, Memory, World, groups_of, is_overdue};
use crate::model::{Key, Name, OwnerKind, Pod, Taint};
use crate::placement::{Draft, successor};
use crate::rules::{Decision, Verdict, judge_eviction, termination};

/// In steps, of one try beside its searches and its listing of groups.
const TRY: usize = 200;

pub struct Plan<'a> {
    world: World<'a>,
    pub(super) draft: Draft<'a>,
    /// Successors that have a node, and are not Ready yet.
    starting: Vec<Key>,
    memory: Memory,
    caller: &'a Caller,
}

/// A pod that has not gone yet.
struct Waiting {
    plan: PodPlan,
    /// What it was told when it was last denied.
    denial: Decision,
}

impl<'a> Plan<'a> {
    pub fn new(world: World<'a>, caller: &'a Caller) -> Self {
        let (draft, memory) = (world.draft(), world.memory.clone());
        Self { world, draft, starting: Vec::new(), memory, caller }
    }

    pub(super) fn world(&self) -> World<'_> {
        World { snapshot: &self.draft, memory: &self.memory, ..self.world }
    }

    pub fn cordon(&mut self, name: &Name) {
        // An autoscaler's drain has no cordon, and operators tell the two apart.
        match self.draft.node(name).is_some_and(|node| node.is_scaling_down()) {
            true => self.draft.change_node(name, |node| node.add_taint(Taint::CORDON)),
            false => self.draft.cordon(name),
        }
    }

    /// The pods in the order of eviction. A later call goes on from where this one ended. It stops
    /// early at the world's limit on work.
    pub fn drain(&mut self, node: &Name) -> Vec<PodPlan> {
        self.cordon(node);
        let pods = self.draft.pods_on(node).into_iter();
        let (staying, mut waiting): (Vec<Waiting>, Vec<Waiting>) =
            pods.map(|pod| self.first_look(pod)).partition(|it| it.plan.fate == Fate::Stays);
        let mut done = Vec::new();
        while !waiting.is_empty() && self.world.work.spend(TRY * waiting.len()).is_ok() {
            let before = done.len();
            for pod in std::mem::take(&mut waiting) {
                match self.attempt(pod) {
                    Ok(plan) => done.push(plan),
                    Err(pod) => waiting.push(*pod),
                }
            }
            if !waiting.is_empty() {
                self.draft.detach(node);
            }
            if done.len() > before || self.start_successors() {
                continue;
            }
            waiting.iter_mut().for_each(|pod| pod.plan.is_held = true);
            if self.recover_siblings(&waiting) || self.end_delays_for_work(&waiting) {
                continue;
            }
            // What is left is out of the plan's sight, so the findings are taken at their word.
            let clears =
                |pod: &Waiting| pod.denial.deciding().all(|it| it.outlook == Outlook::Wait);
            let Some(at) = waiting.iter().position(clears) else { break };
            let Waiting { plan, denial } = waiting.remove(at);
            let findings = [denial.findings, denial.later].concat();
            done.push(self.evict(PodPlan { fate: Fate::GoesLater, findings, ..plan }));
        }
        let blocked = waiting.into_iter().map(|Waiting { plan, denial }| PodPlan {
            fate: Fate::Blocked,
            findings: denial.findings,
            ..plan
        });
        done.into_iter().chain(blocked).chain(staying.into_iter().map(|it| it.plan)).collect()
    }

    /// A guarded pod may be denied at first, and yet pass once the pods before it have been asked.
    fn first_look(&self, pod: &Pod) -> Waiting {
        let fate = if pod.stays_on_node { Fate::Stays } else { Fate::Goes };
        let is_guarded = fate == Fate::Goes && !groups_of(self.world(), pod).is_empty();
        let denial = is_guarded.then(|| self.judge(pod)).filter(|it| it.verdict() == Verdict::Deny);
        let (pod, findings) = (pod.key.clone(), Vec::new());
        let plan = PodPlan { pod, fate, findings, is_held: false, room_on: None };
        Waiting { plan, denial: denial.unwrap_or_default() }
    }

    /// What drainguard and then the API server would answer, or else what the drain waits for.
    fn judge(&self, pod: &Pod) -> Decision {
        if let Some(stuck) = termination::judge(self.world(), pod) {
            return Decision { findings: vec![stuck], ..Decision::default() };
        }
        judge_eviction(self.world(), &Eviction::dry_run(&pod.key, self.caller)).with_refusal()
    }

    fn attempt(&mut self, Waiting { plan, denial }: Waiting) -> Result<PodPlan, Box<Waiting>> {
        let Some(pod) = self.draft.pods.get(&plan.pod) else { return Ok(plan) };
        let decision = self.judge(pod);
        let is_handed_over = decision.deciding().any(|it| it.reason.is(Trait::Handover))
            && decision.deciding().all(|it| it.outlook == Outlook::Wait);
        let held = |fate, findings| PodPlan { fate, findings, is_held: true, ..plan.clone() };
        Ok(match decision.verdict() {
            Verdict::Skip => held(Fate::Skipped, decision.findings),
            Verdict::Deny if is_handed_over => {
                self.evict(held(Fate::HandedOver, decision.findings))
            }
            Verdict::Deny => return Err(Box::new(Waiting { plan, denial: decision })),
            Verdict::Allow => {
                let fate = if denial.findings.is_empty() { Fate::Goes } else { Fate::GoesLater };
                let waited = denial.deciding().filter(|it| it.outlook == Outlook::Wait).cloned();
                let findings = waited.chain(decision.findings).collect();
                self.evict(PodPlan { fate, findings, ..plan })
            }
        })
    }

    fn evict(&mut self, plan: PodPlan) -> PodPlan {
        let world = self.world();
        let Some(pod) = world.snapshot.pods.get(&plan.pod).cloned() else { return plan };
        // The successor of a pod that is terminating exists already, unless it must take its name.
        let is_replaced = pod.owner.is_some()
            && !pod.is_finished()
            && (!pod.is_terminating() || pod.is_owned_by(OwnerKind::StatefulSet));
        if !is_replaced {
            self.draft.remove(&pod.key);
            return plan;
        }
        let by_operator = Case::consider(world, self.caller, &pod, |case| {
            world.operators_of(case.profile).next()?;
            case.groups().into_iter().find_map(|group| group.successor)
        });
        let template = by_operator.unwrap_or_else(|| successor(world.snapshot, &pod));
        // A pod that is broken on a sound node stays broken on the next.
        let is_on_sound_node = world.snapshot.node_of(&pod).is_some_and(|node| node.ready);
        let broken_since = pod.down_since().filter(|_| is_overdue(world, &pod) && is_on_sound_node);
        let room_on = self.draft.replace(&pod, &template, broken_since.unwrap_or(self.world.now));
        if room_on.is_some() && broken_since.is_none() {
            self.starting.push(pod.key);
        }
        PodPlan { room_on, ..plan }
    }

    /// Lets every successor turn Ready. `false` if none was starting.
    fn start_successors(&mut self) -> bool {
        let starting = std::mem::take(&mut self.starting);
        starting.iter().for_each(|key| _ = self.draft.start(key));
        !starting.is_empty()
    }

    /// Lets the siblings that these pods wait for come up, unless they are broken. `false` if none does.
    fn recover_siblings(&mut self, waiting: &[Waiting]) -> bool {
        let world = self.world();
        let is_on_its_way = |it: &&Pod| it.is_active() && !it.is_ready() && !is_overdue(world, it);
        let mut down: Vec<Key> = Vec::new();
        for pod in waiting.iter().filter_map(|it| world.snapshot.pods.get(&it.plan.pod)) {
            let (namespace, owner) = (&pod.key.namespace, world.snapshot.top_owner(pod));
            let replicas =
                owner.iter().flat_map(|it| world.snapshot.replicas_under(namespace, it, false));
            down.extend(replicas.filter(is_on_its_way).map(|pod| pod.key.clone()));
            Case::consider(world, self.caller, pod, |case| {
                let members = case.groups().into_iter().flat_map(|group| group.pods);
                down.extend(members.filter(|it| is_on_its_way(it)).map(|pod| pod.key.clone()));
                Some(())
            });
        }
        _ = world.work.spend(down.len());
        down.sort_unstable();
        down.dedup();
        down.iter().filter(|key| self.draft.start(key)).count() > 0
    }

    /// Nothing says that a pod which opted out of autoscaling will finish, so its delay runs out.
    fn end_delays_for_work(&mut self, waiting: &[Waiting]) -> bool {
        let is_for_work = |it: &Finding| it.is_delay() && it.reason == Reason::WorkLost;
        let delayed = waiting.iter().filter(|pod| pod.denial.deciding().any(is_for_work));
        let pods = delayed.filter_map(|it| self.draft.pods.get(&it.plan.pod));
        pods.map(|pod| self.memory.delay(pod, Timestamp::MIN)).count() > 0
    }
}
