//! `ReplacementNotReady`: the last replica that is up stays until another is.

use super::{deployment_of, is_guarded};
use crate::api::{Finding, Outlook, Reason, command};
use crate::groups::{Case, Group, serving};
use crate::rules::exits::{ill_health, needs_action};

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    if !is_guarded(case, group) {
        return None;
    }
    last_replica(case, group).or_else(|| ill_health(case, group, Reason::ReplacementNotReady))
}

fn last_replica(case: &Case, group: &Group) -> Option<Finding> {
    if group.size <= 1 || serving(case.world, case.pod).is_err() {
        return None;
    }
    let absences = group.last_member().shortage(case)?;
    let risk = format!(
        "{} is the last replica of {} that is up: {}",
        case.pod.key,
        group.title(),
        absences.text
    );
    Some(if absences.returning > 0 {
        let mut exit = "it may go once another replica is up".to_owned();
        if let Some(deployment) =
            deployment_of(case).filter(|deployment| deployment.rollout.in_progress)
        {
            exit += &format!(
                "; if the rollout is stuck, run: kubectl rollout undo deployment {}",
                command::target(&deployment.key)
            );
        }
        Finding::deny(Reason::ReplacementNotReady, Outlook::Wait, risk, exit)
    } else {
        needs_action(
            case,
            Reason::ReplacementNotReady,
            risk,
            "mend the missing replica, or add or uncordon a node for it",
        )
    })
}
