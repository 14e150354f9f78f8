//! The other replicas of a pod's workload: whether enough are up, or one is on its way.

use crate::engine::group::{creation_is_refused, down_for, up};
use crate::engine::placement::{Search, is_pinned, successor};
use crate::engine::{Case, Group, Shortfall};
use crate::model::{Owner, OwnerKind, Pod, Template, Uid};

/// How many of the missing siblings get a search of the nodes.
const SEARCHES: usize = 4;

/// Of so many replicas, a quarter is more than can be evicted before the cache shows it.
const VAST: usize = 256;

/// How many other replicas should stay up.
pub fn exact_floor(pod: &Pod, size: usize) -> usize {
    if pod.is_owned_by(OwnerKind::StatefulSet) && size >= 3 { size / 2 + 1 } else { 1 }
}

/// The same, but a vast StatefulSet whose majority is far from at risk need not count it out.
pub fn floor(case: &Case, size: usize) -> usize {
    let has_ample_majority = |owner: &Owner| {
        let reserved: usize = case.world.ledgers.values().map(|it| it.reservations.len()).sum();
        let ready = case.world.snapshot.count_under(&case.pod.key.namespace, owner, true);
        ready.saturating_sub(reserved + case.disruption.pods.len()) > size * 3 / 4
    };
    if size > VAST && case.pod.owner.as_deref().is_some_and(has_ample_majority) {
        return 1;
    }
    exact_floor(case.pod, size)
}

/// Other replicas that are up on nodes that stay, if there are so many that the pod can go with no
/// live read. That takes one more than the floor, for an eviction that the cache does not show yet.
pub fn spare_replicas(case: &Case) -> Option<Vec<Uid>> {
    let (snapshot, pod) = (case.world.snapshot, case.pod);
    let owner = snapshot.top_owner(pod)?;
    let size = snapshot.workload(&pod.key.namespace, &owner).map_or(0, |it| it.replicas);
    let is_spare = |other: &&Pod| {
        other.key != pod.key
            && up(case, other).is_ok()
            && snapshot.node_of(other).is_some_and(|node| !node.is_draining())
            && !(case.disruption.dry_run && other.node == pod.node)
    };
    let wanted = floor(case, size) + 1;
    // In a large pool that is all cordoned, the search would take in every replica.
    let ready = snapshot.replicas_under(&pod.key.namespace, &owner, true).take(2 * wanted + VAST);
    let spare = ready.filter(is_spare).take(wanted);
    Some(spare.map(|other| other.uid.clone()).collect::<Vec<_>>()).filter(|it| it.len() == wanted)
}

/// Whether a sibling is starting, or it or its successor can be placed, and it has been down for
/// less than the policy's patience.
pub fn on_its_way(case: &Case, group: &Group) -> bool {
    let (world, snapshot) = (case.world, case.world.snapshot);
    let closed = case.closed_node();
    let down = || group.others.iter().filter_map(|it| Some((it.pod?, it.up.as_ref().err()?)));
    let is_recent = |pod: &Pod| down_for(world, pod) < world.policy.patience;
    // One that starts on the node that is being drained is about to be evicted itself.
    let is_starting = |(pod, shortfall): &(&Pod, &Shortfall)| {
        matches!(shortfall, Shortfall::NotReady | Shortfall::Unsettled(_))
            && pod.node_name() != closed
            && snapshot.node_of(pod).is_some_and(|node| node.ready)
    };
    if down().any(|it| is_recent(it.0) && is_starting(&it)) {
        return true;
    }

    let leaving = || down().filter(|it| !is_starting(it)).map(|(pod, _)| pod);
    let fits = |template: Template| {
        let (search, gone) = (Search::new(snapshot, &case.pod.key.namespace, &template), leaving());
        search
            .without(Vec::from_iter(gone))
            .closing(closed)
            .using(world.shortcuts)
            .run()
            .found
            .is_ok()
    };
    // A pod that is terminating has a successor already, unless that must take its name.
    let staying = group.pods.iter().filter(|pod| pod.is_active()).count();
    let is_short = staying < group.size && !creation_is_refused(case);
    let waits_for_a_reboot = |pod: &Pod| {
        let template = pod.template();
        let mut nodes = snapshot.nodes.iter().filter(|it| it.reboot_intent && it.cordoned);
        nodes.any(|it| {
            it.key != case.node.key && is_pinned(snapshot, &pod.key.namespace, &template, it)
        })
    };
    let will_be_placed = |pod: &Pod| match (&pod.node, pod.is_terminating()) {
        (_, true) => is_short && fits(successor(snapshot, pod)),
        (None, _) => fits(pod.template()),
        (Some(_), _) => fits(successor(snapshot, pod)),
    };
    if leaving()
        .filter(|pod| is_recent(pod))
        .take(SEARCHES)
        .any(|pod| will_be_placed(pod) || waits_for_a_reboot(pod))
    {
        return true;
    }

    // A StatefulSet may make no pod while an earlier one is stuck.
    let is_stateful = case.pod.is_owned_by(OwnerKind::StatefulSet);
    let is_stuck = |pod: &Pod| !is_recent(pod) || (is_stateful && pod.node.is_none());
    let is_missing = is_short && group.pods.len() < group.size && !down().any(|it| is_stuck(it.0));
    is_missing && {
        let mut template = successor(snapshot, case.pod);
        if is_stateful {
            template.claims = Box::default();
        }
        fits(template)
    }
}
