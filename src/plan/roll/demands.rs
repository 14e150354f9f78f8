//! The groups and budgets on which a node's drain draws, and how much each of them can spare.

use jiff::Timestamp;

use crate::api::GroupId;
use crate::groups::{
    Caller, Case, Count, Disruption, Group, GroupRef, Member, World, explain, groups_of,
    is_overdue, serving,
};
use crate::model::{Key, Name, Pod};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Group(GroupId),
    Budget(Key),
}

/// So many of a node's pods are in this group, or under this budget.
pub struct Demand<'a> {
    pub source: Source,
    pub pods: usize,
    one: &'a Pod,
    group: Option<GroupRef<'a>>,
}

#[derive(Clone, Copy)]
pub struct Margin {
    /// How many members may be away at once. A drain can always take one.
    pub capacity: usize,
    /// How many are away, and are expected back.
    pub away: usize,
}

/// Which absent members are worth waiting for.
#[derive(Clone, Copy, Default)]
pub struct Expectation {
    /// One that was broken before this time is not.
    pub began: Timestamp,
    /// During a reboot, count a missing or Pending member as returning: it may be waiting for its node.
    pub expects_missing: bool,
}

pub fn of_node<'a>(world: World<'a>, node: &Name) -> Vec<Demand<'a>> {
    let mut demands: Vec<Demand> = Vec::new();
    let pods = world.snapshot.pods_on(node).into_iter();
    // One that does not serve takes nothing more from its group when it goes.
    for pod in pods.filter(|pod| !pod.stays_on_node && serving(world, pod).is_ok()) {
        let mut groups = groups_of(world, pod);
        if groups.is_empty() && pod.is_replica() {
            groups.push(GroupRef::ordinary(world, pod));
        }
        let groups = groups.into_iter().map(|group| (Source::Group(group.id.clone()), Some(group)));
        let budgets = world.snapshot.budgets_of(pod).into_iter();
        for (source, group) in
            groups.chain(budgets.map(|it| (Source::Budget(it.key.clone()), None)))
        {
            match demands.iter_mut().find(|demand| demand.source == source) {
                Some(demand) => demand.pods += 1,
                None => demands.push(Demand { source, pods: 1, one: pod, group }),
            }
        }
    }
    demands
}

impl<'a> Demand<'a> {
    pub fn title(&self) -> String {
        match (&self.source, &self.group) {
            (Source::Budget(budget), _) => format!("PodDisruptionBudget {budget}"),
            (_, Some(group)) => format!("{} in {}", group.title, group.id.namespace),
            (Source::Group(group), None) => group.to_string(),
        }
    }

    pub fn margin(&self, world: World<'a>, expectation: Expectation) -> Margin {
        let caller = Caller::default();
        let nothing =
            Disruption { pods: Vec::new(), ..Disruption::eviction(&self.one.key, &caller) };
        let case = Case::new(world, &nothing, self.one);
        let Some((count, own)) = case.and_then(|case| self.count(&case)) else {
            return Margin { capacity: 1, away: 0 };
        };
        let is_expected = |member: &&Member| {
            let Some(pod) = member.pod else { return expectation.expects_missing };
            let was_broken = is_overdue(world, pod) && pod.down_since() < Some(expectation.began);
            let is_starting = || {
                let shortfall = serving(world, pod).err();
                shortfall.is_some_and(|it| explain(world, pod, it, false).clears_by_itself())
            };
            !was_broken && (expectation.expects_missing || is_starting())
        };
        let down = Vec::from_iter(count.others.iter().chain([&own]).filter(|it| it.up.is_err()));
        let absent = count.size.saturating_sub(count.up() + usize::from(own.up.is_ok()));
        let missing =
            if expectation.expects_missing { absent.saturating_sub(down.len()) } else { 0 };
        let away = absent.min(down.into_iter().filter(is_expected).count() + missing);
        Margin { capacity: count.spares().saturating_sub(absent - away).max(1), away }
    }

    /// With the member that the count leaves out.
    fn count<'c>(&self, case: &Case<'c>) -> Option<(Count<'c>, Member<'c>)>
    where
        'a: 'c,
    {
        if let Source::Budget(key) = &self.source {
            let count = Count::of_budget(case, case.world.snapshot.budgets.get(key)?);
            return Some((count, Member::of(case, None, case.pod)));
        }
        let group = Group::observe_all(case, self.group.clone()?);
        Some((group.pace(case), group.own))
    }
}
