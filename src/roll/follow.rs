//! Follows the workloads that a roll touches: what was down and for how long, and what has not come
//! back.

use jiff::Timestamp;

use super::Run;
use super::sight::Sight;
use super::waits::{Hold, Limit};
use crate::api::{AskedEviction, Finish, Followed, Harm, Outage, Stage, WorkloadId};
use crate::groups::{Floor, GroupRef, Roster, World, explain, groups_of, serving};
use crate::model::{Name, Owner, OwnerKind, Pod};
use crate::text::duration;

fn owner(followed: &Followed) -> Owner {
    let WorkloadId { kind, name, .. } = followed.workload.clone();
    Owner { kind: followed.owner_kind, kind_name: kind, name }
}

fn pods<'a>(world: World<'a>, followed: &Followed) -> Vec<&'a Pod> {
    let (snapshot, owner) = (world.snapshot, owner(followed));
    let own = snapshot.pods_under(&followed.workload.namespace, &owner);
    own.filter(|pod| !pod.is_finished()).filter_map(|pod| snapshot.pods.get(&pod.key)).collect()
}

fn up(world: World, followed: &Followed, at_most: usize) -> usize {
    let owner = owner(followed);
    let ready = world.snapshot.replicas_under(&followed.workload.namespace, &owner, true);
    ready.filter(|pod| serving(world, pod).is_ok()).take(at_most).count()
}

/// How many replicas its owner wants now, if that can be known.
fn size(world: World, followed: &Followed) -> Option<usize> {
    let (snapshot, namespace, owner) =
        (world.snapshot, &followed.workload.namespace, owner(followed));
    match owner.kind {
        OwnerKind::Deployment | OwnerKind::ReplicaSet | OwnerKind::StatefulSet => {
            let workload = snapshot.workload(namespace, &owner).filter(|it| !it.deleting);
            // A dump, or a pod whose owner is not cached, has no workload either.
            Some(workload.map_or_else(
                || pods(world, followed).iter().filter(|it| it.is_active()).count(),
                |it| it.replicas,
            ))
        }
        _ => {
            let sets = snapshot.replica_sets.in_namespace(namespace).into_iter();
            let own = sets.filter(|set| set.owner.as_deref() == Some(&owner));
            own.map(|set| set.replicas).reduce(usize::saturating_add)
        }
    }
}

fn state(world: World, followed: &Followed) -> String {
    let down = pods(world, followed).into_iter();
    let down = down.filter_map(|pod| Some((pod, serving(world, pod).err()?)));
    match down.max_by_key(|(pod, _)| (pod.is_active(), pod.down_since())) {
        Some((pod, why)) => format!("{} {}", pod.key, explain(world, pod, why, false)),
        None => "no successor has been created".into(),
    }
}

/// With fewer replicas up, the pod's workload is down.
fn floor(world: World, pod: &Pod, owner: &Owner) -> usize {
    let snapshot = world.snapshot;
    if pod.stays_on_node {
        return 1;
    }
    let mut groups = groups_of(world, pod);
    groups.push(GroupRef::ordinary(world, pod));
    let has_other_parts = |group: &GroupRef| {
        let is_other = |it: &&Pod| snapshot.top_owner(it).as_ref() != Some(owner);
        !group.is_workload() && Roster::of(world, group, pod).pods.iter().any(is_other)
    };
    let size = snapshot.top_workload(pod).map_or(1, |workload| workload.replicas);
    match () {
        _ if groups.iter().any(has_other_parts) => 0,
        // A budget or a profile has said what it can bear.
        _ if groups.len() > 1 || !snapshot.budgets_of(pod).is_empty() => 1,
        _ => Floor::of_workload(pod, size).of(size),
    }
}

fn set_down(outages: &mut Vec<Outage>, workload: &WorkloadId, is_down: bool, now: Timestamp) {
    if is_down && outages.iter().all(|it| it.workload != *workload) {
        outages.push(Outage { workload: workload.clone(), times: 0, milliseconds: 0, since: None });
    }
    let Some(outage) = outages.iter_mut().find(|it| it.workload == *workload) else { return };
    match (outage.since, is_down) {
        (None, true) => (outage.times, outage.since) = (outage.times + 1, Some(now)),
        (Some(since), false) => {
            outage.milliseconds += now.duration_since(since).as_millis().max(0) as u64;
            outage.since = None;
        }
        _ => {}
    }
}

impl Run {
    /// Follows the pod's workload for as long as the node is out, and until it has recovered.
    pub(super) fn follow(&mut self, world: World, pod: &Pod, node: &Name) {
        let (snapshot, workload) = (world.snapshot, world.snapshot.workload_id(pod));
        if let Some(known) = self.roll.followed.iter_mut().find(|it| it.workload == workload) {
            known.nodes.insert(node.clone());
            return;
        }
        let serves = || !pod.spec.host_ports.is_empty() || !snapshot.services_of(pod).is_empty();
        let is_daemon = pod.is_owned_by(OwnerKind::DaemonSet) && serves();
        let is_per_node =
            || world.operators.iter().filter_map(|it| it.peers(pod)).any(|it| it.are_per_node);
        let has_successor =
            pod.is_replica() && (self.roll.finish == Finish::Reboot || !is_per_node());
        let is_wanted = (has_successor || is_daemon) && serving(world, pod).is_ok();
        let Some(owner) = snapshot.top_owner(pod).filter(|_| is_wanted) else { return };
        let mut followed = Followed {
            workload,
            owner_kind: owner.kind,
            wanted: 0,
            floor: floor(world, pod, &owner),
            is_stateful: !pod.claims.is_empty() && pod.is_replica(),
            nodes: [node.clone()].into(),
            falls_with: None,
            has_failed: false,
        };
        followed.wanted = up(world, &followed, if is_daemon { 1 } else { usize::MAX });
        self.roll.followed.push(followed);
    }

    /// Stores that the eviction takes its workload down, as the run may not live to see that.
    pub(super) fn about_to_evict(&mut self, world: World, pod: &Pod) {
        self.roll.evictions.push(AskedEviction {
            pod: pod.key.clone(),
            uid: pod.uid.to_name(),
            asked: self.now,
        });
        let workload = world.snapshot.workload_id(pod);
        let followed = self.roll.followed.iter_mut().find(|it| it.workload == workload);
        let Some(followed) = followed.filter(|_| serving(world, pod).is_ok()) else { return };
        let floor = followed.floor.min(followed.wanted);
        let stays = |it: &&Pod| {
            serving(world, it).is_ok() && self.memory.evictor(&it.uid, self.now).is_none()
        };
        let owner = owner(followed);
        let others = world.snapshot.replicas_under(&workload.namespace, &owner, true).filter(stays);
        let is_down =
            self.roll.outages.iter().any(|it| it.workload == workload && it.since.is_some());
        if !is_down && others.take(floor).count() < floor {
            followed.falls_with.get_or_insert((pod.uid.to_name(), self.now));
        }
    }

    pub(super) fn did_not_evict(&mut self, uid: &Name) {
        self.roll.evictions.retain(|eviction| eviction.uid != *uid);
        self.moves.retain(|own| !own.pod.uid.is(uid));
        for followed in &mut self.roll.followed {
            followed.falls_with.take_if(|(own, _)| own == uid);
        }
    }

    pub(super) fn observe(&mut self, sight: Sight) {
        self.roll.evictions.retain(|eviction| eviction.is_recent(self.now));
        let out = self.roll.names(Stage::is_under_way);
        let mut all = std::mem::take(&mut self.roll.followed);
        all.retain_mut(|followed| {
            followed.nodes.retain(|node| out.contains(node));
            self.observe_one(sight, followed, !out.is_empty()) || !followed.nodes.is_empty()
        });
        self.roll.followed = all;
        for node in self.roll.nodes.iter_mut().filter(|node| !node.visit.falls.is_empty()) {
            let (is_down, since) =
                (node.stage.is_dark(), node.visit.stepped.filter(|_| node.stage.is_dark()));
            for workload in &node.visit.falls {
                set_down(&mut self.roll.outages, workload, is_down, since.unwrap_or(self.now));
            }
            node.visit.falls.retain(|_| is_down);
        }
    }

    /// Whether it is short of replicas.
    fn observe_one(&mut self, sight: Sight, followed: &mut Followed, is_busy: bool) -> bool {
        let (world, id) = (sight.world, followed.workload.clone());
        let wanted = followed.wanted.min(size(world, followed).unwrap_or(usize::MAX));
        let up = up(world, followed, wanted);
        let has_gone = |(uid, _): &mut (Name, Timestamp)| {
            !pods(world, followed).iter().any(|pod| pod.uid.is(uid) && pod.is_active())
        };
        if let Some((_, asked)) = followed.falls_with.clone().take_if(has_gone) {
            // The eviction of a sibling that was asked for with it may have been refused.
            let has_stayed = |pod: &&Pod| {
                serving(world, pod).is_ok()
                    && pod.ready_since.is_some_and(|it| i64::from(it.get()) < asked.as_second())
            };
            if pods(world, followed).into_iter().filter(has_stayed).count()
                < followed.floor.min(wanted)
            {
                set_down(&mut self.roll.outages, &id, true, asked);
            }
            followed.falls_with = None;
        }
        set_down(&mut self.roll.outages, &id, up < followed.floor.min(wanted), self.now);
        if up == wanted || !self.is_awaited(world, followed) {
            self.short_since.remove(&id);
            followed.has_failed = false;
            return up < wanted && followed.owner_kind != OwnerKind::DaemonSet;
        }
        // A pod with no node may be waiting for one that is out.
        let has_excuse = |pod: &Pod| match (&pod.termination, pod.node_name()) {
            (Some(termination), _) => termination.deadline > self.now,
            (None, Some(node)) => sight.away.out.contains(node),
            (None, None) => is_busy || !sight.elsewhere.is_empty(),
        };
        let is_excused = pods(world, followed).into_iter().any(has_excuse);
        let since = self.short_since.entry(id.clone()).or_insert(self.now);
        *since = if is_excused { self.now } else { *since };
        let waited = self.now.duration_since(*since);
        if waited >= world.policy.time_to_recover() && self.unrecovered.insert(id.clone()) {
            (followed.has_failed, self.roll.is_proven) = (true, false);
            let (waited, state) = (duration(waited), state(world, followed));
            self.fail(format!("{id} has not recovered after {waited}: {state}"));
        }
        true
    }

    /// A DaemonSet is waited for on each node, and a pod that may be stranded not at all.
    fn is_awaited(&self, world: World, followed: &Followed) -> bool {
        let may_strand =
            self.terms.consent.accepted.contains(&(followed.workload.clone(), Harm::Stranded));
        let is_stranded = || {
            let pods = pods(world, followed);
            let is_starting = |it: &&Pod| it.node.is_some() && it.is_active() && !it.is_ready();
            pods.iter().any(|pod| pod.node.is_none()) && !pods.iter().any(is_starting)
        };
        followed.owner_kind != OwnerKind::DaemonSet && !(may_strand && is_stranded())
    }

    fn short(&self) -> impl Iterator<Item = &Followed> {
        self.roll.followed.iter().filter(|it| self.short_since.contains_key(&it.workload))
    }

    fn to_recover(world: World, followed: &Followed) -> Hold {
        let message = format!("{} to recover: {}", followed.workload, state(world, followed));
        Hold::new(Limit::Recovery, message)
    }

    pub(super) fn unrecovered(&self, world: World) -> Option<Hold> {
        self.short().next().map(|followed| Self::to_recover(world, followed))
    }

    /// A workload that stopped an earlier run, and is no better.
    pub(super) fn earlier_failure(&self, sight: Sight) -> Option<Hold> {
        self.short()
            .find(|it| it.has_failed)
            .map(|followed| Self::to_recover(sight.world, followed))
    }

    pub(super) fn is_data_recovering(&self) -> bool {
        self.short().any(|followed| followed.is_stateful)
    }

    /// Whether a pod that the roll has moved is Pending, and no node that is open can take it.
    pub(super) fn has_pod_without_a_node(&self, world: World) -> bool {
        let fits_nowhere = |pod: &Pod| {
            pod.node.is_none()
                && world.search(&pod.key.namespace, &pod.template()).run().found.is_err()
        };
        self.short().flat_map(|followed| pods(world, followed)).any(fits_nowhere)
    }
}
