//! What `check` found. This is also its JSON output, which docs/cli.md describes.

use std::collections::BTreeSet;

use serde::Serialize;

use super::rendered::Added;
use crate::api::{Effect, Finding, Harm, Mode, Outlook, Reason};
use crate::cli::load::Loaded;
use crate::groups::{Caller, Eviction, World};
use crate::model::{Key, Name, Node, Owner};
use crate::plan::kubectl::Flag;
use crate::plan::{Consequence, Deletions, Fate, Forecast, Plan, PodPlan};
use crate::policy::Policy;
use crate::rules::{Verdict, judge_eviction};
use crate::store::Kind;
use crate::text::abridged;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The worst of its nodes'.
    pub verdict: Forecast,
    pub mode: Mode,
    pub nodes: Vec<NodeReport>,
    pub lacking_kinds: Vec<String>,
    #[serde(skip)]
    pub caveats: Vec<String>,
    pub unreadable: Vec<String>,
    pub resources_without_access: Vec<String>,
    pub policy_errors: Vec<String>,
    /// Only with `--with`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added: Option<Added>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    pub name: Name,
    pub verdict: Forecast,
    pub ready: bool,
    /// No pod on a dead node is guarded.
    pub dead: bool,
    /// Of a drain, in the order of eviction.
    pub pods: Vec<PodReport>,
    pub kubectl_flags: BTreeSet<Flag>,
    /// Of a delete.
    pub findings: Vec<FindingReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodReport {
    #[serde(flatten)]
    pub key: Key,
    pub verdict: Forecast,
    pub fate: Fate,
    pub room_on: Option<Name>,
    pub findings: Vec<FindingReport>,
    /// The webhook's answer if this pod alone were evicted now.
    now: Answer,
    #[serde(skip)]
    pub is_held: bool,
    #[serde(skip)]
    pub workload: Option<Owner>,
    #[serde(skip)]
    pub flags: Vec<Flag>,
}

#[derive(Serialize)]
struct Answer {
    decision: Verdict,
    reasons: Vec<Reason>,
}

#[derive(Serialize)]
pub struct FindingReport {
    pub reason: Reason,
    effect: &'static str,
    /// Only of a denial.
    outlook: Option<Outlook>,
    harm: Option<Harm>,
    pub message: String,
    /// What this finding alone makes of the drain.
    #[serde(skip)]
    pub verdict: Forecast,
    #[serde(skip)]
    pub consequence: Consequence,
}

impl PodReport {
    /// Its workload, or else itself.
    pub fn subject(&self) -> String {
        let name = self.workload.as_ref().map_or(&self.key.name, |owner| &owner.name);
        format!("{}/{name}", self.key.namespace)
    }
}

impl FindingReport {
    /// `is_blocked` says that its pod or node never goes.
    fn new(world: World, pod: Option<&Key>, finding: &Finding, is_blocked: bool) -> Self {
        let denies = finding.effect == Effect::Denied;
        Self {
            reason: finding.reason,
            effect: finding.effect.label(),
            outlook: denies.then_some(finding.outlook),
            harm: finding.harm,
            consequence: Consequence::of(world, pod, finding.harm),
            message: finding.to_string(),
            verdict: match denies {
                true if is_blocked => Forecast::Blocked,
                true => Forecast::Waits,
                false if finding.means_downtime() => Forecast::Downtime,
                false => Forecast::Safe,
            },
        }
    }
}

impl NodeReport {
    pub fn all_findings(&self) -> impl Iterator<Item = (Option<&PodReport>, &FindingReport)> {
        let of_pods =
            self.pods.iter().flat_map(|pod| pod.findings.iter().map(move |it| (Some(pod), it)));
        self.findings.iter().map(|it| (None, it)).chain(of_pods)
    }

    fn new(world: World, node: &Node, pods: Vec<PodReport>, findings: Vec<Finding>) -> Self {
        let findings =
            Vec::from_iter(findings.iter().map(|it| FindingReport::new(world, None, it, true)));
        let verdicts = pods.iter().map(|pod| pod.verdict);
        let verdict =
            verdicts.chain(findings.iter().map(|it| it.verdict)).max().unwrap_or_default();
        Self {
            name: node.name().clone(),
            verdict,
            ready: node.ready,
            dead: node.is_dead(world.now),
            kubectl_flags: pods.iter().flat_map(|pod| &pod.flags).copied().collect(),
            pods,
            findings,
        }
    }
}

impl Report {
    pub fn new(nodes: Vec<NodeReport>, policy: &Policy, loaded: &Loaded) -> Self {
        Self {
            verdict: nodes.iter().map(|node| node.verdict).max().unwrap_or_default(),
            mode: policy.mode,
            nodes,
            lacking_kinds: loaded.lacking_kinds(),
            unreadable: loaded.unreadable.clone(),
            resources_without_access: Kind::names(&loaded.forbidden),
            caveats: loaded.caveats(),
            policy_errors: policy.errors.clone(),
            added: None,
        }
    }

    /// Keeps only the findings that the cluster did not have before.
    pub fn since(mut self, before: &Self, added: Added) -> Self {
        let of_pods = before
            .pods()
            .flat_map(|pod| pod.findings.iter().map(|it| (pod.subject(), it.reason, it.verdict)));
        let known = BTreeSet::from_iter(of_pods);
        for node in &mut self.nodes {
            let earlier = before.nodes.iter().find(|it| it.name == node.name);
            let had = |new: &FindingReport| {
                earlier.is_some_and(|it| it.findings.iter().any(|old| old.message == new.message))
            };
            node.findings.retain(|finding| !had(finding));
            for pod in &mut node.pods {
                let subject = pod.subject();
                // A chart that is deployed already is still told all that it does.
                let is_own = added.workloads.contains(&subject);
                pod.findings.retain(|it| {
                    is_own || !known.contains(&(subject.clone(), it.reason, it.verdict))
                });
                pod.verdict = pod.findings.iter().map(|it| it.verdict).max().unwrap_or_default();
            }
            node.pods.retain(|pod| !pod.findings.is_empty());
            node.verdict = node.all_findings().map(|(_, it)| it.verdict).max().unwrap_or_default();
            node.kubectl_flags = node.pods.iter().flat_map(|pod| &pod.flags).copied().collect();
        }
        self.nodes.retain(|node| node.all_findings().next().is_some());
        let verdict = self.nodes.iter().map(|node| node.verdict).max().unwrap_or_default();
        Self { verdict, added: Some(added), ..self }
    }

    pub fn pods(&self) -> impl Iterator<Item = &PodReport> {
        self.nodes.iter().flat_map(|node| &node.pods)
    }

    /// What `--wait` is waiting for, in one line.
    pub fn blockers(&self) -> String {
        let own = self.nodes.iter().map(|node| (node.name.to_string(), &node.findings));
        let pods = self.pods().filter(|pod| pod.is_held || pod.verdict >= Forecast::Downtime);
        let all = own.chain(pods.map(|pod| (pod.key.to_string(), &pod.findings)));
        let mut named: Vec<_> = all
            .flat_map(|(name, findings)| findings.iter().map(move |it| (name.clone(), it)))
            .filter(|(_, finding)| finding.verdict != Forecast::Safe)
            .collect();
        named.sort_by_key(|(_, finding)| finding.verdict == Forecast::Downtime);
        abridged(named.iter().map(|(name, finding)| format!("{name} ({})", finding.reason)), ", ")
    }
}

/// A script destroys the machine on exit code 0, so even a denial that will clear is `blocked`.
pub fn deletes(world: World, caller: &Caller, nodes: &[Name]) -> Vec<NodeReport> {
    let nodes = Vec::from_iter(nodes.iter().filter_map(|name| world.snapshot.node(name)));
    let deletions = Deletions::new(world, &nodes);
    let report = |node| NodeReport::new(world, node, Vec::new(), deletions.judge(node, caller));
    nodes.iter().copied().map(report).collect()
}

/// With `replaced`, the machines of those nodes are then destroyed.
pub fn drains(
    world: World,
    caller: &Caller,
    nodes: &[Name],
    replaced: Option<&Deletions>,
) -> Vec<NodeReport> {
    let nodes = Vec::from_iter(nodes.iter().filter_map(|name| world.snapshot.node(name)));
    let mut plan = Plan::new(world, caller);
    nodes.iter().for_each(|node| plan.cordon(node.name()));
    let report = |node: &Node| {
        let plans = plan.drain(node.name()).into_iter();
        let pods = plans.map(|plan| pod_report(world, caller, node, plan)).collect();
        let lost = replaced.map(|deletions| deletions.lost_data(node, caller));
        NodeReport::new(world, node, pods, lost.unwrap_or_default())
    };
    nodes.iter().copied().map(report).collect()
}

fn pod_report(world: World, caller: &Caller, node: &Node, plan: PodPlan) -> PodReport {
    let pod = world.snapshot.pods.get(&plan.pod);
    let now = judge_eviction(world, &Eviction::dry_run(&plan.pod, caller));
    let is_blocked = plan.fate == Fate::Blocked;
    PodReport {
        verdict: plan.forecast(),
        fate: plan.fate,
        findings: plan
            .findings
            .iter()
            .map(|it| FindingReport::new(world, Some(&plan.pod), it, is_blocked))
            .collect(),
        now: Answer {
            decision: now.verdict(),
            reasons: now.deciding().map(|finding| finding.reason).collect(),
        },
        is_held: plan.is_held && plan.fate == Fate::GoesLater,
        workload: pod.and_then(|pod| world.snapshot.top_owner(pod)),
        flags: pod.map(|pod| Flag::needed_for(pod, node)).unwrap_or_default(),
        room_on: plan.room_on,
        key: plan.pod,
    }
}
