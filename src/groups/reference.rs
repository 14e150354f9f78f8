//! Which groups a pod is in, and what must be read to know such a group afresh.

use super::ensemble::Ensemble;
use super::{Operator, Roster, World};
use crate::api::{GroupId, Mode, Rule};
use crate::model::{Name, Owner, PROTECT, Pod, Requirement, Selector};
use crate::policy::{PodTraits, Profile};
use crate::store::{Kind, Query};

/// The labels that all the pods under the same top owner have.
fn shared_labels(world: World, pod: &Pod, owner: Option<&Owner>) -> Selector {
    let mut labels: Vec<_> = pod.labels.iter().collect();
    for sibling in
        owner.into_iter().flat_map(|it| world.snapshot.pods_under(&pod.key.namespace, it))
    {
        labels.retain(|(key, value)| sibling.labels.has(key, value));
    }
    labels.into_iter().map(|(key, value)| Requirement::equal(key.clone(), value.clone())).collect()
}

/// A group's ledger, and the list calls that a decision about it rests on.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupReads {
    pub id: GroupId,
    pub queries: Vec<Query>,
}

#[derive(Clone, Debug)]
pub(super) enum Membership {
    /// The pods that the profile and the selector match.
    Labels,
    Workload(Owner),
    Ensemble(Ensemble),
    /// The pods that the selector matches, by an operator's word.
    Peers {
        hold_data: bool,
    },
    /// A pod without an owner.
    Alone,
}

/// Names a group, without looking at its members.
#[derive(Clone, Debug)]
pub struct GroupRef<'a> {
    pub id: GroupId,
    pub rules: Vec<Rule>,
    pub profile: Option<&'a Profile>,
    /// Those that the profile asks for.
    pub operators: Vec<&'static dyn Operator>,
    /// Such as `Postgres cluster "pg"`.
    pub title: String,
    /// Every member matches it.
    pub(super) selector: Selector,
    pub(super) membership: Membership,
}

/// The groups that guard a pod. A pod with none is an ordinary one.
pub fn groups_of<'a>(world: World<'a>, pod: &Pod) -> Vec<GroupRef<'a>> {
    GroupRef::all(world, pod, world.profile_of(pod))
}

impl<'a> GroupRef<'a> {
    /// At most two: one by the pod's profile or the protect label, and one as a drain controller.
    /// A group whose rules are all disabled is left out.
    pub fn all(world: World<'a>, pod: &Pod, profile: Option<&'a Profile>) -> Vec<Self> {
        let is_protected = pod.protection().is_some();
        let by_profile = profile.map(|it| {
            if it.spec.group_by_name {
                Self::by_name(world, pod, it)
            } else if it.rules == [Rule::Replacement] && it.spec.group_by.is_empty() {
                Self::by_workload(world, pod, profile, Rule::Replacement, &it.selector)
            } else {
                Self::by_labels(world, pod, it)
            }
        });
        let mut own = by_profile.filter(|group| !group.is_lone_member(world, pod)).or_else(|| {
            let level = pod.labels.get(PROTECT).filter(|_| is_protected)?.clone();
            let labelled = Selector::from_iter([Requirement::equal(PROTECT, level)]);
            Some(Self::by_workload(world, pod, None, Rule::Replacement, &labelled))
        });
        if let Some(own) = &mut own
            && is_protected
            && !own.rules.contains(&Rule::Replacement)
        {
            own.rules.push(Rule::Replacement);
        }
        if let Some(own) = own.as_mut().filter(|it| it.profile.is_some_and(|it| it.loses_copy(pod)))
        {
            own.rules.push(Rule::Data);
        }
        let controller = world.policy.drain_controllers.iter().find(|it| it.matches(&pod.labels));
        let controller = controller
            .map(|labelled| Self::by_workload(world, pod, None, Rule::Controller, labelled));
        let groups = own.into_iter().chain(controller);
        groups.filter(|group| group.mode(world) != Mode::Disabled).collect()
    }

    /// The workload of a pod that no group guards.
    pub fn ordinary(world: World<'a>, pod: &Pod) -> Self {
        let own = Self::by_workload(world, pod, None, Rule::Availability, &Selector::default());
        let Some(peers) = world.operators.iter().find_map(|it| it.peers(pod)) else { return own };
        Self {
            title: format!("\"{}\"", peers.name),
            id: GroupId { name: format!("peers/{}", peers.name), ..own.id },
            selector: peers.selector,
            membership: Membership::Peers { hold_data: peers.hold_data },
            ..own
        }
    }

    pub fn is_ordinary(&self) -> bool {
        self.rules == [Rule::Availability]
    }

    pub fn is_critical_service(&self) -> bool {
        self.profile.is_some_and(|profile| profile.is_critical_service)
    }

    /// Guarded by more than being a critical service.
    pub fn is_fully_guarded(&self) -> bool {
        !self.is_ordinary() && !self.is_critical_service()
    }

    /// Whether the members are the pods under one top owner.
    pub fn is_workload(&self) -> bool {
        matches!(self.membership, Membership::Workload(_))
    }

    /// There is nothing to guard in a quorum of one that may go down, so it is an ordinary pod.
    fn is_lone_member(&self, world: World, pod: &Pod) -> bool {
        self.rules == [Rule::Quorum]
            && self.profile.is_some_and(|profile| profile.spec.accept_downtime)
            && Roster::of(world, self, pod).size <= 1
    }

    fn by_name(world: World<'a>, pod: &Pod, profile: &'a Profile) -> Self {
        let rules = profile.rules.clone();
        let ensemble = Ensemble::of_pod(world.snapshot, pod).and_then(|ensemble| {
            Some((ensemble.selector(world.snapshot, profile, pod)?, ensemble))
        });
        let Some((selector, ensemble)) = ensemble else {
            let owner = world.snapshot.top_owner(pod);
            let name = owner.as_ref().map_or(&pod.key.name, |owner| &owner.name);
            let title = format!("{} \"{name}\"", profile.noun);
            let workload =
                Self::by_workload(world, pod, Some(profile), Rule::Quorum, &Selector::default());
            return Self { title, rules, ..workload };
        };
        let name = format!("{}/{}", profile.name(), ensemble.id());
        Self {
            title: format!("{} \"{}\"", profile.noun, ensemble.stem),
            id: GroupId { namespace: pod.key.namespace.clone(), name },
            rules,
            profile: Some(profile),
            operators: world.operators_of(Some(profile)).collect(),
            selector,
            membership: Membership::Ensemble(ensemble),
        }
    }

    fn by_labels(world: World<'a>, pod: &Pod, profile: &'a Profile) -> Self {
        let shard = profile.shard_label.filter(|key| pod.labels.get(key).is_some());
        let keys = || profile.spec.group_by.iter().map(String::as_str).chain(shard);
        let keys = || keys().map(|key| (key, pod.labels.get(key)));
        // Pods that lack a label form a group too, so a misspelt `groupBy` does not unguard them.
        let same = keys().map(|(key, value)| match value {
            Some(value) => Requirement::equal(key, value.clone()),
            None => Requirement::absent(key.into()),
        });
        let values: Vec<&str> = keys().map(|(_, value)| value.map_or("", Name::as_str)).collect();
        let values = values.join("/");
        let shown = Some(values.trim_matches('/')).filter(|it| !it.is_empty());
        let shown = shown.unwrap_or(&pod.key.namespace);
        Self {
            title: format!("{} \"{shown}\"", profile.noun),
            id: GroupId {
                namespace: pod.key.namespace.clone(),
                name: format!("{}/{values}", profile.name()),
            },
            rules: profile.rules.clone(),
            profile: Some(profile),
            operators: world.operators_of(Some(profile)).collect(),
            selector: profile.selector.and(same),
            membership: Membership::Labels,
        }
    }

    /// Where the owner's selector is not known, `labelled` finds the members, unless it is empty.
    fn by_workload(
        world: World<'a>,
        pod: &Pod,
        profile: Option<&'a Profile>,
        rule: Rule,
        labelled: &Selector,
    ) -> Self {
        let namespace = pod.key.namespace.clone();
        let owner = world.snapshot.top_owner(pod);
        let workload = owner.as_ref().and_then(|owner| world.snapshot.workload(&namespace, owner));
        let (kind, name) = match &owner {
            Some(owner) => (owner.kind.to_string(), &owner.name),
            None => ("Pod".to_owned(), &pod.key.name),
        };
        Self {
            title: format!("{kind} \"{name}\""),
            id: GroupId { namespace, name: format!("{kind}/{name}") },
            rules: vec![rule],
            profile,
            operators: world.operators_of(profile).collect(),
            selector: match workload {
                Some(workload) => workload.selector.clone(),
                None if labelled.requirements().is_empty() => {
                    shared_labels(world, pod, owner.as_ref())
                }
                None => labelled.clone(),
            },
            membership: owner.map_or(Membership::Alone, Membership::Workload),
        }
    }

    /// The most members that its ledger has seen running. Zero if it remembers none.
    pub fn seen_size(&self, world: World) -> usize {
        world.ledgers.get(&self.id).and_then(|ledger| ledger.size).map_or(0, |size| size.members)
    }

    /// The strictest mode among the rules that judge its pods.
    pub fn mode(&self, world: World) -> Mode {
        let traits = PodTraits::new(world.snapshot, &self.id.namespace, self.profile);
        let of_operators = self.profile.iter().flat_map(|profile| &profile.operator_rules).copied();
        let rules = self.rules.iter().copied().chain(of_operators);
        rules.map(|rule| world.policy.strictest(rule, traits)).min().unwrap_or(Mode::Disabled)
    }

    pub(super) fn reads(&self, world: World, pod: &Pod, cover: Option<&Pod>) -> GroupReads {
        let within = |kind| Query::within(kind, &self.id.namespace);
        let mut queries = match cover {
            Some(cover) => {
                [pod, cover].map(|pod| within(Kind::POD).named(pod.key.name.clone())).into()
            }
            None => vec![within(Kind::POD).matching(self.selector.clone())],
        };
        queries.extend(self.operators.iter().flat_map(|operator| operator.reads(self, pod)));
        let resource = self.profile.and_then(|profile| profile.resource.as_ref());
        queries.extend(resource.and_then(|resource| resource.query(world.snapshot, pod)));
        if !world.snapshot.budgets_of(pod).is_empty() {
            queries.push(within(Kind::BUDGET));
        }
        GroupReads { id: self.id.clone(), queries }
    }
}
