//! `Switchover` with real Patroni and PostgreSQL, Zalando's budget, and a client that writes.

use std::time::Instant;

use serde_json::json;

use super::{SWITCHOVER, attempt, denied_as, expect_end, run_out_the_clock, set_policy, settle};
use crate::harness::database::{Postgres, RunningPostgres, Store};
use crate::harness::{Cluster, Drainguard, Scene, text, wait_until};

const NODES: &[&str] = &["node-1", "node-2", "node-3", "node-4"];

#[test]
fn a_drain_that_the_budget_holds_ends_by_itself() {
    let cluster = Cluster::start();
    cluster.add_nodes(NODES);
    let mut guard = Drainguard::start(&cluster);
    let postgres = Postgres::default().start(&cluster);
    postgres.add_budget(&cluster);

    step("hand-over", &cluster, &postgres, || {
        let primary = postgres.primary();
        let old = cluster.pod(&primary);
        let mut drain = cluster.kubectl.drain(&cluster.node_of(&primary));
        wait_until("the drain to hang", || {
            drain.output().matches("request: budget/BudgetExhausted").count() >= 2
        });
        assert_eq!(postgres.primary(), primary);

        cluster.grant_handover();
        set_policy(&cluster, "Enforce");
        drain.wait_for_success();
        expect_end(&cluster, &old, SWITCHOVER, "HandedOver");
    });

    step("drainguard killed", &cluster, &postgres, || {
        let (primary, before) = (postgres.primary(), timeline(&postgres));
        let old = cluster.pod(&primary);
        let mut drain = cluster.kubectl.drain(&cluster.node_of(&primary));
        wait_until("a request to Patroni", || {
            postgres.published("-failover")["member"].is_string()
        });
        // With no replica to answer, the backstop refuses the next try, and kubectl gives up.
        guard.replicas[0].process.kill();
        drain.wait_for_line(Drainguard::BACKSTOP_WEBHOOK);
        assert!(!drain.wait().success());
        guard.replicas[0].restart();
        guard.wait_until_reached(&cluster);
        cluster.kubectl.drain(text(&old["spec"]["nodeName"])).wait_for_success();
        expect_end(&cluster, &old, SWITCHOVER, "HandedOver");
        assert_eq!(timeline(&postgres), before + 1, "one switchover");
    });
    let unanswered = guard.failed_open(&cluster);

    step("pool cordoned, in turn", &cluster, &postgres, || {
        for node in cordon_the_pool(&cluster, &postgres) {
            cluster.kubectl.drain(&node).wait_for_success();
        }
    });
    step("pool cordoned, at once", &cluster, &postgres, || {
        let pool = cordon_the_pool(&cluster, &postgres);
        for mut drain in pool.map(|node| cluster.kubectl.drain(&node)) {
            drain.wait_for_success();
        }
    });
    assert_eq!(guard.failed_open(&cluster), unanswered);
}

#[test]
fn a_candidate_that_dies_half_way_leaves_a_primary_serving() {
    let cluster = Scene::start(NODES);
    cluster.grant_handover();
    set_policy(&cluster, "Enforce");
    let postgres = Postgres { store: Store::Endpoints, ..Postgres::default() };
    let postgres = postgres.start(&cluster);
    postgres.add_budget(&cluster);

    step("candidate dies", &cluster, &postgres, || {
        let (primary, candidate) = (&postgres.primary(), &postgres.standbys()[0]);
        let (old, node) = (cluster.pod(primary), cluster.node_of(primary));
        cluster.cordon(&node);
        settle(&cluster, primary, denied_as(SWITCHOVER));
        let mut drain = cluster.kubectl.drain(&node);
        // The worst moment: the primary has found the candidate fit, and is shutting down.
        postgres.wait_for_log(primary, "Demoting self");
        postgres.crash(candidate);
        cluster.kubelet.hold_unready(candidate);

        postgres.wait_for_log(primary, "promoted self to leader");
        assert_eq!(postgres.primary(), *primary);
        run_out_the_clock(&cluster, primary);
        let why = expect_end(&cluster, &old, SWITCHOVER, "HandoverFailed");
        assert!(why.contains("not Ready"), "{why}");
        drain.wait_for_line("primary/NoReadyStandby");
        drain.kill();
        assert_eq!(cluster.living_uid(primary).unwrap(), old["metadata"]["uid"]);

        postgres.start(candidate);
        cluster.kubelet.release(candidate);
    });

    wait_until("the uncordon to clear the failed attempt", || {
        attempt(&cluster, &postgres.primary()).is_none()
    });
    postgres.configure("synchronous_mode", json!(true));
    wait_until("a synchronous standby", || postgres.published("-sync")["sync_standby"].is_string());
    step("synchronous mode", &cluster, &postgres, || {
        let node = cluster.node_of(&postgres.primary());
        cluster.kubectl.drain(&node).wait_for_success();
    });
}

/// Runs `drains` while a client writes, and leaves the database whole and every node open.
fn step(title: &str, cluster: &Cluster, postgres: &RunningPostgres, drains: impl FnOnce()) {
    let writer = postgres.writer();
    let start = Instant::now();
    drains();
    let title = format!("{title} ({:.0?})", start.elapsed());
    writer.finish().expect_no_loss(&title);
    NODES.iter().for_each(|node| cluster.uncordon(node));
    postgres.wait_until_whole();
}

/// Cordons every node that has a member, and returns them, the primary's first.
fn cordon_the_pool(cluster: &Cluster, postgres: &RunningPostgres) -> [String; 2] {
    let pool = [&postgres.primary(), &postgres.standbys()[0]].map(|pod| cluster.node_of(pod));
    pool.iter().for_each(|node| cluster.cordon(node));
    pool
}

/// Each promotion starts a new timeline.
fn timeline(postgres: &RunningPostgres) -> u64 {
    let status = postgres.status(&postgres.primary());
    status["timeline"].as_u64().expect("a timeline")
}
