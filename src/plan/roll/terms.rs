//! What the person who runs a roll has agreed to, and what each finding means by that.

use super::{Concern, Impact};
use crate::api::{Consent, Effect, Finding, Finish, Harm, Outlook, Reason, Roll, Trait, command};
use crate::groups::{Abilities, Caller, Case, Eviction, World, serving, workload_of};
use crate::model::{Key, Name, Node, Override, Pod};
use crate::plan::kubectl::Flag;
use crate::plan::{Fate, PodPlan};
use crate::rules::availability::{comes_back, work_lost};
use crate::rules::handover::surge;
use crate::rules::{Decision, Verdict, judge_eviction};
use crate::store::Snapshot;
use crate::text::duration;

/// What the command line says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flags {
    pub downtime: bool,
    pub stranded: bool,
    pub ownerless_pods: bool,
    pub empty_dirs: bool,
    pub no_surge: bool,
    pub autoscaled: bool,
    pub has_command: bool,
    /// That command is a Job, which a later run can find again.
    pub has_job: bool,
}

#[derive(Clone, Debug)]
pub struct Terms {
    pub finish: Finish,
    pub flags: Flags,
    pub caller: Caller,
    pub consent: Consent,
    pub home: Home,
}

/// Where a run has pods of its own.
#[derive(Clone, Debug, Default)]
pub struct Home {
    /// The pod that it runs in.
    pub pod: Option<Key>,
    /// That pod's node, which goes last and alone.
    pub node: Option<Name>,
    /// Those of that pod and of the host Jobs.
    pub namespaces: Vec<Name>,
}

impl Home {
    /// The cluster without the pods that belong to rolls.
    pub fn hide(&self, snapshot: &Snapshot) -> Snapshot {
        let mut rest = snapshot.clone();
        for pod in self.namespaces.iter().flat_map(|it| snapshot.pods.in_namespace(it)) {
            if pod.labels.get(Roll::POD_LABEL).is_some() || self.pod.as_ref() == Some(&pod.key) {
                rest.remove_pod(&pod.key);
            }
        }
        rest
    }
}

/// The flag that accepts a harm.
pub fn flag_for(harm: Harm) -> &'static str {
    if harm == Harm::Stranded { "--accept-stranded" } else { "--accept-downtime" }
}

/// Says when an override ends, as the node's turn may come later.
pub(super) fn end_of(world: World, set: Option<&Override>) -> Option<String> {
    let end = set?.end().filter(|end| *end > world.now)?;
    let left = duration(end.duration_since(world.now));
    Some(format!(" The override ends in {left}: if this node's turn comes later, the roll stops."))
}

impl Terms {
    pub fn new(finish: Finish, flags: Flags, caller: Caller) -> Self {
        let caller =
            Caller { can: Abilities { surge: !flags.no_surge, ..Abilities::ALL }, ..caller };
        Self { finish, flags, caller, consent: Consent::default(), home: Home::default() }
    }

    /// Whether anything is done to a node once it is empty.
    pub fn has_step(&self) -> bool {
        self.finish != Finish::Cordon || self.flags.has_command
    }

    /// Whether the step may bring a bad change, which the first node then has to prove.
    pub fn changes_hosts(&self) -> bool {
        self.finish == Finish::Reboot || self.flags.has_command
    }

    pub fn is_autoscaled(&self, node: &Node) -> bool {
        self.flags.autoscaled || node.karpenter_finalizer
    }

    /// Whether the flag for this harm is given, and whether an earlier plan has spent it.
    pub fn flag(&self, harm: Harm) -> (bool, bool) {
        match harm {
            Harm::Stranded => (self.flags.stranded, self.consent.stranded),
            _ => (self.flags.downtime, self.consent.downtime),
        }
    }

    /// An override is a person's word on one pod, so a flag that is spent still covers it.
    pub fn accepts(&self, concern: &Concern) -> bool {
        let harm = concern.harm_done();
        let (is_given, is_spent) = self.flag(harm);
        let is_kept = |it: &_| self.consent.accepted.contains(&(Clone::clone(it), harm));
        concern.workload.as_ref().is_some_and(is_kept)
            || (is_given && (!is_spent || concern.is_overridden || concern.workload.is_none()))
    }

    /// Whether a plan that has this concern cannot go ahead.
    pub fn refuses(&self, concern: &Concern) -> bool {
        concern.needs_a_person() || (concern.impact == Impact::Downtime && !self.accepts(concern))
    }

    /// Spends the flags on what a plan names. From then on nothing else is accepted.
    pub fn agree<'c>(&mut self, concerns: impl Iterator<Item = &'c Concern>) {
        let (declared, concerns): (Vec<_>, Vec<_>) = concerns.partition(|it| it.is_declared);
        self.consent.declared.extend(declared.into_iter().filter_map(|it| it.workload.clone()));
        let named =
            concerns.into_iter().filter(|it| it.impact == Impact::Downtime && self.accepts(it));
        let named =
            Vec::from_iter(named.filter_map(|it| Some((it.workload.clone()?, it.harm_done()))));
        self.consent.accepted.extend(named);
        self.consent.downtime |= self.flags.downtime;
        self.consent.stranded |= self.flags.stranded;
    }

    fn is_loss(&self, pod: &Pod, finding: &Finding) -> bool {
        !finding.blocks()
            && match finding.reason {
                // --force is the consent for that.
                Reason::WorkLost => pod.owner.is_some(),
                Reason::NowhereToGo => pod.owner.is_some(),
                _ => finding.means_downtime(),
            }
    }

    /// What kubectl would not evict without a flag.
    fn missing_flags(&self, world: World, pod: &Pod) -> impl Iterator<Item = Concern> {
        let (snapshot, is_bare) =
            (world.snapshot, pod.owner.is_none() && !world.policy.remakes(pod));
        let Flags { ownerless_pods, empty_dirs, .. } = self.flags;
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
            .chain(self.comes_back(world, pod).filter(|_| pod.is_active()));
        let concerns = concerns.map(|it| self.explained(world, pod, it).about(world.snapshot, pod));
        concerns.chain(self.missing_flags(world, pod)).collect()
    }

    /// Adds why no surge avoids it, and when its override ends.
    fn explained(&self, world: World, pod: &Pod, mut concern: Concern) -> Concern {
        let would_help = concern.impact >= Impact::Downtime
            && self.caller.can.surge
            && matches!(concern.reason, Some(Reason::Downtime | Reason::BudgetExhausted));
        let obstacle =
            would_help.then(|| Case::consider(world, &self.caller, pod, surge::obstacle));
        if let Some(obstacle) = obstacle.flatten() {
            // A message may end with a command, which must stay last.
            let why = format!(". It cannot be surged, as {obstacle}. ");
            concern.message = match concern.message.split_once(". Waiting") {
                Some((risk, exit)) => format!("{risk}{why}Waiting{exit}"),
                None => format!("{}{}", concern.message.trim_end_matches('.'), why.trim_end()),
            };
        }
        if concern.is_overridden {
            let of_workload = || workload_of(world.snapshot, pod)?.override_annotation.as_deref();
            let set = pod.override_annotation.as_deref().or_else(of_workload);
            concern.message.extend(end_of(world, set));
        }
        concern
    }

    /// The concern as a reason not to go on, unless a person has agreed to it.
    pub fn objection(&self, snapshot: &Snapshot, concern: &Concern) -> Option<Concern> {
        let pod = concern.pod.as_ref().and_then(|pod| snapshot.pods.get(pod));
        let message = match concern.impact {
            Impact::Blocked => concern.message.clone(),
            Impact::Downtime if !self.accepts(concern) => {
                let flag = flag_for(concern.harm_done());
                let exit = match (self.flag(concern.harm_done()), pod) {
                    ((_, false), _) => format!("add {flag}"),
                    (_, Some(pod)) => {
                        format!("go on with {flag} after: {}", command::allow_pod(pod))
                    }
                    (_, None) => "give this roll up with --abort, and begin another".into(),
                };
                format!("the plan did not accept {} To accept it, {exit}", concern.message)
            }
            _ => return None,
        };
        // A task that has begun since the plan was made will end by itself.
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
        let mut caller = self.caller.clone();
        (caller.can.surge, caller.can.switch_over) = (false, false);
        let mut decision = judge_eviction(world, &Eviction::dry_run(&pod.key, &caller));
        if decision.verdict() == Verdict::Skip {
            return None;
        }
        // Nothing is evicted, so no budget is asked, and its successor needs no other node.
        decision.findings.retain(|it| {
            it.reason != Reason::BudgetExhausted
                && (it.reason != Reason::NowhereToGo || self.finish == Finish::Delete)
        });
        if let Some(denial) = Concern::worst(decision.deciding().map(Concern::from)) {
            return Some(denial);
        }
        let falls = self.comes_back(world, pod).map(|it| it.about(world.snapshot, pod));
        let falls = falls.and_then(|concern| self.objection(world.snapshot, &concern));
        falls.or_else(|| self.lack_of_consent(world, pod, &decision.findings))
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
