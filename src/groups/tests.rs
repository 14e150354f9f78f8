//! The fields of a profile, on a system that no built-in profile knows.

use serde_json::{Value, json};

use crate::scene::*;
use crate::store::Kind;

const QUORUM: &[&str] = &["wait QuorumAtRisk"];

/// The StatefulSet `db/kv` on the first nodes. `kv-0` leads.
fn kv(scene: &mut Scene, size: usize) -> &mut Scene {
    let container = json!({
        "image": "host:5000/acme/kv:1.2@sha256:00",
        "ports": [{"containerPort": 7}],
    });
    let (shared, spec) = (json!({"app": "kv"}), json!({"containers": [container]}));
    for index in 0..size {
        let own = with(shared.clone(), json!({"leads": (index == 0).to_string()}));
        let member = pod(&format!("db/kv-{index}"), &format!("n{}", index + 1), own);
        scene.add(with(with(member, owner("StatefulSet", "kv")), json!({"spec": spec})));
    }
    scene.add(with(workload("StatefulSet", "db/kv", size, &shared, &spec), owner("Store", "main")))
}

fn profile(scene: &mut Scene, fields: Value) -> &mut Scene {
    let base = json!({
        "name": "kv",
        "rules": ["quorum"],
        "selector": {"matchLabels": {"app": "kv"}},
    });
    scene.policy(json!({"profiles": [with(base, fields)]}))
}

fn trio() -> Scene {
    Scene::new(6).built(|s| kv(s, 3))
}

#[test]
fn a_profile_matches_by_all_that_it_names() {
    let table = [
        (json!({"images": ["other", "kv"]}), true),
        (json!({"images": ["acme"]}), false),
        (json!({"ports": [6, 7]}), true),
        (json!({"images": ["kv"], "ports": [8]}), false),
        (json!({"ownerKind": "StatefulSet"}), true),
        (json!({"ownerKind": "Store"}), true),
        (json!({"ownerKind": "Other"}), false),
        (json!({"images": ["kv"], "selector": {"matchLabels": {"app": "other"}}}), false),
    ];
    for (fields, matches) in table {
        let mut scene = trio().without_availability();
        let mut own = fields.clone();
        own["selector"] = fields["selector"].clone();
        profile(scene.remove("kv-2"), own);
        let expected = if matches { QUORUM } else { &[] };
        assert_eq!(summary(&scene.evict("db/kv-0").findings), expected, "{fields}");
    }
}

#[test]
fn an_owner_need_not_be_the_controller() {
    let reference = json!({"apiVersion": "acme.dev/v1", "kind": "Ring", "name": "main"});
    let mut scene = trio();
    scene.patch("kv", json!({"metadata": {"ownerReferences": [reference]}})).remove("kv-2");
    profile(&mut scene, json!({"selector": null, "ownerKind": "Ring"}));
    assert_eq!(summary(&scene.evict("db/kv-0").findings), QUORUM);
}

#[test]
#[rustfmt::skip]
fn several_rules_judge_one_group_with_one_ledger() {
    let both = || trio().built(|s| {
        let primary = json!({"matchLabels": {"leads": "true"}});
        profile(s, json!({"rules": ["quorum", "primary"], "primary": primary}))
    });
    check(both, |s| s.preview("db/kv-0"), &[
        ("all up", |s| s, &[], ""),
        ("a standby, but no quorum", |s| s.reserve("kv-1"), QUORUM, ""),
        (
            "neither",
            |s| s.reserve("kv-1").remove("kv-2"),
            &["wait NoReadyStandby", "wait QuorumAtRisk"],
            "",
        ),
        (
            "the protect label adds a rule",
            |s| s.patch("kv-0", labels(json!({"drainguard.dev/protect": "true"})))
                .patch("kv", json!({"spec": {"template": {"spec": pinned("n1")}}})),
            &["action NowhereToGo"],
            "",
        ),
    ]);
    let decision = both().preview("db/kv-0");
    assert_eq!((decision.reads.len(), decision.reservations.len()), (1, 1));
}

#[test]
#[rustfmt::skip]
fn only_voters_count_towards_a_quorum() {
    fn watcher(scene: &mut Scene) -> &mut Scene {
        let labels = json!({"app": "kv", "watcher": "true"});
        scene.add(workload("StatefulSet", "db/watcher", 4, &labels, &json!({})));
        scene.add(with(pod("db/watcher-0", "n4", labels), owner("StatefulSet", "watcher")));
        let voters = json!({"matchExpressions": [{"key": "watcher", "operator": "DoesNotExist"}]});
        profile(scene, json!({"voters": voters}))
    }
    check(|| trio().built(watcher), |s| s.evict("db/kv-0"), &[
        ("missing watchers cost nothing", |s| s, &[], ""),
        ("a watcher makes up for no voter", |s| s.remove("kv-2"), QUORUM, "1 of 3 members up"),
    ]);
    check(|| trio().built(watcher), |s| s.evict("db/watcher-0"), &[
        ("a watcher goes without a quorum", |s| s.remove("kv-2").remove("kv-1"), &[], ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_member_counts_once_it_has_settled() {
    check(|| trio().built(|s| profile(s, json!({"settleSeconds": 30}))), |s| s.evict("db/kv-0"), &[
        (
            "29 s",
            |s| s.patch("kv-1", ready_since("2030-01-01T11:59:31Z")),
            QUORUM,
            "less than 30 s",
        ),
        ("30 s", |s| s.patch("kv-1", ready_since("2030-01-01T11:59:30Z")), &[], ""),
    ]);
}

fn with_resource() -> Scene {
    let health = json!({
        "path": ".status.conditions[?@.type=='Sound'].status",
        "healthy": ["True"],
    });
    let resource = json!({
        "apiVersion": "acme.dev/v1", "kind": "Store", "size": ".spec.sets[*].count", "health": health,
    });
    let store = with(json!({"spec": {"sets": [{"count": 2}, {"count": 3}]}}), sound("True"));
    Scene::new(6).built(|s| {
        profile(kv(s, 5), json!({"resource": resource})).add(object(
            "acme.dev/v1",
            "Store",
            "db/main",
            store,
        ))
    })
}

fn sound(status: &str) -> Value {
    let other = json!({"type": "Other", "status": "False"});
    json!({"status": {"conditions": [other, {"type": "Sound", "status": status}]}})
}

#[test]
#[rustfmt::skip]
fn the_operators_object_gives_the_size_and_the_health() {
    check(with_resource, |s| s.evict("db/kv-0"), &[
        ("healthy", |s| s, &[], ""),
        ("healthy without one member", |s| s.remove("kv-4"), &[], ""),
        (
            "unhealthy",
            |s| s.patch("main", sound("False")),
            QUORUM,
            r#"Store db/main reports "False""#,
        ),
        (
            "the way out",
            |s| s.patch("main", sound("False"))
                .patch("kv-0", annotations(json!({"drainguard.dev/allow": "go"}))),
            &["overridden QuorumAtRisk"],
            "",
        ),
        (
            "a pod that is down itself",
            |s| s.patch("main", sound("False")).patch("kv-0", ready(false)),
            &[],
            "",
        ),
        ("its health lags behind an eviction", |s| s.reserve("kv-4"), QUORUM, "kv-4 is leaving"),
        ("no status yet", |s| s.patch("main", json!({"status": null})), &[], ""),
        (
            "a list counts its items",
            |s| s.patch("main", json!({"spec": {"sets": [{"count": [1, 2]}, {"count": 7}]}})),
            QUORUM,
            "4 of 9",
        ),
        ("without the object, the pods decide", |s| s.remove("main").reserve("kv-4"), &[], ""),
    ]);
}

#[test]
fn an_approval_reads_the_operators_object_again() {
    let queries = with_resource().evict("db/kv-0").reads.remove(0).queries;
    let [pods, store] = &queries[..] else { panic!("{queries:?}") };
    assert_eq!(pods.kind, Kind::POD);
    assert_eq!(store.kind.to_string(), "stores.acme.dev");
    assert_eq!(store.name.as_deref(), Some("main"));
}

#[test]
#[rustfmt::skip]
fn an_exception_can_name_profiles() {
    fn except<'a>(scene: &'a mut Scene, name: &str, mode: &str) -> &'a mut Scene {
        scene.patch("default", json!({"spec": {"exceptions": [{"profiles": [name], "mode": mode}]}}))
    }
    check(|| trio().built(|s| profile(s.remove("kv-2"), json!({}))), |s| s.evict("db/kv-0"), &[
        ("this one", |s| except(s, "kv", "Warn"), &["would_deny QuorumAtRisk"], ""),
        ("switched off", |s| except(s, "kv", "Disabled"), &[], ""),
        ("another", |s| except(s, "vault", "Disabled"), QUORUM, ""),
    ]);
}

/// Pods `db/etcd-<letter>` of one owner, the first on `n1`.
fn etcd(count: usize, kind: &str) -> Scene {
    let spec =
        json!({"spec": {"containers": [{"image": "etcd", "ports": [{"containerPort": 2380}]}]}});
    let mut scene = Scene::new(5);
    for index in 0..count {
        let member = pod(&format!("db/etcd-{index}"), &format!("n{}", index + 1), json!({}));
        scene.add(with(with(member, spec.clone()), owner(kind, "etcd")));
    }
    scene
}

/// How many pass, when each is asked for once the one before has left.
fn evict_in_turn(scene: &mut Scene, count: usize, leave: fn(&mut Scene, &str)) -> usize {
    let passes = |index: &usize| {
        let decision = scene.evict(&format!("db/etcd-{index}"));
        let passes = !decision.findings.iter().any(|finding| finding.blocks());
        if passes {
            leave(scene.commit(decision), &format!("etcd-{index}"));
        }
        passes
    };
    (0..count).filter(passes).count()
}

#[test]
fn a_size_that_nothing_declares_is_remembered() {
    let mut scene = etcd(5, "Ring");
    assert_eq!(evict_in_turn(&mut scene, 5, |scene, pod| _ = scene.remove(pod)), 2);
    let denial = scene.evict("db/etcd-2").messages().concat();
    assert!(
        denial.contains("It had 5 members") && denial.contains("drainguard allow pod"),
        "{denial}"
    );
}

#[test]
fn a_size_is_forgotten_after_half_an_hour_of_calm() {
    let mut scene = etcd(5, "Ring");
    evict_in_turn(&mut scene, 1, |scene, pod| _ = scene.remove(pod));
    let (group, ledger) = scene.ledgers.pop_first().unwrap();
    let is_settled = |scene: &Scene| scene.with_world(|world| super::is_settled(world, &group));
    assert!(is_settled(scene.patch("n1", cordoned())));
    assert!(!is_settled(scene.patch("n2", cordoned())));
    assert!(!is_settled(scene.patch("n2", json!({"spec": null})).patch("etcd-3", ready(false))));

    let size = ledger.size.unwrap();
    let after = |minutes| size.unsettled + jiff::SignedDuration::from_mins(minutes);
    assert!(!ledger.is_idle(after(5)));
    assert_eq!(
        (size.reviewed(true, after(29)), size.reviewed(true, after(32))),
        (Some(size), None)
    );
    let renewed = size.reviewed(false, after(29)).unwrap();
    assert_eq!(renewed.reviewed(true, after(58)), Some(renewed));
}

#[test]
fn members_that_never_ran_do_not_make_a_quorum_count_as_lost() {
    let mut scene = etcd(7, "StatefulSet");
    scene.add(workload("StatefulSet", "db/etcd", 7, &json!({}), &json!({})));
    fn strand(scene: &mut Scene, pod: &str) {
        let nowhere = json!({"spec": {"nodeSelector": {"pool": "none"}}});
        scene.patch(pod, pending()).patch(pod, nowhere);
    }
    (3..7).for_each(|index| strand(&mut scene, &format!("etcd-{index}")));
    assert_eq!(evict_in_turn(&mut scene, 3, strand), 1);
}
