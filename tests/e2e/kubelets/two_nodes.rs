//! The backstop must not stop a small, healthy cluster from being drained with nobody watching.

use serde_json::json;

use super::drain::Drain;
use super::release::CURRENT;
use super::site::{PRIMARY, database, node_of, scenario};
use crate::harness::real::RealCluster;

#[test]
#[ignore = "needs root, cgroup v1 and buildah"]
fn with_a_database_they_are_drained_in_turn() {
    let cluster = RealCluster::start(2, &[&CURRENT.image]);
    let mut database = database();
    database["metadata"]["annotations"] = json!({"drainguard.dev/downtime": "accepted"});
    cluster.api.create(&database);
    cluster.install(&CURRENT, &[]);
    scenario("two nodes in turn", || drain_in_turn(&cluster));
    scenario("two nodes that were both cordoned first", || {
        cluster.kubectl.run("cordon node-1 node-2").expect_success();
        drain_in_turn(&cluster)
    });
}

fn drain_in_turn(cluster: &RealCluster) -> String {
    let primary = cluster.wait_for_pod(PRIMARY);
    for node in ["node-1", "node-2"] {
        Drain::start(cluster, node).wait_for_success();
        assert!(cluster.api.list("/api/v1/pods").iter().all(|pod| node_of(pod) != node));
        cluster.kubectl.run(&format!("uncordon {node}")).expect_success();
    }
    assert!(!cluster.still_has(&primary));
    cluster.wait_for_pod(PRIMARY);
    cluster.wait_for_replicas();
    "drained".to_owned()
}
