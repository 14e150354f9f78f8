//! A profile as it is written, in a DrainPolicy or in the catalogue.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Rule;
use crate::model::SelectorSpec;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.rule) || has(self.rules)", "message": "a profile needs rule or rules"},
    {
        "rule": "has(self.selector) || has(self.images) || has(self.ports) || has(self.allPorts) || has(self.ownerKind)",
        "message": "a profile needs a selector, images, ports or an ownerKind",
    },
]))]
pub struct ProfileSpec {
    #[schemars(length(min = 1, max = 63), regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub name: String,
    /// Short for rules with one entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<ProfileRule>,
    /// All of them judge each member.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 3))]
    pub rules: Vec<ProfileRule>,
    /// The members' labels. A member meets all of selector, images, ports, allPorts and
    /// ownerKind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<SelectorSpec>,
    /// A member runs one of these images, each named by the last element of its path.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub images: Vec<String>,
    /// A member declares one of these container ports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<i32>", length(max = 32), inner(range(min = 1, max = 65535)))]
    pub ports: Vec<u16>,
    /// A member declares all of these container ports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<i32>", length(max = 32), inner(range(min = 1, max = 65535)))]
    pub all_ports: Vec<u16>,
    /// A member, or its workload, has an owner of this kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub owner_kind: Option<String>,
    /// Pods of a namespace that agree on these labels form one group.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group_by: Vec<String>,
    /// Groups the members by their workloads and names, for a system that is deployed by hand.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub group_by_name: bool,
    /// With groupByName, the replicas of a Deployment are members too, and not proxies.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interchangeable: bool,
    /// The member that serves. The primary rule needs it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub primary: Option<SelectorSpec>,
    /// The members that could take over. Without it, all but the primary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standby: Option<SelectorSpec>,
    /// The members that count towards a quorum. Without it all, or none if oneAtATime is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voters: Option<SelectorSpec>,
    /// The members that hold data, of which only one may be away. Each matches any of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub one_at_a_time: Vec<SelectorSpec>,
    /// Says that the members hold data, which is lost if it lies in an emptyDir. Those under
    /// oneAtATime always do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<DataSpec>,
    /// Where no wait could help, the quorum rule warns of downtime and does not deny.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accept_downtime: bool,
    /// The labels that a member must have to count as up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub up_when: Option<SelectorSpec>,
    /// What a person must do for a member that has lacked those labels for a minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// How long a member must have been Ready to count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 3600))]
    pub settle_seconds: Option<u32>,
    /// The operator's own object, in the members' namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceSpec>,
    /// Reads health beyond the Ready condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<HealthReader>,
    /// Match only pods with a Patroni status, where labels alone would catch strangers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_status: bool,
    /// The label that holds Patroni's scope. Without it, the last of groupBy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope_label: Option<String>,
    /// The operator whose objects are read, and whose budgets and commands a message names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<OperatorName>,
    /// What messages call a group, such as "Postgres cluster".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub noun: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DataSpec {
    /// The labels of the members that hold it. Without it, all do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub members: Option<SelectorSpec>,
    /// A member that holds it declares this container port.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 65535))]
    pub port: Option<u16>,
    /// Each piece lies on only some of the members, so they wait for each other as those of a
    /// StatefulSet with claims do.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sharded: bool,
    /// A sole primary's data is only a cache, so its loss counts as a restart.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cache: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceSpec {
    /// Such as example.com/v1.
    #[schemars(length(max = 253))]
    pub api_version: String,
    #[schemars(length(max = 63))]
    pub kind: String,
    /// Without it, the kind in lower case with an s.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub plural: Option<String>,
    /// The members' label that holds its name. Without it, their owner of this kind, or else the
    /// first of groupBy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_label: Option<String>,
    /// A JSONPath to the intended size. Several matches add up, and a list counts its items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub size: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub health: Option<ResourceHealth>,
    /// A JSONPath to the names of the pods that do not count, even while they are Ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub members_down: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ResourceHealth {
    /// A JSONPath. An object with nothing there counts as healthy.
    #[schemars(length(max = 256))]
    pub path: String,
    /// Every value at the path must be one of these.
    #[schemars(length(min = 1, max = 32))]
    pub healthy: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProfileRule {
    Primary,
    Quorum,
    Replacement,
}

impl ProfileSpec {
    /// `rule` and `rules` together.
    pub fn all_rules(&self) -> Vec<Rule> {
        let known = [
            (ProfileRule::Primary, Rule::Primary),
            (ProfileRule::Quorum, Rule::Quorum),
            (ProfileRule::Replacement, Rule::Replacement),
        ];
        let is_named = |rule| self.rule == Some(rule) || self.rules.contains(&rule);
        known.into_iter().filter(|(named, _)| is_named(*named)).map(|(_, rule)| rule).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum HealthReader {
    Patroni,
    Rook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OperatorName {
    Zalando,
    CloudNativePG,
    Crunchy,
    Bitnami,
    #[serde(rename = "ECK")]
    Eck,
    #[serde(rename = "MariaDB")]
    MariaDb,
    #[serde(rename = "MOCO")]
    Moco,
    #[serde(rename = "MongoDB")]
    MongoDb,
    OpsTree,
    Strimzi,
}
