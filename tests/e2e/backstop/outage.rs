//! drainguard is killed, hangs or is removed.

use serde_json::{Value, json};

use super::expect_held;
use crate::faults::minimal::{self, DENIED, SOLE_PRIMARY};
use crate::harness::fixtures::{App, Patroni, pod};
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Install, Signal, manual, node_path,
    pod_path, wait_until,
};

fn delete_dry_run(cluster: &Cluster, node: &str) -> u16 {
    cluster.api.send("DELETE", &format!("{}?dryRun=All", node_path(node)), &Value::Null).code
}

#[test]
fn only_guarded_pods_and_live_nodes_with_data_are_held() {
    let cluster = Cluster::start();
    let nodes = ["node-1", "dead", "fenced", "interrupted", "zonal"];
    cluster.add_nodes(&nodes[..1]);
    let mut guard =
        Drainguard::start_with(&cluster, DrainguardOptions { pods: 2, ..Default::default() });
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    let paid = App::deployment("shop/paid", 2).label("drainguard.dev/protect", "true");
    let accepted = paid.clone().annotation("drainguard.dev/downtime", "accepted");
    let mut ordinary = App::dns(1).cluster_critical().start(&cluster);
    ordinary.extend(App::deployment("shop/paid-api", 1).start(&cluster));
    ordinary.extend(cluster.wait_for_ready("drainguard/*", 2));
    ordinary.push("db/pg-exporter".into());
    minimal::add_pod(&cluster, &pod("db/pg-exporter", "node-1", &json!({})));
    cluster.create(&accepted.object);
    let replicas = cluster.wait_for_ready("shop/paid-*", 3);
    let replica = replicas.iter().find(|pod| !pod.contains("-api-")).expect("a replica");
    cluster.add_nodes(&nodes[1..]);
    cluster.add_nodes(&["empty"]);
    for node in nodes {
        cluster.add_local_claim(&format!("db/{node}"), node);
    }
    Drainguard::wait_for_backstop(&cluster, replica, true);
    wait_until("the last node to be listed", || {
        cluster.api.get(Drainguard::BACKSTOP).to_string().contains("zonal")
    });
    let status = cluster.drainguard("status").expect_success().stdout;
    for expected in [
        "2 of 2 ready, sharing the node node-1",
        "Held if down: 2 groups, and the deletion of dead",
    ] {
        assert!(status.contains(expected), "{status}");
    }

    guard.replicas[0].process.signal(Signal::Stop);
    expect_held(&cluster, "db/pg-0");
    guard.replicas[0].process.kill();

    let drain =
        cluster.kubectl.run("drain node-1 --pod-selector application=spilo").expect_failure();
    assert!(drain.stderr.contains(Drainguard::BACKSTOP_WEBHOOK), "{drain:?}");
    cluster.kubectl.run("uncordon node-1").expect_success();
    ordinary.iter().for_each(|pod| drop(cluster.api.evict(pod).expect_success()));
    // The list is frozen, and must know the pods of a later rollout all the same.
    cluster.kubectl.run("rollout restart -n shop deployment/paid").expect_success();
    cluster.kubectl.run("rollout status -n shop deployment/paid").expect_success();
    let successors = cluster.wait_for_ready("shop/paid-*", 3);
    expect_held(&cluster, successors.iter().find(|pod| !pod.contains("-api-")).expect("a replica"));

    assert_eq!(nodes.map(|node| delete_dry_run(&cluster, node)), [500; 5]);
    cluster.kill_node("dead");
    for change in [
        "taint node fenced node.kubernetes.io/out-of-service:NoExecute",
        "taint node interrupted aws-node-termination-handler/spot-itn:NoSchedule",
        "delete node empty dead fenced interrupted",
    ] {
        cluster.kubectl.run(change).expect_success();
    }
    let controller = cluster.api.as_user("system:serviceaccount:kube-system:node-controller");
    controller.delete(&format!("{}?dryRun=All", node_path("node-1")));

    let report = cluster.drainguard("status -o json").expect_failure().json();
    let held = |name: &str| {
        let mut groups = report["groups"].as_array().into_iter().flatten();
        groups
            .find(|it| it["name"].to_string().contains(name))
            .map(|it| it["heldWhileDown"] == true)
    };
    assert_eq!(["pg", "coredns"].map(held), [Some(true), Some(false)], "{report}");
    let command = manual::blocks("docs/backstop.md", "Lift it").remove(0);
    assert!(
        report["problems"][0].as_str().is_some_and(|it| it.ends_with(command.trim())),
        "{report}"
    );
    manual::follow(&cluster, "docs/backstop.md", "Lift it", &[]);
    cluster.expect_unguarded("db/pg-0");
    assert_eq!(delete_dry_run(&cluster, "node-1"), 200);

    guard.replicas[0].restart();
    Drainguard::wait_for_backstop(&cluster, "db/pg-0", true);
}

#[test]
fn it_stays_lifted_while_the_api_server_cannot_reach_a_replica_that_runs() {
    let cluster = minimal::cluster();
    let guard = Drainguard::start(&cluster);
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);
    let closed = crate::harness::Port::reserve();
    Install::Existing.apply(&cluster, closed.number(), 0);
    expect_held(&cluster, SOLE_PRIMARY);

    manual::follow(&cluster, "docs/backstop.md", "Lift it", &[]);
    wait_until("the gap to be reported", || {
        minimal::metric(&guard.replicas[0], "drainguard_backstop_uncovered") == 1.0
    });
    cluster.expect_unguarded(SOLE_PRIMARY);

    guard.apply_manifests(&cluster);
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);
}

#[test]
fn the_hold_ends_with_its_namespace_even_if_that_is_stuck() {
    let cluster = minimal::cluster_with(ClusterOptions {
        controllers: &["namespace"],
        ..ClusterOptions::api_server_only()
    });
    let mut guard = Drainguard::start(&cluster);
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);
    guard.replicas[0].process.kill();
    expect_held(&cluster, SOLE_PRIMARY);
    let metadata =
        json!({"namespace": "drainguard", "name": "stuck", "finalizers": ["example.com/never"]});
    cluster.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));

    cluster.kubectl.run("delete namespace drainguard --wait=false").expect_success();

    cluster.expect_unguarded(SOLE_PRIMARY);
    let status = cluster.drainguard("status").expect_failure().stdout;
    assert!(status.contains("Held if down: nothing"), "{status}");
}

#[test]
fn it_can_be_switched_off_and_then_a_pod_that_goes_unjudged_is_reported() {
    let cluster = minimal::cluster();
    let mut guard = Drainguard::start(&cluster);
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);

    let off = Install::Kustomize(&["manifests/components/no-backstop"]);
    off.apply(&cluster, guard.service_port(), 0);
    wait_until("the backstop to be empty", || {
        cluster.api.get(Drainguard::BACKSTOP)["webhooks"].is_null()
    });
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    wait_until("status to say so", || {
        cluster.drainguard("status").expect_success().stdout.contains("the backstop is off")
    });
    assert_eq!(cluster.api.evict(SOLE_PRIMARY).code, 429);
    cluster.expect_record(SOLE_PRIMARY, &json!({"outcome": "Blocked"}));

    guard.replicas[0].process.kill();
    cluster.api.evict(SOLE_PRIMARY).expect_success();
    wait_until("the pod to be gone", || cluster.api.find(&pod_path(SOLE_PRIMARY)).is_none());
    let expect_report = || {
        let status = cluster.drainguard("status").expect_failure().stdout;
        assert!(status.contains("db/solo-1 went unjudged"), "{status}");
    };
    expect_report();

    guard.replicas[0].restart();
    cluster.expect_record(SOLE_PRIMARY, &json!({"outcome": "Gone"}));
    expect_report();
    let timeline = cluster.drainguard("audit --timeline").stdout;
    assert!(timeline.contains("1 held, 1 down"), "{timeline}");
}
