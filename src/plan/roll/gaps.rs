//! The workloads that may drop requests although a replica is always Ready.

use std::collections::BTreeSet;

use serde::Serialize;

use super::NodePlan;
use crate::api::{Reason, WorkloadId};
use crate::groups::World;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gaps {
    /// Those that are surged: the new pod counts as Ready before it serves.
    pub without_readiness_probe: BTreeSet<WorkloadId>,
    /// Those behind a Service: a pod stops before the Service has let it go.
    pub without_pre_stop: BTreeSet<WorkloadId>,
}

impl Gaps {
    pub(super) fn of(world: World, nodes: &[NodePlan]) -> Self {
        let (snapshot, mut gaps) = (world.snapshot, Self::default());
        for node in nodes {
            for pod in snapshot
                .pods_on(&node.name)
                .into_iter()
                .filter(|it| it.is_replica() && it.is_active())
            {
                let is_surged = || {
                    let mut own =
                        node.concerns.iter().filter(|it| it.pod.as_ref() == Some(&pod.key));
                    own.any(|concern| concern.reason == Some(Reason::SurgeInProgress))
                };
                if !pod.spec.has_readiness_probe && is_surged() {
                    gaps.without_readiness_probe.insert(snapshot.workload_id(pod));
                }
                if !pod.spec.has_pre_stop && !snapshot.services_of(pod).is_empty() {
                    gaps.without_pre_stop.insert(snapshot.workload_id(pod));
                }
            }
        }
        gaps
    }
}
