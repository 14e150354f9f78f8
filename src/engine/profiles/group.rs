//! A group's members, and how many it should have.

use std::collections::BTreeMap;

use super::Guard;
use super::scope::Membership;
use crate::engine::World;
use crate::engine::policy::Operator;
use crate::model::{Key, Pod, Snapshot, Workload};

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
        let seen = members.iter().filter(|member| member.is_active()).count();
        let size = declared_size(snapshot, &guard, &members).max(seen);
        Self { guard, members, size }
    }

    pub fn others(&self, pod: &Pod) -> impl Iterator<Item = &'a Pod> {
        self.members.iter().copied().filter(|member| member.uid != pod.uid)
    }
}

fn declared_size(snapshot: &Snapshot, guard: &Guard, members: &[&Pod]) -> usize {
    let namespace = &guard.id.namespace;
    let profile = match (&guard.membership, guard.profile) {
        (Membership::Workload(owner), _) => {
            return snapshot.workload(namespace, owner).map_or(0, |workload| workload.replicas);
        }
        (_, Some(profile)) => profile,
        (_, None) => return 0,
    };
    if profile.operator == Some(Operator::CloudNativePG) {
        let name = members.first().and_then(|member| member.labels.get("cnpg.io/cluster"));
        let cluster = name.and_then(|name| {
            snapshot.cnpg_clusters.get(&Key::new(namespace.clone(), name.clone()))
        });
        return cluster.map_or(0, |cluster| cluster.instances);
    }

    // Owners count as well as templates: an operator may add the labels once a pod runs.
    let owners = members
        .iter()
        .filter_map(|member| snapshot.workload(namespace, &snapshot.top_owner(member)?));
    let mut workloads: Vec<&Workload> = owners.collect();
    if !profile.require_status {
        for table in [&snapshot.stateful_sets, &snapshot.deployments] {
            workloads.extend(
                table.select(namespace, &guard.selector, |workload| &workload.template.labels),
            );
        }
    }
    let distinct: BTreeMap<_, _> = workloads
        .into_iter()
        .map(|workload| (std::ptr::from_ref(workload), workload.replicas))
        .collect();
    distinct.values().sum()
}
