//! Database primaries and their standbys.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::harness::fixtures::{Cnpg, Member, Patroni, pod};
use crate::harness::{ClusterOptions, DrainguardOptions, Reply, Scene, Verdict, pod_path};
use crate::stories::postgres;

const SOLE_PRIMARY: Verdict = Verdict::Denied(&["primary/SolePrimary"]);
const NO_READY_STANDBY: Verdict = Verdict::Denied(&["primary/NoReadyStandby"]);

#[test]
fn a_sole_primary_goes_only_after_the_suggested_command() {
    postgres::sole_primary();
}

#[test]
fn a_drain_waits_for_the_standby_and_then_finishes() {
    postgres::standby_not_ready();
}

#[test]
fn parallel_drains_take_one_member_at_a_time() {
    postgres::parallel_drains();
}

#[test]
fn parallel_drains_take_the_standby_first_when_a_budget_holds_the_primary() {
    postgres::parallel_drains_with_budget();
}

#[test]
fn a_standby_that_cannot_take_over_does_not_count() {
    let cluster = Scene::start(&["node-1", "node-2", "node-3"]);
    let postgres = Patroni::new("db/pg", 2).apart().start(&cluster);
    for (member, cause) in [
        (Member::Lagging, "lag"),
        (Member::NoFailover, "nofailover"),
        (Member::Stopped, "stopped"),
        (Member::Unreadable, "status"),
    ] {
        postgres.set("db/pg-1", Member::Healthy);
        cluster.expect_eviction("db/pg-0", Verdict::Allowed);

        // With no wait for the cache: an approval must rest on a live read.
        postgres.set("db/pg-1", member);
        let reply = cluster.api.evict("db/pg-0");
        assert_eq!(reply.causes(), ["primary/NoReadyStandby"], "{member:?}: {reply:?}");
        let message = reply.message();
        assert!(message.contains("pg-1") && message.contains(cause), "{message}");
    }
}

#[test]
fn of_a_primary_and_its_last_standby_evicted_together_exactly_one_goes() {
    let cluster = two_replicas();
    for round in 0..8 {
        let _postgres = Patroni::new(&format!("db/pg{round}"), 2).apart().start(&cluster);
        let pods = [0, 1].map(|member| format!("db/pg{round}-{member}"));
        for pod in &pods {
            cluster.expect_eviction(pod, Verdict::Allowed);
        }

        let replies = evict_together(&cluster, &pods);

        let mut codes = replies.each_ref().map(|reply| reply.code);
        codes.sort_unstable();
        assert_eq!(codes, [201, 429], "round {round}: {replies:?}");
    }
}

#[test]
fn a_primary_that_a_budget_holds_never_keeps_its_standby_from_going() {
    let cluster = two_replicas();
    for round in 0..4 {
        let postgres = Patroni::new(&format!("db/pg{round}"), 2).apart().start(&cluster);
        postgres.add_budget(&cluster);
        let pods = [0, 1].map(|member| format!("db/pg{round}-{member}"));
        cluster.expect_eviction(&pods[0], Verdict::Denied(&["budget/BudgetExhausted"]));
        cluster.expect_eviction(&pods[1], Verdict::Allowed);
        if round % 2 == 1 {
            // An override passes drainguard, but not the budget, so it must reserve nothing.
            let primary = pod_path(&pods[0]);
            cluster.api.annotate(&primary, "drainguard.dev/allow", Some("test"));
            cluster.expect_eviction(&pods[0], Verdict::Denied(&["DisruptionBudget"]));
        }
        assert_eq!(cluster.api.evict(&pods[0]).code, 429);

        let replies = evict_together(&cluster, &pods);

        let codes = replies.each_ref().map(|reply| reply.code);
        assert_eq!(codes, [429, 201], "round {round}: {replies:?}");
    }
}

#[test]
fn an_override_holds_until_its_time_and_not_with_an_unreadable_one() {
    let cluster = Scene::start(&["node-1"]);
    let _postgres = Patroni::new("db/pg", 1).start(&cluster);
    let overridden = Verdict::Warned(&["primary/SolePrimary"]);
    for path in ["/api/v1/nodes/node-1", &pod_path("db/pg-0")] {
        let until = |time| cluster.api.annotate(path, "drainguard.dev/allow-until", Some(time));
        cluster.expect_eviction("db/pg-0", SOLE_PRIMARY);
        cluster.api.annotate(path, "drainguard.dev/allow", Some("planned"));
        cluster.expect_eviction("db/pg-0", overridden);

        until("tomorrow");
        let reply = cluster.expect_eviction("db/pg-0", SOLE_PRIMARY);
        assert!(reply.message().contains("allow-until"), "{reply:?}");

        until("2999-01-01T00:00:00Z");
        cluster.expect_eviction("db/pg-0", overridden);
        until("2001-01-01T00:00:00Z");
        cluster.expect_eviction("db/pg-0", SOLE_PRIMARY);
    }
}

#[test]
fn a_cloudnativepg_crd_that_is_installed_later_is_picked_up() {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let postgres = Cnpg::start(&cluster, "db/orders", &["node-1"]);
    cluster.expect_eviction("db/orders-1", SOLE_PRIMARY);

    postgres.declare_instances(&cluster, 2);
    cluster.expect_eviction("db/orders-1", NO_READY_STANDBY);

    // An object that cannot be read is logged, and the watch goes on.
    cluster.api.create(&json!({
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Cluster",
        "metadata": {"namespace": "db", "name": "garbled"},
        "spec": {"instances": "many"},
    }));
    cluster.guard.wait_for_log(&["db/garbled", "cannot be read"]);
    cluster.kubectl.run("delete clusters.postgresql.cnpg.io -n db orders").expect_success();
    cluster.expect_eviction("db/orders-1", SOLE_PRIMARY);

    let mut labels = cluster.pod("db/orders-1")["metadata"]["labels"].take();
    labels["cnpg.io/instanceRole"] = json!("replica");
    labels["role"] = json!("replica");
    cluster.create(&pod("db/orders-2", "node-2", &labels));
    cluster.expect_eviction("db/orders-1", Verdict::Allowed);
}

fn two_replicas() -> Scene {
    let guard = DrainguardOptions { processes: 2, ..DrainguardOptions::default() };
    Scene::start_with(ClusterOptions::default(), guard, &["node-1", "node-2", "node-3"])
}

/// Evicts both pods at the same moment, with their replacements kept from turning Ready.
fn evict_together(cluster: &Scene, pods: &[String; 2]) -> [Reply; 2] {
    for pod in pods {
        cluster.kubelet.delay_ready(pod, Duration::MAX);
    }
    let barrier = Barrier::new(pods.len());
    let evict = |pod| {
        barrier.wait();
        cluster.api.evict(pod)
    };
    thread::scope(|scope| {
        let threads = pods.each_ref().map(|pod| scope.spawn(move || evict(pod)));
        threads.map(|thread| thread.join().expect("an eviction"))
    })
}
