//! `replacement`: a pod goes only if another replica serves meanwhile, and its successor has a node.

#[cfg(test)]
mod tests;

use crate::api::{Outlook, Reason};
use crate::effort;
use crate::engine::group::{Absences, creation_is_refused, serving};
use crate::engine::placement::{Placement, Search, is_local, is_pinned, successor};
use crate::engine::{Case, Finding, Group, Member, critical, remedy};
use crate::model::{INTENT, OwnerKind, Pod, Shared, Template, Workload};
use crate::text::{abridged, quoted};

/// How many missing siblings are given a node before this pod's successor looks for one.
const SIBLINGS_PLACED: usize = 16;
/// The steps that a mere warning may take.
const ADVICE: u64 = 500_000;

pub fn judge(case: &Case, group: &Group) -> Vec<Finding> {
    // A Job serves nobody. `availability` waits for a protected one.
    if case.pod.is_owned_by(OwnerKind::Job) {
        return Vec::new();
    }
    let is_critical = group.reference.is_critical_service();
    let is_last =
        group.others.iter().all(|other| other.up.is_err()) && serving(case.world, case.pod).is_ok();
    // With no other node, nothing that a drain could wait for will ever happen.
    let mut nodes = case.world.snapshot.nodes.iter();
    let is_exempt = is_critical
        && !(is_last && nodes.any(|node| node.ready && node.name() != case.node.name()));

    let unhealthy = || super::ill_health(case, group, Reason::ReplacementNotReady);
    let mut findings = Vec::new();
    if !is_exempt {
        findings.extend(not_ready(case, group).or_else(unhealthy));
    }
    if is_last && findings.is_empty() {
        findings.extend(blocks_itself(case, group));
    }
    if is_exempt {
        return findings;
    }
    if case.pod.owner.is_none() {
        findings.push(Finding::warn(
            Reason::NoOwner,
            format!("{} has no owner, so it will not come back", case.pod.key),
        ));
    }
    if case.node_comes_back() {
        return findings;
    }
    if !is_critical {
        findings.extend(rollout_deadlocked(case, group));
    }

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

/// The pod is the last that answers a webhook, which its own successor needs in order to be made.
fn blocks_itself(case: &Case, group: &Group) -> Option<Finding> {
    let template = successor(case.world.snapshot, case.pod);
    let webhook = critical::own_webhook(case.world, case.pod, &template.labels)?;
    // A sibling that exists already can start without being admitted again.
    let survives = |other: &Member| {
        !other.is_leaving() && other.pod.is_some_and(|pod| pod.node != case.pod.node)
    };
    if group.others.iter().any(survives) {
        return None;
    }
    let risk = format!(
        "{} is the last pod behind the fail-closed webhook {}, which would be asked about its \
         replacement, so that could never be created",
        case.pod.key,
        quoted(&webhook.name)
    );
    Some(if group.size > 1 && !creation_is_refused(case) {
        let exit = "it may go once the replacement of another replica has been created";
        Finding::deny(Reason::BlocksItself, Outlook::Wait, risk, exit)
    } else {
        let remedy = "add a replica, or leave its namespace out of the webhook's namespaceSelector";
        case.needs_action(Reason::BlocksItself, risk, remedy)
    })
}

/// The warning for a pod that this rule does not guard.
pub fn advise(case: &Case) -> Option<Finding> {
    if case.pod.stays_on_node || case.node_comes_back() {
        return None;
    }
    let placement = effort::within(ADVICE, || case.placement(case.closed_node()));
    let placement = placement.filter(|placement| placement.unmodelled.is_none())?;
    nowhere(case, &placement).map(|risk| Finding::warn(Reason::NowhereToGo, risk))
}

fn nowhere(case: &Case, placement: &Placement) -> Option<String> {
    let (pod, causes) = (&case.pod.key, placement.found.as_ref().err()?);
    let mut risk = match case.pod.owner {
        Some(_) => format!("no node could take the replacement of {pod}: {causes}"),
        None => format!(
            "{pod} has no owner and will not come back, nor could any node take it: {causes}"
        ),
    };
    let snapshot = case.world.snapshot;
    let volumes = case.pod.claims.iter().filter_map(|it| snapshot.volume_of(&pod.namespace, it));
    let local = volumes.filter(|volume| is_local(volume, case.node));
    let local = abridged(local.map(|volume| &volume.key.name), ", ");
    if !local.is_empty() {
        risk += &format!(". Its data stays behind on {}, in {local}", case.node.name());
    }
    Some(risk)
}

/// Siblings that are already on the move take their nodes first, or two drains would each count
/// on the same spare one.
fn placement_after_siblings(case: &Case, group: &Group, template: &Template) -> Placement {
    let (namespace, closed) = (&case.pod.key.namespace, case.closed_node());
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
    let settled = group.others.iter().filter(is_settled).count() + group.unlisted;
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
    let search = Search::new(&snapshot, namespace, template).using(case.world.shortcuts);
    search.without(leaving).closing(closed).run()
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
    let absences = Absences::of_replicas(case, group)?;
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
            "mend the missing replica, or add or uncordon a node for it",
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
        .filter(|pod| pod.node.is_none() && !pod.is_terminating())
        .take(SIBLINGS_PLACED)
        .find_map(|surge| {
            let old: Vec<&Pod> = replicas().filter(|pod| pod.owner != surge.owner).collect();
            let template = Some(surge.template()).filter(|_| !old.is_empty())?;
            let search = || Search::new(snapshot, namespace, &template);
            let beside = Some(
                search().without(old.iter().copied().filter(|pod| pod.is_terminating())).run(),
            )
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
