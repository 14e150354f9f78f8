//! `drainguard drain` goes on with a roll that release 0.2.0 left unfinished, at whatever stage.

use std::fs;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::read;
use crate::drain_command::{events, traces};
use crate::harness::fixtures::{node, pod};
use crate::harness::{
    Cluster, ClusterOptions, Machines, Process, eventually, id_of, node_path, text,
};

/// Each has a pod of its own name.
const OCCUPIED: [&str; 5] = ["queued", "moving", "done", "joined", "delete-queued"];

#[test]
fn each_node_is_taken_on_from_its_stage() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    restore_nodes(&cluster);
    for node in OCCUPIED {
        cluster.create(&pod(&format!("shop/{node}"), node, &json!({})));
    }
    cluster.wait_for_ready("shop/*", OCCUPIED.len());

    let machines = Machines::start(&cluster, Duration::ZERO);
    let mut roll = go_on(&cluster, "reboot", "--reboot", &machines.command());
    for node in ["executing-down", "executed"] {
        let is_awaited =
            |it: &Value| it["node"] == node && text(&it["message"]).contains("boot ID");
        eventually(&format!("the roll to wait for {node}"), || {
            let output = roll.output();
            events(&output, "waiting").iter().any(is_awaited).then_some(()).ok_or(output)
        });
        let booted = json!({"status": {"nodeInfo": {"bootID": "new"}}});
        cluster.api.patch(&format!("{}/status", node_path(node)), &booted);
        cluster.set_node_ready(node, true);
    }
    assert_eq!(roll.wait().code(), Some(1));
    assert!(roll.output().contains("executing: its step was begun"), "{}", roll.output());
    go_on(&cluster, "reboot", "--reboot --rerun-step", &machines.command()).wait_for_success();
    assert_eq!(commands_run(&cluster, "reboot"), ["executing", "moving", "queued"]);

    go_on(&cluster, "delete", "--delete", "true").wait_for_success();
    assert_eq!(commands_run(&cluster, "delete"), ["delete-queued"]);
    for node in ["delete-queued", "delete-executed"] {
        assert_eq!(cluster.api.find(&node_path(node)), None);
    }

    go_on(&cluster, "closing", "", "true").wait_for_success();
    assert_eq!(commands_run(&cluster, "closing"), [""; 0]);

    assert_eq!(machines.log().killed, [""; 0]);
    assert_eq!(Vec::from_iter(cluster.pods("*").iter().map(id_of)), ["shop/done", "shop/joined"]);
    let left = [
        "closing cordoned",
        "closing-done cordoned",
        "executed cordoned",
        "executed drainguard.dev/intent",
    ];
    assert_eq!(traces(&cluster), left);
}

fn restore_nodes(cluster: &Cluster) {
    // Long enough for the holder to count as gone, and too short for the roll to count as abandoned.
    let written = (Timestamp::now() - SignedDuration::from_hours(1)).to_string();
    let yaml = read("stored/0.2.0/nodes").replace("$AN_HOUR_AGO", &written);
    for stored in serde_saphyr::from_multiple::<Value>(&yaml).expect("YAML") {
        let name = text(&stored["metadata"]["name"]);
        cluster.api.create(&node(name));
        cluster.api.patch(&node_path(name), &stored);
        cluster.api.patch(&format!("{}/status", node_path(name)), &stored);
    }
}

fn go_on(cluster: &Cluster, roll: &str, finish: &str, command: &str) -> Process {
    let exec = format!(r#"--exec 'echo "$NODE" >>{roll}.log; {command}'"#);
    let flags = "--max-parallel 9 --force --accept-downtime --yes -o json";
    let arguments = format!("drain -l roll={roll} {finish} {exec} {flags}");
    cluster.sandbox.spawn(&mut cluster.kubectl.drainguard(&arguments))
}

/// The nodes for which the roll ran its command, sorted.
fn commands_run(cluster: &Cluster, roll: &str) -> Vec<String> {
    let log = fs::read_to_string(cluster.sandbox.folder().join(format!("{roll}.log")));
    let mut nodes: Vec<String> = log.unwrap_or_default().lines().map(str::to_owned).collect();
    nodes.sort();
    nodes
}
