use serde_json::{Value, json};

use crate::scene::*;

const DENIED: &[&str] = &["action LocalData"];

fn replica(name: &str, node: &str) -> Value {
    let spec = json!({"volumeName": "pvc-1", "nodeID": node, "healthyAt": NOW, "active": true});
    object("longhorn.io/v1beta2", "Replica", &format!("longhorn/{name}"), json!({"spec": spec}))
}

fn two_copies() -> Scene {
    Scene::new(3).built(|s| s.add(replica("r1", "n1")).add(replica("r2", "n2")))
}

#[test]
#[rustfmt::skip]
fn a_node_with_the_last_healthy_copy_of_a_volume_is_not_deleted() {
    check(two_copies, |s| s.change_node("n1", None), &[
        ("another copy", |s| s, &[], ""),
        ("the only copy", |s| s.remove("r2"), DENIED, "last healthy copy of Longhorn volume pvc-1"),
        ("the other failed", |s| s.patch("r2", json!({"spec": {"failedAt": NOW}})), DENIED, ""),
        ("this one failed", |s| s.patch("r1", json!({"spec": {"failedAt": NOW}})), &[], ""),
        ("the only one failed, and can be salvaged", |s| s.remove("r2").patch("r1", json!({"spec": {"failedAt": NOW}})), DENIED, ""),
        ("it failed before it had data", |s| s.remove("r2").patch("r1", json!({"spec": {"failedAt": NOW, "healthyAt": ""}})), &[], ""),
        ("both failed together", |s| s.patch("r1", json!({"spec": {"failedAt": NOW}})).patch("r2", json!({"spec": {"failedAt": NOW}})), &[], ""),
        ("the other failed long before", |s| s.patch("r1", json!({"spec": {"failedAt": NOW}})).patch("r2", json!({"spec": {"failedAt": AN_HOUR_AGO}})), DENIED, ""),
        ("the other rebuilds", |s| s.patch("r2", json!({"spec": {"healthyAt": ""}})), DENIED, ""),
        ("both are here", |s| s.patch("r2", json!({"spec": {"nodeID": "n1"}})), DENIED, ""),
        ("the other's node is gone", |s| s.remove("n2"), DENIED, ""),
        ("the other's node is down", |s| s.patch("n2", ready(false)), DENIED, ""),
        (
            "a volume that was never written",
            |s| s.remove("r2").patch("r1", json!({"spec": {"healthyAt": ""}})),
            &[],
            "",
        ),
        (
            "an override",
            |s| s.remove("r2").patch("n1", annotations(json!({"drainguard.dev/allow": "scrap"}))),
            &["overridden LocalData"],
            "",
        ),
    ]);
}

fn manager(node: &str) -> Value {
    let metadata = json!({
        "ownerReferences": [{"apiVersion": "longhorn.io/v1beta2", "kind": "InstanceManager", "name": node, "controller": true}],
    });
    let labels = json!({"longhorn.io/component": "instance-manager"});
    with(pod(&format!("longhorn/manager-{node}"), node, labels), json!({"metadata": metadata}))
}

fn with_a_user(scene: &mut Scene) -> &mut Scene {
    let driver = json!({"spec": {"csi": {"driver": "driver.longhorn.io"}}});
    scene.claim("app/data", "pvc-1", None).patch("pvc-1", driver).deployment(
        "wiki",
        &["n1"],
        json!({}),
        mounting(),
    )
}

#[test]
#[rustfmt::skip]
fn an_instance_manager_is_one_of_many_and_goes_after_the_pods_that_use_its_volumes() {
    let start = || two_copies().built(|s| s.add(manager("n1")).add(manager("n2")).patch("n1", json!({"spec": {"unschedulable": true}})));
    check(start, |s| s.evict("longhorn/manager-n1"), &[
        ("with no user", |s| s, &[], ""),
        ("with one", with_a_user, &["wait StorageInUse"], "in use by app/wiki"),
    ]);
}
