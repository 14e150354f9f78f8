//! Follows docs/getting-started.md, with its own commands.

use serde_json::json;

use crate::harness::fixtures::{Patroni, pod};
use crate::harness::{
    Cluster, Drainguard, Output, Verdict, eventually, manual, suggested_commands,
};

/// Runs the first block under a heading.
fn step(cluster: &Cluster, heading: &str) -> Output {
    let block = &manual::blocks("docs/getting-started.md", heading)[0];
    cluster.kubectl.paste(&format!("set -e; PATH=$PWD/bin:$PATH\n{block}"))
}

#[track_caller]
fn step_shows(cluster: &Cluster, heading: &str, needles: &[&str]) {
    eventually(heading, || {
        let output = step(cluster, heading);
        needles
            .iter()
            .all(|needle| output.stdout.contains(needle))
            .then_some(())
            .ok_or(format!("{output:?}"))
    });
}

#[test]
fn preview_warn_teach_enforce_and_explain() {
    let cluster = Cluster::start();
    cluster.install_cli();
    manual::copy_from_checkout(&["manifests"], cluster.sandbox.folder());
    cluster.add_nodes(&["node-1"]);
    let postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.add_nodes(&["node-2", "node-3"]);
    cluster.create(&pod(
        "shop/ledger-0",
        "node-3",
        &json!({"app": "ledger", "cluster": "main", "role": "leader"}),
    ));
    cluster.wait_for_ready("shop/ledger-0", 1);
    cluster.cordon("node-3");

    let preview = step(&cluster, "See what it would say");
    assert!(
        preview.code == Some(1) && preview.stdout.contains("primary/SolePrimary: db/pg-0"),
        "{preview:?}"
    );
    assert!(!preview.stdout.contains("ledger group"));

    step(&cluster, "Start in Warn mode").expect_success();
    let guard = Drainguard::start(&cluster);
    step_shows(
        &cluster,
        "Confirm that it answers",
        &["reached by the API server", "Mode:         Warn", "Postgres cluster \"pg\""],
    );
    assert!(
        cluster.kubectl.drain("node-1").wait_for_success().contains("Warning: primary/SolePrimary")
    );
    postgres.wait_until_whole(&cluster);
    step_shows(&cluster, "Read what it would have stopped", &["primary/SolePrimary", "WouldDeny"]);

    step(&cluster, "Teach it your own database").expect_success();
    step(&cluster, "Enforce").expect_success();
    cluster.expect_eviction("shop/ledger-0", Verdict::Denied(&["primary/SolePrimary"]));

    let mut upgrade = cluster.kubectl.spawn("drain node-3 --force");
    let denial = upgrade.wait_for_line("denied the request");
    step_shows(
        &cluster,
        "Ask why the upgrade stalled",
        &["shop/ledger-0", "node-3", "Blocked", "is the only member of ledger group"],
    );
    assert!(suggested_commands(&denial)[0].starts_with("drainguard allow pod -n shop ledger-0"));

    step(&cluster, "Let it go").expect_success();
    upgrade.wait_for_success();
    step_shows(&cluster, "Ask why the upgrade stalled", &["Overridden", "Allowed", "CHG-1234"]);
    let csv = cluster.drainguard("audit -n shop --reason primary -o csv").expect_success().stdout;
    assert_eq!(csv.lines().count(), 2, "{csv}");
    drop(guard);
}
