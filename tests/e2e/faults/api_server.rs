//! The API server restarts, stalls, expires a watch or withdraws a right.

use serde_json::{Value, json};

use super::link::{Condition, Link};
use super::minimal::{self, DENIED, EVICTION_ROUTE, SOLE_PRIMARY, denial, metric, review};
use crate::harness::fixtures::pod;
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Signal, Verdict, pod_path, text, wait_until,
};

const UNVERIFIED: Verdict = Verdict::Denied(&["guard/Unverified"]);

pub fn start() -> (Cluster, Drainguard, Link) {
    let cluster = minimal::cluster();
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let link = Link::spawn_replica(&cluster, &mut guard);
    guard.wait_until_reached(&cluster);
    (cluster, guard, link)
}

#[track_caller]
pub fn wait_for_staleness(guard: &Drainguard, is_stale: bool) {
    let replica = &guard.replicas[0];
    wait_until(&format!("staleness to be {is_stale}"), || {
        let readiness = replica.ops_get("/readyz").expect("an answer");
        assert_eq!(readiness.code, 200, "an unready replica would fail open");
        let says_so = text(&readiness.body).contains("stale");
        says_so == is_stale && metric(replica, "drainguard_cache_stale ") == f64::from(is_stale)
    });
}

#[test]
fn a_denial_that_overtakes_its_cordon_is_recorded_as_part_of_the_drain() {
    let (cluster, _guard, link) = start();
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);

    link.set(Condition::Stalled);
    cluster.cordon("node-1");
    assert_eq!(cluster.api.evict(SOLE_PRIMARY).code, 429);
    link.set(Condition::Up);

    cluster.expect_record(SOLE_PRIMARY, &json!({"outcome": "Blocked", "draining": true}));
    cluster.uncordon("node-1");
    cluster.expect_record(SOLE_PRIMARY, &json!({"outcome": "Uncordoned"}));
}

#[test]
fn a_restart_and_an_expired_watch_leave_no_ghosts() {
    let (cluster, mut guard, link) = start();
    minimal::add_pod(&cluster, &minimal::instance("db/ghost-1", "node-2", "primary"));
    let attachment = cluster.attach("ghost", "node-2");
    let both = ["teardown/GuardedPods", "teardown/VolumesAttached"];
    cluster.expect_node_deletion("node-2", Verdict::Denied(&both));

    link.set(Condition::Cut);
    wait_for_staleness(&guard, true);
    let last_seen = cluster.api.get("/api/v1/pods")["metadata"]["resourceVersion"].take();
    cluster.api.delete(&attachment);
    cluster.api.delete(&pod_path("db/ghost-1"));
    wait_until("the pod to go", || cluster.api.find(&pod_path("db/ghost-1")).is_none());
    minimal::add_pod(&cluster, &minimal::instance("db/new-1", "node-1", "primary"));
    // A new API server remembers no earlier change, so it cannot resume a watch across these.
    cluster.restart_api_server();
    let resumed = format!("watch=1&timeoutSeconds=5&resourceVersion={}", text(&last_seen));
    wait_until("the watch to be expired", || {
        let path = format!("/api/v1/pods?{resumed}");
        cluster.api.send("GET", &path, &Value::Null).body["object"]["code"] == 410
    });

    link.set(Condition::Up);
    wait_for_staleness(&guard, false);
    guard.wait_until_reached(&cluster);
    cluster.expect_node_deletion("node-2", Verdict::Untouched);
    let reply = cluster.expect_node_deletion("node-1", Verdict::Denied(&both[..1]));
    assert!(reply.message().contains("db/new-1"), "{reply:?}");

    // A restart with the link up. The replica lives through it and follows changes afterwards.
    cluster.stop_api_server();
    wait_for_staleness(&guard, true);
    cluster.restart_api_server();
    wait_for_staleness(&guard, false);
    guard.wait_until_reached(&cluster);
    minimal::add_pod(&cluster, &minimal::instance("db/new-2", "node-2", "replica"));
    cluster.expect_eviction("db/new-1", Verdict::Allowed);
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
}

#[test]
fn a_stale_cache_is_reported_and_approves_no_guarded_pod() {
    let (cluster, guard, link) = start();
    let (primary, standby) = minimal::add_pair(&cluster, "db/pair");
    minimal::add_pod(&cluster, &pod("shop/web", "node-1", &json!({})));
    cluster.expect_eviction(&primary, Verdict::Allowed);
    let failed_open = guard.failed_open(&cluster);

    // The API server itself hangs, so the review is posted in its name.
    let client = guard.client();
    cluster.signal_api_server(Signal::Stop);
    let body = review(&primary).to_string();
    let reply = guard.replicas[0].post(&client, EVICTION_ROUTE, body.as_bytes());
    cluster.signal_api_server(Signal::Continue);
    let answer = reply.expect("an answer").expect_success();
    assert!(denial(&answer).contains("guard/Unverified"), "{answer}");
    cluster.expect_eviction(&primary, Verdict::Allowed);

    // The standby fails, and the news is stuck on the way. The cache still says that all is well.
    link.set(Condition::Stalled);
    cluster.kubelet.hold_unready(&standby);
    cluster.wait_for_ready(&standby, 0);
    assert_eq!(cluster.api.evict(&primary).causes(), ["guard/Unverified"]);
    wait_for_staleness(&guard, true);
    guard.wait_for_log(&["stale"]);
    assert!(metric(&guard.replicas[0], "drainguard_cache_age_seconds") >= 30.0);
    assert_eq!(cluster.api.evict(&primary).causes(), ["guard/Unverified"]);
    cluster.api.evict_dry_run("shop/web").expect_success();
    cluster.cordon("node-1");
    cluster.uncordon("node-1");

    link.set(Condition::Up);
    cluster.expect_eviction(&primary, Verdict::Denied(&["primary/NoReadyStandby"]));
    cluster.kubelet.release(&standby);
    cluster.expect_eviction(&primary, Verdict::Allowed);

    // One watch is refused while live reads work, so staleness alone must stop the approval.
    let role_path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/drainguard";
    let rules = cluster.api.get(role_path)["rules"].take();
    let fewer = rules.as_array().into_iter().flatten();
    let fewer: Vec<&Value> = fewer.filter(|rule| rule["apiGroups"][0] != "policy").collect();
    cluster.api.patch(role_path, &json!({"rules": fewer}));
    link.set(Condition::Cut);
    link.set(Condition::Up);
    guard.wait_for_log(&["poddisruptionbudgets", "forbidden"]);
    wait_for_staleness(&guard, true);
    cluster.expect_eviction(&primary, UNVERIFIED);
    assert_eq!(cluster.api.evict(&primary).causes(), ["guard/Unverified"]);

    cluster.api.patch(role_path, &json!({"rules": rules}));
    wait_for_staleness(&guard, false);
    cluster.api.evict(&primary).expect_success();
    assert_eq!(guard.failed_open(&cluster), failed_open);
}
