//! Judges the DELETE of a pod, with which an operator may empty a node that has been cordoned.

#[cfg(test)]
mod tests;

use super::Decision;
use super::eviction::judge_pod;
use crate::api::Rule;
use crate::groups::{Case, Eviction, World, before_blip, is_superseded};
use crate::model::{Name, Node, OwnerKind, Pod};
use crate::store::{Kind, Query, Snapshot};

/// People and Kubernetes' own controllers mean what they say.
fn is_an_operator(user: &str) -> bool {
    let account = user.strip_prefix("system:serviceaccount:");
    account.is_some_and(|account| !account.starts_with("kube-system:"))
}

/// Whether the pod is to go for good. Nothing would retry a delete that was refused then.
fn is_being_removed(snapshot: &Snapshot, pod: &Pod) -> bool {
    let namespace = snapshot.namespaces.find("", &pod.key.namespace);
    let owner = pod.owner.as_deref().filter(|owner| owner.kind == OwnerKind::StatefulSet);
    // An owner that is deleted without its pods leaves them with none.
    let set = owner.and_then(|owner| snapshot.workload(&pod.key.namespace, owner));
    namespace.is_some_and(|namespace| namespace.deleting)
        || set.is_none_or(|set| set.deleting || set.replicas == 0)
        || is_superseded(snapshot, pod)
}

pub(super) fn judge_deletion(world: World, request: &Eviction) -> Decision {
    let passes = Decision { allow_if_unverified: true, ..Decision::default() };
    let pod = world.snapshot.pods.get(&request.pod).filter(|pod| {
        request.is_about(pod)
            && is_an_operator(&request.caller.user)
            && pod.is_active()
            && !is_being_removed(world.snapshot, pod)
    });
    let Some(pod) = pod else { return passes };
    let disruption = request.disruption();
    let is_drained = |node: &Node| !node.is_dead(world.now) && node.is_draining() && !node.deleting;
    let Some(seen) = Case::new(world, &disruption, pod).filter(|it| is_drained(it.node)) else {
        return passes;
    };
    let before = before_blip(world, seen.node, |other| other.key == pod.key);
    let case = before.as_ref().and_then(|snapshot| seen.within(snapshot)).unwrap_or(seen);
    if !case.pod.is_ready() {
        return passes;
    }

    let mut groups = case.groups();
    groups.retain(|group| group.has(Rule::Primary));
    let decision = judge_pod(&case, &groups);

    // Unlike an eviction, a delete is not tried again, so a denial is verified too.
    let mut reads: Vec<_> = groups.iter().map(|group| group.reads(&case)).collect();
    for group in &mut reads {
        let owner = pod.owner.as_ref().map_or_else(Name::default, |owner| owner.name.clone());
        group.queries.push(Query::within(Kind::STATEFUL_SET, &pod.key.namespace).named(owner));
        group.queries.push(Query::all(Kind::NAMESPACE).named(pod.key.namespace.clone()));
    }
    Decision { reads, allow_if_unverified: true, ..decision }
}
