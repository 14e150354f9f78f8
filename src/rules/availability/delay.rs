//! The clock of a delay. It runs from the pod's first delay, whoever asks and however often its
//! siblings are replaced, so no pod waits for longer than the policy's patience.

use jiff::{SignedDuration, Timestamp};

use crate::api::{Finding, Outlook, Reason, command};
use crate::groups::{Case, Floor, World, serving};
use crate::model::Pod;
use crate::text::duration;

/// Longer than any drain waits between two tries, so a drain that still ran would have passed.
const RECOVERED_FOR: SignedDuration = SignedDuration::from_secs(30);

/// When the pod's delay began, which may be now. `None` once it has lasted long enough.
pub fn since(case: &Case) -> Option<Timestamp> {
    let (world, pod) = (case.world, case.pod);
    let records = world.snapshot.records_about(&pod.key).into_iter().map(|record| &record.spec);
    let recorded =
        records.filter(|it| pod.uid.is(&it.object.uid)).filter_map(|it| it.waiting_since);
    let since = recorded.chain(world.memory.delayed_since(&pod.uid)).fold(world.now, Ord::min);
    (world.now.duration_since(since) < world.policy.patience).then_some(since)
}

pub fn finding(
    case: &Case,
    reason: Reason,
    risk: String,
    until: &str,
    since: Timestamp,
) -> Finding {
    let left = case.world.policy.patience - case.world.now.duration_since(since);
    let exit = format!(
        "it may go once {until}, and in {} at the latest; to let it go now, run: {}",
        duration(left),
        command::allow_pod(case.pod)
    );
    Finding { waiting_since: Some(since), ..Finding::deny(reason, Outlook::Wait, risk, exit) }
}

/// Whether the pod has gone, or its workload has recovered since the delay began. A later drain
/// then gets the whole patience again.
pub fn delay_is_over(world: World, pod: &Pod, since: Timestamp) -> bool {
    let snapshot = world.snapshot;
    let waits_for_its_work =
        snapshot.node_of(pod).is_some_and(|node| pod.opt_outs().any(|it| node.is_drained_by(it)));
    let Some(owner) = snapshot.top_owner(pod).filter(|_| !waits_for_its_work) else {
        return !pod.is_active();
    };
    let size = snapshot.workload(&pod.key.namespace, &owner).map_or(0, |it| it.replicas);
    let others = snapshot.pods_under(&pod.key.namespace, &owner).filter(|it| it.key != pod.key);
    let ready_for: Vec<SignedDuration> = others
        .filter(|other| serving(world, other).is_ok())
        .filter_map(|other| other.ready_for(world.now).filter(|time| *time >= RECOVERED_FOR))
        .collect();
    // A pod's times are in whole seconds.
    let waited = world.now.duration_since(since).saturating_add(SignedDuration::from_secs(1));
    let has_recovered = ready_for.len() >= Floor::of_workload(pod, size).of(size)
        && ready_for.iter().any(|time| *time <= waited);
    has_recovered || !pod.is_active()
}
