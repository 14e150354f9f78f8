//! A claim, its zonal volume, and the attachment of that to the pod's node.

use serde_json::json;

use super::node::ZONE_LABEL;
use super::object::{NODE, Object, SERIAL, ZONE, digest};

const DRIVER: &str = "disk.csi.example.com";

pub fn attached_claim(namespace: &str, claim: &str) -> [Object; 3] {
    let volume = format!("pvc-{SERIAL}e41d-6a0b-4c77-8f25-{}", digest(claim, 12));
    let zone = json!({"key": ZONE_LABEL, "operator": "In", "values": [ZONE]});
    [
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {
                "namespace": namespace,
                "name": claim,
                "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
                "finalizers": ["kubernetes.io/pvc-protection"],
            },
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "100Gi"}},
                "storageClassName": "ssd",
                "volumeName": volume,
            },
            "status": {"phase": "Bound", "capacity": {"storage": "100Gi"}},
        }),
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": volume, "finalizers": ["kubernetes.io/pv-protection"]},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "100Gi"},
                "claimRef": {"namespace": namespace, "name": claim},
                "csi": {"driver": DRIVER, "volumeHandle": volume, "fsType": "ext4"},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
                "storageClassName": "ssd",
            },
            "status": {"phase": "Bound"},
        }),
        json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "VolumeAttachment",
            "metadata": {"name": format!("csi-{}", format!("{SERIAL}{}", digest(claim, 12)).repeat(4))},
            "spec": {"attacher": DRIVER, "nodeName": NODE, "source": {"persistentVolumeName": volume}},
            "status": {"attached": true},
        }),
    ]
    .map(Object::new)
}
