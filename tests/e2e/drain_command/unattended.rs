//! Revisions, conditions, windows and soaks, and what is found wrong with a Job at once.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{ALL, assert_ends, events, run, spawn, traces, user};
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, Kubectl, Machines, PROJECT, node_path, text, wait_until,
};

fn three_nodes() -> (Cluster, Kubectl, Machines) {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, Duration::ZERO));
    (cluster, sre, machines)
}

#[test]
fn each_window_goes_on_where_the_last_closed_and_a_revision_is_done_once() {
    let (cluster, sre, machines) = three_nodes();
    let guard = Drainguard::start(&cluster);
    let exports = |line: &str| {
        let metrics = guard.replicas[0].ops_get("/metrics").expect("metrics").body;
        text(&metrics).lines().any(|it| it.starts_with("drainguard_roll_") && it.ends_with(line))
    };
    let roll = |flags: &str| {
        run(
            &cluster,
            &sre,
            &format!("{ALL} --reboot --yes --exec '{}' {flags}", machines.command()),
        )
    };

    // The name changes every second, but is fixed when the roll begins.
    let began = Instant::now();
    assert_ends(
        &roll("--revision at-%s --window 8s --soak 9s"),
        0,
        &["1 of 3 nodes", "Paused", "its soak"],
    );
    assert!(began.elapsed() >= Duration::from_secs(9));
    assert_eq!((machines.log().rebooted.len(), traces(&cluster)), (1, Vec::new()));
    assert!(cluster.drainguard("status").stdout.contains("paused, 1 of 3 nodes done"));
    wait_until("the metrics to show it", || exports(r#"state="due"} 2"#));

    // A paused roll keeps nobody from its nodes.
    run(&cluster, &sre, "node-3 --yes").expect_success();
    cluster.uncordon("node-3");
    let report =
        events(&roll("--revision at-%s -o json").expect_success().stdout, "report").remove(0);
    assert!(report["succeeded"] == true && report["paused"] == false, "{report}");
    assert_eq!(machines.log().rebooted, ["node-1", "node-2", "node-3"]);
    let revisions = |node| {
        cluster.api.get(&node_path(node))["metadata"]["annotations"]["drainguard.dev/revisions"]
            .take()
    };
    let first = revisions("node-1");
    assert_eq!(first, revisions("node-3"));

    // Another schedule's revision does not make the nodes due again, and a new node is due.
    assert_ends(&roll("--revision other"), 0, &["3 of 3 nodes"]);
    assert_ends(&roll(&format!("--revision {first}")), 0, &["No node is due"]);
    cluster.add_nodes(&["node-4"]);
    assert_ends(&roll("--revision other"), 0, &["1 of 1 nodes"]);
    assert_ends(&roll("--revision a,b"), 2, &["1 to 63 letters"]);

    assert_ends(&run(&cluster, &sre, "node-1 --yes --exec false"), 1, &["the command failed"]);
    let seen = cluster.kubectl.run("get events --field-selector involvedObject.kind=Node").stdout;
    assert!(
        ["RollStarted", "RollDone", "RollPaused", "RollFailed"].iter().all(|it| seen.contains(it)),
        "{seen}"
    );
    wait_until("the metrics to show the failure", || {
        let metrics = guard.replicas[0].ops_get("/metrics").expect("metrics").body;
        text(&metrics)
            .lines()
            .any(|it| it.starts_with("drainguard_roll_failed") && it.ends_with(" 1"))
    });
}

#[test]
fn a_node_that_is_still_due_after_its_step_is_not_rebooted_again() {
    let (cluster, sre, machines) = three_nodes();
    let set = |node: &str, status: &str| {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let condition =
            json!({"type": "RebootRequired", "status": status, "lastTransitionTime": now});
        let patch = json!({"status": {"conditions": [condition]}});
        cluster.api.patch_strategically(&format!("{}/status", node_path(node)), &patch);
    };
    let roll =
        format!("{ALL} --reboot --condition RebootRequired --yes --exec '{}'", machines.command());
    assert_ends(&run(&cluster, &sre, &roll), 2, &["Is its detector running?"]);
    set("node-3", "False");
    assert_ends(&run(&cluster, &sre, &roll), 0, &["No node is due"]);

    ["node-1", "node-2"].iter().for_each(|node| set(node, "True"));
    // The first run needs the time to reach its step.
    for timeout in ["8s", "1s"] {
        let stopped = run(&cluster, &sre, &format!("{roll} --timeout {timeout}"));
        assert_ends(&stopped, 1, &["still due"]);
        assert_eq!(machines.log().rebooted, ["node-1"]);
    }
    set("node-1", "False");
    let mut cured = spawn(&cluster, &sre, &roll);
    cured.wait_for_line("node-2: drained");
    set("node-2", "False");
    cured.wait_for_success();

    // Its detector has started again, and has found the same cause.
    set("node-2", "True");
    assert_ends(
        &run(&cluster, &sre, &roll),
        1,
        &["node-2 still has the condition", "--rerun-step"],
    );
    let mut again = spawn(&cluster, &sre, &format!("{roll} --rerun-step"));
    again.wait_for_line("node-2: drained");
    set("node-2", "False");
    again.wait_for_success();
    assert_eq!(machines.log().rebooted, ["node-1", "node-2", "node-2"]);
}

#[test]
fn a_bad_template_is_refused_before_anything_is_changed() {
    let (cluster, sre, _machines) = three_nodes();
    let good = std::fs::read_to_string(format!("{PROJECT}/manifests/rolls/jobs/upgrade.yaml"))
        .expect("the template");
    let refuses = |user: &Kubectl, template: &str, needle: &str| {
        cluster.sandbox.write("job.yaml", template);
        assert_ends(&run(&cluster, user, "node-1 --reboot --yes --job job.yaml"), 2, &[needle]);
    };
    refuses(&sre, &good, "--job needs the right to create jobs.batch");
    refuses(&cluster.kubectl, "kind: Pod", "it is no Job");
    refuses(&cluster.kubectl, &good.replace("hostPID", "hostPid"), "hostPid");
    refuses(&cluster.kubectl, &good.replace("mountPath: /boot-id, ", ""), "mountPath");
    cluster
        .kubectl
        .run("label namespace default pod-security.kubernetes.io/enforce=baseline")
        .expect_success();
    // As an editor on Windows saves it.
    refuses(
        &cluster.kubectl,
        &format!("\u{feff}---\n{good}").replace('\n', "\r\n"),
        "violates PodSecurity",
    );
    assert_eq!(traces(&cluster), [""; 0]);
}
