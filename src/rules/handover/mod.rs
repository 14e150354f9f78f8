//! Hand-over: where the policy asks for it, drainguard moves the work off a pod before it goes.

mod progress;
pub mod surge;
#[cfg(test)]
mod tests;

pub use progress::{Progress, Turn, progress};

use super::modes::Modes;
use super::primary::can_take_over;
use crate::api::{Action, Attempt, Finding, GroupId, Handover, Outlook, Reason, Rule};
use crate::groups::{Case, Group, Switchover, SwitchoverRequest, World};
use crate::policy::Role;

fn switchover_of(group: &Group) -> Option<&'static dyn Switchover> {
    group.operators().find_map(|operator| operator.about().switchover)
}

/// What to write in order to ask for this attempt's switchover.
pub fn switchover_request(world: World, attempt: &Attempt) -> Option<SwitchoverRequest> {
    world.operators.iter().find_map(|it| it.about().switchover?.request(world, attempt))
}

fn operator_name(group: Option<&Group>) -> &'static str {
    group.and_then(switchover_of).map_or("the operator", Switchover::name)
}

/// A dry run or a forecast begins nothing, and must not say that it has.
fn in_progress(attempt: &Attempt, group: &Group, is_real: bool) -> Finding {
    let (asks, restarts) =
        if is_real { ("is asking", "is restarting") } else { ("would ask", "would restart") };
    let pod = &attempt.pod;
    let what = if group.size > 1 { "a replica of" } else { "the only replica of" };
    let (risk, exit) = match &attempt.action {
        Action::Switchover { candidate, .. } => (
            format!(
                "drainguard {asks} {} to move the primary role from {pod} to {candidate}",
                operator_name(Some(group))
            ),
            "the eviction passes once the role has moved",
        ),
        Action::Surge { deployment } => (
            format!(
                "{pod} is {what} Deployment \"{deployment}\", \
                 so drainguard {restarts} it with its successor first"
            ),
            "the Deployment removes it once the new pod is Ready",
        ),
    };
    Finding::deny(attempt.action.reason(), Outlook::Wait, risk, exit)
}

/// The webhook surges guarded workloads, and those whose downtime the policy does not accept. A
/// caller that can surge does so for any.
pub fn may_surge(case: &Case, group: &Group) -> bool {
    let is_wanted =
        || group.has(Rule::Replacement) || Modes::of_pod(case).denies_advice(Reason::Downtime);
    let by_webhook = || case.world.policy.handover.contains(&Handover::Surge) && is_wanted();
    !group.has(Rule::Primary) && (case.caller().can.surge || by_webhook())
}

enum State {
    Running(Attempt),
    Wanted(Attempt),
    /// The policy asks for it, but RBAC does not permit it.
    Forbidden(Handover),
}

pub fn judge(case: &Case, groups: &[Group]) -> Option<Finding> {
    Some(match first(case, groups)? {
        (group, State::Running(attempt)) => in_progress(&attempt, group, true),
        (group, State::Wanted(attempt)) => in_progress(&attempt, group, !case.disruption.dry_run),
        (_, State::Forbidden(kind)) => {
            let risk = format!(
                "{kind} is switched on, but drainguard lacks the RBAC for it, so the plain rules decide"
            );
            let exit = "Grant it with manifests/handover, or the Helm value handover.enabled";
            Finding::warn(Reason::HandoverUnavailable, risk).with_exit(exit)
        }
    })
}

/// The hand-over that is moving the pod's work, or is about to.
pub fn action(case: &Case, groups: &[Group]) -> Option<Action> {
    match first(case, groups)? {
        (_, State::Running(attempt) | State::Wanted(attempt)) => Some(attempt.action),
        (_, State::Forbidden(_)) => None,
    }
}

pub fn to_begin(case: &Case, groups: &[Group]) -> Option<(GroupId, Attempt)> {
    match (!case.disruption.dry_run).then(|| first(case, groups))?? {
        (group, State::Wanted(attempt)) => Some((group.reference.id.clone(), attempt)),
        _ => None,
    }
}

fn first<'g, 'a>(case: &Case, groups: &'g [Group<'a>]) -> Option<(&'g Group<'a>, State)> {
    groups.iter().find_map(|group| Some((group, state(case, group)?)))
}

fn state(case: &Case, group: &Group) -> Option<State> {
    let (world, pod) = (case.world, case.pod);
    let earlier = world.ledgers.get(&group.reference.id).and_then(|ledger| ledger.attempt.as_ref());
    if let Some(attempt) = earlier {
        if attempt.is_running(world.now) && !progress::has_switched(world, attempt) {
            let is_involved = pod.uid.is(&attempt.uid)
                || (attempt.action.kind() == Handover::Surge && surge::only_budget_holds(case))
                || matches!(&attempt.action, Action::Switchover { candidate, .. } if *candidate == pod.key.name);
            let applies = group.has(attempt.action.reason().rule()) || may_surge(case, group);
            return (is_involved && applies).then(|| State::Running(attempt.clone()));
        }
        // A standby may recover, so a switchover is tried again. A second restart would not help.
        let is_too_soon = attempt.action.kind() == Handover::Surge
            || world.now.duration_since(attempt.started) < Attempt::LIMIT * 2;
        if pod.uid.is(&attempt.uid) && is_too_soon {
            return None;
        }
    }
    let may_switch =
        case.caller().can.switch_over || world.policy.handover.contains(&Handover::Switchover);
    let action = match () {
        _ if !case.node.is_draining() || !pod.is_ready() => return None,
        _ if group.has(Rule::Primary) && may_switch => switchover(case, group)?,
        _ if may_surge(case, group) => surge::action(case, group)?,
        _ => return None,
    };
    if !Modes::of_pod(case).enforces(action.reason()) {
        return None;
    }
    if world.policy.handover_without_access.contains(&action.kind()) {
        return Some(State::Forbidden(action.kind()));
    }
    Some(State::Wanted(Attempt {
        action,
        pod: pod.key.clone(),
        uid: pod.uid.to_name(),
        node: case.node.name().clone(),
        caller: crate::text::clipped(&case.caller().user, 253).into(),
        started: world.now,
        failed: false,
        generation: super::replacement::deployment_of(case).map(|it| it.generation),
    }))
}

fn switchover(case: &Case, group: &Group) -> Option<Action> {
    let profile = group.profile().filter(|_| group.own.role == Role::Primary)?;
    let scope = switchover_of(group)?.scope(case.world, profile, case.pod)?;
    let standbys = group.others.iter().filter(|standby| can_take_over(case, standby).is_ok());
    let standbys = standbys.filter_map(|standby| Some((standby.pod?, standby.lag)));
    let (candidate, _) = standbys.min_by_key(|(pod, lag)| {
        let draining = case.world.snapshot.node_of(pod).is_none_or(|node| node.is_draining());
        (draining, lag.unwrap_or(u64::MAX))
    })?;
    Some(Action::Switchover { scope, candidate: candidate.key.name.clone() })
}
