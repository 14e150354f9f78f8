use serde_json::{Value, json};

use crate::api::Reason;
use crate::rules::delay_is_over;
use crate::scene::*;

const LAST: &[&str] = &["wait LastReplica"];
const DOWN: &[&str] = &["warned Downtime"];
const LOST: &[&str] = &["warned WorkLost"];
const STRANDED: &[&str] = &["warned Downtime", "warned NowhereToGo"];

fn pair() -> Scene {
    Scene::new(3).built(|s| s.web(&["n1", "n2"]).patch("n1", cordoned()))
}

fn single() -> Scene {
    Scene::new(2).built(|s| s.web(&["n1"]))
}

fn starting(scene: &mut Scene) -> &mut Scene {
    scene.patch("web-1", ready(false))
}

fn crash_loop() -> Value {
    let state = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    json!({
        "metadata": {"creationTimestamp": AN_HOUR_AGO},
        "status": {"containerStatuses": [{"restartCount": 14, "state": state}]},
    })
}

fn delayed_since<'a>(scene: &'a mut Scene, pod: &str, time: &str) -> &'a mut Scene {
    let object = json!({"namespace": "app", "name": pod, "uid": format!("uid-{pod}")});
    scene.add(record("delay", json!({"object": object, "waitingSince": time})))
}

fn except<'a>(scene: &'a mut Scene, rule: &str, mode: &str) -> &'a mut Scene {
    scene.policy(json!({"exceptions": [{"rules": [rule], "mode": mode}]}))
}

fn allow<'a>(scene: &'a mut Scene, pod: &str) -> &'a mut Scene {
    scene.patch(pod, annotations(json!({"drainguard.dev/allow": "go"})))
}

#[test]
#[rustfmt::skip]
fn the_last_replica_waits_only_for_a_sibling_that_is_on_its_way() {
    check(pair, |s| s.evict("app/web-0"), &[
        ("the other is up", |s| s, &[], ""),
        ("it is starting", starting, LAST, "in 5m0s at the latest; to let it go now, run: drainguard"),
        ("it is reserved", |s| s.reserve("web-1"), LAST, "web-1 is reserved"),
        ("it is terminating", |s| s.patch("web-1", terminating()), LAST, ""),
        ("it is Pending", |s| s.patch("web-1", pending()), LAST, ""),
        ("it is missing", |s| s.remove("web-1"), LAST, "1 member does not exist yet"),
        ("its node has just died", |s| s.patch("n2", ready(false)), LAST, ""),
        ("its node died long ago", |s| s.patch("n2", unready_since(AN_HOUR_AGO)), DOWN, ""),
        (
            "it fits nowhere",
            |s| s.patch("web-1", pending()).patch("web-1", json!({"spec": pinned("gone")})),
            DOWN,
            "no node can take it",
        ),
        (
            "no node is left",
            |s| s.reserve("web-1").patch("n2", cordoned()).remove("n3"),
            STRANDED,
            "",
        ),
        (
            "it has been down for an hour",
            |s| s.patch("web-1", unready_since(AN_HOUR_AGO)),
            DOWN,
            "web-1 has been down for 1h0m",
        ),
        ("it crash-loops", |s| starting(s).patch("web-1", crash_loop()), DOWN, ""),
        (
            "a quota refuses it",
            |s| s.remove("web-1")
                .patch(
                    "web",
                    json!({"status": {"conditions": [{
                        "type": "ReplicaFailure",
                        "status": "True",
                        "lastTransitionTime": AN_HOUR_AGO,
                    }]}}),
                ),
            DOWN,
            "fails to create 1 more",
        ),
        ("it is not up itself", |s| starting(s).patch("web-0", ready(false)), &[], ""),
        ("under a budget", |s| starting(s).add(budget("app/pdb", json!({}), 1, 0, 2)), DOWN, ""),
        (
            "under any owner",
            |s| starting(s).patch("web-0", owner("Fleet", "x")).patch("web-1", owner("Fleet", "x")),
            LAST,
            "",
        ),
        (
            "under an Argo Rollout",
            |s| s.patch("web-v1", owner("Rollout", "web")).remove("web-1"),
            LAST,
            "",
        ),
        ("a DaemonSet", |s| starting(s).patch("web-0", owner("DaemonSet", "web")), &[], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_delay_has_an_end_and_a_way_out() {
    check(|| pair().built(starting), |s| s.evict("app/web-0"), &[
        ("a second is left", |s| delayed_since(s, "web-0", "2030-01-01T11:55:01Z"), LAST, "in 1s"),
        ("it is over", |s| delayed_since(s, "web-0", "2030-01-01T11:55:00Z"), DOWN, ""),
        ("a shorter patience", |s| s.policy(json!({"patience": "10s"})), DOWN, ""),
        (
            "a longer one",
            |s| s.patch("web-1", unready_since(AN_HOUR_AGO)).policy(json!({"patience": "1h1m"})),
            LAST,
            "",
        ),
        ("an override", |s| allow(s, "web-0"), &["overridden LastReplica", "warned Downtime"], ""),
        (
            "Warn mode",
            |s| s.policy(json!({"mode": "Warn"})),
            &["would_deny LastReplica", "warned Downtime"],
            "",
        ),
        ("switched off", |s| except(s, "availability", "Disabled"), &[], ""),
    ]);
    let unverified = pair().built(starting).evict("app/web-0").unverified("app/web-0", "stale");
    assert_eq!(summary(&unverified.findings), ["warned Downtime", "warned Unverified"]);
}

#[test]
fn the_clock_starts_again_only_once_the_workload_has_recovered() {
    let table = [
        (ready(false), false),
        (ready_since("2030-01-01T11:59:45Z"), false),
        (ready_since("2030-01-01T11:59:30Z"), true),
        // It was up all along, so its eviction is being refused by something else.
        (ready(true), false),
    ];
    for (sibling, is_over) in table {
        let found = pair().patch("web-1", sibling.clone()).with_world(|world| {
            let pod = world.snapshot.pods.find("app", "web-0").unwrap();
            delay_is_over(world, pod, "2030-01-01T11:58:00Z".parse().unwrap())
        });
        assert_eq!(found, is_over, "{sibling}");
    }
}

fn stateful(size: usize) -> Scene {
    let (mut scene, labels) = (Scene::new(6), json!({"app": "kv"}));
    for index in 0..size {
        let member = pod(&format!("db/kv-{index}"), &format!("n{}", index + 1), labels.clone());
        scene.add(with(member, owner("StatefulSet", "kv")));
    }
    scene.built(|s| s.add(workload("StatefulSet", "db/kv", size, &labels, &json!({}))))
}

#[test]
#[rustfmt::skip]
fn a_stateful_set_keeps_its_majority_while_a_sibling_is_on_its_way() {
    const MAJORITY: &[&str] = &["wait MajorityAtRisk"];
    check(|| stateful(3), |s| s.evict("db/kv-0"), &[
        ("all up", |s| s, &[], ""),
        ("one is starting", |s| s.patch("kv-1", ready(false)), MAJORITY, "only 1 of 3 replicas up"),
        (
            "one is down for good",
            |s| s.patch("kv-1", unready_since(AN_HOUR_AGO)),
            &["warned MajorityAtRisk"],
            "",
        ),
        ("both are starting", |s| s.patch("kv-1", ready(false)).remove("kv-2"), LAST, ""),
        (
            "one has no node, so the next is never made",
            |s| s.patch("kv-1", with(pending(), json!({"spec": pinned("gone")}))).remove("kv-2"),
            DOWN,
            "",
        ),
        (
            "the protect label is no weaker",
            |s| s.reserve("kv-1").patch("kv-0", labels(json!({"drainguard.dev/protect": "true"}))),
            MAJORITY,
            "",
        ),
    ]);
    assert_eq!(stateful(5).reserve("kv-1").evict("db/kv-0").findings, []);
}

#[test]
fn only_a_pod_that_could_race_is_read_live_and_reserved() {
    let three = || Scene::new(4).built(|s| s.web(&["n1", "n2", "n3"]));
    let table = [
        ("one replica", single(), false),
        ("two", pair(), true),
        (
            "two under a budget",
            pair().built(|s| s.add(budget("app/pdb", json!({}), 2, 1, 2))),
            false,
        ),
        ("three", three(), false),
        ("three, one on a cordoned node", three().built(|s| s.patch("n2", cordoned())), true),
        ("three, one starting", three().built(starting), true),
    ];
    for (name, scene, reserves) in table {
        let decision = scene.evict("app/web-0");
        let count = usize::from(reserves);
        assert_eq!((decision.reads.len(), decision.reservations.len()), (count, count), "{name}");
        assert!(decision.allow_if_unverified, "{name}");
    }
    assert_eq!(stateful(3).evict("db/kv-0").reservations.len(), 1);
    assert_eq!(stateful(5).evict("db/kv-0").counts_on.map(|pods| pods.len()), Some(4));
}

fn service(scene: &mut Scene) -> &mut Scene {
    scene.add(object("v1", "Service", "app/front", json!({"spec": {"selector": {"app": "web"}}})))
}

#[test]
#[rustfmt::skip]
fn advice_denies_only_where_it_is_asked_to_by_name() {
    const DENIED: &[&str] = &["action Downtime"];
    fn strict(scene: &mut Scene) -> &mut Scene {
        scene.patch("web-0", labels(json!({"drainguard.dev/protect": "strict"})))
    }
    check(single, |s| s.evict("app/web-0"), &[
        ("by default", |s| s, DOWN, "app/web-0 is its only replica"),
        ("behind a Service", service, DOWN, "Meanwhile Service app/front has no endpoint"),
        ("the rule is named", |s| except(s, "availability", "Enforce"), DOWN, ""),
        ("nothing is named", |s| s.policy(json!({"exceptions": [{"mode": "Enforce"}]})), DOWN, ""),
        (
            "the reason is named",
            |s| except(s, "availability/Downtime", "Enforce"),
            DENIED,
            "drainguard allow",
        ),
        (
            "named, and overridden",
            |s| except(allow(s, "web-0"), "availability/Downtime", "Enforce"),
            &["overridden Downtime"],
            "",
        ),
        ("the strict label", strict, DENIED, ""),
        (
            "strict, in Warn mode",
            |s| strict(s).policy(json!({"mode": "Warn"})),
            &["would_deny Downtime"],
            "",
        ),
        (
            "a budget will refuse",
            |s| s.add(budget("app/pdb", json!({}), 1, 1, 1)),
            &["warned BudgetExhausted"],
            "Waiting will not help: add a replica",
        ),
        (
            "a surge for enforced downtime",
            |s| except(s, "availability/Downtime", "Enforce")
                .patch("default", json!({"spec": {"handover": ["Surge"]}}))
                .patch("n1", cordoned()),
            &["wait SurgeInProgress"],
            "",
        ),
        (
            "but not for mere advice",
            |s| s.policy(json!({"handover": ["Surge"]})).patch("n1", cordoned()),
            DOWN,
            "",
        ),
    ]);
}

fn job(scene: &mut Scene, body: Value) -> &mut Scene {
    scene.add(object("batch/v1", "Job", "app/batch", body)).patch("web-0", owner("Job", "batch"))
}

fn marked(scene: &mut Scene) -> &mut Scene {
    job(scene, json!({}))
        .patch("web-0", annotations(json!({"karpenter.sh/do-not-disrupt": "true"})))
}

fn under_karpenter(scene: &mut Scene) -> &mut Scene {
    scene.patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule"))
}

#[test]
#[rustfmt::skip]
fn work_that_would_be_lost_is_named_or_waited_for() {
    const WAIT: &[&str] = &["wait WorkLost"];
    fn on_eviction(action: &str) -> Value {
        let rule = json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]});
        json!({"spec": {"backoffLimit": 0, "podFailurePolicy": {"rules": [rule]}}})
    }
    check(single, |s| s.evict("app/web-0"), &[
        ("a Job that retries", |s| job(s, json!({})), &[], ""),
        (
            "one that does not",
            |s| job(s, json!({"spec": {"backoffLimit": 0}})),
            LOST,
            "no retry left",
        ),
        ("its last try", |s| job(s, json!({"status": {"failed": 6}})), LOST, ""),
        ("it ignores evictions", |s| job(s, on_eviction("Ignore")), &[], ""),
        ("it fails on one", |s| job(s, on_eviction("FailJob")), LOST, ""),
        (
            "no owner",
            |s| s.patch("web-0", json!({"metadata": {"ownerReferences": null}})),
            LOST,
            "no owner",
        ),
        (
            "a workflow's step",
            |s| s.patch("web-0", owner("Workflow", "ci"))
                .patch("web-0", json!({"spec": {"restartPolicy": "Never"}})),
            LOST,
            "",
        ),
        ("marked", marked, LOST, "karpenter.sh/do-not-disrupt"),
        (
            "marked, under its autoscaler",
            |s| under_karpenter(marked(s)),
            WAIT,
            "once it has finished",
        ),
        (
            "under the other one",
            |s| marked(s).patch("n1", tainted("ToBeDeletedByClusterAutoscaler", "NoSchedule")),
            LOST,
            "",
        ),
        (
            "the patience is over",
            |s| delayed_since(under_karpenter(marked(s)), "web-0", AN_HOUR_AGO),
            LOST,
            "",
        ),
        (
            "a protected Job",
            |s| delayed_since(job(s, json!({})), "web-0", AN_HOUR_AGO)
                .patch("web-0", labels(json!({"drainguard.dev/protect": "true"}))),
            WAIT,
            "drainguard allow",
        ),
        (
            "it has finished",
            |s| under_karpenter(marked(s))
                .patch("web-0", json!({"status": {"phase": "Succeeded"}})),
            &[],
            "",
        ),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_pod_that_tolerates_the_drain_may_come_back() {
    fn tolerating<'a>(scene: &'a mut Scene, key: &str) -> &'a mut Scene {
        let spec = json!({"tolerations": [{"key": key, "operator": "Exists"}]});
        scene.patch("web-v1", json!({"spec": {"template": {"spec": spec}}}))
    }
    check(pair, |s| s.evict("app/web-0"), &[
        ("everything", |s| tolerating(s, ""), &["warned ComesBack"], "may land on n1 again"),
        ("another taint", |s| tolerating(s, "gpu"), &[], ""),
        ("no drain", |s| tolerating(s, "").patch("n1", json!({"spec": null})), &[], ""),
    ]);
}

fn webhook(scene: &mut Scene, patch: Value) -> &mut Scene {
    let hook = json!({
        "name": "policy.example.com",
        "clientConfig": {"service": {"namespace": "app", "name": "front"}},
        "rules": [{"apiGroups": [""], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let (version, kind) = ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
    service(scene).add(object("v1", "Namespace", "app", labels(json!({"system": "true"}))));
    scene.add(object(version, kind, "policy", json!({"webhooks": [with(hook, patch)]})))
}

fn polite_webhook(scene: &mut Scene) -> &mut Scene {
    let elsewhere = json!({"matchExpressions": [{"key": "system", "operator": "DoesNotExist"}]});
    webhook(scene, json!({"namespaceSelector": elsewhere}))
}

fn critical(scene: &mut Scene) -> &mut Scene {
    scene.patch("web-0", json!({"spec": {"priorityClassName": "system-cluster-critical"}}))
}

#[test]
#[rustfmt::skip]
fn only_the_last_replica_of_a_critical_service_is_denied() {
    const HELD: &[&str] = &["wait ReplacementNotReady"];
    fn api_service(scene: &mut Scene) -> &mut Scene {
        let spec = json!({"spec": {"service": {"namespace": "app", "name": "front"}}});
        service(scene).add(object("apiregistration.k8s.io/v1", "APIService", "v1.metrics", spec))
    }
    check(|| pair().built(starting), |s| s.preview("app/web-0"), &[
        ("by its priority", critical, HELD, ""),
        ("behind a webhook", polite_webhook, HELD, ""),
        ("that fails open", |s| webhook(s, json!({"failurePolicy": "Ignore"})), LAST, ""),
        ("behind an APIService", api_service, HELD, ""),
        ("with no time limit", |s| delayed_since(critical(s), "web-0", AN_HOUR_AGO), HELD, ""),
        (
            "its sibling is broken",
            |s| critical(s).patch("web-1", crash_loop()),
            &["action ReplacementNotReady"],
            "drainguard allow",
        ),
        (
            "not the last",
            |s| critical(s)
                .patch("web-1", ready(true))
                .patch("web-v1", json!({"spec": {"template": {"spec": pinned("n1")}}})),
            &["warned NowhereToGo"],
            "",
        ),
        (
            "on the only node",
            |s| critical(s).patch("web-1", pending()).remove("n2").remove("n3"),
            STRANDED,
            "",
        ),
        (
            "the way back",
            |s| critical(s)
                .policy(json!({"exceptions": [{
                    "rules": ["replacement"],
                    "profiles": ["critical-services"],
                    "mode": "Disabled",
                }]})),
            LAST,
            "",
        ),
    ]);
    check(single, |s| s.preview("app/web-0"), &[
        (
            "a sole replica goes",
            polite_webhook,
            DOWN,
            r#"the fail-closed webhook "policy.example.com""#,
        ),
        (
            "its own webhook would refuse",
            |s| webhook(s, json!({})),
            &["action BlocksItself"],
            "namespaceSelector",
        ),
        (
            "unless a condition spares it",
            |s| webhook(s, json!({"matchConditions": [{}]})),
            DOWN,
            "",
        ),
        (
            "or a surge goes first",
            |s| webhook(s, json!({}))
                .policy(json!({"handover": ["Surge"]}))
                .patch("n1", cordoned()),
            &["wait SurgeInProgress"],
            "",
        ),
        ("nowhere to go", |s| critical(s).patch("n2", cordoned()), &["action NowhereToGo"], ""),
        ("but no other node", |s| critical(s).remove("n2"), STRANDED, ""),
    ]);
}

#[test]
fn cluster_dns_is_known_by_its_label_or_its_service() {
    let dns = |labels: Value, port: u16| {
        let spec = json!({"spec": {"selector": labels, "ports": [{"port": port}]}});
        let decision = Scene::new(2)
            .add(with(pod("kube-system/dns", "n1", labels), owner("ReplicaSet", "dns")))
            .add(object("v1", "Service", "kube-system/dns", spec))
            .evict("kube-system/dns");
        assert_eq!(decision.findings[0].reason, Reason::Downtime);
        decision.findings[0].risk.contains("cluster DNS fails")
    };
    assert!(dns(json!({"k8s-app": "kube-dns"}), 80) && dns(json!({"app": "resolver"}), 53));
    assert!(!dns(json!({"app": "resolver"}), 80));
}

#[test]
fn a_sibling_that_waits_for_its_node_to_reboot_is_on_its_way() {
    let pair = || {
        Scene::new(2).built(|s| {
            s.web(&["n1", "n2"])
                .patch("web-1", with(pending(), json!({"spec": pinned("n2")})))
                .patch("n2", cordoned())
        })
    };
    let reboots: fn(&mut Scene) -> &mut Scene =
        |s| s.patch("n2", annotations(json!({"drainguard.dev/intent": "reboot"})));
    let rows: [Row; 2] = [
        ("no intent", |s| s, &["warned Downtime"], ""),
        ("the intent", reboots, &["wait LastReplica"], ""),
    ];
    check(pair, |s| s.evict("app/web-0"), &rows);
}

fn five_with_data() -> Scene {
    Scene::new(6).built(|s| s.stateful("db", &["n1", "n2", "n3", "n4", "n5"], false))
}

#[test]
#[rustfmt::skip]
fn members_with_data_go_one_at_a_time() {
    const TURN: &[&str] = &["wait OneAtATime"];
    check(five_with_data, |s| s.evict("app/db-0"), &[
        ("all are up", |s| s, &[], ""),
        ("one has just been approved", |s| s.reserve("db-1"), TURN, "db-1 is reserved"),
        ("one is starting", |s| s.patch("db-1", ready(false)), TURN, "in 25m0s at the latest"),
        ("one has been broken for an hour", |s| s.patch("db-1", unready_since(AN_HOUR_AGO)), &[], ""),
        ("a budget says more may go", |s| s.reserve("db-1").add(budget("app/pdb", json!({"app": "db"}), 5, 3, 5)), &[], ""),
        ("it has no claim", |s| s.reserve("db-1").patch("db-0", empty_dir()), &[], ""),
        ("it is next in a queue", |s| delayed_since(s.reserve("db-1"), "db-0", "2030-01-01T11:50:00Z"), TURN, ""),
        ("no sibling ever returns", |s| delayed_since(s.reserve("db-1"), "db-0", AN_HOUR_AGO), &[], ""),
        (
            "one has just returned",
            |s| delayed_since(s.reserve("db-1").patch("db-2", ready_since("2030-01-01T11:59:58Z")), "db-0", AN_HOUR_AGO),
            TURN,
            "",
        ),
        (
            "the majority's own delay has run out",
            |s| delayed_since(s.reserve("db-1").reserve("db-2"), "db-0", "2030-01-01T11:50:00Z"),
            TURN,
            "",
        ),
        ("the acceptance lifts no wait that helps", |s| s.reserve("db-1").patch("db", accepted()), TURN, ""),
        ("the way out", |s| allow(s.reserve("db-1"), "db-0"), &["overridden OneAtATime"], ""),
        ("the way back", |s| except(s.reserve("db-1"), "availability/OneAtATime", "Disabled"), &[], ""),
    ]);
}

#[test]
fn the_turn_of_a_member_with_data_is_reserved_at_any_size() {
    for size in [5, 20, 300] {
        let nodes = Vec::from_iter((0..size).map(|index| ["n1", "n2"][index % 2]));
        let mut scene = Scene::new(9).built(|s| s.stateful("db", &nodes, false));
        let first = scene.evict("app/db-0");
        assert_eq!(summary(&first.findings), [""; 0]);
        assert_eq!(
            summary(&scene.commit(first).evict("app/db-1").findings),
            ["wait OneAtATime"],
            "{size}"
        );
    }
}

#[test]
#[rustfmt::skip]
fn a_workload_accepts_its_restarts_or_is_overridden_whole() {
    const ACCEPTED: &[&str] = &["accepted Downtime"];
    fn namespace(scene: &mut Scene) -> &mut Scene {
        scene.add(object("v1", "Namespace", "app", accepted()))
    }
    check(single, |s| s.evict("app/web-0"), &[
        ("on the workload", |s| s.patch("Deployment/web", accepted()), ACCEPTED, "accepts that"),
        ("on its template", |s| s.patch("Deployment/web", json!({"spec": {"template": accepted()}})), ACCEPTED, ""),
        ("on the pod", |s| s.patch("web-0", accepted()), ACCEPTED, ""),
        ("on its namespace", namespace, ACCEPTED, ""),
        ("a copy that its ReplicaSet kept", |s| s.patch("web-v1", accepted()), DOWN, ""),
        ("another value", |s| s.patch("web-0", annotations(json!({"drainguard.dev/downtime": "no"}))), DOWN, ""),
        ("where downtime is enforced", |s| except(namespace(s), "availability/Downtime", "Enforce"), ACCEPTED, ""),
    ]);
    check(pair, |s| s.evict("app/web-0"), &[
        ("it lifts no wait that helps", |s| starting(namespace(s)), LAST, ""),
        (
            "an override does",
            |s| starting(s).patch("Deployment/web", allowed(None)),
            &["overridden LastReplica", "warned Downtime"],
            "",
        ),
    ]);
    let finding = single().patch("web-0", accepted()).evict("app/web-0").findings.remove(0);
    assert!(finding.is_recorded && !finding.means_downtime());
}

#[test]
#[rustfmt::skip]
fn a_pod_that_its_controller_is_about_to_remove_is_no_cover() {
    fn revision(number: &str) -> Value {
        annotations(json!({"deployment.kubernetes.io/revision": number}))
    }
    // `web-0` is the old replica, and `web-new` has just turned Ready.
    let rolling = || single().built(|s| {
        let (labels, spec) = (json!({"app": "web"}), json!({}));
        let set = with(workload("ReplicaSet", "app/web-v2", 1, &labels, &spec), owner("Deployment", "web"));
        s.add(with(pod("app/web-new", "n2", labels), owner("ReplicaSet", "web-v2"))).add(with(set, revision("2")));
        s.patch("web-v1", revision("1")).patch("Deployment/web", revision("2"))
    });
    check(rolling, |s| s.evict("app/web-new"), &[
        ("the controller has not acted yet", |s| s, DOWN, "web-0 is about to be removed"),
        ("it has scaled the old set down", |s| s.patch("web-v1", json!({"spec": {"replicas": 0}, "status": {"replicas": 1}})), DOWN, ""),
        ("the rollout is paused", |s| s.patch("Deployment/web", json!({"spec": {"paused": true}})), &[], ""),
    ]);
    check(rolling, |s| s.evict("app/web-0"), &[("the old one may go", |s| s, &[], "")]);
    check(|| Scene::new(3).built(|s| s.stateful("db", &["n1", "n2"], false)), |s| s.evict("app/db-0"), &[
        ("a StatefulSet is scaled down", |s| s.patch("db", json!({"spec": {"replicas": 1}})), DOWN, ""),
        ("its ordinals start at one", |s| s.patch("db", json!({"spec": {"replicas": 1, "ordinals": {"start": 1}}})), &[], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn work_is_lost_whether_or_not_it_has_started_unless_an_operator_remakes_the_pod() {
    const DELAYED: &[&str] = &["wait WorkLost"];
    fn opt_out<'a>(scene: &'a mut Scene, value: &str) -> &'a mut Scene {
        let started = json!({"status": {"startTime": "2030-01-01T11:30:00Z"}});
        scene.patch("task", with(started, annotations(json!({"karpenter.sh/do-not-disrupt": value}))))
    }
    fn made_by<'a>(scene: &'a mut Scene, kind: &str, controller: bool) -> &'a mut Scene {
        let owners = json!([{"apiVersion": "acme.dev/v1", "kind": kind, "name": "x", "controller": controller}]);
        scene.patch("task", json!({"metadata": {"ownerReferences": owners}, "spec": {"restartPolicy": "Never"}}))
    }
    let task = || Scene::new(2).built(|s| {
        s.add(pod("app/task", "n1", json!({}))).patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule"))
    });
    check(task, |s| s.evict("app/task"), &[
        ("it has not started", |s| s.patch("task", json!({"status": {"phase": "Pending"}})), LOST, "has not run yet"),
        ("and has opted out", |s| opt_out(s, "true").patch("task", json!({"status": {"phase": "Pending"}})), DELAYED, ""),
        ("for longer than it has run", |s| opt_out(s, "1h"), DELAYED, "do-not-disrupt=1h"),
        ("for less", |s| opt_out(s, "29m"), LOST, "no owner"),
        ("an instance manager", |s| made_by(s, "InstanceManager", true), &[], ""),
        ("a share manager", |s| made_by(s, "ShareManager", true), &[], ""),
        ("a catalog", |s| made_by(s, "CatalogSource", false), &[], ""),
        ("an unknown owner's", |s| made_by(s, "Workflow", true), LOST, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn an_optional_scale_down_waits_rather_than_strand_a_last_replica() {
    let scaling_down = || Scene::new(1).built(|s| {
        s.web(&["n1"]).patch("n1", tainted("ToBeDeletedByClusterAutoscaler", "NoSchedule"))
    });
    check(scaling_down, |s| s.evict("app/web-0"), &[
        ("no room", |s| s, &["wait NowhereToGo"], "in 5m0s at the latest"),
        ("room", |s| s.add(node("n2")), DOWN, ""),
        ("the patience is over", |s| delayed_since(s, "web-0", AN_HOUR_AGO), STRANDED, ""),
        ("Karpenter adds a node itself", |s| s.patch("n1", tainted("karpenter.sh/disrupted", "NoSchedule")), STRANDED, ""),
        ("the way out", |s| allow(s, "web-0"), &["warned Downtime", "overridden NowhereToGo"], ""),
    ]);
}
