//! What depends on a pod. Where the cluster itself does, the pod is a critical service.

use super::World;
use super::group::serving;
use super::rules::availability::is_replica;
use crate::model::{Backend, Extension, Labels, Pod, Service};
use crate::store::{Snapshot, Table, Tag};
use crate::text::{abridged, quoted};

/// The backends that are served by this pod, among others.
fn backends<'a>(
    snapshot: &'a Snapshot,
    table: &'a Table<Extension>,
    pod: &'a Pod,
) -> impl Iterator<Item = (&'a Backend, &'a Service)> {
    let candidates = table.tagged(Tag::about(&pod.key.namespace, "")).flat_map(|it| &it.backends);
    let own = candidates.filter(|backend| backend.service.namespace == pod.key.namespace);
    own.filter_map(|backend| Some((backend, snapshot.services.get(&backend.service)?)))
        .filter(|(_, service)| service.selector.matches(&pod.labels))
}

fn webhooks<'a>(
    snapshot: &'a Snapshot,
    pod: &'a Pod,
) -> impl Iterator<Item = (&'a Backend, &'a Service)> {
    let of = |table| backends(snapshot, table, pod);
    of(&snapshot.validating_webhooks).chain(of(&snapshot.mutating_webhooks))
}

fn is_cluster_dns(snapshot: &Snapshot, pod: &Pod) -> bool {
    let is_named =
        || pod.labels.get("k8s-app").is_some_and(|it| it == "kube-dns" || it == "coredns");
    pod.key.namespace == "kube-system"
        && (is_named() || snapshot.services_of(pod).iter().any(|service| service.serves_dns))
}

pub fn is_critical(snapshot: &Snapshot, pod: &Pod) -> bool {
    is_replica(pod)
        && (pod.spec.is_cluster_critical
            || is_cluster_dns(snapshot, pod)
            || webhooks(snapshot, pod).next().is_some()
            || backends(snapshot, &snapshot.api_services, pod).next().is_some())
}

/// Whether a pod of another workload would still answer for this Service.
fn has_other_backing(world: World, service: &Service, pod: &Pod) -> bool {
    let (snapshot, owner) = (world.snapshot, world.snapshot.top_owner(pod));
    let pods = snapshot.pods.select(&pod.key.namespace, &service.selector);
    pods.iter().any(|other| serving(world, other).is_ok() && snapshot.top_owner(other) != owner)
}

/// The webhook that this pod serves, and that would be asked about a successor with these labels.
pub fn own_webhook<'a>(world: World<'a>, pod: &'a Pod, successor: &Labels) -> Option<&'a Backend> {
    let namespace = world.snapshot.namespace_labels(&pod.key.namespace)?;
    let is_asked = |backend: &Backend| {
        backend.new_pods.as_ref().is_some_and(|filter| {
            !filter.has_conditions
                && filter.namespaces.matches(namespace)
                && filter.pods.matches(successor)
        })
    };
    webhooks(world.snapshot, pod)
        .find(|(backend, service)| is_asked(backend) && !has_other_backing(world, service, pod))
        .map(|(backend, _)| backend)
}

/// What fails while the pod's workload is down, as clauses. Empty if nothing is known to.
pub fn consequences(world: World, pod: &Pod) -> String {
    let snapshot = world.snapshot;
    let is_lost = |service: &Service| !has_other_backing(world, service, pod);
    let mut clauses = Vec::new();
    if is_cluster_dns(snapshot, pod) {
        clauses.push("cluster DNS fails".to_owned());
    }
    clauses.extend(webhooks(snapshot, pod).filter(|it| is_lost(it.1)).map(|(backend, _)| {
        let what = if backend.new_pods.is_some() { "pod creation" } else { "every request" };
        format!("{what} that the fail-closed webhook {} covers fails", quoted(&backend.name))
    }));
    let apis = backends(snapshot, &snapshot.api_services, pod).filter(|it| is_lost(it.1));
    clauses.extend(apis.map(|(backend, _)| format!("the API {} is unavailable", backend.name)));
    if clauses.is_empty() {
        let services = snapshot.services_of(pod).into_iter().filter(|service| is_lost(service));
        clauses.extend(services.map(|service| format!("Service {} has no endpoint", service.key)));
    }
    clauses.sort();
    clauses.dedup();
    abridged(clauses, ", and ")
}
