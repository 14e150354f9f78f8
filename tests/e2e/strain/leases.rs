//! Leases that no replica of this release wrote.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{scene, side_by_side};
use crate::faults::minimal::add_pair;
use crate::harness::{Cluster, Drainguard, Verdict, text};

const LEDGER: &str = "drainguard.dev/ledger";
const GROUP: &str = "drainguard.dev/group";
const HELD: Verdict = Verdict::Denied(&["primary/NoReadyStandby"]);

/// A primary whose standby is reserved and still runs, and the path and ledger of their Lease.
fn reserved_pair(cluster: &Cluster, group: &str) -> (String, String, Value) {
    let (primary, standby) = add_pair(cluster, group);
    cluster.expect_eviction_by(&cluster.api, &standby, Verdict::Allowed);
    // The API server refuses this after admission.
    let mut eviction = crate::harness::eviction(&standby);
    eviction["deleteOptions"] = json!({"preconditions": {"resourceVersion": "1"}});
    let lease = crate::harness::eventually("a Lease", || {
        let reply = cluster.api.post_eviction(&standby, "", &eviction);
        let namespace = crate::harness::split_id(group).0;
        let is_own =
            |it: &Value| text(&it["metadata"]["annotations"][GROUP]).starts_with(namespace);
        cluster.api.list(Drainguard::LEASES).into_iter().find(is_own).ok_or(format!("{reply:?}"))
    });
    let path = format!("{}/{}", Drainguard::LEASES, text(&lease["metadata"]["name"]));
    let ledger = serde_json::from_str(text(&lease["metadata"]["annotations"][LEDGER]));
    (primary, path, ledger.expect("a ledger"))
}

fn corrupt(cluster: &Cluster) {
    let (primary, lease, _) = reserved_pair(cluster, "corrupt/pg");
    cluster.api.patch(&lease, &json!({"metadata": {"annotations": {LEDGER: "{", GROUP: null}}}));
    cluster.expect_eviction_by(&cluster.api, &primary, Verdict::Denied(&["guard/Unverified"]));
    cluster.expect_eviction_by(&cluster.api, &primary, Verdict::Allowed);
    cluster.api.evict(&primary).expect_success();
}

fn five_years(cluster: &Cluster) {
    let (primary, lease, mut ledger) = reserved_pair(cluster, "future/pg");
    let expires = Timestamp::now() + SignedDuration::from_hours(5 * 365 * 24);
    ledger["reservations"][0]["expires"] = json!(expires);
    cluster.api.annotate(&lease, LEDGER, Some(&ledger.to_string()));
    cluster.expect_eviction_by(&cluster.api, &primary, HELD);
    cluster.expect_eviction_by(&cluster.api, &primary, Verdict::Allowed);
}

fn later_release(cluster: &Cluster) {
    let (primary, lease, mut ledger) = reserved_pair(cluster, "later/pg");
    ledger["attempt"] = json!({"action": {"type": "Teleport"}, "started": Timestamp::now()});
    cluster.api.annotate(&lease, LEDGER, Some(&ledger.to_string()));
    cluster.expect_eviction_by(&cluster.api, &primary, HELD);
    cluster.api.evict("later/pg-2").expect_success();
    let written = cluster.api.get(&lease);
    assert!(text(&written["metadata"]["annotations"][LEDGER]).contains("Teleport"), "{written}");
}

#[test]
fn a_strange_ledger_holds_for_a_reservations_life_and_no_longer() {
    side_by_side(&scene(&["node-1", "node-2"]), &[corrupt, five_years, later_release]);
}
