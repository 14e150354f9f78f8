//! `Surge`, with the real Deployment controller.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    SURGE, attempt, denied_as, drainguard, expect_end, retry_in_parallel, run_out_the_clock,
    scene_with_two_replicas, set_policy, settle,
};
use crate::harness::fixtures::deployment;
use crate::harness::{Availability, Cluster, eventually, is_ready, path_of, wait_until};
use crate::stories::handover;

/// A guarded Deployment of one replica, on a node that is cordoned while this lives.
struct Single<'a> {
    cluster: &'a Cluster,
    path: String,
    pods: String,
    pod: String,
    node: String,
}

impl Single<'_> {
    fn start<'a>(cluster: &'a Cluster, name: &str) -> Single<'a> {
        let labels = json!({"app": name, "drainguard.dev/protect": "true"});
        let deployment = deployment(&format!("shop/{name}"), 1, &labels);
        let pod = cluster.deploy(&deployment).remove(0);
        let node = cluster.node_of(&pod);
        cluster.cordon(&node);
        settle(cluster, &pod, denied_as(SURGE));
        Single { cluster, path: path_of(&deployment), pods: format!("shop/{name}-*"), pod, node }
    }

    fn generation(&self) -> Value {
        self.cluster.api.get(&self.path)["metadata"]["generation"].take()
    }

    fn keep_new_pods_unready(&self) {
        let kubelet = &self.cluster.kubelet;
        kubelet.delay_ready(&self.pods, Duration::from_hours(1));
    }

    fn wait_for_successor(&self) {
        wait_until("a second pod", || {
            let pods = self.cluster.pods(&self.pods);
            let running = pods.iter().filter(|it| it["status"]["phase"] == "Running");
            running.count() == 2
        });
    }
}

impl Drop for Single<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.cluster.uncordon(&self.node);
        }
    }
}

#[test]
fn a_single_replica_drains_unattended() {
    handover::successor_comes_first();
}

#[test]
fn a_surge_begins_once_and_never_costs_the_old_pod() {
    let cluster = scene_with_two_replicas(&["node-1", "node-2"]);
    cluster.grant_handover();
    set_policy(&cluster, "Enforce");

    the_successor_comes_first(&cluster);
    a_successor_that_is_never_ready_costs_nothing(&cluster);
    let paused = json!({"paused": true});
    let rolling = json!({"template": {"metadata": {"labels": {"version": "2"}}}});
    for (name, change) in [("paused", paused), ("rolling", rolling)] {
        a_changed_deployment_is_left_alone(&cluster, name, &change);
    }
}

fn the_successor_comes_first(cluster: &Cluster) {
    let web = Single::start(cluster, "web");
    let (old, mut expected) = (cluster.pod(&web.pod), cluster.api.get(&web.path));
    let serving = Availability::watch(cluster, &web.pods);
    eventually("`check` to show the surge", || {
        let plan = drainguard(cluster, &["check", &web.node]).stdout;
        plan.contains(SURGE).then_some(()).ok_or(plan)
    });
    assert_eq!(attempt(cluster, &web.pod), None);

    web.keep_new_pods_unready();
    retry_in_parallel(cluster, &web.pod, SURGE);
    web.wait_for_successor();
    let mut drain = cluster.kubectl.drain(&web.node);
    drain.wait_for_line(SURGE);
    cluster.kubelet.delay_ready(&web.pods, Duration::ZERO);
    drain.wait_for_success();

    assert_eq!(serving.lowest(), 1);
    expect_end(cluster, &old, SURGE, "HandedOver");
    assert_eq!(web.generation(), 2);
    let spec = &cluster.api.get(&web.path)["spec"];
    let key = "kubectl.kubernetes.io/restartedAt";
    expected["spec"]["template"]["metadata"]["annotations"] =
        json!({key: spec["template"]["metadata"]["annotations"][key]});
    assert_eq!(*spec, expected["spec"]);
}

fn a_successor_that_is_never_ready_costs_nothing(cluster: &Cluster) {
    let broken = Single::start(cluster, "broken");
    let serving = Availability::watch(cluster, &broken.pods);
    broken.keep_new_pods_unready();
    assert!(denied_as(SURGE)(&cluster.api.evict(&broken.pod)));
    broken.wait_for_successor();

    run_out_the_clock(cluster, &broken.pod);
    let why = expect_end(cluster, &cluster.pod(&broken.pod), SURGE, "HandoverFailed");
    assert!(why.contains("not Ready"), "{why}");
    assert!(is_ready(&cluster.pod(&broken.pod)));
    assert_eq!(serving.lowest(), 1);
    assert_eq!(broken.generation(), 2);
}

fn a_changed_deployment_is_left_alone(cluster: &Cluster, name: &str, change: &Value) {
    let single = Single::start(cluster, name);
    single.keep_new_pods_unready();
    cluster.api.patch(&single.path, &json!({"spec": change}));
    settle(cluster, &single.pod, |reply| !denied_as(SURGE)(reply));

    cluster.kubelet.hold_terminating(&single.pods);
    let reply = cluster.api.evict(&single.pod);
    assert!(!denied_as(SURGE)(&reply), "{reply:?}");
    assert_eq!(attempt(cluster, &single.pod), None);
    assert_eq!(single.generation(), 2);
}
