//! What `check` found. This is also its JSON output, so a field is never removed.

use serde::Serialize;

use crate::api::{Effect, Mode, Outlook, Reason};
use crate::cli::load::Loaded;
use crate::engine::{
    Caller, Decision, Eviction, Fate, Finding, NodeChange, NodeRequest, Plan, Policy, Step,
    Verdict, World, groups_of, judge_eviction, judge_node,
};
use crate::model::{Key, Name};
use crate::text::abridged;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub clear: bool,
    pub mode: Mode,
    pub nodes: Vec<NodeReport>,
    pub lacking_kinds: Vec<String>,
    pub unreadable: Vec<String>,
    pub resources_without_access: Vec<String>,
    pub policy_errors: Vec<String>,
}

#[derive(Serialize)]
pub struct NodeReport {
    pub name: Name,
    pub clear: bool,
    /// Nothing on a node that is not Ready is guarded.
    pub ready: bool,
    /// Of a drain, in the order of eviction.
    pub pods: Vec<PodReport>,
    /// Of a delete.
    pub findings: Vec<FindingReport>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodReport {
    #[serde(flatten)]
    pub key: Key,
    pub fate: Fate,
    pub room_on: Option<Name>,
    pub findings: Vec<FindingReport>,
    /// The webhook's answer if this pod alone were evicted now.
    now: Answer,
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
    pub message: String,
    #[serde(skip)]
    pub blocks: bool,
}

impl From<&Finding> for FindingReport {
    fn from(finding: &Finding) -> Self {
        let blocks = finding.effect == Effect::Denied;
        Self {
            reason: finding.reason,
            effect: finding.effect.label(),
            outlook: blocks.then_some(finding.outlook),
            message: finding.to_string(),
            blocks,
        }
    }
}

impl Report {
    pub fn new(nodes: Vec<NodeReport>, policy: &Policy, loaded: &Loaded) -> Self {
        Self {
            clear: nodes.iter().all(|node| node.clear),
            mode: policy.mode,
            nodes,
            lacking_kinds: loaded.lacking.iter().map(ToString::to_string).collect(),
            unreadable: loaded.unreadable.clone(),
            resources_without_access: loaded.forbidden.iter().map(ToString::to_string).collect(),
            policy_errors: policy.errors.clone(),
        }
    }

    /// In one line.
    pub fn blockers(&self) -> String {
        let own = self.nodes.iter().map(|node| (node.name.to_string(), &node.findings));
        let pods =
            self.nodes.iter().flat_map(|node| &node.pods).filter(|pod| pod.fate == Fate::Blocked);
        let all = own.chain(pods.map(|pod| (pod.key.to_string(), &pod.findings)));
        let named = all.flat_map(|(name, findings)| {
            findings
                .iter()
                .filter(|finding| finding.blocks)
                .map(move |finding| format!("{name} ({})", finding.reason))
        });
        abridged(named, ", ")
    }
}

pub fn deletes(world: World, caller: &Caller, nodes: &[Name]) -> Vec<NodeReport> {
    let nodes = nodes.iter().filter_map(|name| world.snapshot.node(name));
    let report = |node: &crate::model::Node| {
        let request = NodeRequest {
            node: node.clone(),
            change: NodeChange::Delete,
            caller: caller.clone(),
            dry_run: true,
        };
        let decision = judge_node(world, &request);
        let findings = decision.findings.iter().map(FindingReport::from).collect();
        NodeReport {
            name: node.name().clone(),
            ready: node.ready,
            clear: decision.verdict() == Verdict::Allow,
            pods: Vec::new(),
            findings,
        }
    };
    nodes.map(report).collect()
}

pub fn drains(world: World, caller: &Caller, nodes: &[Name]) -> Vec<NodeReport> {
    let mut plan = Plan::new(world, caller);
    nodes.iter().for_each(|node| plan.cordon(node));
    let report = |node: &Name| {
        let pods: Vec<PodReport> =
            plan.drain(node).into_iter().map(|step| pod_report(world, caller, step)).collect();
        NodeReport {
            name: node.clone(),
            ready: world.snapshot.node(node).is_some_and(|node| node.ready),
            clear: pods.iter().all(|pod| pod.fate != Fate::Blocked),
            pods,
            findings: Vec::new(),
        }
    };
    nodes.iter().map(report).collect()
}

fn pod_report(world: World, caller: &Caller, step: Step) -> PodReport {
    let guarded =
        world.snapshot.pods.get(&step.pod).is_some_and(|pod| !groups_of(world, pod).is_empty());
    let eviction = Eviction { pod: step.pod, uid: None, caller: caller.clone(), dry_run: true };
    let now = if guarded { judge_eviction(world, &eviction) } else { Decision::default() };
    let decision = now.verdict();
    PodReport {
        key: eviction.pod,
        fate: step.fate,
        room_on: step.room_on,
        findings: step.findings.iter().map(FindingReport::from).collect(),
        now: Answer { decision, reasons: now.deciding().map(|finding| finding.reason).collect() },
    }
}
