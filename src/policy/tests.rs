use serde_json::{Value, json};

use super::Policy;
use crate::operators;
use crate::scene::*;

fn errors(spec: Value) -> Vec<String> {
    Scene::new(0).policy(spec).with_world(|world| world.policy.errors.clone())
}

fn my_db(patch: Value) -> Value {
    let selectors = json!({
        "selector": {"matchLabels": {"app": "my-db"}},
        "primary": {"matchLabels": {"role": "leader"}},
    });
    with(
        with(json!({"name": "my-db", "rule": "primary", "groupBy": ["cluster"]}), selectors),
        patch,
    )
}

#[test]
fn the_built_in_profiles_are_valid() {
    let policy = Policy::built_in(operators::catalog());
    assert_eq!(policy.errors, [""; 0]);
    assert!(policy.profiles.iter().any(|profile| profile.name() == "rook-mon"));
}

#[test]
#[rustfmt::skip]
fn a_fault_is_named_and_never_switches_guarding_off() {
    let table = [
        (
            json!({"exceptions": [{"rule": ["quorum"], "mode": "Disabled"}]}),
            r#"exceptions[0]: unknown field "rule""#,
        ),
        (
            json!({"exceptions": [{
                "namespaceSelector": {"matchLabel": {"a": "b"}},
                "mode": "Disabled",
            }]}),
            r#"unknown field "matchLabel""#,
        ),
        (
            json!({"exceptions": [{"rules": ["quorom"], "mode": "Disabled"}]}),
            r#""quorom" is not a known"#,
        ),
        (json!({"profile": [my_db(json!({}))]}), r#"spec: unknown field "profile""#),
        (
            json!({"profiles": [my_db(json!({"primary": {"matchExpression": []}}))]}),
            r#"unknown field "profiles.0.primary.matchExpression""#,
        ),
        (json!({"mode": "Off"}), "spec: unknown variant `Off`"),
        (
            json!({"profiles": [my_db(json!({"name": "zalando", "primary": null}))]}),
            r#"profile "zalando": the primary rule needs a primary selector"#,
        ),
        (
            json!({"profiles": [my_db(json!({"selector": {"matchLabels": null}}))]}),
            "selector is empty",
        ),
        (
            json!({"profiles": [my_db(json!({"selector": {"matchLabels": {"app": "a,b"}}}))]}),
            "is not a label value",
        ),
        (json!({"profiles": [my_db(json!({"groupBy": ["a b"]}))]}), "is not a label key"),
        (json!({"profiles": [my_db(json!({"health": "Rook"}))]}), "needs the quorum rule"),
        (json!({"profiles": [my_db(json!({"rule": null}))]}), "it needs rule or rules"),
        (json!({"profiles": [my_db(json!({"selector": null}))]}), "it needs a selector"),
        (
            json!({"profiles": [my_db(json!({"voters": {"matchLabels": {"a": "b"}}}))]}),
            "voters needs the quorum rule",
        ),
        (json!({"profiles": [my_db(json!({"images": ["acme/db:1"]}))]}), "with no tag"),
        (
            json!({"profiles": [my_db(json!({"resource": {
                "apiVersion": "a/../v1",
                "kind": "A",
            }}))]}),
            "is not group/version",
        ),
        (
            json!({"profiles": [my_db(json!({"resource": {
                "apiVersion": "a/v1",
                "kind": "A",
                "size": "spec[",
            }}))]}),
            "is not a JSONPath",
        ),
        (
            json!({"exceptions": [{"profiles": ["zalado"], "mode": "Disabled"}]}),
            r#"there is no profile "zalado""#,
        ),
        (
            json!({"profiles": [my_db(json!({})), my_db(json!({}))]}),
            "an earlier profile has this name",
        ),
    ];
    for (spec, expected) in table {
        let found = errors(spec.clone());
        assert!(found.len() == 1 && found[0].contains(expected), "{found:?}");
        let decision = Scene::new(2).postgres(1).policy(spec).evict("db/pg-0");
        assert_eq!(summary(&decision.findings), ["action SolePrimary"], "{expected}");
    }
}

#[test]
#[rustfmt::skip]
fn custom_profiles_add_to_or_replace_the_built_in_ones() {
    let leader = || Scene::new(2).without_availability()
        .built(|s| s.add(pod(
            "db/a",
            "n1",
            json!({"app": "my-db", "cluster": "x", "role": "leader"}),
        )));
    check(leader, |s| s.preview("db/a"), &[
        ("without it", |s| s, &[], ""),
        (
            "with it",
            |s| s.policy(json!({"profiles": [my_db(json!({}))]})),
            &["action SolePrimary"],
            r#"my-db group "x""#,
        ),
        (
            "beside a broken one",
            |s| s.policy(json!({"profiles": [
                my_db(json!({"name": "bad", "primary": null})),
                my_db(json!({})),
            ]})),
            &["action SolePrimary"],
            "",
        ),
        (
            "a misspelt groupBy",
            |s| s.policy(json!({"profiles": [my_db(json!({"groupBy": ["clustre"]}))]})),
            &["action SolePrimary"],
            "",
        ),
        (
            "the replacement rule",
            |s| s.remove("n2")
                .policy(json!({"profiles": [my_db(json!({
                    "rule": "replacement",
                    "primary": null,
                }))]})),
            &["warned NoOwner", "action NowhereToGo"],
            "",
        ),
    ]);
    let mut replaced = Scene::new(2)
        .without_availability()
        .built(|s| s.postgres(1).patch("pg-0", annotations(json!({"status": null}))));
    assert_eq!(
        replaced.policy(json!({"profiles": [my_db(json!({"name": "zalando"}))]}))
            .preview("db/pg-0")
            .findings,
        [],
    );
}

#[test]
fn a_value_from_a_later_release_costs_only_its_part() {
    let warn = json!({"rules": ["primary"], "mode": "Warn"});
    let table = [
        (json!({"mode": "Warn", "handover": ["Teleport", "Surge"]}), "`Teleport`"),
        (json!({"mode": "Audit", "exceptions": [warn]}), "`Audit`"),
        (json!({"exceptions": [{"mode": "Audit"}, warn]}), "in exceptions[0]"),
        (json!({"exceptions": [{"rules": ["zone", "primary"], "mode": "Warn"}]}), r#""zone""#),
        (json!({"mode": "Warn", "profiles": [my_db(json!({"health": "Etcd"}))]}), "`Etcd`"),
        (json!({"mode": "Warn", "profiles": [my_db(json!({"rules": ["zone"]}))]}), "`zone`"),
    ];
    for (spec, expected) in table {
        let scene = Scene::new(2).built(|s| s.postgres(1).policy(spec.clone()));
        let policy = scene.with_world(|world| world.policy.clone());
        assert!(matches!(&policy.errors[..], [one] if one.contains(expected)), "{policy:?}");
        assert_eq!(summary(&scene.evict("db/pg-0").findings), ["would_deny SolePrimary"]);
        assert_eq!(policy.profiles[0].name() == "my-db", spec["profiles"].is_array());
        assert_eq!(policy.handover.len(), usize::from(spec["handover"].is_array()));
    }
}
