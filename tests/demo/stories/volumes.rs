//! The story of the `teardown` rule.

use serde_json::json;

use super::terminal::{Drain, run, say};
use crate::harness::fixtures::deployment;
use crate::harness::{Scene, Verdict, node_path, split_id};

pub fn attached_volume() {
    let cluster = Scene::start(&["node-1"]);
    let volume = cluster.add_bound_claim("shop/uploads");
    let mut files = deployment("shop/files", 1, &json!({"app": "files"}));
    files["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "data", "persistentVolumeClaim": {"claimName": "uploads"}}]);
    let pod = &cluster.deploy(&files)[0];
    let attachment = cluster.attach(&volume, "node-1");
    cluster.add_nodes(&["node-2"]);
    let denied = Verdict::Denied(&["teardown/VolumesAttached"]);
    cluster.expect_node_deletion("node-1", denied);

    say("A volume is attached to node-1. Without the node, nothing could unmount it.");
    let refusal = run(&cluster.kubectl, "kubectl delete node node-1").expect_failure();
    for expected in ["teardown/VolumesAttached", &volume, split_id(pod).1] {
        assert!(refusal.stderr.contains(expected), "{}", refusal.stderr);
    }

    say("A drain moves the pod, but the volume takes a while to detach.");
    Drain::start(&cluster.kubectl, "node-1").expect_drained();
    run(&cluster.kubectl, "kubectl delete node node-1").expect_failure();

    say("The volume has detached, and the node can go.");
    cluster.api.delete(&attachment);
    cluster.expect_node_deletion("node-1", Verdict::Allowed);
    run(&cluster.kubectl, "kubectl delete node node-1").expect_success();
    assert_eq!(cluster.api.find(&node_path("node-1")), None);
}
