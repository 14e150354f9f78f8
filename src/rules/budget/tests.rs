use serde_json::json;

use crate::scene::*;

const WAIT: &[&str] = &["wait BudgetExhausted"];
const ACTION: &[&str] = &["action BudgetExhausted"];

#[test]
#[rustfmt::skip]
fn a_budget_that_would_refuse_is_named_with_what_frees_it() {
    check(held_primary, |s| s.evict("db/pg-0"), &[
        (
            "it allows one",
            |s| s.patch("pdb", json!({"status": {"disruptionsAllowed": 1}})),
            &[],
            "",
        ),
        (
            "it will once a pod is back",
            |s| s.patch("pdb", json!({"status": {"expectedPods": 2}})),
            WAIT,
            "more of the budget's pods",
        ),
        (
            "its controller is behind",
            |s| s.patch(
                "pdb",
                json!({"metadata": {"generation": 2}, "status": {"disruptionsAllowed": 1}}),
            ),
            WAIT,
            "",
        ),
        ("no selector", |s| s.patch("pdb", json!({"spec": {"selector": null}})), &[], ""),
        (
            "an empty selector",
            |s| s.patch("pdb", json!({
"spec": {"selector": {"matchLabels": null}},
"status": {"currentHealthy": 2, "desiredHealthy": 2, "expectedPods": 2},
})),
            ACTION,
            "add a replica",
        ),
        (
            "another namespace",
            |s| s.patch("pdb", json!({"metadata": {"namespace": "other"}})),
            &[],
            "",
        ),
        (
            "two budgets",
            |s| s.add(budget("db/second", json!({}), 2, 0, 2)),
            ACTION,
            "several PodDisruptionBudgets (pdb, second)",
        ),
        (
            "unready, and always allowed",
            |s| s.patch("pg-0", ready(false))
                .patch(
                    "pdb",
                    json!({
                        "spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"},
                        "status": {"currentHealthy": 0},
                    }),
                ),
            &["warned PrimaryNotReady"],
            "",
        ),
        (
            "an unguarded pod",
            |s| s.patch("pg-0", labels(json!({"application": null, "cluster-name": null}))),
            &["warned BudgetExhausted"],
            "",
        ),
    ]);
}

#[test]
fn a_pod_that_its_budget_holds_is_never_reserved() {
    let overridden = held_primary()
        .built(|s| s.patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"}))));
    let warned = held_primary().built(|s| s.policy(json!({"mode": "Warn"})));
    for (scene, finding) in
        [(overridden, "overridden BudgetExhausted"), (warned, "would_deny BudgetExhausted")]
    {
        let decision = scene.evict("db/pg-0");
        assert_eq!(summary(&decision.findings), [finding]);
        assert!(decision.reservations.is_empty());
        assert_eq!(scene.evict("db/pg-1").reservations.len(), 1);
    }
}

#[test]
#[rustfmt::skip]
fn an_ordinary_pod_is_only_told_of_its_budget_with_a_remedy_that_fits_the_cause() {
    const TOLD: &[&str] = &["warned BudgetExhausted"];
    let held = || Scene::new(3)
        .built(|s| s.web(&["n1", "n2"]).add(budget("app/pdb", json!({}), 2, 2, 2)));
    fn one_down(scene: &mut Scene, how: serde_json::Value) -> &mut Scene {
        let status = json!({"status": {"currentHealthy": 1, "desiredHealthy": 1}});
        scene.patch("web-1", how).patch("pdb", status)
    }
    let failure = json!({"conditions": [{"reason": "SyncFailed", "message": "no scale"}]});
    assert!(held().patch("pdb", json!({"status": failure})).evict("app/web-0").messages()[0]
        .contains(r#"will not help: the budget failed to sync ("no scale")"#));
    check(held, |s| s.evict("app/web-0"), &[
        ("too few replicas", |s| s, TOLD, "will not help: add a replica, or relax"),
        (
            "frozen",
            |s| s.patch("pdb", json!({"spec": {"maxUnavailable": 0}})),
            TOLD,
            "will not help: with maxUnavailable: 0 it never allows an eviction; relax",
        ),
        (
            "frozen by a share",
            |s| s.patch("pdb", json!({"spec": {"minAvailable": "100%"}})),
            TOLD,
            "minAvailable: 100%",
        ),
        ("a sibling is starting", |s| one_down(s, ready(false)), TOLD, "Waiting helps"),
        (
            "a sibling fits nowhere",
            |s| one_down(s, with(pending(), json!({"spec": pinned("gone")}))),
            TOLD,
            "will not help: web-1 is Pending, and no node can take it",
        ),
        (
            "a sibling is broken",
            |s| one_down(s, unready_since("2030-01-01T11:00:00Z")),
            TOLD,
            "will not help: web-1 has been down for 1h0m",
        ),
        (
            "an operator owns it",
            |s| s.patch("pdb", owner("Store", "main")),
            TOLD,
            r#"see what Store "main" is waiting for"#,
        ),
        ("two budgets", |s| s.add(budget("app/second", json!({}), 2, 0, 2)), TOLD, "several"),
    ]);
}
