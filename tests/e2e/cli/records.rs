//! DrainRecords, and the rule that rests on them.

use serde_json::{Value, json};

use crate::harness::fixtures::Patroni;
use crate::harness::{
    ClusterOptions, Drainguard, DrainguardOptions, Scene, Signal, Verdict, eventually, eviction,
    pod_path, wait_until,
};

const RECORDS: &str = "/apis/drainguard.dev/v1alpha1/drainrecords";

/// Waits until there is exactly one record, and it has these values.
#[track_caller]
fn expect_record(cluster: &Scene, expected: Value) -> Value {
    eventually(&format!("one record with {expected}"), || match &cluster.api.list(RECORDS)[..] {
        [record]
            if expected
                .as_object()
                .unwrap()
                .iter()
                .all(|(key, value)| record["spec"][key] == *value) =>
        {
            Ok(record.clone())
        }
        records => Err(format!("{records:?}")),
    })
}

#[test]
fn retries_at_any_replica_and_across_a_restart_make_one_record() {
    let guard = DrainguardOptions { processes: 2, ..DrainguardOptions::default() };
    let mut cluster = Scene::start_with(ClusterOptions::default(), guard, &["node-1"]);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.cordon("node-1");
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));

    let request = json!({
        "uid": "1", "operation": "CREATE", "resource": {"resource": "pods"}, "subResource": "eviction",
        "namespace": "db", "name": "pg-0", "userInfo": {"username": "admin"}, "object": eviction("db/pg-0"),
    });
    let review =
        json!({"apiVersion": Drainguard::BACKSTOP_REVIEW, "kind": "AdmissionReview", "request": request})
            .to_string();
    let retry_at_each = |cluster: &Scene| {
        for replica in cluster.guard.replicas.iter().cycle().take(100) {
            let reply = replica
                .post(&cluster.guard.client(), "/validate/eviction", review.as_bytes())
                .unwrap();
            assert_eq!(reply.expect_success()["response"]["allowed"], false);
        }
    };
    retry_at_each(&cluster);
    let replica = &mut cluster.guard.replicas[0];
    replica.process.signal(Signal::Terminate);
    replica.process.wait_for_success();
    replica.restart();
    replica.wait_until_ready();
    retry_at_each(&cluster);

    let record = expect_record(
        &cluster,
        json!({"count": 200, "outcome": "Blocked", "node": "node-1", "caller": "admin"}),
    );
    assert!(record["metadata"]["generation"].as_u64().unwrap() < 30, "{record}");
    let table = cluster.kubectl.run("get drainrecords").stdout;
    let row: Vec<&str> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(
        row[1..8],
        ["db", "pg-0", "node-1", "admin", "primary/SolePrimary", "Denied", "200"],
        "{table}"
    );
    wait_until("the blocked drain to show in the metrics", || {
        let metrics = cluster.guard.replicas[1].ops_get("/metrics").unwrap().body;
        let metrics = crate::harness::text(&metrics);
        metrics.lines().any(|line| {
            line.strip_prefix("drainguard_oldest_blocked_drain_seconds ")
                .is_some_and(|age| age != "0")
        })
    });

    cluster.uncordon("node-1");
    expect_record(&cluster, json!({"outcome": "Uncordoned"}));

    let mut old = json!({"apiVersion": record["apiVersion"], "kind": "DrainRecord", "metadata": {"name": "old"}, "spec": record["spec"]});
    old["spec"]["lastTime"] = json!("2020-01-01T00:00:00Z");
    old["spec"]["outcome"] = json!("Allowed");
    cluster.api.create(&old);
    expect_record(&cluster, json!({"outcome": "Uncordoned"}));
}

#[test]
fn a_retry_by_name_leaves_a_successor_on_another_node_alone() {
    let cluster = Scene::start(&["node-1"]);
    let postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.add_nodes(&["node-2"]);
    cluster.cordon("node-1");
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));
    assert_eq!(cluster.api.evict("db/pg-0").code, 429);

    // As Zalando's operator does to a single instance on a cordoned node.
    cluster.api.delete(&pod_path("db/pg-0"));
    expect_record(&cluster, json!({"outcome": "Gone"}));
    postgres.wait_until_whole(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));

    let retry = cluster.api.evict("db/pg-0");
    assert!(retry.code == 404 && retry.warning("self/AlreadyMoved").is_some(), "{retry:?}");
    assert_eq!(cluster.api.as_user("someone-else").evict("db/pg-0").code, 429);
    assert_eq!(cluster.node_of("db/pg-0"), "node-2");
}
