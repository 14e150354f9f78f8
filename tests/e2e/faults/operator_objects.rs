//! An operator's own object may not be read, cannot be watched, or has changed unseen.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use super::link::{Condition, Link};
use super::minimal::{self, metric};
use crate::harness::fixtures::pod;
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Verdict, eventually, path_of, pod_path, wait_until,
};

const QUORUM: &str = "quorum/QuorumAtRisk";
const MEMBER: &str = "db/books-0";

/// A `Ledger` of this size and phase. Three of its pods run.
fn ledger(replicas: u32, phase: &str) -> Value {
    json!({
        "apiVersion": "example.com/v1",
        "kind": "Ledger",
        "metadata": {"namespace": "db", "name": "books"},
        "spec": {"replicas": replicas},
        "status": {"phase": phase},
    })
}

fn grant(cluster: &Cluster, verbs: &[&str]) {
    let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "ledgers"}));
    cluster.api.apply(&json!({
        "apiVersion": version, "kind": "ClusterRole", "metadata": metadata,
        "rules": [{"apiGroups": ["example.com"], "resources": ["ledgers"], "verbs": verbs}],
    }));
    cluster.api.apply(&json!({
        "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "ledgers"},
        "subjects": [{"kind": "ServiceAccount", "namespace": "drainguard", "name": "drainguard"}],
    }));
}

#[test]
fn an_operators_object_is_read_live_and_holds_up_only_its_own_group() {
    let cluster = minimal::cluster();
    cluster.add_crd("example.com", "Ledger");
    cluster.add_crd("postgresql.cnpg.io", "Cluster");
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let link = Link::spawn_replica(&cluster, &mut guard);
    guard.wait_until_reached(&cluster);
    let failed_open = guard.failed_open(&cluster);

    cluster.create(&ledger(5, "Healthy"));
    for (ordinal, node) in ["node-1", "node-2", "node-2"].into_iter().enumerate() {
        let labels = json!({"app": "ledger", "ledger": "books"});
        minimal::add_pod(&cluster, &pod(&format!("db/books-{ordinal}"), node, &labels));
    }
    cluster.set_policy(&json!({"profiles": [{
        "name": "ledger",
        "rule": "quorum",
        "selector": {"matchLabels": {"app": "ledger"}},
        "groupBy": ["ledger"],
        "resource": {
            "apiVersion": "example.com/v1",
            "kind": "Ledger",
            "size": ".spec.replicas",
            "health": {"path": ".status.phase", "healthy": ["Healthy"]},
        },
    }]}));

    without_access_the_pods_alone_decide(&cluster);
    a_failing_watch_holds_only_its_group(&cluster, &guard);
    size_and_health_count(&cluster);
    size_and_health_are_read_live(&cluster, &link);
    cloud_native_pgs_size_is_read_live(&cluster, &link);
    assert_eq!(guard.failed_open(&cluster), failed_open);
}

fn without_access_the_pods_alone_decide(cluster: &Cluster) {
    eventually("status to name the resource", || match cluster.drainguard("status") {
        output if output.stdout.contains("ledgers.example.com") => Ok(()),
        output => Err(format!("{output:?}")),
    });
    // `check` runs as an administrator here, and would know that five members are meant.
    cluster.expect_eviction_by(&cluster.api, MEMBER, Verdict::Allowed);
    cluster.kubelet.hold_unready("db/books-1");
    let reply = cluster.expect_eviction_by(&cluster.api, MEMBER, Verdict::Denied(&[QUORUM]));
    assert!(reply.message().contains("1 of 3 members"), "{reply:?}");
    cluster.kubelet.release("db/books-1");
}

fn a_failing_watch_holds_only_its_group(cluster: &Cluster, guard: &Drainguard) {
    let (other, _) = minimal::add_pair(cluster, "db/other");
    cluster.api.apply(&ledger(3, "Healthy"));
    grant(cluster, &["list"]);
    let is_held = || cluster.api.evict_dry_run(MEMBER).causes() == ["guard/Unverified"];
    wait_until("another group's pod to pass while this group is held", || {
        is_held() && cluster.api.evict_dry_run(&other).is_success() && is_held()
    });
    assert_eq!(metric(&guard.replicas[0], "drainguard_cache_stale "), 0.0);
    grant(cluster, &["list", "watch"]);
}

fn size_and_health_count(cluster: &Cluster) {
    for (object, words) in [(ledger(5, "Healthy"), "2 of 5"), (ledger(3, "Syncing"), "Syncing")] {
        cluster.api.apply(&object);
        let reply = cluster.expect_eviction(MEMBER, Verdict::Denied(&[QUORUM]));
        assert!(reply.message().contains(words), "{reply:?}");
        cluster.api.apply(&ledger(3, "Healthy"));
        cluster.expect_eviction(MEMBER, Verdict::Allowed);
    }
    cluster.drainguard("status").expect_success();
}

fn size_and_health_are_read_live(cluster: &Cluster, link: &Link) {
    let apply = |object: &Value| drop(cluster.api.apply(object));
    for changed in [ledger(5, "Healthy"), ledger(3, "Syncing")] {
        let heal = || apply(&ledger(3, "Healthy"));
        let reasons = denial_after_unseen_change(cluster, link, MEMBER, heal, || apply(&changed));
        assert_eq!(reasons, [QUORUM]);
    }
}

/// By the size in the cache, the primary would be told to wait for a standby that never comes.
fn cloud_native_pgs_size_is_read_live(cluster: &Cluster, link: &Link) {
    let (primary, standby) = minimal::add_pair(cluster, "db/pg");
    let object = json!({
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": {"namespace": "db", "name": "pg"},
        "spec": {"instances": 2},
    });
    let scale_up = || {
        cluster.api.apply(&object);
        if cluster.living_uid(&standby).is_none() {
            minimal::add_pod(cluster, &minimal::instance(&standby, "node-2", "replica"));
        }
    };
    let scale_down = || {
        cluster.api.patch(&path_of(&object), &json!({"spec": {"instances": 1}}));
        cluster.api.delete(&format!("{}?gracePeriodSeconds=0", pod_path(&standby)));
    };
    let reasons = denial_after_unseen_change(cluster, link, &primary, scale_up, scale_down);
    assert_eq!(reasons, ["primary/SolePrimary"]);
}

/// The reasons against an eviction that arrives before the cache has heard of `change`.
#[track_caller]
fn denial_after_unseen_change(
    cluster: &Cluster,
    link: &Link,
    pod: &str,
    heal: impl Fn(),
    change: impl Fn(),
) -> Vec<String> {
    // Only an approval from the cache goes on to read the group's Lease, which does not exist.
    let lease_reads = || {
        let labels = [r#"resource="leases""#, r#"verb="GET""#, r#"code="404""#];
        cluster.api_server_metric("apiserver_request_total", &labels)
    };
    eventually("a request to get ahead of the change", || {
        heal();
        cluster.expect_eviction(pod, Verdict::Allowed);
        link.set(Condition::Stalled);
        change();
        let before = lease_reads();
        let reply = thread::scope(|scope| {
            let request = scope.spawn(|| cluster.api.evict_dry_run(pod));
            thread::sleep(Duration::from_millis(500));
            link.set(Condition::Up);
            request.join().expect("a reply")
        });
        let was_verified = lease_reads() > before && reply.causes() != ["guard/Unverified"];
        let reasons = reply.causes().into_iter().map(str::to_owned).collect();
        was_verified.then_some(reasons).ok_or_else(|| format!("{reply:?}"))
    })
}
