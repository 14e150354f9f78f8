//! Where the data lies when a run begins, and the objects that show it.

use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::model::{Key, Node, Pod};
use crate::scene::*;

/// The nodes that are drained and deleted.
pub const OLD: Range<usize> = 0..12;
/// Those of them that run pods. The others are all deleted at once.
pub const WITH_PODS: Range<usize> = 0..3;
pub const NEW: Range<usize> = 12..15;

/// The nodes that have a copy of each volume.
pub const VOLUMES: [&[usize]; 7] =
    [&[0, 1], &[2, 12], &[3, 4], &[5, 6], &[7, 8, 9], &[9, 10], &[10, 11]];

/// Redis with Sentinel, under the built-in profile, with its data in emptyDirs.
pub struct Group {
    pub name: &'static str,
    pub size: usize,
    /// How many have been down for an hour, and have no data.
    pub down: usize,
    /// Those never come back, so only an override ends the drain.
    pub is_abandoned: bool,
}

pub const GROUPS: [Group; 6] = [
    Group { name: "pair-a", size: 2, down: 0, is_abandoned: false },
    Group { name: "pair-b", size: 2, down: 0, is_abandoned: false },
    Group { name: "trio", size: 3, down: 0, is_abandoned: false },
    Group { name: "five", size: 5, down: 0, is_abandoned: false },
    Group { name: "no-quorum", size: 5, down: 3, is_abandoned: false },
    Group { name: "abandoned", size: 3, down: 2, is_abandoned: true },
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    /// It runs, and is not Ready.
    Starting,
    Serving,
    Terminating,
    Absent,
}

#[derive(Clone, Copy)]
pub struct Member {
    pub group: usize,
    pub ordinal: usize,
    pub generation: usize,
    pub node: usize,
    pub life: Life,
    /// Kubernetes has marked it unready, for its node's silence.
    pub is_marked: bool,
    /// When its readiness last changed, or it began to terminate.
    pub since: Timestamp,
    pub is_overridden: bool,
}

#[derive(Clone, Copy)]
pub struct Machine {
    pub is_ready: bool,
    pub since: Timestamp,
    pub is_overridden: bool,
    pub is_deleted: bool,
}

pub fn after(elapsed: Duration) -> Timestamp {
    NOW.parse::<Timestamp>().unwrap() + elapsed
}

pub fn node_name(node: usize) -> String {
    format!("n{}", node + 1)
}

fn readiness(is_ready: bool, since: Timestamp) -> Value {
    (if is_ready { ready_since } else { unready_since })(&since.to_string())
}

fn override_if(is_overridden: bool) -> Value {
    if is_overridden { allowed(None) } else { json!({}) }
}

/// Everything but the nodes and the pods.
pub fn scene() -> Scene {
    let mut scene = Scene::new(0);
    for group in &GROUPS {
        let id = format!("sim/{}", group.name);
        scene.add(workload("StatefulSet", &id, group.size, &group.labels(), &empty_dir()["spec"]));
    }
    for (index, nodes) in VOLUMES.iter().enumerate() {
        let names = Vec::from_iter(nodes.iter().copied().map(node_name));
        let names = Vec::from_iter(names.iter().map(String::as_str));
        scene.claim(&format!("sim/claim-{index}"), &format!("pv-{index}"), Some(&names));
    }
    scene
}

impl Group {
    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "redis",
            "app.kubernetes.io/component": "node",
            "app.kubernetes.io/instance": self.name,
        })
    }
}

impl Member {
    pub fn key(&self) -> Key {
        Key::new("sim", format!("{}-{}", GROUPS[self.group].name, self.ordinal))
    }

    pub fn is_ready(&self) -> bool {
        self.life == Life::Serving && !self.is_marked
    }

    pub fn is_running(&self) -> bool {
        matches!(self.life, Life::Starting | Life::Serving)
    }

    pub fn pod(&self) -> Pod {
        let (group, key) = (&GROUPS[self.group], self.key());
        let deleted = (self.life == Life::Terminating).then_some(self.since);
        let uid = format!("{key}-{}", self.generation);
        let parts = [
            owner("StatefulSet", group.name),
            empty_dir(),
            readiness(self.is_ready(), self.since),
            override_if(self.is_overridden),
            json!({"metadata": {"uid": uid, "deletionTimestamp": deleted}}),
        ];
        let plain = pod(&key.to_string(), &node_name(self.node), group.labels());
        decoded_pod(parts.into_iter().fold(plain, with))
    }
}

impl Machine {
    pub fn node(&self, index: usize) -> Node {
        let parts = [
            readiness(self.is_ready, self.since),
            override_if(self.is_overridden),
            json!({"spec": {"unschedulable": OLD.contains(&index)}}),
        ];
        serde_json::from_value(parts.into_iter().fold(node(&node_name(index)), with)).unwrap()
    }
}
