//! `budget`: names the PodDisruptionBudget that would refuse an eviction after admission.

#[cfg(test)]
mod tests;

use crate::engine::case::Case;
use crate::engine::policy::Operator;
use crate::engine::{Finding, Group, remedy};
use crate::model::text::some;
use crate::model::{Budget, Outlook, Phase, Pod, Reason};

/// The API server's own test.
fn refuses(budget: &Budget, pod: &Pod) -> bool {
    let spares_unready =
        budget.always_allows_unready || (budget.healthy >= budget.desired && budget.desired > 0);
    (pod.is_ready() || !spares_unready) && (!budget.observed || budget.allowed <= 0)
}

/// `earlier` are the findings so far, which may hold a hand-over.
pub fn judge(case: &Case, group: Option<&Group>, earlier: &[Finding]) -> Option<Finding> {
    let pod = case.pod;
    if !pod.is_active() || pod.phase == Phase::Pending {
        return None;
    }
    let deny = |outlook, risk, exit: String| {
        Some(Finding::deny(Reason::BudgetExhausted, outlook, risk, exit))
    };
    let budget = match case.world.snapshot.budgets_of(pod)[..] {
        [] => return None,
        [budget] => Some(budget).filter(|budget| refuses(budget, pod))?,
        ref several => {
            let names = some(several.iter().map(|budget| &budget.key.name), ", ");
            let risk = format!(
                "{} is under several PodDisruptionBudgets ({names}), so the API server refuses to evict it",
                pod.key
            );
            return deny(
                Outlook::Action,
                risk,
                "change their selectors so that one covers it".into(),
            );
        }
    };
    let risk = format!(
        "PodDisruptionBudget {} holds {} ({} healthy, {} needed), and no override lifts a budget",
        budget.key, pod.key, budget.healthy, budget.desired
    );

    if earlier.iter().any(|finding| finding.reason.is_handover()) {
        return deny(Outlook::Wait, risk, "the hand-over frees it".into());
    }
    if !budget.observed
        || budget.desired < budget.expected
        || !pod.is_ready() && budget.desired == 0
    {
        return deny(
            Outlook::Wait,
            risk,
            "it may go once more of the budget's pods are healthy".into(),
        );
    }

    let profile = group.and_then(|group| group.guard.profile);
    let operator = profile.and_then(|profile| profile.operator);
    let lift = match operator {
        Some(Operator::Zalando) => {
            "set enable_pod_disruption_budget to false in the operator's configuration".into()
        }
        Some(Operator::CloudNativePG) => "set enablePDB to false in the Cluster".into(),
        None => format!("relax the budget with: kubectl edit pdb {}", remedy::target(&budget.key)),
    };
    // A budget that selects the role lets go of the pod when the role moves.
    let covers = |other: &Pod| {
        budget.selector.as_ref().is_some_and(|selector| selector.matches(&other.labels))
    };
    let holds_role = |group: &&Group| {
        group.size > 1
            && profile.is_some_and(|profile| profile.is_primary(pod))
            && !group.others(pod).all(covers)
    };
    let Some(group) = group.filter(holds_role) else {
        return deny(Outlook::Action, risk, format!("add a replica, or {lift}"));
    };

    let standby_nodes: Vec<_> =
        group.others(pod).filter_map(|other| case.world.snapshot.node_of(other)).collect();
    let all_draining =
        !standby_nodes.is_empty() && standby_nodes.iter().all(|node| node.is_draining());
    let first = standby_nodes.iter().find(|node| all_draining && node.name() != case.node.name());
    match (operator, first) {
        (Some(Operator::CloudNativePG), Some(node)) if case.node.is_draining() => deny(
            Outlook::Action,
            risk,
            format!("drain {} first, so that a standby can take over, or {lift}", node.name()),
        ),
        (Some(Operator::CloudNativePG), _) if case.node.is_draining() => deny(
            Outlook::Wait,
            risk,
            format!("the operator moves the role off a draining node; if it does not, {lift}"),
        ),
        (Some(Operator::Zalando), _) if case.node.cordoned => deny(
            Outlook::Wait,
            risk,
            format!(
                "the operator moves the role off a cordoned node, once; if it does not, switch over, or {lift}"
            ),
        ),
        _ => deny(Outlook::Action, risk, format!("switch over to a standby, or {lift}")),
    }
}
