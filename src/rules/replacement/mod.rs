//! `replacement`: a pod goes only if another replica serves meanwhile, and its successor has a node.

pub mod blocks_itself;
pub mod no_owner;
pub mod not_ready;
pub mod nowhere;
pub mod rollout;
#[cfg(test)]
mod tests;

use crate::groups::{Case, Group, serving};
use crate::model::{OwnerKind, Workload};

fn is_last(case: &Case, group: &Group) -> bool {
    serving(case.world, case.pod).is_ok() && !group.last_member().can_spare_one()
}

/// A Job serves nobody. Of a critical service only the last replica is guarded, and only while
/// there is another node, without which nothing that a drain could wait for will ever happen.
fn is_guarded(case: &Case, group: &Group) -> bool {
    let mut nodes = case.world.snapshot.nodes.iter();
    let mut has_another_node = || nodes.any(|node| node.ready && node.name() != case.node.name());
    !case.pod.is_owned_by(OwnerKind::Job)
        && (!group.reference.is_critical_service() || (is_last(case, group) && has_another_node()))
}

pub fn deployment_of<'a>(case: &Case<'a>) -> Option<&'a Workload> {
    let snapshot = case.world.snapshot;
    let owner = snapshot.top_owner(case.pod).filter(|owner| owner.kind == OwnerKind::Deployment)?;
    snapshot.workload(&case.pod.key.namespace, &owner)
}
