//! The DrainPolicy, and the overrides that `allow` sets.

use serde_json::{Value, json};

use super::policy;
use crate::harness::fixtures::pod;
use crate::harness::{
    ClusterOptions, DrainguardOptions, Scene, Verdict, eventually, path_of, pod_path,
};

const SOLE: Verdict = Verdict::Denied(&["primary/SolePrimary"]);

fn sole_primary() -> Scene {
    let cluster = Scene::start_with(
        ClusterOptions::api_server_only(),
        DrainguardOptions::default(),
        &["node-1", "node-2"],
    );
    cluster.create(&pod(
        "db/pg-0",
        "node-1",
        &json!({"application": "spilo", "cluster-name": "pg", "spilo-role": "master"}),
    ));
    cluster.expect_eviction("db/pg-0", SOLE);
    cluster
}

fn wait_for_status(cluster: &Scene) -> Value {
    eventually("the policy's status", || {
        let stored = cluster.api.get(&path_of(&policy(json!({}))));
        let is_current = stored["status"]["observedGeneration"] == stored["metadata"]["generation"];
        is_current.then(|| stored["status"].clone()).ok_or_else(|| stored.to_string())
    })
}

#[test]
fn modes_exceptions_and_profiles_apply_live() {
    let cluster = sole_primary();
    cluster.api.apply(&policy(json!({"mode": "Warn"})));
    cluster.expect_eviction("db/pg-0", Verdict::Warned(&["primary/SolePrimary"]));
    cluster.api.apply(&policy(json!({"mode": "Disabled"})));
    cluster.expect_eviction("db/pg-0", Verdict::Untouched);

    let profile = |name: &str, rule: &str| json!({"name": name, "rule": rule, "selector": {"matchLabels": {"app": name}}});
    let in_dev = json!({"rules": ["primary"], "namespaceSelector": {"matchLabels": {"env": "dev"}}, "mode": "Warn"});
    cluster.api.apply(&policy(json!({"exceptions": [in_dev], "profiles": [profile("etcd", "quorum"), profile("edge", "replacement")]})));
    cluster.expect_eviction("db/pg-0", SOLE);
    cluster.kubectl.run("label namespace db env=dev").expect_success();
    cluster.expect_eviction("db/pg-0", Verdict::Warned(&["primary/SolePrimary"]));

    cluster.create(&pod("db/etcd-0", "node-1", &json!({"app": "etcd"})));
    cluster.expect_eviction("db/etcd-0", Verdict::Denied(&["quorum/QuorumAtRisk"]));
    cluster.create(&pod("db/edge-0", "node-1", &json!({"app": "edge"})));
    cluster.cordon("node-2");
    cluster.expect_eviction("db/edge-0", Verdict::Denied(&["replacement/NowhereToGo"]));
    assert_eq!(wait_for_status(&cluster)["valid"], true);

    cluster.kubectl.run("delete drainpolicy default").expect_success();
    cluster.expect_eviction("db/pg-0", SOLE);
    cluster.expect_eviction("db/etcd-0", Verdict::Allowed);
}

#[test]
fn a_typo_is_rejected_or_named_and_never_switches_guarding_off() {
    let cluster = sole_primary();
    let apply = |object: &Value, flags: &str| {
        cluster.sandbox.write("policy.json", object.to_string());
        cluster.kubectl.run(&format!("apply -f policy.json {flags}"))
    };
    let mut misnamed = policy(json!({}));
    misnamed["metadata"]["name"] = json!("prod");
    let no_values = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    let rejected = [
        (misnamed, "must be named default"),
        (policy(json!({"mode": "warn"})), "spec.mode"),
        (policy(json!({"exception": []})), "unknown field"),
        (policy(json!({"handover": ["Failover"]})), "spec.handover"),
        (policy(json!({"exceptions": [{"rules": ["primry"], "mode": "Warn"}]})), "primry"),
        (
            policy(json!({"profiles": [{"name": "a", "rule": "quorum", "selector": no_values}]})),
            "need values",
        ),
    ];
    for (object, cause) in rejected {
        let output = apply(&object, "").expect_failure();
        assert!(output.stderr.contains(cause), "{output:?}");
    }

    // Tools that do not validate would have the API server drop these fields, and so disable it all.
    let broken_zalando =
        json!({"name": "zalando", "rule": "primary", "selector": {"matchLabels": {"a": "b"}}});
    let named = [
        (json!({"exceptions": [{"rule": ["quorum"], "mode": "Disabled"}]}), "unknown field"),
        (
            json!({"exceptions": [{"namespaceSelector": {"matchLabel": {"env": "dev"}}, "mode": "Disabled"}]}),
            "matchLabel",
        ),
        (json!({"profiles": [broken_zalando]}), "needs a primary selector"),
    ];
    for (spec, cause) in named {
        apply(&policy(spec), "--validate=false").expect_success();
        let status = wait_for_status(&cluster);
        assert!(
            status["valid"] == false && status["errors"].to_string().contains(cause),
            "{status}"
        );
        cluster.expect_eviction("db/pg-0", SOLE);
        let report = cluster.drainguard("status");
        assert!(report.code == Some(1) && report.stdout.contains(cause), "{report:?}");
    }
}

#[test]
fn allow_sets_and_removes_an_override_that_ends_by_itself() {
    let cluster = sole_primary();
    let set = cluster
        .drainguard("allow pod pg-0 -n db --reason 'CHG-1, \"planned\"' --for 2h -o json")
        .json();
    let annotations = &cluster.api.get(&pod_path("db/pg-0"))["metadata"]["annotations"];
    assert_eq!(
        *annotations,
        json!({"drainguard.dev/allow": "CHG-1, \"planned\"", "drainguard.dev/allow-until": set["until"]})
    );
    cluster.expect_eviction("db/pg-0", Verdict::Warned(&["CHG-1"]));
    cluster.drainguard("allow pod/pg-0 -n db --remove").expect_success();
    cluster.expect_eviction("db/pg-0", SOLE);

    cluster.drainguard("allow node node-1 --reason disk").expect_success();
    cluster.expect_eviction("db/pg-0", Verdict::Warned(&["disk"]));
    cluster.drainguard("allow node node-1 --reason disk --for 2s").expect_success();
    assert!(
        cluster.expect_eviction("db/pg-0", SOLE).message().contains("override is void: it ended")
    );
}
