//! A pod.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::meta::{Condition, Meta, or_default, ready};
use super::spec::PodSpec;
use super::{
    ALLOW, ALLOW_UNTIL, Key, Labels, Name, Override, Owner, OwnerKind, Shared, Spec, Template, Uid,
};

const MIRROR: &str = "kubernetes.io/config.mirror";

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

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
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
    pub terminating: bool,
    /// A mirror or DaemonSet pod: a drain leaves it where it is.
    pub stays_on_node: bool,
    /// In Unix seconds, as a `Timestamp` would make every pod a fifth larger. `None` while not Ready.
    pub ready_since: Option<NonZeroU32>,
    pub override_annotation: Option<Box<Override>>,
    /// Only those that an operator reads.
    pub annotations: Option<Box<Labels>>,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        self.ready_since.is_some()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Neither finished nor on its way out.
    pub fn is_active(&self) -> bool {
        !self.is_finished() && !self.terminating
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

#[derive(Deserialize)]
struct Wire {
    metadata: Meta<Annotations>,
    #[serde(default)]
    spec: PodSpec,
    #[serde(default)]
    status: Status,
}

/// The annotations that are kept. The others, which can be large, are skipped unread.
#[derive(Default)]
struct Annotations(BTreeMap<Name, String>);

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a map of annotations")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Name>()? {
            let is_kept = [ALLOW, ALLOW_UNTIL, MIRROR].contains(&key.as_str())
                || crate::operators::reads_pod_annotation(&key);
            if !is_kept {
                map.next_value::<IgnoredAny>()?;
            } else if let Some(value) = map.next_value()? {
                self.0.insert(key, value);
            }
        }
        Ok(self)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Phase,
    #[serde(deserialize_with = "or_default")]
    conditions: Vec<Condition>,
}

impl From<Wire> for Pod {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        let (key, owner) = (metadata.key(), metadata.owner());
        let other_owners = metadata.other_owners();
        let Annotations(mut annotations) = metadata.annotations;
        let mut take = |key: &str| annotations.remove(key);
        let is_mirror = take(MIRROR).is_some();
        let override_annotation = Override::new(take(ALLOW), take(ALLOW_UNTIL)).map(Box::new);
        let kept = annotations.into_iter().map(|(key, value)| (key, value.into()));
        let daemon = owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::DaemonSet);
        Self {
            key,
            uid: metadata.uid.as_str().into(),
            labels: Shared::new(metadata.labels),
            owner: owner.map(Shared::new),
            other_owners,
            node: (!spec.node_name.is_empty()).then(|| Shared::new(spec.node_name.clone())),
            claims: spec.claims(),
            spec: Shared::new(spec.into_spec()),
            phase: status.phase,
            terminating: metadata.deletion_timestamp.is_some(),
            stays_on_node: daemon || is_mirror,
            ready_since: ready(&status.conditions).and_then(|ready| {
                let second = ready.last_transition_time.map_or(0, |time| time.as_second());
                NonZeroU32::new(second.clamp(1, u32::MAX.into()) as u32)
            }),
            override_annotation,
            annotations: (kept.len() > 0).then(|| Box::new(kept.collect())),
        }
    }
}
