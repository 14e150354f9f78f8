//! What must stay while drainguard does not answer. Everything else then passes.

use super::modes::Modes;
use crate::api::{Reason, Rule};
use crate::groups::{GroupRef, Roster, StoredVolume, World};
use crate::model::{Node, Pod};
use crate::policy::critical::is_critical;

pub fn pod_fails_closed(world: World, pod: &Pod) -> bool {
    let profile = world.policy.profiles.iter().find(|it| it.matches(world.snapshot, pod));
    if (profile.is_none() && pod.protection().is_none()) || pod.is_finished() || pod.stays_on_node {
        return false;
    }
    let groups = GroupRef::all(world, pod, profile);
    let modes = Modes::of(world, pod, profile, world.snapshot.node_of(pod));
    let is_accepted = |group: &GroupRef| {
        modes.accepts_downtime
            && !profile.is_some_and(|it| it.loses_only_copy(pod))
            && Roster::of(world, group, pod).size <= 1
    };
    let enforces = |group: &GroupRef, rule: &Rule| match rule {
        Rule::Primary => match modes.enforces(Reason::SolePrimary) {
            true => !is_accepted(group),
            false => {
                modes.enforces(Reason::NoReadyStandby) && Roster::of(world, group, pod).size > 1
            }
        },
        Rule::Quorum => modes.enforces(Reason::QuorumAtRisk),
        Rule::Data => modes.enforces(Reason::LastCopy) && !is_accepted(group),
        // The cluster may need to move a critical service before drainguard can run again.
        Rule::Replacement => {
            pod.protection().is_some()
                && modes.enforces(Reason::ReplacementNotReady)
                && !is_critical(world.snapshot, pod)
                && (pod.is_task() || !is_accepted(group))
        }
        _ => false,
    };
    !groups.iter().any(|group| group.rules.contains(&Rule::Controller))
        && groups.iter().any(|group| group.rules.iter().any(|rule| enforces(group, rule)))
}

/// Any copy counts: while nothing is reserved, all the nodes that have one could go.
pub fn node_fails_closed(world: World, node: &Node) -> bool {
    let modes = Modes::of_node(world, node);
    let has_volume =
        || modes.enforces(Reason::LocalData) && !StoredVolume::all_on(world, node).is_empty();
    let has_copy = |pod: &&Pod| {
        pod.stores_in_empty_dir()
            && world.profile_of(pod).is_some_and(|profile| profile.loses_copy(pod))
            && pod_fails_closed(world, pod)
    };
    let has_pod = || {
        modes.enforces(Reason::GuardedPods)
            && world.snapshot.pods_on(node.name()).iter().any(has_copy)
    };
    // The deletion of a spot node may be an interruption, which a refusal would only make worse.
    !node.is_karpenters_spot() && (has_volume() || has_pod())
}
