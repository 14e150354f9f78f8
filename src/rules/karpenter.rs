//! Where Karpenter differs from other drain clients. docs/reasons.md describes it.

#[cfg(test)]
mod tests;

use super::node::judge_together;
use super::{Decision, NodeCase};
use crate::api::{Finding, Reason, command};
use crate::groups::{NodeRequest, World};
use crate::model::{Autoscaler, Pod, Taint};

/// Judges, at the Node's DELETE, the pods for which no eviction will come.
pub fn bypassed(world: World, request: &NodeRequest) -> Vec<Decision> {
    let node = &request.node;
    let is_exempt =
        node.is_dead(world.now) || node.deleting || world.policy.trusts(&request.caller.user);
    if !node.karpenter_finalizer || is_exempt {
        return Vec::new();
    }
    // It is about to set its taint, and adds a node for a pod that is then Pending.
    let mut draft = world.draft();
    draft.change_node(node.name(), |node| node.add_taint(Taint::KARPENTER));
    let is_left = |pod: &Pod| pod.is_ignored_by_karpenter() && !pod.stays_on_node;
    judge_together(World { snapshot: &draft, ..world }, request, is_left)
}

pub fn judge(case: &NodeCase) -> Option<Finding> {
    let node = case.node;
    let describe = |findings, _| {
        let risk = format!(
            "Karpenter would end node {} under guarded pods that tolerate its taint [{findings}]",
            node.name()
        );
        let exit =
            format!("drain the node first, or accept the risk with: {}", command::allow_node(node));
        (risk, exit)
    };
    case.sum_up(Reason::GuardedPods, describe)
}

/// It leaves no sign of an interruption, but taints a node first when it disrupts one by choice.
pub fn deletes_interrupted_node(request: &NodeRequest) -> bool {
    let (node, account) =
        (&request.node, request.caller.user.strip_prefix("system:serviceaccount:"));
    node.is_karpenters_spot()
        && !node.is_drained_by(Autoscaler::Karpenter)
        && account.is_some_and(|account| account.contains("karpenter"))
}

/// For a pod whose eviction will be denied until someone acts: how to keep Karpenter off its node.
pub fn advice(world: World, pod: &Pod) -> Option<String> {
    let node = world.snapshot.node_of(pod)?;
    let may_be_chosen = node.karpenter_finalizer
        && !node.deleting
        && !node.is_drained_by(Autoscaler::Karpenter)
        && pod.opt_outs(world.now).all(|autoscaler| autoscaler != Autoscaler::Karpenter)
        && world.snapshot.budgets_of(pod).is_empty();
    let (key, value) = Autoscaler::Karpenter.opt_out();
    may_be_chosen.then(|| {
        format!(
            "Karpenter commits to a node before it asks, and would leave {} terminating unless {} \
             has the annotation {key}={value}",
            node.name(),
            pod.key
        )
    })
}
