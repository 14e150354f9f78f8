//! Deleting and fencing nodes.

use serde_json::{Value, json};

use crate::harness::fixtures::{Cnpg, Patroni};
use crate::harness::{ClusterOptions, DrainguardOptions, Scene, Verdict, node_path, text};
use crate::stories::volumes;

const HOLD: &str = "hold.drainguard.dev/backup";
const HELD: Verdict = Verdict::Denied(&["teardown/Held"]);
const FENCE: &str = "taint node node-1 node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";

#[test]
fn a_node_with_an_attachment_can_be_deleted_once_it_is_gone() {
    volumes::attached_volume();
}

#[test]
fn a_held_node_can_be_deleted_once_the_hold_is_gone() {
    let cluster = bare_nodes(&["node-1"]);
    cluster.api.annotate(&node_path("node-1"), HOLD, Some("copying local data"));

    let refusal = cluster.kubectl.run("delete node node-1").expect_failure();
    for expected in ["Forbidden", "teardown/Held", "copying local data"] {
        assert!(refusal.stderr.contains(expected), "{refusal:?}");
    }

    cluster.api.annotate(&node_path("node-1"), HOLD, None);
    cluster.kubectl.run("delete node node-1").expect_success();
    assert_eq!(node_names(&cluster), [""; 0]);
}

#[test]
fn deleting_a_collection_of_nodes_spares_the_guarded_one() {
    let cluster = bare_nodes(&["node-1", "node-2"]);
    cluster.attach(&cluster.add_bound_claim("db/data"), "node-2");
    cluster.expect_node_deletion("node-2", Verdict::Denied(&["teardown/VolumesAttached"]));

    let reply = cluster.api.send("DELETE", "/api/v1/nodes", &Value::Null);

    assert_eq!((reply.code, reply.causes()), (403, vec!["teardown/VolumesAttached"]));
    assert!(reply.message().contains("node-2"), "{reply:?}");
    assert_eq!(node_names(&cluster), ["node-2"]);
}

#[test]
fn a_node_with_guarded_pods_is_deleted_only_by_a_trusted_user() {
    let cluster = bare_nodes(&["node-1"]);
    Cnpg::start(&cluster, "db/orders", &["node-1"]);
    let reply = cluster.expect_node_deletion("node-1", Verdict::Denied(&["teardown/GuardedPods"]));
    assert!(reply.message().contains("db/orders-1"), "{reply:?}");

    let controller = cluster.api.as_user("system:serviceaccount:kube-system:node-controller");
    controller.delete(&node_path("node-1"));
    assert_eq!(node_names(&cluster), [""; 0]);
}

#[test]
fn under_karpenters_finalizer_only_a_hold_stops_the_deletion() {
    let cluster = bare_nodes(&["node-1"]);
    let node = node_path("node-1");
    Cnpg::start(&cluster, "db/orders", &["node-1"]);
    cluster.attach(&cluster.add_bound_claim("db/data"), "node-1");
    let in_use = ["teardown/GuardedPods", "teardown/VolumesAttached"];
    cluster.expect_node_deletion("node-1", Verdict::Denied(&in_use));

    cluster.api.patch(&node, &json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}}));
    cluster.api.annotate(&node, HOLD, Some("copying local data"));
    cluster.expect_node_deletion("node-1", HELD);
    cluster.api.annotate(&node, HOLD, None);
    cluster.api.delete(&node);

    // Karpenter drains now, and its evictions are judged like any other.
    cluster.expect_eviction("db/orders-1", Verdict::Denied(&["primary/SolePrimary"]));
    cluster.api.patch(&node, &json!({"metadata": {"finalizers": null}}));
    assert_eq!(node_names(&cluster), [""; 0]);
}

#[test]
fn a_node_can_be_drained_fenced_and_deleted_once_it_is_dead() {
    let cluster = Scene::start(&["node-1"]);
    let mut postgres = Patroni::new("db/pg", 1);
    postgres.stateful_set["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(1);
    let _postgres = postgres.start(&cluster);
    cluster.attach(&cluster.add_bound_claim("db/data"), "node-1");
    cluster.api.annotate(&node_path("node-1"), HOLD, Some("copying local data"));
    let in_use = ["teardown/GuardedPods", "teardown/VolumesAttached", "teardown/Held"];
    cluster.expect_node_deletion("node-1", Verdict::Denied(&in_use));
    let refusal = cluster.kubectl.run(FENCE).expect_failure();
    assert!(refusal.stderr.contains("teardown/NodeStillAlive"), "{refusal:?}");

    cluster.kill_node("node-1");
    cluster.expect_eviction("db/pg-0", Verdict::Allowed);

    // No kubelet is left to finish the pod's deletion, so the drain must not wait for it.
    let drain = cluster.kubectl.run("drain node-1 --skip-wait-for-delete-timeout=1");
    assert!(!drain.expect_success().stderr.contains("denied"));
    assert_eq!(cluster.living_uid("db/pg-0"), None);
    cluster.kubectl.run(FENCE).expect_success();
    let deletion = cluster.kubectl.run("delete node node-1").expect_success();
    assert!(deletion.stderr.contains("Warning"), "{deletion:?}");
    assert_eq!(node_names(&cluster), [""; 0]);
}

fn bare_nodes(nodes: &[&str]) -> Scene {
    Scene::start_with(ClusterOptions::api_server_only(), DrainguardOptions::default(), nodes)
}

fn node_names(cluster: &Scene) -> Vec<String> {
    let nodes = cluster.api.list("/api/v1/nodes");
    nodes.iter().map(|node| text(&node["metadata"]["name"]).to_owned()).collect()
}
