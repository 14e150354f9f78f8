//! Stories of the `self` rule.

use serde_json::json;

use super::terminal::{Drain, follow_advice, run, say};
use crate::harness::fixtures::{Patroni, deployment, drain_controller};
use crate::harness::{ClusterOptions, DrainguardOptions, Scene, Verdict};

pub fn drains_its_own_node() {
    let cluster = Scene::start(&["node-1"]);
    cluster.deploy(&deployment("shop/web", 1, &json!({"app": "web"})));
    for object in drain_controller("ops/upgrader", 1) {
        cluster.create(&object);
    }
    let pod = &cluster.wait_for_ready("ops/upgrader-*", 1)[0];
    let token = cluster.token("ops/upgrader", Some(pod));
    let caller = cluster.api.with_token(&token);
    cluster.expect_eviction_by(&caller, pod, Verdict::Skipped("self/SkippedOwnPod"));

    say("An upgrade controller drains the only node, with its own pod's token.");
    let controller = cluster.kubectl_with(&token);
    let mut drain = Drain::start(&controller, "node-1");
    drain.expect_drained();
    drain.expect_warning("self/SkippedOwnPod");
    cluster.wait_for_ready("shop/web-*", 0);
    assert!(cluster.living_uid(pod).is_some());

    say("The drain finished, and the controller is still there to uncordon the node.");
    run(&controller, "kubectl uncordon node-1").expect_success();
    cluster.wait_for_ready("shop/web-*", 1);
}

pub fn drainguard_goes_last() {
    let guard = DrainguardOptions { processes: 2, pods: 2, ..DrainguardOptions::default() };
    let cluster = Scene::start_with(ClusterOptions::default(), guard, &["node-1"]);
    cluster.wait_for_ready("drainguard/*", 2);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));

    say("One node runs a database and both of drainguard's replicas. An administrator drains it.");
    let mut drain = Drain::start(&cluster.kubectl, "node-1");
    drain.expect_denial("self/ControllerGoesLast");
    let message = drain.expect_denial("primary/SolePrimary");
    cluster.wait_for_ready("drainguard/*", 1);

    say("One replica stays to guard the database. Once that may go, so may the replica.");
    follow_advice(&cluster.kubectl, &message);
    drain.expect_drained();
    drain.expect_warning("unguarded");
    cluster.wait_for_ready("*", 0);
}
