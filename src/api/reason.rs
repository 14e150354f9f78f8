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

/// How a reason's findings are treated, beside what its rule's mode says.
#[derive(Clone, Copy, PartialEq)]
pub enum Trait {
    /// It stops an outage, so it is what live reads and reservations are for.
    GuardsSafety,
    /// Something is down or lost once a pod has gone in spite of it. `GuardsSafety` implies this.
    MeansDowntime,
    /// As a warning it tells what follows the eviction, so it is not sent while the pod stays.
    PresumesPodGoes,
    /// As a warning it leaves a record, and a policy can make it deny.
    Advisory,
    /// It is left out while a finding of another rule holds the pod.
    YieldsToDenials,
    /// The pod is held until another replica is up, so its workload will not go down after all.
    PreventsDowntime,
    Handover,
}

/// Declares each reason once: its rule, its traits, and the reasons that it outranks. A finding
/// is left out when one that outranks it says the same better.
macro_rules! reasons {
    ($($rule:ident {
        $($reason:ident $(: $($trait:ident)|+)? $(; outranks $($lesser:ident)|+)?,)*
    })*) => {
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

            pub fn is(self, wanted: Trait) -> bool {
                let traits: &[Trait] = match self {
                    $($(Self::$reason => &[$($(Trait::$trait),+)?],)*)*
                };
                traits.contains(&wanted)
            }

            pub fn outranks(self, other: Self) -> bool {
                let lesser: &[Self] = match self {
                    $($(Self::$reason => &[$($(Self::$lesser),+)?],)*)*
                };
                lesser.contains(&other)
            }
        }
    };
}

reasons! {
    Primary {
        SolePrimary: GuardsSafety; outranks LastReplica | MajorityAtRisk | Downtime,
        NoReadyStandby: GuardsSafety; outranks LastReplica | MajorityAtRisk | Downtime,
        LastStandby: GuardsSafety; outranks LastReplica | MajorityAtRisk | Downtime,
        SwitchoverInProgress: Handover;
            outranks ReplacementNotReady | BlocksItself | LastReplica | Downtime,
        PrimaryNotReady: PresumesPodGoes,
        StandbyUnverified: PresumesPodGoes,
    }
    Quorum {
        QuorumAtRisk: GuardsSafety; outranks LastReplica | MajorityAtRisk | Downtime,
    }
    MonFailover {
        NoFailoverTarget,
        FailoverDisabled,
        PinnedMon: PresumesPodGoes,
    }
    Controller {
        SkippedOwnPod,
        ControllerGoesLast,
        AlreadyMoved,
        ClusterUnguarded: PresumesPodGoes,
    }
    Replacement {
        ReplacementNotReady: GuardsSafety | PreventsDowntime;
            outranks BlocksItself | LastReplica | MajorityAtRisk,
        RolloutDeadlocked,
        NowhereToGo: PresumesPodGoes | Advisory,
        BlocksItself: GuardsSafety,
        SurgeInProgress: Handover;
            outranks ReplacementNotReady | BlocksItself | LastReplica | Downtime,
        PlacementUnknown,
        NoOwner,
    }
    Availability {
        LastReplica: YieldsToDenials | PreventsDowntime,
        MajorityAtRisk: YieldsToDenials | PreventsDowntime | PresumesPodGoes | MeansDowntime,
        Downtime: PresumesPodGoes | Advisory | MeansDowntime,
        WorkLost: PresumesPodGoes | Advisory | MeansDowntime,
        ComesBack: PresumesPodGoes | Advisory,
    }
    Termination {
        Stuck: Advisory,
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
    pub fn means_downtime(self) -> bool {
        self.is(Trait::GuardsSafety) || self.is(Trait::MeansDowntime)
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
