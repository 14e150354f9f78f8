//! What hosted platforms ask of an install, as far as a plain control plane can show it.

use serde_json::{Value, json};

use super::render;
use crate::faults::minimal::{self, SOLE_PRIMARY};
use crate::harness::mounts::{self, DEPLOYMENT};
use crate::harness::tools::HELM;
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Install, PROJECT, node_path, wait_until,
};

#[test]
fn the_manifests_fix_no_user_and_opt_out_of_the_aks_enforcer() {
    let objects = render::with_component("certs/cert-manager");
    let deployment = objects["Deployment/drainguard"].to_string();
    for field in ["runAsUser", "runAsGroup", "fsGroup"] {
        assert!(!deployment.contains(field), "{field}");
    }
    let registration = &objects["ValidatingWebhookConfiguration/drainguard"];
    assert_eq!(registration["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
}

#[test]
fn replicas_spread_and_roll_on_the_network_of_as_many_nodes() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2"]);
    let install = |components| {
        let install = Install::Kustomize(components);
        let options = DrainguardOptions { install, pods: 2, ..DrainguardOptions::default() };
        Drainguard::install(&cluster, options);
        cluster.kubectl.run("rollout status -n drainguard deployment/drainguard").expect_success();
    };
    let nodes = || {
        let pods = cluster.wait_for_ready("drainguard/*", 2);
        let mut nodes: Vec<String> = pods.iter().map(|pod| cluster.node_of(pod)).collect();
        nodes.sort();
        nodes
    };
    install(&[]);
    assert_eq!(nodes(), ["node-1", "node-2"]);

    // Only the zones tell the first two nodes from the last.
    cluster.add_nodes(&["node-3", "node-4"]);
    for (node, zone) in [("node-1", "a"), ("node-2", "a"), ("node-3", "a"), ("node-4", "b")] {
        let labels = json!({"topology.kubernetes.io/zone": zone});
        cluster.api.patch(&node_path(node), &json!({"metadata": {"labels": labels}}));
    }
    install(&["manifests/components/port-10250"]);
    assert_eq!(nodes()[1], "node-4");

    // With no node to spare, a rollout that only surges would never end.
    ["node-3", "node-4"].into_iter().for_each(|node| cluster.cordon(node));
    install(&["manifests/components/host-network"]);
    cluster.kubectl.run("rollout restart -n drainguard deployment/drainguard").expect_success();
    cluster.kubectl.run("rollout status -n drainguard deployment/drainguard").expect_success();
    assert_eq!(nodes(), ["node-1", "node-2"]);
    assert_eq!(cluster.api.get(DEPLOYMENT)["spec"]["template"]["spec"]["hostNetwork"], true);
}

#[test]
fn a_chart_can_start_in_warn_mode_and_status_names_namespaces_that_are_left_out() {
    let cluster = minimal::cluster();
    let mut helm = cluster.kubectl.command(HELM.program("helm"));
    helm.args(["install", "drainguard", &format!("{PROJECT}/manifests/helm/drainguard")]);
    helm.args(["--namespace=drainguard", "--create-namespace"]);
    helm.arg("--set=image.repository=mine,defaultMode=Warn,failClosed.enabled=true");
    cluster.sandbox.run(&mut helm).expect_success();
    let options = DrainguardOptions { install: Install::Existing, ..DrainguardOptions::default() };
    let mut guard = Drainguard::install(&cluster, options);
    guard.spawn_command(&cluster, mounts::pod_command(&cluster));
    guard.wait_until_reached(&cluster);

    let status = || cluster.drainguard("status -o json");
    let expect_mode = |mode: &str| {
        wait_until(&format!("the webhook to be in {mode} mode"), || {
            let reply = cluster.api.evict_dry_run(SOLE_PRIMARY);
            match mode {
                "Warn" => reply.is_success() && reply.warning("primary/SolePrimary").is_some(),
                _ => reply.causes() == ["primary/SolePrimary"],
            }
        });
        assert_eq!(status().expect_success().json()["mode"], mode);
    };
    expect_mode("Warn");
    cluster.set_policy(&json!({"mode": "Enforce"}));
    expect_mode("Enforce");
    cluster.api.delete("/apis/drainguard.dev/v1alpha1/drainpolicies/default");
    expect_mode("Warn");

    // Failing closed splits the namespaces between two webhooks, which leaves none out.
    assert_eq!(status().json()["unguardedNamespaces"], json!([]));
    let managed = json!({"metadata": {"labels": {"kubernetes.azure.com/managedby": "aks"}}});
    cluster.api.patch("/api/v1/namespaces/kube-system", &managed);
    let term =
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
    let selector: Value = json!({"matchExpressions": [term]});
    let webhook = json!({"name": "eviction.drainguard.dev", "namespaceSelector": selector});
    cluster.api.patch_strategically(Drainguard::REGISTRATION, &json!({"webhooks": [webhook]}));
    wait_until("status to be answered", || status().json()["reached"] == true);
    let report = status();
    assert_eq!(report.code, Some(1));
    assert_eq!(report.json()["unguardedNamespaces"], json!(["kube-system"]));
    assert!(cluster.drainguard("status").stdout.contains("leaves out kube-system"));
}
