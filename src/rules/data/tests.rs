use serde_json::{Value, json};

use crate::api::Harm;
use crate::scene::*;

const TONIGHT: &str = "2030-01-01T23:00:00Z";
const HELD: &[&str] = &["action LastCopy"];

/// The StatefulSet `db/kv`, each member with its data in an emptyDir.
fn members(size: usize, labels: Value) -> Scene {
    let mut scene = Scene::new(size);
    for index in 0..size {
        let member = pod(&format!("db/kv-{index}"), &format!("n{}", index + 1), labels.clone());
        scene.add(with(with(member, owner("StatefulSet", "kv")), empty_dir()));
    }
    scene.built(|s| s.add(workload("StatefulSet", "db/kv", size, &labels, &json!({}))))
}

fn redis(size: usize) -> Scene {
    members(size, json!({"app.kubernetes.io/name": "redis", "app.kubernetes.io/component": "node"}))
}

fn down_for_long<'a>(scene: &'a mut Scene, pods: &[&str]) -> &'a mut Scene {
    pods.iter().fold(scene, |scene, pod| scene.patch(pod, unready_since(AN_HOUR_AGO)))
}

fn last_of_three() -> Scene {
    redis(3).built(|s| down_for_long(s, &["kv-1", "kv-2"]))
}

fn started(time: &str) -> Value {
    json!({"status": {"startTime": time}})
}

fn volumes(volumes: Value) -> Value {
    json!({"spec": {"volumes": volumes}})
}

#[test]
#[rustfmt::skip]
fn the_last_copy_in_an_empty_dir_goes_only_by_an_override() {
    const GIVEN_UP: &[&str] = &["overridden LastCopy"];
    check(last_of_three, |s| s.evict("db/kv-0"), &[
        ("the quorum is lost", |s| s, HELD, "give that data up with: drainguard allow pod -n db kv-0"),
        ("it is not Ready itself", |s| s.patch("kv-0", ready(false)), HELD, ""),
        ("its node will come back", |s| s.patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"}))), HELD, ""),
        ("no patience", |s| s.policy(json!({"patience": "0s"})), HELD, ""),
        ("its workload accepts restarts", |s| s.patch("kv", accepted()), HELD, ""),
        ("it also mounts the host's clock", |s| s.patch("kv-0", volumes(json!([{"emptyDir": {}}, {"hostPath": {"path": "/etc/localtime"}}]))), HELD, ""),
        ("the others are back", |s| s.patch("kv-1", ready(true)).patch("kv-2", ready(true)), &[], ""),
        ("another is starting", |s| s.patch("kv-1", ready(false)), &["action QuorumAtRisk", "wait LastCopy"], ""),
        ("an override on the pod", |s| s.patch("kv-0", allowed(None)), GIVEN_UP, ""),
        ("on its node", |s| s.patch("n1", allowed(None)), GIVEN_UP, ""),
        ("on its workload, with an end", |s| s.patch("kv", allowed(Some(TONIGHT))), GIVEN_UP, ""),
        ("on its workload, for good", |s| s.patch("kv", allowed(None)), HELD, "gives no data up, as it has no end"),
        ("its data is on a claim", |s| s.patch("kv-0", volumes(json!([{"emptyDir": {}}, {"persistentVolumeClaim": {"claimName": "c"}}]))), &["warned Downtime"], ""),
        ("or on the host", |s| s.patch("kv-0", volumes(json!([{"emptyDir": {}}, {"hostPath": {"path": "/srv"}}]))), &["warned Downtime"], ""),
        ("it has begun to crash", |s| s.patch("kv-0", crashing()).patch("kv-0", unready_since(NOW)).patch("kv-0", started(AN_HOUR_AGO)), HELD, ""),
        ("it has always crashed", |s| s.patch("kv-0", crashing()).patch("kv-0", unready_since(AN_HOUR_AGO)).patch("kv-0", started(AN_HOUR_AGO)), &[], ""),
        ("its emptyDir is only scratch space", |s| s.patch("kv-0", volumes(json!([{"name": "pid", "emptyDir": {}}]))), &["warned Downtime"], ""),
        ("its node is dead", |s| s.patch("n1", dead()), &[], ""),
        (
            "the cluster has no other node",
            |s| s.patch("n1", cordoned()).remove("n2").remove("n3").patch("kv-1", pending()).patch("kv-2", pending()),
            &["warned LastCopy", "warned NowhereToGo"],
            "no other node",
        ),
    ]);
    let harms = last_of_three().evict("db/kv-0").findings.into_iter().map(|finding| finding.harm);
    assert_eq!(Vec::from_iter(harms), [Some(Harm::LostData)]);
}

#[test]
#[rustfmt::skip]
fn nothing_else_that_lets_a_quorum_go_lets_its_data_go() {
    check(|| redis(2), |s| s.evict("db/kv-0"), &[
        ("the first of two", |s| s, &["warned Downtime"], ""),
        ("the second of two", |s| down_for_long(s, &["kv-1"]), HELD, ""),
    ]);
    check(|| redis(5), |s| s.evict("db/kv-0"), &[
        ("two of five are left", |s| down_for_long(s, &["kv-2", "kv-3", "kv-4"]), HELD, ""),
        ("four are", |s| down_for_long(s, &["kv-4"]), &[], ""),
    ]);
    check(|| redis(1).built(|s| s.add(node("n2"))), |s| s.evict("db/kv-0"), &[
        ("a lone cache", |s| s, &["warned Downtime"], "Its data is in an emptyDir"),
    ]);
    let rabbit = || members(5, json!({"app.kubernetes.io/name": "rabbitmq"}));
    check(rabbit, |s| s.evict("db/kv-0"), &[
        ("a queue may lie on any three", |s| down_for_long(s, &["kv-4"]), HELD, ""),
        ("all are up", |s| s, &[], ""),
    ]);
    let kafka = || members(2, json!({"app.kubernetes.io/name": "kafka", "app.kubernetes.io/component": "broker"}));
    check(kafka, |s| s.evict("db/kv-0"), &[("the last broker", |s| down_for_long(s, &["kv-1"]), HELD, "")]);
}

#[test]
fn a_copy_never_goes_unverified_or_by_a_taint() {
    let lenient = json!({"exceptions": [{"rules": ["quorum"], "mode": "Warn"}]});
    let decision = redis(3).policy(lenient).reserve("kv-1").evict("db/kv-0");
    assert_eq!(summary(&decision.unverified("db/kv-0", "no answer").findings), ["wait Unverified"]);

    let tainting = last_of_three().change_node("n1", Some(tainted("mine", "NoExecute"))).findings;
    assert_eq!(
        (summary(&tainting), tainting[0].harm),
        (vec!["action EvictsGuardedPods".into()], Some(Harm::LostData))
    );
}

#[test]
#[rustfmt::skip]
fn a_member_on_a_local_volume_waits_up_to_an_hour_for_a_sibling_that_catches_up() {
    const WAITS: &[&str] = &["wait SiblingCatchingUp"];
    fn with_init(restarts: u32, main_waits_for: &str) -> Value {
        let init = json!({"restartCount": restarts, "state": {"running": {"startedAt": NOW}}});
        let main = json!({"state": {"waiting": {"reason": main_waits_for}}});
        json!({"status": {"phase": "Pending", "initContainerStatuses": [init], "containerStatuses": [main]}})
    }
    let catching_up = || Scene::new(5).built(|s| {
        s.stateful("db", &["n1", "n2", "n3", "n4", "n5"], true).patch("db-1", unready_since("2030-01-01T11:20:00Z"))
    });
    check(catching_up, |s| s.evict("app/db-0"), &[
        ("for 40 minutes", |s| s, WAITS, "in 20m0s at the latest"),
        ("whatever the patience", |s| s.policy(json!({"patience": "0s"})), WAITS, ""),
        ("and whatever its budget", |s| s.add(budget("app/pdb", json!({"app": "db"}), 4, 3, 5)), WAITS, ""),
        ("for an hour", |s| s.patch("db-1", unready_since(AN_HOUR_AGO)), &[], ""),
        ("it is Ready", |s| s.patch("db-1", ready(true)), &[], ""),
        ("it crashes", |s| s.patch("db-1", crashing()).patch("db-1", unready_since("2030-01-01T11:20:00Z")), &[], ""),
        ("its node is dead", |s| s.patch("n2", dead()), &[], ""),
        ("it is Pending", |s| s.patch("db-1", json!({"status": {"phase": "Pending"}})), &[], ""),
        ("it copies in an init container", |s| s.patch("db-1", with_init(0, "PodInitializing")), WAITS, ""),
        ("which keeps failing", |s| s.patch("db-1", with_init(3, "PodInitializing")), &[], ""),
        ("only a sidecar runs", |s| s.patch("db-1", with_init(0, "ImagePullBackOff")), &[], ""),
        ("the node comes back", |s| s.called_by("system:serviceaccount:kube-system:kured", None), &[], ""),
        ("the volume is not local", |s| s.patch("pv-db-0", json!({"spec": {"nodeAffinity": null}})), &[], ""),
        ("the way out", |s| s.patch("db-0", allowed(None)), &["overridden SiblingCatchingUp"], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_sole_primary_in_an_empty_dir_stays_while_it_is_not_ready() {
    fn labels() -> Value { json!({"app.kubernetes.io/name": "postgresql", "app.kubernetes.io/component": "primary"}) }
    check(|| members(1, labels()).built(|s| s.add(node("n2"))), |s| s.evict("db/kv-0"), &[
        ("Ready", |s| s, &["action SolePrimary"], "give that data up"),
        ("not Ready", |s| s.patch("kv-0", ready(false)), &["action SolePrimary"], "give that data up"),
        ("not started", |s| s.patch("kv-0", ready(false)).patch("kv-0", json!({"status": {"phase": "Pending"}})), &["warned PrimaryNotReady"], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn members_on_local_volumes_take_turns_while_their_nodes_are_drained() {
    let one_is_out = || Scene::new(5).built(|s| {
        s.stateful("db", &["n1", "n2", "n3", "n4", "n5"], true).patch("n2", cordoned()).patch("db-1", pending())
    });
    check(one_is_out, |s| s.evict("app/db-0"), &[
        ("just now", |s| s.patch("db-1", unready_since(NOW)), &["wait OneAtATime"], ""),
        ("for longer than the patience", |s| s.patch("db-1", unready_since(AN_HOUR_AGO)), &[], ""),
    ]);
}

#[test]
fn a_replica_waits_for_a_sibling_whose_node_has_a_blip() {
    let mut scene = Scene::new(2).built(|s| s.web(&["n1", "n2"]));
    scene.patch("n2", unready_since(NOW)).patch("web-1", unready_since(NOW));
    // With no other node, only the blip's end can bring it back.
    scene.patch("n1", cordoned());
    assert_eq!(summary(&scene.evict("app/web-0").findings), ["wait LastReplica"]);
}
