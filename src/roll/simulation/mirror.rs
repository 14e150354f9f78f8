//! The simulated cluster as the API server would show it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::layout::{App, Attachment, Kind, Machine, Pod};
use crate::model::{EXCLUDE_FROM_BALANCERS, INTENT, Key};
use crate::operators;
use crate::policy::Policy;
use crate::scene::*;
use crate::store::{self, Snapshot};

const ZONE: &str = "topology.kubernetes.io/zone";

pub struct Mirror {
    pub snapshot: Snapshot,
    kinds: Vec<store::Kind>,
    shown: Option<Cluster>,
    /// The objects that each part of the cluster has been shown as.
    parts: BTreeMap<String, Vec<(store::Kind, Key)>>,
}

pub fn time(seconds: i64) -> Timestamp {
    NOW.parse::<Timestamp>().unwrap() + SignedDuration::from_secs(seconds)
}

fn namespace(app: &App) -> &'static str {
    if app.kind == Kind::Etcd { "kube-system" } else { "apps" }
}

fn readiness(is_ready: bool, since: i64) -> Value {
    (if is_ready { ready_since } else { unready_since })(&time(since).to_string())
}

impl Mirror {
    pub fn new(policy: &Policy) -> Self {
        Self {
            snapshot: Snapshot::default(),
            kinds: policy.kinds(),
            shown: None,
            parts: BTreeMap::new(),
        }
    }

    fn show(&mut self, part: String, objects: Vec<Value>) {
        for (kind, key) in self.parts.remove(&part).unwrap_or_default() {
            self.snapshot.remove(kind, &key);
        }
        for object in objects {
            let text = |key: &str| object[key].as_str().unwrap();
            let kind =
                *self.kinds.iter().find(|it| it.reads(text("apiVersion"), text("kind"))).unwrap();
            if let Some(row) = kind.decode(&object.to_string(), operators::pod_keys()).unwrap() {
                self.parts.entry(part.clone()).or_default().push((kind, row.key().clone()));
                self.snapshot.insert(row);
            }
        }
    }

    pub fn catch_up(&mut self, cluster: &Cluster) {
        let before = self.shown.replace(cluster.clone());
        let before = before.as_ref();
        for (at, machine) in cluster.machines.iter().enumerate() {
            if before.and_then(|it| it.machines.get(at)).is_none_or(|it| it.node != machine.node) {
                self.show(format!("node {at}"), Vec::from_iter(node_object(machine)));
            }
        }
        let old_pods = before.map_or(&[][..], |it| &it.pods);
        let mut changed = BTreeSet::new();
        for pod in
            old_pods.iter().filter(|pod| cluster.pods.iter().all(|it| it.serial != pod.serial))
        {
            self.show(format!("pod {}", pod.serial), Vec::new());
            changed.insert(pod.app);
        }
        for pod in cluster.pods.iter().filter(|pod| !old_pods.contains(pod)) {
            self.show(format!("pod {}", pod.serial), vec![pod_object(cluster, pod)]);
            changed.insert(pod.app);
        }
        for (at, app) in cluster.apps.iter().enumerate() {
            if before.is_none() {
                self.show(format!("fixtures {at}"), fixtures(cluster, app));
            }
            if changed.contains(&at) || before.is_none_or(|it| it.apps[at] != *app) {
                self.show(format!("app {at}"), workloads(cluster, at));
            }
        }
        if before.is_none_or(|it| it.attachments != cluster.attachments) {
            let attachments = cluster.attachments.iter().map(|it| attachment(cluster, it));
            self.show("attachments".into(), attachments.collect());
        }
        if before.is_none() {
            let copies = cluster.copies.iter().enumerate();
            let copies = copies.flat_map(|(volume, all)| all.iter().map(move |it| (volume, *it)));
            self.show("copies".into(), copies.map(|it| longhorn_replica(cluster, it)).collect());
        }
    }
}

fn node_object(machine: &Machine) -> Option<Value> {
    let own = machine.node.as_ref()?;
    let mut notes = json!({INTENT: own.has_intent.then_some("reboot")});
    own.opt_outs.iter().for_each(|key| notes[key] = json!("true"));
    let taint = |key: &str, effect: &str| json!({"key": key, "effect": effect});
    let taints = [
        own.is_tainted.then(|| taint("drainguard.dev/queued", "PreferNoSchedule")),
        own.is_cordoned.then(|| taint("node.kubernetes.io/unschedulable", "NoSchedule")),
        (!own.is_ready).then(|| taint("node.kubernetes.io/unreachable", "NoSchedule")),
    ];
    let excluded = own.excluded_since.map(|_| "true");
    let parts = [
        labels(json!({"pool": machine.pool, ZONE: machine.zone, EXCLUDE_FROM_BALANCERS: excluded})),
        annotations(notes),
        readiness(own.is_ready, own.since),
        json!({
            "metadata": {"uid": format!("{}/{}", machine.name, own.serial)},
            "spec": {"unschedulable": own.is_cordoned, "taints": Vec::from_iter(taints.into_iter().flatten())},
            "status": {
                "allocatable": {"cpu": machine.room.to_string()},
                "nodeInfo": {"bootID": format!("{} boot {}", machine.name, own.boots)},
            },
        }),
    ];
    Some(parts.into_iter().fold(node(&machine.name), with))
}

fn labels_of(app: &App) -> Value {
    let mut labels = json!({"app": app.name});
    if app.kind == Kind::Etcd {
        labels = json!({"component": "etcd"});
    } else if app.is_protected {
        labels["drainguard.dev/protect"] = json!("true");
    }
    labels
}

fn spec_of(app: &App) -> Value {
    let requests = json!({"requests": {"cpu": usize::from(app.takes_room()).to_string()}});
    let spec = json!({
        "containers": [{"name": "main", "resources": requests}],
        "nodeSelector": app.zone.map(|zone| json!({ZONE: zone})),
        "tolerations": app.tolerates_all.then(|| json!([{"operator": "Exists"}])),
        "restartPolicy": (app.kind == Kind::Job).then_some("Never"),
    });
    with(if app.is_apart { apart(labels_of(app)) } else { json!({}) }, spec)
}

fn volume(app: &App, ordinal: usize) -> String {
    format!("data-{}-{ordinal}", app.name)
}

fn pod_object(cluster: &Cluster, own: &Pod) -> Value {
    let app = &cluster.apps[own.app];
    let machine = own.machine.map(|it| cluster.machines[it].name.as_str());
    let (suffix, owned) = match app.kind {
        Kind::Deployment | Kind::Recreated => {
            (own.serial, owner("ReplicaSet", &format!("{}-v{}", app.name, own.revision)))
        }
        Kind::StatefulSet => {
            let volumes =
                json!([{"persistentVolumeClaim": {"claimName": volume(app, own.ordinal)}}]);
            (
                own.ordinal,
                with(owner("StatefulSet", &app.name), json!({"spec": {"volumes": volumes}})),
            )
        }
        Kind::DaemonSet => (own.serial, owner("DaemonSet", &app.name)),
        Kind::Job => (own.serial, owner("Job", &app.name)),
        Kind::Etcd => (own.ordinal, annotations(json!({"kubernetes.io/config.mirror": "1"}))),
    };
    let id = format!("{}/{}-{suffix}", namespace(app), app.name);
    let container = format!("{}-{}", own.serial, own.shows_containers);
    let parts = [
        owned,
        readiness(own.shows_ready, own.shows_since),
        json!({
            "metadata": {
                "uid": own.serial.to_string(),
                "creationTimestamp": time(own.created),
                "deletionTimestamp": own.stopped.map(|it| time(it + 30)),
                "deletionGracePeriodSeconds": 30,
            },
            "spec": spec_of(app),
            "status": {"containerStatuses": [{"containerID": container}]},
        }),
        if own.up_at.is_some() { json!({}) } else { json!({"status": {"phase": "Pending"}}) },
        if machine.is_some() { json!({}) } else { pending() },
    ];
    parts.into_iter().fold(pod(&id, machine.unwrap_or_default(), labels_of(app)), with)
}

/// What never changes.
fn fixtures(cluster: &Cluster, app: &App) -> Vec<Value> {
    let (mut scene, id) = (Scene::new(0), format!("apps/{}", app.name));
    for (ordinal, home) in app.homes.iter().enumerate().filter(|_| app.kind == Kind::StatefulSet) {
        let (name, home) = (volume(app, ordinal), [cluster.machines[*home].name.as_str()]);
        scene.claim(&format!("apps/{name}"), &name, app.is_local.then_some(&home));
    }
    if app.has_service || app.is_balanced {
        let spec = json!({"selector": labels_of(app), "externalTrafficPolicy": "Local"});
        let status =
            json!({"loadBalancer": {"ingress": Vec::from_iter(app.is_balanced.then_some(1))}});
        scene.add(object("v1", "Service", &id, json!({"spec": spec, "status": status})));
    }
    if app.kind == Kind::Job {
        scene.add(object("batch/v1", "Job", &id, json!({"spec": {"backoffLimit": 0}})));
    }
    scene.objects
}

fn workloads(cluster: &Cluster, at: usize) -> Vec<Value> {
    let app = &cluster.apps[at];
    let (id, size, labels, spec) =
        (format!("apps/{}", app.name), app.homes.len(), labels_of(app), spec_of(app));
    let mut objects = Vec::new();
    if app.kind == Kind::StatefulSet {
        objects.push(workload("StatefulSet", &id, size, &labels, &spec));
    } else if app.takes_room() {
        let of = |revision| {
            cluster.pods_of(at).filter(|it| it.revision == revision && it.stopped.is_none()).count()
        };
        let numbered = |revision: u32| {
            annotations(json!({"deployment.kubernetes.io/revision": (revision + 1).to_string()}))
        };
        let old: usize = (0..app.revision).map(of).sum();
        for revision in 0..=app.revision {
            let replicas = if revision == app.revision {
                (size + 1 - old.max(1)).max(1)
            } else {
                of(revision)
            };
            let set =
                workload("ReplicaSet", &format!("{id}-v{revision}"), replicas, &labels, &spec);
            let status = json!({"status": {"replicas": cluster.pods_of(at).filter(|it| it.revision == revision).count()}});
            objects.push(
                [owner("Deployment", &app.name), numbered(revision), status]
                    .into_iter()
                    .fold(set, with),
            );
        }
        let strategy = match app.kind {
            Kind::Recreated => json!({"type": "Recreate"}),
            _ => json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}),
        };
        let status =
            json!({"replicas": old + of(app.revision), "updatedReplicas": of(app.revision)});
        let own = json!({"spec": {"strategy": strategy}, "status": status});
        objects.push(
            [own, numbered(app.revision)]
                .into_iter()
                .fold(workload("Deployment", &id, size, &labels, &spec), with),
        );
    }
    if let Some(spare) = app.max_unavailable {
        let (healthy, desired) = (cluster.healthy(at) as i32, size.saturating_sub(spare) as i32);
        objects.push(budget(&id, labels, healthy, desired, size as i32));
    }
    objects
}

fn attachment(cluster: &Cluster, own: &Attachment) -> Value {
    let (volume, node) =
        (volume(&cluster.apps[own.app], own.ordinal), &cluster.machines[own.machine].name);
    let spec = json!({"nodeName": node, "source": {"persistentVolumeName": volume}});
    object(
        "storage.k8s.io/v1",
        "VolumeAttachment",
        &format!("{volume}-{node}"),
        json!({"spec": spec}),
    )
}

fn longhorn_replica(cluster: &Cluster, (volume, machine): (usize, usize)) -> Value {
    let node = &cluster.machines[machine].name;
    let spec = json!({"volumeName": format!("pvc-{volume}"), "nodeID": node, "healthyAt": NOW});
    object(
        "longhorn.io/v1beta2",
        "Replica",
        &format!("longhorn/{volume}-{node}"),
        json!({"spec": spec}),
    )
}
