//! `teardown`: a live node is not deleted or fenced while something still depends on it.

#[cfg(test)]
mod tests;

use super::NodeCase;
use super::modes::Modes;
use crate::api::{Finding, Outlook, Reason, command};
use crate::groups::{Case, Disruption, Group, GroupRef, NodeChange, StoredVolume};
use crate::model::{Attachment, Claim, HOLD_PREFIX, Node, Pod};
use crate::placement::is_local;
use crate::policy::PodTraits;
use crate::text::{abridged, quoted, word};

/// Says so, if the node may be deleted whatever the rules find.
pub fn waiver(case: &NodeCase, is_needed: bool) -> Option<Finding> {
    let NodeCase { world, request, node, .. } = case;
    let why = if !matches!(request.change, NodeChange::Delete) {
        return None;
    } else if !node.ready || node.is_out_of_service() {
        "is not Ready or is out of service"
    } else if is_needed && world.policy.trusts(&request.caller.user) {
        "is deleted by a trusted user"
    } else {
        return None;
    };
    Some(Finding::warn(
        Reason::DeadNode,
        format!("node {} {why}, so nothing keeps it", node.name()),
    ))
}

/// `None` for a node of Karpenter's, which deletes the Node first and empties it under a finalizer.
fn is_final<'a>(case: &NodeCase<'a>) -> Option<&'a Node> {
    Some(case.node).filter(|node| !node.karpenter_finalizer)
}

/// A refusal would stall Karpenter for good, but the loss must still be on record.
fn loses_data(case: &NodeCase, risk: String, remedy: &str) -> Finding {
    let Some(node) = is_final(case) else { return Finding::recorded(Reason::LocalData, risk) };
    let exit = format!("{remedy} with: {}", command::allow_node(node));
    Finding::deny(Reason::LocalData, Outlook::Action, risk, exit)
}

pub fn held(&NodeCase { node, .. }: &NodeCase) -> Option<Finding> {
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
    format!("drain the node first, or accept the risk with: {}", command::allow_node(node))
}

pub fn volumes_attached(case: &NodeCase) -> Option<Finding> {
    let (world, node) = (case.world, is_final(case)?);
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

pub fn local_data(case: &NodeCase) -> Option<Finding> {
    let (world, node) = (case.world, case.node);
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
    let remedy = "move or give up that data and delete each claim, or accept its loss";
    (!claims.is_empty()).then(|| loses_data(case, risk, remedy))
}

pub fn last_copies(case: &NodeCase) -> Option<Finding> {
    let (world, node) = (case.world, case.node);
    let volumes = world.operators.iter().flat_map(|it| it.volumes_on(world.snapshot, node));
    let lost = Vec::from_iter(volumes.filter(|it| !it.outlives(world.snapshot, node.name())));
    let volumes = StoredVolume::describe(&lost)?;
    let risk = format!("{} has the last healthy copy of {volumes}", node.name());
    let remedy = format!(
        "have {} rebuild a replica on another node, or accept the loss",
        lost.first()?.system
    );
    Some(loses_data(case, risk, &remedy))
}

pub fn guarded_pods(case: &NodeCase) -> Option<Finding> {
    let (world, node) = (case.world, is_final(case)?);
    let pods = world.snapshot.pods_on(node.name());
    let disruption = Disruption::of_node(case.request, pods.iter().map(|pod| &pod.key).collect());
    let node_mode = world.policy.mode_of(Reason::GuardedPods, PodTraits::default());
    let counts = |case: &Case| {
        let pod = case.pod;
        let overridden =
            pod.override_annotation.as_ref().is_some_and(|set| set.reason(world.now).is_ok());
        // The node's mode is applied to the finding. A pod counts unless its own mode is laxer.
        let is_last = |group: &GroupRef| {
            let group = Group::observe(case, group.clone());
            pod.is_ready() && !group.last_member().can_spare_one()
        };
        let is_strict = |group: &GroupRef| {
            (!group.is_critical_service() || is_last(group))
                && group.mode(world).max(Modes::of_pod(case).mode(Reason::GuardedPods)) <= node_mode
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
pub fn fence(case: &NodeCase, old: &Node) -> Option<Finding> {
    let NodeCase { world, request, node, .. } = case;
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
