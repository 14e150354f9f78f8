use serde_json::json;

use crate::groups::Caller;
use crate::plan::Deletions;
use crate::scene::*;

const DENIED: &[&str] = &["action LocalData"];
const TONIGHT: Option<&str> = Some("2030-01-01T23:00:00Z");

fn two_copies() -> Scene {
    Scene::new(3).built(|s| s.claim("app/data", "pv", Some(&["n1", "n2"])))
}

#[test]
#[rustfmt::skip]
fn a_volume_is_lost_with_the_last_of_its_nodes_that_stays() {
    fn by_label<'a>(scene: &'a mut Scene, key: &str, local: serde_json::Value) -> &'a mut Scene {
        let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": ["a"]}]});
        let affinity = json!({"required": {"nodeSelectorTerms": [term]}});
        let spec = json!({"spec": {"nodeAffinity": affinity, "local": local}});
        scene.patch("n1", labels(json!({key: "a"}))).patch("pv", spec)
    }
    fn delete_n2(scene: &mut Scene) -> &mut Scene {
        let approval = scene.change_node("n2", None);
        scene.commit(approval)
    }
    check(two_copies, |s| s.change_node("n1", None), &[
        ("the other stays", |s| s, &[], ""),
        ("it is only cordoned", |s| s.patch("n2", cordoned()), &[], ""),
        ("it is gone", |s| s.remove("n2"), DENIED, "alone can reach the data of the claims app/data"),
        ("its deletion has just been approved", delete_n2, DENIED, "is the last that stays"),
        ("also by a trusted user", |s| delete_n2(s.called_by("system:serviceaccount:kube-system:node-controller", None)).called_by("admin", None), DENIED, ""),
        ("it is being deleted", |s| s.patch("n2", terminating()), DENIED, ""),
        ("an autoscaler is removing it", |s| s.patch("n2", tainted("ToBeDeletedByClusterAutoscaler", "NoSchedule")), DENIED, ""),
        ("it is not Ready", |s| s.patch("n2", ready(false)), DENIED, ""),
        ("this one has a blip", |s| s.remove("n2").patch("n1", ready(false)), DENIED, ""),
        ("this one is dead", |s| s.remove("n2").patch("n1", dead()), &["warned DeadNode", "warned LocalData"], ""),
        ("a driver's own label names the node", |s| by_label(s, "openebs.io/nodeid", json!(null)), DENIED, ""),
        ("any label does, for a path", |s| by_label(s, "disk", json!({"path": "/mnt"})), DENIED, ""),
        ("a cloud volume outlives its site's only node", |s| by_label(s, "example.com/location", json!(null)), &[], ""),
        ("its claim goes with its pod", |s| s.remove("n2").patch("data", owner("Pod", "web")), &[], ""),
        ("nobody claims it", |s| s.remove("n2").remove("data"), &[], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_override_on_the_claims_pod_or_workload_gives_its_data_up() {
    const GIVEN_UP: &[&str] = &["overridden LocalData"];
    let drained = || Scene::new(2).built(|s| s.stateful("db", &["n1"], true).patch("db-0", pending()));
    check(drained, |s| s.change_node("n1", None), &[
        ("none", |s| s, DENIED, ""),
        ("the pod's", |s| s.patch("db-0", allowed(None)), GIVEN_UP, ""),
        ("the workload's", |s| s.patch("db", allowed(TONIGHT)), GIVEN_UP, ""),
        ("one with no end", |s| s.patch("db", allowed(None)), DENIED, ""),
        ("another volume", |s| s.patch("db", allowed(TONIGHT)).volume("app", Some("n1")), DENIED, "claims app/data."),
    ]);
}

#[test]
fn nodes_that_go_together_count_on_none_of_each_others_copies() {
    let lost = |names: &[&str]| {
        two_copies().with_world(|world| {
            let nodes =
                Vec::from_iter(names.iter().filter_map(|it| world.snapshot.nodes.find("", it)));
            let deletions = Deletions::new(world, &nodes);
            nodes
                .iter()
                .map(|node| deletions.lost_data(node, &Caller::default()).len())
                .sum::<usize>()
        })
    };
    assert_eq!((lost(&["n1", "n3"]), lost(&["n1", "n2"])), (0, 2));
}

#[test]
fn only_a_deletion_that_would_pass_anyway_passes_unverified() {
    let unverified = |scene: &Scene| {
        summary(&scene.change_node("n1", None).unverified("n1", "no answer").findings)
    };
    assert_eq!(unverified(&two_copies()), ["wait Unverified"]);
    assert_eq!(unverified(two_copies().patch("n1", allowed(None))), ["warned Unverified"]);
    assert_eq!(unverified(two_copies().policy(json!({"mode": "Warn"}))), ["warned Unverified"]);
    assert_eq!(
        unverified(two_copies().patch("n1", dead())),
        ["warned DeadNode", "warned Unverified"]
    );
}

#[test]
fn a_loss_that_nothing_can_stop_is_recorded() {
    let interrupted = tainted("aws-node-termination-handler/spot-itn", "NoSchedule");
    for change in [dead(), interrupted, terminating()] {
        let decision = two_copies().remove("n2").patch("n1", change).change_node("n1", None);
        let last = decision.findings.last().unwrap();
        assert!(!last.blocks() && last.is_recorded && last.means_downtime(), "{last}");
    }
}

#[test]
fn a_plan_does_not_count_on_an_override_that_the_drain_takes_away() {
    let lost = |scene: &Scene| {
        scene.with_world(|world| {
            let node = world.snapshot.nodes.find("", "n1").unwrap();
            summary(&Deletions::new(world, &[node]).lost_data(node, &Caller::default()))
        })
    };
    let running = || Scene::new(2).built(|s| s.stateful("db", &["n1"], true));
    assert_eq!(lost(running().patch("db-0", allowed(None))), DENIED);
    assert_eq!(lost(running().patch("db", allowed(TONIGHT))), ["overridden LocalData"]);
}

#[test]
#[rustfmt::skip]
fn only_an_override_lets_a_machine_be_destroyed_with_the_last_copy() {
    type Build = fn(&mut Scene) -> &mut Scene;
    let table: [(&str, Build, &str, &[&str]); 5] = [
        ("it is dead", |s| s.remove("n2").patch("n1", dead()), "sre", DENIED),
        ("it is fenced", |s| s.remove("n2").patch("n1", tainted("node.kubernetes.io/out-of-service", "NoExecute")), "sre", DENIED),
        ("a trusted user asks", |s| s.remove("n2"), "system:serviceaccount:kube-system:node-controller", DENIED),
        ("another copy stays", |s| s.patch("n1", dead()), "sre", &["warned DeadNode"]),
        ("the way out", |s| s.remove("n2").patch("n1", dead()).patch("n1", allowed(None)), "sre", &["overridden LocalData"]),
    ];
    for (name, build, user, expected) in table {
        let found = two_copies().built(build).with_world(|world| {
            let node = world.snapshot.nodes.find("", "n1").unwrap();
            summary(&Deletions::new(world, &[node]).judge(node, &Caller::new(user, None)))
        });
        assert_eq!(found, expected, "{name}");
    }
}
