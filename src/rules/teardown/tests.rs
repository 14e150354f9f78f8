use serde_json::json;

use crate::scene::*;

fn attached() -> Scene {
    let spec = json!({"nodeName": "n1", "source": {"persistentVolumeName": "pv"}});
    Scene::new(2).built(|s| {
        s.volume("app", None).add(object(
            "storage.k8s.io/v1",
            "VolumeAttachment",
            "csi-1",
            json!({"spec": spec}),
        ))
    })
}

fn hold(scene: &mut Scene) -> &mut Scene {
    scene.patch("n1", annotations(json!({"hold.drainguard.dev/backup": "until 3"})))
}

#[test]
#[rustfmt::skip]
fn a_live_node_stays_while_something_depends_on_it() {
    check(attached, |s| s.change_node("n1", None), &[
        ("nothing does", |s| s.remove("csi-1"), &[], ""),
        (
            "another node's attachment",
            |s| s.patch("csi-1", json!({"spec": {"nodeName": "n2"}})),
            &[],
            "",
        ),
        ("a volume is detaching", |s| s, &["wait VolumesAttached"], "attached: pv"),
        (
            "a pod claims it",
            |s| s.deployment("web", &["n1"], json!({}), mounting()),
            &["action VolumesAttached"],
            "claimed by app/web-0",
        ),
        (
            "that pod is leaving",
            |s| s.deployment("web", &["n1"], json!({}), mounting()).patch("web-0", terminating()),
            &["wait VolumesAttached"],
            "",
        ),
        ("a guarded pod", |s| s.remove("csi-1").postgres(2), &["action GuardedPods"], "db/pg-0"),
        (
            "with its own override",
            |s| s.remove("csi-1")
                .postgres(2)
                .patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"}))),
            &[],
            "",
        ),
        (
            "whose rule only warns",
            |s| s.remove("csi-1")
                .postgres(2)
                .policy(json!({"exceptions": [{"rules": ["primary"], "mode": "Warn"}]})),
            &[],
            "",
        ),
        (
            "all in Warn mode",
            |s| s.remove("csi-1").postgres(2).policy(json!({"mode": "Warn"})),
            &["would_deny GuardedPods"],
            "",
        ),
        (
            "a hold",
            |s| hold(s.remove("csi-1")),
            &["wait Held"],
            "kubectl annotate node n1 hold.drainguard.dev/backup-",
        ),
        (
            "Karpenter's finalizer",
            |s| hold(s.postgres(2))
                .patch("n1", json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}})),
            &["wait Held"],
            "",
        ),
        (
            "an override",
            |s| s.patch("n1", annotations(json!({"drainguard.dev/allow": "go"}))),
            &["overridden VolumesAttached"],
            "",
        ),
        (
            "not Ready",
            |s| hold(s).patch("n1", dead()),
            &["warned DeadNode", "warned Held", "warned VolumesAttached"],
            "",
        ),
        (
            "out of service",
            |s| s.patch("n1", tainted("node.kubernetes.io/out-of-service", "NoExecute")),
            &["warned DeadNode", "warned VolumesAttached"],
            "",
        ),
        (
            "the node controller",
            |s| s.called_by("system:serviceaccount:kube-system:node-controller", None),
            &["warned DeadNode", "warned VolumesAttached"],
            "trusted",
        ),
        (
            "a user that the policy trusts",
            |s| s.policy(json!({"trustedUsers": ["admin"]})),
            &["warned DeadNode", "warned VolumesAttached"],
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_live_node_with_volumes_is_not_fenced() {
    check(attached, |s| s.change_node("n1", Some(tainted("node.kubernetes.io/out-of-service", "NoExecute"))), &[
        ("Ready", |s| s, &["action NodeStillAlive"], "power the node off"),
        ("not Ready", |s| s.patch("n1", ready(false)), &[], ""),
        ("no attachment, whatever runs there", |s| s.remove("csi-1").postgres(1), &[], ""),
        (
            "fenced already",
            |s| s.patch("n1", tainted("node.kubernetes.io/out-of-service", "NoSchedule")),
            &[],
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_node_stays_while_it_alone_can_reach_a_claimed_volume() {
    check(|| Scene::new(2).built(|s| s.volume("app", Some("n1"))), |s| s.change_node("n1", None), &[
        ("drained, with its data", |s| s, &["action LocalData"], "the claims app/data"),
        ("the claim is deleted", |s| s.remove("data"), &[], ""),
        (
            "another node's volume",
            |s| s.remove("pv").remove("data").volume("app", Some("n2")),
            &[],
            "",
        ),
        (
            "an override",
            |s| s.patch("n1", annotations(json!({"drainguard.dev/allow": "go"}))),
            &["overridden LocalData"],
            "",
        ),
        (
            "a dead node",
            |s| s.patch("n1", dead()),
            &["warned DeadNode", "warned LocalData"],
            "",
        ),
        (
            "Karpenter's finalizer",
            |s| s.patch("n1", json!({"metadata": {"finalizers": ["karpenter.sh/termination"]}})),
            &["action LocalData"],
            "",
        ),
    ]);
    let mut scene = Scene::new(2).built(|s| s.volume("app", Some("n1")));
    let decision = scene.deployment("web", &["n1"], json!({}), mounting()).preview("app/web-0");
    assert!(decision.messages()[1].contains("Its data stays behind on n1, in pv"));
}
