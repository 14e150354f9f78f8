//! What a run tells as it goes. This is also its JSON output, so a field is never removed.

use std::time::Duration;

use serde::Serialize;

use crate::model::{Key, Name};
use crate::plan::roll::WorkloadId;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "camelCase")]
pub enum Event {
    Started {
        node: Name,
    },
    Evicted {
        node: Name,
        pod: Key,
    },
    Handover {
        node: Name,
        message: String,
    },
    /// With no node, it is the whole run that waits.
    Waiting {
        node: Option<Name>,
        message: String,
    },
    Drained {
        node: Name,
    },
    Done {
        node: Name,
    },
    Failed {
        cause: String,
    },
    Report(Report),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub succeeded: bool,
    pub seconds: f64,
    pub nodes: Vec<NodeReport>,
    pub downtime: Vec<OutageReport>,
    pub failures: Vec<String>,
    /// The command that goes on from here.
    pub resume: Option<String>,
    /// The command that takes back the roll's cordons and annotations.
    pub give_up: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Done,
    /// It is left cordoned.
    Unfinished,
    NotStarted,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeReport {
    pub name: Name,
    pub outcome: Outcome,
    pub evicted: usize,
    pub drain_seconds: f64,
    /// The command, and the reboot or the deletion.
    pub finish_seconds: f64,
    pub waits: Vec<Wait>,
}

impl NodeReport {
    pub fn new(name: &Name) -> Self {
        let (name, outcome, waits) = (name.clone(), Outcome::NotStarted, Vec::new());
        Self { name, outcome, evicted: 0, drain_seconds: 0.0, finish_seconds: 0.0, waits }
    }
}

#[derive(Serialize)]
pub struct Wait {
    pub message: String,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct OutageReport {
    pub workload: WorkloadId,
    pub seconds: f64,
    pub ended: bool,
}

pub fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

/// How a message begins, which names its reason and its pod. The rest changes as time passes.
pub fn gist(message: &str) -> String {
    message.split(' ').take(4).collect::<Vec<_>>().join(" ")
}
