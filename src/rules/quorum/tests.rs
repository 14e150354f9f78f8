use serde_json::json;

use crate::scene::*;

const WAIT: &[&str] = &["wait QuorumAtRisk"];

#[test]
#[rustfmt::skip]
fn a_custom_profile_counts_against_the_intended_size() {
    let etcd = || Scene::new(4).built(|s| {
        s.policy(json!({"profiles": [{
            "name": "etcd",
            "rule": "quorum",
            "selector": {"matchLabels": {"app": "etcd"}},
        }]}));
        s.deployment("etcd", &["n1", "n2", "n3"], json!({}), json!({}))
    });
    check(etcd, |s| s.evict("app/etcd-0"), &[
        ("all up", |s| s, &[], ""),
        ("one missing", |s| s.remove("etcd-2"), WAIT, "1 member does not exist yet"),
        (
            "nothing declares the size",
            |s| s.remove("Deployment/etcd").remove("etcd-v1").patch("etcd-2", terminating()),
            WAIT,
            "1 of 3",
        ),
        ("meant to be five", |s| s.patch("etcd", json!({"spec": {"replicas": 5}})), WAIT, "2 of 5"),
        (
            "meant to be four",
            |s| s.patch("etcd", json!({"spec": {"replicas": 4}})),
            WAIT,
            "quorum needs 3",
        ),
    ]);
}
