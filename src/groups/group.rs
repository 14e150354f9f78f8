//! A group, and the state of each member. That state is all that a rule sees.

use super::reference::Membership;
use super::{Case, GroupReads, GroupRef, Member, Operator, Roster, Shortfall, ensemble, sample};
use crate::api::Rule;
use crate::model::{Pod, Template};
use crate::policy::Profile;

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
    is_declared: bool,
    /// Why the group as a whole cannot spare a member now, by its operator's own object.
    pub ill_health: Option<String>,
    pub unknown: Option<Unknown>,
    /// Set where the operator, and not the pod's owner, decides what takes the pod's place. Its
    /// findings then say whether that finds a node.
    pub successor: Option<Template>,
    /// How many replicas of a large workload are only counted, and not among `pods` and `others`.
    pub unlisted: usize,
    /// The one replica of such a workload that was seen to be up.
    pub(super) cover: Option<&'a Pod>,
}

impl<'a> Group<'a> {
    /// Every member serves, and some have only just begun to.
    pub fn is_only_settling(&self) -> bool {
        let mut short = self.others.iter().filter_map(|other| other.up.as_ref().err()).peekable();
        short.peek().is_some()
            && short.all(|it| matches!(it, super::Shortfall::Unsettled(_)))
            && self.pods.len() + self.unlisted >= self.size
            && self.ill_health.is_none()
    }

    /// Of a large workload, it lists only as many members as the rules need.
    pub fn observe(case: &Case<'a>, reference: GroupRef<'a>) -> Self {
        let cover = sample::cover(case, &reference);
        let sample = cover.and_then(|cover| sample::roster(case, &reference, cover));
        let (roster, unlisted) =
            sample.unwrap_or_else(|| (Roster::of(case.world, &reference, case.pod), 0));
        Self { cover, unlisted, ..Self::of(case, reference, roster) }
    }

    pub fn observe_all(case: &Case<'a>, reference: GroupRef<'a>) -> Self {
        let roster = Roster::of(case.world, &reference, case.pod);
        Self::of(case, reference, roster)
    }

    fn of(case: &Case<'a>, reference: GroupRef<'a>, roster: Roster<'a>) -> Self {
        let Roster { pods, size, voters, one_at_a_time, is_declared } = roster;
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
            is_declared,
            ill_health: None,
            unknown: None,
            successor: None,
            unlisted: 0,
            cover: None,
        };
        group.read_resource(case);
        for operator in group.reference.operators.clone() {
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
            if let Some(down) = member.pod.and_then(|pod| reader.reports_down(resource, pod)) {
                member.set_health(Err(Shortfall::transient(down)));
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

    /// Whether it was put together from several workloads, each of which may be a system of its own.
    pub fn spans_workloads(&self) -> bool {
        matches!(self.reference.membership, Membership::Ensemble(_))
    }

    /// The pods were grouped only because their names are alike, such as `db1` and `db2`.
    pub fn is_grouped_by_name_only(&self) -> bool {
        let shared_app = self.own.pod.and_then(ensemble::app);
        matches!(&self.reference.membership, Membership::Ensemble(ensemble) if ensemble.is_by_name)
            && (shared_app.is_none() || self.other_pods().any(|it| ensemble::app(it) != shared_app))
    }

    /// Nothing declares the size, so it was worked out from the pods that exist.
    pub fn size_is_guessed(&self, case: &Case) -> bool {
        super::workload_of(case.world.snapshot, case.pod).is_none()
            && !self.size_is_remembered(case)
            && self.reference.operators.is_empty()
            && self.profile().is_none_or(|profile| profile.resource.is_none())
    }

    /// Nothing declares the size, and fewer pods exist than were seen before.
    pub fn size_is_remembered(&self, case: &Case) -> bool {
        !self.is_declared && self.reference.seen_size(case.world) > self.pods.len()
    }

    /// How many members run, if the size alone would not tell a later decision that.
    pub fn size_to_remember(&self) -> Option<usize> {
        let running = self.pods.iter().filter(|pod| pod.is_active() && pod.node.is_some()).count();
        let is_needed = !self.is_declared || (self.has(Rule::Quorum) && running < self.size);
        Some(running).filter(|it| *it > 1 && is_needed && self.reference.is_fully_guarded())
    }

    /// Whether its members wait for each other, although no count of theirs says that they must.
    pub fn takes_turns(&self, pod: &Pod) -> bool {
        match self.profile().filter(|profile| !profile.is_critical_service) {
            Some(profile) => profile.is_sharded(),
            None => pod.is_stateful(),
        }
    }

    /// What an approval must read live.
    pub fn reads(&self, case: &Case) -> GroupReads {
        self.reference.reads(case.world, case.pod, self.cover)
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

    pub fn operators(&self) -> impl Iterator<Item = &'static dyn Operator> {
        self.reference.operators.iter().copied()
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
