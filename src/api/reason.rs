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
    Availability,
    Termination,
    Teardown,
    Taint,
    Budget,
    /// Findings about drainguard itself.
    #[strum(serialize = "guard")]
    #[serde(rename = "guard")]
    Internal,
}

/// What the engine must know of a reason, beside its rule.
#[derive(Clone, Copy, PartialEq)]
enum Trait {
    GuardsSafety,
    PresumesPodGoes,
    IsAboutPlacement,
    IsHandover,
    IsAdvisory,
}

/// Declares each reason once, with its rule and its traits.
macro_rules! reasons {
    ($($rule:ident { $($reason:ident $(: $($trait:ident)|+)?,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(EnumIter, IntoStaticStr, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub enum Reason {
            $($($reason,)*)*
        }

        impl Reason {
            pub fn rule(self) -> Rule {
                match self {
                    $($(Self::$reason => Rule::$rule,)*)*
                }
            }

            fn traits(self) -> &'static [Trait] {
                match self {
                    $($(Self::$reason => &[$($(Trait::$trait),+)?],)*)*
                }
            }
        }
    };
}

reasons! {
    Primary {
        SolePrimary: GuardsSafety,
        NoReadyStandby: GuardsSafety,
        LastStandby: GuardsSafety,
        SwitchoverInProgress: IsHandover,
        PrimaryNotReady: PresumesPodGoes,
        StandbyUnverified: PresumesPodGoes,
    }
    Quorum {
        QuorumAtRisk: GuardsSafety,
    }
    MonFailover {
        NoFailoverTarget: IsAboutPlacement,
        FailoverDisabled: IsAboutPlacement,
        PinnedMon: IsAboutPlacement | PresumesPodGoes,
    }
    Controller {
        SkippedOwnPod,
        ControllerGoesLast,
        AlreadyMoved,
        ClusterUnguarded: PresumesPodGoes,
    }
    Replacement {
        ReplacementNotReady: GuardsSafety,
        RolloutDeadlocked,
        NowhereToGo: IsAboutPlacement | PresumesPodGoes | IsAdvisory,
        BlocksItself: GuardsSafety,
        SurgeInProgress: IsHandover,
        PlacementUnknown: IsAboutPlacement,
        NoOwner,
    }
    Availability {
        LastReplica,
        MajorityAtRisk: PresumesPodGoes,
        Downtime: PresumesPodGoes | IsAdvisory,
        WorkLost: PresumesPodGoes | IsAdvisory,
        ComesBack: PresumesPodGoes | IsAdvisory,
    }
    Termination {
        Stuck: IsAdvisory,
    }
    Teardown {
        VolumesAttached,
        GuardedPods,
        Held,
        LocalData,
        NodeStillAlive,
        DeadNode,
    }
    Taint {
        EvictsGuardedPods,
    }
    Budget {
        BudgetExhausted,
    }
    Internal {
        Unverified,
        HandoverUnavailable,
        StillMarked,
    }
}

impl Reason {
    /// It stops an outage, so it is what live reads and reservations are for.
    pub fn guards_safety(self) -> bool {
        self.traits().contains(&Trait::GuardsSafety)
    }

    /// As a warning it tells what follows the eviction, so it is left out when the pod stays.
    pub fn presumes_pod_goes(self) -> bool {
        self.traits().contains(&Trait::PresumesPodGoes)
    }

    /// It says whether the pod's successor will find a node.
    pub fn is_about_placement(self) -> bool {
        self.traits().contains(&Trait::IsAboutPlacement)
    }

    /// As a warning it leaves a record, and a policy can make it deny.
    pub fn is_advisory(self) -> bool {
        self.traits().contains(&Trait::IsAdvisory)
    }

    /// Whether something is down or lost, once a pod has gone in spite of it.
    pub fn means_downtime(self) -> bool {
        self.guards_safety()
            || matches!(self, Self::Downtime | Self::MajorityAtRisk | Self::WorkLost)
    }

    pub fn is_handover(self) -> bool {
        self.traits().contains(&Trait::IsHandover)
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
            .ok_or_else(|| format!("{} is not a known rule/Reason", crate::text::quoted(&text)))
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
