//! Where a hand-over that has been written to a ledger stands.

use super::operator_name;
use crate::api::{Action, Attempt, Handover, Mode, Outcome, command};
use crate::groups::{Abilities, Caller, Case, Group, GroupRef, World, explain, serving};
use crate::model::{Name, Pod};
use crate::policy::Role;
use crate::rules::primary::{can_take_over, has_other_primary};
use crate::text::{abridged, plain};

#[derive(Debug, PartialEq)]
pub enum Progress {
    /// It should be begun, if it has not been.
    Wanted,
    /// Nothing is to be asked for now: the primary has stepped down, or its candidate is unfit.
    UnderWay,
    /// It should not be begun any more, for this reason.
    Unwanted(&'static str),
    Succeeded,
    /// The pod left by other means.
    PodLeft,
    TimedOut(String),
}

/// What came of carrying a hand-over one step on.
#[derive(Clone, Debug, PartialEq)]
pub enum Turn {
    Unchanged,
    Asked(String),
    /// The API server has refused the request, so nothing has begun.
    Refused(String),
    Ended(Outcome, String),
}

/// `can` is what whoever carries it out can do, beside what the policy asks of the webhook.
pub fn progress(world: World, attempt: &Attempt, can: Abilities) -> Progress {
    let Some(pod) = pod_of(world, attempt) else {
        return if has_successor(world, attempt) { Progress::Succeeded } else { Progress::PodLeft };
    };
    if has_switched(world, attempt) {
        return Progress::Succeeded;
    }
    // The webhook lets the pod go after a failure, so only a caller that would stop gives up early.
    let is_refused = can.surge && refusal(world, attempt).is_some();
    if !attempt.failed && (is_refused || !attempt.is_running(world.now)) {
        let explained = with_group(world, pod, |_, group| timed_out(world, attempt, Some(group)));
        return Progress::TimedOut(explained.unwrap_or_else(|| timed_out(world, attempt, None)));
    }
    let is_enforced = world.mode_of(attempt.action.reason(), pod) == Mode::Enforce;
    let kind = attempt.action.kind();
    if !world.snapshot.node(&attempt.node).is_some_and(|node| node.is_draining()) {
        return Progress::Unwanted("its node is no longer draining");
    }
    if !is_enforced || !(can.include(kind) || world.policy.handover.contains(&kind)) {
        return Progress::Unwanted("the policy no longer asks for it");
    }
    match &attempt.action {
        Action::Switchover { candidate, .. } if !can_switch(world, pod, candidate) => {
            Progress::UnderWay
        }
        _ => Progress::Wanted,
    }
}

/// Why the Deployment's controller has for a while failed to create the new pod.
fn refusal<'a>(world: World<'a>, attempt: &Attempt) -> Option<&'a str> {
    let Action::Surge { deployment } = &attempt.action else { return None };
    let deployment = world.snapshot.deployments.find(&attempt.pod.namespace, deployment)?;
    let failure = deployment.failure.as_deref()?;
    let lasted = world.now.duration_since(failure.since.max(attempt.started));
    (lasted.as_secs() >= 15).then_some(&failure.message)
}

/// `None` once it has left.
fn pod_of<'a>(world: World<'a>, attempt: &Attempt) -> Option<&'a Pod> {
    let pod = world.snapshot.pods.get(&attempt.pod);
    pod.filter(|pod| pod.uid.is(&attempt.uid) && pod.is_active())
}

fn with_group<T>(world: World, pod: &Pod, look: impl FnOnce(&Case, &Group) -> T) -> Option<T> {
    Case::consider(world, &Caller::default(), pod, |case| {
        let ordinary = || Group::observe(case, GroupRef::ordinary(case.world, case.pod));
        Some(look(case, &case.groups().into_iter().next().unwrap_or_else(ordinary)))
    })
}

/// Whether another pod does the work. The drain's next retry can take the old pod before the
/// hand-over has been seen to succeed.
fn has_successor(world: World, attempt: &Attempt) -> bool {
    let (snapshot, namespace) = (world.snapshot, &attempt.pod.namespace);
    match &attempt.action {
        Action::Surge { deployment } => {
            snapshot.deployments.find(namespace, deployment).is_some_and(|deployment| {
                let pods = snapshot.pods_matching(namespace, &deployment.selector);
                pods.into_iter().any(|pod| serving(world, pod).is_ok())
            })
        }
        Action::Switchover { candidate, .. } => {
            snapshot.pods.find(namespace, candidate).is_some_and(|pod| {
                let profile = world.policy.profile_of(snapshot, pod);
                profile.is_some_and(|profile| profile.role(pod) == Role::Primary)
            })
        }
    }
}

fn can_switch(world: World, primary: &Pod, candidate: &Name) -> bool {
    let look = |case: &Case, group: &Group| {
        let candidate = group.others.iter().find(|other| other.name == candidate.as_str());
        group.own.role == Role::Primary
            && candidate.is_some_and(|candidate| can_take_over(case, candidate).is_ok())
    };
    with_group(world, primary, look) == Some(true)
}

/// Whether the pod has given up the role, and another member has it.
pub(super) fn has_switched(world: World, attempt: &Attempt) -> bool {
    let pod = pod_of(world, attempt).filter(|_| attempt.action.kind() == Handover::Switchover);
    let look =
        |_: &Case, group: &Group| group.own.role != Role::Primary && has_other_primary(group);
    pod.and_then(|pod| with_group(world, pod, look)) == Some(true)
}

fn timed_out(world: World, attempt: &Attempt, group: Option<&Group>) -> String {
    let state = |other: &Pod| {
        let shortfall = serving(world, other).err()?;
        Some(format!("{} {}", other.key.name, explain(world, other, shortfall, false)))
    };
    let states = abridged(group.into_iter().flat_map(Group::other_pods).filter_map(state), "; ");
    let states = if states.is_empty() { states } else { format!(" ({states})") };
    let pod = &attempt.pod;
    match &attempt.action {
        Action::Switchover { candidate, .. } => format!(
            "{} did not move the role from {pod} to {candidate} in five minutes{states}",
            operator_name(group)
        ),
        Action::Surge { deployment } => {
            let what = match refusal(world, attempt) {
                Some(why) => format!("can be created: {}", plain(why)),
                None => format!("became Ready in five minutes{states}"),
            };
            format!(
                "no successor of {pod} {what}. To drop it, run: kubectl rollout undo deployment {}",
                command::target(&pod.sibling(deployment.clone()))
            )
        }
    }
}
