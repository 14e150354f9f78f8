//! `availability`: no workload goes down if waiting would have kept it up, and none goes down
//! unannounced. It needs no label, so it only ever delays.

pub mod comes_back;
pub mod downtime;
pub mod one_at_a_time;
pub mod siblings;
pub mod storage_in_use;
#[cfg(test)]
mod tests;
pub mod work_lost;

use crate::groups::{Case, Group, serving};

/// Whether the API server itself will keep the last replica of this workload up.
pub fn budget_keeps_one(case: &Case) -> bool {
    let snapshot = case.world.snapshot;
    let replicas = || snapshot.top_workload(case.pod).map(|workload| workload.replicas);
    snapshot.budgets_of(case.pod).iter().any(|budget| budget.keeps_one_of(replicas()))
}

/// The group that the pod serves in. `None` if its eviction takes nothing from anyone.
pub fn serving_in<'g, 'a>(case: &Case, groups: &'g [Group<'a>]) -> Option<&'g Group<'a>> {
    groups.first().filter(|group| {
        case.pod.is_replica() && group.own.health.is_ok() && serving(case.world, case.pod).is_ok()
    })
}
