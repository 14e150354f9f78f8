//! Judges a change to a Node.

use super::case::Leniency;
use super::rules::{taint, teardown};
use super::{Decision, Fate, Finding, NodeChange, NodeRequest, Plan, Verdict, World};
use crate::model::text::word;
use crate::model::{ALLOW, ALLOW_UNTIL, INTENT, Node, Reason};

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
    Leniency::of_node(world, node).apply(&mut decision.findings);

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
    decision.lenient = true;
    decision
}

/// Warnings for the pods at which the drain will stop, or would in `Warn` mode.
fn forecast(world: World, request: &NodeRequest) -> Vec<Finding> {
    let steps = Plan::new(world, &request.caller).guarded_only().drain(request.node.name());
    let stops = steps.into_iter().flat_map(|step| {
        let stays = matches!(step.fate, Fate::Blocked | Fate::Skipped | Fate::HandedOver);
        step.findings.into_iter().filter(move |finding| {
            if finding.blocks() { stays } else { finding.effect == super::Effect::WouldDeny }
        })
    });
    let foretell = |finding: Finding| {
        if finding.blocks() {
            return finding.foretold();
        }
        Finding {
            exit: "Warn mode will let it go".into(),
            ..Finding::warn(finding.reason, finding.risk)
        }
    };
    stops.map(foretell).collect()
}

fn still_marked(node: &Node) -> Option<Finding> {
    let (what, keys) = match (node.reboot_intent, node.waiver.is_some()) {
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
