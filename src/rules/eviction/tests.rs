use serde_json::json;

use crate::groups::Eviction;
use crate::rules::{Exemption, Verdict, judge_eviction};
use crate::scene::*;

const SOLE: &[&str] = &["action SolePrimary"];

fn sole() -> Scene {
    Scene::new(2).built(|s| s.postgres(1))
}

fn allow<'a>(scene: &'a mut Scene, object: &str, why: &str, until: Option<&str>) -> &'a mut Scene {
    scene.patch(
        object,
        annotations(json!({"drainguard.dev/allow": why, "drainguard.dev/allow-until": until})),
    )
}

#[test]
#[rustfmt::skip]
fn a_pod_that_serves_nobody_passes_unjudged_and_unreserved() {
    type Case = (fn(&mut Scene) -> &mut Scene, Exemption);
    let table: [Case; 6] = [
        (|s| s.remove("pg-0"), Exemption::Missing),
        (|s| s.patch("pg-0", terminating()), Exemption::NotRunning),
        (|s| s.patch("pg-0", pending()), Exemption::NotRunning),
        (|s| s.patch("pg-0", json!({"status": {"phase": "Failed"}})), Exemption::NotRunning),
        (|s| s.patch("n1", dead()), Exemption::NodeIsDead),
        (|s| s.remove("n1"), Exemption::NodeIsDead),
    ];
    for (change, exemption) in table {
        let decision = change(&mut sole()).evict("db/pg-0");
        assert_eq!(
            (decision.exemption, decision.verdict(), decision.reservations.len()),
            (Some(exemption), Verdict::Allow, 0),
        );
    }
    let scene = sole();
    let other = Eviction { uid: Some("other".into()), ..scene.eviction("db/pg-0") };
    assert_eq!(
        scene.with_world(|world| judge_eviction(world, &other)).exemption,
        Some(Exemption::OtherUid),
    );
}

#[test]
#[rustfmt::skip]
fn overrides_and_modes_apply_after_the_rules() {
    const OVERRIDDEN: &[&str] = &["overridden SolePrimary"];
    const WOULD: &[&str] = &["would_deny SolePrimary"];
    fn dev(scene: &mut Scene, env: &str) {
        scene.add(object("v1", "Namespace", "db", labels(json!({"env": env}))));
        scene.policy(json!({"exceptions": [{
            "namespaceSelector": {"matchLabels": {"env": "dev"}},
            "mode": "Warn",
        }]}));
    }
    check(sole, |s| s.evict("db/pg-0"), &[
        ("on the pod", |s| allow(s, "pg-0", "CHG-1", None), OVERRIDDEN, r#"Overridden: "CHG-1""#),
        ("on its node", |s| allow(s, "n1", "CHG-1", None), OVERRIDDEN, ""),
        ("on another node", |s| allow(s, "n2", "CHG-1", None), SOLE, ""),
        (
            "not yet ended",
            |s| allow(s, "pg-0", "x", Some("2030-01-01T13:00:01+01:00")),
            OVERRIDDEN,
            "",
        ),
        (
            "ended",
            |s| allow(s, "pg-0", "x", Some(NOW)),
            SOLE,
            "override is void: it ended at",
        ),
        (
            "an unreadable end",
            |s| allow(s, "pg-0", "x", Some("tonight")),
            SOLE,
            r#"override is void: drainguard.dev/allow-until is "tonight""#,
        ),
        ("no reason", |s| allow(s, "pg-0", " ", None), SOLE, "gives no reason"),
        (
            "a void one does not hide the node's",
            |s| allow(allow(s, "pg-0", "x", Some(NOW)), "n1", "y", None),
            OVERRIDDEN,
            "",
        ),
        ("Warn", |s| s.policy(json!({"mode": "Warn"})), WOULD, "Warn mode"),
        ("Disabled", |s| s.policy(json!({"mode": "Disabled"})), &[], ""),
        (
            "a rule",
            |s| s.policy(json!({"exceptions": [{"rules": ["primary"], "mode": "Warn"}]})),
            WOULD,
            "",
        ),
        (
            "another reason",
            |s| s.policy(json!({"exceptions": [{
                "rules": ["primary/LastStandby"],
                "mode": "Warn",
            }]})),
            SOLE,
            "",
        ),
        (
            "the first match wins",
            |s| s.policy(json!({
                "mode": "Disabled",
                "exceptions": [
                    {"rules": ["primary/SolePrimary"], "mode": "Enforce"},
                    {"mode": "Warn"},
                ],
            })),
            SOLE,
            "",
        ),
        ("its namespace", |s| { dev(s, "dev"); s }, WOULD, ""),
        ("another namespace", |s| { dev(s, "prod"); s }, SOLE, ""),
    ]);
}

#[test]
fn only_an_enforced_approval_fails_when_it_cannot_be_verified() {
    let unverified = |scene: &Scene| {
        summary(&scene.evict("db/pg-0").unverified("db/pg-0", "no answer").findings)
    };
    let mut pair = Scene::new(3).built(|s| s.postgres(2));
    assert_eq!(unverified(&pair), ["wait Unverified"]);
    assert_eq!(unverified(pair.policy(json!({"mode": "Warn"}))), ["warned Unverified"]);
    assert_eq!(
        unverified(allow(&mut sole(), "pg-0", "go", None)),
        ["overridden SolePrimary", "warned Unverified"]
    );
}

#[test]
fn an_exception_for_placement_does_not_let_an_unverified_replica_go() {
    let mut scene = Scene::new(1).built(|s| s.protected(&["n1", "n1"], json!({})));
    scene.policy(json!({"exceptions": [{"rules": ["replacement/NowhereToGo"], "mode": "Warn"}]}));
    let decision = scene.evict("app/web-0").unverified("app/web-0", "no answer");
    assert_eq!(summary(&decision.findings), ["wait Unverified"]);
}

#[test]
fn an_override_still_reserves_and_a_disabled_rule_does_not() {
    assert_eq!(allow(&mut sole(), "pg-0", "go", None).evict("db/pg-0").reservations.len(), 1);
    assert!(sole().policy(json!({"mode": "Disabled"})).evict("db/pg-0").reads.is_empty());
}

#[test]
fn hostile_text_stays_text() {
    let hostile = "x\"; touch /tmp/owned\n\u{1b}[2J\u{202e}$(id)";
    let overridden = allow(&mut sole(), "pg-0", &hostile.repeat(1000), None)
        .evict("db/pg-0")
        .messages()
        .concat();
    let name = "a'b $(id);\n";
    let renamed = sole()
        .patch("pg-0", json!({"metadata": {"name": name}}))
        .evict(&format!("db/{name}"))
        .messages()
        .concat();
    for message in [&overridden, &renamed] {
        assert!(
            message.is_ascii() && !message.contains(char::is_control) && message.len() < 600,
            "{message}"
        );
    }
    let command = shlex::split(&renamed[renamed.rfind("drainguard allow").unwrap()..]).unwrap();
    assert_eq!(command, ["drainguard", "allow", "pod", "-n", "db", "a'b $(id);\\n"]);
}

#[test]
fn the_page_on_adding_a_rule_quotes_the_source() {
    let read = |path: &str| {
        std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let files = [
        "rules/replacement/no_owner.rs",
        "rules/replacement/tests.rs",
        "rules/mod.rs",
        "api/reason.rs",
    ];
    let (source, page) =
        (files.map(|it| read(&format!("src/{it}"))).concat(), read("docs/contributing.md"));
    let quotes =
        Vec::from_iter(page.split("```rust\n").skip(1).filter_map(|it| it.split("```").next()));
    assert_eq!(quotes.len(), 5);
    quotes.iter().for_each(|quote| assert!(source.contains(quote), "{quote}"));
}

#[test]
fn what_follows_a_wait_is_kept_unless_the_wait_prevents_it() {
    // The budget spans both workloads, so it does not keep `web` up.
    let mut scene =
        Scene::new(2).built(|s| s.web(&["n1"]).deployment("api", &["n2"], json!({}), json!({})));
    scene.add(budget("app/pdb", json!({}), 1, 1, 2)).patch("api-0", ready(false));
    let held = scene.evict("app/web-0");
    assert_eq!(
        (summary(&held.findings), summary(&held.later)),
        (vec!["warned BudgetExhausted".into()], vec!["warned Downtime".into()])
    );

    let delayed = Scene::new(2).web(&["n1", "n2"]).patch("web-1", ready(false)).evict("app/web-0");
    assert_eq!(
        (summary(&delayed.findings), delayed.later),
        (vec!["wait LastReplica".into()], vec![])
    );
}

#[test]
#[rustfmt::skip]
fn a_blip_is_not_a_death() {
    fn blip<'a>(scene: &'a mut Scene, pods: &[&str]) -> &'a mut Scene {
        pods.iter().fold(scene.patch("n1", ready(false)), |scene, pod| scene.patch(pod, ready(false)))
    }
    check(sole, |s| s.evict("db/pg-0"), &[
        ("its node is not Ready", |s| s.patch("n1", ready(false)), SOLE, "counts as dead after 2m0s"),
        ("and so it is called unready", |s| blip(s, &["pg-0"]), SOLE, ""),
        ("the node is back, and its kubelet has not said so", |s| blip(s, &["pg-0"]).patch("n1", ready_since("2030-01-01T11:59:58Z")), SOLE, ""),
        ("it has had time to", |s| s.patch("pg-0", unready_since("2030-01-01T11:59:00Z")).patch("n1", ready_since("2030-01-01T11:59:20Z")), &["warned PrimaryNotReady"], ""),
        ("it was down before", |s| s.patch("n1", ready(false)).patch("pg-0", dead()), &["warned PrimaryNotReady"], ""),
        ("two minutes have passed", |s| s.patch("n1", dead()), &[], ""),
        ("the node is fenced", |s| blip(s, &["pg-0"]).patch("n1", tainted("node.kubernetes.io/out-of-service", "NoExecute")), &[], ""),
    ]);
    let pair = |nodes: [&str; 2]| Scene::new(3).built(|s| blip(s.protected(&nodes, json!({})), &[]));
    for (nodes, pod) in [(["n1", "n1"], "app/web-0"), (["n1", "n2"], "app/web-1")] {
        assert_eq!(summary(&pair(nodes).evict(pod).findings), ["wait ReplacementNotReady"], "no cover");
    }
    let taint = Some(tainted("mine", "NoExecute"));
    let findings = blip(&mut sole(), &["pg-0"]).change_node("n1", taint).findings;
    assert_eq!(summary(&findings), ["action EvictsGuardedPods"]);
}

#[test]
#[rustfmt::skip]
fn a_sole_primarys_restarts_can_be_accepted_but_not_the_loss_of_its_data() {
    let bundled = || Scene::new(2).built(|s| {
        let own = json!({"app.kubernetes.io/name": "postgresql", "app.kubernetes.io/component": "primary"});
        s.stateful("pg", &["n1"], false).patch("pg-0", labels(own))
    });
    check(bundled, |s| s.evict("app/pg-0"), &[
        ("the offer", |s| s, SOLE, "kubectl annotate statefulset -n app pg drainguard.dev/downtime=accepted"),
        ("accepted", |s| s.patch("pg", accepted()), &["accepted SolePrimary"], ""),
        ("on an emptyDir", |s| s.patch("pg", accepted()).patch("pg-0", empty_dir()), SOLE, "give that data up"),
    ]);
    check(sole, |s| s.evict("db/pg-0"), &[
        ("an operator would undo it", |s| s, SOLE, "kubectl annotate namespace db drainguard.dev/downtime=accepted"),
    ]);
    check(|| Scene::new(3).built(|s| s.postgres(2).patch("pg-0", accepted())), |s| s.evict("db/pg-0"), &[
        ("it lifts no wait for a standby", |s| s.patch("pg-1", ready(false)), &["wait NoReadyStandby"], ""),
    ]);
}

#[test]
fn a_settle_time_that_is_skipped_takes_nothing_down() {
    let is_downtime = |sibling: serde_json::Value| {
        let profile = json!({"name": "kv", "rule": "quorum", "selector": {"matchLabels": {"app": "kv"}}, "groupBy": ["app"], "settleSeconds": 60});
        let scene = Scene::new(3).built(|s| {
            s.stateful("kv", &["n1", "n2", "n3"], false)
                .policy(json!({"mode": "Warn", "profiles": [profile]}))
                .patch("kv-1", sibling)
        });
        let findings = scene.evict("app/kv-0").findings;
        assert_eq!(summary(&findings)[0], "would_deny QuorumAtRisk");
        findings.iter().any(|finding| finding.means_downtime())
    };
    let just_up = json!([{"type": "Ready", "status": "True", "lastTransitionTime": NOW}]);
    assert!(!is_downtime(json!({"status": {"conditions": just_up}})) && is_downtime(ready(false)));
}
