//! drainguard is down: what still works, by default and when it is set to fail closed.

use serde_json::json;

use super::minimal::{self, DENIED, SOLE_PRIMARY};
use crate::harness::fixtures::pod;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Install, Verdict, manual, node_path,
    wait_until,
};

const FAIL_CLOSED: &[&str] = &["manifests/components/fail-closed"];

fn failing_closed(pods: u32) -> DrainguardOptions {
    DrainguardOptions {
        pods,
        install: Install::Kustomize(FAIL_CLOSED),
        ..DrainguardOptions::default()
    }
}

#[track_caller]
fn wait_for_evictions_to_fail(cluster: &Cluster) {
    wait_until("evictions to fail", || cluster.api.evict_dry_run(SOLE_PRIMARY).code == 500);
}

#[track_caller]
fn expect_nodes_to_work(cluster: &Cluster) {
    cluster.add_nodes(&["new"]);
    let is_cordoned = || cluster.api.get(&node_path("new"))["spec"]["unschedulable"] == true;
    cluster.kubectl.run("cordon new").expect_success();
    assert!(is_cordoned());
    cluster.kubectl.run("uncordon new").expect_success();
    assert!(!is_cordoned());
    cluster.kill_node("new");
    cluster.api.delete(&node_path("new"));
}

#[test]
fn while_it_is_down_nodes_work_and_ordinary_evictions_pass_and_are_counted() {
    let cluster = minimal::cluster();
    let mut guard = Drainguard::start(&cluster);
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    minimal::add_pod(&cluster, &pod("shop/web", "node-2", &json!({})));
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);
    guard.replicas[0].process.kill();

    // Only the changes that drainguard judges wait for it.
    let before = guard.failed_open(&cluster);
    cluster.add_nodes(&["node-3"]);
    cluster.set_node_ready("node-3", false);
    cluster.api.annotate(&node_path("node-3"), "note", Some("hi"));
    assert_eq!(guard.failed_open(&cluster), before);

    expect_nodes_to_work(&cluster);
    cluster.api.evict_dry_run("shop/web").expect_success();
    for webhook in ["eviction", "node"] {
        let name = format!(r#"name="{webhook}.drainguard.dev""#);
        let counter = "apiserver_admission_webhook_fail_open_count";
        assert!(cluster.api_server_metric(counter, &[&name]) > 0.0);
    }

    // Applying the manifests without the component is the way out of failing closed, for every pod.
    Install::Kustomize(FAIL_CLOSED).apply(&cluster, guard.service_port(), 0);
    guard.replicas[0].restart();
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, false);
    guard.replicas[0].process.kill();
    wait_for_evictions_to_fail(&cluster);
    guard.apply_manifests(&cluster);
    cluster.expect_unguarded(SOLE_PRIMARY);

    guard.replicas[0].restart();
    minimal::expect_guarded_drain(&cluster);
}

#[test]
fn failing_closed_cannot_lock_the_cluster_out() {
    let cluster = minimal::cluster_with(ClusterOptions {
        controllers: &["deployment", "replicaset", "namespace"],
        ..ClusterOptions::default()
    });
    minimal::add_pod(&cluster, &pod("shop/web", "node-2", &json!({})));
    let mut guard = Drainguard::install(&cluster, failing_closed(2));
    // The harness points only the base's webhooks at its stand-in for the Service.
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    let client = &registration["webhooks"][0]["clientConfig"];
    let own = json!({"name": "own-eviction.drainguard.dev", "clientConfig": client});
    let patch = json!({"webhooks": [own]});
    cluster.api.patch_strategically(Drainguard::REGISTRATION, &patch);

    // Nothing has ever answered, and yet its pods start and can be moved.
    let own_pods = cluster.wait_for_ready("drainguard/*", 2);
    wait_for_evictions_to_fail(&cluster);
    let refusal = cluster.api.evict(SOLE_PRIMARY);
    assert!(refusal.message().contains("failed calling webhook"));
    let counter = "apiserver_admission_webhook_rejection_count";
    let labels = [r#"error_type="calling_webhook_error""#];
    assert!(cluster.api_server_metric(counter, &labels) > 0.0);
    expect_nodes_to_work(&cluster);
    cluster.api.evict(&own_pods[0]).expect_success();
    let own_pods = cluster.wait_for_ready("drainguard/*", 2);

    guard.spawn(&cluster);
    guard.wait_until_reached(&cluster);
    cluster.expect_eviction("shop/web", Verdict::Allowed);
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    // Its own pods are still guarded while it is up.
    cluster.kubelet.hold_unready(&own_pods[0]);
    cluster.expect_eviction(&own_pods[1], Verdict::Denied(&["self/ControllerGoesLast"]));

    guard.replicas[0].process.kill();
    assert_eq!(cluster.api.evict("shop/web").code, 500);
    let folder = cluster.sandbox.folder();
    std::fs::rename(folder.join("overlay"), folder.join("deploy")).expect("rename the overlay");
    manual::follow(&cluster, "docs/install.md", "Uninstall with kustomize", &[]);
    cluster.expect_eviction("shop/web", Verdict::Untouched);
}
