//! A large workload is judged by one other replica that is up, its *witness*, and not by all.
//!
//! Its rules ask only that one replica stays. So an approval reads just the pod and the witness
//! live, and takes the same time whatever the size of the group.

use super::reference::Membership;
use super::{GroupRef, Member, Roster};
use crate::api::Rule;
use crate::engine::rules::availability::floor;
use crate::engine::{Case, World};
use crate::model::{Owner, Pod};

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

/// The pod and its witness, and those others that bear on where its successor can go. It comes
/// with the number of replicas that it leaves out.
pub fn roster<'a>(
    case: &Case<'a>,
    group: &GroupRef,
    witness: &'a Pod,
) -> Option<(Roster<'a>, usize)> {
    let Membership::Workload(owner) = &group.membership else { return None };
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let workload = snapshot.workload(namespace, owner);
    let spec = workload.map_or(&case.pod.spec, |workload| &workload.template.spec);
    let is_independent = spec.anti_affinity.is_empty() && spec.host_ports.is_empty();
    let is_rolling = workload.is_some_and(|workload| workload.rollout.in_progress);

    let count = |is_ready| snapshot.count_under(namespace, owner, is_ready);
    let replicas = count(true) + count(false);
    let mut pods = vec![case.pod, witness];
    if group.rules.contains(&Rule::Replacement) && (is_rolling || !is_independent) {
        // The owner does not lead to a pod whose ReplicaSet is not cached, or is empty by now.
        if snapshot.pods.most_selected(namespace, &group.selector) != replicas {
            return None;
        }
        pods.extend(on_the_move(case, owner)?);
        // Whether the rollout is stuck depends on all of the old pods.
        if is_rolling && pods.iter().any(|pod| pod.node.is_none()) {
            return None;
        }
    }
    pods.sort_by_key(|pod| &pod.key);
    pods.dedup_by_key(|pod| &pod.key);
    // A finished pod is no member, so it is neither listed nor left out.
    let unlisted = replicas.saturating_sub(pods.len());
    pods.retain(|pod| !pod.is_finished());
    let size = workload.map_or(0, |workload| workload.replicas).max(count(true)).max(2);
    Some((Roster { pods, size, voters: size, one_at_a_time: 0 }, unlisted))
}

/// At least the replicas that have no node, or are leaving theirs. `None` if one may be leaving
/// that is known only by its UID.
fn on_the_move<'a>(case: &Case<'a>, owner: &Owner) -> Option<Vec<&'a Pod>> {
    let World { snapshot, ledgers, memory, now, .. } = case.world;
    if memory.has_approvals() || ledgers.values().any(|ledger| ledger.has_attempt(now)) {
        return None;
    }
    let namespace = &case.pod.key.namespace;
    let reserved = ledgers.values().flat_map(|ledger| &ledger.reservations);
    let names = reserved
        .map(|reservation| &reservation.pod)
        .chain(case.disruption.pods.iter().map(|key| &key.name))
        .chain(snapshot.pending_or_ending_under(namespace, owner).map(|pod| &pod.key.name));
    let pods = names.filter_map(|name| snapshot.pods.find(namespace, name));
    Some(pods.filter(|pod| snapshot.top_owner(pod).as_ref() == Some(owner)).collect())
}
