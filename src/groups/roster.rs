//! A group's pods, and how many it should have.

use super::ensemble::{Ensemble, ordinal};
use super::reference::Membership;
use super::{Floor, GroupRef, World, groups_of, serving};
use crate::api::{GroupId, Rule};
use crate::model::{Labels, Pod, Workload};
use crate::policy::Profile;
use crate::store::Snapshot;

pub struct Roster<'a> {
    /// Terminating ones too, in the order of their names.
    pub pods: Vec<&'a Pod>,
    /// The intended size.
    pub size: usize,
    /// How many of those are meant to vote.
    pub voters: usize,
    /// And how many to go one at a time.
    pub one_at_a_time: usize,
    /// A workload or an operator gives the size.
    pub is_declared: bool,
}

/// A group's intended size, in all and by the parts that its members play.
#[derive(Default)]
pub struct Declared {
    pub size: usize,
    pub voters: usize,
    pub one_at_a_time: usize,
}

impl Declared {
    pub fn add(&mut self, profile: &Profile, labels: &Labels, count: usize) {
        self.size += count;
        self.voters += count * usize::from(profile.votes(labels));
        self.one_at_a_time += count * usize::from(profile.goes_one_at_a_time(labels));
    }
}

impl<'a> Roster<'a> {
    pub fn of(world: World<'a>, group: &GroupRef, pod: &'a Pod) -> Self {
        let snapshot = world.snapshot;
        let mut pods = match group.membership {
            Membership::Alone => vec![pod],
            _ => snapshot.pods_matching(&group.id.namespace, &group.selector),
        };
        _ = world.work.spend(pods.len());
        let is_member = |other: &Pod| match &group.membership {
            Membership::Labels => group.profile.is_none_or(|it| it.matches(snapshot, other)),
            Membership::Workload(owner) => {
                other.owner == pod.owner || snapshot.top_owner(other).as_ref() == Some(owner)
            }
            Membership::Ensemble(ensemble) => {
                group.profile.is_none_or(|it| it.matches(snapshot, other))
                    && Ensemble::of_pod(snapshot, other).as_ref() == Some(ensemble)
            }
            Membership::Alone | Membership::Peers { .. } => true,
        };
        pods.retain(|other| !other.is_finished() && is_member(other));

        let declared = group.profile.and_then(|profile| {
            group.operators.iter().find_map(|it| it.declared(snapshot, profile, &pods))
        });
        let (declared, is_declared) = match declared {
            Some(declared) => (declared, true),
            None => by_workloads(world, group, pod, &pods),
        };
        let mut seen = Declared::default();
        for pod in pods.iter().filter(|pod| pod.is_active()) {
            match group.profile {
                Some(profile) => seen.add(profile, &pod.labels, 1),
                None => (seen.size, seen.voters) = (seen.size + 1, seen.voters + 1),
            }
        }
        Self {
            pods,
            size: declared.size.max(seen.size),
            voters: declared.voters.max(seen.voters),
            one_at_a_time: declared.one_at_a_time.max(seen.one_at_a_time),
            is_declared,
        }
    }
}

/// Whether all the members that exist are up, on nodes that are not draining.
pub fn is_settled(world: World, group: &GroupId) -> bool {
    let is_member = |pod: &Pod| groups_of(world, pod).iter().any(|it| it.id == *group);
    let is_calm = |pod: &Pod| {
        serving(world, pod).is_ok()
            && world.snapshot.node_of(pod).is_some_and(|it| !it.is_draining())
    };
    let pods = world.snapshot.pods.in_namespace(&group.namespace);
    pods.into_iter().all(|pod| pod.is_finished() || is_calm(pod) || !is_member(pod))
}

/// The size that the profile's resource or the members' workloads give, and whether any does.
fn by_workloads(world: World, group: &GroupRef, pod: &Pod, pods: &[&Pod]) -> (Declared, bool) {
    let snapshot = world.snapshot;
    let workloads = workloads(snapshot, group, pods);
    let resource = group.profile.and_then(|it| it.resource.as_ref()?.find(snapshot, pod));
    let of_workloads = || workloads.iter().map(|workload| workload.replicas).sum();
    let (size, is_declared) = match resource.and_then(|it| it.size).unwrap_or_else(of_workloads) {
        0 => (undeclared_size(group, pods).max(group.seen_size(world)), false),
        declared => (declared, true),
    };
    let Some(profile) = group.profile else {
        return (Declared { size, voters: size, one_at_a_time: 0 }, is_declared);
    };
    let count = |plays: &dyn Fn(&Labels) -> bool| {
        size.saturating_sub(outsiders(snapshot, plays, &workloads, pods))
    };
    let has_data_members = !profile.spec.one_at_a_time.is_empty();
    let declared = Declared {
        size,
        voters: match profile.spec.voters {
            Some(_) => count(&|labels| profile.votes(labels)),
            None if has_data_members => 0,
            None => size,
        },
        one_at_a_time: if has_data_members {
            count(&|it| profile.goes_one_at_a_time(it))
        } else {
            0
        },
    };
    (declared, is_declared)
}

/// Terminating pods count, or the group would shrink with each eviction. It still does once they
/// have gone, and must not then pass for one that was always too small to guard.
fn undeclared_size(group: &GroupRef, pods: &[&Pod]) -> usize {
    let is_quorum = |it: &Profile| {
        it.rules == [Rule::Quorum] && it.spec.accept_downtime && it.spec.one_at_a_time.is_empty()
    };
    if pods.len() < 2 || !group.profile.is_some_and(is_quorum) {
        return pods.len();
    }
    let bare = pods.iter().filter(|pod| pod.owner.is_none());
    // A quorum has an odd size, and the names may count from 0 or from 1.
    let by_numbers = bare.filter_map(|pod| ordinal(&pod.key.name)).fold(pods.len(), usize::max) | 1;
    // A guess must not declare the quorum lost, which would let every member go.
    if pods.len() >= Floor::Majority.of(by_numbers) { by_numbers } else { pods.len() | 1 }
}

/// Under an owner that is not watched, such as an Argo Rollout, it is the ReplicaSet.
pub fn workload_of<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Workload> {
    let find = |owner| snapshot.workload(&pod.key.namespace, owner);
    find(&snapshot.top_owner(pod)?).or_else(|| find(pod.owner.as_deref()?))
}

/// The workloads that declare the group's size.
fn workloads<'a>(snapshot: &'a Snapshot, group: &GroupRef, pods: &[&Pod]) -> Vec<&'a Workload> {
    let namespace = &group.id.namespace;
    if let Membership::Workload(owner) = &group.membership
        && let Some(workload) = snapshot.workload(namespace, owner)
    {
        return vec![workload];
    }
    // Owners count as well as templates: an operator may add the labels once a pod runs.
    let siblings = pods.chunk_by(|a, b| a.owner == b.owner);
    let mut workloads: Vec<&Workload> =
        siblings.filter_map(|alike| workload_of(snapshot, alike[0])).collect();
    let is_own = |workload: &Workload| match &group.membership {
        Membership::Ensemble(ensemble) => {
            Ensemble::of_workload(snapshot, workload).as_ref() == Some(ensemble)
        }
        _ => true,
    };
    if let (Membership::Labels | Membership::Ensemble(_), Some(profile)) =
        (&group.membership, group.profile)
    {
        for table in [&snapshot.stateful_sets, &snapshot.deployments] {
            let selected = table.select(namespace, &group.selector).into_iter();
            workloads
                .extend(selected.filter(|it| profile.matches_template(snapshot, it) && is_own(it)));
        }
    }
    // Workloads of two kinds can share a key.
    workloads.sort_unstable_by_key(|workload| std::ptr::from_ref(*workload));
    workloads.dedup_by_key(|workload| std::ptr::from_ref(*workload));
    workloads
}

/// How many members are known not to play a part. A missing one of which nothing is known does
/// play it, so that a quorum is never taken to be smaller than it is.
fn outsiders(
    snapshot: &Snapshot,
    plays: &dyn Fn(&Labels) -> bool,
    workloads: &[&Workload],
    pods: &[&Pod],
) -> usize {
    let is_in = |pod: &Pod, workload: &Workload| {
        workload_of(snapshot, pod).is_some_and(|own| std::ptr::eq(own, workload))
    };
    let (playing, others): (Vec<&Pod>, Vec<&Pod>) = pods.iter().partition(|pod| plays(&pod.labels));
    let mut outside = workloads.to_vec();
    outside.retain(|workload| {
        !plays(&workload.template.labels) && !playing.iter().any(|pod| is_in(pod, workload))
    });
    let elsewhere = others.iter().filter(|pod| !outside.iter().any(|it| is_in(pod, it)));
    outside.iter().map(|workload| workload.replicas).sum::<usize>() + elsewhere.count()
}
