//! `NoExecute` taints, which remove pods without asking for an eviction.

use serde_json::{Value, json};

use crate::harness::fixtures::Patroni;
use crate::harness::{Scene, Verdict, node_path};

const REFUSED: &str = "taint/EvictsGuardedPods";

#[test]
fn a_taint_that_would_kill_a_sole_primary_is_refused_but_a_health_taint_never_is() {
    let cluster = Scene::start(&["node-1"]);
    let mut postgres = Patroni::new("db/pg", 1);
    postgres.stateful_set["spec"]["template"]["spec"]["tolerations"] =
        json!([{"key": "tolerated", "operator": "Exists"}]);
    let _postgres = postgres.start(&cluster);
    cluster.expect_node_change("node-1", &no_execute("repair"), Verdict::Denied(&[REFUSED]));

    let refusal = cluster.kubectl.run("taint node node-1 repair:NoExecute").expect_failure();
    assert!(refusal.stderr.contains(REFUSED) && refusal.stderr.contains("db/pg-0"), "{refusal:?}");
    assert_eq!(cluster.api.get(&node_path("node-1"))["spec"]["taints"], Value::Null);

    for taint in [
        "repair:NoSchedule",
        "tolerated:NoExecute",
        "node.kubernetes.io/not-ready:NoExecute",
        "node.kubernetes.io/unreachable:NoExecute",
    ] {
        cluster.kubectl.run(&format!("taint node node-1 {taint}")).expect_success();
    }
    cluster.kill_node("node-1");
    cluster.kubectl.run("taint node node-1 repair:NoExecute").expect_success();
}

#[test]
fn tainting_every_node_stops_short_of_the_last_member() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let _postgres = Patroni::new("db/pg", 2).apart().start(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Allowed);
    for node in ["node-1", "node-2"] {
        cluster.expect_node_change(node, &no_execute("repair"), Verdict::Allowed);
    }

    // No controller acts on the first taint here, so only its reservation can stop the second.
    let both = cluster.kubectl.run("taint node --all repair:NoExecute").expect_failure();

    assert_eq!(both.stdout, "node/node-1 tainted\n");
    assert!(both.stderr.contains(REFUSED), "{both:?}");
}

fn no_execute(key: &str) -> Value {
    json!({"taints": [{"key": key, "effect": "NoExecute"}]})
}
