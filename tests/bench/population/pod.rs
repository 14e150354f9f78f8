//! A pod with the bulk that real ones have.

use serde_json::{Value, json};

use super::object::{CREATED, NODE, SERIAL, digest, merged};
use crate::harness::text;

/// A template's spec: an application and a sidecar.
pub fn spec(name: &str, memory: &str) -> Value {
    let from_field = |path| json!({"fieldRef": {"apiVersion": "v1", "fieldPath": path}});
    let probe = json!({
        "httpGet": {"path": "/healthz", "port": "http", "scheme": "HTTP"},
        "periodSeconds": 10, "timeoutSeconds": 1, "successThreshold": 1, "failureThreshold": 3,
    });
    let defaults = json!({
        "imagePullPolicy": "IfNotPresent",
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    });
    let application = json!({
        "name": "main",
        "image": format!("registry.example.com/apps/{name}:1.42.0"),
        "args": ["--config=/etc/app/config.yaml", "--listen=:8080"],
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}],
        "env": [
            {"name": "POD_NAME", "valueFrom": from_field("metadata.name")},
            {"name": "POD_IP", "valueFrom": from_field("status.podIP")},
            {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": name, "key": "password"}}},
            {"name": "SERVICE_NAME", "value": name},
            {"name": "LOG_LEVEL", "value": "info"},
            {"name": "TRACE_ENDPOINT", "value": "http://collector.tracing.svc:4317"},
        ],
        "resources": {"requests": {"cpu": "250m", "memory": memory}, "limits": {"memory": "2Gi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/app", "readOnly": true},
            {"name": "scratch", "mountPath": "/tmp"},
        ],
    });
    let sidecar = json!({
        "name": "metrics",
        "image": "registry.example.com/platform/exporter:0.19.1",
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
    });
    json!({
        "containers": [merged(&defaults, application), merged(&defaults, sidecar)],
        "volumes": [
            {"name": "config", "configMap": {"name": name, "defaultMode": 420}},
            {"name": "scratch", "emptyDir": {}},
        ],
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "securityContext": {"runAsNonRoot": true, "fsGroup": 1000},
        "serviceAccountName": name,
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    })
}

pub fn push(list: &mut Value, item: Value) {
    list.as_array_mut().expect("a list").push(item);
}

/// The pod after admission, the scheduler and the kubelet have each added their part.
pub fn running(metadata: Value, mut spec: Value, is_ready: bool) -> Value {
    let id = digest(text(&metadata["name"]), 12);
    let token = json!({
        "name": format!("kube-api-access-{}", &id[..5]),
        "projected": {"defaultMode": 420, "sources": [
            {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        ]},
    });
    push(&mut spec["volumes"], token);
    spec["nodeName"] = json!(NODE);
    if spec["tolerations"].is_null() {
        spec["tolerations"] = json!(["not-ready", "unreachable"].map(|state| json!({
            "key": format!("node.kubernetes.io/{state}"),
            "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300,
        })));
    }

    let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(|kind| {
        let holds = is_ready || !kind.ends_with("Ready");
        json!({
            "lastProbeTime": null, "lastTransitionTime": CREATED,
            "status": if holds { "True" } else { "False" }, "type": kind,
        })
    });
    let containers = spec["containers"].as_array().into_iter().flatten();
    let containers = containers.map(|container| {
        let hash = format!("{SERIAL}{id}").repeat(4);
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": format!("{}@sha256:{hash}", text(&container["image"])),
            "containerID": format!("containerd://{hash}"),
            "ready": is_ready, "started": true, "restartCount": 0,
            "state": {"running": {"startedAt": CREATED}}, "lastState": {},
        })
    });
    let status = json!({
        "phase": "Running", "qosClass": "Burstable", "startTime": CREATED,
        "conditions": conditions,
        "containerStatuses": containers.collect::<Value>(),
        "hostIP": "192.0.2.17", "podIP": "198.51.100.23", "podIPs": [{"ip": "198.51.100.23"}],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status})
}
