use serde_json::json;

use crate::scene::*;

const ACTION: &[&str] = &["action EvictsGuardedPods"];

fn sole() -> Scene {
    Scene::new(3).built(|s| s.postgres(1))
}

fn evicting() -> Option<serde_json::Value> {
    Some(tainted("maintenance", "NoExecute"))
}

#[test]
#[rustfmt::skip]
fn a_taint_is_judged_as_the_evictions_that_it_causes() {
    check(sole, |s| s.change_node("n1", evicting()), &[
        ("a sole primary", |s| s, ACTION, "primary/SolePrimary: db/pg-0"),
        (
            "it tolerates the taint",
            |s| s.patch("pg-0", json!({"spec": {"tolerations": [{"operator": "Exists"}]}})),
            &[],
            "",
        ),
        (
            "only for a while",
            |s| s.patch(
                "pg-0",
                json!({"spec": {"tolerations": [{
                    "operator": "Exists",
                    "tolerationSeconds": 300,
                }]}}),
            ),
            ACTION,
            "",
        ),
        ("the taint was there", |s| s.patch("n1", tainted("maintenance", "NoExecute")), &[], ""),
        ("the node is dead", |s| s.patch("n1", dead()), &[], ""),
        ("a trusted user", |s| s.policy(json!({"trustedUsers": ["admin"]})), &[], ""),
        (
            "the pod's override",
            |s| s.patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"}))),
            &["overridden EvictsGuardedPods"],
            "",
        ),
        (
            "the pod's rule only warns",
            |s| s.policy(json!({"exceptions": [{"rules": ["primary"], "mode": "Warn"}]})),
            &["would_deny EvictsGuardedPods"],
            "",
        ),
        (
            "both replicas at once",
            |s| s.remove("pg-0").protected(&["n1", "n1"], json!({})),
            &["wait EvictsGuardedPods"],
            "ReplacementNotReady",
        ),
        (
            "a budget has no say",
            |s| s.remove("pg-0")
                .protected(&["n1", "n2"], json!({}))
                .add(budget("app/pdb", json!({}), 2, 2, 2)),
            &[],
            "",
        ),
    ]);
}

#[test]
fn taints_that_evict_nothing_or_report_health_always_pass() {
    let table = [
        ("maintenance", "NoSchedule"),
        ("node.kubernetes.io/not-ready", "NoExecute"),
        ("node.kubernetes.io/unreachable", "NoExecute"),
    ];
    for (key, effect) in table {
        assert_eq!(sole().change_node("n1", Some(tainted(key, effect))).findings, [], "{key}");
    }
}

#[test]
fn an_approved_taint_reserves_its_victims() {
    let mut scene = Scene::new(3).built(|s| s.postgres(2));
    let reserved: Vec<_> = scene
        .change_node("n1", evicting())
        .reservations
        .into_iter()
        .map(|(_, held)| held.pod)
        .collect();
    assert_eq!(reserved, ["pg-0"]);

    let second = scene.reserve("pg-0").change_node("n2", evicting());
    assert_eq!(summary(&second.findings), ["wait EvictsGuardedPods"]);
    assert!(second.reservations.is_empty());
}
