//! Zalando's operator deletes a primary when its node is cordoned, with no Eviction.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::faults::link::{Condition, Link};
use crate::harness::database::Postgres;
use crate::harness::fixtures::{Patroni, pod};
use crate::harness::{
    Api, Cluster, ClusterOptions, DEADLINE, Drainguard, DrainguardOptions, Install, Reply, Scene,
    Verdict, Watch, id_of, pod_path, suggested_commands, text, wait_until,
};

const OPERATOR: &str = "system:serviceaccount:operators:postgres-operator";
const STATEFUL_SET: &str = "/apis/apps/v1/namespaces/db/statefulsets/pg";
const PRIMARY: &str = "db/pg-0";

/// Deletes the primaries of a node once, as it turns unschedulable, and keeps the cluster's size.
fn stand_in_operator(cluster: &Cluster) -> (Receiver<Reply>, [Watch; 2]) {
    cluster.add_crd("acid.zalan.do", "Postgresql");
    cluster.create(&json!({
        "apiVersion": "acid.zalan.do/v1",
        "kind": "Postgresql",
        "metadata": {"namespace": "db", "name": "pg"},
        "spec": {"numberOfInstances": 1},
    }));
    let api = cluster.api.as_user(OPERATOR);
    let sizes = cluster.api.watch("/apis/acid.zalan.do/v1/postgresqls", move |_, object| {
        let replicas = &object["spec"]["numberOfInstances"];
        api.patch(STATEFUL_SET, &json!({"spec": {"replicas": replicas}}));
    });

    let (api, (send, replies)) = (cluster.api.as_user(OPERATOR), channel());
    let mut cordoned = BTreeSet::new();
    let cordons = cluster.api.watch("/api/v1/nodes", move |_, node| {
        let name = text(&node["metadata"]["name"]);
        if node["spec"]["unschedulable"] != true {
            cordoned.remove(name);
        } else if cordoned.insert(name.to_owned()) {
            let query =
                format!("labelSelector=spilo-role=master&fieldSelector=spec.nodeName={name}");
            for pod in api.list(&format!("/api/v1/pods?{query}")) {
                let _ = send.send(api.send("DELETE", &pod_path(&id_of(&pod)), &Value::Null));
            }
        }
    });
    (replies, [sizes, cordons])
}

#[test]
fn a_sole_primary_serves_through_a_cordon_and_moves_with_an_override_or_a_standby() {
    let cluster = Scene::start(&["node-1", "node-2", "node-3"]);
    let postgres = Postgres { initial_members: Some(1), ..Postgres::default() }.start(&cluster);
    let (deletes, _operator) = stand_in_operator(&cluster);
    let cordon_primary = || {
        let node = cluster.node_of(PRIMARY);
        cluster.uncordon(&node);
        cluster.cordon(&node);
        deletes.recv_timeout(DEADLINE).expect("the operator to delete the primary")
    };
    let mut writer = postgres.writer();
    let mut expect_refusal = || {
        let uid = cluster.living_uid(PRIMARY);
        let refusal = cordon_primary();
        assert_eq!((refusal.code, refusal.causes()), (403, vec!["primary/SolePrimary"]));
        writer.wait_for_rows();
        assert_eq!(cluster.living_uid(PRIMARY), uid);
        refusal
    };

    let (refusal, first_node) = (expect_refusal(), cluster.node_of(PRIMARY));
    cluster.kubectl.paste(suggested_commands(refusal.message())[0]).expect_success();
    cordon_primary().expect_success();
    wait_until("the primary to move", || {
        cluster.living_uid(PRIMARY).is_some()
            && !["", &first_node].contains(&&*cluster.node_of(PRIMARY))
    });
    postgres.primary();
    cluster.uncordon(&first_node);

    let refusal = expect_refusal();
    let add_replica = refusal.message().split('`').find(|it| it.starts_with("kubectl patch"));
    cluster.kubectl.paste(add_replica.expect("the operator's command")).expect_success();
    wait_until("a standby", || !postgres.standbys().is_empty());
    postgres.wait_until_whole();
    cluster.expect_eviction(PRIMARY, Verdict::Allowed);
    cordon_primary().expect_success();
    wait_until("the standby to lead", || postgres.primary() == "db/pg-1");

    writer.finish().expect_no_loss("a sole primary's cordons");
}

fn delete_dry_run(caller: &Api, mut options: Value) -> Reply {
    options["dryRun"] = json!(["All"]);
    caller.send("DELETE", &pod_path(PRIMARY), &options)
}

/// No controller runs, so the pod stays whatever becomes of its owner and its namespace.
#[test]
fn other_deletes_are_untouched_also_while_drainguard_is_down() {
    let cluster = Cluster::start_with(ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1", "node-2"]);
    let install = Install::Kustomize(&["manifests/components/fail-closed"]);
    let mut guard =
        Drainguard::start_with(&cluster, DrainguardOptions { install, ..Default::default() });
    let stateful_set = Patroni::new("db/pg", 1).stateful_set;
    let uid = cluster.create(&stateful_set)["metadata"]["uid"].take();
    let labels = json!({"application": "spilo", "cluster-name": "pg", "spilo-role": "master"});
    let mut primary = pod(PRIMARY, "node-1", &labels);
    primary["metadata"]["ownerReferences"] = json!([
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "pg", "uid": uid, "controller": true},
    ]);
    cluster.create(&primary);
    cluster.expect_eviction(PRIMARY, Verdict::Denied(&["primary/SolePrimary"]));

    let operator = cluster.api.as_user(OPERATOR);
    // With no wait for the cache: what lets a delete pass is read live.
    let passes = |why: &str, caller: &Api, options: Value| {
        let reply = delete_dry_run(caller, options);
        assert!(reply.is_success() && reply.warnings.is_empty(), "{why}: {reply:?}");
    };
    let is_refused = || delete_dry_run(&operator, json!({})).code == 403;

    passes("the node is not draining", &operator, json!({}));
    cluster.cordon("node-1");
    assert!(is_refused());
    passes("a person", &cluster.api.as_user("someone"), json!({}));
    let controller =
        cluster.api.as_user("system:serviceaccount:kube-system:statefulset-controller");
    passes("a controller", &controller, json!({}));
    passes("a forced delete", &operator, json!({"gracePeriodSeconds": 0}));

    cluster.api.patch(STATEFUL_SET, &json!({"spec": {"replicas": 0}}));
    passes("its owner is scaled down", &operator, json!({}));
    cluster.api.patch(STATEFUL_SET, &json!({"spec": {"replicas": 1}}));
    wait_until("the refusal to be back", is_refused);

    cluster.api.send("DELETE", STATEFUL_SET, &json!({"propagationPolicy": "Orphan"}));
    passes("its owner is being deleted", &operator, json!({}));
    cluster.api.patch(STATEFUL_SET, &json!({"metadata": {"finalizers": null}}));
    passes("its owner is gone", &operator, json!({}));
    cluster.create(&stateful_set);
    wait_until("the refusal to be back", is_refused);

    guard.replicas[0].process.kill();
    passes("drainguard is down", &operator, json!({}));
    let unanswered = guard.failed_open(&cluster);
    passes("a person, while it is down", &cluster.api.as_user("someone"), json!({}));
    passes("a controller, while it is down", &controller, json!({}));
    assert_eq!(guard.failed_open(&cluster), unanswered, "those must not be sent to it");
    guard.replicas.clear();
    let link = Link::spawn_replica(&cluster, &mut guard);
    guard.wait_until_reached(&cluster);
    wait_until("the refusal to be back", is_refused);

    // Nothing would try a refused delete again, so one that cannot be verified passes.
    let unanswered = guard.failed_open(&cluster);
    for condition in [Condition::Stalled, Condition::Cut] {
        link.set(condition);
        let reply = delete_dry_run(&operator, json!({}));
        assert!(reply.is_success() && reply.warning("Unverified").is_some(), "{reply:?}");
        link.set(Condition::Up);
        wait_until("the refusal to be back", is_refused);
    }
    assert_eq!(guard.failed_open(&cluster), unanswered, "drainguard itself must let it pass");

    cluster.api.delete("/api/v1/namespaces/db");
    passes("its namespace is terminating", &operator, json!({}));
}
