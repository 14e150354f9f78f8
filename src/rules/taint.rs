//! `taint`: a `NoExecute` taint evicts pods past the Eviction API, so it is judged as their eviction.

#[cfg(test)]
mod tests;

use super::node::judge_together;
use super::{Decision, NodeCase};
use crate::api::{Finding, Outlook, Reason, command};
use crate::groups::{NodeRequest, World};
use crate::model::{Node, Pod, Taint};
use crate::text::{abridged, word};

fn added<'a>(node: &'a Node, old: &Node) -> Vec<&'a Taint> {
    let is_judged = |taint: &&Taint| {
        !old.taints.contains(taint) && !taint.is_health() && !taint.is_out_of_service()
    };
    node.taints.iter().filter(is_judged).collect()
}

pub fn bypassed(world: World, request: &NodeRequest, old: &Node) -> Vec<Decision> {
    let added = added(&request.node, old);
    if added.is_empty() || old.is_dead(world.now) || world.policy.trusts(&request.caller.user) {
        return Vec::new();
    }
    judge_together(world, request, |pod: &Pod| added.iter().any(|it| pod.spec.evicted_by(it)))
}

pub fn judge(case: &NodeCase, old: &Node) -> Option<Finding> {
    let (node, added) = (case.node, added(case.node, old));
    let describe = |findings, outlook| {
        let keys = abridged(added.iter().filter(|it| it.repels()).map(|it| &it.key), ", ");
        let risk = format!(
            "the NoExecute taint {keys} on node {} would evict guarded pods [{findings}]",
            node.name()
        );
        let exit = match outlook {
            Outlook::Wait => format!(
                "try again later, or let a drain do the waiting: kubectl drain {} --ignore-daemonsets",
                word(node.name())
            ),
            Outlook::Action => format!(
                "drain the node first, or accept the downtime with: {}",
                command::allow_node(node)
            ),
        };
        (risk, exit)
    };
    case.sum_up(Reason::EvictsGuardedPods, describe)
}
