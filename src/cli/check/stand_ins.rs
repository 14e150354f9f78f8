//! The objects that Kubernetes' controllers would make of a rendered manifest.

use serde_json::{Value, json};

use crate::model::{HOSTNAME, Volume};

/// Longer ago than any settle time.
const LONG_AGO: &str = "2020-01-01T00:00:00Z";

fn ready() -> Value {
    json!([{"type": "Ready", "status": "True", "lastTransitionTime": LONG_AGO}])
}

/// So large that only a pod's own constraints keep it off.
pub fn node(at: usize) -> Value {
    let (name, zone) = (format!("node-{}", at + 1), ["a", "b", "c"][at % 3]);
    let labels = json!({
        HOSTNAME: name, Volume::TOPOLOGY[0][0]: zone,
        "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
    });
    let room = json!({"cpu": "256", "memory": "2Ti", "ephemeral-storage": "16Ti", "pods": "1000"});
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "uid": name, "labels": labels},
        "status": {"allocatable": room, "conditions": ready()},
    })
}

pub fn running(mut pod: Value) -> Value {
    let metadata = &mut pod["metadata"];
    metadata["uid"] = json!(format!("{}/{}", metadata["namespace"], metadata["name"]));
    metadata["creationTimestamp"] = json!(LONG_AGO);
    pod["status"] = json!({"phase": "Running", "conditions": ready()});
    pod
}

/// The pod, where it would share no domain with a pod that has its labels.
pub fn kept_apart(pod: &Value, topology_key: &str) -> Value {
    let term = json!({"topologyKey": topology_key, "labelSelector": {"matchLabels": pod["metadata"]["labels"]}});
    let mut pod = pod.clone();
    let terms = &mut pod["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    *terms = terms.as_array().into_iter().flatten().cloned().chain([term]).collect();
    pod
}

/// The claim, and a volume for it that any node can reach.
pub fn bound(claim: &Value) -> [Value; 2] {
    let (metadata, modes) = (&claim["metadata"], &claim["spec"]["accessModes"]);
    let part = |field: &str| metadata[field].as_str().unwrap_or_default();
    let volume = format!("pv-{}-{}", part("namespace"), part("name"));
    [
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume}, "spec": {}}),
        json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata,
            "spec": {"volumeName": volume, "accessModes": modes.as_array().cloned().unwrap_or_default()},
        }),
    ]
}

fn owned_by(owner: &Value) -> Value {
    let (kind, name) = (&owner["kind"], &owner["metadata"]["name"]);
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}])
}

/// A workload that is whole.
pub struct Set {
    /// The workload, and for a Deployment its ReplicaSet.
    pub owners: Vec<Value>,
    replicas: u64,
}

impl Set {
    /// `least` is what its autoscaler keeps.
    pub fn new(workload: &Value, least: Option<u64>) -> Self {
        let replicas = workload["spec"]["replicas"].as_u64().max(least).unwrap_or(1);
        let mut top = workload.clone();
        top["spec"]["replicas"] = json!(replicas);
        top["status"] = json!({
            "observedGeneration": i32::MAX, "replicas": replicas, "updatedReplicas": replicas,
            "readyReplicas": replicas, "availableReplicas": replicas,
        });
        let replica_set = (top["kind"] == "Deployment").then(|| {
            let name = format!("{}-rendered", top["metadata"]["name"].as_str().unwrap_or_default());
            let metadata = json!({"namespace": top["metadata"]["namespace"], "name": name, "ownerReferences": owned_by(&top)});
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": top["spec"], "status": top["status"]})
        });
        Self { owners: [top].into_iter().chain(replica_set).collect(), replicas }
    }

    /// Each with the claims that its StatefulSet makes for it.
    pub fn pods(&self) -> impl Iterator<Item = (Value, Vec<Value>)> {
        let pod_of = |owner: &Value, ordinal| {
            let (namespace, template) =
                (&owner["metadata"]["namespace"], &owner["spec"]["template"]);
            let name =
                format!("{}-{ordinal}", owner["metadata"]["name"].as_str().unwrap_or_default());
            let metadata = json!({
                "namespace": namespace, "name": name, "ownerReferences": owned_by(owner),
                "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"],
            });
            let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]});
            if owner["kind"] == "StatefulSet" {
                let labels = &mut pod["metadata"]["labels"];
                labels["statefulset.kubernetes.io/pod-name"] = json!(name);
                labels["apps.kubernetes.io/pod-index"] = json!(format!("{ordinal}"));
            }
            let mut volumes = pod["spec"]["volumes"].as_array().cloned().unwrap_or_default();
            let claim_of = |claim: &Value| {
                let volume = claim["metadata"]["name"].as_str().unwrap_or_default();
                let own = format!("{volume}-{name}");
                volumes.push(json!({"name": volume, "persistentVolumeClaim": {"claimName": own}}));
                json!({"metadata": {"namespace": namespace, "name": own}, "spec": claim["spec"]})
            };
            let claims = owner["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten();
            let claims = claims.map(claim_of).collect();
            pod["spec"]["volumes"] = json!(volumes);
            (running(pod), claims)
        };
        let owner = self.owners.last().into_iter();
        owner.flat_map(move |owner| (0..self.replicas).map(move |ordinal| pod_of(owner, ordinal)))
    }
}
