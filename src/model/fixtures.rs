//! Objects for tests, in the API server's own JSON.

use serde_json::{Value, json};

pub const NOW: &str = "2030-01-01T12:00:00Z";
pub const AN_HOUR_AGO: &str = "2030-01-01T11:00:00Z";

/// A JSON merge patch.
pub fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *target = patch.clone() };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        match value {
            Value::Null => drop(target.as_object_mut().unwrap().remove(key)),
            _ => merge(&mut target[key], value),
        }
    }
}

pub fn with(mut object: Value, patch: Value) -> Value {
    merge(&mut object, &patch);
    object
}

/// `id` is `name` or `namespace/name`.
pub fn object(api_version: &str, kind: &str, id: &str, body: Value) -> Value {
    let (namespace, name) = id.split_once('/').unwrap_or(("", id));
    let metadata = json!({"namespace": namespace, "name": name, "uid": format!("uid-{name}")});
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), body)
}

/// Ready since midnight, or not Ready for the last ten seconds.
pub fn ready(ready: bool) -> Value {
    if ready { ready_since("2030-01-01T00:00:00Z") } else { unready_since("2030-01-01T11:59:50Z") }
}

pub fn unready_since(time: &str) -> Value {
    let condition = json!({"type": "Ready", "status": "False", "lastTransitionTime": time});
    json!({"status": {"conditions": [condition]}})
}

pub fn ready_since(time: &str) -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time}]}})
}

pub fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

pub fn annotations(annotations: Value) -> Value {
    json!({"metadata": {"annotations": annotations}})
}

pub fn owner(kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}]}})
}

pub fn terminating() -> Value {
    json!({"metadata": {"deletionTimestamp": NOW}})
}

pub fn pending() -> Value {
    json!({"spec": {"nodeName": null}, "status": {"phase": "Pending", "conditions": []}})
}

pub fn cordoned() -> Value {
    json!({"spec": {"unschedulable": true}})
}

pub fn tainted(key: &str, effect: &str) -> Value {
    json!({"spec": {"taints": [{"key": key, "effect": effect}]}})
}

pub fn node(name: &str) -> Value {
    let body = json!({
        "metadata": {"labels": {"kubernetes.io/hostname": name}},
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}},
    });
    with(object("v1", "Node", name, body), ready(true))
}

pub fn pod(id: &str, node: &str, labels: Value) -> Value {
    let body = json!({
        "metadata": {"labels": labels},
        "spec": {"nodeName": node},
        "status": {"phase": "Running"},
    });
    with(object("v1", "Pod", id, body), ready(true))
}

pub fn workload(kind: &str, id: &str, replicas: usize, labels: &Value, spec: &Value) -> Value {
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let body = json!({
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
        "status": {"replicas": replicas, "updatedReplicas": replicas},
    });
    object("apps/v1", kind, id, body)
}

/// A spec that keeps pods with these labels on different nodes.
pub fn apart(labels: Value) -> Value {
    let term =
        json!({"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"});
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

pub fn pinned(node: &str) -> Value {
    json!({"nodeSelector": {"kubernetes.io/hostname": node}})
}

pub fn budget(id: &str, selector: Value, healthy: i32, desired: i32, expected: i32) -> Value {
    let status = json!({
        "disruptionsAllowed": healthy - desired,
        "currentHealthy": healthy,
        "desiredHealthy": desired,
        "expectedPods": expected,
    });
    object(
        "policy/v1",
        "PodDisruptionBudget",
        id,
        json!({"spec": {"selector": {"matchLabels": selector}}, "status": status}),
    )
}

/// The same cases on every run.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// A DrainRecord about `db/pg-0` that has been blocked for an hour, changed by `patch`.
pub fn record(name: &str, patch: Value) -> Value {
    let spec = json!({
        "object": {"kind": "Pod", "namespace": "db", "name": "pg-0", "uid": "uid-pg-0"}, "node": "n1", "draining": true, "caller": "admin",
        "reason": "primary/SolePrimary", "decision": "Denied", "outlook": "action", "message": "no", "count": 2, "denials": 2, "outcome": "Blocked",
        "firstTime": "2030-01-01T11:00:00Z", "lastTime": "2030-01-01T11:58:00Z",
    });
    object("drainguard.dev/v1alpha1", "DrainRecord", name, json!({"spec": with(spec, patch)}))
}

pub fn decoded_pod(pod: Value) -> super::Pod {
    super::Pod::decode(&pod.to_string(), &Default::default()).unwrap()
}

/// For a node: not Ready for two minutes.
pub fn dead() -> Value {
    unready_since("2030-01-01T11:58:00Z")
}

pub fn empty_dir() -> Value {
    json!({"spec": {"volumes": [{"emptyDir": {}}]}})
}

pub fn allowed(until: Option<&str>) -> Value {
    annotations(json!({"drainguard.dev/allow": "go", "drainguard.dev/allow-until": until}))
}

pub fn accepted() -> Value {
    annotations(json!({"drainguard.dev/downtime": "accepted"}))
}

pub fn crashing() -> Value {
    let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    with(
        ready(false),
        json!({"status": {"containerStatuses": [{"restartCount": 14, "state": state}]}}),
    )
}
