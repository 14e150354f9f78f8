//! What an eviction costs the pod itself: its work, or the point of moving it.

use super::delay;
use crate::api::{Outlook, Reason};
use crate::engine::group::protection;
use crate::engine::placement::successor;
use crate::engine::{Case, Finding, remedy};
use crate::model::{OwnerKind, Phase, Taint};

/// Why nothing would run the pod again.
fn why_not_again(case: &Case) -> Option<String> {
    let Some(owner) = &case.pod.owner else { return Some("it has no owner".into()) };
    if owner.kind == OwnerKind::Job {
        let job = case.world.snapshot.jobs.find(&case.pod.key.namespace, &owner.name)?;
        return (!job.retries).then(|| format!("Job \"{}\" has no retry left", owner.name));
    }
    let (kind, name) = (&owner.kind_name, &owner.name);
    case.pod.is_task().then(|| format!("it runs once, and {kind} \"{name}\" may not retry it"))
}

pub fn work_lost(case: &Case) -> Option<Finding> {
    let (pod, key) = (case.pod, &case.pod.key);
    if pod.stays_on_node || pod.phase != Phase::Running {
        return None;
    }
    let is_marked = case.world.policy.is_for_a_roll && pod.marks().next().is_some();
    if pod.is_owned_by(OwnerKind::Job) && (is_marked || protection(pod).is_some()) {
        let how = if is_marked { "marked" } else { "protected" };
        let risk = format!("{key} is a {how} Job's pod, and it is still running");
        let exit = format!(
            "it may go once it has finished; to let it go now, run: {}",
            remedy::allow_pod(pod)
        );
        return Some(Finding::deny(Reason::WorkLost, Outlook::Wait, risk, exit));
    }
    let draining = pod.marks().find(|autoscaler| case.node.is_drained_by(*autoscaler));
    let Some(autoscaler) = draining.or_else(|| pod.marks().next()) else {
        let risk = format!("{key} is running, and will not be run again: {}", why_not_again(case)?);
        return Some(Finding::warn(Reason::WorkLost, risk));
    };
    let (annotation, value) = autoscaler.mark();
    let risk = format!("{key} is marked {annotation}={value}, so an eviction loses its work");
    Some(match draining.and_then(|_| delay::since(case)) {
        Some(since) => delay::finding(case, Reason::WorkLost, risk, "it has finished", since),
        None => Finding::warn(Reason::WorkLost, risk),
    })
}

pub fn comes_back(case: &Case) -> Option<Finding> {
    let (pod, node) = (case.pod, case.node);
    let is_remade = pod.owner.is_some() && !pod.stays_on_node && !node.deleting;
    if !is_remade || !case.is_part_of_a_drain() {
        return None;
    }
    let spec = successor(case.world.snapshot, pod).spec;
    let is_cordoned = node.cordoned || !node.is_scaling_down();
    let mut taints = node.taints.iter().filter(|taint| taint.is_autoscaler_drain());
    let tolerates =
        (!is_cordoned || spec.tolerates(&Taint::CORDON)) && taints.all(|it| spec.tolerates(it));
    tolerates.then(|| {
        let what = if is_cordoned { "the cordon" } else { "the autoscaler's taint" };
        let risk = format!(
            "{} tolerates {what}, so its replacement may land on {} again",
            pod.key,
            node.name()
        );
        Finding::warn(Reason::ComesBack, risk)
    })
}
