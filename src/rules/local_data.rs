//! `teardown/LocalData`: a Node is not deleted with the last copy of a volume.

#[cfg(test)]
mod tests;

use super::NodeCase;
use super::modes::Modes;
use crate::api::{Effect, Finding, Harm, Outlook, Reason, command};
use crate::groups::{StoredVolume, World};
use crate::model::Claim;
use crate::text::abridged;

pub fn judge(case: &NodeCase) -> Option<Finding> {
    let (world, node) = (case.world, case.node);
    let mut lost = StoredVolume::all_on(world, node);
    lost.retain(|volume| !volume.outlives(world, node.name()));
    let given_up = Vec::from_iter(lost.iter().map(|volume| why_given_up(case, volume)));
    let override_reason = given_up.iter().copied().reduce(Option::and)?.map(String::from);
    if override_reason.is_none() {
        let mut given_up = given_up.iter();
        lost.retain(|_| given_up.next().is_some_and(Option::is_none));
    }

    let (kept, plain): (Vec<_>, Vec<_>) = lost.into_iter().partition(|it| it.system.is_some());
    let (mut risks, mut remedies) = (Vec::new(), Vec::new());
    if !plain.is_empty() {
        let claims = abridged(plain.iter().filter_map(|it| Some(&claim_of(world, it)?.key)), ", ");
        let who = match plain.iter().any(|volume| volume.is_shared_beyond(node.name())) {
            true => "is the last that stays of those that",
            false => "alone",
        };
        risks.push(format!("node {} {who} can reach the data of the claims {claims}", node.name()));
        remedies.push("move or give up that data and delete each claim".to_owned());
    }
    if let Some((volumes, system)) =
        StoredVolume::describe(&kept).zip(kept.first().and_then(|it| it.system))
    {
        risks.push(format!("{} has the last healthy copy of {volumes}", node.name()));
        remedies.push(format!("have {system} rebuild a replica on a node that stays"));
    }
    let risk = risks.join(", and ");
    // A deletion that has begun cannot be taken back.
    if node.deleting {
        return Some(Finding::warn(Reason::LocalData, risk));
    }
    let exit = format!(
        "{}, or accept the loss with: {}",
        remedies.join(", and "),
        command::allow_node(node)
    );
    let effect = if override_reason.is_some() { Effect::Overridden } else { Effect::Denied };
    Some(Finding {
        effect,
        override_reason,
        ..Finding::deny(Reason::LocalData, Outlook::Action, risk, exit)
    })
}

fn claim_of<'a>(world: World<'a>, volume: &StoredVolume) -> Option<&'a Claim> {
    world.snapshot.claim_of(world.snapshot.volumes.find("", volume.name)?)
}

/// The reason of an override on the pods that claim the volume, or on their workloads, if all have one.
fn why_given_up<'a>(case: &NodeCase<'a>, volume: &StoredVolume) -> Option<&'a str> {
    let (world, claim) = (case.world, &claim_of(case.world, volume)?.key);
    let pods = world.snapshot.pods.in_namespace(&claim.namespace);
    _ = world.work.spend(pods.len());
    let users =
        pods.into_iter().filter(|pod| pod.claims.contains(&claim.name) && !pod.is_finished());
    let why = |pod| Modes::of(world, pod, None, None).override_reason(Some(Harm::LostData));
    users.map(why).reduce(Option::and)?
}
