//! Reduces a pod spec, as the API server sends it, to a [`Spec`].

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{
    Containers, HostPort, NodeSelector, NodeTerm, PodTerm, Spec, Spread, Toleration,
    TolerationOperator, Unmodelled,
};
use crate::model::meta::or_default;
use crate::model::{Labels, Name, Requirement, Resources, Shared};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    pub node_name: Name,
    node_selector: Labels,
    affinity: Placement,
    tolerations: Vec<Toleration>,
    topology_spread_constraints: Vec<Spread>,
    #[serde(deserialize_with = "or_default")]
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    resources: Needs,
    overhead: Resources,
    volumes: Vec<Volume>,
    host_network: bool,
    service_account_name: Name,
    scheduler_name: Name,
    runtime_class_name: Name,
    resource_claims: Vec<IgnoredAny>,
    scheduling_gates: Vec<IgnoredAny>,
}

/// A pod's `affinity`, or an operator's placement, which adds the last two fields.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Placement {
    node_affinity: Option<Required<Option<NodeSelector>>>,
    pod_affinity: Option<Required<Box<[PodTerm]>>>,
    pod_anti_affinity: Option<Required<Box<[PodTerm]>>>,
    #[serde(deserialize_with = "or_default")]
    tolerations: Vec<Toleration>,
    topology_spread_constraints: Option<Vec<Spread>>,
}

#[derive(Default, Deserialize)]
struct Required<T> {
    #[serde(default, rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: T,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Container {
    image: String,
    resources: Needs,
    ports: Vec<Port>,
    restart_policy: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Needs {
    requests: Resources,
    limits: Resources,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Port {
    container_port: u16,
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: Name,
    protocol: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Volume {
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
    #[serde(alias = "gcePersistentDisk", alias = "awsElasticBlockStore", alias = "rbd")]
    iscsi: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Name,
}

impl Placement {
    /// `self` replaces each part of `base` that it has, and tolerations add up.
    pub fn over(mut self, base: Self) -> Self {
        self.tolerations.extend(base.tolerations);
        Self {
            node_affinity: self.node_affinity.or(base.node_affinity),
            pod_affinity: self.pod_affinity.or(base.pod_affinity),
            pod_anti_affinity: self.pod_anti_affinity.or(base.pod_anti_affinity),
            tolerations: self.tolerations,
            topology_spread_constraints: self
                .topology_spread_constraints
                .or(base.topology_spread_constraints),
        }
    }

    pub fn into_spec(self) -> Spec {
        let spread = self.topology_spread_constraints.unwrap_or_default().into_iter();
        let numeric = self.tolerations.iter().any(|t| t.operator == TolerationOperator::Numeric);
        Spec {
            node_affinity: self.node_affinity.unwrap_or_default().required,
            affinity: Shared::new(self.pod_affinity.unwrap_or_default().required),
            anti_affinity: Shared::new(self.pod_anti_affinity.unwrap_or_default().required),
            spread: Shared::new(
                spread.filter(|spread| spread.when_unsatisfiable == "DoNotSchedule").collect(),
            ),
            tolerations: Shared::new(self.tolerations),
            unmodelled: numeric.then_some(Unmodelled::NumericToleration),
            ..Spec::default()
        }
    }
}

impl Container {
    fn image_name(&self) -> Name {
        let path = self.image.split('@').next().unwrap_or_default();
        let last = path.rsplit('/').next().unwrap_or_default();
        last.split(':').next().unwrap_or_default().into()
    }

    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }

    /// The API server defaults a pod's requests to its limits, but not a template's.
    fn requests(&self) -> Resources {
        let mut requests = self.resources.requests.clone();
        requests.default_to(&self.resources.limits);
        requests
    }
}

impl PodSpec {
    pub fn claims(&self) -> Box<[Name]> {
        let claims =
            self.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        claims.map(|claim| claim.claim_name.clone()).collect()
    }

    /// In a template, `nodeName` pins every pod to that node.
    pub fn into_template_spec(self) -> Spec {
        let node = self.node_name.clone();
        // Admission merges the class into a pod, but not into a template.
        let class = (!self.runtime_class_name.is_empty()).then_some(Unmodelled::RuntimeClass);
        let mut spec = self.into_spec();
        spec.unmodelled = spec.unmodelled.or(class);
        if !node.is_empty() {
            let match_fields = [Requirement::equal("metadata.name", node)].into();
            let terms = [NodeTerm { match_fields, ..NodeTerm::default() }].into();
            spec.node_affinity = Some(NodeSelector { terms });
        }
        spec
    }

    pub fn into_spec(self) -> Spec {
        let (requests, host_ports, unmodelled) =
            (self.requests(), self.host_ports(), self.unmodelled());
        let ports = self.containers.iter().flat_map(|container| &container.ports);
        let containers = Containers {
            images: self.containers.iter().map(Container::image_name).collect(),
            ports: ports.map(|port| port.container_port).collect(),
        };
        let placed = Placement {
            tolerations: self.tolerations,
            topology_spread_constraints: Some(self.topology_spread_constraints),
            ..self.affinity
        }
        .into_spec();
        Spec {
            node_selector: self.node_selector,
            host_ports,
            requests: Shared::new(requests),
            containers: Shared::new(containers),
            service_account: self.service_account_name,
            unmodelled: unmodelled.or(placed.unmodelled),
            ..placed
        }
    }

    fn requests(&self) -> Resources {
        // Sidecars keep running beside each later init container, and beside the main ones.
        let (mut running, mut peak) = (Resources::default(), Resources::default());
        for container in &self.init_containers {
            let mut during = container.requests();
            during.add(&running);
            peak.raise_to(&during);
            if container.is_sidecar() {
                running = during;
            }
        }
        for container in &self.containers {
            running.add(&container.requests());
        }
        running.raise_to(&peak);

        let mut total = self.resources.requests.clone();
        total.default_to(&running);
        total.default_to(&self.resources.limits);
        total.add(&self.overhead);
        total.add_pod();
        total.rounded()
    }

    fn host_ports(&self) -> Box<[HostPort]> {
        let sidecars = self.init_containers.iter().filter(|container| container.is_sidecar());
        let ports = sidecars.chain(&self.containers).flat_map(|container| &container.ports);
        ports
            .map(|port| HostPort {
                port: if self.host_network { port.container_port } else { port.host_port },
                protocol: port.protocol.clone().unwrap_or(Name::new_static("TCP")),
                address: Some(port.host_ip.clone()).filter(|ip| !ip.is_empty() && ip != "0.0.0.0"),
            })
            .filter(|port| port.port != 0)
            .collect()
    }

    fn unmodelled(&self) -> Option<Unmodelled> {
        let checks = [
            (
                !matches!(self.scheduler_name.as_str(), "" | "default-scheduler"),
                Unmodelled::Scheduler,
            ),
            (!self.resource_claims.is_empty(), Unmodelled::ResourceClaims),
            (!self.scheduling_gates.is_empty(), Unmodelled::SchedulingGates),
            (
                self.volumes.iter().any(|volume| volume.ephemeral.is_some()),
                Unmodelled::UnboundVolume,
            ),
            (self.volumes.iter().any(|volume| volume.iscsi.is_some()), Unmodelled::InlineDisk),
        ];
        checks.into_iter().find_map(|(applies, unmodelled)| applies.then_some(unmodelled))
    }
}
