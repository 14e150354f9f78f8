//! Drain clients that do not behave as kubectl does. docs/stuck.md describes them.

use serde_json::{Value, json};

use super::{side_by_side, with_spec};
use crate::faults::minimal::{DENIED, add_pod, instance};
use crate::harness::fixtures::{apart_from, deployment, node};
use crate::harness::{Cluster, Scene, Verdict, eventually, node_path, pod_path};

const KARPENTER: &str = "system:serviceaccount:kube-system:karpenter";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

fn add_karpenter_node(cluster: &Cluster, name: &str, capacity: &str) {
    let mut node = node(name);
    node["metadata"]["finalizers"] = json!(["karpenter.sh/termination"]);
    node["metadata"]["labels"]["karpenter.sh/capacity-type"] = json!(capacity);
    cluster.api.create(&node);
}

/// Karpenter never evicts a pod that tolerates its taint, and ends the machine under it.
fn pod_that_karpenter_leaves(cluster: &Cluster) {
    add_karpenter_node(cluster, "leaves", "on-demand");
    add_pod(cluster, &instance("evicted/pg-1", "leaves", "primary"));
    cluster.expect_eviction("evicted/pg-1", DENIED);
    cluster.expect_node_deletion("leaves", Verdict::Allowed);

    let tolerant = |id, role| {
        with_spec(instance(id, "leaves", role), "tolerations", json!([{"operator": "Exists"}]))
    };
    add_pod(cluster, &tolerant("left/pg-1", "primary"));
    let reply = cluster.expect_node_deletion("leaves", Verdict::Denied(&["teardown/GuardedPods"]));
    assert!(reply.message().contains("primary/SolePrimary"), "{reply:?}");
    cluster.add_nodes(&["standby"]);
    add_pod(cluster, &instance("left/pg-2", "standby", "replica"));
    cluster.expect_node_deletion("leaves", Verdict::Allowed);
}

/// The descheduler and the vertical autoscaler evict with no cordon.
fn eviction_without_a_drain(cluster: &Cluster) {
    for name in ["apart-1", "apart-2"] {
        let mut node = node(name);
        node["metadata"]["labels"]["pool"] = json!("apart");
        cluster.api.create(&node);
    }
    let labels = json!({"app": "web", "drainguard.dev/protect": "true"});
    let mut web = deployment("apart/web", 2, &labels);
    web["spec"]["template"]["spec"]["affinity"] = apart_from(&labels);
    web["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "apart"});
    let pod = cluster.deploy(&web).remove(0);
    cluster.expect_eviction(&pod, Verdict::Denied(&["replacement/NowhereToGo"]));

    let own = cluster.node_of(&pod);
    cluster.cordon(&own);
    assert_eq!(cluster.api.evict(&pod).causes(), ["replacement/NowhereToGo"]);
    cluster.uncordon(&own);
    eventually("the eviction to pass", || match cluster.api.evict(&pod) {
        reply if reply.is_success() => Ok(()),
        reply => Err(reply.message().into()),
    });
    cluster.wait_for_ready("apart/*", 2);
}

fn interruption(cluster: &Cluster) {
    add_karpenter_node(cluster, "spot", "spot");
    add_pod(cluster, &instance("spot/pg-1", "spot", "primary"));
    cluster.api.annotate(&node_path("spot"), "hold.drainguard.dev/backup", Some("running"));
    cluster.expect_node_deletion("spot", Verdict::Denied(&["teardown/Held"]));
    let delete = format!("{}?dryRun=All", node_path("spot"));
    let reply = cluster.api.as_user(KARPENTER).send("DELETE", &delete, &Value::Null);
    assert!(reply.is_success() && reply.warning("teardown/Held").is_some(), "{reply:?}");
}

fn termination_handler(cluster: &Cluster) {
    cluster.add_nodes(&["handled"]);
    add_pod(cluster, &instance("handled/pg-1", "handled", "primary"));
    let taint = |cause: &str| {
        let key = format!("aws-node-termination-handler/{cause}");
        json!({"taints": [{"key": key, "effect": "NoExecute"}]})
    };
    let denied = Verdict::Denied(&["taint/EvictsGuardedPods"]);
    cluster.expect_node_change("handled", &taint("rebalance-recommendation"), denied);
    cluster.expect_node_change("handled", &taint("spot-itn"), Verdict::Warned(&["SolePrimary"]));
}

/// Karpenter commits to a node before it asks for an eviction.
fn advice_for_karpenter(cluster: &Cluster) {
    add_karpenter_node(cluster, "chosen", "on-demand");
    add_pod(cluster, &instance("chosen/pg-1", "chosen", "primary"));
    let advises = |command: &str| {
        let output = cluster.drainguard(command).stdout;
        // A long line goes on indented.
        let output = output.replace("\n    ", " ");
        output.lines().any(|line| line.contains(DO_NOT_DISRUPT) && line.contains("chosen"))
    };
    assert_eq!(["check chosen", "status"].map(advises), [true; 2]);
    cluster.api.annotate(&pod_path("chosen/pg-1"), DO_NOT_DISRUPT, Some("true"));
    assert_eq!(["check chosen", "status"].map(advises), [false; 2]);
}

#[test]
fn each_client_is_met_as_it_behaves() {
    let cases = [
        pod_that_karpenter_leaves,
        eviction_without_a_drain,
        interruption,
        termination_handler,
        advice_for_karpenter,
    ];
    side_by_side(&Scene::start(&[]), &cases);
}
