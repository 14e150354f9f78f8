//! `taint`: a `NoExecute` taint evicts pods past the Eviction API, so it is judged as their eviction.

#[cfg(test)]
mod tests;

use super::bypass;
use crate::api::{Outlook, Reason};
use crate::engine::{Decision, NodeRequest, Via, World, remedy};
use crate::model::{Node, Pod, Taint};
use crate::text::{abridged, word};

pub fn judge(world: World, request: &NodeRequest, old: &Node) -> Decision {
    let node = &request.node;
    let is_judged = |taint: &&Taint| {
        !old.taints.contains(taint) && !taint.is_health() && !taint.is_out_of_service()
    };
    let added: Vec<&Taint> = node.taints.iter().filter(is_judged).collect();
    if added.is_empty() || !old.ready || world.policy.trusts(&request.caller.user) {
        return Decision::default();
    }
    let is_evicted = |pod: &Pod| added.iter().any(|taint| pod.spec.evicted_by(taint));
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
                remedy::allow_node(node)
            ),
        };
        (risk, exit)
    };
    bypass::judge(world, request, (Via::Taint, Reason::EvictsGuardedPods), is_evicted, describe)
}
