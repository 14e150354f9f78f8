//! A node with 250 guarded pods, all with the longest names that Kubernetes takes.

use serde_json::{Value, json};

use super::minimal::{self, instance};
use crate::harness::{ClusterOptions, DrainguardOptions, Reply, Scene, Verdict, node_path, text};
use crate::harness::{eventually, wait_until};

const PODS: usize = 250;
/// Past this many characters in all, the API server cuts warnings short and drops the rest.
const WARNINGS_LIMIT: usize = 4096;
/// The most that events.k8s.io takes as a note.
const EVENT_LIMIT: usize = 1024;

/// Returns the last warning.
#[track_caller]
fn expect_whole_warnings(reply: &Reply) -> &str {
    let length: usize = reply.warnings.iter().map(|it| it.chars().count()).sum();
    assert!((1..=WARNINGS_LIMIT).contains(&length), "{reply:?}");
    reply.warnings.last().expect("a warning")
}

#[test]
fn warnings_and_events_keep_to_the_limits_of_the_api() {
    let options = ClusterOptions::api_server_only().heavy();
    let cluster = Scene::start_with(options, DrainguardOptions::default(), &["node-1"]);
    let namespace = "n".repeat(63);
    let id = |number: usize| format!("{namespace}/{number:p>63}-1");
    for number in 0..PODS {
        let mut pod = instance(&id(number), "node-1", "primary");
        if number == 0 {
            pod["metadata"]["name"] = json!("p".repeat(253));
        }
        cluster.create(&pod);
    }
    cluster.wait_for_ready("*", PODS);
    cluster.expect_eviction(&id(PODS - 1), minimal::DENIED);

    // A cordon names the first few, and counts the others.
    let cordon = json!({"unschedulable": true});
    let reply = cluster.expect_node_change("node-1", &cordon, Verdict::Warned(&["more"]));
    let last = expect_whole_warnings(&reply);
    let others = PODS - (reply.warnings.len() - 1);
    assert!(last.contains(&format!("{others} more")), "{reply:?}");

    let node = node_path("node-1");
    let taint = json!({"spec": {"taints": [{"key": "retired", "effect": "NoExecute"}]}});
    for reply in
        [cluster.api.send("PATCH", &node, &taint), cluster.api.send("DELETE", &node, &Value::Null)]
    {
        assert_eq!(reply.code, 403, "{reply:?}");
        assert!(reply.message().len() <= WARNINGS_LIMIT, "{reply:?}");
    }
    let longest = format!("{namespace}/{}", "p".repeat(253));
    assert_eq!(cluster.api.evict(&longest).code, 429);

    // An override turns every denial into a warning that quotes it.
    let why = "é".repeat(20_000);
    cluster.api.annotate(&node, "drainguard.dev/allow", Some(&why));
    let reply = cluster.expect_node_deletion("node-1", Verdict::Warned(&["GuardedPods"]));
    expect_whole_warnings(&reply);
    cluster.expect_eviction(&id(1), Verdict::Allowed);
    expect_whole_warnings(&cluster.api.evict(&id(1)));

    let events = eventually("an Event for each of the four requests", || {
        let events = cluster.api.list("/api/v1/events");
        let summary = format!("{events:?}");
        (events.len() >= 4).then_some(events).ok_or(summary)
    });
    for event in events {
        assert!(text(&event["message"]).len() <= EVENT_LIMIT, "{event}");
    }
    wait_until("a record for each", || {
        let records = "/apis/drainguard.dev/v1alpha1/drainrecords";
        cluster.api.list(records).len() >= 3
    });
    let replica = &cluster.guard.replicas[0];
    assert_eq!(minimal::metric(replica, "drainguard_audit_dropped_total"), 0.0);
}
