//! A protected workload with more replicas than fit on one page of a list.

use serde_json::json;

use crate::harness::fixtures::{deployment, pod};
use crate::harness::{Cluster, ClusterOptions, DrainguardOptions, Scene, Verdict};

const REPLICAS: usize = 210;
const DRAINED: [&str; 3] = ["node-1", "node-2", "node-3"];

fn lists_of_pods(cluster: &Cluster) -> f64 {
    let labels = [r#"resource="pods""#, r#"verb="LIST""#, r#"scope="namespace""#];
    cluster.api_server_metric("apiserver_request_total", &labels)
}

#[test]
fn parallel_drains_of_a_large_group_end_without_listing_it() {
    let guard = DrainguardOptions { processes: 2, ..DrainguardOptions::default() };
    let cluster = Scene::start_with(ClusterOptions::api_server_only().heavy(), guard, &DRAINED);
    cluster.add_nodes(&["node-4"]);
    let labels = json!({"app": "web", "drainguard.dev/protect": "true"});
    let mut set = deployment("shop/web", REPLICAS as u32, &labels);
    set["kind"] = json!("ReplicaSet");
    let uid = cluster.create(&set)["metadata"]["uid"].take();
    for number in 0..REPLICAS {
        let node = DRAINED.get(number / 10).unwrap_or(&"node-4");
        let mut replica = pod(&format!("shop/web-{number}"), node, &labels);
        replica["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": uid,
            "controller": true,
        }]);
        cluster.api.create(&replica);
    }
    cluster.wait_for_ready("shop/*", REPLICAS);
    cluster.expect_eviction("shop/web-0", Verdict::Allowed);

    let before = lists_of_pods(&cluster);
    for mut drain in DRAINED.map(|node| cluster.kubectl.drain(node)) {
        drain.wait_for_success();
    }
    assert_eq!(lists_of_pods(&cluster), before);
    assert_eq!(cluster.pods("shop/*").len(), REPLICAS - 30);
}
