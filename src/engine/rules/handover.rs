//! Hand-over: where the policy asks for it, drainguard moves the work off a pod before it goes.

mod progress;
#[cfg(test)]
mod tests;

pub use progress::{Progress, progress};

use super::primary::can_take_over;
use crate::api::{Action, Attempt, GroupId, Handover, Outlook, Reason, Rule};
use crate::engine::placement::Search;
use crate::engine::{Case, Finding, Group, Role, Switchover, SwitchoverRequest, World};

fn switchover_of(group: &Group) -> Option<&'static dyn Switchover> {
    group.operators().find_map(|operator| operator.switchover())
}

/// What to write in order to ask for this attempt's switchover.
pub fn switchover_request(world: World, attempt: &Attempt) -> Option<SwitchoverRequest> {
    let mut operators = world.policy.operators.iter();
    operators.find_map(|operator| operator.switchover()?.request(world, attempt))
}

fn operator_name(group: Option<&Group>) -> &'static str {
    group.and_then(switchover_of).map_or("the operator", Switchover::name)
}

/// A dry run or a forecast begins nothing, and must not say that it has.
fn in_progress(attempt: &Attempt, group: &Group, is_real: bool) -> Finding {
    let (asks, restarts) =
        if is_real { ("is asking", "is restarting") } else { ("would ask", "would restart") };
    let pod = &attempt.pod;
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
                "{pod} is the only replica of Deployment \"{deployment}\", \
                 so drainguard {restarts} it with its successor first"
            ),
            "the Deployment removes it once the new pod is Ready",
        ),
    };
    Finding::deny(attempt.action.reason(), Outlook::Wait, risk, exit)
}

/// The webhook surges guarded workloads, and those whose downtime the policy does not accept.
pub fn may_surge(case: &Case, group: &Group) -> bool {
    case.world.policy.handover.contains(&Handover::Surge)
        && !group.has(Rule::Primary)
        && (group.has(Rule::Replacement)
            || case.world.policy.is_for_a_roll
            || case.modes().denies_advice(Reason::Downtime))
}

fn drop_what_it_prevents(findings: &mut Vec<Finding>) {
    use Reason::{BlocksItself, Downtime, LastReplica, ReplacementNotReady};
    findings.retain(|it| {
        !matches!(it.reason, ReplacementNotReady | BlocksItself | Downtime | LastReplica)
    });
}

/// Adds to the plain rules' findings, and gives the attempt to begin, if any.
pub fn judge(
    case: &Case,
    group: &Group,
    dry_run: bool,
    findings: &mut Vec<Finding>,
) -> Option<(GroupId, Attempt)> {
    let (world, pod, modes) = (case.world, case.pod, case.modes());
    let earlier = world.ledgers.get(&group.reference.id).and_then(|ledger| ledger.attempt.as_ref());
    if let Some(attempt) = earlier {
        let running = attempt.is_running(world.now) && !progress::has_switched(world, attempt);
        let involved = pod.uid.is(&attempt.uid)
            || matches!(&attempt.action, Action::Switchover { candidate, .. } if *candidate == pod.key.name);
        if running
            && involved
            && (group.has(attempt.action.reason().rule()) || may_surge(case, group))
        {
            drop_what_it_prevents(findings);
            findings.push(in_progress(attempt, group, true));
        }
        // A standby may recover, so a switchover is tried again. A second restart would not help.
        let too_soon = attempt.action.kind() == Handover::Surge
            || world.now.duration_since(attempt.started) < Attempt::LIMIT * 2;
        if running || (pod.uid.is(&attempt.uid) && too_soon) {
            return None;
        }
    }

    let wanted =
        |kind| world.policy.handover.contains(&kind) && case.node.is_draining() && pod.is_ready();
    let action = if group.has(Rule::Primary) {
        wanted(Handover::Switchover).then(|| switchover(case, group))??
    } else {
        (may_surge(case, group) && wanted(Handover::Surge)).then(|| surge(case, group))??
    };
    if !modes.enforces(action.reason()) {
        return None;
    }
    if world.policy.handover_without_access.contains(&action.kind()) {
        let risk = format!(
            "{} is switched on, but drainguard lacks the RBAC for it, so the plain rules decide",
            action.kind()
        );
        let exit =
            "Grant it with manifests/handover, or the Helm value handover.enabled".to_owned();
        findings.push(Finding { exit, ..Finding::warn(Reason::HandoverUnavailable, risk) });
        return None;
    }
    let attempt = Attempt {
        action,
        pod: pod.key.clone(),
        uid: pod.uid.to_name(),
        node: case.node.name().clone(),
        caller: crate::text::clipped(&case.caller().user, 253).into(),
        started: world.now,
        failed: false,
    };
    drop_what_it_prevents(findings);
    findings.push(in_progress(&attempt, group, !dry_run));
    (!dry_run).then(|| (group.reference.id.clone(), attempt))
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

fn surge(case: &Case, group: &Group) -> Option<Action> {
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let deployment = super::replacement::deployment_of(case)?;
    let rollout = deployment.rollout;
    let shareable =
        |claim| snapshot.claim(namespace, claim).is_some_and(|claim| !claim.single_writer);
    if group.size != 1
        || !rollout.surges_first
        || rollout.paused
        || rollout.in_progress
        || !case.pod.claims.iter().all(shareable)
    {
        return None;
    }
    // The new pod has a new hash, which anti-affinity may go by.
    let mut template = deployment.template.clone();
    let hash = ("pod-template-hash".into(), "surge".into());
    template.labels =
        crate::model::Shared::new(template.labels.iter().cloned().chain([hash]).collect());
    let placement =
        Search::new(snapshot, namespace, &template).closing(Some(case.node.name())).run();
    (placement.found.is_ok() && placement.unmodelled.is_none())
        .then_some(Action::Surge { deployment: deployment.key.name.clone() })
}
