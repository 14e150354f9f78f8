//! Installing the shipped manifests, changed only so that the API server dials loopback.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::PROJECT;
use super::api::path_of;
use super::cluster::Cluster;

#[derive(Clone)]
pub enum Install {
    /// `kubectl apply -k` of `manifests` with these components, each a path in the checkout.
    Kustomize(&'static [&'static str]),
    /// The test has installed drainguard by itself, as with Helm.
    Existing,
    /// The test installs it afterwards, with `Drainguard::service_port` in the registration.
    Later,
}

impl Install {
    /// Can be repeated. `port` stands in for the Service's, and `pods` sizes the Deployment.
    pub fn apply(&self, cluster: &Cluster, port: u16, pods: u32) {
        let patches = patches(port, pods);
        match self {
            Install::Kustomize(components) => apply_overlay(cluster, components, &patches),
            Install::Later => {}
            Install::Existing => {
                for patch in &patches {
                    cluster.api.patch_strategically(&path_of(patch), patch);
                }
            }
        }
    }
}

fn patches(port: u16, pods: u32) -> [Value; 3] {
    let metadata = json!({"name": "drainguard", "namespace": "drainguard"});
    let webhooks = ["eviction.drainguard.dev", "node.drainguard.dev", "pod.drainguard.dev"]
        .map(|name| json!({"name": name, "clientConfig": {"service": {"port": port}}}));
    [
        json!({
            "apiVersion": "v1", "kind": "Service", "metadata": metadata,
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        }),
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "drainguard"},
            "webhooks": webhooks,
        }),
        json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
            "spec": {"replicas": pods},
        }),
    ]
}

fn apply_overlay(cluster: &Cluster, components: &[&str], patches: &[Value]) {
    // kustomize takes only relative paths.
    let link = cluster.sandbox.folder().join("checkout");
    if !link.exists() {
        symlink(PROJECT, link).expect("link to the checkout");
    }
    let components = components.iter().map(|path| format!("../checkout/{path}"));
    let patches = patches.iter().map(|patch| json!({"patch": patch.to_string()}));
    let overlay = json!({
        "resources": ["../checkout/manifests"],
        "components": components.collect::<Vec<_>>(),
        "patches": patches.collect::<Vec<_>>(),
    });
    cluster.sandbox.write("overlay/kustomization.yaml", overlay.to_string());
    // Validation would have each API server build its OpenAPI documents, which is slow.
    let applied = cluster.kubectl.run("apply --validate=false -k overlay");
    applied.expect_success();
}
