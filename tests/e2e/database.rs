//! Drains of real Patroni and PostgreSQL while a client writes, with and without drainguard.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::database::{Postgres, RunningPostgres, Store, Writes};
use crate::harness::{Availability, Cluster, Process, Scene, Verdict, wait_until};

const NODES: &[&str] = &["node-1", "node-2", "node-3"];
const NO_STANDBY: &str = "primary/NoReadyStandby";

/// A member that moves is away for as long as its volume would take to follow it.
fn postgres(cluster: &Cluster) -> RunningPostgres {
    let postgres = Postgres { restart_delay: Duration::from_secs(10), ..Postgres::default() };
    postgres.start(cluster)
}

/// The primary's node, the standby's and the spare one.
fn nodes_by_role(cluster: &Cluster, postgres: &RunningPostgres) -> [String; 3] {
    let used = [&postgres.primary(), &postgres.standbys()[0]].map(|pod| cluster.node_of(pod));
    let spare = NODES.iter().find(|node| !used.iter().any(|it| it == *node));
    let [primary, standby] = used;
    [primary, standby, spare.expect("a spare node").to_string()]
}

/// Drains and uncordons each node. Also gives the fewest members that were Ready at any moment.
fn drain_in_turn(cluster: &Cluster, postgres: &RunningPostgres) -> (Writes, usize) {
    let members = Availability::watch(cluster, "db/pg-*");
    let writer = postgres.writer();
    for node in nodes_by_role(cluster, postgres) {
        cluster.kubectl.drain(&node).wait_for_success();
        cluster.uncordon(&node);
    }
    postgres.wait_until_whole();
    (writer.finish(), members.lowest())
}

/// Drains the primary's node while the standby is stopped and no other node has room.
/// The standby starts again after `meanwhile`, which is given the drain.
fn drain_without_standby(
    cluster: &Cluster,
    postgres: &RunningPostgres,
    meanwhile: impl FnOnce(&mut Process),
) -> Writes {
    let [node, _, spare] = nodes_by_role(cluster, postgres);
    let standby = &postgres.standbys()[0];
    cluster.cordon(&spare);
    let mut writer = postgres.writer();
    writer.wait_for_rows();
    postgres.stop(standby);
    writer.wait_for_rows();

    let mut drain = cluster.kubectl.drain(&node);
    meanwhile(&mut drain);
    postgres.start(standby);
    drain.wait_for_success();
    wait_until("the standby to lead", || postgres.primary() == *standby);
    writer.finish()
}

#[test]
fn drains_keep_a_member_up_and_every_acknowledged_row() {
    let cluster = Scene::start(NODES);
    let postgres = postgres(&cluster);

    let (writes, fewest_members) = drain_in_turn(&cluster, &postgres);
    writes.expect_no_loss("every node in turn");
    assert_eq!(fewest_members, 1);

    let primary = postgres.primary();
    let writes = drain_without_standby(&cluster, &postgres, |drain| {
        let denial = drain.wait_for_line(&format!("denied the request: {NO_STANDBY}"));
        assert!(denial.contains("stopped"), "{denial}");
        assert!(cluster.living_uid(&primary).is_some());
        assert_eq!(postgres.query("SELECT pg_is_in_recovery()"), "f\n");
    });
    writes.expect_no_loss("standby stopped");
}

#[test]
#[ignore = "the control for docs/evidence.md, which runs none of drainguard"]
fn the_same_drains_without_drainguard_cause_an_outage_and_lose_rows() {
    let cluster = Cluster::start();
    cluster.add_nodes(NODES);
    let postgres = postgres(&cluster);

    let (writes, fewest_members) = drain_in_turn(&cluster, &postgres);
    println!("every node in turn, unguarded: {writes}");
    assert_eq!(fewest_members, 0);

    let writes = drain_without_standby(&cluster, &postgres, |drain| {
        drain.wait_for_success();
    });
    println!("standby stopped, unguarded: {writes}");
    assert!(writes.lost > 0);
}

#[test]
fn what_real_patroni_publishes_decides_whether_the_primary_may_go() {
    let cluster = Scene::start(NODES);
    let postgres = Postgres { store: Store::Endpoints, ..Postgres::default() };
    let postgres = postgres.start(&cluster);
    let (primary, standby) = (&postgres.primary(), &postgres.standbys()[0]);
    let may_go = || cluster.expect_eviction(primary, Verdict::Allowed);
    let must_stay = |why: &str| {
        wait_until(&format!("a denial that says {why:?}"), || {
            let reply = cluster.expect_eviction(primary, Verdict::Denied(&[NO_STANDBY]));
            reply.message().contains(why)
        });
    };
    may_go();

    postgres.configure("pause", json!(true));
    must_stay("paused");
    postgres.configure("pause", Value::Null);
    may_go();

    for tags in [json!({"nofailover": true}), json!({"failover_priority": 0})] {
        postgres.tag(standby, &tags);
        must_stay("nofailover");
        postgres.tag(standby, &json!({"failover_priority": 1}));
        may_go();
    }

    for mode in [json!(true), json!("quorum")] {
        postgres.tag(standby, &json!({"nosync": true}));
        postgres.configure("synchronous_mode", mode);
        must_stay("synchronous");
        postgres.tag(standby, &json!({"failover_priority": 1}));
        may_go();
    }
    postgres.configure("synchronous_mode", json!(false));
    wait_until("synchronous mode to end", || postgres.published("-sync")["sync_standby"].is_null());

    // Patroni would promote this standby, and the rows written meanwhile would be lost.
    postgres.allow_replication(false);
    postgres.query("CREATE TABLE missed ()");
    must_stay("not streaming");
    postgres.allow_replication(true);
    may_go();
}
