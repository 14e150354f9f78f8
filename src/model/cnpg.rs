//! CloudNativePG's Cluster, which alone knows how many instances there should be.

use serde::Deserialize;

use super::Key;
use super::meta::Meta;
use super::table::Row;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct CnpgCluster {
    pub key: Key,
    pub instances: usize,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    spec: Spec,
}

#[derive(Deserialize)]
struct Spec {
    instances: Option<u16>,
}

impl From<Wire> for CnpgCluster {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        Self { key: metadata.key(), instances: spec.instances.unwrap_or(1).into() }
    }
}

impl Row for CnpgCluster {
    fn key(&self) -> &Key {
        &self.key
    }
}
