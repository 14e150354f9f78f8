//! AdmissionReviews as the API server sends them.

use serde_json::{Value, json};

use crate::harness::{self, split_id};

pub const EVICTION_PATH: &str = "/validate/eviction?timeout=5s";
pub const NODE_PATH: &str = "/validate/node?timeout=5s";
pub const UNKNOWN_PATH: &str = "/validate/nothing?timeout=5s";

pub fn eviction(pod: &str) -> String {
    let (namespace, name) = split_id(pod);
    let kind = json!({"group": "policy", "version": "v1", "kind": "Eviction"});
    let mut review = review(&kind, "pods", "CREATE", "CreateOptions");
    // For a guarded pod, this is the call that does the work.
    review["apiVersion"] = json!(harness::Drainguard::BACKSTOP_REVIEW);
    let request = &mut review["request"];
    request["subResource"] = json!("eviction");
    request["requestSubResource"] = json!("eviction");
    request["namespace"] = json!(namespace);
    request["name"] = json!(name);
    request["object"] = harness::eviction(pod);
    request["object"]["deleteOptions"] = json!({});
    review.to_string()
}

/// `node` is the node's JSON.
pub fn cordon(node: &str) -> String {
    let node: Value = serde_json::from_str(node).expect("a node");
    let kind = json!({"group": "", "version": "v1", "kind": "Node"});
    let mut review = review(&kind, "nodes", "UPDATE", "UpdateOptions");
    let request = &mut review["request"];
    request["name"] = node["metadata"]["name"].clone();
    request["oldObject"] = node.clone();
    request["object"] = node;
    request["object"]["spec"]["unschedulable"] = json!(true);
    review.to_string()
}

fn review(kind: &Value, resource: &str, operation: &str, options: &str) -> Value {
    let resource = json!({"group": "", "version": "v1", "resource": resource});
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": format!("{:08x}-6393-41e8-b7cc-42010a800002", fastrand::u32(..)),
            "kind": kind, "requestKind": kind,
            "resource": resource, "requestResource": resource,
            "operation": operation,
            "userInfo": {
                "username": "system:serviceaccount:maintenance:drainer",
                "uid": "014fbff9-a07c-4d2e-8f1b-5c3a9e7d6b20",
                "groups": [
                    "system:serviceaccounts", "system:serviceaccounts:maintenance", "system:authenticated",
                ],
            },
            "oldObject": null,
            "dryRun": false,
            "options": {"apiVersion": "meta.k8s.io/v1", "kind": options},
        },
    })
}
