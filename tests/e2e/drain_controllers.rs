//! Pods that drain nodes, drainguard's own among them.

use crate::harness::fixtures::drain_controller;
use crate::harness::{Availability, ClusterOptions, DrainguardOptions, Scene, Verdict};
use crate::stories::controllers;

#[test]
fn a_controller_that_drains_its_own_single_node_finishes_and_stays_alive() {
    controllers::drains_its_own_node();
}

#[test]
fn on_a_single_node_one_replica_stays_until_the_guarded_pods_are_gone() {
    controllers::drainguard_goes_last();
}

#[test]
fn a_controller_is_skipped_only_for_itself_and_only_with_nowhere_to_go() {
    let cluster = Scene::start(&["node-1"]);
    for object in drain_controller("ops/upgrader", 1) {
        cluster.create(&object);
    }
    let pod = &cluster.wait_for_ready("ops/upgrader-*", 1)[0];
    let account = cluster.api.with_token(&cluster.token("ops/upgrader", None));

    cluster.expect_eviction_by(&account, pod, Verdict::Skipped("self/SkippedOwnPod"));
    cluster.expect_eviction(pod, Verdict::Allowed);

    cluster.add_nodes(&["node-2"]);
    cluster.expect_eviction_by(&account, pod, Verdict::Allowed);
}

#[test]
fn two_replicas_on_one_node_move_one_after_the_other() {
    let guard = DrainguardOptions { pods: 2, ..DrainguardOptions::default() };
    let cluster = Scene::start_with(ClusterOptions::default(), guard, &["node-1"]);
    let pods = cluster.wait_for_ready("drainguard/*", 2);
    cluster.add_nodes(&["node-2"]);
    cluster.expect_eviction(&pods[0], Verdict::Untouched);
    let availability = Availability::watch(&cluster, "drainguard/*");

    cluster.kubectl.drain("node-1").wait_for_success();

    cluster.wait_for_ready("drainguard/*", 2);
    assert_eq!(availability.lowest(), 1);
}
