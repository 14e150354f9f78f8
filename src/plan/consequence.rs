//! The order in which a person should read of harms. `check`, a roll's plan, a cordon's warnings
//! and `status` all use it.

use crate::api::{Finding, Harm};
use crate::groups::{World, groups_of};
use crate::model::Key;
use crate::policy::critical::is_critical;

/// The worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Consequence {
    LostData,
    Stranded,
    /// The restart of what takes traffic from outside.
    Exposed,
    /// Of what the cluster itself needs.
    Critical,
    /// Of what holds data.
    Stateful,
    LostWork,
    #[default]
    Other,
}

impl Consequence {
    /// Without a pod, it is a node's own: the control plane, or a DaemonSet that others rely on.
    pub fn of(world: World, pod: Option<&Key>, harm: Option<Harm>) -> Self {
        let snapshot = world.snapshot;
        match (harm, pod.and_then(|pod| snapshot.pods.get(pod))) {
            (Some(Harm::LostData), _) => Self::LostData,
            (Some(Harm::Stranded), _) => Self::Stranded,
            (Some(Harm::LostWork), _) => Self::LostWork,
            (_, None) => Self::Critical,
            (_, Some(pod)) => {
                let is_exposed = snapshot.services_of(pod).iter().any(|it| it.exposure.is_some());
                match () {
                    _ if is_exposed || !pod.spec.host_ports.is_empty() => Self::Exposed,
                    _ if is_critical(snapshot, pod) => Self::Critical,
                    _ if !pod.claims.is_empty() || !groups_of(world, pod).is_empty() => {
                        Self::Stateful
                    }
                    _ => Self::Other,
                }
            }
        }
    }

    pub fn worst(world: World, pod: &Key, findings: &[Finding]) -> Self {
        findings.iter().map(|it| Self::of(world, Some(pod), it.harm)).min().unwrap_or_default()
    }
}
