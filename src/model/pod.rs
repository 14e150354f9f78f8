//! A pod.

use std::num::NonZeroU32;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::meta::{Condition, Meta, or_default, ready};
use super::spec::PodSpec;
use super::table::{Row, Tag};
use super::{
    Key, Labels, Name, Override, Owner, OwnerKind, PatroniStatus, Selector, Shared, Spec, Template,
    Uid,
};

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
    pub node: Option<Shared<Name>>,
    pub spec: Shared<Spec>,
    pub claims: Box<[Name]>,
    pub phase: Phase,
    pub terminating: bool,
    /// A mirror or DaemonSet pod: a drain leaves it where it is.
    pub stays_on_node: bool,
    /// In Unix seconds, as a `Timestamp` would make every pod a fifth larger. `None` while not Ready.
    pub ready_since: Option<NonZeroU32>,
    pub waiver: Option<Box<Override>>,
    /// The `status` annotation, or why it could not be read.
    pub patroni: Option<Box<Result<PatroniStatus, String>>>,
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

impl Row for Pod {
    fn key(&self) -> &Key {
        &self.key
    }

    fn tags(&self) -> Vec<Tag> {
        let mut tags = Tag::labels(&self.key.namespace, &self.labels);
        if let Some(node) = self.node_name() {
            tags.push(Tag::node(node));
            tags.extend(self.spec.host_ports.iter().map(|port| Tag::host_port(node, port.port)));
        }
        tags
    }

    fn selectors(&self) -> Vec<(&str, &Selector)> {
        let mut selectors = Vec::new();
        for term in self.spec.anti_affinity.iter() {
            let Some(selector) = &term.label_selector else { continue };
            if term.namespace_selector.is_some() {
                selectors.push((Tag::ANY_NAMESPACE, selector));
            } else if term.namespaces.is_empty() {
                selectors.push((self.key.namespace.as_str(), selector));
            } else {
                selectors.extend(term.namespaces.iter().map(|name| (name.as_str(), selector)));
            }
        }
        selectors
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

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "drainguard.dev/allow")]
    allow: Option<String>,
    #[serde(rename = "drainguard.dev/allow-until")]
    allow_until: Option<String>,
    #[serde(rename = "kubernetes.io/config.mirror")]
    mirror: Option<IgnoredAny>,
    status: Option<String>,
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
        let annotations = metadata.annotations;
        let daemon = owner.as_ref().is_some_and(|owner| owner.kind == OwnerKind::DaemonSet);
        Self {
            key,
            uid: metadata.uid.as_str().into(),
            labels: Shared::new(metadata.labels),
            owner: owner.map(Shared::new),
            node: (!spec.node_name.is_empty()).then(|| Shared::new(spec.node_name.clone())),
            claims: spec.claims(),
            spec: Shared::new(spec.into_spec()),
            phase: status.phase,
            terminating: metadata.deletion_timestamp.is_some(),
            stays_on_node: daemon || annotations.mirror.is_some(),
            ready_since: ready(&status.conditions).and_then(|ready| {
                let second = ready.last_transition_time.map_or(0, |time| time.as_second());
                NonZeroU32::new(second.clamp(1, u32::MAX.into()) as u32)
            }),
            waiver: Override::new(annotations.allow, annotations.allow_until).map(Box::new),
            patroni: annotations.status.map(|status| Box::new(PatroniStatus::parse(&status))),
        }
    }
}
