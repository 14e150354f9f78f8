//! What the person who runs a roll has agreed to, and what each finding means by that.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::api::{Effect, Finish, Outlook, Reason};
use crate::engine::group::serving;
use crate::engine::kubectl::Flag;
use crate::engine::rules::{availability, budget};
use crate::engine::{Caller, Case, Decision, Disruption, Exemption, Fate, Finding, Step, World};
use crate::model::{Key, Name, Pod};
use crate::store::Snapshot;

/// A pod's top owner, or the pod itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct WorkloadId {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
}

impl WorkloadId {
    pub fn of(snapshot: &Snapshot, pod: &Pod) -> Self {
        let (kind, name) = match snapshot.top_owner(pod) {
            Some(owner) => (owner.kind_name, owner.name),
            None => ("Pod".into(), pod.key.name.clone()),
        };
        Self { namespace: pod.key.namespace.clone(), kind, name }
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Consent {
    pub downtime: bool,
    pub ownerless_pods: bool,
    pub empty_dirs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Impact {
    Notice,
    Handover,
    Wait,
    Downtime,
    Blocked,
}

/// One line of a plan.
#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub impact: Impact,
    pub pod: Option<Key>,
    pub workload: Option<WorkloadId>,
    pub reason: Option<Reason>,
    /// The flag that it is about, where kubectl would object too.
    pub flag: Option<Flag>,
    pub message: String,
}

impl Note {
    pub(super) fn plain(impact: Impact, message: String) -> Self {
        Self { impact, pod: None, workload: None, reason: None, flag: None, message }
    }

    fn about(self, snapshot: &Snapshot, pod: &Pod) -> Self {
        Self { pod: Some(pod.key.clone()), workload: Some(WorkloadId::of(snapshot, pod)), ..self }
    }

    fn of(impact: Impact, finding: &Finding) -> Self {
        let message = match impact {
            Impact::Handover => format!("{}.", crate::text::plain(&finding.risk)),
            _ => finding.to_string(),
        };
        Self { reason: Some(finding.reason), ..Self::plain(impact, message) }
    }

    pub(super) fn about_node(finding: &Finding) -> Self {
        let impact = match (finding.blocks(), finding.outlook) {
            (true, Outlook::Action) => Impact::Blocked,
            (true, Outlook::Wait) => Impact::Wait,
            (false, _) if finding.reason == Reason::LocalData => Impact::Downtime,
            (false, _) => Impact::Notice,
        };
        Self::of(impact, finding)
    }
}

/// Why a run does not take a step now.
#[derive(Clone, Debug, PartialEq)]
pub struct Hold {
    pub outlook: Outlook,
    pub message: String,
}

impl Hold {
    pub fn wait(message: impl ToString) -> Self {
        Self { outlook: Outlook::Wait, message: message.to_string() }
    }

    /// The first that needs someone to act, or else the first.
    pub fn worst(holds: impl IntoIterator<Item = Self>) -> Option<Self> {
        holds.into_iter().min_by_key(|hold| hold.outlook == Outlook::Wait)
    }
}

impl From<&Finding> for Hold {
    fn from(finding: &Finding) -> Self {
        Self { outlook: finding.outlook, message: finding.to_string() }
    }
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
    fn is_loss(&self, pod: &Pod, finding: &Finding) -> bool {
        !finding.blocks()
            && match finding.reason {
                // --force is the consent for that.
                Reason::WorkLost => pod.owner.is_some(),
                Reason::NowhereToGo => pod.owner.is_some() && self.finish != Finish::Reboot,
                reason => reason.means_downtime(),
            }
    }

    /// What kubectl would not evict without a flag.
    fn flag_notes(&self, snapshot: &Snapshot, pod: &Pod) -> impl Iterator<Item = Note> {
        let Consent { ownerless_pods, empty_dirs, .. } = self.consent;
        let cases = [
            (pod.owner.is_none(), ownerless_pods, "no owner, so it is gone for good", Flag::Force),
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
            Note { flag: Some(flag), ..Note::plain(impact, message) }.about(snapshot, pod)
        })
    }

    fn with_case<T>(&self, world: World, pod: &Pod, look: fn(&Case) -> Option<T>) -> Option<T> {
        let disruption =
            Disruption { dry_run: true, ..Disruption::eviction(&pod.key, &self.caller) };
        look(&Case::new(world, &disruption, pod)?)
    }

    /// A surge restarts the pod too, so it loses what an eviction would.
    fn lost_work(&self, world: World, pod: &Pod) -> Option<Finding> {
        self.with_case(world, pod, availability::work_lost)
    }

    /// No eviction can keep a pod that tolerates the cordon off the node, and it then ends with it.
    fn return_note(&self, world: World, pod: &Pod) -> Option<Note> {
        let finding = self.with_case(world, pod, availability::comes_back)?;
        let mut note = Note::of(Impact::Notice, &finding);
        if self.finish != Finish::Cordon && is_all_that_serves(world, pod) {
            note.impact = Impact::Downtime;
            note.message += " It then goes down with the node.";
        }
        Some(note)
    }

    pub(super) fn notes(&self, world: World, pod: &Pod, step: &Step) -> Vec<Note> {
        let is_handed_over = step.fate == Fate::HandedOver;
        let impact = |finding: &Finding| match (step.fate, finding.effect) {
            (Fate::Blocked, Effect::Denied) => Some(Impact::Blocked),
            _ if finding.reason == Reason::ComesBack => None,
            _ if is_handed_over => finding.reason.is_handover().then_some(Impact::Handover),
            // A wait for the pods that the roll has itself moved is no news.
            (_, Effect::Denied) => step.is_held.then_some(Impact::Wait),
            _ if self.is_loss(pod, finding) => Some(Impact::Downtime),
            _ => pod.owner.is_some().then_some(Impact::Notice),
        };
        let found = step.findings.iter().filter_map(|it| Some(Note::of(impact(it)?, it)));
        let lost_work = is_handed_over.then(|| self.lost_work(world, pod)).flatten();
        let notes = found
            .chain(lost_work.map(|finding| Note::of(Impact::Downtime, &finding)))
            .chain(self.return_note(world, pod));
        let notes = notes.map(|note| note.about(world.snapshot, pod));
        notes.chain(self.flag_notes(world.snapshot, pod)).collect()
    }

    pub(super) fn objection(&self, snapshot: &Snapshot, note: &Note) -> Option<Hold> {
        let is_accepted = match &note.workload {
            Some(workload) => self.accepted.contains(workload),
            None => self.consent.downtime,
        };
        let message = match note.impact {
            Impact::Blocked => note.message.clone(),
            Impact::Downtime if !is_accepted => format!("the plan did not accept {}", note.message),
            _ => return None,
        };
        // A task that has begun since the plan was made will end by itself.
        let pod = note.pod.as_ref().and_then(|pod| snapshot.pods.get(pod));
        let ends = pod.is_some_and(Pod::is_task) && note.reason != Some(Reason::Stuck);
        Some(Hold { outlook: if ends { Outlook::Wait } else { Outlook::Action }, message })
    }

    /// What the person has not agreed to, if the pod goes with these findings.
    fn lack_of_consent(
        &self,
        snapshot: &Snapshot,
        pod: &Pod,
        findings: &[Finding],
    ) -> Option<Hold> {
        let losses = findings.iter().filter(|finding| self.is_loss(pod, finding));
        let losses = losses.map(|it| Note::of(Impact::Downtime, it).about(snapshot, pod));
        let notes = losses.chain(self.flag_notes(snapshot, pod));
        Hold::worst(notes.filter_map(|note| self.objection(snapshot, &note)))
    }

    /// Why a run does not begin a hand-over of this pod.
    pub fn handover_hold(&self, world: World, pod: &Pod) -> Option<Hold> {
        self.lack_of_consent(world.snapshot, pod, self.lost_work(world, pod).as_slice())
    }

    /// Why a run does not evict the pod now, given the engine's decision.
    pub fn hold(&self, world: World, pod: &Pod, decision: &Decision) -> Option<Hold> {
        // The API server applies a budget on a dead node too.
        let is_unjudged = decision.exemption == Some(Exemption::NodeNotReady);
        let budget =
            is_unjudged.then(|| self.with_case(world, pod, |it| budget::judge(it, None, &[])));
        let findings = decision.findings.iter().chain(budget.iter().flatten());
        let refusals = findings.filter(|it| it.blocks() || it.reason == Reason::BudgetExhausted);
        let unaccepted = self.lack_of_consent(world.snapshot, pod, &decision.findings);
        Hold::worst(refusals.map(Hold::from).chain(unaccepted))
    }

    /// Whether the eviction must be sent although a budget will refuse it. An operator with a budget
    /// of zero may move the pod only once it has seen the request.
    pub fn is_awaited_by_an_operator(&self, world: World, pod: &Pod, decision: &Decision) -> bool {
        let budgets = world.snapshot.budgets_of(pod);
        let is_budget = |finding: &Finding| finding.reason == Reason::BudgetExhausted;
        budgets.iter().any(|budget| budget.owner.is_some() && budget.desired >= budget.expected)
            && decision.findings.iter().any(|it| is_budget(it) && it.outlook == Outlook::Wait)
            && decision.deciding().all(is_budget)
            && self.lack_of_consent(world.snapshot, pod, &decision.findings).is_none()
    }

    /// Why the node cannot be finished under this pod, which has come back in spite of the cordon.
    pub fn return_hold(&self, world: World, pod: &Pod) -> Option<Hold> {
        let note = self.return_note(world, pod)?.about(world.snapshot, pod);
        self.objection(world.snapshot, &note)
    }
}

/// Whether no replica of the pod's workload is up on another node.
fn is_all_that_serves(world: World, pod: &Pod) -> bool {
    let owner = world.snapshot.top_owner(pod).filter(|_| availability::is_replica(pod));
    owner.is_some_and(|owner| {
        let mut replicas = world.snapshot.pods_under(&pod.key.namespace, &owner);
        !replicas.any(|other| other.node != pod.node && serving(world, other).is_ok())
    })
}
