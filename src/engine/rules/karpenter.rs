//! Where Karpenter differs from other drain clients. docs/clients.md describes it.

#[cfg(test)]
mod tests;

use super::bypass;
use crate::api::Reason;
use crate::engine::{Decision, NodeRequest, Via, World, remedy};
use crate::model::{Autoscaler, Node, Pod, Taint};

/// Judges, at the Node's DELETE, the pods for which no eviction will come.
pub fn delete(world: World, request: &NodeRequest) -> Decision {
    let node = &request.node;
    let is_exempt = !node.ready
        || node.is_out_of_service()
        || node.deleting
        || world.policy.trusts(&request.caller.user);
    if !node.karpenter_finalizer || is_exempt {
        return Decision::default();
    }
    // It is about to set its taint, and adds a node for a pod that is then Pending.
    let mut snapshot = world.snapshot.clone();
    let taints = node.taints.iter().cloned().chain([Taint::KARPENTER]).collect();
    snapshot.nodes.insert(Node { taints, ..node.clone() });
    let is_left = |pod: &Pod| pod.is_ignored_by_karpenter() && !pod.stays_on_node;
    let describe = |findings, _| {
        let risk = format!(
            "Karpenter would end node {} under guarded pods that tolerate its taint [{findings}]",
            node.name()
        );
        let exit =
            format!("drain the node first, or accept the risk with: {}", remedy::allow_node(node));
        (risk, exit)
    };
    let world = World { snapshot: &snapshot, ..world };
    bypass::judge(world, request, (Via::Delete, Reason::GuardedPods), is_left, describe)
}

/// It leaves no mark of an interruption, but taints a node first when it disrupts one by choice.
pub fn deletes_interrupted_node(request: &NodeRequest) -> bool {
    let (node, account) =
        (&request.node, request.caller.user.strip_prefix("system:serviceaccount:"));
    node.karpenter_finalizer
        && node.labels.has("karpenter.sh/capacity-type", "spot")
        && !node.is_drained_by(Autoscaler::Karpenter)
        && account.is_some_and(|account| account.contains("karpenter"))
}

/// For a pod whose eviction will be denied until someone acts: how to keep Karpenter off its node.
pub fn advice(world: World, pod: &Pod) -> Option<String> {
    let node = world.snapshot.node_of(pod)?;
    let may_be_chosen = node.karpenter_finalizer
        && !node.deleting
        && !node.is_drained_by(Autoscaler::Karpenter)
        && pod.marks().all(|autoscaler| autoscaler != Autoscaler::Karpenter)
        && world.snapshot.budgets_of(pod).is_empty();
    let (key, value) = Autoscaler::Karpenter.mark();
    may_be_chosen.then(|| {
        format!(
            "Karpenter commits to a node before it asks, and would leave {} terminating unless {} \
             has the annotation {key}={value}",
            node.name(),
            pod.key
        )
    })
}
