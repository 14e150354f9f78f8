//! `budget`: names the PodDisruptionBudget that would refuse an eviction after admission.

#[cfg(test)]
mod tests;

use crate::api::Reason;
use crate::engine::group::{Absences, serving};
use crate::engine::{Case, Finding, Group, Member, Remedy, Role, remedy};
use crate::model::{Budget, Labels, Phase, Pod};
use crate::text::{abridged, quoted};

const MORE_HEALTHY: &str = "it may go once more of the budget's pods are healthy";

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
            // An operator may add a budget of its own for a while.
            let operators = case.world.policy.operators.iter();
            let remedy = operators.filter(|_| several.len() == 2).find_map(|operator| {
                several.iter().find_map(|budget| operator.temporary_budget(case, budget))
            });
            let Remedy { outlook, exit } = remedy
                .unwrap_or_else(|| Remedy::action("change their selectors so that one covers it"));
            return deny(outlook, risk, exit);
        }
    };
    let risk = format!(
        "PodDisruptionBudget {} holds {} ({} healthy, {} needed), and no override lifts a budget",
        budget.key, pod.key, budget.healthy, budget.desired
    );

    let Remedy { outlook, exit } = way_out(case, group, budget, earlier);
    deny(outlook, risk, exit)
}

fn covers(budget: &Budget, labels: &Labels) -> bool {
    budget.selector.as_ref().is_some_and(|selector| selector.matches(labels))
}

fn way_out(case: &Case, group: Option<&Group>, budget: &Budget, earlier: &[Finding]) -> Remedy {
    // A budget that selects the role lets go of the pod when the role moves.
    let holder_of_role = group.filter(|group| {
        group.size > 1
            && group.own.role == Role::Primary
            && !group.other_pods().all(|other| covers(budget, &other.labels))
    });
    let frees_it = |finding: &Finding| match finding.reason {
        // A rollout deletes the pod, so no budget is asked.
        Reason::SurgeInProgress => true,
        Reason::SwitchoverInProgress => holder_of_role.is_some(),
        _ => false,
    };
    if earlier.iter().any(frees_it) {
        return Remedy::wait("the hand-over frees it");
    }
    let mut all_operators = case.world.policy.operators.iter();
    if let Some(remedy) = all_operators.find_map(|it| it.explain_budget(case, budget)) {
        return remedy;
    }

    let operators = || group.into_iter().flat_map(Group::operators);
    let lift = match (operators().find_map(|operator| operator.budget_switch()), &budget.owner) {
        (Some(switch), _) => switch.into(),
        (None, Some(owner)) => format!(
            "see what {} {} is waiting for, as it owns the budget and would undo an edit",
            owner.kind_name,
            quoted(&owner.name)
        ),
        (None, None) => {
            format!("relax the budget with: kubectl edit pdb {}", remedy::target(&budget.key))
        }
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
    if let Some(setting) = budget.frozen_by.as_ref().filter(|_| holder_of_role.is_none()) {
        return Remedy::action(format!("with {setting} it never allows an eviction; {lift}"));
    }
    if let Some(remedy) = short_of_healthy_pods(case, budget, &lift) {
        return remedy;
    }
    match holder_of_role {
        Some(group) => operators()
            .find_map(|operator| operator.frees_primary(case, group, &lift))
            .unwrap_or_else(|| Remedy::action(format!("switch over to a standby, or {lift}"))),
        None => Remedy::action(format!("add a replica, or {lift}")),
    }
}

/// `None` if the budget would refuse even with all its pods healthy.
fn short_of_healthy_pods(case: &Case, budget: &Budget, lift: &str) -> Option<Remedy> {
    let (snapshot, pod) = (case.world.snapshot, case.pod);
    let count = |number: i32| usize::try_from(number).unwrap_or(0);
    // With a whole number as minAvailable, the status counts only the pods that exist.
    let workload =
        snapshot.top_owner(pod).and_then(|it| snapshot.workload(&pod.key.namespace, &it));
    let intended = workload.filter(|it| covers(budget, &it.template.labels)).map(|it| it.replicas);
    let expected = count(budget.expected).max(intended.unwrap_or(0));
    let needed = (count(budget.desired) + usize::from(pod.is_ready())).max(1);
    if needed > expected {
        return None;
    }

    // Under a budget that covers just one large workload, the Ready pods need only be counted.
    let is_large = intended == Some(expected) && expected > case.world.policy.large_group;
    let (counted, pods) = match snapshot.top_owner(pod).filter(|_| is_large) {
        Some(owner) => {
            let others = snapshot.replicas_under(&pod.key.namespace, &owner, false);
            let others = others.filter_map(|other| snapshot.pods.get(&other.key));
            let mut others: Vec<&Pod> = others.collect();
            others.sort_by_key(|other| &other.key);
            (snapshot.count_under(&pod.key.namespace, &owner, true), others)
        }
        None => (0, snapshot.pods_matching(&pod.key.namespace, budget.selector.as_ref()?)),
    };
    let has_successor = counted + pods.iter().filter(|pod| pod.is_active()).count() >= expected;
    let pods =
        pods.into_iter().filter(|it| it.is_active() || it.is_terminating() && !has_successor);
    let (healthy, down): (Vec<&Pod>, Vec<&Pod>) =
        pods.partition(|it| serving(case.world, it).is_ok());
    let healthy = counted + healthy.len();
    let members: Vec<Member> = down.iter().map(|pod| Member::of(case, None, pod)).collect();
    let shortfalls = members.iter().filter_map(|it| Some((it, it.up.clone().err()?))).collect();
    let absences = Absences::of(case, shortfalls, expected.saturating_sub(healthy));
    Some(if healthy + absences.returning >= needed {
        Remedy::wait(MORE_HEALTHY)
    } else if pod.is_ready() {
        Remedy::action(format!("{}. Mend that, or {lift}", absences.text))
    } else {
        Remedy::action(format!(
            "{}. It serves nobody, which unhealthyPodEvictionPolicy: AlwaysAllow would take into \
             account; mend it, or {lift}",
            absences.text
        ))
    })
}
