//! A large workload is judged by one other replica that is up, its *witness*, and not by all.
//!
//! Its rules ask only that one replica stays. So an approval reads just the pod and the witness
//! live, and takes the same time whatever the size of the group.

use super::reference::Membership;
use super::{GroupRef, Member, Roster};
use crate::api::Rule;
use crate::engine::Case;
use crate::engine::rules::availability::floor;
use crate::model::Pod;

/// How many replicas are tried for one on a node that stays.
const TRIED: usize = 64;

pub fn find<'a>(case: &Case<'a>, group: &GroupRef<'a>) -> Option<&'a Pod> {
    let Membership::Workload(owner) = &group.membership else { return None };
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let count = |is_ready| snapshot.count_under(namespace, owner, is_ready);
    let needs_only_one = || {
        let declared = snapshot.workload(namespace, owner).map_or(0, |it| it.replicas);
        matches!(group.rules[..], [Rule::Replacement | Rule::Availability])
            && group.profile.is_none_or(|it| it.operators.is_empty() && it.resource.is_none())
            && floor(case, declared.max(count(true))) == 1
    };
    if count(true) + count(false) <= case.world.policy.large_group || !needs_only_one() {
        return None;
    }
    let candidates = || snapshot.replicas_under(namespace, owner, true);
    let is_up = |other: &&Pod| {
        other.key != case.pod.key
            && group.selector.matches(&other.labels)
            && Member::of(case, group.profile, other).up.is_ok()
    };
    // One that is about to be evicted itself would often cost a second round of reads.
    let stays = |other: &&Pod| snapshot.node_of(other).is_some_and(|node| !node.is_draining());
    let best = candidates().take(TRIED).filter(stays).find(is_up);
    snapshot.pods.get(&best.or_else(|| candidates().find(is_up))?.key)
}

/// The pod and its witness alone, unless the others bear on where its successor can go.
pub fn roster<'a>(case: &Case<'a>, group: &GroupRef, witness: &'a Pod) -> Option<Roster<'a>> {
    let Membership::Workload(owner) = &group.membership else { return None };
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let workload = snapshot.workload(namespace, owner);
    let spec = workload.map_or(&case.pod.spec, |workload| &workload.template.spec);
    let is_independent = spec.anti_affinity.is_empty() && spec.host_ports.is_empty();
    let declared = workload.map_or(0, |workload| workload.replicas);
    let size = declared.max(snapshot.count_under(namespace, owner, true)).max(2);
    let mut pods = vec![case.pod, witness];
    pods.sort_by_key(|pod| &pod.key);
    let is_settled = workload.is_none_or(|workload| !workload.rollout.in_progress);
    (is_independent && is_settled).then_some(Roster { pods, size, voters: size, one_at_a_time: 0 })
}
