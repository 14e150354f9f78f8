//! Critical services: the pods on which the cluster itself depends.

use crate::model::{Backend, Extension, Pod, Service};
use crate::store::{Snapshot, Table, Tag};

/// The backends that are served by this pod, among others.
pub fn backends<'a>(
    snapshot: &'a Snapshot,
    table: &'a Table<Extension>,
    pod: &'a Pod,
) -> impl Iterator<Item = (&'a Backend, &'a Service)> {
    let candidates = table.tagged(Tag::about(&pod.key.namespace, "")).flat_map(|it| &it.backends);
    let own = candidates.filter(|backend| backend.service.namespace == pod.key.namespace);
    own.filter_map(|backend| Some((backend, snapshot.services.get(&backend.service)?)))
        .filter(|(_, service)| service.selector.matches(&pod.labels))
}

pub fn webhooks<'a>(
    snapshot: &'a Snapshot,
    pod: &'a Pod,
) -> impl Iterator<Item = (&'a Backend, &'a Service)> {
    let of = |table| backends(snapshot, table, pod);
    of(&snapshot.validating_webhooks).chain(of(&snapshot.mutating_webhooks))
}

pub fn is_cluster_dns(snapshot: &Snapshot, pod: &Pod) -> bool {
    let is_named =
        || pod.labels.get("k8s-app").is_some_and(|it| it == "kube-dns" || it == "coredns");
    pod.key.namespace == "kube-system"
        && (is_named() || snapshot.services_of(pod).iter().any(|service| service.serves_dns))
}

pub fn is_critical(snapshot: &Snapshot, pod: &Pod) -> bool {
    pod.is_replica()
        && (pod.spec.is_cluster_critical
            || is_cluster_dns(snapshot, pod)
            || webhooks(snapshot, pod).next().is_some()
            || backends(snapshot, &snapshot.api_services, pod).next().is_some())
}
