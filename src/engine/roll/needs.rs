//! The groups and budgets on which a node's drain draws, and how much each of them can spare.

use jiff::Timestamp;

use crate::api::{GroupId, Rule};
use crate::engine::group::{explain, is_overdue, serving};
use crate::engine::rules::availability::is_replica;
use crate::engine::{Caller, Case, Disruption, Group, GroupRef, Health, Roster, World, groups_of};
use crate::model::{Key, Name, Pod};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    Group(GroupId),
    Budget(Key),
}

/// So many of a node's pods are in this pool.
pub struct Need<'a> {
    pub pool: Pool,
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
#[derive(Clone, Copy)]
pub struct Expectation {
    /// One that was broken before this time is not.
    pub began: Timestamp,
    /// While nodes are still to come back, so is one that has no pod or no node.
    pub is_patient: bool,
}

type Members<'a> = Vec<(&'a Pod, Health)>;

pub fn of_node<'a>(world: World<'a>, node: &Name) -> Vec<Need<'a>> {
    let mut needs: Vec<Need> = Vec::new();
    let pods = world.snapshot.pods_on(node).into_iter();
    for pod in pods.filter(|pod| pod.is_active() && !pod.stays_on_node && !is_overdue(world, pod)) {
        let mut groups = groups_of(world, pod);
        if groups.is_empty() && is_replica(pod) {
            groups.push(GroupRef::ordinary(world, pod));
        }
        let groups = groups.into_iter().map(|group| (Pool::Group(group.id.clone()), Some(group)));
        let budgets = world.snapshot.budgets_of(pod).into_iter();
        for (pool, group) in groups.chain(budgets.map(|it| (Pool::Budget(it.key.clone()), None))) {
            match needs.iter_mut().find(|need| need.pool == pool) {
                Some(need) => need.pods += 1,
                None => needs.push(Need { pool, pods: 1, one: pod, group }),
            }
        }
    }
    needs
}

impl<'a> Need<'a> {
    pub fn title(&self) -> String {
        match (&self.pool, &self.group) {
            (Pool::Budget(budget), _) => format!("PodDisruptionBudget {budget}"),
            (_, Some(group)) => format!("{} in {}", group.title, group.id.namespace),
            (Pool::Group(group), None) => group.to_string(),
        }
    }

    pub fn margin(&self, world: World<'a>, expectation: Expectation) -> Margin {
        let (size, spare, members) = self.members(world).unwrap_or_default();
        let is_expected = |(pod, health): &&(&Pod, Health)| {
            let was_broken = is_overdue(world, pod) && pod.down_since() < Some(expectation.began);
            let is_starting = || {
                let shortfall = serving(world, pod).err();
                shortfall.is_some_and(|it| explain(world, pod, it, false).clears_by_itself())
            };
            health.is_err() && !was_broken && (expectation.is_patient || is_starting())
        };
        let missing = size.saturating_sub(members.len());
        let absent = size.saturating_sub(members.iter().filter(|it| it.1.is_ok()).count());
        let expected = members.iter().filter(is_expected).count()
            + if expectation.is_patient { missing } else { 0 };
        let away = expected.min(absent);
        Margin { capacity: spare.saturating_sub(absent - away).max(1), away }
    }

    /// The intended size, how many it can spare when whole, and the members that have a pod.
    fn members(&self, world: World<'a>) -> Option<(usize, usize, Members<'a>)> {
        let snapshot = world.snapshot;
        let count = |number: i32| usize::try_from(number).unwrap_or(0);
        if let Pool::Budget(key) = &self.pool {
            let budget = snapshot.budgets.get(key)?;
            let pods = snapshot.pods_matching(&key.namespace, budget.selector.as_ref()?);
            let pods = pods.into_iter().filter(|pod| !pod.is_finished());
            let spare = count(budget.expected.saturating_sub(budget.desired));
            let members = pods.map(|pod| (pod, serving(world, pod))).collect();
            return Some((count(budget.expected), spare, members));
        }
        let (reference, caller) = (self.group.clone()?, Caller::default());
        if reference.profile.is_none() {
            let Roster { pods, size, .. } = Roster::of(world, &reference, self.one);
            let members = pods.into_iter().map(|pod| (pod, serving(world, pod))).collect();
            return Some((size, minority(size), members));
        }
        let nothing =
            Disruption { pods: Vec::new(), ..Disruption::eviction(&self.one.key, &caller) };
        let case = Case::new(world, &nothing, self.one)?;
        let pods = Roster::of(world, &reference, self.one).pods;
        let group = Group::observe(&case, reference);
        let spare = match (group.has(Rule::Primary), group.has(Rule::Quorum)) {
            (true, _) => 1,
            (_, true) => minority(group.voters),
            _ => minority(group.size),
        };
        // A large group does not observe all its members.
        let health = |pod: &'a Pod| {
            let member = group.members().find(|it| it.pod.is_some_and(|it| it.key == pod.key));
            (pod, member.map_or_else(|| serving(world, pod), |member| member.up.clone()))
        };
        Some((group.size, spare, pods.into_iter().map(health).collect()))
    }
}

/// A majority of any workload stays up, so successors that never start stop a roll early.
fn minority(size: usize) -> usize {
    size.saturating_sub(1) / 2
}
