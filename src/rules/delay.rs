//! The clock of a delay. It runs from the pod's first delay, whoever asks and however often its
//! siblings are replaced. No delay ever stands between a pod and the last copy of data.

use jiff::{SignedDuration, Timestamp};

use super::exits::wait_or_hurry;
use crate::api::{Finding, Reason};
use crate::groups::{Case, Floor, World, serving};
use crate::model::Pod;
use crate::text::duration;

/// Longer than any drain waits between two tries, so a drain that still ran would have passed.
const RECOVERED_FOR: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Delay {
    since: Timestamp,
    left: SignedDuration,
}

impl Delay {
    /// `None` once the pod has waited for the policy's patience.
    pub fn for_patience(case: &Case) -> Option<Self> {
        Self::new(case, case.world.policy.patience, None)
    }

    /// `None` once the pod has waited this long, counted from any later `restart` of the clock.
    pub fn new(case: &Case, limit: SignedDuration, restart: Option<Timestamp>) -> Option<Self> {
        let (world, pod) = (case.world, case.pod);
        let records = world.snapshot.records_about(&pod.key).into_iter().map(|record| &record.spec);
        let recorded =
            records.filter(|it| pod.uid.is(&it.object.uid)).filter_map(|it| it.waiting_since);
        let since = recorded.chain(world.memory.delayed_since(&pod.uid)).fold(world.now, Ord::min);
        let start = restart.filter(|it| *it <= world.now).map_or(since, |it| it.max(since));
        let left = limit.saturating_sub(world.now.duration_since(start));
        left.is_positive().then_some(Self { since, left })
    }

    pub fn at_most(self, left: SignedDuration) -> Self {
        Self { left: self.left.min(left), ..self }
    }

    pub fn finding(self, case: &Case, reason: Reason, risk: String, until: &str) -> Finding {
        let until = format!("{until}, and in {} at the latest", duration(self.left));
        Finding { waiting_since: Some(self.since), ..wait_or_hurry(case, reason, risk, &until) }
    }
}

/// Whether the pod has gone, or its workload has recovered since the delay began. A later drain
/// then gets the whole patience again.
pub fn delay_is_over(world: World, pod: &Pod, since: Timestamp) -> bool {
    let snapshot = world.snapshot;
    let waits_for_its_work = snapshot
        .node_of(pod)
        .is_some_and(|node| pod.opt_outs(world.now).any(|it| node.is_drained_by(it)));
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
