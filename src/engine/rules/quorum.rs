//! `quorum`: the members that stay must be a majority, and those that hold data go one at a time.

mod futility;
#[cfg(test)]
mod tests;

use crate::api::{Outlook, Reason};
use crate::engine::group::{Absences, workload_of};
use crate::engine::{Case, Finding, Group, Member, Unknown};

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    let (own, pod, title) = (&group.own, &case.pod.key, group.title());
    if !case.pod.is_ready() || !(own.votes || own.one_at_a_time) || own.health.is_err() {
        return None;
    }
    if let Some(Unknown { cause, until }) = &group.unknown {
        let risk = format!("{pod} may hold up the quorum of {title}, which is unknown: {cause}");
        return Some(super::wait_or_override(case, Reason::QuorumAtRisk, risk, until));
    }
    let findings = [
        own.votes.then(|| majority(case, group)),
        group.is_family().then(|| own_workload(case, group)),
        own.one_at_a_time.then(|| one_at_a_time(case, group)),
        // Where some members hold the data, health is about those. One alone has no copies to make.
        (group.one_at_a_time == 0 || own.one_at_a_time && group.one_at_a_time > 1)
            .then(|| health(case, group)),
    ];
    findings.into_iter().flatten().flatten().min_by_key(|finding| !finding.blocks())
}

/// The other members of one part of a group, of which `needed` must be up.
struct Peers<'a> {
    members: Vec<&'a Member<'a>>,
    /// The part's intended size, with the pod that is about to go.
    size: usize,
    needed: usize,
}

impl<'a> Peers<'a> {
    fn voters(group: &'a Group<'a>) -> Self {
        let members = group.others.iter().filter(|other| other.votes).collect();
        Self { members, size: group.voters, needed: group.voters / 2 + 1 }
    }

    fn up(&self) -> usize {
        self.members.iter().filter(|other| other.up.is_ok()).count()
    }

    fn absences(&self, case: &Case) -> Absences {
        let down = self.members.iter().filter_map(|other| Some((*other, other.up.clone().err()?)));
        Absences::of(case, down.collect(), self.size.saturating_sub(1 + self.up()))
    }

    /// The finding for a part that is short of members.
    fn hold(&self, case: &Case, group: &Group, risk: &str, until: &str) -> Finding {
        let absences = self.absences(case);
        let risk = format!("{risk}: {}", absences.text);
        let wait = |risk| {
            let exit = format!("it may go once {until}");
            Finding::deny(Reason::QuorumAtRisk, Outlook::Wait, risk, exit)
        };
        let is_hopeless = self.up() + absences.returning < self.needed;
        if group.accepts_downtime() {
            if let Some(others) = futility::without_the_tied(case, self) {
                let why = format!("Too many of them can run only on {}", case.node.name());
                return match others.absences(case).returning {
                    0 => Finding::warn(Reason::Downtime, format!("{risk}. {why}")),
                    _ => wait(risk),
                };
            }
            if is_hopeless && group.may_be_strangers() {
                let why = "Only their names suggest that they belong together";
                return Finding::warn(Reason::Downtime, format!("{risk}. {why}"));
            }
            if !is_hopeless && futility::waits_for_a_guess(case, group, self) {
                return futility::delay(case, risk, until);
            }
        }
        match is_hopeless {
            true => case.needs_action(Reason::QuorumAtRisk, risk, "bring the others back"),
            false => wait(risk),
        }
    }
}

/// The workloads of a family may be ensembles of their own, as shards that share a Service are.
fn own_workload(case: &Case, group: &Group) -> Option<Finding> {
    let workload = workload_of(case.world.snapshot, case.pod)?;
    let size = Some(workload.replicas).filter(|size| (2..group.voters).contains(size))?;
    let is_sibling = |other: &&Member| other.pod.is_some_and(|it| it.owner == case.pod.owner);
    let members = group.others.iter().filter(is_sibling).collect();
    let peers = Peers { members, size, needed: (size / 2 + 1).min(size - 1) };
    let (pod, name, up) = (&case.pod.key, &workload.key.name, peers.up());
    let is_held = up < peers.needed
        && !futility::quorum_is_lost(case, &peers)
        && (size > 2 || peers.absences(case).returning > 0);
    let risk = format!("without {pod}, \"{name}\" would have {up} of its own {size} members up");
    is_held.then(|| peers.hold(case, group, &risk, "enough of the others are back"))
}

fn majority(case: &Case, group: &Group) -> Option<Finding> {
    let (pod, title, peers) = (&case.pod.key, group.title(), Peers::voters(group));
    let (up, size, needed) = (peers.up(), peers.size, peers.needed);
    if up >= needed {
        return None;
    }
    let risk = format!(
        "without {pod}, {title} would have {up} of {size} members up, and quorum needs {needed}"
    );
    Some(match (size <= 2, group.accepts_downtime()) {
        (true, false) => case.needs_action(Reason::QuorumAtRisk, risk, "grow it to three members"),
        (true, true) => Finding::warn(Reason::Downtime, format!("{risk}. It can never spare one")),
        (false, true) if futility::quorum_is_lost(case, &peers) => {
            let absences = peers.absences(case).text;
            Finding::warn(
                Reason::Downtime,
                format!("{title} has lost its quorum already: {absences}"),
            )
        }
        _ => peers.hold(case, group, &risk, "enough of the others are back"),
    })
}

fn one_at_a_time(case: &Case, group: &Group) -> Option<Finding> {
    let (pod, title, size) = (&case.pod.key, group.title(), group.one_at_a_time);
    if size <= 1 {
        let risk = format!("{pod} is the only member of {title} that holds data");
        return Some(match group.accepts_downtime() {
            true => Finding::warn(Reason::Downtime, risk),
            false => case.needs_action(Reason::QuorumAtRisk, risk, "add another"),
        });
    }
    let members = group.others.iter().filter(|other| other.one_at_a_time).collect();
    let peers = Peers { members, size, needed: size - 1 };
    if peers.up() >= peers.needed {
        return None;
    }
    if group.accepts_downtime() {
        let absences = peers.absences(case);
        if peers.up() + absences.returning == 0 {
            let risk = format!("{pod} is the last member of {title} that holds data and is up");
            return Some(Finding::warn(Reason::Downtime, format!("{risk}: {}", absences.text)));
        }
        // `majority` has said so.
        if group.own.votes && futility::quorum_is_lost(case, &Peers::voters(group)) {
            return None;
        }
    }
    let risk = format!("{pod} may hold the only other copy of data that {title} is short of");
    Some(peers.hold(case, group, &risk, "the others are back"))
}

fn health(case: &Case, group: &Group) -> Option<Finding> {
    let denial = super::ill_health(case, group, Reason::QuorumAtRisk)?;
    Some(if group.accepts_downtime() { futility::bounded(case, group, denial) } else { denial })
}
