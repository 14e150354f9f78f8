//! `teardown`: a live node is not deleted or fenced while something still depends on it.

#[cfg(test)]
mod tests;

use crate::api::{Outlook, Reason};
use crate::engine::placement::is_local;
use crate::engine::{
    Case, Disruption, Finding, Group, GroupRef, NodeRequest, PodTraits, Via, World, remedy,
};
use crate::model::{Attachment, Claim, HOLD_PREFIX, Node, Pod};
use crate::text::{abridged, quoted, word};

pub fn delete(world: World, request: &NodeRequest) -> Vec<Finding> {
    let node = &request.node;
    let mut findings = Vec::from_iter(held(node));
    // Karpenter deletes the Node first, and drains and detaches under its finalizer.
    if !node.karpenter_finalizer {
        findings.extend(volumes_attached(world, node));
        findings.extend(guarded_pods(world, request));
    }
    let of_operators = world.policy.operators.iter().flat_map(|it| it.node_findings(world, node));
    for finding in local_data(world, node).into_iter().chain(of_operators) {
        // A refusal would stall Karpenter for good, but the loss must still be on record.
        let notice =
            || Finding { is_recorded: true, ..Finding::warn(finding.reason, finding.risk.clone()) };
        findings.push(if node.karpenter_finalizer { notice() } else { finding });
    }

    let exemption = if !node.ready || node.is_out_of_service() {
        "is not Ready or is out of service"
    } else if world.policy.trusts(&request.caller.user) && !findings.is_empty() {
        "is deleted by a trusted user"
    } else {
        return findings;
    };
    let passed = findings.into_iter().map(|finding| Finding::warn(finding.reason, finding.risk));
    let dead = Finding::warn(
        Reason::DeadNode,
        format!("node {} {exemption}, so nothing keeps it", node.name()),
    );
    [dead].into_iter().chain(passed).collect()
}

fn held(node: &Node) -> Option<Finding> {
    let (first, _) = node.holds.first()?;
    let holds =
        abridged(node.holds.iter().map(|(name, why)| format!("{name} ({})", quoted(why))), ", ");
    let release = word(&format!("{HOLD_PREFIX}{first}-"));
    let exit = format!(
        "its owner removes a hold when done; to do so yourself, run: kubectl annotate node {} {release}",
        word(node.name())
    );
    Some(Finding::deny(
        Reason::Held,
        Outlook::Wait,
        format!("node {} is held by {holds}", node.name()),
        exit,
    ))
}

fn volume_names(attachments: &[&Attachment]) -> String {
    abridged(
        attachments
            .iter()
            .map(|attachment| attachment.volume.as_ref().unwrap_or(&attachment.key.name)),
        ", ",
    )
}

fn drain_or_override(node: &Node) -> String {
    format!("drain the node first, or accept the risk with: {}", remedy::allow_node(node))
}

fn volumes_attached(world: World, node: &Node) -> Option<Finding> {
    let attachments =
        Some(world.snapshot.attachments_on(node.name())).filter(|found| !found.is_empty())?;
    let claims_one = |pod: &&Pod| {
        let mut volumes = pod
            .claims
            .iter()
            .filter_map(|claim| world.snapshot.claim(&pod.key.namespace, claim)?.volume.as_ref());
        !pod.is_finished()
            && volumes.any(|volume| {
                attachments.iter().any(|attached| attached.volume.as_ref() == Some(volume))
            })
    };
    let users: Vec<&Pod> =
        world.snapshot.pods_on(node.name()).into_iter().filter(claims_one).collect();
    let mut risk =
        format!("node {} still has volumes attached: {}", node.name(), volume_names(&attachments));
    if !users.is_empty() {
        risk += &format!("; claimed by {}", abridged(users.iter().map(|pod| &pod.key), ", "));
    }
    Some(if users.iter().all(|pod| pod.is_terminating()) {
        Finding::deny(
            Reason::VolumesAttached,
            Outlook::Wait,
            risk,
            "it may be deleted once they have detached",
        )
    } else {
        Finding::deny(Reason::VolumesAttached, Outlook::Action, risk, drain_or_override(node))
    })
}

fn local_data(world: World, node: &Node) -> Option<Finding> {
    let volumes = world.snapshot.volumes_naming(node).into_iter();
    let claims: Vec<&Claim> = volumes
        .filter(|volume| is_local(volume, node))
        .filter_map(|volume| world.snapshot.claim_of(volume))
        .collect();
    let risk = format!(
        "node {} alone can reach the data of the claims {}",
        node.name(),
        abridged(claims.iter().map(|claim| &claim.key), ", ")
    );
    let exit = format!(
        "move or give up that data and delete each claim, or accept its loss with: {}",
        remedy::allow_node(node)
    );
    (!claims.is_empty()).then(|| Finding::deny(Reason::LocalData, Outlook::Action, risk, exit))
}

fn guarded_pods(world: World, request: &NodeRequest) -> Option<Finding> {
    let node = &request.node;
    let pods = world.snapshot.pods_on(node.name());
    let keys = pods.iter().map(|pod| &pod.key).collect();
    let disruption = Disruption {
        pods: keys,
        via: Via::Delete,
        caller: &request.caller,
        dry_run: request.dry_run,
    };
    let node_mode = world.policy.mode_of(Reason::GuardedPods, PodTraits::default());
    let counts = |case: &Case| {
        let pod = case.pod;
        let overridden =
            pod.override_annotation.as_ref().is_some_and(|set| set.reason(world.now).is_ok());
        // The node's mode is applied to the finding. A pod counts unless its own mode is laxer.
        let is_last = |group: &GroupRef| {
            let group = Group::observe(case, group.clone());
            pod.is_ready() && group.others.iter().all(|other| other.up.is_err())
        };
        let is_strict = |group: &GroupRef| {
            (!group.is_critical_service() || is_last(group))
                && group.mode(world).max(case.modes().mode(Reason::GuardedPods)) <= node_mode
        };
        pod.is_active()
            && !pod.stays_on_node
            && !overridden
            && GroupRef::all(world, pod, case.profile).iter().any(is_strict)
    };
    let guarded = pods.iter().filter_map(|pod| Case::new(world, &disruption, pod)).filter(counts);
    let pods = Some(abridged(guarded.map(|it| &it.pod.key), ", ")).filter(|it| !it.is_empty())?;
    let risk = format!("node {} still runs guarded pods: {pods}", node.name());
    Some(Finding::deny(Reason::GuardedPods, Outlook::Action, risk, drain_or_override(node)))
}

/// The `out-of-service` taint detaches volumes by force, which corrupts one that is still written to.
pub fn fence(world: World, request: &NodeRequest, old: &Node) -> Option<Finding> {
    let node = &request.node;
    if !old.ready
        || old.is_out_of_service()
        || !node.is_out_of_service()
        || world.policy.trusts(&request.caller.user)
    {
        return None;
    }
    let attachments =
        Some(world.snapshot.attachments_on(node.name())).filter(|found| !found.is_empty())?;
    let risk = format!(
        "node {} is Ready, so the out-of-service taint would detach volumes that may be in use: {}",
        node.name(),
        volume_names(&attachments)
    );
    let exit = format!(
        "power the node off and wait until it is not Ready, or {}",
        drain_or_override(node)
    );
    Some(Finding::deny(Reason::NodeStillAlive, Outlook::Action, risk, exit))
}
