//! Claims, volumes and their attachments to nodes.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::labels::pooled;
use super::meta::Meta;
use super::{Key, Labels, Name, NodeSelector, Shared};
use crate::text::clipped;

#[derive(Deserialize)]
struct Wire<S> {
    metadata: Meta,
    spec: S,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire<ClaimSpec>")]
pub struct Claim {
    pub key: Key,
    pub volume: Option<Name>,
    /// Pods on two nodes cannot mount it at once.
    pub single_writer: bool,
    /// It is deleted with its pod.
    pub is_ephemeral: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct ClaimSpec {
    volume_name: Option<Name>,
    access_modes: Vec<Name>,
}

impl From<Wire<ClaimSpec>> for Claim {
    fn from(Wire { metadata, spec }: Wire<ClaimSpec>) -> Self {
        let has = |wanted: &str| spec.access_modes.iter().any(|mode| mode == wanted);
        Self {
            key: metadata.key(),
            is_ephemeral: metadata.owner().is_some_and(|owner| owner.kind_name == "Pod"),
            volume: spec.volume_name.clone().filter(|name| !name.is_empty()),
            single_writer: !has("ReadWriteMany") && spec.access_modes != ["ReadOnlyMany"],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire<VolumeSpec>")]
pub struct Volume {
    pub key: Key,
    pub node_affinity: Option<Shared<NodeSelector>>,
    /// The zone and region labels with which older volumes say where they are.
    pub zones: Labels,
    /// The CSI driver that mounts it. Empty if it has none.
    pub driver: Name,
    /// It is a path on a node, and no driver's.
    is_a_path: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeSpec {
    node_affinity: Option<VolumeAffinity>,
    #[serde(alias = "hostPath")]
    local: Option<IgnoredAny>,
    csi: Option<Csi>,
}

#[derive(Deserialize)]
struct Csi {
    #[serde(default)]
    driver: Name,
}

#[derive(Deserialize)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

impl Volume {
    /// Each topology label, and its deprecated name.
    pub const TOPOLOGY: [[&str; 2]; 2] = [
        ["topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"],
        ["topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"],
    ];

    /// Whether this key of its affinity says which machines have it, and not which zone or site.
    pub fn is_on_machines_by(&self, key: &str) -> bool {
        self.is_a_path || Self::names_machines(key)
    }

    pub(super) fn names_machines(key: &str) -> bool {
        ["node", "nodeid", "node-id", "nodename", "hostname"].iter().any(|it| key.ends_with(it))
    }

    /// The zones that it is tied to.
    pub fn zone_names(&self) -> impl Iterator<Item = &Name> {
        let is_zone = |key: &Name| key.ends_with("/zone");
        let required = self.node_affinity.iter().flat_map(|it| it.requirements());
        let required = required.filter(move |it| is_zone(&it.key)).filter_map(|it| it.one_of());
        let labelled = self.zones.iter().filter(move |it| is_zone(&it.0)).map(|it| &it.1);
        required.flatten().chain(labelled)
    }
}

impl From<Wire<VolumeSpec>> for Volume {
    fn from(Wire { metadata, spec }: Wire<VolumeSpec>) -> Self {
        let is_zone = |key: &Name| Self::TOPOLOGY.as_flattened().contains(&key.as_str());
        Self {
            key: metadata.key(),
            driver: spec.csi.map(|it| pooled(clipped(&it.driver, 63).into())).unwrap_or_default(),
            is_a_path: spec.local.is_some(),
            node_affinity: spec
                .node_affinity
                .and_then(|affinity| affinity.required)
                .filter(super::is_small)
                .map(Shared::new),
            zones: metadata.labels.iter().filter(|(key, _)| is_zone(key)).cloned().collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire<AttachmentSpec>")]
pub struct Attachment {
    pub key: Key,
    pub node: Name,
    /// `None` for an inline volume.
    pub volume: Option<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: Name,
    source: AttachmentSource,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<Name>,
}

impl From<Wire<AttachmentSpec>> for Attachment {
    fn from(Wire { metadata, spec }: Wire<AttachmentSpec>) -> Self {
        Self {
            key: metadata.key(),
            node: spec.node_name,
            volume: spec.source.persistent_volume_name,
        }
    }
}
