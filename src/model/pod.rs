//! A pod.

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroU32;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::meta::{Condition, Meta, or_default};
use super::spec::PodSpec;
use super::{
    ACCEPTED, ALLOW, ALLOW_UNTIL, Autoscaler, DOWNTIME, Key, Labels, Name, Override, Owner,
    OwnerKind, Shared, Spec, Template, Uid,
};
use crate::text::{clipped, digest, parse_duration};

pub const PROTECT: &str = "drainguard.dev/protect";
const MIRROR: &str = "kubernetes.io/config.mirror";
/// In bytes. The JSON in a longer one is cut short, and so counts as unreadable.
const LONGEST_ANNOTATION: usize = 8 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    pub key: Key,
    pub uid: Uid,
    pub labels: Shared<Labels>,
    pub owner: Option<Shared<Owner>>,
    pub other_owners: Option<Shared<Vec<Owner>>>,
    pub node: Option<Shared<Name>>,
    pub spec: Shared<Spec>,
    pub claims: Box<[Name]>,
    pub phase: Phase,
    pub termination: Option<Box<Termination>>,
    /// The API server has granted its eviction, which it notes just before it deletes the pod.
    pub is_evicted: bool,
    /// A mirror or DaemonSet pod: a drain leaves it where it is.
    pub stays_on_node: bool,
    /// In Unix seconds, as a `Timestamp` would make every pod a fifth larger. `None` while not Ready.
    pub ready_since: Option<NonZeroU32>,
    /// The same while it is not Ready. For a pod in a crash loop, it is when the pod was made.
    pub unready_since: Option<NonZeroU32>,
    /// The same for when its kubelet took it on.
    pub started: Option<NonZeroU32>,
    pub containers: ContainerHealth,
    /// A digest of its containers' IDs, which changes when one starts again. Zero if it shows none.
    pub container_ids: u32,
    /// It does not exist yet: a plan has put it in the place of the pod with this name.
    pub is_successor: bool,
    pub override_annotation: Option<Box<Override>>,
    /// Only those that a rule or an operator reads.
    pub annotations: Option<Box<Labels>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ContainerHealth {
    /// None is waiting to be started.
    Running,
    SomeWaiting,
    /// An init container runs, and none is in a crash loop.
    Initializing,
    /// Every one is in a crash loop, and the pod has never been Ready.
    NeverRan,
}

/// What the protect label asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protection {
    Plain,
    /// Advisory findings deny as well.
    Strict,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Termination {
    pub began: Timestamp,
    /// The end of its grace period.
    pub deadline: Timestamp,
    pub finalizers: Box<[Name]>,
}

fn unix_seconds(time: Timestamp) -> Option<NonZeroU32> {
    NonZeroU32::new(time.as_second().clamp(1, u32::MAX.into()) as u32)
}

impl Pod {
    pub fn is_terminating(&self) -> bool {
        self.termination.is_some()
    }

    /// `None` unless it is Ready.
    pub fn ready_for(&self, now: Timestamp) -> Option<SignedDuration> {
        Some(SignedDuration::from_secs(now.as_second() - i64::from(self.ready_since?.get())))
    }

    /// When it stopped serving or was made, if it does not serve and that is known.
    pub fn down_since(&self) -> Option<Timestamp> {
        let unready =
            self.unready_since.and_then(|it| Timestamp::from_second(it.get().into()).ok());
        unready.into_iter().chain(self.termination.as_ref().map(|it| it.began)).min()
    }

    pub fn set_unready(&mut self, since: Timestamp) {
        (self.ready_since, self.unready_since) = (None, unix_seconds(since));
    }

    /// As if it had been Ready for long.
    pub fn set_ready(&mut self) {
        (self.ready_since, self.unready_since) = (Some(NonZeroU32::MIN), None);
        (self.phase, self.containers) = (Phase::Running, ContainerHealth::Running);
    }

    /// The autoscalers that it asks to leave it running.
    pub fn opt_outs(&self, now: Timestamp) -> impl Iterator<Item = Autoscaler> {
        // Karpenter also takes a duration, which runs from the pod's start.
        let lasts = move |found: &Name| {
            let age = self.started.map_or(0, |it| now.as_second() - i64::from(it.get()));
            parse_duration(found).is_some_and(|lasts| lasts.as_secs_f64() > age.max(0) as f64)
        };
        Autoscaler::ALL.into_iter().filter(move |autoscaler| {
            let (key, value) = autoscaler.opt_out();
            let takes_duration = *autoscaler == Autoscaler::Karpenter;
            self.annotation(key)
                .is_some_and(|found| found == value || (takes_duration && lasts(found)))
        })
    }

    pub fn accepts_downtime(&self) -> bool {
        self.annotation(DOWNTIME).is_some_and(|value| value == ACCEPTED)
    }

    /// It is a StatefulSet's, or that of another operator's kind of that name, and has a claim.
    pub fn is_stateful(&self) -> bool {
        !self.claims.is_empty()
            && self.owner.as_ref().is_some_and(|it| it.kind_name == "StatefulSet")
    }

    /// It has an `emptyDir`, and no volume that would outlive it.
    pub fn stores_in_empty_dir(&self) -> bool {
        self.spec.has_only_scratch_volumes && self.claims.is_empty()
    }

    /// It has run. An `emptyDir` keeps what it wrote through any restart of its containers.
    pub fn may_have_data(&self) -> bool {
        self.phase == Phase::Running && self.containers != ContainerHealth::NeverRan
    }

    /// The number at the end of a StatefulSet's pod's name.
    pub fn ordinal(&self) -> Option<usize> {
        self.key.name.rsplit('-').next()?.parse().ok()
    }

    /// It does a piece of work and ends, as a Job's pod does, and serves nobody.
    pub fn is_task(&self) -> bool {
        self.spec.runs_to_completion || self.is_owned_by(OwnerKind::Job)
    }

    /// Whether it is one of a workload's replicas, which serve someone.
    pub fn is_replica(&self) -> bool {
        self.owner.is_some() && !self.stays_on_node && !self.is_task()
    }

    /// It is the mirror of a pod that the kubelet runs from a file.
    pub fn is_static(&self) -> bool {
        self.stays_on_node && !self.is_owned_by(OwnerKind::DaemonSet)
    }

    pub fn is_drainguards(&self) -> bool {
        self.labels.has("app.kubernetes.io/name", "drainguard")
    }

    pub fn protection(&self) -> Option<Protection> {
        match self.labels.get(PROTECT)?.as_str() {
            "true" => Some(Protection::Plain),
            "strict" => Some(Protection::Strict),
            _ => None,
        }
    }

    /// Karpenter neither evicts it nor waits for it, before it ends the machine.
    pub fn is_ignored_by_karpenter(&self) -> bool {
        self.spec.tolerates(&super::Taint::KARPENTER)
    }

    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Neither finished nor on its way out.
    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.is_terminating()
    }

    /// It has no node, is on its way out or has finished.
    pub fn is_pending_or_ending(&self) -> bool {
        self.node.is_none() || !self.is_active()
    }

    pub fn node_name(&self) -> Option<&Name> {
        self.node.as_deref()
    }

    /// The node on which it takes up room.
    pub fn occupies(&self) -> Option<&Name> {
        self.node_name().filter(|_| !self.is_finished())
    }

    pub fn annotation(&self, key: &str) -> Option<&Name> {
        self.annotations.as_ref()?.get(key)
    }

    pub fn is_owned_by(&self, kind: OwnerKind) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == kind)
    }

    pub fn template(&self) -> Template {
        Template {
            labels: self.labels.clone(),
            spec: self.spec.clone(),
            claims: self.claims.clone(),
        }
    }
}

/// The keys that the systems read on a pod, beside drainguard's own.
#[derive(Debug, Default)]
pub struct PodKeys {
    /// These are kept however many labels a pod has.
    pub labels: HashSet<Name>,
    pub annotations: Vec<&'static str>,
}

#[derive(Deserialize)]
struct Wire<'a> {
    /// Annotations can be large, so each stays unread until it is known to be wanted.
    #[serde(borrow)]
    metadata: Meta<BTreeMap<Name, &'a RawValue>, BTreeMap<Name, Name>>,
    #[serde(default)]
    spec: PodSpec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    phase: Phase,
    start_time: Option<Name>,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
    #[serde(deserialize_with = "or_default")]
    container_statuses: Vec<ContainerStatus>,
    #[serde(deserialize_with = "or_default")]
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ContainerStatus {
    #[serde(rename = "containerID")]
    container_id: Option<String>,
    restart_count: i64,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    waiting: Option<Waiting>,
    running: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Waiting {
    reason: Option<Name>,
}

/// In restarts.
const CRASH_LOOP_FROM: i64 = 3;

impl ContainerStatus {
    fn waits_for(&self) -> Option<&str> {
        self.state.waiting.as_ref()?.reason.as_deref()
    }

    fn is_in_crash_loop(&self) -> bool {
        self.restart_count >= CRASH_LOOP_FROM && self.waits_for() == Some("CrashLoopBackOff")
    }
}

impl Status {
    /// Without a probe such a pod is Ready for a moment at each restart, which renews the time
    /// on its Ready condition.
    fn is_in_crash_loop(&self) -> bool {
        self.container_statuses.iter().any(ContainerStatus::is_in_crash_loop)
    }

    fn is_evicted(&self) -> bool {
        let target = Condition::find(&self.conditions, "DisruptionTarget").filter(|it| it.holds());
        target.and_then(|it| it.reason.as_deref()) == Some("EvictionByEvictionAPI")
    }

    /// A roll stores it, so it is the same in every release.
    fn container_ids(&self) -> u32 {
        let ids = self.container_statuses.iter().filter_map(|it| it.container_id.as_deref());
        let ids = Vec::from_iter(ids);
        let digest = (!ids.is_empty()).then(|| digest(&ids));
        digest.and_then(|it| u32::from_str_radix(it.get(..8)?, 16).ok()).unwrap_or(0)
    }

    /// A sidecar also runs among the init containers, while the others wait for other reasons.
    fn is_initializing(&self) -> bool {
        let inits = || self.init_container_statuses.iter();
        self.container_statuses.iter().all(|it| it.waits_for() == Some("PodInitializing"))
            && inits().any(|it| it.state.running.is_some())
            && !inits().any(|it| it.restart_count >= CRASH_LOOP_FROM)
    }

    fn container_health(&self, has_been_ready: bool) -> ContainerHealth {
        let containers = || self.container_statuses.iter();
        if containers().all(|container| container.state.waiting.is_none()) {
            ContainerHealth::Running
        } else if self.is_initializing() {
            ContainerHealth::Initializing
        } else if !has_been_ready && containers().all(ContainerStatus::is_in_crash_loop) {
            ContainerHealth::NeverRan
        } else {
            ContainerHealth::SomeWaiting
        }
    }
}

impl Pod {
    pub fn decode(json: &str, keys: &PodKeys) -> serde_json::Result<Self> {
        let Wire { metadata, spec, status } = serde_json::from_str(json)?;
        let (key, owner) = (metadata.key(), metadata.owner());
        let other_owners = metadata.other_owners();
        let termination = metadata.deletion_timestamp.map(|deadline| {
            let grace =
                SignedDuration::from_secs(metadata.deletion_grace_period_seconds.unwrap_or(0));
            let finalizers = metadata.finalizers.iter().take(16).cloned().collect();
            let began = deadline.checked_sub(grace).unwrap_or(deadline);
            Box::new(Termination { began, deadline, finalizers })
        });
        let condition = Condition::find(&status.conditions, "Ready");
        let is_ready = condition.is_some_and(Condition::holds);
        let (changed, made) =
            (condition.and_then(|it| it.last_transition_time), metadata.creation_timestamp);
        let down = if status.is_in_crash_loop() { made.or(changed) } else { changed.or(made) };
        let started = status.start_time.as_ref().and_then(|it| it.parse::<Timestamp>().ok());
        // The kubelet sets both times when it takes the pod on, and moves one when it turns Ready.
        let has_been_ready = is_ready
            || changed
                .zip(started)
                .is_none_or(|(it, start)| it.duration_since(start).as_secs() > 1);
        let is_read = |key: &str| {
            [ALLOW, ALLOW_UNTIL, DOWNTIME, MIRROR].contains(&key)
                || Autoscaler::ALL.iter().any(|autoscaler| autoscaler.opt_out().0 == key)
                || keys.annotations.contains(&key)
        };
        let mut annotations = BTreeMap::<Name, String>::new();
        for (key, value) in metadata.annotations.into_iter().filter(|(key, _)| is_read(key)) {
            annotations.extend(serde_json::from_str::<Option<_>>(value.get())?.map(|it| (key, it)));
        }
        let mut take = |key: &str| annotations.remove(key);
        let is_mirror = take(MIRROR).is_some();
        let override_annotation = Override::new(take(ALLOW), take(ALLOW_UNTIL)).map(Box::new);
        let kept = annotations
            .into_iter()
            .map(|(key, value)| (key, clipped(&value, LONGEST_ANNOTATION).into()));
        let daemon = owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::DaemonSet);
        Ok(Self {
            key,
            uid: metadata.uid.as_str().into(),
            labels: Shared::new(Labels::keeping(metadata.labels, |key| keys.labels.contains(key))),
            owner: owner.map(Shared::new),
            other_owners,
            node: (!spec.node_name.is_empty()).then(|| Shared::new(spec.node_name.clone())),
            claims: spec.claims(),
            spec: Shared::new(spec.into_spec()),
            phase: status.phase,
            termination,
            is_evicted: status.is_evicted(),
            stays_on_node: daemon || is_mirror,
            ready_since: unix_seconds(changed.unwrap_or_default()).filter(|_| is_ready),
            unready_since: down.filter(|_| !is_ready).and_then(unix_seconds),
            started: started.and_then(unix_seconds),
            containers: status.container_health(has_been_ready),
            container_ids: status.container_ids(),
            is_successor: false,
            override_annotation,
            annotations: (kept.len() > 0).then(|| Box::new(kept.collect())),
        })
    }
}
