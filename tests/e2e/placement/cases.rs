//! A seed's cluster, and the pods to place in it. Clusters are small and crowded, so that one
//! constraint often decides.

use serde_json::{Value, json};

use super::dice::Dice;
use super::requests::Resource;
use super::terms::{CORDON, REQUIRED, push};
use crate::harness::fixtures::{node, pod_spec};

/// Each name, and its `team` label. Most pods live in the first.
pub const NAMESPACES: [(&str, &str); 3] = [("home", "red"), ("near", "red"), ("far", "blue")];
const PODS_TO_PLACE: usize = 16;
const VOLUMES: u64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Stays,
    Terminating,
    Finished,
}

pub struct Case {
    pub seed: u64,
    pub nodes: Vec<Value>,
    pub storage: Vec<Value>,
    /// Pods that are already on a node.
    pub residents: Vec<(Value, Fate)>,
    /// The pods to place, as a template would have them.
    pub pods: Vec<Value>,
    /// The resource that pods compete for, and how much of it each node has left.
    scarce: Resource,
    free: Vec<u64>,
}

impl Case {
    pub fn new(seed: u64) -> Case {
        use Resource::{Cpu, Device, Memory, Storage};
        let dice = Dice::new(seed);
        let mut case = Case {
            seed,
            nodes: Vec::new(),
            storage: Vec::new(),
            residents: Vec::new(),
            pods: Vec::new(),
            scarce: dice.pick(&[Cpu, Cpu, Memory, Memory, Storage, Device]),
            free: Vec::new(),
        };
        let listeners = dice.pick(&[30, 100]);
        for _ in 0..dice.pick(&[1, 2, 2, 2, 3, 3, 4, 6]) {
            case.add_node(&dice, listeners);
        }
        // A finished pod gave up its host port before another pod took it.
        case.residents.sort_by_key(|(_, fate)| *fate != Fate::Finished);
        for index in 0..VOLUMES {
            let [mut volume, claim] = bound_volume(&case.volume_name(index));
            if dice.chance(60) {
                volume["spec"]["nodeAffinity"] = json!({"required": dice.node_affinity()});
            } else {
                volume["metadata"]["labels"] = dice.volume_labels();
            }
            case.storage.extend([volume, claim]);
        }
        case.pods = (0..PODS_TO_PLACE).map(|index| case.pod_to_place(&dice, index)).collect();
        case
    }

    fn volume_name(&self, index: u64) -> String {
        format!("data-{}-{index}", self.seed)
    }

    /// `listeners` is the percentage of its pods that have a host port.
    fn add_node(&mut self, dice: &Dice, listeners: u64) {
        let name = format!("node-{}", self.nodes.len());
        let mut node = node(&name);
        node["metadata"]["labels"] = dice.node_labels(&name);
        if dice.chance(25) {
            push(&mut node["spec"]["taints"], dice.taint());
        }
        if dice.chance(12) {
            node["spec"]["unschedulable"] = json!(true);
            // The node controller adds this a moment after the cordon.
            if dice.chance(60) {
                push(&mut node["spec"]["taints"], json!({"key": CORDON, "effect": "NoSchedule"}));
            }
        }

        let mut free = dice.allocatable(self.scarce);
        node["status"]["allocatable"][self.scarce.name()] = json!(dice.quantity(self.scarce, free));
        let residents = dice.pick(&[0, 1, 2, 2, 3, 4]);
        if dice.chance(15) {
            node["status"]["allocatable"]["pods"] =
                json!((residents + dice.number(0..=1)).to_string());
        }
        for _ in 0..residents {
            let mut resident = blank_pod(dice, &format!("resident-{}", self.residents.len()));
            let fate = if dice.chance(80) {
                Fate::Stays
            } else {
                dice.pick(&[Fate::Terminating, Fate::Finished])
            };
            let spec = &mut resident["spec"];
            spec["nodeName"] = json!(name);
            let taken = dice.number(0..=free / 2);
            dice.request(spec, self.scarce, taken);
            if fate != Fate::Finished {
                free -= taken;
            }
            if dice.chance(listeners) {
                dice.add_host_port(spec);
            }
            for (kind, percent) in [("podAntiAffinity", 18), ("podAffinity", 5)] {
                if dice.chance(percent) {
                    spec["affinity"][kind][REQUIRED] = dice.few(|| dice.pod_term());
                }
            }
            self.residents.push((resident, fate));
        }
        self.nodes.push(node);
        self.free.push(free);
    }

    fn pod_to_place(&self, dice: &Dice, index: usize) -> Value {
        let mut pod = blank_pod(dice, &format!("new-{index}"));
        let spec = &mut pod["spec"];
        dice.maybe(50, spec, "tolerations", dice.few(|| dice.toleration()));
        // One kind of constraint for certain, and each of the others now and then.
        let main = dice.pick(&[0, 1, 1, 2, 3, 4, 4, 4, 5, 5, 6, 7, 7]);
        let has = |kind| kind == main || dice.chance(5);
        if has(0) || (main == 4 && dice.chance(40)) {
            spec["nodeSelector"] = dice.node_selector();
        }
        if has(1) {
            spec["affinity"]["nodeAffinity"][REQUIRED] = dice.node_affinity();
        }
        for (kind, field) in [(2, "podAffinity"), (3, "podAntiAffinity")] {
            if has(kind) {
                spec["affinity"][field][REQUIRED] = dice.few(|| dice.pod_term());
            }
        }
        if has(4) {
            spec["topologySpreadConstraints"] = dice.spread();
        }
        if has(5) {
            let most = self.free.iter().copied().max().expect("a node");
            let free = dice.pick(&[most, most, dice.pick(&self.free)]);
            dice.request(spec, self.scarce, free + dice.number(0..=1));
        }
        if has(6) {
            let claim = json!({"claimName": self.volume_name(dice.number(0..=VOLUMES - 1))});
            spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": claim}]);
            pod["metadata"]["namespace"] = json!(NAMESPACES[0].0);
        }
        if has(7) {
            dice.add_host_port(&mut pod["spec"]);
        }
        pod
    }
}

fn blank_pod(dice: &Dice, name: &str) -> Value {
    let (namespace, _) = if dice.chance(65) { NAMESPACES[0] } else { dice.pick(&NAMESPACES) };
    let metadata = json!({"namespace": namespace, "name": name, "labels": dice.pod_labels()});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec()})
}

/// A volume and its claim in the first namespace, as the volume controller leaves them.
pub fn bound_volume(name: &str) -> [Value; 2] {
    let (namespace, size) = (NAMESPACES[0].0, json!({"storage": "1Gi"}));
    let bound = json!({"pv.kubernetes.io/bind-completed": "yes"});
    [
        json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": size,
                "claimRef": {"namespace": namespace, "name": name},
                "csi": {"driver": "disk.example.com", "volumeHandle": name},
            },
        }),
        json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": namespace, "name": name, "annotations": bound},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": size}, "volumeName": name},
        }),
    ]
}
