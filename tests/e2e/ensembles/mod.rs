//! All of a real system's nodes are drained at once while a client writes.
//!
//! Tests start in the order of their names. These wait for long, so their name comes early.

mod data;
mod drains;

use std::time::Duration;

use self::drains::{OLD_NODES, drain_at_once};
use crate::harness::ensemble::{Ceph, Ensemble, Etcd, MongoDb, Redis, System};
use crate::harness::fixtures::Rook;
use crate::harness::{Cluster, Scene, Verdict, text, wait_until};

fn expect_quorum_to_hold<S: System>(name: &str, cluster: &Cluster, ensemble: &Ensemble<S>) {
    let outcome = drain_at_once(cluster, ensemble, Duration::from_secs(80));
    println!("{name}, guarded: {outcome}");
    assert_eq!((outcome.fewest_members, outcome.outages, outcome.lost), (2, 0, 0), "{outcome}");
}

fn guarded<S: System>(name: &str) {
    let cluster = Scene::start(&OLD_NODES[..3]);
    expect_quorum_to_hold(name, &cluster, &Ensemble::<S>::start(&cluster));
}

fn unguarded<S: System>(name: &str) {
    let cluster = Cluster::start();
    cluster.add_nodes(&OLD_NODES[..3]);
    let ensemble = Ensemble::<S>::start(&cluster);
    let outcome = drain_at_once(&cluster, &ensemble, Duration::from_secs(15));
    println!("{name}, unguarded: {outcome}");
    assert!(outcome.fewest_members < 2 && outcome.outages > 0, "{outcome}");
}

#[test]
fn etcd_keeps_its_quorum_and_every_write() {
    guarded::<Etcd>("etcd");
}

#[test]
fn mongodb_keeps_its_quorum_and_every_write() {
    guarded::<MongoDb>("MongoDB");
}

#[test]
fn redis_keeps_its_sentinels_quorum_and_every_replicated_write() {
    guarded::<Redis>("Redis");
}

#[test]
#[ignore = "needs Debian's package lists, and waits a minute for each mon to settle"]
fn ceph_mons_keep_their_quorum_and_their_own_health_is_read() {
    let cluster = Scene::start(&OLD_NODES[..3]);
    let ceph = Ensemble::<Ceph>::start(&cluster);
    let _rook = ceph.publish_health(&cluster);
    let mons = ceph.pods(&cluster);
    let (a, c) = (&mons[0], &mons[2]);
    cluster.expect_eviction(a, Verdict::Allowed);

    // Its pod stays Ready, so only Ceph's health can tell.
    ceph.stop(2);
    wait_until("the mons to miss mon c", || {
        let details = cluster.api.get(Rook::CEPH_CLUSTER)["status"]["ceph"]["details"].take();
        text(&details["MON_DOWN"]["message"]).starts_with("1/3 mons down")
    });
    let denial = cluster.expect_eviction(a, Verdict::Denied(&["quorum/QuorumAtRisk"]));
    assert!(denial.message().contains("is out of quorum"), "{denial:?}");
    cluster.expect_eviction(c, Verdict::Allowed);
    ceph.start_again(2);
    cluster.expect_eviction(a, Verdict::Allowed);

    expect_quorum_to_hold("Ceph", &cluster, &ceph);
}

#[test]
#[ignore = "a control, which runs none of drainguard"]
fn etcd_loses_its_quorum_without_drainguard() {
    unguarded::<Etcd>("etcd");
}

#[test]
#[ignore = "a control, which runs none of drainguard"]
fn mongodb_loses_its_quorum_without_drainguard() {
    unguarded::<MongoDb>("MongoDB");
}

#[test]
#[ignore = "a control, which runs none of drainguard"]
fn redis_loses_its_quorum_without_drainguard() {
    unguarded::<Redis>("Redis");
}

#[test]
#[ignore = "a control, which runs none of drainguard"]
fn ceph_mons_lose_their_quorum_without_drainguard() {
    unguarded::<Ceph>("Ceph");
}
