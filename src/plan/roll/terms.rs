//! What the person who runs a roll has agreed to, and what each finding means by that.

use std::collections::BTreeSet;

use super::{Concern, Impact, WorkloadId};
use crate::api::{Effect, Finding, Finish, Outlook, Reason, Trait};
use crate::groups::{Abilities, Caller, Case, World, serving};
use crate::model::Pod;
use crate::plan::kubectl::Flag;
use crate::plan::{Fate, PodPlan};
use crate::rules::Decision;
use crate::rules::availability::{comes_back, work_lost};
use crate::store::Snapshot;

#[derive(Clone, Copy, Debug, Default)]
pub struct Consent {
    pub downtime: bool,
    pub ownerless_pods: bool,
    pub empty_dirs: bool,
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub finish: Finish,
    pub consent: Consent,
    pub caller: Caller,
    /// What the plan said would go down. A run takes nothing else down.
    pub accepted: BTreeSet<WorkloadId>,
}

impl Terms {
    pub fn new(finish: Finish, consent: Consent, caller: Caller) -> Self {
        let caller = Caller { can: Abilities::ALL, ..caller };
        Self { finish, consent, caller, accepted: BTreeSet::new() }
    }

    fn is_loss(&self, pod: &Pod, finding: &Finding) -> bool {
        !finding.blocks()
            && match finding.reason {
                // --force is the consent for that.
                Reason::WorkLost => pod.owner.is_some(),
                Reason::NowhereToGo => pod.owner.is_some() && self.finish != Finish::Reboot,
                _ => finding.means_downtime(),
            }
    }

    /// What kubectl would not evict without a flag.
    fn missing_flags(&self, world: World, pod: &Pod) -> impl Iterator<Item = Concern> {
        let (snapshot, is_bare) =
            (world.snapshot, pod.owner.is_none() && !world.policy.remakes(pod));
        let Consent { ownerless_pods, empty_dirs, .. } = self.consent;
        let cases = [
            (is_bare, ownerless_pods, "no owner, so it is gone for good", Flag::Force),
            (
                pod.spec.has_empty_dir,
                empty_dirs,
                "an emptyDir, whose contents are lost",
                Flag::DeleteEmptyDirData,
            ),
        ];
        let cases = cases.into_iter().filter(|case| case.0 && pod.is_active());
        cases.map(move |(_, is_given, what, flag)| {
            let (impact, message) = match is_given {
                true => (Impact::Notice, format!("{} has {what}.", pod.key)),
                false => {
                    (Impact::Blocked, format!("{} has {what}. To accept that, add {flag}", pod.key))
                }
            };
            Concern { flag: Some(flag), ..Concern::plain(impact, message) }.about(snapshot, pod)
        })
    }

    /// A surge restarts the pod too, so it loses what an eviction would.
    fn lost_work(&self, world: World, pod: &Pod) -> Option<Finding> {
        Case::consider(world, &self.caller, pod, |case| work_lost::judge(case, &[]))
    }

    /// No eviction can keep a pod that tolerates the cordon off the node, and it then ends with it.
    fn comes_back(&self, world: World, pod: &Pod) -> Option<Concern> {
        let finding =
            Case::consider(world, &self.caller, pod, |case| comes_back::judge(case, &[]))?;
        let mut concern = Concern::of(Impact::Notice, &finding);
        if self.finish != Finish::Cordon && is_all_that_serves(world, pod) {
            concern.impact = Impact::Downtime;
            concern.message += " It then goes down with the node.";
        }
        Some(concern)
    }

    pub(super) fn concerns(&self, world: World, pod: &Pod, plan: &PodPlan) -> Vec<Concern> {
        let is_handed_over = plan.fate == Fate::HandedOver;
        let impact = |finding: &Finding| match (plan.fate, finding.effect) {
            (Fate::Blocked, Effect::Denied) => Some(Impact::Blocked),
            _ if finding.reason == Reason::ComesBack => None,
            _ if is_handed_over => finding.reason.is(Trait::Handover).then_some(Impact::Handover),
            // A wait for the pods that the roll has itself moved is no news.
            (_, Effect::Denied) => plan.is_held.then_some(Impact::Wait),
            _ if self.is_loss(pod, finding) => Some(Impact::Downtime),
            _ => pod.owner.is_some().then_some(Impact::Notice),
        };
        let found = plan.findings.iter().filter_map(|it| Some(Concern::of(impact(it)?, it)));
        let lost_work = is_handed_over.then(|| self.lost_work(world, pod)).flatten();
        let concerns = found
            .chain(lost_work.map(|finding| Concern::of(Impact::Downtime, &finding)))
            .chain(self.comes_back(world, pod));
        let concerns = concerns.map(|concern| concern.about(world.snapshot, pod));
        concerns.chain(self.missing_flags(world, pod)).collect()
    }

    pub(super) fn objection(&self, snapshot: &Snapshot, concern: &Concern) -> Option<Concern> {
        let is_accepted = match &concern.workload {
            Some(workload) => self.accepted.contains(workload),
            None => self.consent.downtime,
        };
        let message = match concern.impact {
            Impact::Blocked => concern.message.clone(),
            Impact::Downtime if !is_accepted => {
                format!("the plan did not accept {}", concern.message)
            }
            _ => return None,
        };
        // A task that has begun since the plan was made will end by itself.
        let pod = concern.pod.as_ref().and_then(|pod| snapshot.pods.get(pod));
        let ends = pod.is_some_and(Pod::is_task) && concern.reason != Some(Reason::Stuck);
        Some(Concern::new(if ends { Outlook::Wait } else { Outlook::Action }, message))
    }

    /// What the person has not agreed to, if the pod goes with these findings.
    fn lack_of_consent(&self, world: World, pod: &Pod, findings: &[Finding]) -> Option<Concern> {
        let snapshot = world.snapshot;
        let losses = findings.iter().filter(|finding| self.is_loss(pod, finding));
        let losses = losses.map(|it| Concern::of(Impact::Downtime, it).about(snapshot, pod));
        let concerns = losses.chain(self.missing_flags(world, pod));
        Concern::worst(concerns.filter_map(|concern| self.objection(snapshot, &concern)))
    }

    /// Why a run does not begin a hand-over of this pod.
    pub fn before_handover(&self, world: World, pod: &Pod) -> Option<Concern> {
        self.lack_of_consent(world, pod, self.lost_work(world, pod).as_slice())
    }

    /// Why a run does not evict the pod now, given the engine's decision.
    pub fn before_eviction(&self, world: World, pod: &Pod, decision: &Decision) -> Option<Concern> {
        let denials = decision.findings.iter().filter(|it| it.blocks());
        let refusals = denials.chain(&decision.refusal);
        let unaccepted = self.lack_of_consent(world, pod, &decision.findings);
        Concern::worst(refusals.map(Concern::from).chain(unaccepted))
    }

    /// Whether the eviction must be sent although a budget will refuse it. An operator with a budget
    /// of zero may move the pod only once it has seen the request.
    pub fn is_awaited_by_an_operator(&self, world: World, pod: &Pod, decision: &Decision) -> bool {
        let budgets = world.snapshot.budgets_of(pod);
        let is_budget = |finding: &Finding| finding.reason == Reason::BudgetExhausted;
        budgets.iter().any(|budget| budget.owner.is_some() && budget.spares_none())
            && decision.refusal.as_ref().is_some_and(|refusal| refusal.outlook == Outlook::Wait)
            && decision.deciding().all(is_budget)
            && self.lack_of_consent(world, pod, &decision.findings).is_none()
    }

    /// Why the node cannot be finished under this pod, which has come back in spite of the cordon.
    pub fn before_finish(&self, world: World, pod: &Pod) -> Option<Concern> {
        let concern = self.comes_back(world, pod)?.about(world.snapshot, pod);
        self.objection(world.snapshot, &concern)
    }
}

/// Whether no replica of the pod's workload is up on another node.
fn is_all_that_serves(world: World, pod: &Pod) -> bool {
    let owner = world.snapshot.top_owner(pod).filter(|_| pod.is_replica());
    owner.is_some_and(|owner| {
        let mut replicas = world.snapshot.pods_under(&pod.key.namespace, &owner);
        !replicas.any(|other| other.node != pod.node && serving(world, other).is_ok())
    })
}
