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
