//! A rolling restart under load.

use super::load::Load;
use super::minimal::{self, DENIED, SOLE_PRIMARY};
use crate::harness::{Drainguard, DrainguardOptions, Signal, wait_until};

#[test]
fn sigterm_under_load_drops_no_request_and_no_audit_entry() {
    let cluster = minimal::cluster();
    let mut guard = Drainguard::start_with(&cluster, DrainguardOptions::default());
    Drainguard::wait_for_backstop(&cluster, SOLE_PRIMARY, true);
    cluster.expect_eviction(SOLE_PRIMARY, DENIED);
    let failed_open = guard.failed_open(&cluster);

    // All of the API server's connections lead to the replica that stops.
    let load = Load::of_evictions(&cluster, 6);
    guard.spawn(&cluster).wait_until_ready();
    let old = &mut guard.replicas[0];
    old.process.signal(Signal::Terminate);
    wait_until("the replica to turn unready", || !old.is_ready());
    old.process.wait_for_success();
    let evictions = load.finish();
    assert_eq!(guard.failed_open(&cluster), failed_open);

    let new = &mut guard.replicas[1].process;
    new.signal(Signal::Terminate);
    new.wait_for_success();
    let records = cluster.api.list("/apis/drainguard.dev/v1alpha1/drainrecords");
    let counts: Vec<_> = records.iter().map(|it| &it["spec"]["count"]).collect();
    assert_eq!(counts, [evictions]);
}
