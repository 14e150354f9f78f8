//! Which groups a pod is in, and what must be read to know such a group afresh.

use super::Profile;
use crate::engine::policy::HealthReader;
use crate::engine::{GroupId, Mode, World};
use crate::model::{Kind, Name, Owner, Pod, Requirement, Rule, Selector};

const PROTECT: &str = "drainguard.dev/protect";

/// One list call.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: Kind,
    pub namespace: Name,
    pub selector: Selector,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: Name::default(), selector: Selector::default() }
    }
}

/// A group's ledger, and the reads that a decision about it rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct Scope {
    pub id: GroupId,
    pub queries: Vec<Query>,
}

#[derive(Clone, Debug)]
pub(super) enum Membership {
    /// The pods that the profile and the selector match.
    Labels,
    Workload(Owner),
    /// A pod without an owner.
    Alone,
}

/// A pod's place under one rule.
#[derive(Clone, Debug)]
pub struct Guard<'a> {
    pub id: GroupId,
    pub rule: Rule,
    pub profile: Option<&'a Profile>,
    /// Such as `Postgres cluster "pg"`.
    pub title: String,
    /// Every member matches it.
    pub(super) selector: Selector,
    pub(super) membership: Membership,
}

/// At most two: one by a profile or the protect label, and one as a drain controller.
/// A rule that the policy disables gives none.
pub fn guards<'a>(world: World<'a>, pod: &Pod) -> Vec<Guard<'a>> {
    let mut guards = Vec::new();
    match world.policy.profiles.iter().find(|profile| profile.matches(pod)) {
        Some(profile) if profile.rule == Rule::Replacement && profile.group_by.is_empty() => {
            guards.push(by_workload(world, pod, profile.rule, &profile.selector));
        }
        Some(profile) => guards.push(by_labels(pod, profile)),
        None if pod.labels.has(PROTECT, "true") => {
            let marked = Selector::from_iter([Requirement::equal(PROTECT, "true")]);
            guards.push(by_workload(world, pod, Rule::Replacement, &marked));
        }
        None => {}
    }
    if let Some(marked) =
        world.policy.drain_controllers.iter().find(|marked| marked.matches(&pod.labels))
    {
        guards.push(by_workload(world, pod, Rule::Controller, marked));
    }
    guards.retain(|guard| guard.mode(world) != Mode::Disabled);
    guards
}

fn by_labels<'a>(pod: &Pod, profile: &'a Profile) -> Guard<'a> {
    let keys = || profile.group_by.iter().map(|key| (key, pod.labels.get(key)));
    // Pods that lack a label form a group too, so a misspelt `groupBy` does not unguard them.
    let same = keys().map(|(key, value)| match value {
        Some(value) => Requirement::equal(key.clone(), value.clone()),
        None => Requirement::absent(key.clone()),
    });
    let values: Vec<&str> = keys().map(|(_, value)| value.map_or("", Name::as_str)).collect();
    let values = values.join("/");
    let shown = if values.is_empty() { pod.key.namespace.as_str() } else { &values };
    Guard {
        title: format!("{} \"{shown}\"", profile.noun),
        id: GroupId {
            namespace: pod.key.namespace.clone(),
            name: format!("{}/{values}", profile.name),
        },
        rule: profile.rule,
        profile: Some(profile),
        selector: profile.selector.and(same),
        membership: Membership::Labels,
    }
}

fn by_workload<'a>(world: World<'a>, pod: &Pod, rule: Rule, marked: &Selector) -> Guard<'a> {
    let namespace = pod.key.namespace.clone();
    let owner = world.snapshot.top_owner(pod);
    let workload = owner.as_ref().and_then(|owner| world.snapshot.workload(&namespace, owner));
    let (kind, name) = match &owner {
        Some(owner) => (owner.kind.to_string(), &owner.name),
        None => ("Pod".to_owned(), &pod.key.name),
    };
    Guard {
        title: format!("{kind} \"{name}\""),
        id: GroupId { namespace, name: format!("{kind}/{name}") },
        rule,
        profile: None,
        selector: workload.map_or(marked, |workload| &workload.selector).clone(),
        membership: owner.map_or(Membership::Alone, Membership::Workload),
    }
}

impl Guard<'_> {
    pub fn reads(&self, reader: HealthReader) -> bool {
        self.profile.is_some_and(|profile| profile.health == Some(reader))
    }

    /// The strictest mode among the rules that judge its pods.
    pub fn mode(&self, world: World) -> Mode {
        let namespace = world.snapshot.namespace_labels(&self.id.namespace);
        let failover = self.reads(HealthReader::Rook).then_some(Rule::MonFailover);
        let modes = failover.map(|rule| world.policy.strictest(rule, namespace));
        modes.unwrap_or(Mode::Disabled).min(world.policy.strictest(self.rule, namespace))
    }

    pub fn scope(&self, world: World, pod: &Pod) -> Scope {
        let query = |kind, selector| Query { kind, namespace: self.id.namespace.clone(), selector };
        let mut queries = vec![query(Kind::Pod, self.selector.clone())];
        let patroni = self.profile.filter(|_| self.reads(HealthReader::Patroni));
        if let Some((label, scope)) = patroni.and_then(|profile| profile.patroni_scope(pod)) {
            let own = Selector::from_iter([Requirement::equal(label, scope.clone())]);
            queries.push(query(Kind::PatroniConfigMap, own.clone()));
            queries.push(query(Kind::PatroniEndpoints, own));
        }
        if self.reads(HealthReader::Rook) {
            queries.push(query(Kind::MonList, Selector::default()));
            queries.push(query(Kind::CephCluster, Selector::default()));
        }
        if !world.snapshot.budgets_of(pod).is_empty() {
            queries.push(query(Kind::Budget, Selector::default()));
        }
        Scope { id: self.id.clone(), queries }
    }
}
