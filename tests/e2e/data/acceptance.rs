//! What a workload accepts outlives its pods.

use serde_json::json;

use super::{NODES, drain, drain_with_no_denial, follow_remedy};
use crate::harness::fixtures::App;
use crate::harness::{Scene, Verdict};

#[test]
fn one_acceptance_lasts_for_a_whole_upgrade() {
    let cluster = Scene::start(&NODES[..3]);
    let postgres = App::stateful_set("sso/postgresql", 1)
        .label("app.kubernetes.io/component", "primary")
        .label("app.kubernetes.io/instance", "keycloak")
        .cloud_volumes();
    let pod = &postgres.start(&cluster)[0];
    let denial = cluster.expect_eviction(pod, Verdict::Denied(&["primary/SolePrimary"]));
    let mut first = drain(&cluster, &cluster.node_of(pod));
    first.wait_for_line("primary/SolePrimary");

    follow_remedy(&cluster, &denial);
    first.wait_for_success();

    postgres.wait_until_whole(&cluster);
    let node = cluster.node_of(pod);
    cluster.drainguard(&format!("check {node} --fail-on downtime")).expect_success();
    drain_with_no_denial(&cluster, &node);
    let record = json!({"node": node, "decision": "Accepted", "harm": "restart"});
    cluster.expect_record(pod, &record);
}

#[test]
fn a_namespaces_acceptance_lifts_no_wait_that_helps() {
    let cluster = Scene::start(&NODES[..3]);
    let (single, pair) = (App::deployment("shop/admin", 1), App::deployment("shop/web", 2).apart());
    let (single, pair) = (single.start(&cluster), pair.start(&cluster));
    cluster
        .kubectl
        .run("annotate namespace shop drainguard.dev/downtime=accepted")
        .expect_success();
    cluster.kubelet.hold_unready(&pair[1]);

    cluster.expect_eviction(&single[0], Verdict::Warned(&["accepts that"]));
    cluster.expect_eviction(&pair[0], Verdict::Denied(&["availability/LastReplica"]));
}
