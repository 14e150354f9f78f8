//! Which pods form a group, and the state of each member. That state is all that a rule sees.

mod absences;
mod family;
mod health;
mod reference;
mod roster;
#[cfg(test)]
mod tests;
mod witness;

use std::borrow::Cow;

pub use absences::{Absences, creation_is_refused};
pub use health::{Health, Shortfall, down_for, explain, is_overdue, serving, up};
pub use reference::{GroupReads, GroupRef, Protection, groups_of, protection};
pub use roster::{Declared, Roster, workload_of};

use self::reference::Membership;
use super::{Case, Operator, Profile};
use crate::api::Rule;
use crate::model::Pod;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Primary,
    Standby,
    /// Neither serves nor could take over.
    Other,
}

#[derive(Clone, Debug)]
pub struct Member<'a> {
    /// An operator may know of a member that has none.
    pub pod: Option<&'a Pod>,
    /// What messages call it.
    pub name: Cow<'a, str>,
    pub role: Role,
    pub votes: bool,
    /// It holds data that the others of its kind must cover for.
    pub one_at_a_time: bool,
    /// What its operator says of it, whatever its pod does.
    pub health: Health,
    /// Whether it can be counted on: healthy, Ready, settled, and not about to go.
    pub up: Health,
    /// Whether it could be made the primary, if it is up.
    pub promotable: Health,
    /// Whether it would then have every write.
    pub caught_up: Health,
    /// How far it is behind the primary, in its operator's unit.
    pub lag: Option<u64>,
}

impl<'a> Member<'a> {
    pub fn without_pod(name: impl Into<Cow<'a, str>>) -> Self {
        Self {
            pod: None,
            name: name.into(),
            role: Role::Other,
            votes: true,
            one_at_a_time: false,
            health: Ok(()),
            up: Ok(()),
            promotable: Err(Shortfall::NotStandby),
            caught_up: Ok(()),
            lag: None,
        }
    }

    pub fn of(case: &Case, profile: Option<&Profile>, pod: &'a Pod) -> Self {
        let role = profile.map_or(Role::Other, |profile| profile.role(pod));
        let settle_seconds = profile.and_then(|profile| profile.spec.settle_seconds);
        let could_take_over = profile.is_some_and(|profile| profile.could_take_over(pod));
        let mut member = Self {
            pod: Some(pod),
            role,
            votes: profile.is_none_or(|profile| profile.votes(&pod.labels)),
            one_at_a_time: profile.is_some_and(|profile| profile.goes_one_at_a_time(&pod.labels)),
            up: up(case, pod).and_then(|()| health::settled(case.world, pod, settle_seconds)),
            promotable: if could_take_over { Ok(()) } else { Err(Shortfall::NotStandby) },
            ..Self::without_pod(pod.key.name.as_str())
        };
        member.set_health(profile.map_or(Ok(()), |profile| profile.health_by_labels(pod)));
        member
    }

    /// A member that is not healthy is not up either.
    pub fn set_health(&mut self, health: Health) {
        if self.up.is_ok() {
            self.up = health.clone();
        }
        self.health = health;
    }

    /// Its pod is terminating or is about to be.
    pub fn is_leaving(&self) -> bool {
        matches!(self.up, Err(Shortfall::Terminating | Shortfall::Reserved(_)))
    }
}

/// Why an operator's view of a group cannot be had.
#[derive(Clone, Debug)]
pub struct Unknown {
    pub cause: String,
    /// Completes "it may go once".
    pub until: &'static str,
}

/// A group, as seen from the pod that is about to go.
pub struct Group<'a> {
    pub reference: GroupRef<'a>,
    /// Terminating ones too, in the order of their names.
    pub pods: Vec<&'a Pod>,
    pub own: Member<'a>,
    pub others: Vec<Member<'a>>,
    /// The intended size.
    pub size: usize,
    /// How many of those are meant to vote.
    pub voters: usize,
    /// And how many to go one at a time.
    pub one_at_a_time: usize,
    /// Why the group as a whole cannot spare a member now, by its operator's own object.
    pub ill_health: Option<String>,
    pub unknown: Option<Unknown>,
    /// Set for a large workload, of whose replicas `pods` and `others` may then list only a few.
    witness: Option<&'a Pod>,
    /// How many replicas they then leave out.
    pub unlisted: usize,
}

impl<'a> Group<'a> {
    pub fn observe(case: &Case<'a>, reference: GroupRef<'a>) -> Self {
        let witness = witness::find(case, &reference);
        let (Roster { pods, size, voters, one_at_a_time }, unlisted) = witness
            .and_then(|witness| witness::roster(case, &reference, witness))
            .unwrap_or_else(|| (Roster::of(case.world, &reference, case.pod), 0));
        let member = |pod| Member::of(case, reference.profile, pod);
        let others = pods.iter().copied().filter(|pod| pod.key != case.pod.key);
        let (own, others) = (member(case.pod), others.map(member).collect());
        let mut group = Self {
            reference,
            pods,
            own,
            others,
            size,
            voters,
            one_at_a_time,
            ill_health: None,
            unknown: None,
            witness,
            unlisted,
        };
        group.read_resource(case);
        for operator in group.operators() {
            if let Err(unknown) = operator.observe(case, &mut group) {
                group.unknown = Some(unknown);
            }
        }
        group
    }

    fn read_resource(&mut self, case: &Case) {
        let Some(reader) = self.profile().and_then(|it| it.resource.as_ref()) else { return };
        let Some(resource) = reader.find(case.world.snapshot, case.pod) else { return };
        for member in self.members_mut() {
            if let Some(Err(down)) = member.pod.map(|pod| reader.member_health(resource, pod)) {
                member.set_health(Err(down));
            }
        }
        // The operator takes a while to notice that a member has gone.
        let outdated = || {
            let leaving = self.others.iter().find(|other| other.is_leaving());
            let leaving = leaving.filter(|_| !resource.health.is_empty())?;
            let (kind, key) = (reader.kind.kind, &resource.key);
            Some(format!("{} is leaving, which {kind} {key} does not show yet", leaving.name))
        };
        self.ill_health = reader.ill_health(resource).or_else(outdated);
    }

    pub fn accepts_downtime(&self) -> bool {
        self.profile().is_some_and(|profile| profile.spec.accept_downtime)
    }

    /// Whether it was put together from several workloads, which may be several ensembles.
    pub fn is_family(&self) -> bool {
        matches!(self.reference.membership, Membership::Family(_))
    }

    /// Whether only their names suggest that the members belong together.
    pub fn may_be_strangers(&self) -> bool {
        let shared_app = self.own.pod.and_then(family::app);
        matches!(&self.reference.membership, Membership::Family(family) if family.is_by_name)
            && (shared_app.is_none() || self.other_pods().any(|it| family::app(it) != shared_app))
    }

    /// What an approval must read live.
    pub fn reads(&self, case: &Case) -> GroupReads {
        self.reference.reads(case.world, case.pod, self.witness)
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.reference.rules.contains(&rule)
    }

    /// Such as `Postgres cluster "pg"`.
    pub fn title(&self) -> &str {
        &self.reference.title
    }

    pub fn profile(&self) -> Option<&'a Profile> {
        self.reference.profile
    }

    pub fn operators(&self) -> impl Iterator<Item = &'static dyn Operator> + use<'a> {
        self.reference.operators()
    }

    /// The pod's own member first.
    pub fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        std::iter::once(&self.own).chain(&self.others)
    }

    pub fn members_mut(&mut self) -> impl Iterator<Item = &mut Member<'a>> {
        std::iter::once(&mut self.own).chain(&mut self.others)
    }

    pub fn other_pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.others.iter().filter_map(|other| other.pod)
    }
}
