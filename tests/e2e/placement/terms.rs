//! Random labels and constraints. They draw on so few words that they keep running into each other.

use serde_json::{Value, json};

use super::cases::NAMESPACES;
use super::dice::Dice;
use crate::harness::fixtures::HOSTNAME;

pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
pub const CORDON: &str = "node.kubernetes.io/unschedulable";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";
const ZONES: [&str; 3] = ["east", "west", "north"];
const DISKS: [&str; 2] = ["ssd", "hdd"];
const APPS: [&str; 3] = ["web", "web", "db"];
const TAINTS: [&str; 2] = ["dedicated", "spot"];

impl Dice {
    pub fn node_labels(&self, name: &str) -> Value {
        let mut labels = json!({HOSTNAME: name});
        self.maybe(88, &mut labels, ZONE, self.pick(&ZONES));
        self.maybe(10, &mut labels, OLD_ZONE, self.pick(&ZONES));
        self.maybe(60, &mut labels, "disk", self.pick(&DISKS));
        self.maybe(75, &mut labels, "rank", self.pick(&["8", "9", "10", "011", "high"]));
        labels
    }

    pub fn pod_labels(&self) -> Value {
        let mut labels = json!({});
        self.maybe(92, &mut labels, "app", self.pick(&APPS));
        self.maybe(88, &mut labels, "revision", self.pick(&["old", "new"]));
        labels
    }

    pub fn volume_labels(&self) -> Value {
        json!({self.pick(&[ZONE, OLD_ZONE]): self.pick(&["east", "north", "west__north"])})
    }

    pub fn taint(&self) -> Value {
        let effect = self.pick(&["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]);
        json!({"key": self.pick(&TAINTS), "value": self.pick(&["", "yes"]), "effect": effect})
    }

    pub fn toleration(&self) -> Value {
        let key = self.pick(&[TAINTS[0], TAINTS[1], CORDON]);
        let mut toleration = self.pick(&[
            json!({"operator": "Exists"}),
            json!({"key": key, "operator": "Exists"}),
            json!({"key": key, "operator": "Equal", "value": "yes"}),
            json!({"key": key}),
        ]);
        self.maybe(40, &mut toleration, "effect", self.pick(&["NoSchedule", "NoExecute"]));
        toleration
    }

    pub fn node_selector(&self) -> Value {
        let mut selector = json!({"disk": self.pick(&DISKS)});
        self.maybe(20, &mut selector, ZONE, self.pick(&ZONES));
        selector
    }

    pub fn node_affinity(&self) -> Value {
        let term = || {
            let mut term = json!({});
            self.maybe(80, &mut term, "matchExpressions", self.few(|| self.node_requirement()));
            let name = format!("node-{}", self.number(0..=2));
            let field = requirement("metadata.name", self.pick(&["In", "NotIn"]), &[&name]);
            self.maybe(30, &mut term, "matchFields", [field]);
            term
        };
        json!({"nodeSelectorTerms": self.few(term)})
    }

    fn node_requirement(&self) -> Value {
        match self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]) {
            operator @ ("In" | "NotIn") => {
                requirement(ZONE, operator, &[self.pick(&ZONES), self.pick(&ZONES)])
            }
            operator @ ("Gt" | "Lt") => requirement("rank", operator, &[self.pick(&["9", "10"])]),
            operator => requirement("disk", operator, &[]),
        }
    }

    fn pod_selector(&self) -> Value {
        match self.pick(&[
            "labels",
            "labels",
            "labels",
            "In",
            "NotIn",
            "Exists",
            "DoesNotExist",
            "all",
        ]) {
            "all" => json!({}),
            "labels" => json!({"matchLabels": {"app": self.pick(&APPS)}}),
            operator @ ("In" | "NotIn") => {
                json!({"matchExpressions": [requirement("app", operator, &["db", self.pick(&["web", "cache"])])]})
            }
            operator => json!({"matchExpressions": [requirement("app", operator, &[])]}),
        }
    }

    pub fn pod_term(&self) -> Value {
        let mut term = json!({"topologyKey": self.pick(&[HOSTNAME, ZONE, ZONE, "disk"])});
        if self.chance(96) {
            term["labelSelector"] = self.pod_selector();
            let keys = self.pick(&["matchLabelKeys", "mismatchLabelKeys"]);
            self.maybe(50, &mut term, keys, ["revision"]);
        }
        let (namespace, team) = self.pick(&NAMESPACES);
        self.maybe(25, &mut term, "namespaces", [namespace]);
        let selector = self.pick(&[json!({}), json!({"matchLabels": {"team": team}})]);
        self.maybe(30, &mut term, "namespaceSelector", selector);
        term
    }

    pub fn spread(&self) -> Value {
        let keys =
            self.pick(&[&[ZONE][..], &[ZONE], &[HOSTNAME], &[HOSTNAME], &[HOSTNAME, "disk"]]);
        let constraint = |key: &&str| {
            let mut spread = json!({
                "topologyKey": key,
                "maxSkew": self.pick(&[1, 1, 1, 2]),
                "whenUnsatisfiable": "DoNotSchedule",
            });
            if self.chance(96) {
                let usual = json!({"matchExpressions": [requirement("app", "Exists", &[])]});
                spread["labelSelector"] = self.pick(&[usual, self.pod_selector()]);
                self.maybe(35, &mut spread, "matchLabelKeys", ["revision"]);
            }
            // A policy seldom decides, so most are the one that is not the default.
            let policy = |other, default| if self.chance(85) { other } else { default };
            self.maybe(80, &mut spread, "nodeAffinityPolicy", policy("Ignore", "Honor"));
            self.maybe(80, &mut spread, "nodeTaintsPolicy", policy("Honor", "Ignore"));
            if self.chance(35) {
                spread["minDomains"] = json!(self.number(2..=4));
            } else {
                self.maybe(8, &mut spread, "whenUnsatisfiable", "ScheduleAnyway");
            }
            spread
        };
        keys.iter().map(constraint).collect()
    }

    pub fn add_host_port(&self, spec: &mut Value) {
        let mut port = json!({"containerPort": self.pick(&[80, 80, 80, 443])});
        if self.chance(35) {
            spec["hostNetwork"] = json!(true);
        } else {
            port["hostPort"] = port["containerPort"].clone();
            port["containerPort"] = json!(8080);
        }
        self.maybe(40, &mut port, "protocol", self.pick(&["TCP", "UDP", "UDP"]));
        self.maybe(70, &mut port, "hostIP", self.pick(&["0.0.0.0", "127.0.0.1", "127.0.0.2"]));
        let mut container = json!({"name": "listener", "image": "stand-in", "ports": [port]});
        let list = self.pick(&["containers", "containers", "containers", "initContainers"]);
        if list == "initContainers" {
            self.maybe(60, &mut container, "restartPolicy", "Always");
        }
        push(&mut spec[list], container);
    }
}

pub fn requirement(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

/// Appends to a list that may not be there yet.
pub fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
