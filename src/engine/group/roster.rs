//! A group's pods, and how many it should have.

use super::GroupRef;
use super::reference::Membership;
use crate::engine::{Profile, World};
use crate::model::{Pod, Workload};
use crate::store::Snapshot;

pub struct Roster<'a> {
    /// Terminating ones too, in the order of their names.
    pub pods: Vec<&'a Pod>,
    /// The intended size.
    pub size: usize,
    /// How many of those are meant to vote.
    pub voters: usize,
}

impl<'a> Roster<'a> {
    pub fn of(world: World<'a>, group: &GroupRef, pod: &'a Pod) -> Self {
        let snapshot = world.snapshot;
        let mut pods = match group.membership {
            Membership::Alone => vec![pod],
            _ => snapshot.pods_matching(&group.id.namespace, &group.selector),
        };
        let is_member = |other: &Pod| match &group.membership {
            Membership::Labels => group.profile.is_none_or(|it| it.matches(snapshot, other)),
            Membership::Workload(owner) => {
                other.owner == pod.owner || snapshot.top_owner(other).as_ref() == Some(owner)
            }
            Membership::Alone => true,
        };
        pods.retain(|other| !other.is_finished() && is_member(other));

        let workloads = workloads(snapshot, group, &pods);
        let resource = group.profile.and_then(|it| it.resource.as_ref()?.find(snapshot, pod));
        let of_workloads = || workloads.iter().map(|workload| workload.replicas).sum();
        let size = match resource.and_then(|it| it.size).unwrap_or_else(of_workloads) {
            // With nothing to declare it, the group must not shrink with each eviction.
            0 => pods.len(),
            declared => declared.max(pods.iter().filter(|pod| pod.is_active()).count()),
        };
        let voters = match group.profile.filter(|profile| profile.spec.voters.is_some()) {
            Some(profile) => {
                let seen = pods.iter().filter(|it| it.is_active() && profile.votes(&it.labels));
                let non_voters = non_voters(snapshot, profile, &workloads, &pods);
                size.saturating_sub(non_voters).max(seen.count())
            }
            None => size,
        };
        Self { pods, size, voters }
    }
}

/// Under an owner that is not watched, such as an Argo Rollout, it is the ReplicaSet.
fn workload_of<'a>(snapshot: &'a Snapshot, pod: &Pod) -> Option<&'a Workload> {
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
    if let (Membership::Labels, Some(profile)) = (&group.membership, group.profile) {
        for table in [&snapshot.stateful_sets, &snapshot.deployments] {
            let selected = table.select(namespace, &group.selector).into_iter();
            workloads.extend(selected.filter(|workload| profile.matches_template(workload)));
        }
    }
    // Workloads of two kinds can share a key.
    workloads.sort_unstable_by_key(|workload| std::ptr::from_ref(*workload));
    workloads.dedup_by_key(|workload| std::ptr::from_ref(*workload));
    workloads
}

/// How many members are known not to vote. A missing one of which nothing is known counts as a
/// voter, so that a quorum is never taken to be smaller than it is.
fn non_voters(
    snapshot: &Snapshot,
    profile: &Profile,
    workloads: &[&Workload],
    pods: &[&Pod],
) -> usize {
    let is_in = |pod: &Pod, workload: &Workload| {
        workload_of(snapshot, pod).is_some_and(|own| std::ptr::eq(own, workload))
    };
    let (voting, silent): (Vec<&Pod>, Vec<&Pod>) =
        pods.iter().partition(|pod| profile.votes(&pod.labels));
    let mut without_voters = workloads.to_vec();
    without_voters.retain(|workload| {
        !profile.votes(&workload.template.labels) && !voting.iter().any(|pod| is_in(pod, workload))
    });
    let elsewhere = silent.iter().filter(|pod| !without_voters.iter().any(|it| is_in(pod, it)));
    without_voters.iter().map(|workload| workload.replicas).sum::<usize>() + elsewhere.count()
}
