//! The backstop must not stop a small, healthy cluster from being drained with nobody watching.

use serde_json::{Value, json};

use super::drain::Drain;
use super::release::CURRENT;
use super::site::{PRIMARY, database, node_of, rounds, scenario};
use crate::harness::fixtures::{apart_from, deployment};
use crate::harness::real::{BUSYBOX, RealCluster};
use crate::harness::{is_serving, node_path, wait_until};

#[test]
#[ignore = "needs root, cgroup v1 and buildah"]
fn with_a_database_and_a_protected_pair_they_are_drained_in_turn() {
    let cluster = RealCluster::start(2, &[&CURRENT.image]);
    let mut database = database();
    database["metadata"]["annotations"] = json!({"drainguard.dev/downtime": "accepted"});
    cluster.api.create(&database);
    cluster.api.create(&protected_pair());
    cluster.install(&CURRENT, &[]);
    wait_for_health(&cluster);
    cluster.wait_for_backstop();
    for _ in 0..rounds() {
        scenario("two nodes in turn", || drain_in_turn(&cluster));
        scenario("two nodes that were both cordoned first", || {
            cluster.kubectl.run("cordon node-1 node-2").expect_success();
            drain_in_turn(&cluster)
        });
    }
}

/// The database's downtime is accepted, so only these two are in the backstop.
fn protected_pair() -> Value {
    let labels = json!({"app": "pair", "drainguard.dev/protect": "true"});
    let mut pair = deployment("default/pair", 2, &labels);
    pair["spec"]["template"]["spec"] = json!({"containers": [{"name": "main", "image": BUSYBOX}], "affinity": apart_from(&labels)});
    pair
}

fn wait_for_health(cluster: &RealCluster) {
    wait_until("the database and the pair to be Ready", || {
        let pods = cluster.api.list("/api/v1/namespaces/default/pods");
        pods.iter().filter(|it| is_serving(it)).count() == 3
    });
    cluster.wait_for_replicas();
}

fn drain_in_turn(cluster: &RealCluster) -> String {
    let primary = cluster.wait_for_pod(PRIMARY);
    for node in ["node-1", "node-2"] {
        // The pair's member can run nowhere else, so it may go only if its node will return.
        cluster.api.annotate(&node_path(node), "drainguard.dev/intent", Some("reboot"));
        Drain::start(cluster, node).wait_for_success();
        assert!(cluster.api.list("/api/v1/pods").iter().all(|pod| node_of(pod) != node));
        cluster.kubectl.run(&format!("uncordon {node}")).expect_success();
    }
    assert!(!cluster.still_has(&primary));
    wait_for_health(cluster);
    "drained".to_owned()
}
