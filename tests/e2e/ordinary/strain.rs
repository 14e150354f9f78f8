//! drainguard's own troubles never hold an ordinary pod.

use serde_json::{Value, json};

use super::pool::{Degraded, Pool};
use super::{BUDGET, DOWNTIME, LAST_REPLICA};
use crate::faults::link::{Condition, Link};
use crate::faults::minimal::{self, metric, review};
use crate::faults::wire::Connection;
use crate::harness::fixtures::App;
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Signal, Verdict, pod_path, wait_until,
};

const UNVERIFIED: &str = "guard/Unverified";
/// More than a replica verifies at once.
const FLOOD: usize = 256 + 20;

#[test]
fn an_ordinary_pod_passes_while_drainguard_is_overloaded_cut_off_or_stale() {
    let cluster = Cluster::start();
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let link = Link::spawn_replica(&cluster, &mut guard);
    guard.wait_until_reached(&cluster);
    let failed_open = guard.failed_open(&cluster);
    let pool = Pool::new(&cluster, "shop", 3);
    // Approving one of two replicas takes a reservation, so these need the API server.
    let [flooded, stalled] = ["shop/flooded", "shop/stalled"].map(|id| {
        let pod = pool.run(App::deployment(id, 2)).remove(0);
        pool.expect_eviction(&pod, Verdict::Untouched);
        pod
    });
    let Degraded { up, .. } = pool.run_degraded(App::deployment("shop/degraded", 2));
    pool.expect_eviction(&up, Verdict::Denied(&[LAST_REPLICA]));
    minimal::add_pod(&cluster, &minimal::instance("db/pair-1", "shop-1", "primary"));
    minimal::add_pod(&cluster, &minimal::instance("db/pair-2", "shop-2", "replica"));
    pool.expect_eviction("db/pair-1", Verdict::Allowed);

    link.set(Condition::Stalled);
    let reply = cluster.api.evict(&stalled);
    assert!(reply.is_success() && reply.warning(UNVERIFIED).is_some(), "{reply:?}");
    link.set(Condition::Up);

    every_review_of_a_flood_passes(&cluster, &guard, &flooded);

    link.set(Condition::Cut);
    wait_until("a stale cache", || metric(&guard.replicas[0], "drainguard_cache_stale ") == 1.0);
    assert_eq!(cluster.api.evict("db/pair-1").causes(), [UNVERIFIED]);
    let output = cluster.kubectl.run(&format!(
        "drain {} --pod-selector app.kubernetes.io/name=degraded",
        cluster.node_of(&up)
    ));
    assert!(!output.expect_success().stderr.contains("error"));
    assert_eq!(cluster.living_uid(&up), None);
    assert_eq!(guard.failed_open(&cluster), failed_open);
}

#[test]
fn a_pod_that_passes_a_budget_which_the_cache_shows_as_spent_is_recorded() {
    let cluster = Cluster::start();
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    let link = Link::spawn_replica(&cluster, &mut guard);
    guard.wait_until_reached(&cluster);
    let pool = Pool::new(&cluster, "shop", 2);
    let [(_, deleted), (budget, evicted)] = ["shop/deleted", "shop/evicted"].map(|id| {
        let app = App::deployment(id, 1).max_unavailable(0);
        let pod = pool.run(app.clone()).remove(0);
        wait_until("a refusal", || cluster.api.evict(&pod).warning(BUDGET).is_some());
        (app.budget_path().expect("a budget"), pod)
    });
    // A rollout also removes a pod whose eviction has just been refused.
    cluster.api.delete(&pod_path(&deleted));

    // Another replica may approve a retry, once the sibling is up.
    let covered = pool.run_degraded(App::deployment("shop/covered", 2).max_unavailable(1));
    wait_until("a refusal", || cluster.api.evict_dry_run(&covered.up).warning(BUDGET).is_some());
    assert!(!cluster.api.evict(&covered.up).is_success());

    link.set(Condition::Stalled);
    cluster.kubelet.release(&covered.down);
    pool.evict_in_the_end(&covered.up);
    cluster.api.delete(&budget);
    let reply = pool.evict_in_the_end(&evicted);
    assert!(reply.warning(BUDGET).is_some(), "{reply:?}");
    link.set(Condition::Up);

    cluster.expect_record(&evicted, &json!({"reason": DOWNTIME, "outcome": "Allowed"}));
    assert_eq!(metric(&guard.replicas[0], "drainguard_downtime_total{"), 1.0);
    for pod in [deleted, covered.up] {
        assert!(cluster.records_of(&pod).iter().all(|record| record["reason"] != DOWNTIME));
    }
}

fn every_review_of_a_flood_passes(cluster: &Cluster, guard: &Drainguard, pod: &str) {
    let (replica, bundle) = (&guard.replicas[0], guard.ca_bundle());
    let allowed = r#"drainguard_requests_total{kind="eviction",decision="allow",dry_run="false"}"#;
    let before = metric(replica, allowed);
    let body = review(pod).to_string();
    let post = |_| {
        let mut connection = Connection::open(replica.webhook_address(), &bundle).expect("TLS");
        connection.start_request(&format!("content-length: {}", body.len()));
        connection.send(body.as_bytes());
        connection
    };

    // No live read returns, so each review waits in its verification.
    cluster.signal_api_server(Signal::Stop);
    let waiting: Vec<Connection> = (0..FLOOD).map(post).collect();
    wait_until("the surplus to pass", || metric(replica, allowed) >= before + 20.0);
    cluster.signal_api_server(Signal::Continue);

    let mut surplus = 0;
    for reply in waiting.into_iter().map(Connection::read_to_close) {
        let (_, body) = reply.split_once("\r\n\r\n").expect("a reply");
        let answer: Value = serde_json::from_str(body).expect(body);
        assert_eq!(answer["response"]["allowed"], true, "{answer}");
        surplus += usize::from(body.contains("too many requests"));
    }
    assert!(surplus > 0);
}
