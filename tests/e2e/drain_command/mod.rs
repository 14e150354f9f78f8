//! `drainguard drain`, under the ClusterRole that is shipped for it.

mod charts;
mod connection;
mod failures;
mod gates;
mod handovers;
mod marks;
mod plans;
mod scheduled;
mod special_pods;
mod storage;
mod unattended;
mod whole_cluster;

use std::time::Duration;

use serde_json::Value;

use crate::harness::{
    Cluster, Kubectl, Output, Process, eventually_within, items, text, wait_until,
};

const ALL: &str = "-l kubernetes.io/os=linux";
const REBOOT_TIME: Duration = Duration::from_secs(1);

/// A ServiceAccount with one of the shipped roles.
fn user(cluster: &Cluster, role: &str) -> Kubectl {
    let roles = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/base/rbac-cli.yaml");
    for command in [
        format!("apply -f {roles}"),
        format!("create serviceaccount {role} -n default"),
        format!(
            "create clusterrolebinding {role} --clusterrole {role} --serviceaccount default:{role}"
        ),
    ] {
        cluster.kubectl.run(&command).expect_success();
    }
    let user = cluster.kubectl_with(&cluster.token(&format!("default/{role}"), None));
    wait_until("the role to apply", || user.run("auth can-i list nodes").code == Some(0));
    user
}

fn spawn(cluster: &Cluster, user: &Kubectl, arguments: &str) -> Process {
    cluster.sandbox.spawn(&mut user.drainguard(&format!("drain {arguments}")))
}

fn run(cluster: &Cluster, user: &Kubectl, arguments: &str) -> Output {
    cluster.sandbox.run(&mut user.drainguard(&format!("drain {arguments}")))
}

/// A roll may take longer than any one step of a test.
fn wait_for_the_end(roll: &mut Process) {
    eventually_within(Duration::from_secs(360), "the roll to end", || {
        if roll.is_running() { Err(roll.tail()) } else { Ok(()) }
    });
}

fn finish(mut roll: Process) -> String {
    wait_for_the_end(&mut roll);
    roll.wait_for_success()
}

pub fn events(output: &str, kind: &str) -> Vec<Value> {
    let lines = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["event"] == kind).collect()
}

/// What a roll may leave on a node: its cordon, its taint, its labels and its annotations.
pub fn traces(cluster: &Cluster) -> Vec<String> {
    let of_node = |node: &Value| {
        let (metadata, name) = (&node["metadata"], text(&node["metadata"]["name"]));
        let maps = ["annotations", "labels"].map(|it| metadata[it].as_object());
        let keys = maps.into_iter().flatten().flatten().map(|(key, _)| key.as_str());
        let keys = keys.chain(items(&node["spec"]["taints"]).iter().map(|it| text(&it["key"])));
        let owners = ["drainguard", "autoscaler", "karpenter", "load-balancers"];
        let keys = keys.filter(|key| owners.iter().any(|owner| key.contains(owner)));
        let keys = keys.filter(|key| !key.ends_with("/revisions") && !key.ends_with("/done-at"));
        let cordon = (node["spec"]["unschedulable"] == true).then_some("cordoned");
        cordon.into_iter().chain(keys).map(|trace| format!("{name} {trace}")).collect::<Vec<_>>()
    };
    cluster.api.list("/api/v1/nodes").iter().flat_map(of_node).collect()
}

#[track_caller]
fn assert_ends(output: &Output, code: i32, needles: &[&str]) {
    let said = format!("{}{}", output.stdout, output.stderr);
    assert!(output.code == Some(code) && needles.iter().all(|it| said.contains(it)), "{output:?}");
}
