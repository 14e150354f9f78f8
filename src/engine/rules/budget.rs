//! `budget`: names the PodDisruptionBudget that would refuse an eviction after admission.

#[cfg(test)]
mod tests;

use crate::api::{Outlook, Reason};
use crate::engine::{Case, Finding, Group, Remedy, Role, remedy};
use crate::model::{Budget, Phase, Pod};
use crate::text::abridged;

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
            let names = abridged(several.iter().map(|budget| &budget.key.name), ", ");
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

    let Remedy { outlook, exit } = if earlier.iter().any(|it| it.reason.is_handover()) {
        Remedy::wait("the hand-over frees it")
    } else {
        let mut operators = case.world.policy.operators.iter();
        let explained = operators.find_map(|operator| operator.explain_budget(case, budget));
        explained.unwrap_or_else(|| way_out(case, group, budget))
    };
    deny(outlook, risk, exit)
}

fn way_out(case: &Case, group: Option<&Group>, budget: &Budget) -> Remedy {
    if !budget.observed
        || budget.desired < budget.expected
        || !case.pod.is_ready() && budget.desired == 0
    {
        return Remedy::wait("it may go once more of the budget's pods are healthy");
    }
    let operators = || group.into_iter().flat_map(Group::operators);
    let lift = match operators().find_map(|operator| operator.budget_switch()) {
        Some(switch) => switch.into(),
        None => format!("relax the budget with: kubectl edit pdb {}", remedy::target(&budget.key)),
    };
    // A budget that selects the role lets go of the pod when the role moves.
    let covers = |other: &Pod| {
        budget.selector.as_ref().is_some_and(|selector| selector.matches(&other.labels))
    };
    let holds_role = |group: &&Group| {
        group.size > 1 && group.own.role == Role::Primary && !group.other_pods().all(covers)
    };
    match group.filter(holds_role) {
        Some(group) => operators()
            .find_map(|operator| operator.frees_primary(case, group, &lift))
            .unwrap_or_else(|| Remedy::action(format!("switch over to a standby, or {lift}"))),
        None => Remedy::action(format!("add a replica, or {lift}")),
    }
}
