//! Data is never given up to a timer, and guarding it never hangs a drain that should end.

mod acceptance;
mod copies;
mod drains_end;
mod turns;

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use crate::harness::{
    Cluster, Process, Reply, Verdict, id_of, pod_path, suggested_commands, wait_until,
};

const HOUR: Duration = Duration::from_hours(1);
const NODES: &[&str] = &["node-1", "node-2", "node-3", "node-4"];

/// Has a running pod turn unready, and claim to have been so for this long.
fn break_pod(cluster: &Cluster, pod: &str, age: Duration) {
    cluster.kubelet.hold_unready(pod);
    wait_until("the pod to be unready", || !crate::harness::is_ready(&cluster.pod(pod)));
    let since = format!("{:.0}", Timestamp::now() - age);
    let conditions = json!([{"type": "Ready", "status": "False", "lastTransitionTime": since}]);
    let status = json!({"status": {"startTime": since, "conditions": conditions}});
    cluster.api.patch(&format!("{}/status", pod_path(pod)), &status);
}

fn drain(cluster: &Cluster, node: &str) -> Process {
    cluster.kubectl.spawn(&format!("drain {node} --ignore-daemonsets --delete-emptydir-data"))
}

#[track_caller]
fn drain_with_no_denial(cluster: &Cluster, node: &str) -> String {
    // drainguard's cache follows the test's last change by a moment.
    let pods = cluster.api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName={node}"));
    for pod in pods {
        cluster.expect_eviction_by(&cluster.api, &id_of(&pod), Verdict::Allowed);
    }
    let output = drain(cluster, node).wait_for_success();
    assert!(!output.contains("denied"), "{output}");
    output
}

#[track_caller]
fn follow_remedy(cluster: &Cluster, denial: &Reply) {
    let commands = suggested_commands(denial.message());
    assert!(!commands.is_empty(), "no command in: {}", denial.message());
    for command in commands {
        cluster.kubectl.paste(command).expect_success();
    }
}
