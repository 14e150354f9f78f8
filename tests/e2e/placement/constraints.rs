//! Takes one constraint out of a case, to learn whether it was what decided.

use serde_json::{Value, json};

use self::Constraint::{AlwaysTrue, OfEach, OfPod, PodRoom};
use super::terms::requirement;

pub enum Constraint {
    /// The field that is reached through these keys, at any depth of the pod to place.
    OfPod(&'static [&'static str]),
    /// The same in every object of a kind.
    OfEach(&'static str, &'static [&'static str]),
    /// The pod's node requirements in this list that have one of these operators.
    AlwaysTrue(&'static str, &'static [&'static str]),
    /// The number of pods that a node takes.
    PodRoom,
}

const SPREAD: &str = "topologySpreadConstraints";

pub const CONSTRAINTS: &[(&str, Constraint)] = &[
    ("nodeSelector", OfPod(&["nodeSelector"])),
    ("node affinity: In", AlwaysTrue("matchExpressions", &["In"])),
    ("node affinity: NotIn", AlwaysTrue("matchExpressions", &["NotIn"])),
    ("node affinity: Exists", AlwaysTrue("matchExpressions", &["Exists"])),
    ("node affinity: DoesNotExist", AlwaysTrue("matchExpressions", &["DoesNotExist"])),
    ("node affinity: Gt", AlwaysTrue("matchExpressions", &["Gt"])),
    ("node affinity: Lt", AlwaysTrue("matchExpressions", &["Lt"])),
    ("node affinity: matchFields", AlwaysTrue("matchFields", &["In", "NotIn"])),
    ("cordon", OfEach("Node", &["unschedulable"])),
    ("taints", OfEach("Node", &["taints"])),
    ("tolerations", OfPod(&["tolerations"])),
    ("pod affinity", OfPod(&["podAffinity"])),
    ("pod anti-affinity", OfPod(&["podAntiAffinity"])),
    ("term: namespaces", OfPod(&["namespaces"])),
    ("term: namespaceSelector", OfPod(&["namespaceSelector"])),
    ("term: matchLabelKeys", OfPod(&["affinity", "matchLabelKeys"])),
    ("term: mismatchLabelKeys", OfPod(&["mismatchLabelKeys"])),
    ("others' anti-affinity", OfEach("Pod", &["podAntiAffinity"])),
    ("others' namespaceSelector", OfEach("Pod", &["namespaceSelector"])),
    ("host ports", OfPod(&["ports"])),
    ("host ports: hostNetwork", OfPod(&["hostNetwork"])),
    ("host ports: hostIP", OfPod(&["hostIP"])),
    ("host ports: protocol", OfPod(&["protocol"])),
    ("spread", OfPod(&[SPREAD])),
    ("spread: minDomains", OfPod(&["minDomains"])),
    ("spread: matchLabelKeys", OfPod(&[SPREAD, "matchLabelKeys"])),
    ("spread: nodeAffinityPolicy", OfPod(&["nodeAffinityPolicy"])),
    ("spread: nodeTaintsPolicy", OfPod(&["nodeTaintsPolicy"])),
    ("volume node affinity", OfEach("PersistentVolume", &["nodeAffinity"])),
    ("volume zone labels", OfEach("PersistentVolume", &["labels"])),
    ("resources", OfPod(&["resources"])),
    ("resources: limits", OfPod(&["limits"])),
    ("resources: init containers", OfPod(&["initContainers", "resources"])),
    ("resources: overhead", OfPod(&["overhead"])),
    ("sidecars", OfPod(&["restartPolicy"])),
    ("pods per node", PodRoom),
    ("others' being terminating", OfEach("Pod", &["deletionTimestamp"])),
    ("others' being finished", OfEach("Pod", &["phase"])),
];

impl Constraint {
    /// The cluster and the pod without this constraint, if they have it.
    pub fn remove(&self, objects: &[Value], pod: &Value) -> Option<(Vec<Value>, Value)> {
        let mut edited = pod.clone();
        match *self {
            OfPod(keys) => remove_field(&mut edited, keys),
            AlwaysTrue(list, operators) => visit(&mut edited, &["nodeAffinity", list], &|term| {
                for found in term[list].as_array_mut().expect("requirements") {
                    if operators.iter().any(|operator| found["operator"] == *operator) {
                        *found = requirement("metadata.name", "NotIn", &["no-such-node"]);
                    }
                }
            }),
            OfEach(kind, keys) => {
                return edit_each(objects, pod, kind, |it| remove_field(it, keys));
            }
            PodRoom => {
                let enlarge =
                    |node: &mut Value| node["status"]["allocatable"]["pods"] = json!("250");
                return edit_each(objects, pod, "Node", enlarge);
            }
        }
        (edited != *pod).then(|| (objects.to_vec(), edited))
    }
}

fn edit_each(
    objects: &[Value],
    pod: &Value,
    kind: &str,
    edit: impl Fn(&mut Value),
) -> Option<(Vec<Value>, Value)> {
    let mut edited = objects.to_vec();
    edited.iter_mut().filter(|object| object["kind"] == kind).for_each(edit);
    (edited != objects).then(|| (edited, pod.clone()))
}

fn remove_field(value: &mut Value, keys: &[&str]) {
    visit(value, keys, &|parent| {
        parent.as_object_mut().expect("an object").remove(keys[keys.len() - 1]);
    });
}

/// Edits each object that has the last key, and lies somewhere below the keys before it.
fn visit(value: &mut Value, keys: &[&str], edit: &dyn Fn(&mut Value)) {
    if let [last] = keys
        && value.get(last).is_some()
    {
        return edit(value);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, keys, edit)),
        Value::Object(fields) => {
            for (key, field) in fields {
                visit(field, &keys[usize::from(key == keys[0])..], edit);
            }
        }
        _ => {}
    }
}
