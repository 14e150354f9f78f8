//! Members with data wait for each other.

use std::time::Duration;

use serde_json::json;

use super::{HOUR, NODES, break_pod, drain, follow_remedy};
use crate::harness::fixtures::{App, pod};
use crate::harness::{Availability, Scene, Verdict, eventually, pod_path, wait_until};

#[test]
fn parallel_drains_take_one_member_with_a_claim_at_a_time() {
    let cluster = Scene::start(&["node-1", "node-2", "node-3"]);
    let mut store = App::stateful_set("data/store", 6).cloud_volumes();
    store.object["spec"]["podManagementPolicy"] = json!("Parallel");
    store.start(&cluster);
    cluster.add_nodes(&["new"]);
    break_pod(&cluster, "data/store-5", Duration::ZERO);
    let denial =
        cluster.expect_eviction("data/store-0", Verdict::Denied(&["availability/OneAtATime"]));
    follow_remedy(&cluster, &denial);
    cluster.expect_eviction("data/store-0", Verdict::Warned(&["availability/OneAtATime"]));
    cluster.api.annotate(&pod_path("data/store-0"), "drainguard.dev/allow", None);
    cluster.kubelet.release("data/store-5");
    store.wait_until_whole(&cluster);

    cluster.kubelet.delay_ready("data/*", Duration::from_secs(1));
    let up = Availability::watch(&cluster, "data/*");
    let nodes = ["node-1", "node-2", "node-3"];
    nodes.iter().for_each(|node| cluster.cordon(node));
    for mut drain in nodes.map(|node| drain(&cluster, node)) {
        drain.wait_for_success();
    }
    assert_eq!(up.lowest(), 5);
}

#[test]
fn a_member_on_a_local_volume_outwaits_the_patience_for_a_sibling_that_catches_up() {
    let cluster = Scene::start(&NODES[..3]);
    cluster.set_policy(&json!({"patience": "1s"}));
    App::stateful_set("data/store", 3).local_volumes(&NODES[..3]).start(&cluster);
    break_pod(&cluster, "data/store-2", Duration::from_mins(20));
    let catching_up = Verdict::Denied(&["data/SiblingCatchingUp"]);
    let denial = cluster.expect_eviction("data/store-0", catching_up);

    cluster.kubectl.run("annotate node node-2 drainguard.dev/intent=reboot").expect_success();
    cluster.expect_eviction("data/store-1", Verdict::Allowed);

    follow_remedy(&cluster, &denial);
    drain(&cluster, "node-1").wait_for_success();
}

#[test]
fn an_ensemble_of_unknown_size_does_not_shrink_with_each_eviction() {
    let cluster = Scene::start(&NODES[..2]);
    cluster.kubelet.backdate_ready("*", HOUR);
    let pods = ["ab", "cd", "ef", "gh", "ij"].map(|suffix| format!("db/etcd-{suffix}"));
    for id in &pods {
        let mut member = pod(id, "node-1", &json!({}));
        member["spec"]["containers"] =
            json!([{"name": "etcd", "image": "etcd:3.6", "ports": [{"containerPort": 2379}]}]);
        member["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "example.com/v1", "kind": "Etcd", "name": "etcd", "uid": "1", "controller": true,
        }]);
        cluster.create(&member);
    }
    cluster.wait_for_ready("db/*", 5);

    for id in &pods[..2] {
        cluster.expect_eviction(id, Verdict::Allowed);
        cluster.api.evict(id).expect_success();
        wait_until("the pod to be gone", || cluster.api.find(&pod_path(id)).is_none());
    }

    // While the cache still shows the second pod terminating, the denial only says to wait.
    let denial = eventually("the denial to remember the size", || {
        let denial = cluster.api.evict(&pods[2]);
        assert_eq!(denial.causes(), ["quorum/QuorumAtRisk"]);
        let message = denial.message().to_owned();
        message.contains("It had 5 members").then_some(denial).ok_or(message)
    });
    follow_remedy(&cluster, &denial);
    cluster.expect_eviction(&pods[2], Verdict::Allowed);
    cluster.api.evict(&pods[2]).expect_success();
}
