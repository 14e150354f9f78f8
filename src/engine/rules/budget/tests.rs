use serde_json::json;

use crate::engine::scene::*;

const WAIT: &[&str] = &["wait BudgetExhausted"];
const ACTION: &[&str] = &["action BudgetExhausted"];

fn held_primary() -> Scene {
    Scene::new(3)
        .built(|s| s.postgres(2).add(budget("db/pdb", json!({"spilo-role": "master"}), 1, 1, 1)))
}

fn cloudnative(scene: &mut Scene) -> &mut Scene {
    let role = |role| {
        labels(
            json!({"application": null, "cluster-name": null, "cnpg.io/cluster": "pg", "cnpg.io/instanceRole": role}),
        )
    };
    scene.patch("pg-0", role("primary")).patch("pg-1", role("replica")).patch("n1", cordoned())
}

#[test]
#[rustfmt::skip]
fn a_budget_that_would_refuse_is_named_with_what_frees_it() {
    check(held_primary, |s| s.evict("db/pg-0"), &[
        ("nobody will move the role", |s| s, ACTION, "switch over to a standby, or set enable_pod_disruption_budget"),
        ("Zalando moves it for a cordon", |s| s.patch("n1", cordoned()), WAIT, "PodDisruptionBudget db/pdb"),
        ("but not for a taint", |s| s.patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule")), ACTION, ""),
        ("CloudNativePG moves it", cloudnative, WAIT, "enablePDB"),
        ("once a standby has left the pool", |s| cloudnative(s).patch("n2", cordoned()), ACTION, "drain n2 first"),
        ("it allows one", |s| s.patch("pdb", json!({"status": {"disruptionsAllowed": 1}})), &[], ""),
        ("it will once a pod is back", |s| s.patch("pdb", json!({"status": {"expectedPods": 2}})), WAIT, "more of the budget's pods"),
        ("its controller is behind", |s| s.patch("pdb", json!({"metadata": {"generation": 2}, "status": {"disruptionsAllowed": 1}})), WAIT, ""),
        ("no selector", |s| s.patch("pdb", json!({"spec": {"selector": null}})), &[], ""),
        ("an empty selector", |s| s.patch("pdb", json!({"spec": {"selector": {"matchLabels": null}}})), ACTION, "add a replica"),
        ("another namespace", |s| s.patch("pdb", json!({"metadata": {"namespace": "other"}})), &[], ""),
        ("two budgets", |s| s.add(budget("db/second", json!({}), 2, 0, 2)), ACTION, "several PodDisruptionBudgets (pdb, second)"),
        ("unready, and always allowed", |s| s.patch("pg-0", ready(false)).patch("pdb", json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}, "status": {"currentHealthy": 0}})), &["warned PrimaryNotReady"], ""),
        ("an unguarded pod", |s| s.patch("pg-0", labels(json!({"application": null, "cluster-name": null}))), &[], ""),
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
