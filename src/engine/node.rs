//! Judges a change to a Node.

use super::modes::Modes;
use super::rules::{karpenter, taint, teardown};
use super::{Decision, Finding, NodeChange, NodeRequest, Plan, Settles, Step, Verdict, World};
use crate::api::{Effect, Reason};
use crate::effort;
use crate::model::{ALLOW, ALLOW_UNTIL, INTENT, Node, Taint, TaintEffect};
use crate::text::word;

/// The steps that a cordon's warnings may take, which is well under a second.
const FORECAST: u64 = 10_000_000;

pub fn judge_node(world: World, request: &NodeRequest) -> Decision {
    let node = &request.node;
    // The request knows the node better than the cache does.
    let mut snapshot = world.snapshot.clone();
    snapshot.nodes.insert(node.clone());
    let world = World { snapshot: &snapshot, ..world };

    let mut decision = match &request.change {
        NodeChange::Delete => {
            let mut decision = karpenter::delete(world, request);
            decision.findings.extend(teardown::delete(world, request));
            decision
        }
        NodeChange::Update { old } => {
            let mut decision = taint::judge(world, request, old);
            decision.findings.extend(teardown::fence(world, request, old));
            if old.cordoned && !node.cordoned {
                decision.findings.extend(still_marked(node));
            }
            decision
        }
    };
    Modes::of_node(world, node).apply(&mut decision.findings);
    if is_interruption(request) {
        // The machine goes anyway, and a refusal would only keep its drain from starting.
        for finding in decision.findings.iter_mut().filter(|finding| finding.blocks()) {
            finding.effect = Effect::Warned;
            finding.exit = "The node is interrupted, so this passes".into();
        }
    }

    let begins_drain = |old: &Node| {
        (node.cordoned && !old.cordoned) || (node.is_scaling_down() && !old.is_scaling_down())
    };
    if matches!(&request.change, NodeChange::Update { old } if begins_drain(old)) {
        let forecast = effort::within(FORECAST, || forecast(world, request));
        decision.findings.extend(forecast.unwrap_or_else(|| {
            let risk = format!("the drain of {} takes too long to foresee here", node.name());
            let exit = format!("Run: drainguard check {}", word(node.name()));
            vec![Finding { exit, ..Finding::warn(Reason::Unverified, risk) }]
        }));
    }
    if decision.verdict() != Verdict::Allow {
        decision.reservations.clear();
    }
    // An answer that cannot be verified must not stand in the way of recovery.
    decision.allow_if_unverified = true;
    let evicts = |taint: &Taint, old: &Node| {
        taint.effect == TaintEffect::NoExecute && !old.taints.contains(taint)
    };
    decision.settles = match &request.change {
        NodeChange::Delete => Settles::Everything,
        NodeChange::Update { old } if node.taints.iter().any(|it| evicts(it, old)) => {
            Settles::Taints
        }
        NodeChange::Update { .. } => Settles::Nothing,
    };
    decision
}

fn is_interruption(request: &NodeRequest) -> bool {
    request.node.taints.iter().any(Taint::is_interruption)
        || (matches!(request.change, NodeChange::Delete)
            && karpenter::deletes_interrupted_node(request))
}

/// Warnings for the pods at which the drain will stop, and for what it will take down.
fn forecast(world: World, request: &NodeRequest) -> Vec<Finding> {
    let mut steps = Plan::new(world, &request.caller).drain(request.node.name());
    // The API server cuts a long list of warnings short.
    steps.sort_by_key(|step| std::cmp::Reverse(step.forecast()));
    let is_news = |step: &Step, finding: &Finding| match finding.effect {
        Effect::Denied | Effect::Skipped => step.is_held,
        Effect::WouldDeny => true,
        Effect::Warned => finding.means_downtime(),
        Effect::Overridden => false,
    };
    let news = steps.iter().flat_map(|step| step.findings.iter().filter(|it| is_news(step, it)));
    news.cloned().map(Finding::into_forecast).collect()
}

fn still_marked(node: &Node) -> Option<Finding> {
    let (what, keys) = match (node.reboot_intent, node.override_annotation.is_some()) {
        (false, false) => return None,
        (true, false) => ("the reboot intent", format!("{INTENT}-")),
        (false, true) => ("an override", format!("{ALLOW}- {ALLOW_UNTIL}-")),
        (true, true) => {
            ("the reboot intent and an override", format!("{INTENT}- {ALLOW}- {ALLOW_UNTIL}-"))
        }
    };
    let risk =
        format!("node {} still has {what}, which will apply to its next drain too", node.name());
    let exit = format!("Remove it with: kubectl annotate node {} {keys}", word(node.name()));
    Some(Finding { exit, ..Finding::warn(Reason::StillMarked, risk) })
}
