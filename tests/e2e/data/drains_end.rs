//! Clusters with local data that plain kubectl must still drain.

use serde_json::json;

use super::{HOUR, NODES, break_pod, drain, drain_with_no_denial};
use crate::harness::Scene;
use crate::harness::fixtures::App;

#[test]
fn a_lone_cache_and_a_member_whose_sibling_is_long_broken_go_at_once() {
    let cluster = Scene::start(NODES);
    let cache = App::stateful_set("shop/cache", 1).on_empty_dir("redis:8", &[6379, 26379]);
    let cache = &cache.start(&cluster)[0];
    let node = cluster.node_of(cache);
    let output = drain_with_no_denial(&cluster, &node);
    assert!(output.contains("availability/Downtime") && output.contains("emptyDir"), "{output}");
    cluster.uncordon(&node);

    App::stateful_set("data/objects", 4).apart().cloud_volumes().start(&cluster);
    break_pod(&cluster, "data/objects-3", HOUR);
    drain_with_no_denial(&cluster, &cluster.node_of("data/objects-0"));
}

#[test]
fn a_single_node_with_local_data_drains() {
    let cluster = Scene::start(&["node-1"]);
    cluster.kubelet.backdate_ready("*", HOUR);
    App::stateful_set("data/store", 3).local_volumes(&["node-1"; 3]).start(&cluster);
    App::stateful_set("data/redis", 3).on_empty_dir("redis:8", &[6379, 26379]).start(&cluster);
    break_pod(&cluster, "data/store-2", std::time::Duration::ZERO);

    let output = drain(&cluster, "node-1").wait_for_success();

    assert!(output.contains("data/LastCopy") && output.contains("no other node"), "{output}");
    cluster.wait_for_ready("*", 0);
}

#[test]
fn three_nodes_with_local_volumes_and_a_broken_stateful_set_drain() {
    let nodes = &NODES[..3];
    let cluster = Scene::start(nodes);
    let healthy = App::stateful_set("data/store", 3).local_volumes(nodes);
    let mut broken = App::stateful_set("data/broken", 3).local_volumes(nodes);
    broken.object["spec"]["podManagementPolicy"] = json!("Parallel");
    healthy.start(&cluster);
    broken.start(&cluster);
    break_pod(&cluster, "data/broken-2", HOUR);

    for (index, node) in nodes.iter().enumerate() {
        drain_with_no_denial(&cluster, node);
        cluster.uncordon(node);
        healthy.wait_until_whole(&cluster);
        if index < 2 {
            cluster.wait_for_ready("data/broken-*", 2);
        }
    }
}
