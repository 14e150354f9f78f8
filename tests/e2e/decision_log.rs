//! What a decision leaves behind: a log line, an Event and the API server's audit annotations.

use std::fs;

use serde_json::{Value, json};

use crate::harness::fixtures::Cnpg;
use crate::harness::{
    ClusterOptions, DrainguardOptions, Scene, Verdict, eventually, pod_path, text,
};

const SOLE_PRIMARY: &str = "primary/SolePrimary";

#[test]
fn a_denial_is_logged_and_annotated_in_the_api_servers_audit_log() {
    let cluster = audited_cluster();

    assert_eq!(cluster.api.as_user("night-shift").evict("db/orders-1").code, 429);

    cluster.guard.wait_for_log(&["deny", SOLE_PRIMARY, "orders-1", "night-shift"]);
    let entry = eventually("the audit entry", || {
        let log = fs::read_to_string(cluster.sandbox.folder().join("audit.log")).expect("a log");
        let mut entries = log.lines().flat_map(serde_json::from_str::<Value>);
        let found = entries.find(|entry| entry["impersonatedUser"]["username"] == "night-shift");
        found.ok_or(log)
    });
    let annotations = &entry["annotations"];
    assert_eq!(annotations["eviction.drainguard.dev/decision"], "deny", "{entry}");
    assert_eq!(annotations["eviction.drainguard.dev/reasons"], SOLE_PRIMARY, "{entry}");
}

#[test]
fn retries_leave_one_event_and_dry_runs_none() {
    let cluster = audited_cluster();
    Cnpg::start(&cluster, "db/trial", &["node-1"]);
    cluster.expect_eviction("db/trial-1", Verdict::Denied(&[SOLE_PRIMARY]));
    cluster.guard.wait_for_log(&[SOLE_PRIMARY, "trial-1"]);

    for _ in 0..10 {
        assert_eq!(cluster.api.evict("db/orders-1").code, 429);
    }
    assert_eq!(cluster.api.send("DELETE", "/api/v1/nodes/node-1", &Value::Null).code, 403);

    // The node's Event was queued last, so by now the others have been written.
    let on_node = wait_for_events(&cluster, "node-1");
    assert!(text(&on_node[0]["message"]).contains("teardown/GuardedPods"), "{on_node:?}");
    let on_pod = wait_for_events(&cluster, "orders-1");
    assert_eq!(on_pod.len(), 1, "{on_pod:?}");
    assert_eq!(on_pod[0]["type"], "Warning");
    assert_eq!(events(&cluster, "trial-1"), [] as [Value; 0]);
    let described = cluster.kubectl.run("describe pod -n db orders-1").expect_success();
    assert!(described.stdout.contains(SOLE_PRIMARY), "{}", described.stdout);
}

#[test]
fn an_override_is_recorded_with_its_text() {
    let cluster = audited_cluster();
    let why = "change 4711, \"agreed\" with the owners";
    cluster.api.annotate(&pod_path("db/orders-1"), "drainguard.dev/allow", Some(why));
    cluster.expect_eviction("db/orders-1", Verdict::Warned(&[SOLE_PRIMARY]));

    cluster.api.as_user("night-shift").evict("db/orders-1").expect_success();

    cluster.guard.wait_for_log(&[SOLE_PRIMARY, "night-shift", "change 4711"]);
    eventually("an Event with the override's text", || {
        let events = events(&cluster, "orders-1");
        let has_it = events.iter().any(|event| text(&event["message"]).contains("change 4711"));
        has_it.then_some(()).ok_or(format!("{events:?}"))
    });
}

fn events(cluster: &Scene, object: &str) -> Vec<Value> {
    cluster.api.list(&format!("/api/v1/events?fieldSelector=involvedObject.name={object}"))
}

fn wait_for_events(cluster: &Scene, object: &str) -> Vec<Value> {
    eventually(&format!("an Event on {object}"), || {
        let found = events(cluster, object);
        if found.is_empty() { Err("there is none".to_owned()) } else { Ok(found) }
    })
}

/// A sole primary, and an API server that audits evictions.
fn audited_cluster() -> Scene {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "resources": [{"resources": ["pods/eviction"]}]}],
    });
    let options = ClusterOptions {
        files: vec![("audit.json".into(), policy.to_string())],
        api_server_flags: vec![
            "--audit-policy-file=audit.json".into(),
            "--audit-log-path=audit.log".into(),
        ],
        ..ClusterOptions::api_server_only()
    };
    let cluster = Scene::start_with(options, DrainguardOptions::default(), &["node-1"]);
    Cnpg::start(&cluster, "db/orders", &["node-1"]);
    cluster.expect_eviction("db/orders-1", Verdict::Denied(&[SOLE_PRIMARY]));
    cluster
}
