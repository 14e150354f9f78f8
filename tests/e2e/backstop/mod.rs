//! What stays held while drainguard is down, and what must not.

mod last_replica;
mod outage;
mod upkeep;

use crate::harness::{Cluster, wait_until};

/// Waits until the API server refuses the eviction because nobody answers for the backstop.
#[track_caller]
fn expect_held(cluster: &Cluster, pod: &str) {
    wait_until(&format!("{pod} to be held"), || {
        let reply = cluster.api.evict_dry_run(pod);
        reply.failed_closed()
    });
}
