use serde_json::json;

use crate::engine::Plan;
use crate::engine::scene::*;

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
            &["mon-a Goes", "mon-b Goes", "mon-c Blocked"],
        ),
        (
            |s| s.postgres(2).patch("pg-1", json!({"spec": {"nodeName": "n1"}})),
            &["n1"],
            &["pg-1 Goes", "pg-0 GoesLater"],
        ),
        (|s| s.postgres(2), &["n1", "n2"], &["pg-0 Goes", "pg-1 Goes"]),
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
            &["web-0 Goes", "web-1 Goes"],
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
    let sole = || Scene::new(2)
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
