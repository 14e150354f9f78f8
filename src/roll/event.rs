//! What a run tells as it goes. This is also its JSON output, so a field is never removed.

use jiff::SignedDuration;
use serde::Serialize;

use crate::api::WorkloadId;
use crate::model::{Key, Name};

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "camelCase", rename_all_fields = "camelCase")]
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
        /// How much longer, at most. `None` for a Job that is waited for until it ends.
        limit_seconds: Option<i64>,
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

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub succeeded: bool,
    /// Its window has closed with nodes to go. Nothing has failed.
    pub paused: bool,
    pub seconds: f64,
    pub nodes: Vec<NodeReport>,
    pub downtime: Vec<OutageReport>,
    pub failures: Vec<String>,
    /// The command that goes on from here.
    pub resume: Option<String>,
    /// The command that takes back all that the roll has set.
    pub give_up: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Done,
    /// It is left cordoned.
    Unfinished,
    #[default]
    NotStarted,
}

#[derive(Clone, Debug, Default, Serialize)]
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

#[derive(Clone, Debug, Serialize)]
pub struct Wait {
    pub message: String,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct OutageReport {
    pub workload: WorkloadId,
    pub times: usize,
    pub seconds: f64,
    pub ended: bool,
}

pub fn seconds(duration: SignedDuration) -> f64 {
    duration.as_millis().max(0) as f64 / 1000.0
}
