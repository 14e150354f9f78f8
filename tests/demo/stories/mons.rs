//! The story of the `mon-failover` and `quorum` rules.

use super::terminal::{Drain, run, say};
use crate::harness::fixtures::Rook;
use crate::harness::{Availability, Scene, Verdict};

pub fn pinned_mons() {
    let nodes = ["node-1", "node-2", "node-3"];
    let cluster = Scene::start(&nodes);
    let rook = Rook::start(&cluster, &nodes);
    let (mon_a, mon_b) = (&rook.mons[0], &rook.mons[1]);
    cluster.expect_eviction(mon_a, Verdict::Denied(&["mon-failover/NoFailoverTarget"]));
    let availability = Availability::watch(&cluster, "rook-ceph/*");

    say("Three mons on three nodes. If one leaves, Rook has no node for its replacement.");
    let mut first = Drain::start(&cluster.kubectl, "node-1");
    first.expect_denial("mon-failover/NoFailoverTarget");

    say("A fourth node joins. The mon goes, and a warning says what happens next.");
    cluster.add_nodes(&["node-4"]);
    first.expect_drained();
    let warning = first.expect_warning("mon-failover/PinnedMon");
    assert!(warning.contains("20 min") && warning.contains("kubectl "), "{warning}");

    say("With that mon still down, a second one would cost Ceph its quorum.");
    let mut second = Drain::start(&cluster.kubectl, "node-2");
    second.expect_denial("quorum/QuorumAtRisk");
    assert!(cluster.living_uid(mon_b).is_some());

    say("node-1 comes back, its mon rejoins, and the second drain goes on by itself.");
    run(&cluster.kubectl, "kubectl uncordon node-1").expect_success();
    second.expect_drained();
    assert_eq!(availability.lowest(), 2);
}
