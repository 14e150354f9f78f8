use serde_json::json;

use crate::engine::scene::*;

const WAIT: &[&str] = &["wait QuorumAtRisk"];

/// On a node that is coming back, so that `mon-failover` has nothing to say.
fn mons() -> Scene {
    Scene::new(5).built(|s| {
        s.mons(&["a", "b", "c"])
            .patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"})))
    })
}

fn list(scene: &mut Scene, data: serde_json::Value) -> &mut Scene {
    scene.patch("rook-ceph-mon-endpoints", json!({"data": data}))
}

fn health<'a>(scene: &'a mut Scene, check: &str, message: &str) -> &'a mut Scene {
    scene.ceph(json!({"status": {"ceph": {"details": {check: {"message": message}}}}}))
}

fn ready_since(time: &str) -> serde_json::Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": time}]}})
}

#[test]
#[rustfmt::skip]
fn the_other_mons_must_be_a_majority() {
    check(mons, |s| s.evict("rook/mon-a"), &[
        ("all up", |s| s, &[], ""),
        ("one not Ready", |s| s.patch("mon-b", ready(false)), WAIT, "1 of 3 members up, and quorum needs 2: mon b (mon-b) is not Ready"),
        ("one has no pod", |s| s.remove("mon-b"), WAIT, "mon b has no pod"),
        ("one reserved", |s| s.reserve("mon-c"), WAIT, "reserved"),
        ("one Ready for 59 s", |s| s.patch("mon-b", ready_since("2030-01-01T11:59:01Z")), WAIT, "less than 60 s"),
        ("one Ready for 60 s", |s| s.patch("mon-b", ready_since("2030-01-01T11:59:00Z")), &[], ""),
        ("a canary is no mon", |s| s.patch("mon-b", labels(json!({"mon_canary": "true"}))), WAIT, "no pod"),
        ("an unlisted pod has no vote", |s| s.patch("mon-b", labels(json!({"mon": "z"}))), WAIT, "no pod"),
        ("one out of quorum", |s| list(s, json!({"outOfQuorum": "b"})), WAIT, "out of quorum"),
        ("itself out of quorum", |s| list(s, json!({"outOfQuorum": "a"})).remove("mon-b"), &[], ""),
        ("itself not Ready", |s| s.patch("mon-a", ready(false)).remove("mon-b"), &[], ""),
        ("MON_DOWN names the healthy", |s| health(s, "MON_DOWN", "1/3 mons down, quorum a,b"), WAIT, "mon c (mon-c) is out of quorum"),
        ("MON_DOWN leaves it out", |s| health(s, "MON_DOWN", "1/3 mons down, quorum b,c"), &[], ""),
        ("MON_DOWN garbled", |s| health(s, "MON_DOWN", "trouble"), WAIT, "names no quorum"),
        ("Ceph unreachable", |s| health(s, "error", "timed out"), WAIT, "cannot reach Ceph"),
        ("another warning", |s| health(s, "OSD_DOWN", "1 osds down"), &[], ""),
        ("an external mon is up while listed", |s| list(s, json!({"externalMons": "c"})).remove("mon-c"), &[], ""),
        ("five listed, three pods", |s| list(s, json!({"data": "a=1,b=1,c=1,d=1,e=1"})), WAIT, "2 of 5"),
        ("two mons", |s| list(s, json!({"data": "a=1,b=1"})), &["action QuorumAtRisk"], "kubectl annotate"),
        ("no list", |s| s.remove("rook-ceph-mon-endpoints"), WAIT, "rook/rook-ceph-mon-endpoints is missing"),
        ("garbled list", |s| list(s, json!({"data": "a=1,oops"})), WAIT, r#"cannot be read ("oops" is not id=address)"#),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_custom_profile_counts_against_the_intended_size() {
    let etcd = || Scene::new(4).built(|s| {
        s.policy(json!({"profiles": [{"name": "etcd", "rule": "quorum", "selector": {"matchLabels": {"app": "etcd"}}}]}));
        s.deployment("etcd", &["n1", "n2", "n3"], json!({}), json!({}))
    });
    check(etcd, |s| s.evict("app/etcd-0"), &[
        ("all up", |s| s, &[], ""),
        ("one missing", |s| s.remove("etcd-2"), WAIT, "1 member does not exist yet"),
        ("nothing declares the size", |s| s.remove("Deployment/etcd").remove("etcd-v1").patch("etcd-2", terminating()), WAIT, "1 of 3"),
        ("meant to be five", |s| s.patch("etcd", json!({"spec": {"replicas": 5}})), WAIT, "2 of 5"),
        ("meant to be four", |s| s.patch("etcd", json!({"spec": {"replicas": 4}})), WAIT, "quorum needs 3"),
    ]);
}
