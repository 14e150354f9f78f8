//! `acceptDowntime`: the cases in which holding a member would only hang the drain.

use jiff::SignedDuration;

use super::Peers;
use crate::api::Reason;
use crate::engine::group::workload_of;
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

/// If enough members can never be up while this node is drained: those that can.
pub fn without_the_tied<'a>(case: &Case, peers: &Peers<'a>) -> Option<Peers<'a>> {
    let is_elsewhere = |pod: &Pod| pod.node.is_some() && pod.node != case.pod.node;
    let is_tied = |pod: &Pod| !is_elsewhere(pod) && can_run_only_here(case, pod);
    let mut members = peers.members.clone();
    members.retain(|member| !member.pod.is_some_and(is_tied));
    let tied = peers.members.len() - members.len();
    // One that has no pod is left out, as a StatefulSet may not make it while another is Pending.
    (peers.size.saturating_sub(1 + tied) < peers.needed).then_some(Peers {
        size: members.len() + 1,
        needed: members.len(),
        members,
    })
}

/// Whether all that is missing is a member that an owner of unknown size may never have had.
pub fn waits_for_a_guess(case: &Case, group: &Group, peers: &Peers) -> bool {
    let is_declared = workload_of(case.world.snapshot, case.pod).is_some()
        || group.operators().next().is_some()
        || group.profile().is_some_and(|profile| profile.resource.is_some());
    !is_declared && peers.up() == peers.members.len()
}

/// Holds the pod for the policy's patience.
pub fn delay(case: &Case, risk: String, until: &str) -> Finding {
    match delay::since(case) {
        Some(since) => delay::finding(case, Reason::QuorumAtRisk, risk, until, since),
        None => Finding::warn(Reason::Downtime, format!("{risk}, and it has not recovered")),
    }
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
    delay(case, denial.risk, "it is healthy")
}
