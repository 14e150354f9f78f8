//! Pods whose replacement must have somewhere to run.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::fixtures::{apart_from, deployment, pod, router};
use crate::harness::{
    Availability, ClusterOptions, DrainguardOptions, Scene, Verdict, path_of, suggested_commands,
    wait_until,
};
use crate::stories::routers;

#[test]
fn replicas_that_must_stay_apart_go_once_a_third_node_joins() {
    routers::nowhere_to_go();
}

#[test]
fn a_stuck_surge_rollout_is_named_and_its_remedy_clears_it() {
    // When a pod that repelled another goes, this scheduler retries only in its periodic sweep:
    // https://github.com/kubernetes/kubernetes/issues/134393
    let options = ClusterOptions {
        scheduler_flags: &["--pod-max-in-unschedulable-pods-duration=1s"],
        ..ClusterOptions::default()
    };
    let cluster = Scene::start_with(options, DrainguardOptions::default(), &["node-1", "node-2"]);
    let old = router(2);
    let pods = cluster.deploy(&old);
    let availability = Availability::watch(&cluster, "openshift-ingress/*");
    // The new pods would tolerate the old ones, but the old ones do not tolerate them.
    cluster.api.patch(&path_of(&old), &surge_to("second"));
    wait_until("the surge pod to be refused by the scheduler", || {
        let pods = cluster.pods("openshift-ingress/*");
        pods.iter().any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });

    let stuck = ["replacement/RolloutDeadlocked", "replacement/NowhereToGo"];
    let reply = cluster.expect_eviction(&pods[0], Verdict::Denied(&stuck));
    let remedy = reply.message().split_once(stuck[0]).expect("the finding").1;
    cluster.kubectl.paste(suggested_commands(remedy)[0]).expect_success();
    wait_for_rollout(&cluster);

    // With the affinity rolled out, the strategy can follow, and surges from now on.
    cluster.api.patch(&path_of(&old), &surge_to("third"));
    wait_for_rollout(&cluster);
    cluster.add_nodes(&["node-3"]);
    let pods = cluster.wait_for_ready("openshift-ingress/*", 2);
    cluster.expect_eviction(&pods[0], Verdict::Untouched);
    assert_eq!(availability.lowest(), 1);
}

#[test]
fn the_last_protected_replica_waits_for_the_first_ones_replacement() {
    let cluster = Scene::start(&["node-1"]);
    let labels = json!({"app": "checkout", "drainguard.dev/protect": "true"});
    let pods = cluster.deploy(&deployment("shop/checkout", 2, &labels));
    cluster.add_nodes(&["node-2"]);
    cluster.expect_eviction(&pods[0], Verdict::Untouched);
    cluster.kubelet.delay_ready("shop/*", Duration::MAX);
    let availability = Availability::watch(&cluster, "shop/*");

    let mut drain = cluster.kubectl.drain("node-1");
    let denial = drain.wait_for_line("denied the request");
    assert!(denial.contains("replacement/ReplacementNotReady"), "{denial}");
    drain.wait_for_line(" evicted");
    cluster.kubelet.delay_ready("shop/*", Duration::ZERO);

    drain.wait_for_success();
    assert_eq!(availability.lowest(), 1);
}

#[test]
fn a_protected_pod_with_no_owner_is_said_not_to_come_back() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    cluster.create(&pod("shop/lone", "node-1", &json!({"drainguard.dev/protect": "true"})));
    cluster.wait_for_ready("shop/lone", 1);

    cluster.expect_eviction("shop/lone", Verdict::Warned(&["no owner"]));
}

/// A new template that keeps apart only from its own kind, and a strategy that only surges.
fn surge_to(hash: &str) -> Value {
    let label = json!({"ingresscontroller.operator.openshift.io/hash": hash});
    json!({"spec": {
        "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "template": {"metadata": {"labels": label}, "spec": {"affinity": apart_from(&label)}},
    }})
}

fn wait_for_rollout(cluster: &Scene) {
    let status = "rollout status -n openshift-ingress deployment/router-default";
    cluster.kubectl.spawn(status).wait_for_success();
}
