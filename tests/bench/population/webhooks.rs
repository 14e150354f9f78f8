//! The fail-closed admission webhooks that some teams run.

use serde_json::json;

use super::object::{Object, SERIAL};
use super::workload::team_namespace;

/// The workload behind them.
pub const SERVER: &str = "admission";

/// They are for a kind that does not exist, so that the real API server never calls them.
pub fn registrations() -> [Object; 2] {
    ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"].map(|kind| {
        let service = json!({"namespace": team_namespace(), "name": format!("{SERVER}-{SERIAL}")});
        Object::new(json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": team_namespace()},
            "webhooks": [{
                "name": "widgets.example.com",
                "admissionReviewVersions": ["v1"],
                "clientConfig": {"service": service},
                "failurePolicy": "Fail",
                "sideEffects": "None",
                "rules": [{
                    "apiGroups": ["example.com"], "apiVersions": ["v1"],
                    "resources": ["widgets"], "operations": ["CREATE", "UPDATE"],
                }],
            }],
        }))
    })
}
