use serde_json::json;

use crate::plan::Plan;
use crate::scene::*;

fn drain(scene: &Scene, nodes: &[&str]) -> Vec<String> {
    scene.with_world(|world| {
        let mut plan = Plan::new(world, &scene.caller);
        nodes.iter().for_each(|node| plan.cordon(&(*node).into()));
        let steps = nodes.iter().flat_map(|node| plan.drain(&(*node).into()));
        steps.map(|step| format!("{} {:?}", step.pod.name, step.fate)).collect()
    })
}

#[test]
#[rustfmt::skip]
fn a_plan_finds_an_order_that_works() {
    type Case = (fn(&mut Scene) -> &mut Scene, &'static [&'static str], &'static [&'static str]);
    let table: [Case; 8] = [
        // Rook fails each pinned mon over to a spare node, while there is one.
        (
            |s| s.mons(&["a", "b", "c"]).add(node("n4")).add(node("n5")),
            &["n1", "n2", "n3"],
            &["mon-a Goes", "mon-b GoesLater", "mon-c Blocked"],
        ),
        (
            |s| s.postgres(2).patch("pg-1", json!({"spec": {"nodeName": "n1"}})),
            &["n1"],
            &["pg-1 Goes", "pg-0 GoesLater"],
        ),
        (|s| s.postgres(2), &["n1", "n2"], &["pg-0 Goes", "pg-1 GoesLater"]),
        // With no node left, the first successor stays Pending.
        (|s| s.postgres(2).remove("n3"), &["n1", "n2"], &["pg-0 Goes", "pg-1 Blocked"]),
        // The first replica takes the only spare node.
        (
            |s| s.protected(&["n1", "n2"], apart(json!({"app": "web"}))),
            &["n1", "n2"],
            &["web-0 Goes", "web-1 Blocked"],
        ),
        (
            |s| s.deployment("web", &["n1"], json!({}), json!({}))
                .patch("web-0", owner("DaemonSet", "web")),
            &["n1"],
            &["web-0 Stays"],
        ),
        // A budget holds unguarded pods too, and recovers only if their successors can run.
        (
            |s| s.deployment("web", &["n1", "n1"], json!({}), json!({}))
                .add(budget("app/pdb", json!({}), 2, 1, 2)),
            &["n1"],
            &["web-0 Goes", "web-1 GoesLater"],
        ),
        (
            |s| s.deployment("web", &["n1", "n1"], json!({}), pinned("n1"))
                .add(budget("app/pdb", json!({}), 2, 1, 2)),
            &["n1"],
            &["web-0 Goes", "web-1 Blocked"],
        ),
    ];
    for (index, (build, nodes, expected)) in table.into_iter().enumerate() {
        assert_eq!(drain(&Scene::new(3).built(build), nodes), expected, "row {index}");
    }
}

#[test]
fn an_override_does_not_get_a_pod_past_its_budget() {
    let mut scene =
        Scene::new(2).built(|s| s.postgres(1).add(budget("db/pdb", json!({}), 1, 1, 1)));
    scene.patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"})));
    assert_eq!(drain(&scene, &["n1"]), ["pg-0 Blocked"]);
}

#[test]
#[rustfmt::skip]
fn a_cordon_passes_and_warns_of_what_will_block() {
    let sole = || Scene::new(2).without_availability()
        .built(|s| s.postgres(1).deployment("web", &["n1"], json!({}), pinned("n1")));
    check(sole, |s| s.change_node("n1", Some(cordoned())), &[
        (
            "a sole primary",
            |s| s,
            &["warned SolePrimary"],
            "may delete it by itself once the node is cordoned. Waiting will not help",
        ),
        (
            "Warn mode",
            |s| s.policy(json!({"mode": "Warn"})),
            &["warned SolePrimary"],
            "Warn mode will let it go",
        ),
        (
            "an override",
            |s| s.patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"}))),
            &[],
            "",
        ),
        ("cordoned already", |s| s.patch("n1", cordoned()), &[], ""),
    ]);
    check(sole, |s| s.change_node("n1", Some(tainted("ToBeDeletedByClusterAutoscaler", "NoSchedule"))), &[
        ("a drain taint", |s| s, &["warned SolePrimary"], ""),
    ]);
    check(|| Scene::new(2), |s| s.change_node("n1", Some(cordoned())), &[
        ("a single replica", |s| s.web(&["n1"]), &["warned Downtime"], "app/web-0"),
        ("a wait for the drain's own move", |s| s.web(&["n1", "n1"]), &[], ""),
        (
            "an ordinary pod's budget",
            |s| s.web(&["n1", "n2"]).add(budget("app/pdb", json!({}), 2, 2, 2)),
            &["warned BudgetExhausted"],
            "Waiting will not help",
        ),
    ]);
    check(|| Scene::new(1).built(|s| s.patch("n1", cordoned())), |s| s.change_node("n1", Some(json!({"spec": null}))), &[
        ("a plain uncordon", |s| s, &[], ""),
        (
            "the intent is left",
            |s| s.patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"}))),
            &["warned StillMarked"],
            "kubectl annotate node n1 drainguard.dev/intent-",
        ),
        (
            "an override is left",
            |s| s.patch("n1", annotations(json!({"drainguard.dev/allow": "go"}))),
            &["warned StillMarked"],
            "drainguard.dev/allow-",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_nodes_verdict_is_the_worst_of_its_pods() {
    use crate::plan::Forecast::{self, *};
    fn leaving<'a>(scene: &'a mut Scene, deadline: &str) -> &'a mut Scene {
        scene.web(&["n1", "n2"]).patch("web-0", json!({"metadata": {"deletionTimestamp": deadline}}))
    }
    fn switching(scene: &mut Scene, selector: serde_json::Value, pods: i32) -> &mut Scene {
        scene.postgres(2).patroni_config(json!({})).policy(json!({"handover": ["Switchover"]}));
        scene.add(budget("db/pdb", selector, pods, pods, pods))
    }
    type Case = (&'static str, fn(&mut Scene) -> &mut Scene, Forecast);
    let table: [Case; 15] = [
        ("a sibling elsewhere", |s| s.web(&["n1", "n2"]), Safe),
        ("both replicas here", |s| s.web(&["n1", "n1"]), Waits),
        ("so, in Warn mode", |s| s.web(&["n1", "n1"]).policy(json!({"mode": "Warn"})), Downtime),
        ("so, with no other node", |s| s.web(&["n1", "n1"]).remove("n2").remove("n3"), Downtime),
        ("one replica", |s| s.web(&["n1"]), Downtime),
        ("the sibling is starting", |s| s.web(&["n1", "n2"]).patch("web-1", ready(false)), Waits),
        (
            "it is broken",
            |s| s.web(&["n1", "n2"]).patch("web-1", unready_since("2030-01-01T11:00:00Z")),
            Downtime,
        ),
        ("a standby is starting", |s| s.postgres(2).patch("pg-1", ready(false)), Waits),
        (
            "it is broken",
            |s| s.postgres(2).patch("pg-1", unready_since("2030-01-01T11:00:00Z")),
            Blocked,
        ),
        ("a week of grace", |s| leaving(s, "2030-01-08T00:00:00Z"), Waits),
        ("a grace that no clock can hold", |s| leaving(s, "292277026596-12-04T15:30:07Z"), Waits),
        ("the grace is over", |s| leaving(s, "2030-01-01T11:59:00Z"), Blocked),
        (
            "a switchover frees the role's budget",
            |s| switching(s, json!({"spilo-role": "master"}), 1),
            Waits,
        ),
        ("but not a budget over all members", |s| switching(s, json!({}), 2), Blocked),
        (
            "a sole primary, overridden",
            |s| s.postgres(1).patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"}))),
            Downtime,
        ),
    ];
    for (name, build, expected) in table {
        let scene = Scene::new(3).built(build);
        let steps = scene.with_world(|world| Plan::new(world, &scene.caller).drain(&"n1".into()));
        assert_eq!(
            steps.iter().map(|step| step.forecast()).max(),
            Some(expected),
            "{name}: {steps:?}",
        );
    }
}

#[test]
fn a_node_that_only_lacked_room_is_judged_again_once_another_pod_has_taken_its_port() {
    let on_port_80 = |cpu: &str| {
        let container =
            json!({"ports": [{"hostPort": 80}], "resources": {"requests": {"cpu": cpu}}});
        json!({"containers": [container]})
    };
    let scene = Scene::new(5).built(|s| {
        s.patch("n4", json!({"status": {"allocatable": {"cpu": "1"}}}))
            .protected(&["n1", "n3", "n5"], on_port_80("2"))
            .deployment("small", &["n2"], json!({}), on_port_80("1"))
    });
    assert_eq!(drain(&scene, &["n1", "n2", "n3"]), ["web-0 Goes", "small-0 Goes", "web-1 Blocked"]);
}
