//! `quorum`: the members that stay must be a majority.

#[cfg(test)]
mod tests;

use crate::api::{Outlook, Reason};
use crate::engine::group::Absences;
use crate::engine::{Case, Finding, Group, Unknown};

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    let (pod, title) = (&case.pod.key, group.title());
    if !case.pod.is_ready() || !group.own.votes || group.own.health.is_err() {
        return None;
    }
    if let Some(Unknown { cause, until }) = &group.unknown {
        let risk = format!("{pod} may hold up the quorum of {title}, which is unknown: {cause}");
        return Some(super::wait_or_override(case, Reason::QuorumAtRisk, risk, until));
    }
    let voters = || group.others.iter().filter(|other| other.votes);
    let (size, others_up) = (group.voters, voters().filter(|other| other.up.is_ok()).count());
    let majority = size / 2 + 1;
    if others_up >= majority {
        return super::ill_health(case, group, Reason::QuorumAtRisk);
    }
    let mut risk = format!(
        "without {pod}, {title} would have {others_up} of {size} members up, \
         and quorum needs {majority}"
    );
    if size <= 2 {
        return Some(case.needs_action(Reason::QuorumAtRisk, risk, "grow it to three members"));
    }
    let down = voters().filter_map(|other| Some((other, other.up.clone().err()?))).collect();
    let absences = Absences::of(case, down, size.saturating_sub(1 + others_up));
    risk += &format!(": {}", absences.text);
    if others_up + absences.returning < majority {
        return Some(case.needs_action(Reason::QuorumAtRisk, risk, "bring the others back"));
    }
    let exit = "it may go once enough of the others are back";
    Some(Finding::deny(Reason::QuorumAtRisk, Outlook::Wait, risk, exit))
}
