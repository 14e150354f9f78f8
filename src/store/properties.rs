//! Seeded property tests of the parsers, and of the indexes against a rebuild.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::fixtures::*;
use crate::model::*;
use crate::operators;
use crate::text;

/// What a lookup gives, by the names of its rows.
fn names(pods: Vec<&Pod>) -> Vec<String> {
    let mut names: Vec<String> = pods.into_iter().map(|pod| pod.key.to_string()).collect();
    names.sort();
    names
}

/// Every indexed lookup, beside the answer of a plain scan of `pods`.
fn assert_indexed(snapshot: &Snapshot, pods: &BTreeMap<Key, Pod>) {
    let scan = |keep: &dyn Fn(&Pod) -> bool| names(pods.values().filter(|pod| keep(pod)).collect());
    let kept = |found: Vec<&Pod>, keep: &dyn Fn(&Pod) -> bool| {
        names(found.into_iter().filter(|pod| keep(pod)).collect())
    };
    assert!(table::sorted(snapshot.pods.iter()).into_iter().eq(pods.values()));
    assert!(pods.iter().all(|(key, pod)| snapshot.pods.get(key) == Some(pod)));

    let mut rebuilt = Snapshot::default();
    pods.values().for_each(|pod| rebuilt.put_pod(pod.clone()));
    for node in ["n0", "n1", "n2"].map(Name::from) {
        assert_eq!(snapshot.pods.load(&node), rebuilt.pods.load(&node));
        assert_eq!(names(snapshot.pods_on(&node)), scan(&|pod| pod.node_name() == Some(&node)));
        let on_port = |pod: &Pod| {
            pod.occupies() == Some(&node) && pod.spec.host_ports.iter().any(|port| port.port == 1)
        };
        assert_eq!(kept(snapshot.pods_on_port(&node, 1).collect(), &on_port), scan(&on_port));
    }
    for (namespace, text) in ["a", "b"].into_iter().flat_map(|namespace| {
        ["app=0", "all=x,app in (1,2)", "all=x", "app!=1", "tier"].map(|text| (namespace, text))
    }) {
        let selector: Selector = text.parse().unwrap();
        assert_eq!(
            names(snapshot.pods_matching(namespace, &selector)),
            scan(&|pod| pod.key.namespace == namespace && selector.matches(&pod.labels))
        );
    }
    for Pod { key: Key { namespace, .. }, labels, .. } in pods.values() {
        let averse = |pod: &Pod| {
            let looks_here = |term: &PodTerm| {
                term.namespace_selector.is_some()
                    || term.namespaces.contains(namespace)
                    || (term.namespaces.is_empty() && pod.key.namespace == *namespace)
            };
            pod.spec.anti_affinity.iter().any(|term| {
                looks_here(term) && term.label_selector.as_ref().unwrap().matches(labels)
            })
        };
        assert_eq!(
            kept(snapshot.pods_with_anti_affinity_to(namespace, labels), &averse),
            scan(&averse)
        );
    }
}

#[test]
fn a_label_that_all_selectors_share_brings_no_false_candidates() {
    let mut budgets = Table::<Budget>::default();
    for name in ["one", "two", "three"] {
        let labels = json!({"application": "spilo", "cluster-name": name, "spilo-role": "master"});
        let metadata = json!({"namespace": "db", "name": name});
        let budget = json!({"metadata": metadata, "spec": {"selector": {"matchLabels": labels}}});
        budgets.insert(serde_json::from_value(budget).unwrap());
    }
    let labels =
        json!({"application": "spilo", "cluster-name": "two", "spilo-role": "master", "team": "x"});
    let found = budgets.selecting(&["db"], &serde_json::from_value(labels).unwrap());
    assert_eq!(Vec::from_iter(found.iter().map(|budget| &budget.key.name)), ["two"]);
}

fn random_pod(id: &str, [node, app, cpu, port, shuns, state]: [u8; 6]) -> Pod {
    let is = |key: &str, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
    let own = shuns.to_string();
    // Mixed from the other fields, so that an update can change a selector's shape.
    let requirements = match (shuns + cpu + port) % 6 {
        0 => json!([]),
        1 => json!([is("app", &[&own])]),
        2 => json!([is("all", &["x"]), is("app", &[&own])]),
        3 => json!([is("app", &[&own]), is("tier", &["y"]), is("all", &["x"])]),
        4 => json!([is("app", &["0", &own]), {"key": "tier", "operator": "DoesNotExist"}]),
        _ => json!([is("app", &[&own]), is("app", &["1"])]),
    };
    let mut term =
        json!({"labelSelector": {"matchExpressions": requirements}, "topologyKey": "zone"});
    match (shuns + node) % 3 {
        1 => term["namespaceSelector"] = json!({}),
        2 => term["namespaces"] = json!(["b", "c"]),
        _ => {}
    }
    let spec = json!({
        "containers": [{"resources": {"requests": {"cpu": format!("{cpu}00m")}}, "ports": [{"hostPort": port}]}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    });
    let labels = json!({"all": "x", "app": app.to_string(), "tier": (app == 1).then_some("y")});
    let state = [json!({}), pending(), json!({"status": {"phase": "Succeeded"}})]
        [usize::from(state)]
    .clone();
    decoded_pod(with(with(pod(id, &format!("n{node}"), labels), json!({"spec": spec})), state))
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_node_indexes_match_a_scan(events in prop::collection::vec(("n[0-7]", prop::option::of(prop::option::of("[abc]"))), 1..60)) {
        let (mut nodes, mut zones) = (Snapshot::default().nodes, BTreeMap::new());
        for (name, zone) in events {
            if let Some(zone) = zone {
                nodes.insert(
                    serde_json::from_value(with(node(&name), labels(json!({"zone": zone}))))
                        .unwrap(),
                );
                zones.insert(name, zone);
            } else {
                nodes.remove(&Key::global(&name));
                zones.remove(&name);
            }
            let (before, from): (Vec<_>, Vec<_>) = zones.keys()
                .map(String::as_str)
                .partition(|name| *name < "n4");
            prop_assert!(
                nodes.around("n4")
                    .map(|node| node.name().as_str())
                    .eq(from.into_iter().chain(before)),
            );
            let values: std::collections::BTreeSet<&str> = zones.values()
                .flatten()
                .map(String::as_str)
                .collect();
            prop_assert!(nodes.values_of("zone").map(Name::as_str).eq(values));
            prop_assert_eq!(
                nodes.labelled("zone", "a").count(),
                zones.values().flatten().filter(|zone| *zone == "a").count(),
            );
        }
    }

    #[test]
    fn the_indexes_match_a_rebuild(events in prop::collection::vec(("[ab]/p[0-4][0-9]", prop::option::weighted(0.8, prop::array::uniform6(0..3_u8))), 1..200)) {
        let (mut snapshot, mut pods) = (Snapshot::default(), BTreeMap::new());
        let mut earlier = Vec::new();
        for (index, (id, shape)) in events.into_iter().enumerate() {
            let pod = random_pod(&id, shape.unwrap_or_default());
            if shape.is_some() {
                snapshot.put_pod(pod.clone());
                pods.insert(pod.key.clone(), pod);
            } else {
                snapshot.remove_pod(&pod.key);
                pods.remove(&pod.key);
            }
            if index % 50 == 25 {
                earlier.push((snapshot.clone(), pods.clone()));
            }
        }
        // Clones taken on the way must not have seen what came later.
        earlier.iter()
            .chain([&(snapshot, pods)])
            .for_each(|(snapshot, pods)| assert_indexed(snapshot, pods));
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn a_quantity_is_the_same_in_any_unit(count in 0..9_000_000_000_u64) {
        let nanos = |text: String| quantity::parse(&text).unwrap();
        prop_assert_eq!(nanos(format!("{count}m")), i128::from(count) * 1_000_000);
        prop_assert_eq!(
            nanos(format!("{}.{:03}", count / 1000, count % 1000)),
            nanos(format!("{count}m")),
        );
        prop_assert_eq!(nanos(format!("{count}Ki")), nanos((count * 1024).to_string()));
        prop_assert_eq!(nanos(format!("{count}e6")), nanos(format!("{count}M")));
    }

    #[test]
    fn any_quantity_is_refused_or_in_range(text in "[-+]?[0-9.]{0,45}(Ki|Ei|m|n|E|[eE][-+]?[0-9]{1,7}|\\PC{0,2})") {
        prop_assert!(
            quantity::parse(&text)
                .is_none_or(|nanos| (0..=i128::from(i64::MAX) * 1_000_000_000).contains(&nanos)),
        );
    }

            #[test]
    fn an_override_holds_only_until_a_later_time(until in "[-+]?[0-9]{4,6}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:00:[0-6]0(Z|\\+2[0-9]:00|)|.*") {
        let now = NOW.parse().unwrap();
        let holds = Override::new(Some("why".into()), Some(until.clone()))
            .unwrap()
            .reason(now)
            .is_ok();
        prop_assert_eq!(holds, until.trim().parse::<jiff::Timestamp>().is_ok_and(|end| end > now));
    }

    #[test]
    fn a_selector_survives_being_written_out(text in "(!?[a-b]{0,2}( in | notin|=|==|!=)?\\(?[a-b, ]{0,3}\\)?,?){1,3}|.*") {
        if let Ok(selector) = text.parse::<Selector>() {
            prop_assert_eq!(
                selector.to_string().parse::<Selector>().map(|again| again.to_string()),
                Ok(selector.to_string()),
            );
        }
    }

    #[test]
    fn any_object_is_decoded_under_its_name_or_refused(spec in json_value(), status in json_value()) {
        let object = json!({"metadata": {"name": "x"}, "spec": spec, "status": status}).to_string();
        for object in crate::policy::Policy::built_in(operators::catalog()).kinds().into_iter().filter_map(|kind| kind.decode(&object, operators::pod_keys()).ok().flatten()) {
            prop_assert_eq!(&object.key().name, "x");
        }
    }

    #[test]
    fn any_text_becomes_one_inert_shell_word(text in "(?s).*", limit in 3..40_usize) {
        let plain = text::plain(&text);
        prop_assert!(!plain.contains(char::is_control));
        prop_assert_eq!(shlex::split(&text::word(&text)), Some(vec![plain.into_owned()]));
        prop_assert!(text::clipped(&text, limit).len() <= limit);
    }
}

/// Any JSON, with keys that the decoders look for.
pub fn json_value() -> impl Strategy<Value = Value> {
    let keys = "state|tags|nofailover|failover_priority|xlog_location|pause|synchronous_mode|replicas|strategy|rollingUpdate|maxSurge|\
        containers|resources|requests|cpu|taints|conditions|placement|mon|ceph|details|MON_DOWN|message|instances|deleteOptions|dryRun";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        "[0-9]{1,20}%?|.{0,8}".prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 32, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::btree_map(keys, inner, 0..5).prop_map(|fields| json!(fields)),
        ]
    })
}
