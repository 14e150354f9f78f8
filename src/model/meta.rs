//! Names, keys and the metadata that every object has.

use std::fmt;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

use super::{Labels, OwnAnnotations};

pub type Name = smol_str::SmolStr;

/// One copy in memory for all equal values: the pods of a workload share their labels and spec.
pub type Shared<T> = internment::ArcIntern<T>;

/// Names an object within its kind. The namespace of a cluster-scoped object is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    #[serde(default)]
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    pub fn new(namespace: impl Into<Name>, name: impl Into<Name>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn global(name: impl Into<Name>) -> Self {
        Self::new("", name)
    }

    /// Another name in the same namespace.
    pub fn sibling(&self, name: impl Into<Name>) -> Self {
        Self::new(self.namespace.clone(), name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, Serialize, Deserialize)]
pub enum OwnerKind {
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    /// The owner of a static pod's mirror.
    Node,
    #[strum(to_string = "workload")]
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub kind: OwnerKind,
    /// The kind as the API writes it, which tells the `Other` kinds apart.
    pub kind_name: Name,
    pub name: Name,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnerReference {
    #[serde(default)]
    api_version: Name,
    kind: Name,
    name: Name,
    #[serde(default)]
    controller: bool,
}

impl From<&OwnerReference> for Owner {
    fn from(owner: &OwnerReference) -> Self {
        // Other operators have kinds with the same names, such as OpenKruise's StatefulSet.
        let kind = match (owner.api_version.as_str(), owner.kind.as_str()) {
            ("apps/v1", "Deployment") => OwnerKind::Deployment,
            ("apps/v1", "ReplicaSet") => OwnerKind::ReplicaSet,
            ("apps/v1", "StatefulSet") => OwnerKind::StatefulSet,
            (_, "DaemonSet") => OwnerKind::DaemonSet,
            (_, "Job") => OwnerKind::Job,
            ("v1", "Node") => OwnerKind::Node,
            _ => OwnerKind::Other,
        };
        // The API server does not limit these.
        let kept = |text: &Name| Name::from(crate::text::clipped(text, 253));
        Self { kind, kind_name: kept(&owner.kind), name: kept(&owner.name) }
    }
}

/// `metadata` as the API server sends it, with the annotations that `A` picks out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[serde(bound = "A: Default + Deserialize<'de>, L: Default + Deserialize<'de>")]
pub struct Meta<A = IgnoredAny, L = Labels> {
    pub name: Name,
    #[serde(default)]
    pub namespace: Name,
    #[serde(default)]
    pub uid: Name,
    #[serde(default)]
    pub generation: i64,
    #[serde(default, deserialize_with = "or_default")]
    pub labels: L,
    #[serde(default, deserialize_with = "or_default")]
    pub annotations: A,
    #[serde(default, deserialize_with = "or_default")]
    owner_references: Vec<OwnerReference>,
    #[serde(default, deserialize_with = "or_default")]
    pub finalizers: Vec<Name>,
    #[serde(default, deserialize_with = "any_time")]
    pub creation_timestamp: Option<Timestamp>,
    /// When the grace period ends.
    #[serde(default, deserialize_with = "any_time")]
    pub deletion_timestamp: Option<Timestamp>,
    pub deletion_grace_period_seconds: Option<i64>,
}

impl<A, L> Meta<A, L> {
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    /// Its controller.
    pub fn owner(&self) -> Option<Owner> {
        self.owner_references.iter().find(|owner| owner.controller).map(Owner::from)
    }

    /// The owners that do not control it. Few objects have any.
    pub fn other_owners(&self) -> Option<Shared<Vec<Owner>>> {
        let others = self.owner_references.iter().filter(|owner| !owner.controller);
        let others: Vec<Owner> = others.take(8).map(Owner::from).collect();
        (!others.is_empty()).then(|| Shared::new(others))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: Name,
    status: Name,
    pub reason: Option<Name>,
    #[serde(default, deserialize_with = "any_time")]
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub fn find<'a>(conditions: &'a [Self], r#type: &str) -> Option<&'a Self> {
        conditions.iter().find(|condition| condition.r#type == r#type)
    }

    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

/// The Ready condition, if it is true.
pub fn ready(conditions: &[Condition]) -> Option<&Condition> {
    Condition::find(conditions, "Ready").filter(|ready| ready.holds())
}

/// A huge grace period gives a year that `Timestamp` cannot hold. The object must stay readable.
fn any_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let text = Option::<Name>::deserialize(deserializer)?;
    Ok(text.map(|text| text.parse().unwrap_or(Timestamp::MAX)))
}

/// Go writes an empty list or map as `null`.
pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[derive(Deserialize)]
pub struct OnlyMeta<A: Default = IgnoredAny> {
    pub metadata: Meta<A>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "OnlyMeta<OwnAnnotations>")]
pub struct Namespace {
    pub key: Key,
    pub deleting: bool,
    pub accepts_downtime: bool,
    pub labels: Labels,
}

impl From<OnlyMeta<OwnAnnotations>> for Namespace {
    fn from(OnlyMeta { metadata }: OnlyMeta<OwnAnnotations>) -> Self {
        Self {
            key: metadata.key(),
            deleting: metadata.deletion_timestamp.is_some(),
            accepts_downtime: metadata.annotations.accepts_downtime(),
            labels: metadata.labels,
        }
    }
}
