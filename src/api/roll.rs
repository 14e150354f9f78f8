//! A roll as it is stored, so that any process can go on with it and every other roll sees it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Attempt, GroupId, Harm, WorkloadId};
use crate::model::{Key, Name, OwnerKind};

/// What happens to a node once it is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finish {
    /// It stays cordoned.
    #[default]
    Cordon,
    Reboot,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Roll {
    pub id: Name,
    pub finish: Finish,
    /// The command itself may hold a secret, so it is not kept.
    pub has_command: bool,
    /// `None` if its nodes were named.
    pub selector: Option<String>,
    pub due: Due,
    /// When an earlier roll first left out nodes that this one has again.
    pub due_since: Option<Timestamp>,
    pub user: Name,
    pub began: Timestamp,
    /// The process that works on it. One that has stopped in good order leaves none.
    pub holder: Option<Name>,
    pub renewed: Timestamp,
    pub waiting: Option<String>,
    pub failure: Option<String>,
    /// The UID of the Job whose pod had that failure. Its other pods do not try again.
    pub failed_in: Option<Name>,
    /// The same for the Job that has spent `--rerun-step`.
    pub rerun_in: Option<Name>,
    /// That of the host Jobs.
    pub job_namespace: Option<Name>,
    /// It has stopped in good order with nodes to go, and has taken back its marks.
    pub is_paused: bool,
    pub consent: Consent,
    /// In the order in which they start.
    pub nodes: Vec<RollNode>,
    /// Each is stored before it is asked for, so that no other roll counts on its pod.
    pub evictions: Vec<AskedEviction>,
    pub followed: Vec<Followed>,
    pub outages: Vec<Outage>,
    pub handovers: Vec<(GroupId, Attempt)>,
    /// A node has come through its step, and none has failed since.
    pub is_proven: bool,
    /// The DaemonSets that have come back on a node after its step.
    pub proven: BTreeSet<WorkloadId>,
    /// Of the nodes that went last.
    pub zone: Option<Name>,
    /// How many of the deleted nodes were members of etcd.
    pub deleted_voters: usize,
}

/// Which of the selected nodes a roll is for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Due {
    /// As it was given, so it may hold a date format.
    pub revision_format: Option<Name>,
    /// What that came to when the roll began.
    pub revision: Option<Name>,
    pub condition: Option<Name>,
}

/// What a person has agreed to. Each flag is spent on the first plan that it is given with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Consent {
    pub downtime: bool,
    pub stranded: bool,
    pub accepted: BTreeSet<(WorkloadId, Harm)>,
    /// Those that go down by their own declaration, and so need no consent.
    pub declared: BTreeSet<WorkloadId>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    #[default]
    Queued,
    /// It is being cordoned.
    Closing,
    Emptying,
    /// The command has failed.
    Failed,
    /// The command has been started, and its result is not known.
    Running,
    /// Only its return or its deletion is left.
    Stepped,
    /// It has a new boot ID, and its own pods are starting.
    Booted,
    /// It is being uncordoned, or it soaks.
    Opening,
    Done,
    LeftOut,
}

/// Something that a roll sets on a Node, and takes back.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::EnumIter,
)]
#[serde(rename_all = "camelCase")]
pub enum Mark {
    Cordon,
    Intent,
    /// The taint that steers pods to the nodes that are done.
    Queued,
    NoKarpenter,
    NoScaleDown,
    NoBalancers,
    /// The annotation of a roll that 0.2 left unfinished.
    Checkpoint,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RollNode {
    pub name: Name,
    pub uid: Name,
    /// As it was before the node's step.
    pub boot_id: Name,
    pub stage: Stage,
    /// Those that this roll has set, or is about to.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<Mark>,
    /// When it went back into the load balancers, while that is recent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rejoined: Option<Timestamp>,
    #[serde(skip_serializing_if = "Visit::is_blank")]
    pub visit: Visit,
}

/// What is kept of a node while it is out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Visit {
    pub residents: Vec<Resident>,
    /// The keys of the taints that it had before.
    pub taints: BTreeSet<Name>,
    /// The UIDs of the pods that tolerate the cordon and were there when it was set.
    pub present: Option<BTreeSet<Name>>,
    /// Those of the pods that were to move.
    pub volumes: BTreeSet<Name>,
    pub leaves_balancers: bool,
    pub left_balancers: Option<Timestamp>,
    pub stepped: Option<Timestamp>,
    /// The name of the Job that is its step.
    pub job: Option<Name>,
    /// A failure of its step that only `--rerun-step` gets past, with that way on.
    pub lasting_failure: Option<String>,
    pub booted: Option<Timestamp>,
    pub opened: Option<Timestamp>,
    /// A container may have been started again before the reboot, so a new one proves nothing.
    pub is_doubtful: bool,
    /// It takes pods before its residents are up, as they may need one that has no other node.
    pub opens_early: bool,
    /// The command has succeeded.
    pub has_run: bool,
    /// What is down from its step until its return, though no pod shows it.
    pub falls: Vec<WorkloadId>,
    /// It is a member of etcd.
    pub is_voter: bool,
    pub waiting: Option<String>,
}

/// A pod that was up on a node and stays there, so it must be up again after the node's step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resident {
    pub workload: WorkloadId,
    /// The digest of its containers' IDs.
    pub containers: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskedEviction {
    pub pod: Key,
    pub uid: Name,
    pub asked: Timestamp,
}

impl AskedEviction {
    /// By then every cache shows what came of it.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        now.duration_since(self.asked).as_secs() < 30
    }
}

/// A workload that had a pod on a node that is out, until it is as strong as before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Followed {
    pub workload: WorkloadId,
    pub owner_kind: OwnerKind,
    /// How many replicas were up before.
    pub wanted: usize,
    /// With fewer up, it is down. Zero for one that is only a part of a group.
    pub floor: usize,
    pub is_stateful: bool,
    /// The nodes that are out, and had one of its pods.
    pub nodes: BTreeSet<Name>,
    /// The UID of a pod whose eviction takes it down, and when that was asked for.
    pub falls_with: Option<(Name, Timestamp)>,
    /// It has once failed to recover, so no node starts until it has.
    pub has_failed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub workload: WorkloadId,
    pub times: usize,
    /// Of those that have ended.
    pub milliseconds: u64,
    /// Set while it lasts.
    pub since: Option<Timestamp>,
}

impl Finish {
    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::Cordon => None,
            Self::Reboot => Some("--reboot"),
            Self::Delete => Some("--delete"),
        }
    }
}

impl Stage {
    pub fn is_under_way(self) -> bool {
        (Self::Closing..Self::Done).contains(&self)
    }

    /// The machine may be down, or go down at any moment, whatever its Node and its pods show.
    pub fn is_dark(self) -> bool {
        (Self::Running..Self::Opening).contains(&self)
    }

    pub fn is_finished(self) -> bool {
        self >= Self::Done
    }
}

impl Due {
    pub fn is_any_node(&self) -> bool {
        self.revision_format.is_none() && self.condition.is_none()
    }

    /// Whether both come from the same flags, though perhaps on different days.
    pub fn is_like(&self, other: &Self) -> bool {
        self.revision_format == other.revision_format && self.condition == other.condition
    }
}

impl Visit {
    fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}

impl Roll {
    /// On the pods that run a roll or its step. They end with their node, and no roll moves them.
    pub const POD_LABEL: &str = "drainguard.dev/roll";
    /// Longer than any clock's error, so a holder that has not renewed for so long is gone.
    const ALIVE_FOR: jiff::SignedDuration = jiff::SignedDuration::from_mins(2);

    pub fn may_be_running(&self, now: Timestamp) -> bool {
        self.holder.is_some() && now.duration_since(self.renewed) < Self::ALIVE_FOR
    }

    /// It has failed or lost its process, and starts no further node until it is run again.
    pub fn has_stopped(&self, now: Timestamp) -> bool {
        self.failure.is_some() || !(self.is_paused || self.may_be_running(now))
    }

    /// It waits for its next run and has nothing set, so other rolls may have its nodes meanwhile.
    pub fn is_idle(&self) -> bool {
        (self.is_paused || !self.due.is_any_node())
            && self.holder.is_none()
            && self.nodes.iter().all(|node| !node.stage.is_under_way() && node.marks.is_empty())
    }

    pub fn node(&self, name: &str) -> Option<&RollNode> {
        self.nodes.iter().find(|node| node.name == name)
    }

    /// `None` unless a node has a host Job, which a run would have to find again.
    pub fn namespace_of_its_jobs(&self) -> Option<&Name> {
        self.job_namespace.as_ref().filter(|_| self.nodes.iter().any(|it| it.visit.job.is_some()))
    }

    pub fn names(&self, is_wanted: impl Fn(Stage) -> bool) -> Vec<Name> {
        let wanted = self.nodes.iter().filter(|node| is_wanted(node.stage));
        wanted.map(|node| node.name.clone()).collect()
    }
}
