//! What stops a roll, and how it goes on.

use std::time::Duration;

use serde_json::json;

use super::{ALL, REBOOT_TIME, assert_ends, run, spawn, traces, user};
use crate::harness::fixtures::App;
use crate::harness::{
    Cluster, ClusterOptions, Machines, Outages, Port, Signal, node_path, path_of, wait_until,
};

#[test]
fn a_failure_starts_no_further_node_and_the_same_command_goes_on() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let web = App::deployment("shop/web", 2).apart();
    let pods = web.start(&cluster);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let outages = Outages::watch(&cluster, std::slice::from_ref(&web));

    assert_ends(&run(&cluster, &sre, "node-1"), 2, &["Add --yes"]);
    assert_ends(&run(&cluster, &sre, "node-9 --yes"), 2, &["there is no node"]);
    let reader = user(&cluster, "drainguard-check");
    assert_ends(
        &run(&cluster, &reader, "node-1 --yes"),
        2,
        &["patch nodes", "create pods/eviction"],
    );
    assert_ends(
        &run(&cluster, &reader, &format!("{ALL} --reboot --dry-run")),
        0,
        &["reboot 3 nodes"],
    );
    assert_eq!(traces(&cluster), [""; 0]);

    // A successor that never turns Ready.
    let nodes = [&pods[0], &pods[1]].map(|pod| cluster.node_of(pod)).join(" ");
    cluster.kubelet.delay_ready(&web.pods(), Duration::from_secs(3600));
    let roll = format!("{nodes} --reboot --exec '{}' --yes", machines.command());
    let stopped = run(&cluster, &sre, &format!("{roll} --timeout 15s"));
    assert_ends(&stopped, 1, &["the timeout passed", "web", "not-started", "To go on, run: "]);
    assert_eq!(machines.log().rebooted.len(), 1);
    cluster.kubelet.delay_ready(&web.pods(), Duration::ZERO);
    assert_ends(
        &run(&cluster, &sre, &roll),
        0,
        &["Done by an earlier run", "No workload was down"],
    );
    assert_eq!((machines.log().rebooted.len(), traces(&cluster)), (2, Vec::new()));

    // A command that fails, and then a node that does not return, under someone else's cordon.
    cluster.add_nodes(&["node-4"]);
    cluster.cordon("node-4");
    cluster.api.annotate(&node_path("node-4"), "drainguard.dev/intent", Some("reboot"));
    let both = "node-4 node-1 --reboot --yes --exec";
    let failed = run(&cluster, &sre, &format!("{both} 'echo \"on $NODE\"; exit 3'"));
    assert_ends(&failed, 1, &["the command failed: exit status: 3", "on node-", "not-started"]);
    let mut waiting = spawn(&cluster, &sre, &format!("{both} true"));
    let line = waiting.wait_for_line("new boot ID");
    waiting.signal(Signal::Terminate);
    assert_eq!(waiting.wait().code(), Some(1), "{}", waiting.output());
    let node = if line.contains("node-4") { "node-4" } else { "node-1" };
    let booted = json!({"status": {"nodeInfo": {"bootID": "by hand"}}});
    cluster.api.patch(&format!("{}/status", node_path(node)), &booted);
    run(&cluster, &sre, &format!("{both} '{}'", machines.command())).expect_success();

    assert_eq!(machines.log().rebooted.len(), 3);
    assert_eq!(traces(&cluster), ["node-4 cordoned", "node-4 drainguard.dev/intent"]);
    assert!(outages.so_far().is_empty(), "{:?}", outages.so_far());
}

#[test]
fn a_node_that_was_opened_again_is_emptied_again_and_a_roll_can_be_given_up() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let roll = "node-1 --reboot --yes --exec";
    assert_ends(&run(&cluster, &sre, &format!("{roll} false")), 1, &["the command failed"]);
    assert_ends(&run(&cluster, &sre, "node-1 --reboot --yes"), 1, &["has a step", "--abort"]);
    assert_ends(&run(&cluster, &sre, "node-1 --reboot --dry-run"), 0, &["with the roll's --exec"]);
    cluster.uncordon("node-1");
    let pods = App::deployment("shop/web", 2).preferring(["node-1", "node-2"]).start(&cluster);
    assert!(pods.iter().any(|pod| cluster.node_of(pod) == "node-1"));
    run(&cluster, &sre, &format!("{roll} '{}'", machines.command())).expect_success();
    let log = machines.log();
    assert!(log.rebooted == ["node-1"] && log.killed.is_empty(), "{log:?}");

    cluster.add_nodes(&["node-4", "node-5"]);
    let failed = run(&cluster, &sre, "node-4 node-5 --delete --yes --exec false");
    let give_up = failed.stdout.split("instead, run: ").nth(1).expect("a command");
    assert_eq!(traces(&cluster).iter().filter(|it| it.ends_with("cordoned")).count(), 2);
    cluster.kubectl.paste(give_up.trim()).expect_success();
    assert_eq!(traces(&cluster), [""; 0]);

    // An autoscaler removes a node whose turn has not come.
    let step = format!("until [ -e gone ]; do sleep 0.1; done; {}", machines.command());
    let roll = format!("node-4 node-5 --reboot --yes --exec '{step}'");
    let mut roll = spawn(&cluster, &sre, &roll);
    roll.wait_for_line("node-4: drained");
    cluster.kubectl.run("delete node node-5").expect_success();
    cluster.sandbox.write("gone", "");
    assert!(roll.wait_for_success().contains("2 of 2 nodes done"));
    assert_eq!(machines.log().rebooted, ["node-1", "node-4"]);
}

#[test]
fn a_step_whose_end_is_not_known_runs_again_only_when_a_person_says_so() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    let sre = user(&cluster, "drainguard-drain");
    let roll =
        "node-1 --yes --exec 'echo >>steps; echo stepping; until [ -e over ]; do sleep 0.1; done'";
    let steps = || std::fs::read(cluster.sandbox.folder().join("steps")).expect("a step").len();

    for (signal, flag, count) in [(Signal::Kill, "", 1), (Signal::Hangup, "--rerun-step", 2)] {
        let mut first = spawn(&cluster, &sre, &format!("{roll} {flag}"));
        first.wait_for_line("stepping");
        first.signal(signal);
        assert!(!first.wait().success());
        assert_ends(&run(&cluster, &sre, roll), 1, &["go on with --rerun-step"]);
        assert_eq!(steps(), count);
    }
    cluster.sandbox.write("over", "");
    run(&cluster, &sre, &format!("{roll} --rerun-step")).expect_success();
    assert_eq!(steps(), 3);
}

#[test]
fn a_deletion_that_fails_once_is_asked_for_again() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    // Nothing listens there, so the API server answers with a 500.
    let port = Port::reserve();
    let broken = cluster.api.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "broken"},
        "webhooks": [{
            "name": "broken.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": format!("https://127.0.0.1:{}", port.number())},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["nodes"]}],
        }],
    }));
    let is_broken = || cluster.kubectl.run("delete node node-1 --dry-run=server").code != Some(0);
    wait_until("the webhook to be called", is_broken);
    let mut roll = spawn(&cluster, &user(&cluster, "drainguard-drain"), "node-1 --delete --yes");
    roll.wait_for_line("broken.example.com");
    cluster.api.delete(&path_of(&broken));
    roll.wait_for_success();
    assert_eq!(cluster.api.find(&node_path("node-1")), None);
}
