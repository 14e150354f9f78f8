//! The last copy of data: in an `emptyDir`, on the nodes that go, and through a blip.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::{HOUR, NODES, break_pod, drain, follow_remedy};
use crate::harness::fixtures::{App, Patroni};
use crate::harness::{Scene, Verdict, manual, node_path};

const LAST_COPY: Verdict = Verdict::Denied(&["data/LastCopy"]);
const LOCAL_DATA: Verdict = Verdict::Denied(&["teardown/LocalData"]);

#[test]
fn the_last_copy_in_an_empty_dir_goes_only_with_an_override() {
    let cluster = Scene::start(NODES);
    cluster.set_policy(&json!({"patience": "1s"}));
    cluster.kubelet.backdate_ready("*", HOUR);
    let redis = App::stateful_set("db/redis", 3).apart().on_empty_dir("redis:8", &[6379, 26379]);
    redis.start(&cluster);
    cluster.expect_eviction("db/redis-0", Verdict::Untouched);
    for pod in ["db/redis-1", "db/redis-2"] {
        break_pod(&cluster, pod, HOUR);
    }
    let denial = cluster.expect_eviction("db/redis-0", LAST_COPY);
    let node = cluster.node_of("db/redis-0");
    let mut drain = drain(&cluster, &node);
    drain.wait_for_line("data/LastCopy");

    // Neither a timer, an acceptance, nor a workload's override that never ends gives it up.
    let annotate = "annotate statefulset -n db redis drainguard.dev/downtime=accepted \
        drainguard.dev/allow=forgotten";
    cluster.kubectl.run(annotate).expect_success();
    thread::sleep(Duration::from_secs(3));
    let reply = cluster.expect_eviction("db/redis-0", LAST_COPY);
    assert!(reply.message().contains("has no end"), "{reply:?}");
    let report = cluster.drainguard(&format!("check {node} -o json")).expect_failure().json();
    assert_eq!(report["nodes"][0]["pods"][0]["findings"][0]["harm"], "lostData", "{report}");

    drain.kill();
    cluster.drainguard("allow statefulset redis -n db --reason restored").expect_success();
    cluster.expect_eviction("db/redis-0", Verdict::Warned(&["restored"]));
    cluster.drainguard("allow statefulset redis -n db --remove").expect_success();
    cluster.expect_eviction("db/redis-0", LAST_COPY);

    follow_remedy(&cluster, &denial);
    super::drain(&cluster, &node).wait_for_success();
    let record = json!({"reason": "data/LastCopy", "harm": "lostData", "decision": "Overridden"});
    cluster.expect_record("db/redis-0", &record);
}

#[test]
fn the_nodes_that_hold_a_volume_do_not_all_go() {
    let cluster = Scene::start(NODES);
    cluster.add_crd_as("longhorn.io/v1beta2", "Replica", "replicas");
    for node in &NODES[..2] {
        cluster.create(&json!({
            "apiVersion": "longhorn.io/v1beta2",
            "kind": "Replica",
            "metadata": {"namespace": "longhorn-system", "name": node},
            "spec": {"volumeName": "pvc-1", "nodeID": node, "healthyAt": "2020-01-01T00:00:00Z"},
        }));
    }
    cluster.drainguard("check node-1 --delete").expect_success();
    for command in [
        "check node-1 node-2 --delete",
        "check --all --replace",
        "drain node-1 node-2 --delete --dry-run",
    ] {
        let refusal = cluster.drainguard(command).expect_failure();
        assert!(refusal.stdout.contains("pvc-1"), "{refusal:?}");
    }

    cluster.api.delete(&node_path("node-1"));
    let denial = cluster.expect_node_deletion("node-2", LOCAL_DATA);
    follow_remedy(&cluster, &denial);
    cluster.kubectl.run("delete node node-2").expect_success();
}

#[test]
fn the_runbooks_check_before_a_managed_upgrade_sees_local_volumes() {
    let cluster = Scene::start(&NODES[..3]);
    cluster.install_cli();
    manual::follow(&cluster, "docs/drain.md", "Beside a managed node group", &[]);

    App::stateful_set("data/store", 3).local_volumes(&NODES[..3]).start(&cluster);
    let command = &manual::blocks("docs/drain.md", "Beside a managed node group")[0];
    let refusal = cluster.drainguard(command.trim_start_matches("drainguard ")).expect_failure();
    assert!(refusal.stdout.contains("teardown/LocalData"), "{refusal:?}");
}

#[test]
fn a_blip_of_its_node_does_not_free_a_held_primary() {
    let cluster = Scene::start(&["node-1"]);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    let uid = cluster.living_uid("db/pg-0");
    let mut drain = drain(&cluster, "node-1");
    drain.wait_for_line("primary/SolePrimary");

    cluster.blip_node("node-1");
    drain.wait_for_line("counts as dead after");
    cluster.expect_node_deletion("node-1", Verdict::Denied(&["teardown/GuardedPods"]));
    cluster.set_node_ready("node-1", true);
    cluster.wait_for_ready("db/pg-0", 1);

    assert_eq!(cluster.api.evict("db/pg-0").causes(), ["primary/SolePrimary"]);
    assert_eq!(cluster.living_uid("db/pg-0"), uid);
}
