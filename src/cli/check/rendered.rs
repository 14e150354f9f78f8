//! Adds rendered manifests to a cluster, as if they were deployed and healthy.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::stand_ins::{self, Set};
use crate::cli::dump;
use crate::cli::load::{self, Loaded};
use crate::cli::output::counted;
use crate::model::{HOSTNAME, Key, Name, Pod};
use crate::operators;
use crate::policy::Policy;
use crate::store::{Kind, Snapshot};
use crate::text::abridged;

/// Each pod takes a search of the nodes.
const MOST_PODS: usize = 2_000;
const WITHOUT_NAMESPACE: [&str; 6] = [
    "Namespace",
    "PersistentVolume",
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "APIService",
    "DrainPolicy",
];
/// The custom kinds that charts often have, and that are known to make no pods.
const WITHOUT_PODS: [&str; 14] = [
    "ServiceMonitor",
    "PodMonitor",
    "PrometheusRule",
    "Probe",
    "Certificate",
    "Issuer",
    "ClusterIssuer",
    "ExternalSecret",
    "SealedSecret",
    "IngressRoute",
    "Middleware",
    "VirtualService",
    "DestinationRule",
    "DrainPolicy",
];

/// The built-in kinds whose pods are added, or are known not to matter to a drain.
const WITH_KNOWN_PODS: [&str; 5] = ["Deployment", "StatefulSet", "ReplicaSet", "DaemonSet", "Job"];

/// What the manifests came to. This is part of `check`'s JSON.
#[derive(Default, Serialize)]
pub struct Added {
    pub workloads: BTreeSet<String>,
    pods: usize,
    /// The pods that no node has room for, each with why.
    unplaced: Vec<String>,
    /// The objects whose pods cannot be foreseen, such as an operator's.
    unforeseen: Vec<String>,
}

impl Added {
    pub fn notes(&self, is_harmless: bool) -> Vec<String> {
        let what = format!(
            "{} with {}",
            counted(self.workloads.len(), "workload"),
            counted(self.pods, "pod")
        );
        let mut notes = vec![match is_harmless {
            _ if self.workloads.is_empty() && is_harmless => {
                "The manifests have no workload that a drain would move.".into()
            }
            true if self.unplaced.is_empty() => format!(
                "The manifests add {what}, and these hold up no drain and stay up through one."
            ),
            _ => format!("The manifests add {what}. Only what they change is shown."),
        }];
        notes.extend(self.unplaced.first().map(|first| {
            format!(
                "Not judged, as no node can take {}, such as {first}",
                counted(self.unplaced.len(), "pod")
            )
        }));
        if !self.unforeseen.is_empty() {
            let objects = abridged(&self.unforeseen, ", ");
            notes.push(format!(
                "Not judged, as the pods that are made for them cannot be foreseen: {objects}"
            ));
        }
        notes
    }
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn key(object: &Value) -> Key {
    Key::new(text(object, "/metadata/namespace"), text(object, "/metadata/name"))
}

/// These fields are added to, and their readers would take a list for a map.
fn require_maps(object: &Value) -> anyhow::Result<()> {
    let own = [
        "/metadata",
        "/spec",
        "/spec/affinity",
        "/spec/affinity/podAntiAffinity",
        "/metadata/labels",
    ];
    let is_read =
        ["Deployment", "StatefulSet", "ReplicaSet", "Pod"].contains(&text(object, "/kind"));
    let of_template = own.map(|field| format!("/spec/template{field}"));
    let fields = own.into_iter().chain(of_template.iter().map(String::as_str));
    for field in fields.take(if is_read { usize::MAX } else { 1 }) {
        let (kind, field_name) = (text(object, "/kind"), field[1..].replace('/', "."));
        ensure!(
            object.pointer(field).is_none_or(Value::is_object),
            "the {field_name} of {kind} {} is no map",
            key(object)
        );
    }
    Ok(())
}

pub fn read(paths: &[PathBuf], namespace: &str) -> anyhow::Result<Vec<Value>> {
    let mut all = Vec::new();
    for path in paths {
        let objects = dump::objects_in(path);
        all.extend(
            objects.with_context(|| format!("cannot read the manifests in {}", path.display()))?,
        );
    }
    // A hook's pod has ended by the time that the chart is deployed.
    all.retain(|it| it["metadata"]["annotations"]["helm.sh/hook"].is_null() || it["kind"] != "Pod");
    for object in &mut all {
        require_maps(object)?;
        ensure!(
            !key(object).name.is_empty() || object["kind"] == "Job",
            "a {} has no name",
            text(object, "/kind")
        );
        if key(object).namespace.is_empty() && !WITHOUT_NAMESPACE.contains(&text(object, "/kind")) {
            object["metadata"]["namespace"] = json!(namespace);
        }
    }
    Ok(all)
}

/// So many empty nodes, in three zones.
pub fn empty_cluster(nodes: usize) -> anyhow::Result<Loaded> {
    let mut loaded = Loaded::default();
    (0..nodes)
        .try_for_each(|at| insert(&mut loaded, Kind::CORE, &stand_ins::node(at)))
        .map(|()| loaded)
}

fn insert(loaded: &mut Loaded, kinds: &[Kind], object: &Value) -> anyhow::Result<()> {
    let (version, name) = (text(object, "/apiVersion"), text(object, "/kind"));
    for kind in kinds.iter().filter(|kind| kind.reads(version, name)) {
        let row = kind.decode(&object.to_string(), operators::pod_keys());
        let row = row.with_context(|| format!("cannot read the {name} {}", key(object)))?;
        row.into_iter().for_each(|row| loaded.snapshot.insert(row));
    }
    Ok(())
}

struct Deployer<'a> {
    loaded: &'a mut Loaded,
    policy: Policy,
    added: Added,
}

impl Deployer<'_> {
    fn put(&mut self, object: &Value) -> anyhow::Result<()> {
        insert(self.loaded, Kind::CORE, object)
    }

    fn pod(&mut self, object: &Value) -> anyhow::Result<Pod> {
        self.put(object)?;
        let pod =
            self.loaded.snapshot.pods.get(&key(object)).cloned().context("a pod has no name")?;
        self.loaded.snapshot.remove_pod(&pod.key);
        Ok(pod)
    }

    fn node_for(&mut self, object: &Value) -> anyhow::Result<Result<Name, String>> {
        let pod = self.pod(object)?;
        let found =
            self.loaded.world(&self.policy).search(&pod.key.namespace, &pod.template()).run().found;
        Ok(found.map_err(|causes| format!("{}: {causes}", pod.key)))
    }

    /// The scheduler spreads replicas where it can.
    fn place(&mut self, mut pod: Value) -> anyhow::Result<()> {
        self.added.pods += 1;
        ensure!(self.added.pods <= MOST_PODS, "the manifests have more than {MOST_PODS} pods");
        self.pod(&pod)?;
        let node = match self.node_for(&stand_ins::kept_apart(&pod, HOSTNAME))? {
            Ok(node) => Ok(node),
            Err(_) => self.node_for(&pod)?,
        };
        match node {
            Ok(node) => pod["spec"]["nodeName"] = json!(node),
            Err(why) => {
                self.added.unplaced.push(why);
                return Ok(());
            }
        }
        self.put(&pod)
    }

    fn claim(&mut self, claim: &Value) -> anyhow::Result<()> {
        // One that exists keeps its volume.
        match self.loaded.snapshot.claims.get(&key(claim)) {
            Some(_) => Ok(()),
            None => stand_ins::bound(claim).iter().try_for_each(|object| self.put(object)),
        }
    }

    fn workload(&mut self, object: &Value, least: Option<u64>) -> anyhow::Result<()> {
        let (own, snapshot) = (key(object), &mut self.loaded.snapshot);
        let is_replaced = |pod: &&Pod| {
            snapshot
                .top_owner(pod)
                .is_some_and(|it| it.name == own.name && object["kind"] == it.kind_name.as_str())
        };
        let old = snapshot.pods.in_namespace(&own.namespace).into_iter().filter(is_replaced);
        Vec::from_iter(old.map(|pod| pod.key.clone()))
            .iter()
            .for_each(|pod| snapshot.remove_pod(pod));
        // This also shows that the fields which are changed next have their proper types.
        self.put(object)?;
        ensure!(object["spec"]["template"]["spec"].is_object(), "{own} has no pod template");
        let set = Set::new(object, least);
        set.owners.iter().try_for_each(|owner| self.put(owner))?;
        let (pods, unplaced) = (self.added.pods, self.added.unplaced.len());
        for (pod, claims) in set.pods() {
            claims.iter().try_for_each(|claim| self.claim(claim))?;
            self.place(pod)?;
        }
        // With none of its pods judged, it would pass as safe.
        let unplaced = &self.added.unplaced[unplaced..];
        if let Some(first) = unplaced.first().filter(|_| unplaced.len() == self.added.pods - pods) {
            bail!(
                "{own} cannot be judged, as no node can take {first}. Render it without what it \
                 asks of a node, or check it against a cluster that has such nodes"
            );
        }
        self.added.workloads.insert(own.to_string());
        Ok(())
    }

    /// Counts each budget again that is new, or whose pods have changed.
    fn recount(&mut self, before: &Snapshot) {
        let snapshot = &mut self.loaded.snapshot;
        for budget in Vec::from_iter(snapshot.budgets.iter().cloned()) {
            let Some(selector) = &budget.selector else { continue };
            let [then, now] =
                [before, &*snapshot].map(|it| it.pods.select(&budget.key.namespace, selector));
            if then != now || before.budgets.get(&budget.key) != Some(&budget) {
                let counted =
                    budget.over(now.len(), now.iter().filter(|pod| pod.is_ready()).count());
                snapshot.budgets.insert(counted);
            }
        }
    }
}

fn is_built_in(object: &Value) -> bool {
    !dump::may_be_custom(text(object, "/apiVersion"))
}

/// Whether the object may make pods that no stand-in is made for.
fn may_have_other_pods(object: &Value) -> bool {
    let kind = text(object, "/kind");
    match is_built_in(object) {
        true => object["spec"]["template"].is_object() && !WITH_KNOWN_PODS.contains(&kind),
        false => !WITHOUT_PODS.contains(&kind),
    }
}

pub fn deploy(loaded: &mut Loaded, objects: &[Value]) -> anyhow::Result<Added> {
    let policy = Policy::of(&loaded.snapshot, operators::catalog());
    let (kinds, before) = (Vec::from_iter(load::kinds(&policy)), loaded.snapshot.clone());
    let mut deployer = Deployer { loaded, policy, added: Added::default() };
    let of = |kinds: &'static [&str]| {
        objects.iter().filter(move |it| is_built_in(it) && kinds.contains(&text(it, "/kind")))
    };
    for object in objects {
        let kind = text(object, "/kind");
        match kind {
            _ if may_have_other_pods(object) => {
                deployer.added.unforeseen.push(format!("{kind} {}", key(object)));
            }
            "PersistentVolumeClaim" => deployer.claim(object)?,
            "Deployment" | "StatefulSet" | "ReplicaSet" | "Pod" | "Job" => {}
            _ => insert(deployer.loaded, &kinds, object)?,
        }
    }
    for object in of(&["StatefulSet", "Deployment", "ReplicaSet"]) {
        let scales = |it: &&Value| {
            let target = &it["spec"]["scaleTargetRef"];
            key(it).namespace == key(object).namespace
                && target["kind"] == object["kind"]
                && target["name"] == object["metadata"]["name"]
        };
        let autoscaler = of(&["HorizontalPodAutoscaler"]).find(scales);
        deployer.workload(
            object,
            autoscaler.map(|it| it["spec"]["minReplicas"].as_u64().unwrap_or(1)),
        )?;
    }
    for pod in of(&["Pod"]) {
        deployer.added.workloads.insert(key(pod).to_string());
        deployer.place(stand_ins::running(pod.clone()))?;
    }
    deployer.recount(&before);
    Ok(deployer.added)
}
