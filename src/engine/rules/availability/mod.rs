//! `availability`: no workload goes down if waiting would have kept it up, and none goes down
//! unannounced. It needs no label, so it only ever delays, and never past the policy's patience.

pub mod delay;
mod siblings;
#[cfg(test)]
mod tests;
mod work;

pub use delay::delay_is_over;
pub use siblings::{floor, spare_replicas};
pub use work::{comes_back, work_lost};

use self::siblings::on_its_way;
use crate::api::{Reason, Rule};
use crate::engine::group::{Absences, serving};
use crate::engine::{Case, Finding, Group, critical};
use crate::model::{Budget, Pod};

/// Whether the pod is one of a workload's replicas, which serve someone.
pub fn is_replica(pod: &Pod) -> bool {
    pod.owner.is_some() && !pod.stays_on_node && !pod.is_task()
}

/// Whether the API server itself will keep the last replica of this workload up.
pub fn budget_keeps_one(case: &Case) -> bool {
    let snapshot = case.world.snapshot;
    let keeps_one = |budget: &&Budget| {
        let workload =
            || snapshot.workload(&case.pod.key.namespace, &snapshot.top_owner(case.pod)?);
        // A budget that spans workloads may be met by the others alone.
        let others = workload().map_or(0, |it| i64::from(budget.expected) - it.replicas as i64);
        i64::from(budget.desired) > others.max(0)
    };
    snapshot.budgets_of(case.pod).iter().any(keeps_one)
}

/// `earlier` are the findings of the rules that guard the group.
pub fn judge(case: &Case, group: &Group, earlier: &[Finding]) -> Vec<Finding> {
    let is_serving = serving(case.world, case.pod).is_ok() && group.own.health.is_ok();
    // These rules name the outage better, also where they are overridden.
    let is_said = |finding: &Finding| {
        finding.reason.guards_safety() && finding.reason.rule() != Rule::Replacement
    };
    if !is_replica(case.pod) || !is_serving || earlier.iter().any(is_said) {
        return Vec::new();
    }
    let others_up = group.others.iter().filter(|other| other.up.is_ok()).count();
    let is_last = others_up == 0;
    let is_held = |it: &Finding| it.blocks() && case.modes().enforces(it.reason);
    // The sibling may be the surge of a run that was killed.
    let waits_in_a_roll = || case.world.policy.is_for_a_roll && is_last && !budget_keeps_one(case);
    let is_short = (group.reference.is_workload() || group.accepts_downtime() && is_last)
        && others_up < floor(case, group.size)
        && (case.world.snapshot.budgets_of(case.pod).is_empty() || waits_in_a_roll())
        && !earlier.iter().any(|it| is_held(it) || it.reason == Reason::ReplacementNotReady);
    let delay = is_short.then(|| delay(case, group, others_up)).flatten();
    let is_announced = earlier.iter().any(|finding| finding.reason == Reason::Downtime);
    // A delay that Warn mode or an override lifts is still an outage.
    let downtime =
        (is_last && !is_announced && !budget_keeps_one(case)).then(|| downtime(case, group));
    delay.into_iter().chain(downtime).collect()
}

fn absences(case: &Case, group: &Group, others_up: usize) -> String {
    let down = group.others.iter().filter_map(|other| Some((other, other.up.clone().err()?)));
    Absences::of(case, down.collect(), group.size.saturating_sub(1 + others_up)).text
}

/// Where waiting does not help, a lost majority is still put on record.
fn delay(case: &Case, group: &Group, others_up: usize) -> Option<Finding> {
    let since = delay::since(case).filter(|_| on_its_way(case, group));
    let (pod, title, absences) = (&case.pod.key, group.title(), absences(case, group, others_up));
    if others_up == 0 {
        let risk = format!("{pod} is the last replica of {title} that is up: {absences}");
        return Some(delay::finding(case, Reason::LastReplica, risk, "another is up", since?));
    }
    let (reason, size) = (Reason::MajorityAtRisk, group.size);
    let risk =
        format!("without {pod}, {title} has only {others_up} of {size} replicas up: {absences}");
    Some(match since {
        Some(since) => delay::finding(case, reason, risk, "the others are a majority", since),
        None => Finding { is_recorded: true, ..Finding::warn(reason, risk) },
    })
}

fn downtime(case: &Case, group: &Group) -> Finding {
    let (pod, title) = (&case.pod.key, group.title());
    let mut risk = match absences(case, group, 0) {
        absences if group.size > 1 => {
            format!("{title} will be down, as {pod} is its last replica that is up: {absences}")
        }
        _ => format!("{title} will be down until it restarts, as {pod} is its only replica"),
    };
    let consequences = critical::consequences(case.world, case.pod);
    if !consequences.is_empty() {
        risk += &format!(". Meanwhile {consequences}");
    }
    Finding::warn(Reason::Downtime, risk)
}
