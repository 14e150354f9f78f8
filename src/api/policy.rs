//! The DrainPolicy resource.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoEnumIterator;

use super::{ProfileSpec, Reason, Rule};
use crate::model::{Key, Meta, SelectorSpec};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "drainguard.dev",
    version = "v1alpha1",
    kind = "DrainPolicy",
    plural = "drainpolicies",
    status = "PolicyStatus",
    doc = "Changes what drainguard guards, and how strictly. Only the name default is accepted.",
    validation = kube::core::Rule::new("self.metadata.name == 'default'").message("a DrainPolicy must be named default"),
    printcolumn(name = "Mode", type_ = "string", json_path = ".spec.mode"),
    printcolumn(name = "Valid", type_ = "boolean", json_path = ".status.valid"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct DrainPolicySpec {
    #[serde(default)]
    pub mode: Mode,
    /// The longest that an ordinary pod is delayed, such as 90s or 10m. Without it, 5m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = r"^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$"))]
    pub patience: Option<String>,
    /// The first that matches a finding sets its mode.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub exceptions: Vec<ExceptionSpec>,
    /// Users whose Node requests always pass, beside the node lifecycle controller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trusted_users: Vec<String>,
    /// Users whose drains end in a reboot, beside kured and the machine-config controller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rebooters: Vec<String>,
    /// Actions by which drainguard moves a workload itself. They need RBAC of their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handover: Vec<Handover>,
    /// Tried in order, before the built-in profiles. One with a built-in's name replaces it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub profiles: Vec<ProfileSpec>,
}

/// Enforce denies. Warn allows, with a warning and a record. Disabled does nothing.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Mode {
    #[default]
    Enforce,
    Warn,
    Disabled,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    Serialize,
    Deserialize,
    JsonSchema,
)]
pub enum Handover {
    Switchover,
    Surge,
}

/// Fields that the schema lacks. Were the API server to drop a misspelt one, the exception would
/// apply to everything; so they are kept, and void it.
type Unknown = BTreeMap<String, Value>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExceptionSpec {
    /// Rules, or single reasons as rule/Reason. Without it, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "rule_names")]
    pub rules: Option<Vec<String>>,
    /// With it, the exception applies only to pods in these namespaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<StrictSelector>,
    /// With it, the exception applies only to the pods of these profiles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub profiles: Option<Vec<String>>,
    pub mode: Mode,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StrictSelector {
    #[serde(flatten)]
    pub selector: SelectorSpec,
    #[serde(flatten)]
    pub unknown: Unknown,
}

fn rule_names(_: &mut SchemaGenerator) -> Schema {
    let rules = Rule::iter().map(|rule| rule.to_string());
    let names: Vec<String> = rules.chain(Reason::iter().map(String::from)).collect();
    json_schema!({"type": "array", "minItems": 1, "items": {"type": "string", "enum": names}})
}

/// What the running drainguard makes of the policy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PolicyStatus {
    #[serde(default)]
    pub observed_generation: i64,
    #[serde(default)]
    pub valid: bool,
    /// Each part named here is ignored. The rest of the policy applies.
    #[serde(default)]
    pub errors: Vec<String>,
    /// Hand-over actions that are switched on, but for which drainguard lacks the RBAC.
    #[serde(default)]
    pub handover_without_access: Vec<Handover>,
    /// Resources that RBAC does not let drainguard read. The rules do without them.
    #[serde(default)]
    pub resources_without_access: Vec<String>,
}

/// The cache's copy. The engine checks its spec, so that a fault can be reported.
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
