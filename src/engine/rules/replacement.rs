//! `replacement`: a pod goes only if another replica serves meanwhile, and its successor has a node.

#[cfg(test)]
mod tests;

use crate::api::{Outlook, Reason};
use crate::engine::group::{Absences, serving};
use crate::engine::placement::{Placement, Search, is_pinned, successor};
use crate::engine::{Case, Finding, Group, Member, remedy};
use crate::model::{INTENT, OwnerKind, Pod, Shared, Template, Workload};

/// How many missing siblings are given a node before this pod's successor looks for one.
const SIBLINGS_PLACED: usize = 16;

pub fn judge(case: &Case, group: &Group) -> Vec<Finding> {
    let unhealthy = || super::ill_health(case, group, Reason::ReplacementNotReady);
    let mut findings = Vec::from_iter(not_ready(case, group).or_else(unhealthy));
    if case.pod.owner.is_none() {
        findings.push(Finding::warn(
            Reason::NoOwner,
            format!("{} has no owner, so it will not come back", case.pod.key),
        ));
    }
    if case.node_comes_back() {
        return findings;
    }
    findings.extend(rollout_deadlocked(case, group));

    let template = successor(case.world.snapshot, case.pod);
    let placement = placement_after_siblings(case, group, &template);
    // An autoscaler adds a node only once a pod is Pending.
    let pinned = || is_pinned(case.world.snapshot, &case.pod.key.namespace, &template, case.node);
    let is_final = placement.is_hopeless() && (!case.node.is_scaling_down() || pinned());
    findings.extend(match (nowhere(case, &placement), placement.unmodelled) {
        (_, Some(unmodelled)) => {
            let risk = format!(
                "whether the replacement of {} will find a node is unknown: {unmodelled}",
                case.pod.key
            );
            Some(Finding::warn(Reason::PlacementUnknown, risk))
        }
        (Some(risk), _) if is_final => {
            let remedy = format!(
                "add or uncordon a node that fits, \
                 or annotate this node {INTENT}=reboot if it is coming back"
            );
            Some(case.needs_action(Reason::NowhereToGo, risk, &remedy))
        }
        (risk, _) => risk.map(|risk| Finding::warn(Reason::NowhereToGo, risk)),
    });
    findings
}

/// The warning for a pod that this rule does not guard.
pub fn advise(case: &Case) -> Option<Finding> {
    if case.pod.stays_on_node || case.node_comes_back() {
        return None;
    }
    let placement = Some(case.placement()).filter(|placement| placement.unmodelled.is_none())?;
    nowhere(case, &placement).map(|risk| Finding::warn(Reason::NowhereToGo, risk))
}

fn nowhere(case: &Case, placement: &Placement) -> Option<String> {
    let (pod, causes) = (&case.pod.key, placement.found.as_ref().err()?);
    Some(match case.pod.owner {
        Some(_) => format!("no node could take the replacement of {pod}: {causes}"),
        None => format!(
            "{pod} has no owner and will not come back, nor could any node take it: {causes}"
        ),
    })
}

/// Siblings that are already on the move take their nodes first, or two drains would each count
/// on the same spare one.
fn placement_after_siblings(case: &Case, group: &Group, template: &Template) -> Placement {
    let (namespace, closed) = (&case.pod.key.namespace, Some(case.node.name()));
    let moving = group.others.iter().filter(|other| other.is_leaving());
    let leaving: Vec<&Pod> = moving.filter_map(|other| other.pod).chain([case.pod]).collect();
    let spec = &template.spec;
    let competes = !(spec.anti_affinity.is_empty() && spec.host_ports.is_empty());
    // A surge pod does not compete: it stands for one of the same replicas.
    let intended = case
        .world
        .snapshot
        .top_owner(case.pod)
        .and_then(|owner| case.world.snapshot.workload(namespace, &owner));
    let is_settled =
        |it: &&Member| !it.is_leaving() && it.pod.is_some_and(|pod| pod.node.is_some());
    let settled = group.others.iter().filter(is_settled).count();
    let unplaced = intended
        .filter(|_| competes)
        .map_or(0, |workload| workload.replicas.saturating_sub(settled + 1));

    let mut snapshot = std::borrow::Cow::Borrowed(case.world.snapshot);
    let sibling = Template { claims: Box::default(), ..template.clone() };
    for index in 0..unplaced.min(SIBLINGS_PLACED) {
        let search = Search::new(&snapshot, namespace, &sibling)
            .without(leaving.iter().copied())
            .closing(closed);
        let Ok(node) = search.run().found else { break };
        let name = smol_str::format_smolstr!("sibling {index}");
        snapshot.to_mut().pods.insert(Pod {
            key: case.pod.key.sibling(name.clone()),
            uid: name.as_str().into(),
            node: Some(Shared::new(node)),
            labels: sibling.labels.clone(),
            spec: sibling.spec.clone(),
            ..case.pod.clone()
        });
    }
    Search::new(&snapshot, namespace, template).without(leaving).closing(closed).run()
}

pub fn deployment_of<'a>(case: &Case<'a>) -> Option<&'a Workload> {
    let snapshot = case.world.snapshot;
    let owner = snapshot.top_owner(case.pod).filter(|owner| owner.kind == OwnerKind::Deployment)?;
    snapshot.workload(&case.pod.key.namespace, &owner)
}

fn not_ready(case: &Case, group: &Group) -> Option<Finding> {
    if group.size <= 1 || serving(case.world, case.pod).is_err() {
        return None;
    }
    let absences = Absences::of_replicas(case.world, group)?;
    let risk = format!(
        "{} is the last replica of {} that is up: {}",
        case.pod.key,
        group.title(),
        absences.text
    );
    Some(if absences.returning > 0 {
        let mut exit = "it may go once another replica is up".to_owned();
        if let Some(deployment) =
            deployment_of(case).filter(|deployment| deployment.rollout.in_progress)
        {
            exit += &format!(
                "; if the rollout is stuck, run: kubectl rollout undo deployment {}",
                remedy::target(&deployment.key)
            );
        }
        Finding::deny(Reason::ReplacementNotReady, Outlook::Wait, risk, exit)
    } else {
        case.needs_action(
            Reason::ReplacementNotReady,
            risk,
            "add or uncordon a node for the missing replica",
        )
    })
}

fn rollout_deadlocked(case: &Case, group: &Group) -> Option<Finding> {
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let owner = snapshot.top_owner(case.pod)?;
    let deployment = deployment_of(case).filter(|deployment| deployment.rollout.surges_first)?;
    let replicas = || {
        group.pods.iter().copied().filter(|pod| snapshot.top_owner(pod).as_ref() == Some(&owner))
    };

    // Stuck on the old pods: it fits nowhere beside them, and somewhere without them.
    let (surge, causes) = replicas()
        .filter(|pod| pod.node.is_none() && !pod.terminating)
        .take(SIBLINGS_PLACED)
        .find_map(|surge| {
            let old: Vec<&Pod> = replicas().filter(|pod| pod.owner != surge.owner).collect();
            let template = Some(surge.template()).filter(|_| !old.is_empty())?;
            let search = || Search::new(snapshot, namespace, &template);
            let beside =
                Some(search().without(old.iter().copied().filter(|pod| pod.terminating)).run())
                    .filter(Placement::is_hopeless)?;
            beside
                .found
                .err()
                .filter(|_| !search().without(old).run().is_hopeless())
                .map(|causes| (surge, causes))
        })?;

    let risk = format!(
        "the rollout of Deployment {} is stuck: maxUnavailable is 0, and its surge pod {} cannot be placed beside the old ones: {causes}",
        deployment.key, surge.key.name
    );
    let patch = r#"'{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'"#;
    let exit = format!(
        "roll out the affinity first, then the strategy. Restore the strategy once this has finished the rollout: kubectl patch deployment {} -p {patch}",
        remedy::target(&deployment.key)
    );
    Some(Finding::deny(Reason::RolloutDeadlocked, Outlook::Action, risk, exit))
}
