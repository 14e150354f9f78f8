//! `groupByName`: which pods form one ensemble, where no label is known to say so.

use super::roster::workload_of;
use crate::model::{Labels, Name, OwnerKind, Pod, Requirement, Selector, Workload};
use crate::policy::Profile;
use crate::store::Snapshot;

/// Pods that differ in one of these are never one ensemble.
const INSTANCE_LABELS: [&str; 4] =
    ["app.kubernetes.io/instance", "release", "cluster", "etcd_cluster"];
const APP_LABELS: [&str; 2] = ["app.kubernetes.io/name", "app"];
/// A workload this large is an ensemble by itself, unless more than its name says otherwise.
const STANDS_ALONE: usize = 3;
/// More than this are instances with numbered names, not members.
const LARGEST: usize = 9;

/// The workloads and the bare pods of a namespace that belong together.
#[derive(Clone, Debug)]
pub struct Ensemble {
    pub stem: Name,
    instance: [Option<Name>; 4],
    /// The members were grouped only because their names are alike.
    pub is_by_name: bool,
}

impl PartialEq for Ensemble {
    fn eq(&self, other: &Self) -> bool {
        (&self.stem, &self.instance) == (&other.stem, &other.instance)
    }
}

pub fn app(pod: &Pod) -> Option<&Name> {
    APP_LABELS.iter().find_map(|key| pod.labels.get(key))
}

fn without_arbiter(name: &str) -> &str {
    name.strip_suffix("-arbiter").or(name.strip_suffix("-arb")).unwrap_or(name)
}

/// `zk` for `zk-1`, `zk2`, `zk-a`, `zk-1a` and `zk-arbiter`.
fn stem(name: &str) -> &str {
    let name = without_arbiter(name);
    let tells_members_apart = |ending: &str| {
        matches!(ending.as_bytes(), [_] | [b'0', b'0'..=b'9'] | [b'0'..=b'9', b'a'..=b'z'])
    };
    let letters = name.trim_end_matches(|it: char| it.is_ascii_digit());
    match name.rsplit_once('-') {
        Some((stem, ending)) if tells_members_apart(ending) => stem,
        _ if !letters.is_empty() && tells_members_apart(&name[letters.len()..]) => letters,
        _ => name,
    }
}

/// The number at the end of a member's name, if it is small enough to be its place.
pub fn ordinal(name: &str) -> Option<usize> {
    let number = name.strip_prefix(stem(name))?.trim_start_matches('-').parse().ok();
    number.filter(|number| *number < LARGEST)
}

impl Ensemble {
    fn new(stem: &str, labels: &Labels, is_by_name: bool) -> Self {
        let instance = INSTANCE_LABELS.map(|key| labels.get(key).cloned());
        Self { stem: stem.into(), instance, is_by_name }
    }

    pub fn of_workload(snapshot: &Snapshot, workload: &Workload) -> Option<Self> {
        let (name, service) = (&workload.key.name, &workload.service_name);
        let labels = &workload.template.labels;
        let is_another = |other: &Workload| other.key != workload.key;
        let has_partner = ["", "-arbiter", "-arb"].iter().any(|ending| {
            let name = [without_arbiter(name), ending].concat();
            snapshot.stateful_sets.find(&workload.key.namespace, &name).is_some_and(is_another)
        });
        if snapshot.stateful_sets_under(&workload.key.sibling(service.clone())).any(is_another) {
            Some(Self::new(service, labels, false))
        } else if has_partner {
            Some(Self::new(without_arbiter(name), labels, false))
        } else {
            // Two members make no sense alone, so a pair belongs with its larger namesake.
            let is_rest = |it: &&Workload| it.replicas == 2 && stem(&it.key.name) == stem(name);
            let has_rest = || {
                stem(name) != name
                    && snapshot
                        .stateful_sets
                        .in_namespace(&workload.key.namespace)
                        .iter()
                        .any(is_rest)
            };
            (workload.replicas < STANDS_ALONE || has_rest())
                .then(|| Self::new(stem(name), labels, true))
        }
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
            None => app(pod).unwrap_or(&pod.key.name),
        };
        Some(Self::new(name, &pod.labels, pod.owner.is_none()))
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
        let is_own = |ensemble: Option<Self>| ensemble.as_ref() == Some(self);
        let mut pods = snapshot.pods.select(namespace, &profile.selector);
        pods.retain(|it| {
            it.is_active() && profile.matches(snapshot, it) && is_own(Self::of_pod(snapshot, it))
        });
        if pods.len() > LARGEST && self.is_by_name {
            return None;
        }
        let workloads = [&snapshot.stateful_sets, &snapshot.deployments]
            .into_iter()
            .flat_map(|table| table.in_namespace(namespace))
            .filter(|it| {
                profile.matches_template(snapshot, it) && is_own(Self::of_workload(snapshot, it))
            });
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
            ("mongo-pr-41", "mongo-pr-41", None),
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
