//! `budget`: names the PodDisruptionBudget that would refuse an eviction after admission.

#[cfg(test)]
mod tests;

use super::handover;
use super::replacement::deployment_of;
use crate::api::{Action, Finding, Reason, command};
use crate::groups::{Case, Count, Group, Member, OperatorBudget, Remedy};
use crate::model::{Budget, Phase};
use crate::policy::Role;
use crate::text::{abridged, quoted};

const MORE_HEALTHY: &str = "it may go once more of the budget's pods are healthy";

/// drainguard denies a guarded pod itself. An ordinary one it leaves to the API server.
pub fn judge(case: &Case, groups: &[Group]) -> Option<Finding> {
    let is_guarded = groups.iter().any(|group| group.reference.is_fully_guarded());
    refusal(case, groups).map(|it| if is_guarded { it } else { it.into_notice() })
}

/// Why the API server would refuse the eviction.
pub fn refusal(case: &Case, groups: &[Group]) -> Option<Finding> {
    let pod = Some(case.pod).filter(|pod| pod.is_active() && pod.phase != Phase::Pending)?;
    let (risk, Remedy { outlook, exit }) = match case.world.snapshot.budgets_of(pod)[..] {
        [] => return None,
        [budget] if !budget.refuses(pod) => return None,
        [budget] => {
            let risk = format!(
                "PodDisruptionBudget {} holds {} ({} healthy, {} needed), and no override lifts a budget",
                budget.key, pod.key, budget.healthy, budget.desired
            );
            (risk, way_out(case, groups, budget))
        }
        ref several => {
            let names = abridged(several.iter().map(|budget| &budget.key.name), ", ");
            let risk = format!(
                "{} is under several PodDisruptionBudgets ({names}), so the API server refuses to evict it",
                pod.key
            );
            let temporary =
                several.iter().find_map(|it| match of_operator(case, groups.first(), it) {
                    Some(OperatorBudget::Temporary(remedy)) if several.len() == 2 => Some(remedy),
                    _ => None,
                });
            let separate = || Remedy::action("change their selectors so that one covers it");
            (risk, temporary.unwrap_or_else(separate))
        }
    };
    Some(Finding::deny(Reason::BudgetExhausted, outlook, risk, exit))
}

fn of_operator(case: &Case, group: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
    case.world.operators.iter().find_map(|operator| {
        let serves = operator.about().serves;
        let own =
            group.filter(|group| group.profile().is_some_and(|profile| serves(&profile.spec)));
        operator.budget(case, own, budget)
    })
}

fn way_out(case: &Case, groups: &[Group], budget: &Budget) -> Remedy {
    // A budget that selects the role lets go of the pod when the role moves.
    let holds_role = groups.first().is_some_and(|group| {
        group.size > 1
            && group.own.role == Role::Primary
            && !group.other_pods().all(|other| budget.covers(&other.labels))
    });
    // A rollout deletes the pod, so no budget is asked.
    let frees_it = |action| matches!(action, Action::Surge { .. }) || holds_role;
    if handover::action(case, groups).is_some_and(frees_it) {
        return Remedy::wait("the hand-over frees it");
    }
    let is_rolling = || deployment_of(case).is_some_and(|it| it.rollout.in_progress);
    if handover::surge::only_budget_holds(case) && (is_rolling() || budget.healthy < budget.desired)
    {
        return Remedy::wait("a surge frees it once its Deployment is whole");
    }
    let (lift, frees_primary) = match of_operator(case, groups.first(), budget) {
        Some(OperatorBudget::Managed(remedy) | OperatorBudget::Temporary(remedy)) => return remedy,
        Some(OperatorBudget::Plain { switch, frees_primary }) => (switch.into(), frees_primary),
        None => (how_to_lift(budget), None),
    };
    if let Some(failure) = &budget.sync_failure {
        return Remedy::action(format!(
            "the budget failed to sync ({}), so it allows nothing. Without an owner that can be \
             scaled, only a whole number as minAvailable works; {lift}",
            quoted(failure)
        ));
    }
    if !budget.observed {
        return Remedy::wait(MORE_HEALTHY);
    }
    if let Some(setting) = budget.frozen_by.as_ref().filter(|_| !holds_role) {
        return Remedy::action(format!("with {setting} it never allows an eviction; {lift}"));
    }
    short_of_healthy_pods(case, budget, &lift).unwrap_or_else(|| match frees_primary {
        _ if !holds_role => Remedy::action(format!("add a replica, or {lift}")),
        Some(remedy) => remedy,
        None => Remedy::action(format!("switch over to a standby, or {lift}")),
    })
}

fn how_to_lift(budget: &Budget) -> String {
    match &budget.owner {
        Some(owner) => format!(
            "see what {} {} is waiting for, as it owns the budget and would undo an edit",
            owner.kind_name,
            quoted(&owner.name)
        ),
        None => format!("relax the budget with: kubectl edit pdb {}", command::target(&budget.key)),
    }
}

/// `None` if the budget would refuse even with all its pods healthy.
fn short_of_healthy_pods(case: &Case, budget: &Budget, lift: &str) -> Option<Remedy> {
    let mut count = Count::of_budget(case, budget);
    if !case.pod.is_ready() {
        // It may go once the budget is met, towards which its own recovery counts too.
        count.others.insert(0, Member::of(case, None, case.pod));
        (count.size, count.needed) = (count.size + 1, count.needed.max(1));
    }
    let absences = (count.spares() > 0).then(|| count.absences(case))?;
    Some(if count.will_recover(&absences) {
        Remedy::wait(MORE_HEALTHY)
    } else if case.pod.is_ready() {
        Remedy::action(format!("{}. Mend that, or {lift}", absences.text))
    } else {
        Remedy::action(format!(
            "{}. It serves nobody, which unhealthyPodEvictionPolicy: AlwaysAllow would take into \
             account; mend it, or {lift}",
            absences.text
        ))
    })
}
