//! `WorkLost`: the pod's work is lost with it.

use crate::api::{Finding, Reason};
use crate::groups::{Case, Group};
use crate::model::{OwnerKind, Phase};
use crate::rules::delay::Delay;
use crate::rules::exits::wait_or_hurry;

/// Why nothing would run the pod again.
fn why_not_again(case: &Case) -> Option<String> {
    if case.world.policy.remakes(case.pod) {
        return None;
    }
    let Some(owner) = &case.pod.owner else { return Some("it has no owner".into()) };
    if owner.kind == OwnerKind::Job {
        let job = case.world.snapshot.jobs.find(&case.pod.key.namespace, &owner.name)?;
        return (!job.retries).then(|| format!("Job \"{}\" has no retry left", owner.name));
    }
    let (kind, name) = (&owner.kind_name, &owner.name);
    case.pod.is_task().then(|| format!("it runs once, and {kind} \"{name}\" may not retry it"))
}

pub fn judge(case: &Case, _: &[Group]) -> Option<Finding> {
    let (pod, key) = (case.pod, &case.pod.key);
    if pod.stays_on_node || !pod.is_active() {
        return None;
    }
    let is_waited_for =
        case.caller().can.wait_without_limit && pod.opt_outs(case.world.now).next().is_some();
    if pod.is_owned_by(OwnerKind::Job) && (is_waited_for || pod.protection().is_some()) {
        let how = if is_waited_for { "marked" } else { "protected" };
        let risk = format!("{key} is a {how} Job's pod, and it is still running");
        return Some(wait_or_hurry(case, Reason::WorkLost, risk, "it has finished"));
    }
    let draining =
        pod.opt_outs(case.world.now).find(|autoscaler| case.node.is_drained_by(*autoscaler));
    let Some(autoscaler) = draining.or_else(|| pod.opt_outs(case.world.now).next()) else {
        let state = if pod.phase == Phase::Running { "is running" } else { "has not run yet" };
        let risk = format!("{key} {state}, and will not be run again: {}", why_not_again(case)?);
        return Some(Finding::warn(Reason::WorkLost, risk));
    };
    let (annotation, _) = autoscaler.opt_out();
    let value = pod.annotation(annotation)?;
    let risk = format!("{key} is marked {annotation}={value}, so an eviction loses its work");
    Some(match draining.and_then(|_| Delay::for_patience(case)) {
        Some(delay) => delay.finding(case, Reason::WorkLost, risk, "it has finished"),
        None => Finding::warn(Reason::WorkLost, risk),
    })
}
