//! `acceptDowntime`: the cases in which holding a member would only hang the drain.

use jiff::SignedDuration;

use super::Peers;
use crate::api::Reason;
use crate::engine::placement::is_pinned;
use crate::engine::rules::availability::delay;
use crate::engine::{Case, Finding, Group};
use crate::model::{Node, Pod, Taint};

/// How long a group may take to copy its data after a member has come back.
const RECOVERY: SignedDuration = SignedDuration::from_mins(30);

/// Whether the group is short of a majority even with this pod, and will stay so.
pub fn quorum_is_lost(case: &Case, voters: &Peers) -> bool {
    1 + voters.up() + voters.absences(case).returning < voters.needed
}

/// Whether enough members can never be up while this node is drained.
pub fn too_many_are_tied(case: &Case, peers: &Peers) -> bool {
    let pods = peers.members.iter().filter_map(|member| member.pod);
    let is_elsewhere = |pod: &&Pod| pod.node.is_some() && pod.node != case.pod.node;
    let tied = pods.filter(|pod| !is_elsewhere(pod) && can_run_only_here(case, pod)).count();
    peers.size.saturating_sub(1 + tied) < peers.needed
}

fn can_run_only_here(case: &Case, pod: &Pod) -> bool {
    let snapshot = case.world.snapshot;
    // A node that is cordoned or down may come back, and so counts.
    let is_reserved_by = |taint: &Taint| {
        taint.repels()
            && !taint.key.starts_with("node.kubernetes.io/")
            && !pod.spec.tolerates(taint)
    };
    let is_another = |node: &Node| {
        node.name() != case.node.name()
            && (node.is_draining() || !node.taints.iter().any(is_reserved_by))
    };
    // An autoscaler that removes a node also adds one for a Pending pod.
    let has_no_other = !case.node.is_scaling_down() && !snapshot.nodes.iter().any(is_another);
    has_no_other || is_pinned(snapshot, &pod.key.namespace, &pod.template(), case.node)
}

/// Some clusters are never healthy, as when an index asks for more copies than there are nodes. So
/// once the group has had time to recover, ill health only delays.
pub fn bounded(case: &Case, group: &Group, denial: Finding) -> Finding {
    let is_recent = |pod: &Pod| pod.ready_for(case.world.now).is_some_and(|time| time < RECOVERY);
    let mut others = group.others.iter();
    if others.any(|other| other.is_leaving() || other.pod.is_some_and(is_recent)) {
        return denial;
    }
    match delay::since(case) {
        Some(since) => delay::finding(case, denial.reason, denial.risk, "it is healthy", since),
        None => {
            Finding::warn(Reason::Downtime, format!("{}, and it has not recovered", denial.risk))
        }
    }
}
