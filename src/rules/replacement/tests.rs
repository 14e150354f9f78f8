use serde_json::json;

use crate::scene::*;

const NOWHERE: &[&str] = &["action NowhereToGo"];
const WARNED: &[&str] = &["warned NowhereToGo"];

fn routers() -> Scene {
    Scene::new(3)
        .without_availability()
        .built(|s| s.protected(&["n1", "n2"], apart(json!({"app": "web"}))))
}

fn template(scene: &mut Scene, spec: serde_json::Value) -> &mut Scene {
    scene.patch("web-v1", json!({"spec": {"template": {"spec": spec}}}))
}

fn scaling_down(scene: &mut Scene) -> &mut Scene {
    scene.patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule"))
}

#[test]
#[rustfmt::skip]
fn the_replacement_needs_a_node() {
    check(routers, |s| s.preview("app/web-0"), &[
        ("a third node", |s| s, &[], ""),
        (
            "two nodes",
            |s| s.remove("n3"),
            NOWHERE,
            "0/2 nodes fit: 1 being drained (n1), 1 ruled out by its anti-affinity (n2)",
        ),
        ("the template counts, not the pod", |s| template(s, pinned("n1")), NOWHERE, "selector"),
        (
            "the old pods' terms count too",
            |s| template(s, json!({"affinity": null})).remove("n3"),
            NOWHERE,
            "anti-affinity of existing pods",
        ),
        (
            "a terminating sibling frees its node",
            |s| s.remove("n3")
                .patch("web-1", terminating())
                .patch("web", json!({"spec": {"replicas": 1}})),
            &[],
            "",
        ),
        (
            "the node comes back",
            |s| s.remove("n3").patch("n1", annotations(json!({"drainguard.dev/intent": "reboot"}))),
            &[],
            "",
        ),
        (
            "short of CPU",
            |s| template(s, json!({"containers": [{"resources": {"requests": {"cpu": "4001m"}}}]})),
            WARNED,
            "short of cpu",
        ),
        ("an autoscaler will add a node", |s| scaling_down(s.remove("n3")), WARNED, ""),
        ("but not this very node", |s| scaling_down(template(s, pinned("n1"))), NOWHERE, ""),
        (
            "a local volume",
            |s| template(s, mounting()).volume("app", Some("n1")),
            NOWHERE,
            "out of reach of its volume",
        ),
        (
            "another scheduler",
            |s| template(s.remove("n3"), json!({"schedulerName": "volcano"})),
            &["warned PlacementUnknown"],
            "another scheduler",
        ),
        (
            "resource claims",
            |s| template(s, json!({"resourceClaims": [{"name": "gpu"}]})),
            &["warned PlacementUnknown"],
            "resource claims",
        ),
        (
            "another kind of owner",
            |s| s.remove("n3").patch("web-0", owner("CloneSet", "web")),
            NOWHERE,
            "",
        ),
        (
            "no owner",
            |s| s.patch("web-0", json!({"metadata": {"ownerReferences": null}})),
            &["warned NoOwner"],
            "will not come back",
        ),
        (
            "an unguarded pod is only warned",
            |s| s.remove("n3").patch("web-0", labels(json!({"drainguard.dev/protect": null}))),
            WARNED,
            "",
        ),
        (
            "an OpenShift router",
            |s| s.remove("n3")
                .patch(
                    "web-0",
                    labels(json!({
                        "drainguard.dev/protect": null,
                        "ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default",
                    })),
                )
                .patch(
                    "web-1",
                    labels(json!({
                        "ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default",
                    })),
                ),
            NOWHERE,
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn two_drains_do_not_count_on_one_spare_node() {
    check(|| Scene::new(4).without_availability().built(|s| s.protected(&["n1", "n2", "n3"], apart(json!({"app": "web"})))), |s| s.preview("app/web-0"), &[
        ("alone", |s| s, &[], ""),
        ("a sibling is reserved", |s| s.patch("n2", cordoned()).reserve("web-1"), NOWHERE, ""),
        (
            "a sibling is Pending",
            |s| s.patch("n2", cordoned()).patch("web-1", pending()),
            NOWHERE,
            "",
        ),
        (
            "two spare nodes",
            |s| s.patch("n2", cordoned()).reserve("web-1").add(node("n5")),
            &[],
            "",
        ),
    ]);
}

/// Of which the rule sees only a witness, and the replicas that are on the move.
#[test]
#[rustfmt::skip]
fn two_drains_of_a_large_workload_do_not_count_on_one_spare_node() {
    fn large() -> Scene {
        let names = Vec::from_iter((1..=20).map(|number| format!("n{number}")));
        let nodes = Vec::from_iter(names.iter().map(String::as_str));
        Scene::new(21).built(|s| s.protected(&nodes, apart(json!({"app": "web"}))))
    }
    fn leaving(scene: &mut Scene, how: serde_json::Value) -> &mut Scene {
        scene.patch("n10", cordoned()).patch("web-9", how)
    }
    check(large, |s| s.preview("app/web-0"), &[
        ("alone", |s| s, &[], ""),
        ("no spare node", |s| s.remove("n21"), NOWHERE, ""),
        ("a sibling is only cordoned", |s| leaving(s, json!({})), &[], ""),
        ("a sibling is not Ready", |s| leaving(s, ready(false)), &[], ""),
        ("a sibling is reserved", |s| leaving(s, json!({})).reserve("web-9"), NOWHERE, ""),
        ("a sibling is Pending", |s| leaving(s, pending()), NOWHERE, ""),
        ("a sibling is terminating", |s| leaving(s, terminating()), NOWHERE, ""),
        ("a sibling failed", |s| leaving(s, json!({"status": {"phase": "Failed"}})), NOWHERE, ""),
        ("a sibling is missing", |s| leaving(s, json!({})).remove("web-9"), NOWHERE, ""),
        (
            "the last pod of an emptied ReplicaSet leaves the spare node",
            |s| {
                let own = json!({"app": "web", "drainguard.dev/protect": "true", "pod-template-hash": "v0"});
                let old = with(pod("app/old", "n21", own), owner("ReplicaSet", "web-v0"));
                s.add(with(old, terminating()))
            },
            &[],
            "",
        ),
        (
            "a sibling was approved as an ordinary pod",
            |s| {
                let sibling = decoded_pod(pod("app/web-9", "n10", json!({})));
                s.memory.approve(&sibling, &"kured".into(), NOW.parse().unwrap());
                leaving(s, json!({}))
            },
            NOWHERE,
            "",
        ),
        ("two spare nodes", |s| leaving(s, terminating()).add(node("n22")), &[], ""),
        (
            "the rollout is stuck",
            |s| {
                let strategy = json!({"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}});
                let rolling = json!({"spec": {"strategy": strategy}, "status": {"replicas": 21}});
                let own = json!({"app": "web", "drainguard.dev/protect": "true"});
                let spec = apart(json!({"app": "web"}));
                let set = workload("ReplicaSet", "app/web-v2", 1, &own, &spec);
                let surge = with(pod("app/new", "n1", own), json!({"spec": spec}));
                s.remove("n21")
                    .patch("web", rolling)
                    .add(with(set, owner("Deployment", "web")))
                    .add(with(with(surge, pending()), owner("ReplicaSet", "web-v2")))
            },
            &["action RolloutDeadlocked", "action NowhereToGo"],
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_last_replica_waits_for_another() {
    const WAIT: &[&str] = &["wait ReplacementNotReady"];
    check(|| Scene::new(2).without_availability().built(|s| s.protected(&["n1", "n2"], json!({}))), |s| s.evict("app/web-0"), &[
        ("the other is not Ready", |s| s.patch("web-1", ready(false)), WAIT, "web-1 is not Ready"),
        (
            "in a rollout",
            |s| s.patch("web-1", ready(false))
                .patch("web", json!({"status": {"updatedReplicas": 1}})),
            WAIT,
            "kubectl rollout undo deployment -n app web",
        ),
        ("the other is reserved", |s| s.reserve("web-1"), WAIT, "reserved"),
        ("the other is missing", |s| s.remove("web-1"), WAIT, ""),
        (
            "the other cannot be placed",
            |s| s.patch("web-1", pending()).patch("web-1", json!({"spec": pinned("gone")})),
            &["action ReplacementNotReady"],
            "no node can take it",
        ),
        (
            "neither is Ready",
            |s| s.patch("web-1", ready(false)).patch("web-0", ready(false)),
            &[],
            "",
        ),
        (
            "under an Argo Rollout",
            |s| s.patch("web-v1", owner("Rollout", "web")).remove("web-1"),
            WAIT,
            "",
        ),
        (
            "under an operator",
            |s| s.patch("web-0", owner("PodSet", "x"))
                .patch("web-1", with(owner("PodSet", "x"), terminating())),
            WAIT,
            "",
        ),
        (
            "meant to be one",
            |s| s.remove("web-1").patch("web", json!({"spec": {"replicas": 1}})),
            &[],
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_rollout_that_is_stuck_on_the_old_pods_is_named() {
    let stuck = || routers().built(|s| {
        let surge = pod("app/web-new", "", json!({"app": "web", "drainguard.dev/protect": "true"}));
        s.add(with(
            workload("ReplicaSet", "app/web-v2", 1, &json!({"app": "web"}), &json!({})),
            owner("Deployment", "web"),
        ));
        s.remove("n3").add(with(with(surge, pending()), owner("ReplicaSet", "web-v2")))
    });
    check(stuck, |s| s.preview("app/web-0"), &[
        (
            "stuck",
            |s| s,
            &["action RolloutDeadlocked", "action NowhereToGo"],
            "roll out the affinity first, then the strategy",
        ),
        (
            "one may be unavailable",
            |s| s.patch(
                "web",
                json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": "50%"}}}}),
            ),
            NOWHERE,
            "",
        ),
        (
            "stuck on something else",
            |s| s.patch("web-new", json!({"spec": pinned("gone")})),
            NOWHERE,
            "",
        ),
        ("there is room", |s| s.add(node("n3")), &[], ""),
        (
            "the node comes back",
            |s| s.called_by("system:serviceaccount:kube-system:kured", None),
            &[],
            "",
        ),
    ]);
}
