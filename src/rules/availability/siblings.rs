//! `LastReplica` and `MajorityAtRisk`: a pod waits for a sibling that is on its way.

use super::{budget_keeps_one, serving_in};
use crate::api::{Finding, Reason};
use crate::groups::{Case, Group, Shortfall, creation_is_refused, down_for};
use crate::model::{Node, OwnerKind, Pod, Template};
use crate::placement::{is_pinned, nodes_of, successor};
use crate::rules::delay::Delay;

/// How many of the missing siblings get a search of the nodes.
const SEARCHES: usize = 4;

pub fn judge(case: &Case, groups: &[Group]) -> Option<Finding> {
    let group = serving_in(case, groups)?;
    let count = Some(group.replicas(case)).filter(|count| !count.can_spare_one())?;
    let (up, size) = (count.up(), count.size);
    // A budget has said what the workload can bear. But a caller that can wait also spares the last
    // replica that its budget would give up: the sibling may be the surge of a run that was killed.
    let is_left_to_budget = case.has_budget()
        && !(case.caller().can.wait_without_limit && up == 0 && !budget_keeps_one(case));
    let is_covered = group.reference.is_workload() || (group.accepts_downtime() && up == 0);
    if is_left_to_budget || !is_covered {
        return None;
    }
    let delay = Delay::for_patience(case).filter(|_| on_its_way(case, group));
    let (pod, title, absences) = (&case.pod.key, group.title(), || count.absences(case).text);
    if up == 0 {
        let delay = delay?;
        let risk = format!("{pod} is the last replica of {title} that is up: {}", absences());
        return Some(delay.finding(case, Reason::LastReplica, risk, "another is up"));
    }
    let reason = Reason::MajorityAtRisk;
    let risk =
        format!("without {pod}, {title} has only {up} of {size} replicas up: {}", absences());
    Some(match delay {
        Some(delay) => delay.finding(case, reason, risk, "the others are a majority"),
        // Waiting does not help, but the lost majority is still put on record.
        None => Finding::recorded(reason, risk),
    })
}

/// Whether a sibling is starting, or it or its successor can be placed, and it has been down for
/// less than the policy's patience.
pub fn on_its_way(case: &Case, group: &Group) -> bool {
    let (world, snapshot) = (case.world, case.world.snapshot);
    let closed = case.closed_node();
    let down = || {
        group
            .others
            .iter()
            .filter_map(|it| Some((it.pod?, it.up.as_ref().err()?)))
            .filter(|it| *it.1 != Shortfall::Superseded)
    };
    let is_recent = |pod: &Pod| down_for(world, pod) < world.policy.patience;
    // One that starts on the node that is being drained is about to be evicted itself.
    let is_starting = |(pod, shortfall): &(&Pod, &Shortfall)| {
        matches!(shortfall, Shortfall::NotReady | Shortfall::NodeNotReady | Shortfall::Unsettled(_))
            && pod.node_name() != closed
            && snapshot.node_of(pod).is_some_and(|node| !node.is_dead(world.now))
    };
    if down().any(|it| is_recent(it.0) && is_starting(&it)) {
        return true;
    }

    let leaving = || down().filter(|it| !is_starting(it)).map(|(pod, _)| pod);
    let fits = |template: Template| {
        let search = world.search(&case.pod.key.namespace, &template);
        search.without(Vec::from_iter(leaving())).closing(closed).run().found.is_ok()
    };
    // A pod that is terminating has a successor already, unless that must take its name.
    let staying = group.pods.iter().filter(|pod| pod.is_active()).count() + group.unlisted;
    let is_short = staying < group.size && !creation_is_refused(case);
    // Plain kubectl does not say that a node comes back. With data at stake, take it that it does.
    let may_return = |node: &&Node| {
        node.is_rebooting() || (group.takes_turns(case.pod) && node.cordoned && !node.deleting)
    };
    let waits_for_its_node = |pod: &Pod| {
        let (namespace, template) = (&pod.key.namespace, pod.template());
        let volumes = pod.claims.iter().filter_map(|claim| snapshot.volume_of(namespace, claim));
        let homes = volumes
            .flat_map(|volume| nodes_of(snapshot, volume))
            .filter_map(|it| snapshot.node(it));
        let mut nodes = snapshot.rebooting_nodes().chain(homes).filter(may_return);
        nodes.any(|it| it.key != case.node.key && is_pinned(snapshot, namespace, &template, it))
    };
    let will_be_placed = |pod: &Pod| match (&pod.node, pod.is_terminating()) {
        (_, true) => is_short && fits(successor(snapshot, pod)),
        (None, _) => fits(pod.template()),
        (Some(_), _) => fits(successor(snapshot, pod)),
    };
    if leaving()
        .filter(|pod| is_recent(pod))
        .take(SEARCHES)
        .any(|pod| will_be_placed(pod) || waits_for_its_node(pod))
    {
        return true;
    }

    // A StatefulSet may make no pod while an earlier one is stuck.
    let is_stateful = case.pod.is_owned_by(OwnerKind::StatefulSet);
    let is_stuck = |pod: &Pod| !is_recent(pod) || (is_stateful && pod.node.is_none());
    let is_missing = is_short
        && group.pods.len() + group.unlisted < group.size
        && !down().any(|it| is_stuck(it.0));
    is_missing && {
        let mut template = successor(snapshot, case.pod);
        if is_stateful {
            template.claims = Box::default();
        }
        fits(template)
    }
}
