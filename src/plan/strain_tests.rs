//! Bounds on work and memory. Work is counted in steps, so a loaded machine changes nothing.

use proptest::prelude::*;
use serde_json::{Map, Value, json};

use super::roll::{Flags, Request, Schedule, Terms};
use super::{Plan, cordon_warnings};
use crate::api::Finish;
use crate::groups::{NodeChange, NodeRequest, World};
use crate::model::{Name, Node};
use crate::operators;
use crate::placement::with_census;
use crate::policy::Policy;
use crate::rules::{Verdict, judge_eviction};
use crate::scene::*;
use crate::work::Work;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn steps_of<T>(scene: &Scene, task: impl FnOnce(World) -> T) -> (T, u64) {
    let work = Work::new(u64::MAX);
    (scene.with_world(|world| task(World { work: &work, ..world })), work.spent())
}

fn list(count: usize, item: impl Fn(String) -> Value) -> Value {
    (0..count).map(|number| item(format!("k{number}"))).collect()
}

fn map(count: usize, prefix: &str, value: &str) -> Value {
    Map::from_iter((0..count).map(|number| (format!("{prefix}{number}"), json!(value)))).into()
}

fn absent(count: usize) -> Value {
    json!({"matchExpressions": list(count, |key| json!({"key": key, "operator": "DoesNotExist"}))})
}

/// A pod spec of which one part has `count` items.
fn odd_spec(part: usize, count: usize) -> Value {
    let shunning = |terms: Value| json!({"affinity": {"podAntiAffinity": {REQUIRED: terms}}});
    let term = |key: String, size| json!({"topologyKey": key, "labelSelector": absent(size), "namespaceSelector": {}});
    let requests = |count| json!({"requests": map(count, "example.com/r", "1")});
    match part {
        0 => shunning(list(count, |key| term(key, 1))),
        1 => shunning(list(32, |key| term(key, count / 32))),
        2 => shunning(json!([{"labelSelector": {}, "namespaces": list(count, Value::from)}])),
        3 => {
            json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [absent(count)]}}}})
        }
        4 => json!({"tolerations": list(count, |key| json!({"key": key}))}),
        5 => json!({"nodeSelector": map(count, "k", "v")}),
        6 => json!({"containers": [{"resources": requests(count)}]}),
        7 => json!({"initContainers": list(count, |_| json!({"resources": requests(2)}))}),
        8 => json!({"containers": list(count, |key| json!({"image": key.repeat(20)}))}),
        9 => json!({"containers": [{"ports": list(count, |_| json!({"hostPort": 1}))}]}),
        10 => {
            json!({"volumes": list(count, |key| json!({"persistentVolumeClaim": {"claimName": key}}))})
        }
        _ => json!({"topologySpreadConstraints": list(count, |key| json!({
            "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": absent(1),
        }))}),
    }
}

const ODDITIES: usize = 24;

fn odd_object(oddity: usize, count: usize, name: &str) -> Value {
    let (id, names) = (format!("db/{name}"), "a,".repeat(count * 12));
    let plain = pod(&id, "n2", json!({}));
    let config_map = |id: &str, body| object("v1", "ConfigMap", id, body);
    match oddity {
        ..12 => with(plain, json!({"spec": odd_spec(oddity, count)})),
        12 => with(plain, labels(map(count, "k", "v"))),
        13 => with(plain, annotations(json!({"drainguard.dev/allow": names, "status": names}))),
        14 => with(plain, owner("ReplicaSet", &names)),
        15 => with(node(name), annotations(map(count, "hold.drainguard.dev/", "why"))),
        16 => with(node(name), json!({"spec": {"taints": list(count, |key| json!({"key": key}))}})),
        17 => {
            with(node(name), json!({"status": {"allocatable": map(count, "example.com/r", "1")}}))
        }
        18 => with(
            workload("StatefulSet", &id, 1, &map(count, "k", "v"), &odd_spec(0, count)),
            json!({"spec": {"selector": absent(count)}}),
        ),
        19 => with(
            budget(&id, json!({"a": "b"}), 2, 1, 2),
            json!({"spec": {"selector": absent(count)}}),
        ),
        20 => object(
            "v1",
            "PersistentVolume",
            name,
            json!({
                "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [absent(count)]}}},
            }),
        ),
        21 => object("v1", "Service", &id, json!({"spec": {"selector": map(count, "k", "v")}})),
        22 => config_map(&id, annotations(json!({"sync_standby": names}))),
        _ => config_map(
            "db/rook-ceph-mon-endpoints",
            json!({"data": {"data": "a=b", "outOfQuorum": names}}),
        ),
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn no_odd_object_is_kept_whole_or_makes_a_decision_long(scale in 0.0..1.0_f64) {
        // From 100 to 10,000, so that some lie just within each bound.
        let count = 100_f64.powf(1.0 + scale) as usize;
        for oddity in 0..ODDITIES {
            let object = odd_object(oddity, count, "odd");
            let kinds = Policy::built_in(operators::catalog()).kinds().into_iter().filter(|it| object["kind"] == it.kind);
            let kept: Vec<_> = kinds.map(|kind| kind.decode(&object.to_string(), operators::pod_keys()).unwrap()).collect();
            let size = format!("{kept:?}").len();
            prop_assert!(size < 128 << 10, "oddity {oddity} of {count}: {size} bytes");

            let scene = Scene::new(2).built(|s| s.postgres(1).web(&["n1"]).add(object));
            let ([primary, ordinary, _], steps) = steps_of(&scene, |world| {
                let evict = |pod| judge_eviction(world, &scene.eviction(pod)).verdict();
                ["db/pg-0", "app/web-0", "db/odd"].map(evict)
            });
            prop_assert_eq!((primary, ordinary), (Verdict::Deny, Verdict::Allow));
            prop_assert!(steps < 20_000, "oddity {oddity} of {count}: {steps} steps");
        }
    }
}

#[test]
fn a_pod_with_too_many_labels_is_still_guarded() {
    let scene = Scene::new(2).built(|s| s.postgres(1).patch("pg-0", labels(map(2000, "a", "v"))));
    assert_eq!(summary(&scene.evict("db/pg-0").findings), ["action SolePrimary"]);
}

#[test]
fn among_many_odd_pods_advice_is_dropped_and_a_placement_is_unknown() {
    let mut scene = Scene::new(1);
    for number in 0..160 {
        let key = |term: String| format!("{term}-{number}");
        let terms = list(32, |it| json!({"topologyKey": key(it), "labelSelector": {}}));
        let spec = json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: terms}}}});
        scene.add(with(pod(&format!("app/odd-{number}"), "n1", json!({})), spec));
    }
    scene.protected(&["n1", "n1"], json!({})).deployment("api", &["n1"], json!({}), json!({}));
    scene.patch("n1", cordoned());
    for (pod, expected, most) in [
        ("app/api-0", "warned Downtime", 600_000),
        ("app/web-0", "warned PlacementUnknown", 600_000),
    ] {
        let (decision, steps) =
            steps_of(&scene, |world| judge_eviction(world, &scene.eviction(pod)));
        assert_eq!(summary(&decision.findings), [expected]);
        assert!(steps < most, "{pod}: {steps} steps");
    }
}

/// Ten pods on each of the first `nodes`, which are followed by `spare` empty ones.
fn pool(nodes: usize, spare: usize, replicas: usize, labels: Value) -> Scene {
    let names: Vec<String> = (1..=nodes).map(|number| format!("n{number}")).collect();
    let places: Vec<&str> = names.iter().flat_map(|name| [name.as_str(); 10]).collect();
    let spec = json!({"containers": [{"resources": {"requests": {"cpu": "300m"}}}]});
    let mut scene = Scene::new(nodes + spare);
    for (number, places) in places.chunks(replicas).enumerate() {
        scene.deployment(&format!("app{number}"), places, labels.clone(), spec.clone());
    }
    scene
}

/// Of draining the first nodes, all together or each alone.
fn steps_to_plan(scene: &Scene, nodes: usize, together: bool) -> u64 {
    let names: Vec<Name> = (1..=nodes).map(|number| format!("n{number}").into()).collect();
    let plan_all = |world: World| {
        let snapshot = with_census(world.snapshot, world.policy.large_group);
        let world = World { snapshot: &snapshot, ..world };
        for names in names.chunks(if together { nodes } else { 1 }) {
            let mut plan = Plan::new(world, &scene.caller);
            names.iter().for_each(|name| plan.cordon(name));
            names.iter().for_each(|name| assert!(!plan.drain(name).is_empty()));
        }
    };
    steps_of(scene, plan_all).1
}

#[test]
fn four_times_the_size_takes_a_plan_at_most_six_times_the_steps() {
    fn protected(nodes: usize) -> Scene {
        pool(nodes, nodes, nodes * 10, json!({"drainguard.dev/protect": "true"}))
    }
    let budgeted = |nodes: usize| {
        let all = nodes as i32 * 10;
        protected(nodes)
            .built(|s| s.add(budget("app/pdb", json!({"app": "app0"}), all, all - 3, all)))
    };
    let stateful = |nodes: usize| {
        let mut scene = protected(nodes);
        scene.remove("app0-v1").patch("Deployment/app0", json!({"kind": "StatefulSet"}));
        let pods = scene.objects.iter_mut().filter(|object| object["kind"] == "Pod");
        pods.for_each(|pod| merge(pod, &owner("StatefulSet", "app0")));
        scene
    };
    type Case = (&'static str, fn(usize) -> Scene, bool);
    let table: [Case; 8] = [
        ("one group, node by node", protected, false),
        ("under a budget", budgeted, false),
        ("a StatefulSet", stateful, false),
        ("one group, as a pool", protected, true),
        ("one ordinary workload", |nodes| pool(nodes, nodes, nodes * 10, json!({})), true),
        ("a pool that moves", |nodes| pool(nodes, nodes, 5, json!({})), true),
        ("with too little room", |nodes| pool(nodes, nodes / 2, 5, json!({})), true),
        ("with no other node", |nodes| pool(nodes, 0, 5, json!({})), true),
    ];
    let growth = table.map(|(name, scene, together)| {
        let [small, large] = [70, 280].map(|nodes| steps_to_plan(&scene(nodes), nodes, together));
        (name, large as f64 / small as f64)
    });
    assert!(growth.iter().all(|(_, ratio)| *ratio <= 6.0), "{growth:#?}");
}

#[test]
fn a_plan_is_as_linear_for_a_workload_whose_replicas_are_placed_by_each_other() {
    let own = json!({"app": "web"});
    let spread = |key: &str| {
        json!({"topologySpreadConstraints": [{
            "topologyKey": key, "maxSkew": 3, "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": own},
        }]})
    };
    let port = json!({"containers": [{"ports": [{"hostPort": 80}]}]});
    // Each with the nodes that there are for every four with a replica, and the ways to drain.
    let table = [
        ("spread over zones", spread("zone"), 8, &[false, true][..]),
        ("spread over nodes", spread("kubernetes.io/hostname"), 8, &[false, true]),
        ("apart", apart(own.clone()), 8, &[false, true]),
        ("apart, with too few nodes", apart(own.clone()), 5, &[false, true]),
        ("apart, with no node to spare", apart(own.clone()), 4, &[false, true]),
        ("on a host port", port.clone(), 8, &[false, true]),
        ("on a host port, with too few nodes", port, 5, &[false, true]),
        ("in a rollout", json!({}), 8, &[false, true]),
    ];
    let mut growth = Vec::new();
    for (name, spec, share, ways) in table {
        for protect in [json!({}), json!({"drainguard.dev/protect": "true"})] {
            let scene = |replicas: usize| {
                let names = Vec::from_iter((1..=replicas).map(|number| format!("n{number}")));
                let mut scene = Scene::new(0);
                // An empty node follows one that has a replica, in the order of their names.
                let empty = names.iter().map(|name| format!("{name}-empty"));
                let all = names.iter().cloned().chain(empty.take(replicas * (share - 4) / 4));
                for (at, name) in all.enumerate() {
                    scene.add(with(node(&name), labels(json!({"zone": format!("z{}", at % 3)}))));
                }
                let places = Vec::from_iter(names.iter().rev().map(String::as_str));
                scene.deployment("web", &places, protect.clone(), spec.clone());
                if name == "in a rollout" {
                    scene.patch("Deployment/web", json!({"status": {"updatedReplicas": 1}}));
                }
                scene
            };
            for &together in ways {
                let [small, large] =
                    [80, 320].map(|size| steps_to_plan(&scene(size), size / 2, together));
                growth.push((name, protect.to_string(), together, large as f64 / small as f64));
            }
        }
    }
    growth.retain(|row| row.3 > 6.0);
    assert!(growth.is_empty(), "{growth:?}");
}

#[test]
fn a_full_cluster_takes_no_search_of_every_node_for_every_pod() {
    // Each workload has a size of its own, so no answer for one holds for another.
    let full = |nodes: usize| {
        let mut scene = Scene::new(nodes);
        for at in 0..nodes {
            let places = [1, 2].map(|step| format!("n{}", (at + step) % nodes + 1));
            let requests = json!({"cpu": format!("{}m", 1500 + at)});
            let spec = json!({"containers": [{"resources": {"requests": requests}}]});
            scene.deployment(
                &format!("app{at}"),
                &places.each_ref().map(String::as_str),
                json!({}),
                spec,
            );
        }
        scene
    };
    let roll = |nodes: usize, finish| {
        let nodes = Vec::from_iter((1..=nodes).map(|number| Name::from(format!("n{number}"))));
        let request = Request { nodes: &nodes, max_parallel: 5, ..Request::default() };
        let terms = Terms::new(finish, Flags::default(), Default::default());
        steps_of(&full(nodes.len()), |world| Schedule::new(world, &terms, &request)).1
    };
    let [small, large] = [80, 320].map(|nodes| {
        [
            steps_to_plan(&full(nodes), nodes, false),
            roll(nodes, Finish::Reboot),
            roll(nodes, Finish::Delete),
        ]
    });
    assert!(
        small.iter().zip(large).all(|(small, large)| large <= small * 5),
        "{small:?} {large:?}"
    );
}

#[test]
fn a_namespace_with_costly_selectors_or_many_pods_is_not_light() {
    let is_light = |scene: Scene| scene.with_world(|world| world.snapshot.is_light("db"));
    assert!(is_light(Scene::new(2).built(|s| s.postgres(3))));
    for oddity in [18, 19, 21] {
        assert!(
            !is_light(Scene::new(2).built(|s| s.add(odd_object(oddity, 100, "odd")))),
            "{oddity}"
        );
    }
    let mut crowded = Scene::new(2);
    crowded.objects.extend((0..1001).map(|number| pod(&format!("db/p{number}"), "n1", json!({}))));
    assert!(!is_light(crowded));
}

/// Or else it would run on a thread that serves, where no deadline can end it.
#[test]
fn the_plan_for_a_cordon_counts_towards_the_limit_of_its_request() {
    let mut scene = Scene::new(2);
    scene.objects.extend((0..250).map(|number| pod(&format!("db/p{number}"), "n1", json!({}))));
    let read = |spec: Value| {
        serde_json::from_value::<Node>(json!({"metadata": {"name": "n1"}, "spec": spec})).unwrap()
    };
    let request = NodeRequest {
        node: read(json!({"unschedulable": true})),
        change: NodeChange::Update { old: Box::new(read(json!({}))) },
        caller: scene.caller.clone(),
        dry_run: false,
        ends_machine: false,
    };
    let (_, steps) = steps_of(&scene, |world| cordon_warnings(world, &request));
    assert!(steps >= 50_000, "{steps}");
}
