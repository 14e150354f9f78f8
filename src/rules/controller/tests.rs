use serde_json::json;

use crate::scene::*;

const ACCOUNT: &str = "system:serviceaccount:app:default";
const KEPT: &[&str] = &["skipped SkippedOwnPod"];
const LAST: &[&str] = &["wait ControllerGoesLast"];

fn controller<'a>(scene: &'a mut Scene, nodes: &[&str]) -> &'a mut Scene {
    scene.deployment("ctl", nodes, json!({"drainguard.dev/drain-controller": "true"}), json!({}))
}

fn denied_before(scene: &mut Scene, patch: serde_json::Value) -> &mut Scene {
    scene.add(record(
        "record",
        with(json!({"object": {"name": "pg-1", "uid": "earlier"}, "node": "n3"}), patch),
    ))
}

#[test]
#[rustfmt::skip]
fn a_caller_keeps_its_own_pod_if_it_has_nowhere_to_go() {
    const GOES: &[&str] = &["warned NowhereToGo"];
    check(|| Scene::new(1).without_availability().built(|s| controller(s, &["n1"])), |s| s.preview("app/ctl-0"), &[
        ("by its pod UID", |s| s.called_by("anyone", Some("uid-ctl-0")), KEPT, "own pod"),
        ("by its ServiceAccount", |s| s.called_by(ACCOUNT, None), KEPT, ""),
        ("another pod of that account", |s| s.called_by(ACCOUNT, Some("other")), GOES, ""),
        (
            "the account of an ordinary pod",
            |s| s.called_by(ACCOUNT, None)
                .patch("ctl-0", labels(json!({"drainguard.dev/drain-controller": null}))),
            GOES,
            "",
        ),
        ("another node could run it", |s| s.called_by(ACCOUNT, None).add(node("n2")), &[], ""),
        (
            "that node is full",
            |s| s.called_by(ACCOUNT, None)
                .add(with(node("n2"), json!({"status": {"allocatable": {"pods": "0"}}}))),
            KEPT,
            "",
        ),
        (
            "nothing would recreate it",
            |s| s.called_by(ACCOUNT, None)
                .add(node("n2"))
                .patch("ctl-0", json!({"metadata": {"ownerReferences": null}})),
            &["skipped SkippedOwnPod"],
            "",
        ),
        (
            "an override does not strand it",
            |s| s.called_by(ACCOUNT, None)
                .patch("n1", annotations(json!({"drainguard.dev/allow": "go"}))),
            KEPT,
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_last_pod_of_a_controller_goes_last() {
    check(|| Scene::new(1).without_availability().built(|s| controller(s, &["n1", "n1"])), |s| s.preview("app/ctl-0"), &[
        ("its sibling is up", |s| s.postgres(1), &["warned NowhereToGo"], ""),
        (
            "a guarded pod remains",
            |s| s.postgres(1).reserve("ctl-1"),
            LAST,
            "guarded pods remain here: db/pg-0",
        ),
        (
            "that pod is leaving",
            |s| s.postgres(1).patch("pg-0", terminating()).reserve("ctl-1"),
            &["warned NowhereToGo"],
            "",
        ),
        (
            "that pod is the caller",
            |s| s.postgres(1).called_by("db", Some("uid-pg-0")).reserve("ctl-1"),
            &["warned NowhereToGo"],
            "",
        ),
        (
            "that pod never leaves",
            |s| s.postgres(1).patch("pg-0", owner("DaemonSet", "pg")).reserve("ctl-1"),
            &["warned NowhereToGo"],
            "",
        ),
        (
            "only another controller remains",
            |s| s.deployment(
                "other",
                &["n1"],
                json!({"drainguard.dev/drain-controller": "true"}),
                json!({}),
            )
                .remove("ctl-1"),
            &["warned NowhereToGo"],
            "",
        ),
        (
            "drainguard's own last pod",
            |s| s.remove("ctl-1")
                .patch("ctl-0", labels(json!({"app.kubernetes.io/name": "drainguard"}))),
            &["warned ClusterUnguarded", "warned NowhereToGo"],
            "now unguarded",
        ),
        (
            "a successor can be placed",
            |s| s.add(node("n2")).patch("ctl-1", pending()),
            LAST,
            "ctl-1 is Pending",
        ),
        (
            "a successor is starting",
            |s| s.add(node("n2"))
                .patch("ctl-1", json!({"spec": {"nodeName": "n2"}}))
                .patch("ctl-1", ready(false)),
            LAST,
            "",
        ),
        (
            "a single replica can move",
            |s| s.add(node("n2"))
                .postgres(1)
                .remove("ctl-1")
                .patch("ctl", json!({"spec": {"replicas": 1}})),
            &[],
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_retry_does_not_chase_a_pod_that_has_moved() {
    check(|| Scene::new(3).without_availability().built(|s| s.postgres(2).patch("n3", cordoned())), |s| s.evict("db/pg-1"), &[
        (
            "two minutes ago",
            |s| denied_before(s, json!({})),
            &["skipped AlreadyMoved"],
            "has already left n3",
        ),
        ("longer ago", |s| denied_before(s, json!({"lastTime": "2030-01-01T11:57:59Z"})), &[], ""),
        ("another caller", |s| denied_before(s, json!({"caller": "kured"})), &[], ""),
        ("the same pod", |s| denied_before(s, json!({"object": {"uid": "uid-pg-1"}})), &[], ""),
        ("it was not denied", |s| denied_before(s, json!({"decision": "WouldDeny"})), &[], ""),
        ("the old node is not draining", |s| denied_before(s, json!({"node": "n1"})), &[], ""),
        (
            "the new node is draining too",
            |s| denied_before(s, json!({})).patch("n2", cordoned()),
            &[],
            "",
        ),
        ("a dry run", |s| { s.dry_run = true; denied_before(s, json!({})) }, &[], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn drainguards_last_replica_stays_while_it_denies_a_pod_on_any_node() {
    const GOES: &[&str] = &["warned ClusterUnguarded", "warned NowhereToGo"];
    fn denied<'a>(scene: &'a mut Scene, at: &str) -> &'a mut Scene {
        let pod = scene.with_world(|world| world.snapshot.pods.find("db", "pg-0").unwrap().clone());
        scene.memory.deny(&pod, crate::api::Reason::SolePrimary, at.parse().unwrap());
        scene
    }
    fn recorded(scene: &mut Scene) -> &mut Scene {
        scene.add(record("r", json!({"object": {"name": "pg-0", "uid": "uid-pg-0"}, "lastTime": "2030-01-01T11:40:00Z"})))
    }
    let last = || Scene::new(2).without_availability().built(|s| {
        let own = json!({"drainguard.dev/drain-controller": "true", "app.kubernetes.io/name": "drainguard"});
        s.postgres(1).deployment("ctl", &["n2", "n2"], own, json!({})).patch("n1", cordoned()).patch("n2", cordoned());
        s.patch("ctl-0", ready_since(AN_HOUR_AGO)).patch("ctl-1", pending()).patch("ctl-1", unready_since(AN_HOUR_AGO))
    });
    check(last, |s| s.evict("app/ctl-0"), &[
        ("no drain has asked for the primary", |s| s, GOES, ""),
        ("one did two minutes ago", |s| denied(s, "2030-01-01T11:58:00Z"), LAST, "holding back db/pg-0"),
        ("longer ago", |s| denied(s, "2030-01-01T11:57:59Z"), GOES, ""),
        ("that drain was called off", |s| denied(s, NOW).patch("n1", json!({"spec": {"unschedulable": false}})).patch("n1", tainted("db", "NoSchedule")), GOES, ""),
        ("its sibling got the retries", |s| recorded(s).patch("ctl-1", unready_since(NOW)), LAST, ""),
        ("and none has come since", |s| recorded(s), GOES, ""),
        (
            "the primary waits for a standby that may need this node",
            |s| denied(s.remove("pg-0").remove("StatefulSet/pg").postgres(2).patch("pg-1", pending()), NOW),
            GOES,
            "",
        ),
        ("the way out", |s| denied(s, NOW).patch("ctl-0", allowed(None)), &["overridden ControllerGoesLast", "warned NowhereToGo"], ""),
    ]);
}
