//! Where a pod can go, and the one way to move pods on a copy of the cluster.
//!
//! It applies the default scheduler's hard constraints, and says so when a pod has one that it does
//! not model.

mod causes;
mod census;
mod draft;
mod filters;
mod pins;
mod pod_affinity;
mod search;
mod spread;
#[cfg(test)]
mod tests;

pub use causes::{Cause, Causes};
pub use census::with_census;
pub use draft::Draft;
pub use filters::repelling_taint;
pub use pins::{is_local, is_pinned, nodes_of, without_pins};
pub use search::{Place, Placement, Search};

use crate::model::{OwnerKind, Pod, Shared, Template};
use crate::store::Snapshot;

/// The pod that the owner would create in this one's place.
pub fn successor(snapshot: &Snapshot, pod: &Pod) -> Template {
    let Some(workload) =
        pod.owner.as_ref().and_then(|owner| snapshot.workload(&pod.key.namespace, owner))
    else {
        return pod.template();
    };
    let mut template = workload.template.clone();
    if let Some(spec) = template.spec.with_device_tolerations_of(&pod.spec) {
        template.spec = Shared::new(spec);
    }
    if !pod.is_owned_by(OwnerKind::StatefulSet) {
        return template;
    }
    // A StatefulSet gives the successor the same identity and claims.
    const IDENTITY: [&str; 3] = [
        "statefulset.kubernetes.io/pod-name",
        "apps.kubernetes.io/pod-index",
        "controller-revision-hash",
    ];
    let identity = pod.labels.iter().filter(|(key, _)| IDENTITY.contains(&key.as_str()));
    Template {
        labels: Shared::new(template.labels.iter().chain(identity).cloned().collect()),
        spec: template.spec,
        claims: pod.claims.clone(),
    }
}
