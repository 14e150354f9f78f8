use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::model::{HOSTNAME, Key, Node, Shared};
use crate::placement::{Placement, Search};
use crate::scene::*;
use crate::store::Kind;
use crate::work::UNLIMITED;

const NODES: usize = 12;

fn any<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn constraint(rng: &mut Rng, rest: Value) -> Value {
    let apps = json!({"key": "app", "operator": "In", "values": ["0", "1"]});
    let selectors = [
        json!({"matchLabels": {"app": rng.u8(..3).to_string()}}),
        json!({"matchExpressions": [apps]}),
        json!({}),
    ];
    let own = json!({
        "labelSelector": any(rng, &selectors),
        "topologyKey": any(rng, &[HOSTNAME, "zone"]),
        "matchLabelKeys": any(rng, &[json!([]), json!(["app"])]),
    });
    with(own, rest)
}

fn spec(rng: &mut Rng) -> Value {
    let terms = |rng: &mut Rng, counts: &[usize]| {
        let reaches =
            [json!({}), json!({}), json!({"namespaces": ["a"]}), json!({"namespaceSelector": {}})];
        let terms = (0..any(rng, counts)).map(|_| {
            let reach = any(rng, &reaches);
            constraint(rng, reach)
        });
        json!({"requiredDuringSchedulingIgnoredDuringExecution": Value::from_iter(terms)})
    };
    let spread = Value::from_iter((0..rng.u8(..3)).map(|_| {
        let rest = json!({
            "whenUnsatisfiable": "DoNotSchedule",
            "maxSkew": rng.u8(1..3),
            "minDomains": any(rng, &[1, 1, 3]),
            "nodeAffinityPolicy": any(rng, &["Honor", "Ignore"]),
            "nodeTaintsPolicy": any(rng, &["Honor", "Ignore", "Ignore"]),
        });
        constraint(rng, rest)
    }));
    let selectors = [json!({}), json!({}), json!({"pool": "0"}), json!({HOSTNAME: "n3"})];
    json!({
        "nodeSelector": any(rng, &selectors),
        "containers": [{
            "resources": {"requests": {"cpu": any(rng, &["100m", "1", "2", "3"])}},
            "ports": any(rng, &[json!([]), json!([]), json!([{"hostPort": 80}])]),
        }],
        "topologySpreadConstraints": spread,
        "affinity": {
            "podAffinity": terms(rng, &[0, 0, 0, 1, 2]),
            "podAntiAffinity": terms(rng, &[0, 0, 0, 1, 2]),
        },
    })
}

fn cluster(rng: &mut Rng) -> Snapshot {
    let mut objects = Vec::from_iter((0..NODES).map(|at| {
        let zone = any(rng, &[Some("x"), Some("x"), Some("y"), Some("y"), Some("z"), None]);
        let own = json!({"zone": zone, "pool": rng.u8(..2).to_string()});
        with(node(&format!("n{at}")), labels(own))
    }));
    for (namespace, app) in [("a", "0"), ("a", "1"), ("a", "2"), ("b", "0")] {
        let own = with(json!({"spec": spec(rng)}), owner("ReplicaSet", app));
        objects.push(object("v1", "Namespace", namespace, json!({})));
        for replica in 0..rng.u8(1..11) {
            // The last of these nodes does not exist.
            let (id, host) = (format!("{namespace}/{app}-{replica}"), rng.usize(..=NODES));
            let ended = json!({"status": {"phase": "Failed"}});
            let state = any(rng, &[json!({}), json!({}), pending(), terminating(), ended]);
            let pod = pod(&id, &format!("n{host}"), json!({"app": app}));
            objects.push(with(with(pod, own.clone()), state));
        }
    }
    crate::testing::snapshot(&objects).unwrap()
}

#[test]
fn every_search_ends_the_same_with_a_census_while_pods_move_and_nodes_change() {
    let (mut placed, mut unplaced) = (0, 0);
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let plain = cluster(rng);
        let pods = Vec::from_iter(plain.pods.iter().cloned());
        let mut both = [with_census(&plain, rng.usize(..3)), plain];
        for _ in 0..30 {
            let [pod, other] = [(); 2].map(|()| any(rng, &pods));
            let template = pod.template();
            let [by_census, in_turn] = both.each_ref().map(|snapshot| {
                let gone = [&pod, &other].map(|pod| snapshot.pods.get(&pod.key));
                let mut search = Search::new(snapshot, &pod.key.namespace, &template, &UNLIMITED);
                search.neighbours = 0;
                search.without(gone.into_iter().flatten()).closing(pod.node_name()).run()
            });
            // Which of the nodes that fit is found, and which cause counts first, may differ.
            let gist = |it: &Placement| {
                let ruled_out = |causes: &Causes| causes.iter().map(|it| it.1).sum::<usize>();
                (it.found.as_ref().err().map(ruled_out), it.is_hopeless())
            };
            assert_eq!(gist(&by_census), gist(&in_turn), "seed {seed}, {}", pod.key);
            *if in_turn.found.is_ok() { &mut placed } else { &mut unplaced } += 1;
            let (event, host) = (rng.u8(..100), format!("n{}", rng.usize(..NODES)));
            for snapshot in &mut both {
                let Some(node) = snapshot.nodes.find("", &host).cloned() else { continue };
                let (moved, spec) = (Some(Shared::new(node.name().clone())), other.spec.clone());
                match event {
                    0 => snapshot.remove(Kind::NODE, &Key::global(&host)),
                    1 => snapshot.put_node(Node { labels: Default::default(), ..node }),
                    2..6 => snapshot.put_node(Node { cordoned: true, ..node }),
                    6..20 => snapshot.remove_pod(&pod.key),
                    20..30 => snapshot.put_pod(Pod { spec, ..pod.clone() }),
                    _ => snapshot.put_pod(Pod { node: moved, ..pod.clone() }),
                }
            }
        }
    }
    assert!(placed > 500 && unplaced > 500, "{placed} placed, {unplaced} not");
}
