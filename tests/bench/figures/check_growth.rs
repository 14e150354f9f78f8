//! How the CPU time of `check` grows with the size of a group and of a pool, from dumps.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::Rounds;
use crate::harness::Sandbox;
use crate::harness::fixtures::{deployment, node, pod};
use crate::report::{Ratio, Row};

const PODS_PER_NODE: usize = 10;
const ZONE: &str = "topology.kubernetes.io/zone";

pub fn measure(binary: &Path, rounds: Rounds) -> Vec<Row> {
    let sandbox = Sandbox::new();
    let row = |title: &str, sizes: &str, which: &str, dumps: [Vec<Value>; 2]| {
        let [small, large] =
            dumps.map(|dump| sandbox.write(&sandbox.unique_name("dump"), json!(dump).to_string()));
        let time = |dump: &Path| {
            let mut check = Command::new(binary);
            check.env_clear().args(["check", which, "--from"]).arg(dump);
            let before = cpu_of_children();
            let output = sandbox.run(&mut check);
            assert!(output.stdout.contains(" nodes clear"), "{}", output.stderr);
            cpu_of_children() - before
        };
        // The kernel counts in hundredths of a second, so one short run would be mostly rounding.
        let mean = |dump: &Path| (0..3).map(|_| time(dump)).sum::<f64>() / 3.0;
        let ratio = Ratio::new((0..rounds.count).map(|_| (mean(&large), mean(&small))));
        Row::ratio_within(title, sizes, ratio, 6.0)
    };
    let own = json!({"matchLabels": {"app": "web"}});
    let spread = json!({"topologySpreadConstraints": [{
        "topologyKey": ZONE, "maxSkew": 20, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own,
    }]});
    let apart = json!({"affinity": {"podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution":
            [{"topologyKey": "kubernetes.io/hostname", "labelSelector": own}],
    }}});
    // Each with its pods to a node, and the nodes that have none for every four that do.
    let groups = [
        ("one protected workload", json!({}), PODS_PER_NODE, 0),
        ("the same, spread over zones", spread, PODS_PER_NODE, 0),
        ("the same, one pod to a node", apart.clone(), 1, 1),
        ("the same, with no node to spare", apart, 1, 0),
    ];
    let groups = groups.into_iter().map(|(name, spec, density, spare)| {
        let dumps = [1000, 4000].map(|pods| one_group(pods, &spec, density, spare));
        row(&format!("CPU of `check --all`, {name}"), "4,000 pods against 1,000", "--all", dumps)
    });
    let pool = row(
        "CPU of `check -l`, a pool that moves to a new one",
        "2,000 nodes against 500",
        "--selector=pool=old",
        [500, 2000].map(two_pools),
    );
    groups.chain([pool]).collect()
}

/// Of the child processes that have ended, in seconds.
fn cpu_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("Linux's /proc");
    let fields = stat.rsplit_once(") ").expect("a process name").1.split(' ');
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a count")).sum::<f64>() / 100.0
}

fn pool(name: &str, size: usize) -> impl Iterator<Item = Value> {
    (0..size).map(move |number| {
        let mut node = node(&format!("{name}-{number}"));
        node["metadata"]["labels"]["pool"] = json!(name);
        node["metadata"]["labels"][ZONE] = json!(format!("zone-{}", number % 3));
        node
    })
}

/// A Deployment with one replica on each of these nodes of the old pool, and its ReplicaSet.
fn workload(name: &str, labels: &Value, spec: &Value, nodes: &[usize]) -> Vec<Value> {
    let id = format!("shop/{name}");
    let owned = |mut object: Value, kind: &str| {
        object["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}]);
        object
    };
    let constrain = |own: &mut Value| {
        own["containers"][0]["resources"] = json!({"requests": {"cpu": "500m"}});
        spec.as_object().into_iter().flatten().for_each(|(key, value)| own[key] = value.clone());
    };
    let mut top = deployment(&id, nodes.len() as u32, labels);
    constrain(&mut top["spec"]["template"]["spec"]);
    let mut set = owned(top.clone(), "Deployment");
    set["kind"] = json!("ReplicaSet");
    let replicas = nodes.iter().enumerate().map(|(number, node)| {
        let mut pod = pod(&format!("{id}-{number}"), &format!("old-{node}"), labels);
        pod["metadata"]["uid"] = json!(format!("{name}-{number}"));
        constrain(&mut pod["spec"]);
        pod["status"] =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        owned(pod, "ReplicaSet")
    });
    replicas.chain([top, set]).collect()
}

fn one_group(pods: usize, spec: &Value, density: usize, spare: usize) -> Vec<Value> {
    let labels = json!({"app": "web", "drainguard.dev/protect": "true"});
    // The spare nodes lie among the others.
    let place = |used: usize| used + used / 4 * spare;
    let nodes: Vec<usize> = (0..pods).map(|number| place(number / density)).collect();
    pool("old", place(pods / density)).chain(workload("web", &labels, spec, &nodes)).collect()
}

/// The new pool fills up as the old one empties.
fn two_pools(size: usize) -> Vec<Value> {
    let workloads = (0..size).flat_map(|first| {
        let name = format!("app-{first}");
        let nodes: Vec<usize> = (0..PODS_PER_NODE).map(|step| (first + step) % size).collect();
        workload(&name, &json!({"app": name}), &json!({}), &nodes)
    });
    pool("old", size).chain(pool("new", size)).chain(workloads).collect()
}
