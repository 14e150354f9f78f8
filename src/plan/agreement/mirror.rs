//! The simulated cluster as a replica's cache would hold it.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::cluster::{Cluster, GRACE, Pod};
use super::scenario::{App, Shape};
use crate::model::Key;
use crate::operators;
use crate::scene::{NOW, object, owner, with};
use crate::store::{Kind, Snapshot};

#[derive(Clone)]
pub struct Mirror {
    pub snapshot: Snapshot,
    pods: Vec<Pod>,
}

pub fn time(seconds: i64) -> Timestamp {
    NOW.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

pub fn key(cluster: &Cluster, pod: &Pod) -> Key {
    let app = cluster.app_of(pod);
    let suffix = if app.shape == Shape::StatefulSet { pod.ordinal } else { pod.serial };
    Key::new(app.namespace(), format!("{}-{suffix}", app.name))
}

impl Mirror {
    pub fn new(cluster: &Cluster) -> Self {
        let scenario = cluster.scenario;
        let mut objects = Vec::from(
            ["apps", "kube-system"].map(|name| object("v1", "Namespace", name, json!({}))),
        );
        objects.extend(scenario.nodes.iter().map(|node| scenario.node_manifest(node)));
        for app in scenario.apps.iter().filter(|app| app.shape != Shape::BarePod) {
            let size = app.replicas.len();
            let status = json!({"status": {"replicas": size, "updatedReplicas": size}});
            let workload = with(scenario.workload_manifest(app), status);
            if workload["kind"] == "Deployment" {
                let set = json!({"kind": "ReplicaSet", "metadata": {"name": replica_set(app)}});
                objects.push(with(with(workload.clone(), set), owner("Deployment", &app.name)));
            }
            objects.push(workload);
            for (ordinal, replica) in app.replicas.iter().enumerate() {
                if let Some((claim, node)) = app.claim(ordinal).zip(replica.node) {
                    objects.extend(local_volume(app, &claim, &scenario.nodes[node].name));
                }
            }
        }
        let snapshot = crate::testing::snapshot(&objects).unwrap();
        let mut mirror = Self { snapshot, pods: Vec::new() };
        mirror.catch_up(cluster);
        mirror
    }

    pub fn put(&mut self, kind: Kind, object: &Value) {
        self.snapshot
            .insert(kind.decode(&object.to_string(), operators::pod_keys()).unwrap().unwrap());
    }

    pub fn catch_up(&mut self, cluster: &Cluster) {
        let (before, mut changed) = (std::mem::take(&mut self.pods), BTreeSet::new());
        for pod in before.iter().filter(|pod| !cluster.pods.contains(pod)) {
            self.snapshot.remove(Kind::POD, &key(cluster, pod));
            changed.insert(pod.app);
        }
        for pod in cluster.pods.iter().filter(|pod| !before.contains(pod)) {
            self.put(Kind::POD, &pod_object(cluster, pod));
            changed.insert(pod.app);
        }
        for index in changed {
            let app = &cluster.scenario.apps[index];
            for (budget, manifest) in app.budgets.iter().zip(app.budget_manifests()) {
                let status = cluster.budget_status(index, *budget);
                let status = json!({"status": {
                    "expectedPods": status.expected,
                    "currentHealthy": status.healthy,
                    "desiredHealthy": status.desired,
                    "disruptionsAllowed": status.healthy.saturating_sub(status.desired),
                }});
                self.put(Kind::BUDGET, &with(manifest, status));
            }
        }
        self.pods = cluster.pods.clone();
    }
}

fn replica_set(app: &App) -> String {
    format!("{}-v1", app.name)
}

fn local_volume(app: &App, claim: &str, node: &str) -> [Value; 2] {
    let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}});
    let bound = json!({"spec": {"volumeName": claim, "accessModes": ["ReadWriteOnce"]}});
    [
        object("v1", "PersistentVolume", claim, json!({"spec": {"nodeAffinity": affinity}})),
        object("v1", "PersistentVolumeClaim", &format!("{}/{claim}", app.namespace()), bound),
    ]
}

fn pod_object(cluster: &Cluster, pod: &Pod) -> Value {
    let (app, key) = (cluster.app_of(pod), key(cluster, pod));
    let mut spec = cluster.scenario.pod_spec(app);
    if let Some(node) = pod.node {
        spec["nodeName"] = json!(cluster.scenario.nodes[node].name);
    }
    if let Some(claim) = app.claim(pod.ordinal) {
        spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]);
    }
    let ready = if pod.is_ready { "True" } else { "False" };
    let ready = json!({"type": "Ready", "status": ready, "lastTransitionTime": time(pod.since)});
    let mut object = json!({
        "metadata": {
            "namespace": key.namespace,
            "name": key.name,
            "uid": format!("uid-{}", pod.serial),
            "labels": app.labels(),
            "creationTimestamp": time(pod.created),
        },
        "spec": spec,
        "status": match pod.node {
            Some(_) => json!({"phase": "Running", "conditions": [ready]}),
            None => json!({"phase": "Pending"}),
        },
    });
    if let Some(deadline) = pod.deadline {
        let metadata = &mut object["metadata"];
        metadata["deletionTimestamp"] = json!(time(deadline));
        metadata["deletionGracePeriodSeconds"] = json!(GRACE.max(deadline - cluster.now));
        metadata["finalizers"] = json!(Vec::from_iter(pod.is_stuck.then_some("example.com/never")));
    }
    let (version, kind, name) = match app.shape {
        Shape::Deployment | Shape::ClusterDns => ("apps/v1", "ReplicaSet", replica_set(app)),
        Shape::StatefulSet => ("apps/v1", "StatefulSet", app.name.clone()),
        Shape::Job { .. } => ("batch/v1", "Job", app.name.clone()),
        Shape::BarePod => return object,
    };
    object["metadata"]["ownerReferences"] =
        json!([{"apiVersion": version, "kind": kind, "name": name, "controller": true}]);
    object
}
