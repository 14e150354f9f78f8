//! `availability`: no workload goes down if waiting would have kept it up, and none goes down
//! unannounced. It needs no label, so it only ever delays, and never past the policy's patience.

pub mod comes_back;
pub mod delay;
pub mod downtime;
pub mod siblings;
#[cfg(test)]
mod tests;
pub mod work_lost;

pub use delay::delay_is_over;

use crate::groups::{Case, Group, serving};

/// Whether the API server itself will keep the last replica of this workload up.
pub fn budget_keeps_one(case: &Case) -> bool {
    let snapshot = case.world.snapshot;
    let replicas = || snapshot.top_workload(case.pod).map(|workload| workload.replicas);
    snapshot.budgets_of(case.pod).iter().any(|budget| budget.keeps_one_of(replicas()))
}

/// The group that the pod serves in. `None` if its eviction takes nothing from anyone.
fn serving_in<'g, 'a>(case: &Case, groups: &'g [Group<'a>]) -> Option<&'g Group<'a>> {
    groups.first().filter(|group| {
        case.pod.is_replica() && group.own.health.is_ok() && serving(case.world, case.pod).is_ok()
    })
}
