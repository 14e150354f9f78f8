//! `NowhereToGo`: no node could take the pod's successor.

use std::collections::BTreeSet;

use super::{is_guarded, is_last};
use crate::api::{Finding, Reason, Rule};
use crate::groups::{Case, Group, Member, World};
use crate::model::{Autoscaler, INTENT, Pod, Template, Volume};
use crate::placement::{Cause, Placement, is_local, is_pinned};
use crate::rules::delay::Delay;
use crate::rules::needs_action;
use crate::text::abridged;

/// How many missing siblings are given a node before this pod's successor looks for one.
const SIBLINGS_PLACED: usize = 16;

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    if case.node_comes_back() || !is_guarded(case, group) {
        return None;
    }
    let template = case.successor();
    let placement = placement_after_siblings(case, group, &template);
    if let Some(unmodelled) = placement.unmodelled {
        let risk = format!(
            "whether the replacement of {} will find a node is unknown: {unmodelled}",
            case.pod.key
        );
        return Some(Finding::warn(Reason::PlacementUnknown, risk));
    }
    let risk = nowhere(case, &placement)?;
    // An autoscaler adds a node only once a pod is Pending.
    let pinned = || is_pinned(case.world.snapshot, &case.pod.key.namespace, &template, case.node);
    if !placement.is_hopeless() || (case.node.is_scaling_down() && !pinned()) {
        return Some(warn_or_delay(case, Some(group), risk));
    }
    let remedy = format!(
        "add or uncordon a node that fits, or annotate this node {INTENT}=reboot if it is coming back"
    );
    Some(needs_action(case, Reason::NowhereToGo, risk, &remedy))
}

/// The warning for a pod that is not under `replacement`, and whose operator does not place it.
pub fn advise(case: &Case, groups: &[Group]) -> Option<Finding> {
    let is_judged = |group: &Group| {
        group.successor.is_some()
            || (group.has(Rule::Replacement) && group.reference.is_fully_guarded())
    };
    if case.pod.stays_on_node || case.node_comes_back() || groups.iter().any(is_judged) {
        return None;
    }
    let placement =
        Some(case.placement(case.closed_node())).filter(|it| it.unmodelled.is_none())?;
    nowhere(case, &placement).map(|risk| warn_or_delay(case, groups.first(), risk))
}

/// cluster-autoscaler removes a node only to save money, and gives that up if a pod will not go.
fn warn_or_delay(case: &Case, group: Option<&Group>, risk: String) -> Finding {
    let is_optional = case.node.is_drained_by(Autoscaler::Cluster);
    let is_worth_it =
        is_optional && case.pod.is_replica() && group.is_some_and(|it| is_last(case, it));
    match is_worth_it.then(|| Delay::for_patience(case)).flatten() {
        Some(delay) => delay.finding(case, Reason::NowhereToGo, risk, "a node can take it"),
        None => Finding::warn(Reason::NowhereToGo, risk),
    }
}

fn nowhere(case: &Case, placement: &Placement) -> Option<String> {
    let (pod, causes) = (&case.pod.key, placement.found.as_ref().err()?);
    let mut risk = match case.pod.owner.is_some() || case.world.policy.remakes(case.pod) {
        true => format!("no node could take the replacement of {pod}: {causes}"),
        false => format!(
            "{pod} has no owner and will not come back, nor could any node take it: {causes}"
        ),
    };
    let volumes = || case.world.snapshot.volumes_of(case.pod);
    let local = volumes().filter(|volume| is_local(volume, case.node));
    let local = abridged(local.map(|volume| &volume.key.name), ", ");
    let zones = abridged(BTreeSet::from_iter(volumes().flat_map(Volume::zone_names)), ", ");
    if !local.is_empty() {
        risk += &format!(". Its data stays behind on {}, in {local}", case.node.name());
    } else if !zones.is_empty() && causes.iter().any(|(cause, _)| *cause == Cause::Volume) {
        let is_closed = |cause: &Cause| {
            matches!(cause, Cause::Drained | Cause::Cordoned | Cause::NotReady | Cause::Volume)
        };
        risk = match causes.iter().all(|(cause, _)| is_closed(cause)) {
            true => format!("no remaining node is in zone {zones}, where the volume of {pod} is"),
            false => format!("{risk}. Its volume needs a node in zone {zones}"),
        };
    }
    Some(risk)
}

/// Siblings that are already on the move take their nodes first, or two drains would each count
/// on the same spare one.
fn placement_after_siblings(case: &Case, group: &Group, template: &Template) -> Placement {
    let (namespace, closed) = (&case.pod.key.namespace, case.closed_node());
    let moving = group.others.iter().filter(|other| other.is_leaving());
    let leaving: Vec<&Pod> = moving.filter_map(|other| other.pod).chain([case.pod]).collect();

    // A surge pod does not compete: it stands for one of the same replicas.
    let workload = case.world.snapshot.top_workload(case.pod);
    let intended = workload.filter(|_| template.spec.repels_replicas()).map_or(0, |it| it.replicas);
    let is_settled =
        |it: &&Member| !it.is_leaving() && it.pod.is_some_and(|pod| pod.node.is_some());
    let settled = group.others.iter().filter(is_settled).count() + group.unlisted;
    let unplaced = intended.saturating_sub(settled + 1).min(SIBLINGS_PLACED);
    if unplaced == 0 {
        return case.world.search(namespace, template).without(leaving).closing(closed).run();
    }
    let (mut draft, sibling) =
        (case.world.draft(), Template { claims: [].into(), ..template.clone() });
    leaving.iter().for_each(|pod| draft.remove(&pod.key));
    for index in 0..unplaced {
        let key = case.pod.key.sibling(format!("sibling {index}"));
        let pod = Pod { key, labels: sibling.labels.clone(), ..case.pod.clone() };
        if draft.schedule(pod, &sibling, closed).is_none() {
            break;
        }
    }
    World { snapshot: &draft, ..case.world }.search(namespace, template).closing(closed).run()
}
