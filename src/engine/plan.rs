//! Plays a whole drain through on a copy of the snapshot, pod by pod, in an order that works.
//! Each pod that goes is replaced where its successor fits, and so uses up that room.

#[cfg(test)]
mod tests;

use serde::Serialize;

use super::placement::{Search, successor};
use super::rules::budget;
use super::{
    Caller, Case, Decision, Disruption, Eviction, Finding, Verdict, World, groups_of,
    judge_eviction,
};
use crate::api::{Effect, Reason};
use crate::model::{Key, Name, Node, Phase, Pod, Shared, Taint};
use crate::store::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Goes,
    /// Denied at first, and allowed once the pods before it have moved.
    GoesLater,
    /// Denied until a hand-over has moved its work.
    HandedOver,
    Skipped,
    Blocked,
    /// A DaemonSet or mirror pod, which no drain evicts.
    Stays,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub pod: Key,
    pub fate: Fate,
    pub findings: Vec<Finding>,
    /// A node that could take its successor. The scheduler may well choose another.
    pub room_on: Option<Name>,
}

pub struct Plan<'a> {
    world: World<'a>,
    snapshot: Snapshot,
    caller: &'a Caller,
    guarded_only: bool,
}

impl<'a> Plan<'a> {
    pub fn new(world: World<'a>, caller: &'a Caller) -> Self {
        Self { world, snapshot: world.snapshot.clone(), caller, guarded_only: false }
    }

    /// Leaves out the pods that drainguard never denies.
    pub fn guarded_only(self) -> Self {
        Self { guarded_only: true, ..self }
    }

    fn world(&self) -> World<'_> {
        World { snapshot: &self.snapshot, ..self.world }
    }

    pub fn cordon(&mut self, name: &Name) {
        let Some(node) =
            self.snapshot.node(name).filter(|node| !node.taints.contains(&Taint::CORDON))
        else {
            return;
        };
        let taints = node.taints.iter().cloned().chain([Taint::CORDON]).collect();
        // An autoscaler's drain has no cordon, and operators tell the two apart.
        let cordoned = node.cordoned || !node.is_scaling_down();
        self.snapshot.nodes.insert(Node { cordoned, taints, ..node.clone() });
    }

    /// The steps in the order of eviction. A later call goes on from where this one ended.
    pub fn drain(&mut self, node: &Name) -> Vec<Step> {
        self.cordon(node);
        let mut pods = self.snapshot.pods_on(node);
        pods.retain(|pod| !self.guarded_only || !groups_of(self.world(), pod).is_empty());
        // A drain asks for all pods at once, before any of them has moved.
        let is_denied_at_first = |pod: &Pod| {
            !groups_of(self.world(), pod).is_empty()
                && self.judge(&pod.key).verdict() == Verdict::Deny
        };
        let step = |pod: &&Pod| Step {
            pod: pod.key.clone(),
            fate: if pod.stays_on_node {
                Fate::Stays
            } else if is_denied_at_first(pod) {
                Fate::Blocked
            } else {
                Fate::Goes
            },
            findings: Vec::new(),
            room_on: None,
        };
        let (staying, mut waiting): (Vec<Step>, Vec<Step>) =
            pods.iter().map(step).partition(|step| step.fate == Fate::Stays);

        let mut done = Vec::new();
        loop {
            let before = done.len();
            for mut step in std::mem::take(&mut waiting) {
                self.attempt(&mut step);
                if step.fate == Fate::Blocked { waiting.push(step) } else { done.push(step) }
            }
            if waiting.is_empty() || done.len() == before {
                return done.into_iter().chain(waiting).chain(staying).collect();
            }
        }
    }

    fn judge(&self, pod: &Key) -> Decision {
        let caller = self.caller.clone();
        judge_eviction(
            self.world(),
            &Eviction { pod: pod.clone(), uid: None, caller, dry_run: true },
        )
    }

    fn attempt(&mut self, step: &mut Step) {
        let mut decision = self.judge(&step.pod);
        let denies = |findings: &[Finding], is: fn(Reason) -> bool| {
            findings.iter().any(|finding| finding.effect == Effect::Denied && is(finding.reason))
        };
        if !denies(&decision.findings, |reason| reason == Reason::BudgetExhausted)
            && let Some(refusal) = self.budget_refusal(&step.pod)
        {
            decision.findings.retain(|finding| finding.reason != Reason::BudgetExhausted);
            decision.findings.push(refusal);
        }
        let handed_over = denies(&decision.findings, Reason::is_handover);
        step.fate = match decision.verdict() {
            Verdict::Skip => Fate::Skipped,
            Verdict::Deny if handed_over => Fate::HandedOver,
            Verdict::Deny => Fate::Blocked,
            Verdict::Allow if step.fate == Fate::Blocked => Fate::GoesLater,
            Verdict::Allow => Fate::Goes,
        };
        step.findings = decision.findings;
        if !matches!(step.fate, Fate::Skipped | Fate::Blocked) {
            step.room_on = self.replace(&step.pod, &step.findings);
        }
    }

    fn with_case<T>(&self, key: &Key, look: impl FnOnce(&Case) -> Option<T>) -> Option<T> {
        let disruption = Disruption::eviction(key, self.caller);
        look(&Case::new(self.world(), &disruption, self.snapshot.pods.get(key)?)?)
    }

    /// The API server applies a budget to any pod, whatever drainguard answers.
    fn budget_refusal(&self, key: &Key) -> Option<Finding> {
        self.with_case(key, |case| {
            let has_budget = !self.snapshot.budgets_of(case.pod).is_empty();
            has_budget.then(|| budget::judge(case, case.groups().first(), &[]))?
        })
    }

    /// The successor inherits the pod's role and health: once it has caught up, the group is as
    /// strong as before, whichever member then leads.
    fn replace(&mut self, key: &Key, findings: &[Finding]) -> Option<Name> {
        let pod = self.snapshot.pods.get(key)?.clone();
        let by_operator = self.with_case(key, |case| {
            case.profile?.operators.iter().find_map(|operator| operator.successor(case, findings))
        });
        let template = by_operator.unwrap_or_else(|| successor(&self.snapshot, &pod));
        if !pod.is_active() || pod.owner.is_none() {
            self.snapshot.pods.remove(key);
        }
        if !pod.is_active() {
            return None;
        }
        let search = Search::new(&self.snapshot, &key.namespace, &template)
            .without(self.snapshot.pods.get(key))
            .closing(pod.node_name());
        let node = pod.owner.as_ref().and_then(|_| search.run().found.ok());
        if node.is_none() && pod.is_ready() {
            for mut budget in
                self.snapshot.budgets_of(&pod).into_iter().cloned().collect::<Vec<_>>()
            {
                (budget.allowed, budget.healthy) = (budget.allowed - 1, budget.healthy - 1);
                self.snapshot.budgets.insert(budget);
            }
        }
        if pod.owner.is_some() {
            self.snapshot.pods.insert(Pod {
                node: node.clone().map(Shared::new),
                phase: if node.is_some() { pod.phase } else { Phase::Pending },
                ready_since: pod.ready_since.filter(|_| node.is_some()),
                spec: template.spec,
                override_annotation: None,
                ..pod
            });
        }
        node
    }
}
