//! Runs each `<system>.cases.yaml`, with no control plane. docs/contributing.md has the format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::FILES;
use crate::api::Effect;
use crate::policy::Catalog;
use crate::scene::*;

const NAMESPACE: &str = "db";
const NODES: usize = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    given: Value,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// A merge patch to `given`.
    with: Option<Value>,
    evict: String,
    /// `none` for a stranger.
    profile: Option<String>,
    #[serde(default)]
    denied: Vec<String>,
    #[serde(default)]
    warned: Vec<String>,
    #[serde(default)]
    says: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Given {
    /// What all pods have in common.
    pod: Option<Value>,
    pods: BTreeMap<String, Value>,
    /// By `Kind/name`.
    workloads: BTreeMap<String, WorkloadSketch>,
    /// Merge patches to the nodes.
    nodes: BTreeMap<String, Value>,
    /// Any other objects, by `Kind/name`.
    objects: BTreeMap<String, Value>,
    reserved: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
struct PodSketch {
    node: Option<String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    image: String,
    ports: Vec<u16>,
    /// `Kind/name`.
    owner: Option<String>,
    ready: Option<bool>,
    /// How long it has been Ready, or not Ready.
    seconds: Option<i64>,
    /// A merge patch to the whole object.
    patch: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkloadSketch {
    replicas: usize,
    /// Of its template.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    image: String,
    #[serde(default)]
    ports: Vec<u16>,
    owner: Option<String>,
    patch: Option<Value>,
}

fn containers(image: &str, ports: &[u16]) -> Value {
    let ports: Vec<Value> = ports.iter().map(|port| json!({"containerPort": port})).collect();
    json!({"containers": [{"image": image, "ports": ports}]})
}

fn split(id: &str) -> (&str, &str) {
    id.split_once('/').unwrap_or_else(|| panic!("{id} is not Kind/name"))
}

fn owned_by(id: Option<String>) -> Option<Value> {
    id.map(|id| owner(split(&id).0, split(&id).1))
}

impl PodSketch {
    fn build(self, name: &str) -> Value {
        let node = self.node.as_deref().unwrap_or_default();
        let mut condition = ready(self.ready.unwrap_or(true));
        if let Some(seconds) = self.seconds {
            let since = NOW.parse::<Timestamp>().unwrap() - SignedDuration::from_secs(seconds);
            condition["status"]["conditions"][0]["lastTransitionTime"] = json!(since);
        }
        let parts = [
            Some(json!({"spec": containers(&self.image, &self.ports)})),
            Some(annotations(json!(self.annotations))),
            Some(if node.is_empty() { pending() } else { condition }),
            owned_by(self.owner),
            self.patch,
        ];
        let base = pod(&format!("{NAMESPACE}/{name}"), node, json!(self.labels));
        parts.into_iter().flatten().fold(base, with)
    }
}

impl Given {
    fn scene(self) -> Scene {
        let mut scene = Scene::new(NODES);
        for (name, patch) in self.nodes {
            scene.patch(&name, patch);
        }
        for (name, own) in self.pods {
            let sketch = with(self.pod.clone().unwrap_or_default(), own);
            scene.add(PodSketch::deserialize(sketch).expect(&name).build(&name));
        }
        for (id, sketch) in self.workloads {
            let ((kind, name), labels) = (split(&id), json!(sketch.labels));
            let spec = containers(&sketch.image, &sketch.ports);
            let base =
                workload(kind, &format!("{NAMESPACE}/{name}"), sketch.replicas, &labels, &spec);
            scene
                .add([owned_by(sketch.owner), sketch.patch].into_iter().flatten().fold(base, with));
        }
        for (id, body) in self.objects {
            let (kind, name) = split(&id);
            scene.add(object("v1", kind, &format!("{NAMESPACE}/{name}"), body));
        }
        for pod in &self.reserved {
            scene.reserve(pod);
        }
        scene
    }
}

impl Case {
    /// Gives the profile that has the pod.
    fn run(&self, given: &Value, title: &str) -> Option<String> {
        let given = with(given.clone(), self.with.clone().unwrap_or(json!({})));
        let scene = Given::deserialize(given).expect(title).scene();
        let profile = scene.with_world(|world| {
            let pod = world.snapshot.pods.find(NAMESPACE, &self.evict).expect(title);
            world.profile_of(pod).map(|profile| profile.name().to_owned())
        });
        if let Some(expected) = &self.profile {
            assert_eq!(profile.as_deref().unwrap_or("none"), expected, "{title}");
        }

        // A stranger is an ordinary pod, whose verdict is no concern of a profile.
        if self.profile.as_deref() == Some("none") {
            return None;
        }

        let decision = scene.evict(&format!("{NAMESPACE}/{}", self.evict));
        let messages = decision.messages().join("\n");
        let (warnings, denials): (Vec<_>, Vec<_>) =
            decision.findings.into_iter().partition(|finding| finding.effect == Effect::Warned);
        assert_eq!(summary(&denials), self.denied, "{title}: {messages}");
        for reason in &self.warned {
            let is_given = warnings.iter().any(|warning| warning.reason.name() == reason);
            assert!(is_given, "{title}: no warning {reason} in {messages}");
        }
        assert!(messages.contains(&self.says), "{title}: {:?} is not in {messages}", self.says);
        profile
    }
}

#[test]
fn every_profile_has_cases_and_passes_them() {
    for (path, text) in FILES {
        let profiles = serde_saphyr::from_str::<Catalog>(text).expect(path).profiles;
        if profiles.is_empty() {
            continue;
        }
        let path = Path::new(path).with_extension("cases.yaml");
        let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(&path));
        let path = path.display().to_string();
        let mut matched = BTreeSet::new();
        for file in serde_saphyr::from_multiple::<File>(&text.expect(&path)).expect(&path) {
            for case in &file.cases {
                matched.extend(case.run(&file.given, &format!("{path}: {}", case.name)));
            }
        }
        for profile in profiles {
            assert!(matched.contains(&profile.name), "{path} has no case for {}", profile.name);
        }
    }
}
