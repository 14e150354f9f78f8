use serde_json::json;

use crate::engine::scene::*;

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
            |s| s.patch("pdb", json!({"spec": {"selector": {"matchLabels": null}}})),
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
            &[],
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
