//! The one count: how many members must stay up, how many are, and what the rest are waiting for.
//! The webhook, `check` and a roll all ask it.

use super::reference::Membership;
use super::{Absences, Case, Group, Health, Member, sample, serving, workload_of};
use crate::api::Rule;
use crate::model::{Budget, OwnerKind, Pod};
use crate::policy::Role;

/// How many members must stay up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Floor {
    One,
    Majority,
    /// They go one at a time.
    AllButOne,
}

impl Floor {
    pub fn of(self, size: usize) -> usize {
        match self {
            Self::One => 1,
            Self::Majority => size / 2 + 1,
            Self::AllButOne => size.saturating_sub(1),
        }
    }

    /// How many can be down at once.
    pub fn spares(self, size: usize) -> usize {
        size.saturating_sub(self.of(size))
    }

    /// A StatefulSet of three or more may well be a quorum that no profile knows.
    pub fn of_workload(pod: &Pod, size: usize) -> Self {
        if pod.is_owned_by(OwnerKind::StatefulSet) && size >= 3 {
            Self::Majority
        } else {
            Self::One
        }
    }
}

/// Some or all of a group's members, as seen from the pod that is about to go.
#[derive(Clone)]
pub struct Count<'a> {
    /// The intended size, with that pod.
    pub size: usize,
    /// How many must be up once it has gone.
    pub needed: usize,
    pub others: Vec<Member<'a>>,
    /// Further members that are up.
    unlisted: usize,
}

impl<'a> Count<'a> {
    fn new<'m>(size: usize, needed: usize, others: impl Iterator<Item = &'m Member<'a>>) -> Self
    where
        'a: 'm,
    {
        Self { size, needed, others: others.cloned().collect(), unlisted: 0 }
    }

    /// How many of the others are up.
    pub fn up(&self) -> usize {
        self.unlisted + self.others.iter().filter(|other| other.up.is_ok()).count()
    }

    pub fn can_spare_one(&self) -> bool {
        self.up() >= self.needed
    }

    /// How many can be down at once.
    pub fn spares(&self) -> usize {
        self.size.saturating_sub(self.needed)
    }

    /// Why the others are not all up.
    pub fn absences(&self, case: &Case) -> Absences {
        let down = self.others.iter().filter_map(|other| Some((other, other.up.clone().err()?)));
        Absences::of(case, down.collect(), self.size.saturating_sub(1 + self.up()))
    }

    /// The absences, if they keep the pod from going.
    pub fn shortage(&self, case: &Case) -> Option<Absences> {
        (!self.can_spare_one()).then(|| self.absences(case))
    }

    /// Whether enough will come back by themselves for the pod to go.
    pub fn will_recover(&self, absences: &Absences) -> bool {
        self.up() + absences.returning >= self.needed
    }

    /// Whether too few are up even with the pod, and that will stay so.
    pub fn is_lost(&self, case: &Case) -> bool {
        1 + self.up() < self.needed && 1 + self.up() + self.absences(case).returning < self.needed
    }

    /// The same, where only the members that pass a test count as up.
    pub fn by(mut self, test: impl Fn(&Member) -> Health) -> Self {
        self.others.iter_mut().for_each(|other| other.up = test(other));
        self
    }

    /// The pods that a budget covers. Its controller knows of no reservation, so nor does this.
    pub fn of_budget(case: &Case<'a>, budget: &Budget) -> Self {
        let (world, pod) = (case.world, case.pod);
        // With a whole number as minAvailable, the status counts only the pods that exist.
        let workload = world.snapshot.top_workload(pod);
        let intended =
            workload.filter(|it| budget.covers(&it.template.labels)).map(|it| it.replicas);
        let size = budget.expected.max(intended.unwrap_or(0));
        let is_one_workload = intended == Some(size);
        let counted = is_one_workload.then(|| sample::unready_replicas(world, pod)).flatten();
        let (mut pods, unlisted) = counted.unwrap_or_else(|| {
            let matching = |it| world.snapshot.pods_matching(&pod.key.namespace, it);
            (budget.selector.as_ref().map(matching).unwrap_or_default(), 0)
        });
        _ = world.work.spend(pods.len());
        pods.retain(|other| other.key != pod.key);
        // A pod that is terminating stands for its successor, until that exists.
        let lacks_pods = 1 + unlisted + pods.iter().filter(|it| it.is_active()).count() < size;
        pods.retain(|other| other.is_active() || (other.is_terminating() && lacks_pods));
        let member = |pod| Member { up: serving(world, pod), ..Member::of(case, None, pod) };
        let others = pods.into_iter().map(member).collect();
        Self { size, needed: budget.desired, others, unlisted }
    }
}

impl<'a> Group<'a> {
    fn all_members(&self, needed: usize) -> Count<'a> {
        Count::new(self.size, needed, self.others.iter())
    }

    /// One other member must stay up.
    pub fn last_member(&self) -> Count<'a> {
        self.all_members(Floor::One.of(self.size))
    }

    /// What any workload should keep up, with no rule of its own.
    pub fn replicas(&self, case: &Case) -> Count<'a> {
        self.all_members(sample::replicas_to_see(case, self.size))
    }

    pub fn quorum(&self, case: &Case) -> Count<'a> {
        let voters = || self.others.iter().filter(|other| other.votes);
        let intended = Count::new(self.voters, Floor::Majority.of(self.voters), voters());
        if !self.accepts_downtime() || !intended.is_lost(case) {
            return intended;
        }
        // Members that were added and never ran have not joined, so the others may have a quorum yet.
        let joined = || voters().filter(|other| other.pod.is_some_and(|pod| pod.node.is_some()));
        let size =
            (1 + joined().count()).max(self.reference.seen_size(case.world)).min(self.voters);
        let running = Count::new(size, Floor::Majority.of(size), joined());
        if running.spares() > 0 && !running.is_lost(case) { running } else { intended }
    }

    /// Every other member must be up.
    pub fn in_turn(&self) -> Count<'a> {
        Count { unlisted: self.unlisted, ..self.all_members(Floor::AllButOne.of(self.size)) }
    }

    /// The members that must be up for all of the pod's data to have another copy.
    pub fn copies(&self) -> Count<'a> {
        if self.own.one_at_a_time {
            return self.data_holders();
        }
        // An arbiter has no data, and a search cluster's data node has not that of its masters.
        let has_copy = |other: &&Member| other.holds_data && (other.votes || !self.own.votes);
        let size = self.size.saturating_sub(self.others.iter().filter(|it| !has_copy(it)).count());
        let is_sharded = self.profile().is_some_and(|profile| profile.is_sharded());
        let floor = if is_sharded { Floor::AllButOne } else { Floor::One };
        let count = Count::new(size, floor.of(size), self.others.iter().filter(has_copy));
        match self.own.role {
            // A standby that lags lacks the primary's last writes.
            Role::Primary => count.by(|other| {
                other.up.clone().and(other.promotable.clone()).and(other.caught_up.clone())
            }),
            _ => count,
        }
    }

    pub fn data_holders(&self) -> Count<'a> {
        let holders = self.others.iter().filter(|other| other.one_at_a_time);
        Count::new(self.one_at_a_time, Floor::AllButOne.of(self.one_at_a_time), holders)
    }

    /// The pod's own workload, where that may have a quorum of its own within the group, as shards
    /// that share a Service have.
    pub fn own_workload(&self, case: &Case) -> Option<Count<'a>> {
        let size = workload_of(case.world.snapshot, case.pod)?.replicas;
        let is_sibling = |it: &&Member| it.pod.is_some_and(|pod| pod.owner == case.pod.owner);
        let needed = Floor::Majority.of(size).min(Floor::AllButOne.of(size));
        let is_a_part = self.spans_workloads() && (2..self.voters).contains(&size);
        is_a_part.then(|| Count::new(size, needed, self.others.iter().filter(is_sibling)))
    }

    /// How many a roll may have out at once: the fewest that any of the group's counts allows. It
    /// keeps a majority of any workload up, so that successors that never start stop it early.
    pub fn pace(&self, case: &Case) -> Count<'a> {
        let has_quorum = self.has(Rule::Quorum);
        let holds_data = matches!(self.reference.membership, Membership::Peers { hold_data: true });
        let floors = [
            (self.has(Rule::Primary), Floor::AllButOne, self.size),
            (self.takes_turns(case.pod) && !case.has_budget(), Floor::AllButOne, self.size),
            (has_quorum && self.one_at_a_time > 1, Floor::AllButOne, self.one_at_a_time),
            (holds_data, Floor::AllButOne, self.size),
            (has_quorum, Floor::Majority, self.voters),
            (!has_quorum, Floor::Majority, self.size),
        ];
        let spares = floors.iter().filter(|it| it.0).map(|(_, floor, size)| floor.spares(*size));
        self.all_members(self.size.saturating_sub(spares.min().unwrap_or(0)))
    }
}
