//! A node and its taints.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::meta::{Condition, Meta, or_default, ready};
use super::{
    ALLOW, ALLOW_UNTIL, Autoscaler, Key, Labels, Name, Override, Resources, Shared, Volume,
    is_small,
};
use crate::text::clipped;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const INTENT: &str = "drainguard.dev/intent";
/// The revisions under which rolls have done the node, the newest last.
pub const REVISIONS: &str = "drainguard.dev/revisions";
/// When a roll last did the node for a revision or a condition.
pub const DONE_AT: &str = "drainguard.dev/done-at";
pub const HOLD_PREFIX: &str = "hold.drainguard.dev/";
pub const EXCLUDE_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const MOST_HOLDS: usize = 64;
const MOST_CONDITIONS: usize = 64;
const MOST_TAINTS: usize = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
    #[default]
    #[serde(other)]
    Unset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: TaintEffect,
}

impl Taint {
    /// What a pod must tolerate to be scheduled to a cordoned node.
    pub const CORDON: Self = Self {
        key: Name::new_static("node.kubernetes.io/unschedulable"),
        value: Name::new_static(""),
        effect: TaintEffect::NoSchedule,
    };

    pub const KARPENTER: Self = Self {
        key: Name::new_static("karpenter.sh/disrupted"),
        value: Name::new_static(""),
        effect: TaintEffect::NoSchedule,
    };

    /// A roll sets it on the nodes that it has still to do, so that pods move only once.
    pub const QUEUED: Self = Self {
        key: Name::new_static("drainguard.dev/queued"),
        value: Name::new_static(""),
        effect: TaintEffect::PreferNoSchedule,
    };
    pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
    /// The keys that say that the cloud is about to take the machine back.
    pub const INTERRUPTIONS: [&str; 4] = [
        "aws-node-termination-handler/spot-itn",
        "aws-node-termination-handler/asg-lifecycle-termination",
        "aws-node-termination-handler/scheduled-maintenance",
        "cloud.google.com/impending-node-termination",
    ];

    pub fn is_interruption(&self) -> bool {
        Self::INTERRUPTIONS.contains(&self.key.as_str())
    }

    pub fn repels(&self) -> bool {
        matches!(self.effect, TaintEffect::NoSchedule | TaintEffect::NoExecute)
    }

    pub fn is_health(&self) -> bool {
        matches!(
            self.key.as_str(),
            "node.kubernetes.io/not-ready" | "node.kubernetes.io/unreachable"
        )
    }

    pub fn is_out_of_service(&self) -> bool {
        self.key == Self::OUT_OF_SERVICE
    }

    pub fn is_autoscaler_drain(&self) -> bool {
        Autoscaler::ALL.iter().any(|it| it.drain_taints().contains(&self.key.as_str()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeCondition {
    pub name: Name,
    pub is_true: bool,
    pub since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Node {
    pub key: Key,
    pub uid: Name,
    pub labels: Labels,
    pub taints: Box<[Taint]>,
    pub allocatable: Shared<Resources>,
    pub ready: bool,
    /// When `ready` last changed.
    pub ready_changed: Option<Timestamp>,
    pub boot_id: Name,
    /// Apart from Ready.
    pub conditions: Box<[NodeCondition]>,
    pub revisions: Name,
    pub done_at: Option<Timestamp>,
    pub cordoned: bool,
    pub deleting: bool,
    pub karpenter_finalizer: bool,
    pub reboot_intent: bool,
    /// For each of [`Autoscaler::ALL`], whether it has the annotation that keeps that one off it.
    pub opt_outs: [bool; 2],
    /// It does not exist yet: a roll expects an autoscaler to add it.
    pub is_planned: bool,
    pub override_annotation: Option<Box<Override>>,
    /// Each hold's name and reason.
    pub holds: Box<[(String, String)]>,
}

impl Node {
    pub fn name(&self) -> &Name {
        &self.key.name
    }

    pub fn zone(&self) -> Option<&Name> {
        Volume::TOPOLOGY[0].iter().find_map(|key| self.labels.get(key))
    }

    pub fn has_opt_out(&self, autoscaler: Autoscaler) -> bool {
        Autoscaler::ALL.into_iter().zip(self.opt_outs).any(|it| it == (autoscaler, true))
    }

    pub fn is_excluded_from_balancers(&self) -> bool {
        self.labels.get(EXCLUDE_FROM_BALANCERS).is_some_and(|value| value != "false")
    }

    /// The empty node that an autoscaler would add in its place.
    pub fn planned_twin(&self) -> Self {
        let name = Name::from(format!("a new node like {}", self.name()));
        let is_shared = |(key, value): &&(Name, Name)| {
            value != self.name() && !Volume::names_machines(key) && key != EXCLUDE_FROM_BALANCERS
        };
        let labels = self.labels.iter().filter(is_shared).cloned();
        let lasts =
            |it: &&Taint| !it.key.starts_with("node.kubernetes.io/") && !it.is_autoscaler_drain();
        Self {
            labels: labels.chain([(HOSTNAME.into(), name.clone())]).collect(),
            key: Key::global(name),
            taints: self.taints.iter().filter(lasts).cloned().collect(),
            ready: true,
            cordoned: false,
            deleting: false,
            reboot_intent: false,
            is_planned: true,
            ..self.clone()
        }
    }

    pub fn is_draining(&self) -> bool {
        self.cordoned || self.deleting || self.is_scaling_down()
    }

    pub fn add_taint(&mut self, taint: Taint) {
        if !self.taints.contains(&taint) {
            self.taints = self.taints.iter().cloned().chain([taint]).collect();
        }
    }

    /// It is cordoned for a reboot, and will take pods again.
    pub fn is_rebooting(&self) -> bool {
        self.reboot_intent && self.cordoned
    }

    pub fn is_karpenters_spot(&self) -> bool {
        self.karpenter_finalizer && self.labels.has("karpenter.sh/capacity-type", "spot")
    }

    pub fn is_scaling_down(&self) -> bool {
        self.taints.iter().any(Taint::is_autoscaler_drain)
    }

    pub fn is_drained_by(&self, autoscaler: Autoscaler) -> bool {
        self.taints.iter().any(|taint| autoscaler.drain_taints().contains(&taint.key.as_str()))
    }

    /// How long it takes to tell a node that has died from one whose kubelet missed a few reports.
    pub const DEAD_AFTER: SignedDuration = SignedDuration::from_mins(2);

    /// It is fenced, or has not been Ready for a while.
    pub fn is_dead(&self, now: Timestamp) -> bool {
        let has_lasted = |since| now.duration_since(since).abs() >= Self::DEAD_AFTER;
        self.is_out_of_service() || (!self.ready && self.ready_changed.is_none_or(has_lasted))
    }

    /// The cloud is about to take the machine back.
    pub fn is_interrupted(&self) -> bool {
        self.taints.iter().any(Taint::is_interruption)
    }

    pub fn is_out_of_service(&self) -> bool {
        self.taints.iter().any(Taint::is_out_of_service)
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta<BTreeMap<String, String>>,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    #[serde(deserialize_with = "or_default")]
    taints: Box<[Taint]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    allocatable: Resources,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    #[serde(rename = "nodeInfo")]
    info: Info,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    #[serde(rename = "bootID")]
    boot_id: Name,
}

impl From<Wire> for Node {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let annotation = |key: &str| metadata.annotations.get(key).cloned();
        let holds = metadata.annotations.iter().filter_map(|(key, why)| {
            key.strip_prefix(HOLD_PREFIX).map(|name| (name.to_owned(), clipped(why, 256).into()))
        });
        let allocatable = Some(status.allocatable.rounded()).filter(is_small);
        let conditions = status.conditions.iter().filter(|it| it.r#type != "Ready");
        let conditions = conditions.map(|it| NodeCondition {
            name: it.r#type.clone(),
            is_true: it.holds(),
            since: it.last_transition_time,
        });
        Self {
            key: Key::global(metadata.name.clone()),
            conditions: conditions.take(MOST_CONDITIONS).collect(),
            revisions: clipped(&annotation(REVISIONS).unwrap_or_default(), 8192).into(),
            done_at: annotation(DONE_AT).and_then(|time| time.parse().ok()),
            taints: spec.taints.into_iter().take(MOST_TAINTS).collect(),
            allocatable: Shared::new(allocatable.unwrap_or_default()),
            ready: ready(&status.conditions).is_some(),
            ready_changed: Condition::find(&status.conditions, "Ready")
                .and_then(|ready| ready.last_transition_time),
            boot_id: status.info.boot_id,
            cordoned: spec.unschedulable,
            deleting: metadata.deletion_timestamp.is_some(),
            karpenter_finalizer: metadata
                .finalizers
                .iter()
                .any(|f| f == "karpenter.sh/termination"),
            reboot_intent: annotation(INTENT).is_some_and(|intent| intent == "reboot"),
            opt_outs: Autoscaler::ALL
                .map(|it| metadata.annotations.contains_key(it.node_opt_out())),
            is_planned: false,
            override_annotation: Override::new(annotation(ALLOW), annotation(ALLOW_UNTIL))
                .map(Box::new),
            holds: holds.take(MOST_HOLDS).collect(),
            uid: metadata.uid,
            labels: metadata.labels,
        }
    }
}
