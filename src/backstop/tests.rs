use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::registration::{self, Account};
use super::{List, shape};
use crate::model::Key;
use crate::policy::Policy;
use crate::scene::*;

type Change = fn(&mut Scene) -> &mut Scene;

fn entries(list: &List) -> Vec<String> {
    let pods =
        list.pods.iter().flat_map(|(at, shapes)| shapes.iter().map(move |it| format!("{at}/{it}")));
    pods.chain(list.nodes.iter().map(ToString::to_string)).collect()
}

fn expect(rows: &[(&str, Change, &[&str])], list: fn(crate::groups::World, &str) -> List) {
    for (name, change, expected) in rows {
        let list = change(&mut Scene::new(3)).with_world(|world| list(world, "drainguard"));
        assert_eq!(entries(&list), *expected, "{name}");
    }
}

fn etcd(scene: &mut Scene, patch: Value) -> &mut Scene {
    let labels = json!({"app.kubernetes.io/name": "etcd", "app.kubernetes.io/component": "etcd"});
    for index in 0..3 {
        let member = pod(&format!("db/kv-{index}"), &format!("n{}", index + 1), labels.clone());
        scene.add(with(with(member, owner("StatefulSet", "kv")), patch.clone()));
    }
    scene.add(workload("StatefulSet", "db/kv", 3, &labels, &json!({})))
}

#[test]
#[rustfmt::skip]
fn it_lists_what_is_guarded_and_enforced_and_nothing_else() {
    fn critical() -> Value { json!({"priorityClassName": "system-cluster-critical"}) }
    expect(&[
        ("a sole primary", |s| s.postgres(1), &["db/pg-#"]),
        ("one with a standby", |s| s.postgres(2), &["db/pg-#"]),
        ("a quorum", |s| etcd(s, json!({})), &["db/kv-#"]),
        ("the protect label", |s| s.protected(&["n1", "n2"], json!({})), &["app/web-#"]),
        ("an ordinary workload", |s| s.web(&["n1", "n2"]), &[]),
        ("a critical service", |s| s.deployment("dns", &["n1"], json!({}), critical()), &[]),
        ("also with the protect label", |s| s.protected(&["n1"], critical()), &[]),
        ("a drain controller", |s| s.protected(&["n1"], json!({})).patch("web-0", labels(json!({"drainguard.dev/drain-controller": "true"}))), &[]),
        ("drainguard's namespace", |s| s.add(pod("drainguard/x", "n1", json!({"drainguard.dev/protect": "true"}))), &[]),
        ("Warn mode", |s| etcd(s, empty_dir()).postgres(1).volume("app", Some("n1")).policy(json!({"mode": "Warn"})), &[]),
        ("an exception", |s| etcd(s, json!({})).postgres(1).policy(json!({"exceptions": [{"rules": ["primary"], "mode": "Warn"}]})), &["db/kv-#"]),
        ("an accepted restart", |s| s.postgres(1).patch("StatefulSet/pg", accepted()), &[]),
        ("which does not lift the wait for a standby", |s| s.postgres(2).patch("StatefulSet/pg", accepted()), &["db/pg-#"]),
        ("an override", |s| s.postgres(1).patch("pg-0", allowed(None)), &[]),
        ("one that has ended", |s| s.postgres(1).patch("pg-0", allowed(Some(AN_HOUR_AGO))), &["db/pg-#"]),
        ("one on a member", |s| etcd(s, json!({})).patch("kv-1", allowed(None)), &["db/kv-0", "db/kv-2"]),
        ("a stranger of the same shape", |s| s.postgres(1).add(pod("db/pg-7", "n1", json!({}))), &["db/pg-0"]),
        ("a local volume", |s| s.volume("app", Some("n2")), &["n2"]),
        ("whose node is overridden", |s| s.volume("app", Some("n2")).patch("n2", allowed(None)), &[]),
        ("a volume that any node can reach", |s| s.volume("app", None), &[]),
        ("copies in emptyDirs", |s| etcd(s, empty_dir()), &["db/kv-#", "n1", "n2", "n3"]),
    ], List::of);
}

#[test]
#[rustfmt::skip]
fn narrowed_it_lists_only_what_would_be_denied() {
    expect(&[
        ("a sole primary", |s| s.postgres(1), &["db/pg-#"]),
        ("a healthy quorum", |s| etcd(s, json!({})), &[]),
        ("one that is short", |s| etcd(s, json!({})).patch("kv-2", ready(false)), &["db/kv-0", "db/kv-1"]),
        ("the only copy of a volume", |s| s.volume("app", Some("n2")), &["n2"]),
        ("one of two", |s| s.claim("app/data", "pv", Some(&["n1", "n2"])), &[]),
    ], List::denied_now);
}

#[test]
fn a_shape_matches_successors_and_no_neighbours() {
    let table = [
        ("StatefulSet", "pg-0", ["pg-12"], ["pg-exporter", "pg", "pg-0-0", "xpg-0"]),
        (
            "ReplicaSet",
            "web-5d4f8b7c9-x2k4z",
            ["web-64bd-24567"],
            ["web-api-5d4f8b7c9-x2k4z", "web-0", "web-x2k4z", "web"],
        ),
        (
            "Job",
            "backup-24567",
            ["backup-zzzzz"],
            ["backup-1", "backup-tool", "backup-x-zzzzz", "backup-"],
        ),
    ];
    for (kind, name, successors, neighbours) in table {
        let scene = Scene::new(1)
            .built(|s| s.add(with(pod(&format!("a/{name}"), "n1", json!({})), owner(kind, "o"))));
        let own = scene.with_world(|world| shape::of(world.snapshot.pods.find("a", name).unwrap()));
        let matches = |name: &&str| shape::matching(name).any(|it| it == own);
        assert!(successors.iter().chain([&name]).all(matches), "{own}");
        assert_eq!(neighbours.into_iter().find(matches), None, "{own}");
    }
}

#[test]
fn a_list_is_read_back_from_its_webhooks_and_never_outgrows_an_expression() {
    let main = serde_saphyr::from_str(include_str!("../../manifests/base/webhook.yaml")).unwrap();
    let account = Account { namespace: "drainguard".into(), name: "drainguard".into() };
    let policy = Policy::built_in(crate::operators::catalog());
    for (groups, is_whole) in [(1, true), (2_500, true), (10_000, false)] {
        let shapes = |index| BTreeSet::from([format!("orders-db-{index}-#")]);
        let all = List {
            pods: (0..groups).map(|it| (format!("team-{it}").into(), shapes(it))).collect(),
            nodes: (0..groups).map(|it| format!("worker-number-{it}").into()).collect(),
        };
        let list = all.clipped();
        let webhooks = registration::webhooks(&main, &list, &policy, &account);
        let conditions = webhooks.iter().flat_map(|it| it.match_conditions.iter().flatten());
        assert!(conditions.map(|it| it.expression.len()).max().unwrap() < 100_000);
        let stored = serde_json::from_value(json!({"metadata": {}, "webhooks": webhooks})).unwrap();
        assert_eq!((registration::list_in(&stored), list == all), (list.clone(), is_whole));
        assert!(list.has_pod(&Key::new("team-0", "orders-db-0-3")));
    }
}
