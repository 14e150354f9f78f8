//! `acceptDowntime`: the cases in which holding a member would only hang the drain.

use jiff::SignedDuration;

use crate::api::{Finding, Reason};
use crate::groups::{Case, Count, Group};
use crate::model::Pod;
use crate::placement::is_pinned;
use crate::rules::delay::Delay;

/// How long a group may take to copy its data after a member has come back.
const RECOVERY: SignedDuration = SignedDuration::from_mins(30);

/// The members that can be up while this node is drained, if they are too few ever to be enough.
pub fn members_not_pinned_here<'a>(case: &Case, count: &Count<'a>) -> Option<Count<'a>> {
    let is_elsewhere = |pod: &Pod| pod.node.is_some() && pod.node != case.pod.node;
    let is_pinned_here = |pod: &Pod| !is_elsewhere(pod) && can_run_only_here(case, pod);
    let mut rest = count.clone();
    rest.others.retain(|member| !member.pod.is_some_and(is_pinned_here));
    let pinned = count.others.len() - rest.others.len();
    // One that has no pod is left out, as a StatefulSet may not make it while another is Pending.
    rest.size = rest.others.len() + 1;
    (count.size.saturating_sub(1 + pinned) < count.needed).then_some(rest)
}

/// Holds the pod for the policy's patience.
pub fn delay(case: &Case, risk: String, until: &str) -> Finding {
    match Delay::for_patience(case) {
        Some(delay) => delay.finding(case, Reason::QuorumAtRisk, risk, until),
        None => Finding::warn(Reason::Downtime, format!("{risk}, and it has not recovered")),
    }
}

fn can_run_only_here(case: &Case, pod: &Pod) -> bool {
    case.is_only_node_for(pod)
        || is_pinned(case.world.snapshot, &pod.key.namespace, &pod.template(), case.node)
}

/// Some clusters are never healthy, as when an index asks for more copies than there are nodes. So
/// once the group has had time to recover, ill health only delays.
pub fn ill_health_for_a_while(case: &Case, group: &Group, denial: Finding) -> Finding {
    let is_recent = |pod: &Pod| pod.ready_for(case.world.now).is_some_and(|time| time < RECOVERY);
    let mut others = group.others.iter();
    if others.any(|other| other.is_leaving() || other.pod.is_some_and(is_recent)) {
        return denial;
    }
    delay(case, denial.risk, "it is healthy")
}
