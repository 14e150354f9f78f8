//! What hangs a drain without drainguard's doing: budgets, and pods that do not finish terminating.

use serde_json::{Value, json};

use super::pool::{Degraded, Pool, assert_says, expect_count, message_of, scene, side_by_side};
use super::{BUDGET, DOWNTIME, STUCK};
use crate::faults::minimal::metric;
use crate::harness::fixtures::{App, budget, pod};
use crate::harness::{
    Cluster, Scene, Verdict, eventually, items, path_of, pod_path, split_id, text, wait_until,
};

const WAIT: &str = "Waiting helps";
const ACT: &str = "Waiting will not help";

#[test]
fn a_stall_is_explained_before_while_and_after_it_happens() {
    let scene = scene(2);
    scene.drainguard("status").expect_success();
    a_frozen_budget(&scene);
    a_finalizer_that_nobody_removes(&scene);
    a_week_of_grace(&scene);
}

#[test]
fn the_advice_on_a_budget_fits_its_cause() {
    side_by_side(
        &scene(1),
        &[
            too_few_replicas,
            a_sibling_that_is_starting,
            a_sibling_that_cannot_be_placed,
            a_quorum_whose_missing_member_cannot_be_placed,
            two_budgets,
            a_budget_that_fails_to_sync,
            four_budgets_among_many_warnings,
        ],
    );
}

fn a_frozen_budget(scene: &Scene) {
    let pool = Pool::new(scene, "frozen", 1);
    let app = App::deployment("frozen/invoices", 1).max_unavailable(0);
    let pod = &pool.run(app.clone())[0];
    pool.add_node(2);
    let findings = pool.expect_check(pod, "blocked");
    let advice = message_of(&findings, BUDGET);
    assert_says(advice, &["frozen/invoices", "maxUnavailable", ACT]);
    assert!(!advice.contains("add a replica"), "{advice}");

    let mut drain = pool.kubectl.drain("frozen-1");
    let refusal = drain.wait_for_line("error when evicting");
    assert!(!refusal.contains("denied the request"), "the API server refuses: {refusal}");
    let output = drain.output();
    let (cordon, _) = output.split_once("evicting pod").expect("an eviction");
    assert_says(cordon, &[BUDGET, pod]);
    expect_stall(scene, "frozen-1", pod, BUDGET);

    let path = app.budget_path().expect("a budget");
    pool.api.patch(&path, &json!({"spec": {"maxUnavailable": 1}}));
    drain.wait_for_success();
    expect_end(scene, pod, BUDGET);
    pool.expect_record(pod, &json!({"reason": DOWNTIME}));
    let timeline = pool.drainguard("audit --timeline").expect_success().stdout;
    assert_in_order(&timeline, &["frozen-1", BUDGET, DOWNTIME]);
}

fn a_finalizer_that_nobody_removes(scene: &Scene) {
    let pool = Pool::new(scene, "stuck", 2);
    let pod = &pool.run(App::deployment("stuck/exporter", 3))[0];
    let (node, path) = (pool.node_of(pod), pod_path(pod));
    pool.api.patch(&path, &json!({"metadata": {"finalizers": ["example.com/flush"]}}));

    // Its eviction passes, and no request follows.
    let mut drain = pool.kubectl.drain(&node);
    let record = expect_stall(scene, &node, pod, STUCK);
    assert_says(text(&record["message"]), &["example.com/flush"]);
    assert_says(message_of(&pool.expect_check(pod, "blocked"), STUCK), &["example.com/flush"]);
    drain.assert_running();

    pool.api.patch(&path, &json!({"metadata": {"finalizers": null}}));
    drain.wait_for_success();
    expect_end(scene, pod, STUCK);
    let timeline = pool.drainguard("audit --timeline").expect_success().stdout;
    assert_in_order(&timeline, &["frozen-1", BUDGET, &node, STUCK]);
    let one_node = pool.drainguard(&format!("audit --timeline --node {node}")).stdout;
    assert!(one_node.contains(STUCK) && !one_node.contains(BUDGET), "{one_node}");
}

fn a_week_of_grace(scene: &Scene) {
    let pool = Pool::new(scene, "slow", 3);
    let app = App::deployment("slow/transcoder", 3).apart();
    let pod = &pool.run(app.pod_spec("terminationGracePeriodSeconds", json!(7 * 86_400)))[0];
    let node = pool.node_of(pod);
    pool.kubelet.hold_terminating(pod);
    let mut drain = pool.kubectl.drain(&node);
    wait_until("the pod to be terminating", || pool.living_uid(pod).is_none());

    assert_says(message_of(&pool.expect_check(pod, "waits"), STUCK), &[pod, "6d"]);
    assert_eq!(draining(scene, &node, pod, STUCK), ("waits".to_owned(), Some(0)));

    pool.kubelet.release(pod);
    drain.wait_for_success();
}

/// Waits until a stall shows in a record, an Event, the metrics and `status`. Returns the record.
#[track_caller]
fn expect_stall(scene: &Scene, node: &str, pod: &str, reason: &str) -> Value {
    let fields =
        json!({"reason": reason, "decision": "Warned", "outcome": "Blocked", "node": node});
    let record = scene.expect_record(pod, &fields);
    scene.expect_event(pod, reason);
    expect_count(scene, "drainguard_stalls_total", reason, 1);
    wait_until("the blocked drain to have an age", || oldest_blocked(scene) > 0.0);
    assert_eq!(draining(scene, node, pod, reason), ("blocked".to_owned(), Some(1)));
    assert_says(&scene.drainguard("status").stdout, &[node, pod, reason]);
    record
}

#[track_caller]
fn expect_end(scene: &Scene, pod: &str, reason: &str) {
    eventually("the stall's record to end", || {
        let record = scene.expect_record(pod, &json!({"reason": reason}));
        (record["outcome"] != "Blocked").then_some(()).ok_or_else(|| record.to_string())
    });
    wait_until("no drain to be blocked", || oldest_blocked(scene) == 0.0);
    scene.drainguard("status").expect_success();
}

fn oldest_blocked(scene: &Scene) -> f64 {
    let replicas = scene.guard.replicas.iter();
    replicas.map(|it| metric(it, "drainguard_oldest_blocked_drain_seconds ")).fold(0.0, f64::max)
}

/// Waits until `status` says that the pod holds the node. Returns its verdict and the exit code.
#[track_caller]
fn draining(cluster: &Cluster, node: &str, pod: &str, reason: &str) -> (String, Option<i32>) {
    eventually(&format!("status to say that {pod} holds {node}"), || {
        let output = cluster.drainguard("status -o json");
        let status = output.json();
        let is_it = |hold: &Value| hold["name"] == split_id(pod).1 && hold["reason"] == reason;
        let mut nodes = items(&status["draining"]).iter();
        let found = nodes.find(|it| it["name"] == node && items(&it["holds"]).iter().any(is_it));
        let found = found.ok_or_else(|| status["draining"].to_string())?;
        Ok((text(&found["verdict"]).to_owned(), output.code))
    })
}

#[track_caller]
fn assert_in_order(output: &str, needles: &[&str]) {
    needles.iter().fold(output, |rest, needle| {
        rest.split_once(needle).unwrap_or_else(|| panic!("no {needle:?} in turn in:\n{output}")).1
    });
}

/// Waits until `check` gives this verdict, and both it and the eviction's warning say these things.
#[track_caller]
fn expect_advice(pool: &Pool, pod: &str, verdict: &str, needles: &[&str]) {
    eventually(&format!("the eviction of {pod} to warn of {needles:?}"), || {
        let reply = pool.api.evict_dry_run(pod);
        let says_all = |warning: &str| needles.iter().all(|needle| warning.contains(needle));
        let is_explained = !reply.is_success() && reply.warning(BUDGET).is_some_and(says_all);
        is_explained.then_some(()).ok_or_else(|| format!("{reply:?}"))
    });
    assert_says(message_of(&pool.expect_check(pod, verdict), BUDGET), needles);
}

fn too_few_replicas(cluster: &Cluster) {
    let pool = Pool::new(cluster, "few", 2);
    let app = App::deployment("few/web", 1);
    let pod = &pool.run(app.clone())[0];
    pool.add_budget(&budget("few/web", &app.selector(), 1));
    expect_advice(&pool, pod, "blocked", &[ACT, "replica"]);

    pool.kubectl.run("scale deployment -n few web --replicas 2").expect_success();
    pool.expect_eviction(pod, Verdict::Untouched);
}

fn a_sibling_that_is_starting(cluster: &Cluster) {
    let pool = Pool::new(cluster, "starting", 3);
    let app = App::deployment("starting/web", 2).max_unavailable(1);
    let Degraded { up, down, .. } = pool.run_degraded(app);
    expect_advice(&pool, &up, "waits", &[WAIT]);

    pool.kubelet.release(&down);
    pool.evict_in_the_end(&up);
}

fn a_sibling_that_cannot_be_placed(cluster: &Cluster) {
    let pool = Pool::new(cluster, "cramped", 2);
    let app = pool.confine(App::deployment("cramped/web", 3).apart().max_unavailable(1));
    app.create(cluster);
    let pod = &pool.wait_for_ready(&app.pods(), 2)[0];
    expect_advice(&pool, pod, "blocked", &[ACT, "node"]);

    pool.add_node(3);
    pool.evict_in_the_end(pod);
}

fn a_quorum_whose_missing_member_cannot_be_placed(cluster: &Cluster) {
    let pool = Pool::new(cluster, "voters", 2);
    let app = pool.confine(App::stateful_set("voters/voter", 3).apart());
    let profile =
        json!({"name": "voter", "rule": "quorum", "selector": {"matchLabels": app.selector()}});
    pool.set_policy(&json!({"profiles": [profile]}));
    app.create(cluster);
    wait_until("a third member", || pool.pods(&app.pods()).len() == 3);

    let findings = pool.expect_check("voters/voter-0", "blocked");
    assert_says(message_of(&findings, "quorum/QuorumAtRisk"), &[ACT]);

    pool.add_node(3);
    pool.wait_for_ready(&app.pods(), 3);
    pool.evict_in_the_end("voters/voter-0");
}

fn two_budgets(cluster: &Cluster) {
    let pool = Pool::new(cluster, "twice", 2);
    let app = App::deployment("twice/web", 3).max_unavailable(1);
    let pod = &pool.run(app.clone())[0];
    pool.add_budget(&budget("twice/leftover", &app.selector(), 1));
    expect_advice(&pool, pod, "blocked", &[ACT, "leftover"]);

    pool.kubectl.run("delete pdb -n twice leftover").expect_success();
    pool.evict_in_the_end(pod);
}

fn a_budget_that_fails_to_sync(cluster: &Cluster) {
    let pool = Pool::new(cluster, "unscaled", 2);
    let labels = json!({"app": "worker"});
    for (id, node) in [("unscaled/worker-1", "unscaled-1"), ("unscaled/worker-2", "unscaled-2")] {
        let mut worker = pod(id, node, &labels);
        worker["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "example.com/v1", "kind": "Pipeline", "name": "clicks",
            "uid": "00000000-0000-4000-8000-000000000001", "controller": true,
        }]);
        pool.create(&worker);
    }
    pool.wait_for_ready("unscaled/*", 2);
    let mut by_share = budget("unscaled/workers", &labels, 0);
    by_share["spec"] = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels}});
    pool.create(&by_share);
    expect_advice(&pool, "unscaled/worker-1", "blocked", &[ACT, "failed to sync", "Pipeline"]);

    // A whole number of pods needs no scale.
    let by_count = json!({"spec": {"maxUnavailable": null, "minAvailable": 1}});
    pool.api.patch(&path_of(&by_share), &by_count);
    pool.evict_in_the_end("unscaled/worker-1");
}

fn four_budgets_among_many_warnings(cluster: &Cluster) {
    let pool = Pool::new(cluster, "crowded", 1);
    let many = (0..31).map(|number| App::deployment(&format!("crowded/app{number:02}"), 2));
    let held = (0..4).map(|number| App::deployment(&format!("crowded/held{number}"), 1));
    let apps = many.chain(held.map(|app| app.max_unavailable(0)));
    let apps: Vec<App> = apps.map(|app| pool.confine(app)).collect();
    apps.iter().for_each(|app| app.create(cluster));
    pool.wait_for_ready("crowded/*", 66);
    apps[31..].iter().for_each(|app| drop(app.wait_until_whole(cluster)));

    let report = pool.drainguard("check crowded-1").expect_failure().stdout;
    let cordon = pool.kubectl.run("cordon crowded-1").expect_success().stderr;

    assert!(report.lines().count() < 25, "like findings are not folded:\n{report}");
    assert_says(&report, &["No node can take, too: crowded/app01", "and 20 more"]);
    for output in [report, cordon] {
        let (worst, _) = output.split_once("crowded/app").expect("the lesser findings");
        assert_says(worst, &[BUDGET, "held0", "held1", "held2", "held3"]);
    }
}
