//! A large workload is counted from the index, and only a few of its replicas are looked at.
//!
//! Its rules mostly ask that one replica stays. So a decision finds one that is up, the *cover*,
//! and an approval reads just the pod and its cover live. Both take the same time at any size.

use super::health::up;
use super::reference::Membership;
use super::{Case, Floor, GroupRef, Member, Roster, World};
use crate::api::Rule;
use crate::model::{Owner, Pod, Uid};

/// How many replicas are tried for one on a node that stays.
const TRIED: usize = 256;
/// Of so many replicas, a quarter is more than can be evicted before the cache shows it.
const MAJORITY_BY_INDEX: usize = 256;

fn is_large(world: World, pod: &Pod, owner: &Owner) -> bool {
    let count = |is_ready| world.snapshot.count_under(&pod.key.namespace, owner, is_ready);
    count(true) + count(false) > world.policy.large_group
}

fn stays(world: World, pod: &Pod) -> bool {
    world.snapshot.node_of(pod).is_some_and(|node| !node.is_draining())
}

/// How many other replicas must be seen to be up. The index vouches for an ample majority.
pub fn replicas_to_see(case: &Case, size: usize) -> usize {
    let is_ample = |owner: &Owner| {
        let reserved: usize = case.world.ledgers.values().map(|it| it.reservations.len()).sum();
        let ready = case.world.snapshot.count_under(&case.pod.key.namespace, owner, true);
        ready.saturating_sub(reserved + case.disruption.pods.len()) > size * 3 / 4
    };
    if size > MAJORITY_BY_INDEX && case.pod.owner.as_deref().is_some_and(is_ample) {
        return 1;
    }
    Floor::of_workload(case.pod, size).of(size)
}

/// Other replicas that are up on nodes that stay, if there are so many that the pod can go with no
/// live read. That takes one more than the floor, for an eviction that the cache does not show yet.
pub fn spare_replicas(case: &Case) -> Option<Vec<Uid>> {
    let (snapshot, pod) = (case.world.snapshot, case.pod);
    let owner = snapshot.top_owner(pod)?;
    let size = snapshot.workload(&pod.key.namespace, &owner).map_or(0, |it| it.replicas);
    let is_spare = |other: &&Pod| {
        other.key != pod.key
            && stays(case.world, other)
            && !(case.disruption.dry_run && other.node == pod.node)
            && up(case, other).is_ok()
    };
    let wanted = replicas_to_see(case, size) + 1;
    _ = case.world.work.spend(wanted);
    // In a large pool that is all cordoned, the search would take in every replica.
    let ready = snapshot.replicas_under(&pod.key.namespace, &owner, true).take(2 * wanted + TRIED);
    let spare = ready.filter(is_spare).take(wanted);
    Some(spare.map(|other| other.uid.clone()).collect::<Vec<_>>()).filter(|it| it.len() == wanted)
}

/// Of a large workload: the replicas that are not Ready, and how many beside the pod are.
pub fn unready_replicas<'a>(world: World<'a>, pod: &Pod) -> Option<(Vec<&'a Pod>, usize)> {
    let (snapshot, namespace) = (world.snapshot, &pod.key.namespace);
    let owner = snapshot.top_owner(pod).filter(|owner| is_large(world, pod, owner))?;
    let unready = snapshot.replicas_under(namespace, &owner, false);
    let mut unready = Vec::from_iter(unready.filter_map(|other| snapshot.pods.get(&other.key)));
    unready.sort_by_key(|other| &other.key);
    let own = usize::from(pod.is_ready() && pod.is_active());
    Some((unready, snapshot.count_under(namespace, &owner, true).saturating_sub(own)))
}

/// `None` unless the group is a large workload that one replica is enough for, and has one up.
pub fn cover<'a>(case: &Case<'a>, group: &GroupRef<'a>) -> Option<&'a Pod> {
    let Membership::Workload(owner) = &group.membership else { return None };
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let needs_only_one = || {
        let declared = snapshot.workload(namespace, owner).map_or(0, |it| it.replicas);
        matches!(group.rules[..], [Rule::Replacement | Rule::Availability])
            && group.operators.is_empty()
            && group.profile.is_none_or(|it| it.resource.is_none())
            && replicas_to_see(case, declared.max(snapshot.count_under(namespace, owner, true)))
                == 1
    };
    if !is_large(case.world, case.pod, owner) || !needs_only_one() {
        return None;
    }
    let candidates = || snapshot.replicas_under(namespace, owner, true);
    let is_up = |other: &&Pod| {
        other.key != case.pod.key
            && group.selector.matches(&other.labels)
            && Member::of(case, group.profile, other).up.is_ok()
    };
    // One that is about to be evicted itself would often cost a second round of reads.
    let best = candidates().take(TRIED).filter(|it| stays(case.world, it)).find(is_up);
    snapshot.pods.get(&best.or_else(|| candidates().find(is_up))?.key)
}

/// The pod and its cover, the others that it may have to wait for, and those that bear on where its
/// successor can go. It comes with the number of replicas that it leaves out.
pub fn roster<'a>(
    case: &Case<'a>,
    group: &GroupRef,
    cover: &'a Pod,
) -> Option<(Roster<'a>, usize)> {
    let Membership::Workload(owner) = &group.membership else { return None };
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let workload = snapshot.workload(namespace, owner);
    let spec = workload.map_or(&case.pod.spec, |workload| &workload.template.spec);
    let is_rolling = workload.is_some_and(|workload| workload.rollout.in_progress);

    let count = |is_ready| snapshot.count_under(namespace, owner, is_ready);
    let replicas = count(true) + count(false);
    let mut pods = vec![case.pod, cover];
    if case.pod.is_stateful() {
        pods.extend(unready_replicas(case.world, case.pod)?.0);
        pods.extend(on_the_move(case, owner)?);
    }
    if group.rules.contains(&Rule::Replacement) && (is_rolling || spec.repels_replicas()) {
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
    _ = case.world.work.spend(pods.len());
    pods.sort_by_key(|pod| &pod.key);
    pods.dedup_by_key(|pod| &pod.key);
    // A finished pod is no member, so it is neither listed nor left out.
    let unlisted = replicas.saturating_sub(pods.len());
    pods.retain(|pod| !pod.is_finished());
    let size = workload.map_or(0, |workload| workload.replicas).max(count(true)).max(2);
    Some((Roster { pods, size, voters: size, one_at_a_time: 0, is_declared: true }, unlisted))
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
