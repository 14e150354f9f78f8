//! The rules, and the reasons that each can give. Their names are a public contract.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, EnumString, IntoStaticStr};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    Primary,
    Quorum,
    MonFailover,
    #[strum(serialize = "self")]
    #[serde(rename = "self")]
    Controller,
    Replacement,
    Teardown,
    Taint,
    Budget,
    Guard,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    EnumIter,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[serde(into = "String", try_from = "String")]
pub enum Reason {
    SolePrimary,
    NoReadyStandby,
    LastStandby,
    SwitchoverInProgress,
    PrimaryNotReady,
    QuorumAtRisk,
    NoFailoverTarget,
    FailoverDisabled,
    PinnedMon,
    SkippedOwnPod,
    ControllerGoesLast,
    AlreadyMoved,
    ClusterUnguarded,
    ReplacementNotReady,
    RolloutDeadlocked,
    NowhereToGo,
    SurgeInProgress,
    PlacementUnknown,
    NoOwner,
    VolumesAttached,
    GuardedPods,
    Held,
    NodeStillAlive,
    DeadNode,
    EvictsGuardedPods,
    BudgetExhausted,
    Unverified,
    HandoverUnavailable,
    StillMarked,
}

impl Reason {
    pub fn rule(self) -> Rule {
        use Reason::*;
        match self {
            SolePrimary | NoReadyStandby | LastStandby | SwitchoverInProgress | PrimaryNotReady => {
                Rule::Primary
            }
            QuorumAtRisk => Rule::Quorum,
            NoFailoverTarget | FailoverDisabled | PinnedMon => Rule::MonFailover,
            SkippedOwnPod | ControllerGoesLast | AlreadyMoved | ClusterUnguarded => {
                Rule::Controller
            }
            ReplacementNotReady | RolloutDeadlocked | NowhereToGo | SurgeInProgress
            | PlacementUnknown | NoOwner => Rule::Replacement,
            VolumesAttached | GuardedPods | Held | NodeStillAlive | DeadNode => Rule::Teardown,
            EvictsGuardedPods => Rule::Taint,
            BudgetExhausted => Rule::Budget,
            Unverified | HandoverUnavailable | StillMarked => Rule::Guard,
        }
    }

    pub fn is_handover(self) -> bool {
        matches!(self, Self::SwitchoverInProgress | Self::SurgeInProgress)
    }

    /// The name without the rule, such as `SolePrimary`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// `rule/Reason`.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.rule(), self.name())
    }
}

impl From<Reason> for String {
    fn from(reason: Reason) -> Self {
        reason.to_string()
    }
}

impl TryFrom<String> for Reason {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        <Self as strum::IntoEnumIterator>::iter()
            .find(|reason| text.ends_with(reason.name()) && reason.to_string() == text)
            .ok_or_else(|| format!("{} is not a known rule/Reason", super::text::quoted(&text)))
    }
}

/// Whether a denial clears by itself (wait), or someone must act (action).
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
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outlook {
    Wait,
    Action,
}
