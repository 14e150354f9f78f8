//! Judges a change to a Node.

use super::modes::Modes;
use super::rules::{taint, teardown};
use super::{Decision, Finding, NodeChange, NodeRequest, Plan, Settles, Step, Verdict, World};
use crate::api::{Effect, Reason};
use crate::model::{ALLOW, ALLOW_UNTIL, INTENT, Node, Taint, TaintEffect};
use crate::text::word;

pub fn judge_node(world: World, request: &NodeRequest) -> Decision {
    let node = &request.node;
    // The request knows the node better than the cache does.
    let mut snapshot = world.snapshot.clone();
    snapshot.nodes.insert(node.clone());
    let world = World { snapshot: &snapshot, ..world };

    let mut decision = match &request.change {
        NodeChange::Delete => {
            Decision { findings: teardown::delete(world, request), ..Decision::default() }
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

    let begins_drain = |old: &Node| {
        (node.cordoned && !old.cordoned) || (node.is_scaling_down() && !old.is_scaling_down())
    };
    if matches!(&request.change, NodeChange::Update { old } if begins_drain(old)) {
        decision.findings.extend(forecast(world, request));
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
