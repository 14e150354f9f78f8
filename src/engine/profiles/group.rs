//! A group's members, and how many it should have.

use super::Guard;
use super::scope::Membership;
use crate::engine::World;
use crate::engine::policy::Operator;
use crate::model::{Pod, Snapshot, Workload};

pub struct Group<'a> {
    pub guard: Guard<'a>,
    /// Those that are terminating too, in the order of their names.
    pub members: Vec<&'a Pod>,
    /// The intended size.
    pub size: usize,
}

impl<'a> Group<'a> {
    pub fn of(world: World<'a>, guard: Guard<'a>, pod: &'a Pod) -> Self {
        let snapshot = world.snapshot;
        let mut members = match guard.membership {
            Membership::Alone => vec![pod],
            _ => snapshot.pods_matching(&guard.id.namespace, &guard.selector),
        };
        members.retain(|member| {
            !member.is_finished()
                && match &guard.membership {
                    Membership::Labels => {
                        guard.profile.is_none_or(|profile| profile.matches(member))
                    }
                    Membership::Workload(owner) => {
                        member.owner == pod.owner
                            || snapshot.top_owner(member).as_ref() == Some(owner)
                    }
                    Membership::Alone => true,
                }
        });
        let size = match declared_size(snapshot, &guard, &members) {
            // With nothing to declare it, the group must not shrink with each eviction.
            0 => members.len(),
            declared => declared.max(members.iter().filter(|member| member.is_active()).count()),
        };
        Self { guard, members, size }
    }

    pub fn others(&self, pod: &Pod) -> impl Iterator<Item = &'a Pod> {
        self.members.iter().copied().filter(|member| member.uid != pod.uid)
    }
}

/// 0 if nothing declares one.
fn declared_size(snapshot: &Snapshot, guard: &Guard, members: &[&Pod]) -> usize {
    let namespace = &guard.id.namespace;
    if let Membership::Workload(owner) = &guard.membership
        && let Some(workload) = snapshot.workload(namespace, owner)
    {
        return workload.replicas;
    }
    if guard.profile.is_some_and(|profile| profile.operator == Some(Operator::CloudNativePG)) {
        let name = members.first().and_then(|member| member.labels.get("cnpg.io/cluster"));
        return name
            .and_then(|name| snapshot.cnpg_clusters.find(namespace, name))
            .map_or(0, |cluster| cluster.instances);
    }

    // Owners count as well as templates: an operator may add the labels once a pod runs. Under an
    // owner that is not watched, such as an Argo Rollout, the ReplicaSets do.
    let owners = members.chunk_by(|a, b| a.owner == b.owner).filter_map(|alike| {
        let own = || snapshot.workload(namespace, alike[0].owner.as_ref()?);
        snapshot.workload(namespace, &snapshot.top_owner(alike[0])?).or_else(own)
    });
    let mut workloads: Vec<&Workload> = owners.collect();
    if guard.profile.is_some_and(|profile| !profile.require_status) {
        for table in [&snapshot.stateful_sets, &snapshot.deployments] {
            workloads.extend(
                table.select(namespace, &guard.selector, |workload| &workload.template.labels),
            );
        }
    }
    workloads.sort_unstable_by_key(|workload| std::ptr::from_ref(*workload));
    workloads.dedup_by_key(|workload| std::ptr::from_ref(*workload));
    workloads.iter().map(|workload| workload.replicas).sum()
}
