//! Reduces a pod spec, as the API server sends it, to a [`Spec`].

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{
    Containers, HostPort, NodeSelector, NodeTerm, PodTerm, Spec, Spread, Toleration,
    TolerationOperator, Unmodelled,
};
use crate::model::meta::or_default;
use crate::model::{Name, Requirement, Resources, Shared, is_small};
use crate::text::clipped;

/// Of pod affinity, anti-affinity and spread together. Each is a search through the cluster's pods.
const MOST_TERMS: usize = 32;
/// No node attaches more volumes.
const MOST_CLAIMS: usize = 256;
/// The default scheduler, and its profiles that differ only in how they score nodes.
const MODELLED_SCHEDULERS: [&str; 3] =
    ["", "default-scheduler", "gke.io/optimize-utilization-scheduler"];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct PodSpec {
    pub node_name: Name,
    node_selector: BTreeMap<Name, Name>,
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
    restart_policy: Name,
    priority_class_name: Name,
    scheduler_name: Name,
    runtime_class_name: Name,
    resource_claims: Vec<IgnoredAny>,
    scheduling_gates: Vec<IgnoredAny>,
    #[serde(alias = "workloadRef")]
    scheduling_group: Option<IgnoredAny>,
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

#[derive(Default, Hash, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Container {
    image: String,
    resources: Needs,
    ports: Vec<Port>,
    restart_policy: Name,
    readiness_probe: Option<Present>,
    lifecycle: Option<Lifecycle>,
}

/// An object whose fields do not matter.
#[derive(Hash, Deserialize)]
struct Present {}

#[derive(Hash, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Lifecycle {
    pre_stop: Option<Present>,
}

#[derive(Default, Hash, Deserialize)]
#[serde(default)]
struct Needs {
    requests: Resources,
    limits: Resources,
}

#[derive(Default, Hash, Deserialize)]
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
    name: Option<Name>,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
    empty_dir: Option<IgnoredAny>,
    #[serde(alias = "gcePersistentDisk", alias = "awsElasticBlockStore", alias = "rbd")]
    iscsi: Option<IgnoredAny>,
    #[serde(alias = "azureFile", alias = "azureDisk")]
    nfs: Option<IgnoredAny>,
    host_path: Option<HostPath>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HostPath {
    path: String,
}

impl Volume {
    /// Charts and service meshes add volumes for sockets and logs, which say nothing of the data.
    fn loses_data_with_pod(&self) -> bool {
        const SCRATCH: [&str; 9] =
            ["pid", "tmp", "run", "logs", "shm", "istio", "linkerd", "workload", "credential"];
        let name = self.name.as_deref().unwrap_or_default();
        let is_scratch = SCRATCH.contains(&name.split('-').next().unwrap_or(name));
        !is_scratch && (self.empty_dir.is_some() || self.ephemeral.is_some())
    }

    /// Many pods mount the host's clock, sockets or kernel files, which keep none of their data.
    fn may_keep_data(&self) -> bool {
        const SYSTEM: [&str; 7] = ["/etc", "/sys", "/proc", "/run", "/usr", "/var/run", "/var/log"];
        let is_system = |path: &str| SYSTEM.iter().any(|it| Path::new(path).starts_with(it));
        let is_on_host = self.host_path.as_ref().is_some_and(|it| !is_system(&it.path));
        is_on_host || self.iscsi.is_some() || self.nfs.is_some()
    }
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
        let mut spread = self.topology_spread_constraints.unwrap_or_default();
        spread.retain(|spread| spread.when_unsatisfiable == "DoNotSchedule");
        let node_affinity = self.node_affinity.unwrap_or_default().required;
        let affinity = self.pod_affinity.unwrap_or_default().required;
        let anti_affinity = self.pod_anti_affinity.unwrap_or_default().required;
        let too_large = || Spec { unmodelled: Some(Unmodelled::TooLarge), ..Spec::default() };
        if !is_small(&self.tolerations) {
            return too_large();
        }
        if affinity.len() + anti_affinity.len() + spread.len() > MOST_TERMS
            || !is_small(&(&node_affinity, &affinity, &anti_affinity, &spread))
        {
            return Spec { tolerations: Shared::new(self.tolerations), ..too_large() };
        }
        let numeric = self.tolerations.iter().any(|t| t.operator == TolerationOperator::Numeric);
        let unknown = node_affinity.as_ref().is_some_and(|affinity| !affinity.is_understood());
        Spec {
            node_affinity,
            affinity: Shared::new(affinity),
            anti_affinity: Shared::new(anti_affinity),
            spread: Shared::new(spread.into()),
            tolerations: Shared::new(self.tolerations),
            unmodelled: (numeric.then_some(Unmodelled::NumericToleration))
                .or(unknown.then_some(Unmodelled::UnknownOperator)),
            ..Spec::default()
        }
    }
}

impl Container {
    fn image_name(&self) -> Name {
        let path = self.image.split('@').next().unwrap_or_default();
        let last = path.rsplit('/').next().unwrap_or_default();
        clipped(last.split(':').next().unwrap_or_default(), 255).into()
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
        claims.take(MOST_CLAIMS).map(|claim| claim.claim_name.clone()).collect()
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

    /// Drops each part that is too large to keep, and says whether there was one.
    fn shrink(&mut self) -> bool {
        let needs = (&self.containers, &self.init_containers, &self.resources, &self.overhead);
        let has_large_needs = !is_small(&needs);
        if has_large_needs {
            (self.init_containers, self.resources, self.overhead) = Default::default();
            // A profile may still know the pod by its first containers.
            self.containers.truncate(16);
            for container in &mut self.containers {
                container.resources = Needs::default();
                container.ports.truncate(32);
            }
        }
        let has_large_selector = self.node_selector.len() > 256 || !is_small(&self.node_selector);
        if has_large_selector {
            self.node_selector.clear();
        }
        let claims = self.volumes.iter().filter(|it| it.persistent_volume_claim.is_some());
        has_large_needs || has_large_selector || claims.count() > MOST_CLAIMS
    }

    pub fn into_spec(mut self) -> Spec {
        let too_large = self.shrink().then_some(Unmodelled::TooLarge);
        let (requests, host_ports, unmodelled) =
            (self.requests(), self.host_ports(), self.unmodelled());
        let ports = self.containers.iter().flat_map(|container| &container.ports);
        let containers = Containers {
            images: self.containers.iter().map(Container::image_name).collect(),
            ports: ports.map(|port| port.container_port).collect(),
        };
        let mut limits = Resources::default();
        self.containers.iter().for_each(|container| limits.add(&container.resources.limits));
        let placed = Placement {
            tolerations: self.tolerations,
            topology_spread_constraints: Some(self.topology_spread_constraints),
            ..self.affinity
        }
        .into_spec();
        Spec {
            node_selector: self.node_selector.into(),
            host_ports,
            requests: Shared::new(requests),
            limits: Shared::new(limits),
            containers: Shared::new(containers),
            service_account: self.service_account_name,
            unmodelled: too_large.or(unmodelled).or(placed.unmodelled),
            runs_to_completion: matches!(self.restart_policy.as_str(), "Never" | "OnFailure"),
            is_cluster_critical: self.priority_class_name == "system-cluster-critical",
            has_only_scratch_volumes: self.volumes.iter().any(Volume::loses_data_with_pod)
                && !self.volumes.iter().any(Volume::may_keep_data),
            has_readiness_probe: self.containers.iter().any(|it| it.readiness_probe.is_some()),
            has_pre_stop: self
                .containers
                .iter()
                .flat_map(|it| &it.lifecycle)
                .any(|it| it.pre_stop.is_some()),
            has_empty_dir: self.volumes.iter().any(|volume| volume.empty_dir.is_some()),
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
            (!MODELLED_SCHEDULERS.contains(&self.scheduler_name.as_str()), Unmodelled::Scheduler),
            (!self.resource_claims.is_empty(), Unmodelled::ResourceClaims),
            (self.scheduling_group.is_some(), Unmodelled::SchedulingGroup),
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
