//! The DrainPolicy resource. Users store these, so a field is never removed or given a new meaning.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::model::{Reason, Rule, SelectorSpec};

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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProfileSpec {
    #[schemars(length(min = 1, max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    pub rule: ProfileRule,
    /// The members.
    pub selector: SelectorSpec,
    /// Pods of a namespace that agree on these labels form one group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group_by: Vec<String>,
    /// The member that serves. The primary rule needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary: Option<SelectorSpec>,
    /// The members that could take over. Without it, all but the primary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standby: Option<SelectorSpec>,
    /// Reads health beyond the Ready condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<HealthReader>,
    /// Match only pods with a Patroni status, where labels alone would catch strangers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_status: bool,
    /// The label that holds Patroni's scope. Without it, the last of groupBy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope_label: Option<String>,
    /// Whose PodDisruptionBudgets and switchovers a message should explain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<Operator>,
    /// What messages call a group, such as "Postgres cluster".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub noun: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProfileRule {
    Primary,
    Quorum,
    Replacement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HealthReader {
    Patroni,
    Rook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    Zalando,
    CloudNativePG,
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
}
