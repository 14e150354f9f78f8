//! `self`: a controller that drains nodes must outlive its own drain.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::exits::wait_or_hurry;
use crate::api::{Effect, Finding, Harm, Reason, Record, Rule, SubjectKind};
use crate::groups::{
    Caller, Case, Group, Memory, Roster, Via, World, down_for, groups_of, serving,
};
use crate::model::{Key, Pod};
use crate::text::abridged;

fn caller_is_pod(case: &Case, is_controller: bool) -> bool {
    // Only an eviction can be skipped. A caller that taints its own node loses its pod.
    if case.disruption.via != Via::Evict {
        return false;
    }
    if let Some(uid) = &case.caller().pod_uid {
        return case.pod.uid.is(uid);
    }
    let own = Some(case.pod.spec.service_account.as_str())
        .filter(|name| !name.is_empty())
        .unwrap_or("default");
    let account = case
        .caller()
        .user
        .strip_prefix("system:serviceaccount:")
        .and_then(|rest| rest.split_once(':'));
    is_controller && account == Some((case.pod.key.namespace.as_str(), own))
}

/// Whether the pod would come back on another node. A constraint that is not modelled can only
/// narrow the choice, so it is ignored here.
fn can_move(case: &Case) -> bool {
    case.pod.owner.is_some() && case.placement(Some(case.node.name())).found.is_ok()
}

pub fn own_pod(case: &Case, groups: &[Group]) -> Option<Finding> {
    let is_controller = groups.iter().any(|group| group.has(Rule::Controller));
    if !caller_is_pod(case, is_controller) || can_move(case) {
        return None;
    }
    let risk = format!("{} is the caller's own pod, and no other node could run it", case.pod.key);
    Some(Finding::skip(
        Reason::SkippedOwnPod,
        risk,
        "It stays, so that it can finish the drain and uncordon the node",
    ))
}

/// Drains retry by name, so they can hit a StatefulSet's successor on a node that is not draining.
pub fn already_moved(case: &Case, _: &[Group]) -> Option<Finding> {
    if case.disruption.dry_run || case.disruption.has_precondition || case.node.is_draining() {
        return None;
    }
    let snapshot = case.world.snapshot;
    let denial =
        snapshot.records_about(&case.pod.key).into_iter().map(|record| &record.spec).find(
            |record| {
                record.object.kind == SubjectKind::Pod
                    && record.decision == Effect::Denied
                    && record.caller == case.caller().user
                    && !case.pod.uid.is(&record.object.uid)
                    && case.world.now.duration_since(record.last_time) <= Memory::RETRY_WINDOW
                    && snapshot
                        .node(&record.node.as_str().into())
                        .is_some_and(|node| node.is_draining())
            },
        )?;
    let risk = format!(
        "{} has already left {}, and now runs on {}",
        case.pod.key,
        denial.node,
        case.node.name()
    );
    Some(Finding::skip(Reason::AlreadyMoved, risk, "It stays there, as that node is not draining"))
}

pub fn goes_last(case: &Case, group: &Group) -> Option<Finding> {
    if caller_is_pod(case, true) || serving(case.world, case.pod).is_err() {
        return None;
    }
    let absences = group.last_member().shortage(case)?;
    let last = format!(
        "{} is the last pod of the drain controller {} that is up",
        case.pod.key,
        group.title()
    );
    let deny = |risk, until: &str| wait_or_hurry(case, Reason::ControllerGoesLast, risk, until);

    if group.size > 1 && sibling_can_come_up(case, group) {
        return Some(deny(format!("{last}: {}", absences.text), "another is up"));
    }
    let denied = abridged(still_denied(case, group), ", ");
    if !denied.is_empty() {
        return Some(deny(
            format!("{last}, and it is holding back {denied}"),
            "no drain asks for those",
        ));
    }
    if can_move(case) {
        return None;
    }
    let guarded = case
        .world
        .snapshot
        .pods_on(case.node.name())
        .into_iter()
        .filter(|pod| needs_guarding(case, pod));
    let guarded = abridged(guarded.map(|pod| &pod.key), ", ");
    if !guarded.is_empty() {
        return Some(deny(
            format!("{last}, no other node could run it, and guarded pods remain here: {guarded}"),
            "they have gone",
        ));
    }
    case.pod.is_drainguards().then(|| {
        let risk = format!(
            "{} is drainguard's last pod, and no other node could run it: \
             the cluster is now unguarded, apart from what the backstop holds",
            case.pod.key
        );
        Finding::warn(Reason::ClusterUnguarded, risk)
    })
}

/// The guarded pods, on any node, that drainguard itself is denying to a drain that still retries.
fn still_denied<'a>(case: &Case<'a>, group: &Group) -> BTreeSet<&'a Key> {
    if !case.pod.is_drainguards() {
        return BTreeSet::new();
    }
    let (world, snapshot) = (case.world, case.world.snapshot);
    // The retries may have gone to a replica that has only just left, and took its memory along.
    let alone_for =
        group.other_pods().map(|it| down_for(world, it)).chain(case.pod.ready_for(world.now));
    let may_not_know = alone_for.min().is_some_and(|it| it <= Memory::RETRY_WINDOW);
    let recorded = snapshot.blocked_records().filter_map(|Record { spec, .. }| {
        let is_recent = world.now.duration_since(spec.last_time) <= Memory::RETRY_WINDOW;
        let pod = snapshot.pods.find(&spec.object.namespace, &spec.object.name)?;
        (spec.decision == Effect::Denied
            && pod.uid.is(&spec.object.uid)
            && (is_recent || may_not_know))
            .then_some((pod, spec.reason))
    });
    // What lacks a node may need this one back, and then the two drains would wait for each other.
    let needs_a_node = |pod: &Pod, reason: Reason| {
        let is_pending = |member: &&Pod| member.node.is_none();
        reason.harm() == Some(Harm::Stranded)
            || groups_of(world, pod)
                .iter()
                .any(|it| Roster::of(world, it, pod).pods.iter().any(is_pending))
    };
    let denied = world.memory.retried(world).chain(recorded).filter(|(pod, reason)| {
        snapshot.node_of(pod).is_some_and(|node| node.is_draining())
            && needs_guarding(case, pod)
            && !needs_a_node(pod, *reason)
    });
    denied.map(|(pod, _)| &pod.key).collect()
}

/// Whether drainguard's last pod is leaving a draining node, and no other node could run it.
pub fn has_nowhere_left(world: World, namespace: &str) -> bool {
    let mut own = world.snapshot.pods.in_namespace(namespace);
    own.retain(|pod| pod.is_drainguards() && pod.node.is_some());
    let is_stranded = |case: &Case| Some(case.node.is_draining() && !can_move(case));
    !own.iter().any(|pod| pod.is_active())
        && own
            .iter()
            .any(|pod| Case::consider(world, &Caller::default(), pod, is_stranded) == Some(true))
}

/// Whether a sibling is starting on a node that stays, or its successor has a node to go to.
fn sibling_can_come_up(case: &Case, group: &Group) -> bool {
    let (world, pod) = (case.world, case.pod);
    let starting = |other: &Pod| {
        let stays =
            world.snapshot.node_of(other).is_some_and(|node| node.ready && !node.is_draining());
        stays && other.node != pod.node && !other.is_terminating()
    };
    let template = case.successor();
    let search = world.search(&pod.key.namespace, &template);
    group.other_pods().any(starting)
        || search.without(group.other_pods()).closing(Some(case.node.name())).run().found.is_ok()
}

fn needs_guarding(case: &Case, pod: &Pod) -> bool {
    let groups = groups_of(case.world, pod);
    // The caller's own pod is skipped, so it will never have gone.
    let is_callers = case.disruption.via == Via::Evict
        && case.caller().pod_uid.as_ref().is_some_and(|uid| pod.uid.is(uid));
    pod.is_active()
        && !is_callers
        && !pod.stays_on_node
        && !groups.is_empty()
        && groups
            .iter()
            .all(|it| !it.rules.contains(&Rule::Controller) && !it.is_critical_service())
}
