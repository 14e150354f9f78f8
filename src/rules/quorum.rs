//! `quorum`: the members that stay must be a majority, and those that hold data go one at a time.

#[cfg(test)]
mod tests;
mod unhelpful_waits;

use self::unhelpful_waits::{delay, ill_health_for_a_while, members_not_pinned_here};
use super::exits::{ill_health, needs_action, wait_or_override};
use crate::api::{Finding, Outlook, Reason};
use crate::groups::{Case, Count, Group, Unknown, workload_of};

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    let (own, pod, title) = (&group.own, &case.pod.key, group.title());
    if !case.pod.is_ready() || !(own.votes || own.one_at_a_time) || own.health.is_err() {
        return None;
    }
    if let Some(Unknown { cause, until }) = &group.unknown {
        let risk = format!("{pod} may hold up the quorum of {title}, which is unknown: {cause}");
        return Some(wait_or_override(case, Reason::QuorumAtRisk, risk, until));
    }
    let findings = [
        own.votes.then(|| majority(case, group)),
        Some(own_workload(case, group)),
        own.one_at_a_time.then(|| one_at_a_time(case, group)),
        // Where some members hold the data, health is about those. One alone has no copies to make.
        (group.one_at_a_time == 0 || own.one_at_a_time && group.one_at_a_time > 1)
            .then(|| health(case, group)),
    ];
    findings.into_iter().flatten().flatten().min_by_key(|finding| !finding.blocks())
}

/// The finding for a count that is short of members.
fn short(case: &Case, group: &Group, count: &Count, risk: &str, until: &str) -> Finding {
    let absences = count.absences(case);
    let risk = format!("{risk}: {}", absences.text);
    let wait = |risk| {
        // Its operator may have shrunk it on purpose, and then nothing will ever come back.
        if group.size_is_remembered(case) {
            let risk = format!("{risk}. It had {} members before this drain", group.size);
            return wait_or_override(case, Reason::QuorumAtRisk, risk, until);
        }
        let exit = format!("it may go once {until}");
        Finding::deny(Reason::QuorumAtRisk, Outlook::Wait, risk, exit)
    };
    let will_recover = count.will_recover(&absences);
    if group.accepts_downtime() {
        if let Some(others) = members_not_pinned_here(case, count) {
            let why = format!("Too many of them can run only on {}", case.node.name());
            return match others.absences(case).returning {
                0 => Finding::warn(Reason::Downtime, format!("{risk}. {why}")),
                _ => wait(risk),
            };
        }
        if !will_recover && group.is_grouped_by_name_only() {
            let why = "Only their names suggest that they belong together";
            return Finding::warn(Reason::Downtime, format!("{risk}. {why}"));
        }
        // All that is missing is a member that may never have existed.
        if will_recover && group.size_is_guessed(case) && count.up() == count.others.len() {
            return delay(case, risk, until);
        }
    }
    match will_recover {
        true => wait(risk),
        false => needs_action(case, Reason::QuorumAtRisk, risk, "bring the others back"),
    }
}

fn own_workload(case: &Case, group: &Group) -> Option<Finding> {
    let count = group.own_workload(case).filter(|it| !it.can_spare_one() && !it.is_lost(case))?;
    let (pod, name) = (&case.pod.key, &workload_of(case.world.snapshot, case.pod)?.key.name);
    let (up, size) = (count.up(), count.size);
    let risk = format!("without {pod}, \"{name}\" would have {up} of its own {size} members up");
    let is_held = size > 2 || count.absences(case).returning > 0;
    is_held.then(|| short(case, group, &count, &risk, "enough of the others are back"))
}

fn majority(case: &Case, group: &Group) -> Option<Finding> {
    let (pod, title, count) = (&case.pod.key, group.title(), group.quorum(case));
    let (up, size, needed) = (count.up(), count.size, count.needed);
    if count.can_spare_one() {
        return None;
    }
    let risk = format!(
        "without {pod}, {title} would have {up} of {size} members up, and quorum needs {needed}"
    );
    Some(match (size <= 2, group.accepts_downtime()) {
        (true, false) => needs_action(case, Reason::QuorumAtRisk, risk, "grow it to three members"),
        (true, true) => Finding::warn(Reason::Downtime, format!("{risk}. It can never spare one")),
        (false, true) if count.is_lost(case) => {
            let absences = count.absences(case).text;
            Finding::warn(
                Reason::Downtime,
                format!("{title} has lost its quorum already: {absences}"),
            )
        }
        _ => short(case, group, &count, &risk, "enough of the others are back"),
    })
}

fn one_at_a_time(case: &Case, group: &Group) -> Option<Finding> {
    let (pod, title, size) = (&case.pod.key, group.title(), group.one_at_a_time);
    if size <= 1 {
        let risk = format!("{pod} is the only member of {title} that holds data");
        return Some(match group.accepts_downtime() {
            true => Finding::warn(Reason::Downtime, risk),
            false => needs_action(case, Reason::QuorumAtRisk, risk, "add another"),
        });
    }
    let count = group.data_holders();
    if count.can_spare_one() {
        return None;
    }
    if group.accepts_downtime() {
        let absences = count.absences(case);
        if count.up() + absences.returning == 0 {
            let risk = format!("{pod} is the last member of {title} that holds data and is up");
            return Some(Finding::warn(Reason::Downtime, format!("{risk}: {}", absences.text)));
        }
        // `majority` has said so.
        if group.own.votes && group.quorum(case).is_lost(case) {
            return None;
        }
    }
    let risk = format!("{pod} may hold the only other copy of data that {title} is short of");
    Some(short(case, group, &count, &risk, "the others are back"))
}

fn health(case: &Case, group: &Group) -> Option<Finding> {
    let denial = ill_health(case, group, Reason::QuorumAtRisk)?;
    Some(if group.accepts_downtime() {
        ill_health_for_a_while(case, group, denial)
    } else {
        denial
    })
}
