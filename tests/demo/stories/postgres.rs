//! Stories of the `primary` and `budget` rules.

use std::time::Duration;

use super::terminal::{Drain, follow_advice, say};
use crate::harness::fixtures::{Patroni, RunningPatroni};
use crate::harness::{Availability, Scene, Verdict, wait_until};

pub fn sole_primary() {
    let cluster = Scene::start(&["node-1"]);
    let postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.add_nodes(&["node-2"]);
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));
    let original = cluster.living_uid("db/pg-0");

    say("Postgres has a single instance, on node-1. A drain would take the database down.");
    let mut drain = Drain::start(&cluster.kubectl, "node-1");
    let message = drain.expect_denial("primary/SolePrimary");
    assert_eq!(cluster.living_uid("db/pg-0"), original);

    say("We accept the downtime, and paste the command from the message.");
    follow_advice(&cluster.kubectl, &message);
    drain.expect_drained();
    postgres.wait_until_whole(&cluster);
    assert_eq!(cluster.node_of("db/pg-0"), "node-2");
}

pub fn standby_not_ready() {
    let (cluster, postgres) = primary_and_standby();
    cluster.kubelet.hold_unready("db/pg-1");
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/NoReadyStandby"]));
    let original = cluster.living_uid("db/pg-0");

    say("pg-0 is the primary. Its standby, pg-1, is not ready to take over.");
    let mut drain = Drain::start(&cluster.kubectl, &cluster.node_of("db/pg-0"));
    let message = drain.expect_denial("primary/NoReadyStandby");
    assert!(message.contains("pg-1"), "{message}");
    assert_eq!(cluster.living_uid("db/pg-0"), original);

    say("The standby becomes ready, and the drain goes on by itself.");
    cluster.kubelet.release("db/pg-1");
    drain.expect_drained();
    postgres.wait_until_whole(&cluster);
    assert_eq!(postgres.primary(), "db/pg-1");
}

pub fn parallel_drains() {
    let (cluster, postgres) = primary_and_standby();
    cluster.expect_eviction("db/pg-0", Verdict::Allowed);
    cluster.expect_eviction("db/pg-1", Verdict::Allowed);
    let availability = Availability::watch(&cluster, "db/pg-*");

    say("The primary's node and the standby's are drained at once. Either pod alone may go.");
    let mut drains = drain_both(&cluster);
    wait_until("one drain to end", || !drains.iter_mut().all(Drain::is_running));
    if drains[0].is_running() {
        drains.reverse();
    }
    let [first, second] = &mut drains;
    first.expect_drained();
    second.expect_denial("primary/");

    say("Exactly one went. Once its replacement is ready, the other may follow.");
    cluster.kubelet.delay_ready("db/*", Duration::ZERO);
    second.expect_drained();
    postgres.wait_until_whole(&cluster);
    assert_eq!(availability.lowest(), 1);
}

pub fn parallel_drains_with_budget() {
    let (cluster, postgres) = primary_and_standby();
    postgres.add_budget(&cluster);
    cluster.expect_eviction("db/pg-0", Verdict::Denied(&["budget/BudgetExhausted"]));
    let original = cluster.living_uid("db/pg-0");
    let availability = Availability::watch(&cluster, "db/pg-*");

    say("The operator's budget holds the primary, so the one that goes must be the standby.");
    let [mut of_primary, mut of_standby] = drain_both(&cluster);
    let message = of_primary.expect_denial("budget/BudgetExhausted");
    assert!(message.contains("postgres-pg-pdb"), "{message}");
    of_standby.expect_drained();
    assert_eq!(cluster.living_uid("db/pg-0"), original);

    say("The standby is back on another node, and the operator switches over to it.");
    cluster.kubelet.delay_ready("db/*", Duration::ZERO);
    postgres.wait_until_whole(&cluster);
    postgres.switch_over("db/pg-1");
    of_primary.expect_drained();
    assert_eq!(availability.lowest(), 1);
}

/// Two members on a node each, and two spare nodes.
fn primary_and_standby() -> (Scene, RunningPatroni) {
    let cluster = Scene::start(&["node-1", "node-2"]);
    let postgres = Patroni::new("db/pg", 2).apart().start(&cluster);
    cluster.add_nodes(&["node-3", "node-4"]);
    (cluster, postgres)
}

/// Drains the nodes of pg-0 and pg-1, with their replacements kept from turning Ready.
fn drain_both(cluster: &Scene) -> [Drain; 2] {
    cluster.kubelet.delay_ready("db/*", Duration::MAX);
    let nodes = ["db/pg-0", "db/pg-1"].map(|pod| cluster.node_of(pod));
    nodes.map(|node| Drain::start(&cluster.kubectl, &node))
}
