//! drainguard's own last replica, in a cluster that has no node left for it.

use std::time::Duration;

use super::expect_held;
use crate::harness::fixtures::{App, Patroni};
use crate::harness::{Cluster, Drainguard, DrainguardOptions, Signal, Verdict};

#[test]
fn it_stays_while_it_denies_and_narrows_the_hold_when_it_goes() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1"]);
    cluster.kubelet.backdate_ready("*", Duration::from_hours(1));
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    let pair = App::deployment("shop/paid", 2).label("drainguard.dev/protect", "true");
    let tolerant = serde_json::json!([{"key": "databases", "operator": "Exists"}]);
    let pair = pair.pod_spec("tolerations", tolerant).start(&cluster);
    cluster.add_nodes(&["spare"]);
    cluster.kubectl.run("taint node spare databases:NoSchedule").expect_success();
    cluster.cordon("node-1");
    cluster.add_nodes(&["node-2"]);
    let mut guard =
        Drainguard::start_with(&cluster, DrainguardOptions { pods: 2, ..Default::default() });
    cluster.wait_for_ready("drainguard/*", 2);
    Drainguard::wait_for_backstop(&cluster, &pair[0], true);
    let mut held = cluster.kubectl.spawn("drain node-1 --pod-selector application=spilo");
    held.wait_for_line("error when evicting");

    let mut other = cluster.kubectl.drain("node-2");
    other.wait_for_line("it is holding back db/pg-0");
    let last = cluster.wait_for_ready("drainguard/*", 1).remove(0);

    // With that drain called off it may go, and its kubelet waits for the process.
    held.kill();
    cluster.kubelet.hold_terminating(&last);
    cluster.kubectl.run("taint node node-1 databases:NoSchedule").expect_success();
    cluster.uncordon("node-1");
    other.wait_for_line("self/ClusterUnguarded");
    guard.replicas[0].process.signal(Signal::Terminate);
    guard.replicas[0].process.wait_for_success();
    cluster.kubelet.release(&last);
    other.wait_for_success();

    expect_held(&cluster, "db/pg-0");
    cluster.expect_eviction_by(&cluster.api, &pair[0], Verdict::Allowed);
}
