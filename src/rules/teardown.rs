//! `teardown`: a live node is not deleted or fenced while something still depends on it.

#[cfg(test)]
mod tests;

use super::NodeCase;
use super::modes::Modes;
use crate::api::{Finding, Harm, Outlook, Reason, command};
use crate::groups::{
    Case, Disruption, Group, GroupRef, NodeChange, NodeRequest, World, before_blip,
};
use crate::model::{Attachment, HOLD_PREFIX, Node, Pod, Taint};
use crate::policy::PodTraits;
use crate::text::{abridged, quoted, word};

/// Why the node may be deleted whatever the rules find.
pub fn why_waived(world: World, request: &NodeRequest) -> Option<&'static str> {
    if !matches!(request.change, NodeChange::Delete) {
        None
    } else if request.node.is_dead(world.now) {
        Some("is not Ready or is out of service")
    } else {
        world.policy.trusts(&request.caller.user).then_some("is deleted by a trusted user")
    }
}

/// `None` for a node of Karpenter's, which deletes the Node first and empties it under a finalizer.
fn is_final<'a>(case: &NodeCase<'a>) -> Option<&'a Node> {
    Some(case.node).filter(|node| !node.karpenter_finalizer)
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
    } else if node.cordoned && users.iter().all(|pod| pod.spec.tolerates(&Taint::CORDON)) {
        let exit = format!(
            "no drain keeps off a pod that tolerates the cordon. Remove that toleration, or accept the risk with: {}",
            command::allow_node(node)
        );
        Finding::deny(Reason::VolumesAttached, Outlook::Action, risk, exit)
    } else {
        Finding::deny(Reason::VolumesAttached, Outlook::Action, risk, drain_or_override(node))
    })
}

pub fn guarded_pods(case: &NodeCase) -> Option<Finding> {
    let node = is_final(case)?;
    let before = before_blip(case.world, node, |_| true);
    let world = World { snapshot: before.as_ref().unwrap_or(case.world.snapshot), ..case.world };
    let pods = world.snapshot.pods_on(node.name());
    let disruption = Disruption::of_node(case.request, pods.iter().map(|pod| &pod.key).collect());
    let node_mode = world.policy.mode_of(Reason::GuardedPods, PodTraits::default());
    let counts = |case: &Case| {
        let pod = case.pod;
        // The node's own override is applied to the finding, and so leaves a record.
        let harm = case.profile.is_some_and(|it| it.loses_copy(pod)).then_some(Harm::LostData);
        let overridden = Modes::of_pod(case).without_node().override_reason(harm).is_some();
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
    let guarded = Some(Vec::from_iter(guarded)).filter(|it| !it.is_empty())?;
    let has_copy = |it: &Case| it.profile.is_some_and(|profile| profile.loses_copy(it.pod));
    let harm = Some(if guarded.iter().any(has_copy) { Harm::LostData } else { Harm::Restart });
    let pods = abridged(guarded.iter().map(|it| &it.pod.key), ", ");
    let risk = format!("node {} still runs guarded pods: {pods}", node.name());
    Some(Finding {
        harm,
        ..Finding::deny(Reason::GuardedPods, Outlook::Action, risk, drain_or_override(node))
    })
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
