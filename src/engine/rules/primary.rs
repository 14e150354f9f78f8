//! `primary`: a group keeps a primary, or a standby that can become one.

#[cfg(test)]
mod tests;

use super::Absences;
use crate::engine::case::Case;
use crate::engine::policy::{HealthReader, Operator};
use crate::engine::profiles::health::{self, Shortfall};
use crate::engine::profiles::{Profile, patroni};
use crate::engine::{Finding, Group, World};
use crate::model::{Outlook, Pod, Reason};

/// A group's members as candidates for promotion.
pub struct Succession<'a> {
    world: World<'a>,
    group: &'a Group<'a>,
    profile: &'a Profile,
    pub patroni: Option<patroni::Cluster<'a>>,
}

impl<'a> Succession<'a> {
    pub fn new(world: World<'a>, group: &'a Group<'a>, member: &Pod) -> Option<Self> {
        let patroni = group
            .guard
            .reads(HealthReader::Patroni)
            .then(|| patroni::Cluster::read(world.snapshot, group, member));
        Some(Self { world, group, profile: group.guard.profile?, patroni })
    }

    fn healthy(&self, pod: &Pod) -> Result<(), Shortfall> {
        if self.patroni.is_some() { patroni::running(pod).map(drop) } else { Ok(()) }
    }

    fn up(&self, pod: &Pod) -> Result<(), Shortfall> {
        health::up(self.world, pod).and_then(|()| self.healthy(pod))
    }

    /// Another member that has the role and is up.
    pub fn primary_beside(&self, pod: &Pod) -> Option<&'a Pod> {
        self.group
            .others(pod)
            .find(|other| self.profile.is_primary(other) && self.up(other).is_ok())
    }

    /// What would keep a running member from being promoted, once `leaving` has left.
    fn eligible(&self, pod: &Pod, leaving: &Pod) -> Result<(), Shortfall> {
        if let Some(cluster) = &self.patroni {
            let voters = self
                .group
                .others(leaving)
                .filter(|other| cluster.is_voter(other) && self.up(other).is_ok());
            cluster.promotable(pod, voters.count())?;
        }
        if self.profile.is_standby(pod) { Ok(()) } else { Err(Shortfall::NotStandby) }
    }

    fn promotable(&self, pod: &Pod, leaving: &Pod) -> Result<(), Shortfall> {
        self.up(pod).and_then(|()| self.eligible(pod, leaving))
    }

    fn will_catch_up(&self, standby: &Pod) -> Result<(), Shortfall> {
        self.patroni.iter().try_for_each(|cluster| cluster.will_catch_up(standby))
    }

    /// Whether this standby could take over from the primary in `case`.
    pub fn heir(&self, standby: &Pod, case: &Case) -> Result<(), Shortfall> {
        self.promotable(standby, case.pod)?;
        self.will_catch_up(standby)?;
        if standby.node == case.pod.node {
            Err(Shortfall::SameNode { leaving: case.node.is_draining() })
        } else {
            Ok(())
        }
    }
}

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    let succession = Succession::new(case.world, group, case.pod)?;
    match (succession.profile.is_primary(case.pod), case.pod.is_ready()) {
        (true, true) if group.size <= 1 => Some(sole_primary(case, group)),
        (true, true) => no_ready_standby(case, &succession),
        (true, false) => {
            let risk = format!(
                "{} is the primary of {}, but it is not Ready, so it may go",
                case.pod.key, group.guard.title
            );
            Some(Finding::warn(Reason::PrimaryNotReady, risk))
        }
        (false, true) => last_standby(case, &succession),
        (false, false) => None,
    }
}

fn sole_primary(case: &Case, group: &Group) -> Finding {
    let mut risk = format!("{} is the only member of {}", case.pod.key, group.guard.title);
    if group.guard.profile.is_some_and(|profile| profile.operator == Some(Operator::Zalando)) {
        risk += ", and its operator may delete it by itself once the node is cordoned";
    }
    case.act(Reason::SolePrimary, risk, "add a replica")
}

fn no_ready_standby(case: &Case, succession: &Succession) -> Option<Finding> {
    let group = succession.group;
    let shortfalls =
        group.others(case.pod).map(|other| Some((other, succession.heir(other, case).err()?)));
    let absences = Absences::of(case.world, shortfalls.collect::<Option<_>>()?, group.size - 1);
    let risk = format!(
        "{} is the primary of {}, and no standby can take over: {}",
        case.pod.key, group.guard.title, absences.text
    );
    Some(if absences.may_clear {
        Finding::deny(
            Reason::NoReadyStandby,
            Outlook::Wait,
            risk,
            "it may go once a standby on another node is ready",
        )
    } else {
        case.act(
            Reason::NoReadyStandby,
            risk,
            "give it a standby on another node that can be promoted",
        )
    })
}

fn last_standby(case: &Case, succession: &Succession) -> Option<Finding> {
    let (pod, group) = (case.pod, succession.group);
    if succession.healthy(pod).is_err() || succession.primary_beside(pod).is_some() {
        return None;
    }
    let last_up = group.others(pod).all(|other| succession.up(other).is_err());
    // One that lags for a moment is still the group's only hope.
    let could_lead = succession
        .eligible(pod, pod)
        .err()
        .is_none_or(|why| why != Shortfall::NotStandby && why.clears_by_itself());
    // One that would lose writes is no substitute for one that would not.
    let as_good =
        |other| succession.will_catch_up(pod).map_or(Ok(()), |()| succession.will_catch_up(other));
    let shortfalls = group.others(pod).map(|other| {
        Some((other, succession.promotable(other, pod).and_then(|()| as_good(other)).err()?))
    });
    let shortfalls = shortfalls.collect::<Option<_>>().filter(|_| last_up || could_lead)?;

    let absences = Absences::of(case.world, shortfalls, group.size.saturating_sub(1));
    let what = if last_up { "member that is up" } else { "standby that could take over" };
    let mut risk =
        format!("{} is the last {what} in {}, and no primary is up", pod.key, group.guard.title);
    if group.size <= 1 {
        return Some(case.act(Reason::LastStandby, risk, "add a replica"));
    }
    risk += &format!(": {}", absences.text);
    Some(Finding::deny(
        Reason::LastStandby,
        Outlook::Wait,
        risk,
        "it may go once another member is up and can lead",
    ))
}
