//! How the CPU time of `check` grows with the size of a cluster, a group and a pool, from dumps.

use std::path::Path;

use serde_json::{Value, json};

use super::dumps::{Dumps, MIXED_SIZES, Room};
use super::{MOST_GROWTH, Rounds};
use crate::harness::Output;
use crate::harness::fixtures::{deployment, node, pod};
use crate::report::Row;

/// For four times the group or the pool, with the same allowance as `MOST_GROWTH`.
const MOST_FOURFOLD_GROWTH: f64 = 6.0;
const PODS_PER_NODE: usize = 10;
const ZONE: &str = "topology.kubernetes.io/zone";

pub fn measure(binary: &Path, rounds: Rounds) -> Vec<Row> {
    let dumps = Dumps::new(binary, rounds);
    let verify =
        |output: Output| assert!(output.stdout.contains(" nodes clear"), "{}", output.stderr);
    let clusters = [Room::Plenty, Room::Full].map(|room| {
        let title = format!("CPU of `check --all`, a mixed cluster, {room}");
        dumps.growth((&title, MIXED_SIZES), MOST_GROWTH, "check --all", &dumps.mixed(room), verify)
    });
    let write = |name, sizes: [usize; 2], room, objects: &dyn Fn(usize) -> Vec<Value>| {
        sizes.map(|size| {
            let dump = dumps.write(name, size, json!(objects(size)).to_string());
            dumps.assert_room(&dump, "old-0", room);
            dump
        })
    };
    let group = |name, title: &str, room, objects: &dyn Fn(usize) -> Vec<Value>| {
        let heading = (&*format!("CPU of `check --all`, {title}"), "4,000 pods against 1,000");
        let files = write(name, [1000, 4000], room, objects);
        dumps.growth(heading, MOST_FOURFOLD_GROWTH, "check --all", &files, verify)
    };
    let own = json!({"matchLabels": {"app": "web"}});
    let spread = json!({"topologySpreadConstraints": [{
        "topologyKey": ZONE, "maxSkew": 20, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own,
    }]});
    let apart = json!({"affinity": {"podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution":
            [{"topologyKey": "kubernetes.io/hostname", "labelSelector": own}],
    }}});
    let groups = [
        group("workload", "one protected workload", Room::Plenty, &|pods| {
            one_group(pods, &json!({}), PODS_PER_NODE, 0)
        }),
        group("spread", "the same, spread over zones", Room::Plenty, &|pods| {
            one_group(pods, &spread, PODS_PER_NODE, 0)
        }),
        group("apart", "the same, one pod to a node", Room::Plenty, &|pods| {
            one_group(pods, &apart, 1, 1)
        }),
        group("apart-full", "the same, with no node to spare", Room::Full, &|pods| {
            one_group(pods, &apart, 1, 0)
        }),
        group("statefulset", "one StatefulSet, on full nodes", Room::Full, &stateful_set),
    ];
    let pool = dumps.growth(
        ("CPU of `check -l`, a pool that moves to a new one", "2,000 nodes against 500"),
        MOST_FOURFOLD_GROWTH,
        "check --selector=pool=old",
        &write("pools", [500, 2000], Room::Plenty, &two_pools),
        verify,
    );
    clusters.into_iter().chain(groups).chain([pool]).collect()
}

fn pool(name: &str, size: usize) -> impl Iterator<Item = Value> {
    (0..size).map(move |number| {
        let mut node = node(&format!("{name}-{number}"));
        node["metadata"]["labels"]["pool"] = json!(name);
        node["metadata"]["labels"][ZONE] = json!(zone_of(number));
        node
    })
}

fn zone_of(node: usize) -> String {
    format!("zone-{}", node % 3)
}

fn owned(mut object: Value, kind: &str, name: &str) -> Value {
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}]);
    object
}

/// A Ready pod on this node of the old pool.
fn running(name: &str, node: usize, labels: &Value) -> Value {
    let mut pod = pod(&format!("shop/{name}"), &format!("old-{node}"), labels);
    pod["metadata"]["uid"] = json!(name);
    pod["status"] =
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    pod
}

/// A Deployment with one replica on each of these nodes of the old pool, and its ReplicaSet.
fn workload(name: &str, labels: &Value, spec: &Value, nodes: &[usize]) -> Vec<Value> {
    let id = format!("shop/{name}");
    let constrain = |own: &mut Value| {
        own["containers"][0]["resources"] = json!({"requests": {"cpu": "500m"}});
        spec.as_object().into_iter().flatten().for_each(|(key, value)| own[key] = value.clone());
    };
    let mut top = deployment(&id, nodes.len() as u32, labels);
    constrain(&mut top["spec"]["template"]["spec"]);
    let mut set = owned(top.clone(), "Deployment", name);
    set["kind"] = json!("ReplicaSet");
    let replicas = nodes.iter().enumerate().map(|(number, node)| {
        let mut pod = running(&format!("{name}-{number}"), *node, labels);
        constrain(&mut pod["spec"]);
        owned(pod, "ReplicaSet", name)
    });
    replicas.chain([top, set]).collect()
}

/// `density` pods to a node, and `spare` nodes with none for every four that have some.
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

/// Its pods fill their nodes, and each has labels of its own and a zonal volume.
fn stateful_set(pods: usize) -> Vec<Value> {
    let labels = json!({"app": "db", "drainguard.dev/protect": "true"});
    let requests = json!({"requests": {"cpu": "800m"}});
    let mut set = deployment("shop/db", pods as u32, &labels);
    set["kind"] = json!("StatefulSet");
    set["spec"]["template"]["spec"]["containers"][0]["resources"] = requests.clone();
    let replicas = (0..pods).flat_map(|number| {
        let (name, node) = (format!("db-{number}"), number / PODS_PER_NODE);
        let mut pod = running(&name, node, &labels);
        pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = json!(name);
        pod["spec"]["containers"][0]["resources"] = requests.clone();
        pod["spec"]["volumes"] =
            json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        let claim = json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": "shop", "name": name},
            "spec": {"volumeName": name}, "status": {"phase": "Bound"},
        });
        let zone = json!({"key": ZONE, "operator": "In", "values": [zone_of(node)]});
        let volume = json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}},
        });
        [owned(pod, "StatefulSet", "db"), claim, volume]
    });
    pool("old", pods / PODS_PER_NODE).chain(replicas).chain([set]).collect()
}
