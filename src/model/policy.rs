//! A DrainPolicy as it is stored. The engine checks its spec, so that a fault can be reported.

use serde::Deserialize;
use serde_json::Value;

use super::Key;
use super::meta::Meta;
use super::table::Row;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct StoredPolicy {
    pub key: Key,
    pub generation: i64,
    pub spec: Value,
    pub status: Value,
}

impl StoredPolicy {
    /// The only name that the CRD accepts.
    pub const NAME: &str = "default";
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl From<Wire> for StoredPolicy {
    fn from(Wire { metadata, spec, status }: Wire) -> Self {
        Self { key: metadata.key(), generation: metadata.generation, spec, status }
    }
}

impl Row for StoredPolicy {
    fn key(&self) -> &Key {
        &self.key
    }
}
