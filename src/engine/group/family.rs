//! `groupByName`: which pods form one ensemble, where no label is known to say so.

use super::roster::workload_of;
use crate::engine::Profile;
use crate::model::{Labels, Name, OwnerKind, Pod, Requirement, Selector, Workload};
use crate::store::Snapshot;

/// Pods that differ in one of these are never one ensemble.
const INSTANCE_LABELS: [&str; 4] =
    ["app.kubernetes.io/instance", "release", "cluster", "etcd_cluster"];
/// A workload this large can keep a majority of its own, which is safe even if it is only a part.
const STANDS_ALONE: usize = 3;
/// More than this are instances with numbered names, not members.
const LARGEST: usize = 9;

/// The small workloads and the bare pods of a namespace that belong together.
#[derive(Clone, Debug, PartialEq)]
pub struct Family {
    pub stem: Name,
    instance: [Option<Name>; 4],
}

/// `zk` for `zk-1`, `zk2`, `zk-a`, `zk-1a` and `zk-arbiter`.
fn stem(name: &str) -> &str {
    let tells_members_apart = |ending: &str| match ending.as_bytes() {
        [_] | [b'0'..=b'9', _] => true,
        _ => matches!(ending, "arb" | "arbiter"),
    };
    let letters = name.trim_end_matches(|it: char| it.is_ascii_digit());
    match name.rsplit_once('-') {
        Some((stem, ending)) if tells_members_apart(ending) => stem,
        _ if !letters.is_empty() && name.len() - letters.len() <= 2 => letters,
        _ => name,
    }
}

/// The number at the end of a member's name, if it is small enough to be its place.
pub fn ordinal(name: &str) -> Option<usize> {
    let number = name.strip_prefix(stem(name))?.trim_start_matches('-').parse().ok();
    number.filter(|number| *number < LARGEST)
}

impl Family {
    fn new(stem: &str, labels: &Labels) -> Self {
        Self { stem: stem.into(), instance: INSTANCE_LABELS.map(|key| labels.get(key).cloned()) }
    }

    pub fn of_workload(snapshot: &Snapshot, workload: &Workload) -> Option<Self> {
        if workload.replicas >= STANDS_ALONE {
            return None;
        }
        let service = &workload.service_name;
        let is_shared = || {
            let sets = snapshot.stateful_sets.in_namespace(&workload.key.namespace);
            sets.iter().any(|other| other.service_name == *service && other.key != workload.key)
        };
        let name =
            if !service.is_empty() && is_shared() { service } else { stem(&workload.key.name) };
        Some(Self::new(name, &workload.template.labels))
    }

    /// `None` if the pod's workload is an ensemble by itself.
    pub fn of_pod(snapshot: &Snapshot, pod: &Pod) -> Option<Self> {
        if let Some(workload) = workload_of(snapshot, pod) {
            return Self::of_workload(snapshot, workload);
        }
        let name = match pod.owner.as_deref() {
            Some(owner) if owner.kind == OwnerKind::Other => &owner.name,
            Some(_) => return None,
            None if stem(&pod.key.name) != pod.key.name => stem(&pod.key.name),
            None => {
                let app =
                    ["app.kubernetes.io/name", "app"].iter().find_map(|it| pod.labels.get(it));
                app.unwrap_or(&pod.key.name)
            }
        };
        Some(Self::new(name, &pod.labels))
    }

    /// Unique in the namespace.
    pub fn id(&self) -> String {
        let instance = self.instance.iter().map(|value| value.as_deref().unwrap_or_default());
        let parts: Vec<&str> = std::iter::once(&*self.stem).chain(instance).collect();
        parts.join("/").trim_end_matches('/').into()
    }

    /// The labels that all its members have, by which they are listed live. `None` if there are
    /// too many members for an ensemble.
    pub fn selector(&self, snapshot: &Snapshot, profile: &Profile, pod: &Pod) -> Option<Selector> {
        let namespace = &pod.key.namespace;
        let is_own = |family: Option<Self>| family.as_ref() == Some(self);
        let mut pods = snapshot.pods.select(namespace, &profile.selector);
        pods.retain(|it| {
            it.is_active() && profile.matches(snapshot, it) && is_own(Self::of_pod(snapshot, it))
        });
        if pods.len() > LARGEST && pod.owner.as_ref().is_none_or(|it| it.kind != OwnerKind::Other) {
            return None;
        }
        let workloads = [&snapshot.stateful_sets, &snapshot.deployments]
            .into_iter()
            .flat_map(|table| table.in_namespace(namespace))
            .filter(|it| profile.matches_template(it) && is_own(Self::of_workload(snapshot, it)));
        let others: Vec<&Labels> = workloads
            .map(|it| &*it.template.labels)
            .chain(pods.iter().map(|it| &*it.labels))
            .collect();
        let shared =
            pod.labels.iter().filter(|(key, value)| others.iter().all(|it| it.has(key, value)));
        Some(shared.map(|(key, value)| Requirement::equal(key.clone(), value.clone())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_loses_only_what_tells_members_apart() {
        let table = [
            ("etcd0", "etcd", Some(0)),
            ("zk-04", "zk", Some(4)),
            ("zk-12", "zk", None),
            ("zk-b", "zk", None),
            ("zk-eu-west-1a", "zk-eu-west", None),
            ("mongo-arbiter", "mongo", None),
            ("orders-db", "orders-db", None),
            ("mongo-1001", "mongo-1001", None),
            ("42", "42", None),
        ];
        for (name, expected, place) in table {
            assert_eq!((stem(name), ordinal(name)), (expected, place), "{name}");
        }
    }
}
