//! The cheapest cluster that has something to guard, and ways to question one replica directly.

use serde_json::{Value, json};

use crate::harness::fixtures::pod;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, Replica, Verdict, eventually, eviction, split_id, text,
};

pub const SOLE_PRIMARY: &str = "db/solo-1";
pub const DENIED: Verdict = Verdict::Denied(&["primary/SolePrimary"]);
pub const EVICTION_ROUTE: &str = "/validate/eviction?timeout=5s";

/// Two nodes, with `SOLE_PRIMARY` on node-1.
pub fn cluster() -> Cluster {
    cluster_with(ClusterOptions::api_server_only())
}

pub fn cluster_with(options: ClusterOptions) -> Cluster {
    let cluster = Cluster::start_with(options);
    cluster.add_nodes(&["node-1", "node-2"]);
    add_pod(&cluster, &instance(SOLE_PRIMARY, "node-1", "primary"));
    cluster
}

/// The pod `namespace/<group>-<number>`, with CloudNativePG's labels and no owner.
pub fn instance(id: &str, node: &str, role: &str) -> Value {
    let (group, _) = split_id(id).1.rsplit_once('-').expect("a numbered name");
    let labels = json!({"cnpg.io/cluster": group, "cnpg.io/instanceRole": role});
    pod(id, node, &labels)
}

#[track_caller]
pub fn add_pod(cluster: &Cluster, pod: &Value) {
    cluster.create(pod);
    cluster.wait_for_ready(&crate::harness::id_of(pod), 1);
}

/// Adds a primary on node-1 and its standby on node-2, and returns the two. Either may go.
#[track_caller]
pub fn add_pair(cluster: &Cluster, group: &str) -> (String, String) {
    let (primary, standby) = (format!("{group}-1"), format!("{group}-2"));
    add_pod(cluster, &instance(&primary, "node-1", "primary"));
    add_pod(cluster, &instance(&standby, "node-2", "replica"));
    (primary, standby)
}

/// Expects a real `kubectl drain` to be held up by `SOLE_PRIMARY`, and then gives the drain up.
#[track_caller]
pub fn expect_guarded_drain(cluster: &Cluster) {
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    let only_databases = "--pod-selector cnpg.io/cluster=solo --force";
    let mut drain = cluster.kubectl.spawn(&format!("drain node-1 {only_databases}"));
    // The cordon's warning names the reason too, before any eviction is sent.
    let denial = drain.wait_for_line("error when evicting");
    assert!(denial.contains("primary/SolePrimary"), "{denial}");
    drain.kill();
    assert!(cluster.living_uid(SOLE_PRIMARY).is_some());
    cluster.uncordon("node-1");
}

/// What the API server posts for the real eviction of a guarded pod.
pub fn review(pod: &str) -> Value {
    let (namespace, name) = split_id(pod);
    json!({
        "apiVersion": Drainguard::BACKSTOP_REVIEW,
        "kind": "AdmissionReview",
        "request": {
            "uid": format!("review-of-{name}"),
            "kind": {"group": "policy", "version": "v1", "kind": "Eviction"},
            "resource": {"group": "", "version": "v1", "resource": "pods"},
            "subResource": "eviction",
            "operation": "CREATE",
            "namespace": namespace,
            "name": name,
            "userInfo": {"username": "someone"},
            "object": eviction(pod),
        },
    })
}

/// The message of a review's denial. Panics on an approval.
#[track_caller]
pub fn denial(answer: &Value) -> &str {
    assert_eq!(answer["response"]["allowed"], false, "{answer}");
    text(&answer["response"]["status"]["message"])
}

/// The sum of a replica's samples whose name and labels start with `series`.
#[track_caller]
pub fn metric(replica: &Replica, series: &str) -> f64 {
    let metrics =
        eventually("metrics", || replica.ops_get("/metrics").map_err(|error| error.to_string()));
    text(&metrics.body)
        .lines()
        .filter(|line| line.starts_with(series))
        .filter_map(|line| line.rsplit_once(' ')?.1.parse::<f64>().ok())
        .sum()
}
