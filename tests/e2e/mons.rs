//! Rook's mons: quorum, and failover for the ones that are pinned.

use std::time::Duration;

use serde_json::json;

use crate::harness::fixtures::Rook;
use crate::harness::{Scene, Verdict, node_path, suggested_commands};
use crate::stories;

const PINNED: Verdict = Verdict::Warned(&["mon-failover/PinnedMon"]);
const QUORUM_AT_RISK: Verdict = Verdict::Denied(&["quorum/QuorumAtRisk"]);

#[test]
fn a_pinned_mon_needs_a_failover_target_and_a_quorum_without_it() {
    stories::mons::pinned_mons();
}

#[test]
fn the_command_in_the_warning_stops_the_evicted_mon() {
    let (cluster, rook) = mons_and_a_spare_node();
    let reply = cluster.expect_eviction(&rook.mons[0], PINNED);

    let warning = reply.warning("PinnedMon").expect("a warning");
    cluster.kubectl.paste(suggested_commands(warning)[0]).expect_success();

    assert_eq!(cluster.wait_for_ready("rook-ceph/*", 2), rook.mons[1..]);
}

#[test]
fn a_denied_mon_comes_with_no_advice_to_stop_it() {
    let (cluster, rook) = mons_and_a_spare_node();
    cluster.kubelet.hold_unready(&rook.mons[1]);
    cluster.wait_for_ready("rook-ceph/*", 2);

    let reply = cluster.expect_eviction(&rook.mons[0], QUORUM_AT_RISK);

    // Scaling it down would bypass the webhook and cost the quorum.
    assert_eq!(reply.warning("kubectl scale"), None);
}

#[test]
fn a_mon_on_a_node_that_is_coming_back_needs_no_failover_target() {
    let nodes = ["node-1", "node-2", "node-3"];
    let cluster = Scene::start(&nodes);
    let rook = Rook::start(&cluster, &nodes);
    let mon = &rook.mons[0];
    cluster.expect_eviction(mon, Verdict::Denied(&["mon-failover/NoFailoverTarget"]));

    let kured = cluster.api.as_user("system:serviceaccount:kube-system:kured");
    cluster.expect_eviction_by(&kured, mon, Verdict::Allowed);

    cluster.api.annotate(&node_path("node-1"), "drainguard.dev/intent", Some("reboot"));
    cluster.expect_eviction(mon, Verdict::Allowed);
    cluster.kubectl.drain("node-1").wait_for_success();
    let uncordon = cluster.kubectl.run("uncordon node-1").expect_success();
    assert!(uncordon.stderr.contains("drainguard.dev/intent"), "{uncordon:?}");
}

#[test]
fn a_mon_that_has_only_just_become_ready_does_not_count() {
    let (cluster, rook) = mons_and_a_spare_node();
    cluster.expect_eviction(&rook.mons[0], PINNED);

    cluster.kubelet.hold_unready(&rook.mons[1]);
    cluster.wait_for_ready("rook-ceph/*", 2);
    cluster.expect_eviction(&rook.mons[0], QUORUM_AT_RISK);
    // Ready for 45 of the 60 seconds. Nothing else changes, so only time can clear the denial.
    cluster.kubelet.backdate_ready(&rook.mons[1], Duration::from_secs(45));
    cluster.kubelet.release(&rook.mons[1]);
    cluster.wait_for_ready("rook-ceph/*", 3);

    cluster.expect_eviction(&rook.mons[0], PINNED);
    let condition = cluster.pod(&rook.mons[1])["status"]["conditions"][0].take();
    let since: jiff::Timestamp =
        serde_json::from_value(condition["lastTransitionTime"].clone()).expect("a time");
    assert!(since.duration_until(jiff::Timestamp::now()).as_secs() >= 60, "{condition}");
}

#[test]
fn a_mon_list_that_cannot_be_read_is_named_in_the_denial() {
    let (cluster, rook) = mons_and_a_spare_node();
    cluster.expect_eviction(&rook.mons[0], PINNED);

    cluster.api.patch(Rook::ENDPOINTS, &json!({"data": {"data": "not a list"}}));

    let reply = cluster.expect_eviction(&rook.mons[0], QUORUM_AT_RISK);
    assert!(reply.message().contains("rook-ceph-mon-endpoints"), "{reply:?}");
}

#[test]
fn a_cephcluster_crd_that_is_installed_later_is_picked_up() {
    let (cluster, rook) = mons_and_a_spare_node();
    cluster.expect_eviction(&rook.mons[0], PINNED);

    rook.add_ceph_cluster(&cluster);
    let down = json!({"severity": "HEALTH_WARN", "message": "1/3 mons down, quorum a,b"});
    let status = json!({"ceph": {"health": "HEALTH_WARN", "details": {"MON_DOWN": down}}});
    cluster.api.patch(Rook::CEPH_CLUSTER, &json!({"status": status}));
    cluster.expect_eviction(&rook.mons[0], QUORUM_AT_RISK);
    cluster.expect_eviction(&rook.mons[2], Verdict::Allowed);

    let spec = json!({"healthCheck": {"daemonHealth": {"mon": {"disabled": true}}}});
    cluster.api.patch(Rook::CEPH_CLUSTER, &json!({"spec": spec, "status": null}));
    cluster.expect_eviction(&rook.mons[0], Verdict::Denied(&["mon-failover/FailoverDisabled"]));
}

fn mons_and_a_spare_node() -> (Scene, Rook) {
    let nodes = ["node-1", "node-2", "node-3", "node-4"];
    let cluster = Scene::start(&nodes);
    let rook = Rook::start(&cluster, &nodes[..3]);
    (cluster, rook)
}
