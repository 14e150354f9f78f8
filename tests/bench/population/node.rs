//! A node, and the DaemonSet pods that run on each.

use serde_json::{Value, json};

use super::object::{CREATED, NODE, Object, SERIAL, ZONE, digest, namespace, owned_by};
use super::pod;
use crate::harness::fixtures::HOSTNAME;

pub const AGENTS_NAMESPACE: &str = "node-agents";
pub const NETWORK_AGENT: &str = "network-agent";
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

pub fn node() -> Object {
    let resources = json!({
        "cpu": "64", "memory": "259968744Ki", "ephemeral-storage": "209702892Ki", "pods": "110",
    });
    let conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"].map(|kind| {
        json!({
            "type": kind, "status": if kind == "Ready" { "True" } else { "False" },
            "reason": format!("Kubelet{kind}"), "message": "reported by the kubelet",
            "lastHeartbeatTime": CREATED, "lastTransitionTime": CREATED,
        })
    });
    let images = (0..30).map(|index| {
        let name = format!("registry.example.com/apps/image-{index}");
        let pinned = format!("{name}@sha256:{}", digest(&name, 16).repeat(4));
        json!({"names": [pinned, format!("{name}:1.{index}.0")], "sizeBytes": 48_000_000 + index})
    });
    Object::new(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": NODE,
            "labels": {
                HOSTNAME: NODE,
                ZONE_LABEL: ZONE,
                "topology.kubernetes.io/region": "region-1",
                "kubernetes.io/arch": "amd64",
                "kubernetes.io/os": "linux",
                "node.kubernetes.io/instance-type": "general-16xlarge",
                "example.com/pool": "general",
            },
            "annotations": {
                "node.alpha.kubernetes.io/ttl": "0",
                "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            },
        },
        "spec": {"providerID": format!("example:///{ZONE}/i-0{SERIAL}f3a9c51be7d2")},
        "status": {
            "capacity": resources,
            "allocatable": resources,
            "conditions": conditions,
            "addresses": [{"type": "Hostname", "address": NODE}],
            "images": images.collect::<Value>(),
            "nodeInfo": {
                "architecture": "amd64", "operatingSystem": "linux", "kernelVersion": "6.12.0",
                "containerRuntimeVersion": "containerd://2.1.4", "kubeletVersion": "v1.34.3",
            },
        },
    }))
}

pub fn agents_namespace() -> Object {
    namespace(AGENTS_NAMESPACE)
}

pub fn agents() -> [Object; 2] {
    [NETWORK_AGENT, "log-agent"].map(|name| {
        let mut spec = pod::spec(name, "128Mi");
        spec["tolerations"] = json!([{"operator": "Exists"}]);
        // The DaemonSet controller pins each pod like this, so no two have the same spec.
        let pin = json!({"key": "metadata.name", "operator": "In", "values": [NODE]});
        spec["affinity"] = json!({"nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchFields": [pin]}],
            },
        }});
        let metadata = json!({
            "namespace": AGENTS_NAMESPACE,
            "name": format!("{name}-x{SERIAL}"),
            "labels": {"app": name, "controller-revision-hash": digest(name, 10)},
            "ownerReferences": owned_by("apps/v1", "DaemonSet", name),
        });
        Object::new(pod::running(metadata, spec, true))
    })
}
