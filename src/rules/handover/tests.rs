use serde_json::json;

use crate::api::Action;
use crate::groups::Abilities;
use crate::rules::handover::{Progress, progress};
use crate::scene::*;

const SWITCHING: &[&str] = &["wait SwitchoverInProgress"];
const SURGING: &[&str] = &["wait SurgeInProgress"];

fn draining() -> Scene {
    Scene::new(4)
        .built(|s| s.policy(json!({"handover": ["Switchover", "Surge"]})).patch("n1", cordoned()))
}

fn postgres() -> Scene {
    draining().built(|s| s.postgres(3).patroni_config(json!({})))
}

fn single() -> Scene {
    draining().without_availability().built(|s| s.protected(&["n1"], json!({})))
}

/// Puts the attempt that evicting the pod begins in its ledger.
fn begun<'a>(scene: &'a mut Scene, pod: &str, started: &str) -> &'a mut Scene {
    let (group, mut attempt) = scene.evict(pod).attempt.unwrap();
    attempt.started = started.parse().unwrap();
    scene.ledgers.entry(group).or_default().attempt = Some(attempt);
    scene
}

fn role(role: &str) -> serde_json::Value {
    labels(json!({"spilo-role": role}))
}

#[test]
#[rustfmt::skip]
fn a_switchover_moves_the_role_to_the_best_standby() {
    check(postgres, |s| s.evict("db/pg-0"), &[
        (
            "the least lagging",
            |s| s.patch("pg-1", patroni(json!({"xlog_location": 49_999_999}))),
            SWITCHING,
            "to pg-2",
        ),
        (
            "but first one that stays",
            |s| s.patch("pg-1", patroni(json!({"xlog_location": 49_999_999})))
                .patch("n3", cordoned()),
            SWITCHING,
            "to pg-1",
        ),
        (
            "a whole pool is cordoned",
            |s| s.patch("n2", cordoned()).patch("n3", cordoned()),
            SWITCHING,
            "to pg-1",
        ),
        (
            "under a budget",
            |s| s.add(budget("db/pdb", json!({"spilo-role": "master"}), 1, 1, 1)),
            &["wait SwitchoverInProgress", "wait BudgetExhausted"],
            "the hand-over frees it",
        ),
        (
            "no standby is fit",
            |s| s.remove("pg-1").patch("pg-2", ready(false)),
            &["wait NoReadyStandby"],
            "",
        ),
        (
            "a group of one",
            |s| s.remove("pg-1").remove("pg-2").patch("pg", json!({"spec": {"replicas": 1}})),
            &["action SolePrimary"],
            "",
        ),
        ("the node is not draining", |s| s.patch("n1", json!({"spec": null})), &[], ""),
        ("it is switched off", |s| s.remove("default"), &[], ""),
        ("Warn mode", |s| s.patch("default", json!({"spec": {"mode": "Warn"}})), &[], ""),
        (
            "an override",
            |s| s.patch("pg-0", annotations(json!({"drainguard.dev/allow": "go"}))),
            &[],
            "",
        ),
        (
            "no RBAC",
            |s| s.patch("default", json!({"status": {"handoverWithoutAccess": ["Switchover"]}})),
            &["warned HandoverUnavailable"],
            "RBAC",
        ),
        ("five minutes have passed", |s| begun(s, "db/pg-0", "2030-01-01T11:55:00Z"), &[], ""),
        ("ten minutes have", |s| begun(s, "db/pg-0", "2030-01-01T11:50:00Z"), SWITCHING, ""),
        (
            "stepped down, and nobody leads",
            |s| begun(s, "db/pg-0", NOW).patch("pg-0", role("replica")),
            SWITCHING,
            "",
        ),
        (
            "the role has moved",
            |s| begun(s, "db/pg-0", NOW)
                .patch("pg-0", role("replica"))
                .patch("pg-1", role("master")),
            &[],
            "",
        ),
    ]);
}

#[test]
fn only_an_attempt_that_begins_is_said_to_be_under_way() {
    let mut scene = postgres();
    assert!(scene.evict("db/pg-0").findings[0].risk.contains("is asking Patroni"));
    scene.dry_run = true;
    assert!(scene.evict("db/pg-0").findings[0].risk.contains("would ask Patroni"));
}

#[test]
fn an_attempt_begins_once_and_never_on_a_dry_run() {
    let mut scene = postgres();
    assert!(matches!(scene.evict("db/pg-0").attempt.unwrap().1.action, Action::Switchover { .. }));
    scene.dry_run = true;
    assert_eq!(summary(&scene.evict("db/pg-0").findings), SWITCHING);
    assert!(scene.evict("db/pg-0").attempt.is_none());

    scene.dry_run = false;
    let retry = begun(&mut scene, "db/pg-0", NOW).evict("db/pg-0");
    assert_eq!(summary(&retry.findings), SWITCHING);
    assert!(retry.attempt.is_none());
    assert_eq!(summary(&scene.evict("db/pg-1").findings), SWITCHING, "the candidate stays");
    assert_eq!(scene.evict("db/pg-2").findings, []);
}

#[test]
#[rustfmt::skip]
fn a_surge_is_only_for_a_single_replica_that_can_run_beside_its_successor() {
    check(single, |s| s.evict("app/web-0"), &[
        ("the default strategy", |s| s, SURGING, r#"Deployment "web""#),
        (
            "Recreate",
            |s| s.patch("web", json!({"spec": {"strategy": {"type": "Recreate"}}})),
            &[],
            "",
        ),
        (
            "one may be unavailable",
            |s| s.patch(
                "web",
                json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}),
            ),
            &[],
            "",
        ),
        ("paused", |s| s.patch("web", json!({"spec": {"paused": true}})), &[], ""),
        ("in a rollout", |s| s.patch("web", json!({"status": {"updatedReplicas": 0}})), &[], ""),
        (
            "a single-writer volume",
            |s| s.volume("app", None).patch("web-0", json!({"spec": mounting()})),
            &[],
            "",
        ),
        (
            "a shared volume",
            |s| s.volume("app", None)
                .patch("data", json!({"spec": {"accessModes": ["ReadWriteMany"]}}))
                .patch("web-0", json!({"spec": mounting()})),
            SURGING,
            "",
        ),
        (
            "no room for the new pod",
            |s| s.patch("web", json!({"spec": {"template": {"spec": pinned("n1")}}})),
            &[],
            "",
        ),
        ("the new pod is starting", |s| starting(begun(s, "app/web-0", NOW)), SURGING, ""),
        (
            "it never became Ready",
            |s| starting(begun(s, "app/web-0", "2030-01-01T11:55:00Z")),
            &["wait ReplacementNotReady"],
            "",
        ),
    ]);
}

fn starting(scene: &mut Scene) -> &mut Scene {
    let new = pod("app/web-new", "n2", json!({"app": "web", "drainguard.dev/protect": "true"}));
    scene.add(with(with(new, owner("ReplicaSet", "web-v1")), ready(false)))
}

#[test]
#[rustfmt::skip]
fn progress_follows_the_cluster() {
    type Case = (fn() -> Scene, &'static str, fn(&mut Scene) -> &mut Scene, Progress);
    let table: [Case; 9] = [
        (
            postgres,
            "db/pg-0",
            |s| s.patroni_state("-leader", json!({"optime": "50000008"})),
            Progress::UnderWay,
        ),
        (postgres, "db/pg-0", |s| s, Progress::Wanted),
        (
            postgres,
            "db/pg-0",
            |s| s.patch("n1", json!({"spec": null})),
            Progress::Unwanted("its node is no longer draining"),
        ),
        (postgres, "db/pg-0", |s| s.patch("pg-0", role("replica")), Progress::UnderWay),
        (
            postgres,
            "db/pg-0",
            |s| s.patch("pg-0", role("replica")).patch("pg-2", role("master")),
            Progress::Succeeded,
        ),
        (
            postgres,
            "db/pg-0",
            |s| s.remove("pg-0").patch("pg-1", role("master")),
            Progress::Succeeded,
        ),
        (postgres, "db/pg-0", |s| s.remove("pg-0"), Progress::PodLeft),
        (single, "app/web-0", |s| starting(s).remove("web-0"), Progress::PodLeft),
        (
            single,
            "app/web-0",
            |s| starting(s).patch("web-new", ready(true)).patch("web-0", terminating()),
            Progress::Succeeded,
        ),
    ];
    for (index, (start, pod, change, expected)) in table.into_iter().enumerate() {
        let mut scene = start();
        let attempt = scene.evict(pod).attempt.unwrap().1;
        assert_eq!(
            change(&mut scene).with_world(|world| progress(world, &attempt, Default::default())),
            expected,
            "row {index}",
        );
    }
}

#[test]
fn a_surge_whose_pod_cannot_be_created_fails_soon_with_the_controllers_words() {
    let mut scene = single();
    let mut attempt = scene.evict("app/web-0").attempt.unwrap().1;
    attempt.started = "2030-01-01T11:59:00Z".parse().unwrap();
    let failure = json!({
        "type": "ReplicaFailure", "status": "True", "message": "exceeded quota: team",
        "lastTransitionTime": "2030-01-01T11:59:30Z",
    });
    scene.patch("web", json!({"status": {"conditions": [failure]}}));
    let found = scene.with_world(|world| progress(world, &attempt, Abilities::ALL));
    let is_quoted = |why: &str| why.contains("can be created: exceeded quota: team");
    assert!(matches!(&found, Progress::TimedOut(why) if is_quoted(why)), "{found:?}");
}
