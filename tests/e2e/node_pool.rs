//! Replacing a whole pool of nodes, with nobody watching.

use std::time::Duration;

use serde_json::json;

use crate::harness::fixtures::{Patroni, Rook, deployment, router};
use crate::harness::{Availability, ClusterOptions, DrainguardOptions, Scene, Verdict};

const OLD: [&str; 3] = ["old-1", "old-2", "old-3"];
const NEW: [&str; 3] = ["new-1", "new-2", "new-3"];

#[test]
fn a_cordoned_pool_drains_one_node_at_a_time_into_a_new_pool() {
    replace_pool(|cluster| {
        for node in OLD {
            cluster.kubectl.drain(node).wait_for_success();
        }
    });
}

#[test]
fn a_cordoned_pool_drains_all_at_once_into_a_new_pool() {
    replace_pool(|cluster| {
        for mut drain in OLD.map(|node| cluster.kubectl.drain(node)) {
            drain.wait_for_success();
        }
    });
}

fn replace_pool(drain: impl FnOnce(&Scene)) {
    let guard = DrainguardOptions { processes: 2, pods: 2, ..DrainguardOptions::default() };
    let cluster = Scene::start_with(ClusterOptions::default().heavy(), guard, &OLD);
    let pair = Patroni::new("db/pair", 2).apart().start(&cluster);
    let trio = Patroni::new("db/trio", 3).apart().start(&cluster);
    let rook = Rook::start(&cluster, &OLD);
    let protected = json!({"app": "checkout", "drainguard.dev/protect": "true"});
    cluster.deploy(&deployment("shop/checkout", 2, &protected));
    cluster.deploy(&deployment("shop/web", 3, &json!({"app": "web"})));
    cluster.deploy(&router(2));
    cluster.wait_for_ready("drainguard/*", 2);
    let pod_count = cluster.pods("*").len();
    cluster.expect_eviction(&rook.mons[0], Verdict::Denied(&["mon-failover/NoFailoverTarget"]));
    let minimums = [
        ("db/pair-*", 1),
        ("db/trio-*", 1),
        ("rook-ceph/*", 2),
        ("shop/checkout-*", 1),
        ("openshift-ingress/*", 1),
        ("drainguard/*", 1),
    ];
    let watches = minimums.map(|(pattern, _)| Availability::watch(&cluster, pattern));
    // Slow enough that an unguarded drain would outrun the replacements.
    cluster.kubelet.delay_ready("*", Duration::from_secs(3));
    let _failover = rook.fail_over_to(&cluster, &NEW);

    cluster.add_nodes(&NEW);
    cluster.kubectl.run(&format!("cordon {}", OLD.join(" "))).expect_success();
    drain(&cluster);

    for node in OLD {
        cluster.expect_node_deletion(node, Verdict::Untouched);
    }
    cluster.kubectl.run(&format!("delete node {}", OLD.join(" "))).expect_success();
    pair.wait_until_whole(&cluster);
    trio.wait_until_whole(&cluster);
    for pod in cluster.wait_for_ready("*", pod_count) {
        assert!(NEW.contains(&cluster.node_of(&pod).as_str()), "{pod}");
    }
    for ((pattern, minimum), watch) in minimums.iter().zip(&watches) {
        assert!(watch.lowest() >= *minimum, "{pattern} fell to {}", watch.lowest());
    }
}
