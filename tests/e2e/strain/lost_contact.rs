//! What changes while a replica cannot reach the API server.

use serde_json::json;

use crate::faults::api_server::{start, wait_for_staleness};
use crate::faults::link::{Condition, Link};
use crate::faults::minimal::{DENIED, SOLE_PRIMARY, add_pod, instance};
use crate::harness::fixtures::pod;
use crate::harness::{Drainguard, Verdict, pod_path};

fn set(link: &Link, condition: Condition, guard: &Drainguard) {
    link.set(condition);
    wait_for_staleness(guard, condition == Condition::Cut);
}

#[test]
fn a_restore_of_etcd_is_noticed_however_far_it_has_moved_on() {
    let (cluster, mut guard, link) = start();
    cluster.back_up_etcd();
    add_pod(&cluster, &instance("db/lost-1", "node-2", "primary"));
    cluster.expect_eviction("db/lost-1", DENIED);

    set(&link, Condition::Cut, &guard);
    cluster.restore_etcd();
    // The new history passes the version at which the replica left the old one.
    for number in 0..50 {
        cluster.api.annotate(&pod_path(SOLE_PRIMARY), "example.com/n", Some(&number.to_string()));
    }
    add_pod(&cluster, &pod("db/lost-2", "node-1", &json!({})));
    set(&link, Condition::Up, &guard);
    guard.wait_until_reached(&cluster);

    cluster.expect_node_deletion("node-2", Verdict::Untouched);
    let promoted = instance("db/new-1", "node-1", "primary")["metadata"]["labels"].take();
    cluster.api.patch(&pod_path("db/lost-2"), &json!({"metadata": {"labels": promoted}}));
    cluster.expect_eviction("db/lost-2", DENIED);
}

#[test]
fn a_stale_denial_says_so_and_waits() {
    let (cluster, guard, link) = start();
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    set(&link, Condition::Cut, &guard);
    cluster.api.annotate(&pod_path(SOLE_PRIMARY), "drainguard.dev/allow", Some("planned"));

    let delete = cluster.api.send("DELETE", "/api/v1/nodes/node-1?dryRun=All", &json!(null));
    for reply in [cluster.api.evict(SOLE_PRIMARY), delete] {
        assert_eq!(reply.causes(), ["guard/Unverified"], "{reply:?}");
        let says = |words| reply.message().contains(words);
        assert!(says("stale") && says("Waiting helps") && !says("will not help"), "{reply:?}");
    }
    link.set(Condition::Up);
    cluster.expect_eviction(SOLE_PRIMARY, Verdict::Warned(&["planned"]));
}
