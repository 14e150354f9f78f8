use serde_json::{Value, json};

use crate::scene::*;

const KARPENTER: &str = "system:serviceaccount:kube-system:karpenter";

fn managed(members: usize) -> Scene {
    let metadata = json!({
        "finalizers": ["karpenter.sh/termination"],
        "labels": {"karpenter.sh/capacity-type": "spot"},
    });
    Scene::new(2).built(|s| s.patch("n1", json!({"metadata": metadata})).postgres(members))
}

fn tolerant() -> Value {
    json!({"spec": {"tolerations": [{"operator": "Exists"}]}})
}

fn hold() -> Value {
    annotations(json!({"hold.drainguard.dev/backup": "running"}))
}

#[test]
#[rustfmt::skip]
fn a_pod_that_it_never_evicts_is_judged_at_the_delete() {
    let delete = |s: &Scene| s.change_node("n1", None);
    check(|| managed(1).built(|s| s.patch("pg-0", tolerant())), delete, &[
        ("a sole primary", |s| s, &["action GuardedPods"], "primary/SolePrimary"),
        ("it will be evicted", |s| s.patch("pg-0", json!({"spec": {"tolerations": null}})), &[], ""),
        ("a dead node", |s| s.patch("n1", dead()), &["warned DeadNode"], ""),
        (
            "an override",
            |s| s.patch("n1", annotations(json!({"drainguard.dev/allow": "go"}))),
            &["overridden GuardedPods"],
            "",
        ),
    ]);
    let mut pair = managed(2).built(|s| s.patch("pg-0", tolerant()));
    let decision = delete(&pair);
    assert_eq!((decision.findings.len(), decision.reservations.len()), (0, 1));
    // It runs on after its reservation has ended, but the standby must not count on it.
    let standby = pair.patch("n1", terminating()).evict("db/pg-1");
    assert_eq!(summary(&standby.findings), ["wait LastStandby"]);
}

#[test]
#[rustfmt::skip]
fn an_interruption_is_never_refused() {
    let held = || managed(1).built(|s| s.patch("n1", hold()).called_by(KARPENTER, None));
    check(held, |s| s.change_node("n1", None), &[
        ("a spot node", |s| s, &["warned Held"], "is interrupted"),
        ("deleted by a person", |s| s.called_by("admin", None), &["wait Held"], ""),
        (
            "consolidated",
            |s| s.patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule")),
            &["wait Held"],
            "",
        ),
        (
            "on demand",
            |s| s.patch("n1", labels(json!({"karpenter.sh/capacity-type": "on-demand"}))),
            &["wait Held"],
            "",
        ),
        (
            "marked by a termination handler",
            |s| s.called_by("admin", None)
                .patch("n1", tainted("aws-node-termination-handler/spot-itn", "NoSchedule")),
            &["warned Held"],
            "",
        ),
    ]);
}
