//! What drainguard leaves alone: ordinary pods, cordons, and the cluster during a dry run.

use serde_json::{Value, json};

use crate::harness::fixtures::{App, Patroni, deployment};
use crate::harness::{Drainguard, Scene, Verdict, eviction, node_path};

#[test]
fn a_pod_with_replicas_to_spare_goes_untouched() {
    let cluster = Scene::start(&["node-1", "node-2", "node-3"]);
    let pod = &App::deployment("shop/web", 3).apart().start(&cluster)[0];
    cluster.add_nodes(&["node-4"]);
    cluster.expect_eviction(pod, Verdict::Untouched);

    let output = cluster.kubectl.drain(&cluster.node_of(pod)).wait_for_success();

    assert!(!output.contains("Warning") && !output.contains("error"), "{output}");
    assert_eq!(output.matches(" evicted\n").count(), 1, "{output}");
    assert_eq!(cluster.api.list(Drainguard::LEASES), [] as [Value; 0]);
}

#[test]
fn an_ordinary_pod_with_nowhere_to_go_gets_only_a_warning() {
    let cluster = Scene::start(&["node-1"]);
    let pod = &cluster.deploy(&deployment("shop/web", 1, &json!({"app": "web"})))[0];
    cluster.expect_eviction(pod, Verdict::Warned(&["replacement/NowhereToGo"]));

    cluster.kubectl.drain("node-1").wait_for_success();
}

#[test]
fn a_cordon_or_a_drain_taint_succeeds_and_warns_of_what_will_block() {
    let cluster = Scene::start(&["node-1"]);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));

    for key in ["karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"] {
        let spec = json!({"taints": [{"key": key, "effect": "NoSchedule"}]});
        cluster.expect_node_change("node-1", &spec, Verdict::Warned(&["primary/SolePrimary"]));
    }
    let cordon = cluster.kubectl.run("cordon node-1").expect_success();

    assert!(cordon.stderr.contains("primary/SolePrimary"), "{cordon:?}");
    assert!(cordon.stderr.contains("db/pg-0"), "{cordon:?}");
    assert_eq!(cluster.api.get(&node_path("node-1"))["spec"]["unschedulable"], true);
    let uncordon = cluster.kubectl.run("uncordon node-1").expect_success();
    assert_eq!(uncordon.stderr, "");
}

#[test]
fn a_server_dry_run_gets_the_real_verdict_and_changes_nothing() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let _pair = Patroni::new("db/pg", 2).apart().start(&cluster);
    cluster.add_nodes(&["node-3"]);
    let nodes = ["db/pg-0", "db/pg-1"].map(|pod| cluster.node_of(pod));
    cluster.expect_eviction("db/pg-0", Verdict::Allowed);
    let before = versions(&cluster);

    // Had one of these reserved its pod, the next would be denied.
    for node in &nodes {
        let drain = cluster.kubectl.run(&format!("drain {node} --dry-run=server"));
        assert_eq!(drain.expect_success().stderr, "");
    }
    for pod in ["db/pg-0", "db/pg-1"] {
        let mut in_options = eviction(pod);
        in_options["deleteOptions"] = json!({"dryRun": ["All"]});
        cluster.api.post_eviction(pod, "", &in_options).expect_success();
        cluster.api.evict_dry_run(pod).expect_success();
    }
    assert_eq!(versions(&cluster), before);

    cluster.kubelet.hold_unready("db/pg-1");
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/NoReadyStandby"]));
    let mut drain = cluster.kubectl.spawn(&format!("drain {} --dry-run=server", nodes[0]));
    let denial = drain.wait_for_line("denied the request");
    assert!(denial.contains("primary/NoReadyStandby"), "{denial}");
}

/// The versions of all that a real eviction would write to.
fn versions(cluster: &Scene) -> Vec<Value> {
    ["/api/v1/pods", "/api/v1/nodes", Drainguard::LEASES]
        .into_iter()
        .flat_map(|path| cluster.api.list(path))
        .map(|object| json!([object["metadata"]["name"], object["metadata"]["resourceVersion"]]))
        .collect()
}
