//! Asking for more, or for less, than the defaults. Each case sets the policy, so they run in turn.

use serde_json::{Value, json};

use super::pool::{Degraded, Pool, assert_says, expect_count, message_of, scene};
use super::{BUDGET, DOWNTIME, LAST_REPLICA, MAJORITY_AT_RISK, NOT_READY, PROTECT};
use crate::harness::fixtures::{App, Rook};
use crate::harness::{Availability, Cluster, Scene, Verdict, items, manual, suggested_commands};

const SURGE: &str = "replacement/SurgeInProgress";

#[test]
fn downtime_can_be_enforced_and_then_avoided_by_a_surge() {
    let scene = scene(1);
    let pool = Pool::new(&scene, "shop", 2);
    let single = App::deployment("shop/single", 1);
    let plain = &pool.run(single.clone())[0];
    the_strict_label_enforces_it_for_one_workload(&scene);

    // A switch that shows when each policy has arrived.
    let canary = Pool::new(&scene, "canary", 3).run_degraded(App::deployment("canary/web", 2)).up;
    let lax = json!({"rules": [LAST_REPLICA], "mode": "Warn"});
    let broad = [json!({"rules": ["availability"], "mode": "Enforce"}), json!({"mode": "Enforce"})];
    scene.expect_eviction(&canary, Verdict::Denied(&[LAST_REPLICA]));
    scene.set_policy(&json!({"exceptions": [lax, broad[0], broad[1]]}));
    scene.expect_eviction(&canary, Verdict::Warned(&[LAST_REPLICA]));
    scene.expect_eviction(plain, Verdict::Warned(&[DOWNTIME]));

    let exceptions = json!([{"rules": [DOWNTIME], "mode": "Enforce"}]);
    scene.set_policy(&json!({"exceptions": exceptions}));
    scene.expect_eviction(plain, Verdict::Denied(&[DOWNTIME]));
    pool.expect_check(plain, "blocked");

    scene.grant_handover();
    scene.set_policy(&json!({"exceptions": exceptions, "handover": ["Surge"]}));
    let (node, serving) = (pool.node_of(plain), Availability::watch(&scene, &single.pods()));
    scene.cordon(&node);
    scene.expect_eviction(plain, Verdict::Denied(&[SURGE]));
    pool.expect_check(plain, "waits");
    scene.kubectl.drain(&node).wait_for_success();
    assert_eq!(serving.lowest(), 1);
    scene.expect_record(plain, &json!({"reason": SURGE, "outcome": "HandedOver"}));
    assert!(scene.records_of(plain).iter().all(|record| record["reason"] != DOWNTIME));

    a_sole_critical_replica_is_surged_unasked(&scene);
}

#[test]
fn the_delays_can_be_previewed_in_warn_mode_or_switched_off() {
    let scene = scene(1);
    let pool = Pool::new(&scene, "shop", 4);
    let web = pool.run_degraded(App::deployment("shop/web", 2));
    let dns = pool.run_degraded(App::dns(2).cluster_critical());
    pool.run(App::stateful_set("shop/queue", 3));
    pool.kubelet.hold_unready("shop/queue-2");
    let guarded = pool.run_degraded(App::deployment("shop/paid", 2).label(PROTECT, "true"));
    let delayed =
        [(&*web.up, LAST_REPLICA), (&dns.up, NOT_READY), ("shop/queue-0", MAJORITY_AT_RISK)];
    for (pod, reason) in delayed {
        scene.expect_eviction(pod, Verdict::Denied(&[reason]));
    }

    let blocks = manual::blocks("docs/install.md", "From 0.1.0");
    let exception =
        blocks.iter().find(|block| block.contains("exceptions:")).expect("the way back");
    scene.sandbox.write("way-back.yaml", exception);
    scene.kubectl.run("apply --validate=false -f way-back.yaml").expect_success();
    for (pod, _) in delayed {
        scene.expect_eviction(pod, Verdict::Allowed);
    }
    scene.expect_eviction(&guarded.up, Verdict::Denied(&[NOT_READY]));
    scene.kubectl.run("delete drainpolicy default").expect_success();

    scene.set_policy(&json!({"mode": "Warn"}));
    scene.expect_eviction(&guarded.up, Verdict::Warned(&[NOT_READY]));
    warn_mode_keeps_the_same_records(&scene);
    check_can_answer_as_if_the_policy_enforced(&scene);
    a_suggested_profile_applies_and_matches(&scene);
}

fn the_strict_label_enforces_it_for_one_workload(cluster: &Cluster) {
    let pool = Pool::new(cluster, "strict", 2);
    let pair = pool.run(App::deployment("strict/pair", 2).label(PROTECT, "strict"));
    pool.expect_eviction(&pair[0], Verdict::Untouched);

    let pod = &pool.run(App::deployment("strict/single", 1).label(PROTECT, "strict"))[0];
    let denial = pool.expect_eviction(pod, Verdict::Denied(&[DOWNTIME]));
    assert_says(denial.message(), &["Waiting will not help"]);
    pool.expect_check(pod, "blocked");

    let commands = suggested_commands(denial.message());
    pool.kubectl.paste(commands.last().expect("a way out")).expect_success();
    pool.evict_in_the_end(pod);
    pool.expect_record(pod, &json!({"reason": DOWNTIME, "decision": "Overridden"}));
}

fn a_sole_critical_replica_is_surged_unasked(cluster: &Cluster) {
    let pool = Pool::new(cluster, "system", 2);
    cluster.set_policy(&json!({"handover": ["Surge"]}));
    let ordinary = &Pool::new(cluster, "plain", 2).run(App::deployment("plain/web", 1))[0];
    pool.cordon(&pool.node_of(ordinary));
    pool.expect_eviction(ordinary, Verdict::Warned(&[DOWNTIME]));

    let app = App::deployment("system/metrics", 1).cluster_critical();
    let pod = &pool.run(app.clone())[0];
    let (node, serving) = (pool.node_of(pod), Availability::watch(cluster, &app.pods()));
    pool.cordon(&node);
    pool.expect_eviction(pod, Verdict::Denied(&[SURGE]));
    pool.kubectl.drain(&node).wait_for_success();
    assert_eq!(serving.lowest(), 1);
}

fn warn_mode_keeps_the_same_records(scene: &Scene) {
    let pool = Pool::new(scene, "trial", 3);
    let Degraded { up, .. } = pool.run_degraded(App::deployment("trial/web", 2));
    let single = &pool.run(App::deployment("trial/single", 1))[0];
    let frozen = &pool.run(App::deployment("trial/frozen", 2).max_unavailable(0))[0];
    pool.expect_eviction(&up, Verdict::Warned(&[LAST_REPLICA]));
    pool.expect_eviction(single, Verdict::Warned(&[DOWNTIME]));
    pool.cordon(&pool.node_of(frozen));

    pool.api.evict(&up).expect_success();
    pool.api.evict(single).expect_success();
    assert_eq!(pool.api.evict(frozen).code, 429);

    pool.expect_record(&up, &json!({"reason": LAST_REPLICA, "decision": "WouldDeny"}));
    // The delay did not happen, so this workload did go down.
    pool.expect_record(&up, &json!({"reason": DOWNTIME, "decision": "Warned"}));
    pool.expect_record(single, &json!({"reason": DOWNTIME, "decision": "Warned"}));
    pool.expect_record(frozen, &json!({"reason": BUDGET, "outcome": "Blocked"}));
    pool.expect_event(single, DOWNTIME);
    pool.expect_event(frozen, BUDGET);
    expect_count(scene, "drainguard_downtime_total", DOWNTIME, 2);
    expect_count(scene, "drainguard_stalls_total", BUDGET, 1);
    assert_eq!(pool.drainguard("status").code, Some(1));
    let timeline = pool.drainguard("audit --timeline").expect_success().stdout;
    assert_says(&timeline, &[&up, single, frozen]);
    pool.uncordon(&pool.node_of(frozen));
}

fn check_can_answer_as_if_the_policy_enforced(cluster: &Cluster) {
    // Two mons have a quorum only while both are up.
    let pool = Pool::new(cluster, "ceph", 3);
    let rook = Rook::start(cluster, &["ceph-1", "ceph-2"]);
    let node = pool.node_of(&rook.mons[0]);
    let reason = "quorum/QuorumAtRisk";
    pool.expect_eviction(&rook.mons[0], Verdict::Warned(&[reason]));

    pool.drainguard(&format!("check {node}")).expect_success();
    let enforced = pool.drainguard(&format!("check {node} --mode Enforce -o json"));

    let report = enforced.json();
    assert_eq!((enforced.code, &report["verdict"]), (Some(1), &json!("blocked")), "{report}");
    assert_says(message_of(items(&report["nodes"][0]["pods"][0]["findings"]), reason), &["mon"]);
}

fn a_suggested_profile_applies_and_matches(cluster: &Cluster) {
    let pool = Pool::new(cluster, "data", 3);
    pool.run(App::stateful_set("data/ledger", 3).local_volumes(&["data-1", "data-2", "data-3"]));
    let in_data = |list: &str| -> Vec<Value> {
        let status = cluster.drainguard("status -o json").json();
        items(&status[list]).iter().filter(|it| it["namespace"] == "data").cloned().collect()
    };
    let unprofiled = in_data("unprofiled");
    assert_eq!((unprofiled.len(), &unprofiled[0]["name"]), (1, &json!("ledger")));

    let suggestion = cluster.drainguard("status --suggest").stdout;
    let suggestion: Value = serde_saphyr::from_str(&suggestion).expect(&suggestion);
    cluster.set_policy(&json!({"profiles": suggestion["profiles"]}));

    let groups = in_data("groups");
    assert_eq!((groups.len(), &groups[0]["size"]), (1, &json!(3)), "{groups:?}");
    assert_eq!(in_data("unprofiled"), [] as [Value; 0]);
    assert_eq!(cluster.drainguard("status -o json").json()["policyErrors"], json!([]));
    pool.kubelet.hold_unready("data/ledger-2");
    pool.expect_eviction("data/ledger-0", Verdict::Denied(&["quorum/QuorumAtRisk"]));
}
