use serde_json::json;

use crate::groups::{Eviction, Via};
use crate::rules::judge_eviction;
use crate::scene::*;

const DENIED: &[&str] = &["action SolePrimary"];

fn sole_primary_on_a_cordoned_node() -> Scene {
    let labels = json!({"application": "spilo", "cluster-name": "pg", "spilo-role": "master"});
    Scene::new(2).built(|s| {
        s.add(with(pod("db/pg-0", "n1", labels.clone()), owner("StatefulSet", "pg")))
            .add(workload("StatefulSet", "db/pg", 1, &labels, &json!({})))
            .patch("n1", cordoned())
            .called_by("system:serviceaccount:operators:postgres", None)
    })
}

#[test]
#[rustfmt::skip]
fn only_an_operators_delete_off_a_draining_node_is_judged() {
    let delete = |s: &Scene| {
        let request = Eviction { via: Via::Delete, ..s.eviction("db/pg-0") };
        s.with_world(|world| judge_eviction(world, &request))
    };
    check(sole_primary_on_a_cordoned_node, delete, &[
        ("the operator", |s| s, DENIED, ""),
        ("a person", |s| s.called_by("admin", None), &[], ""),
        ("a controller", |s| s.called_by("system:serviceaccount:kube-system:gc", None), &[], ""),
        ("no drain", |s| s.patch("n1", json!({"spec": {"unschedulable": false}})), &[], ""),
        ("the node is being deleted", |s| s.patch("n1", terminating()), &[], ""),
        ("the node is dead", |s| s.patch("n1", dead()), &[], ""),
        ("the node has a blip", |s| s.patch("n1", ready(false)), &["action SolePrimary"], ""),
        ("the pod is not Ready", |s| s.patch("pg-0", ready(false)), &[], ""),
        ("its owner is being deleted", |s| s.patch("pg", terminating()), &[], ""),
        ("its owner is gone", |s| s.remove("pg"), &[], ""),
        ("it is scaled down", |s| s.patch("pg", json!({"spec": {"replicas": 0}})), &[], ""),
        ("the namespace ends", |s| s.add(object("v1", "Namespace", "db", terminating())), &[], ""),
        (
            "an override",
            |s| s.patch("pg-0", annotations(json!({"drainguard.dev/allow": "moving"}))),
            &["overridden SolePrimary"],
            "",
        ),
        (
            "a standby that is not there yet",
            |s| s.patch("pg", json!({"spec": {"replicas": 2}})),
            &["wait NoReadyStandby"],
            "",
        ),
    ]);
}
