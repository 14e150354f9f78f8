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
    Data,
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
    /// Its [`Harm`], unless a finding names another. `GuardsSafety` alone implies a restart.
    Restarts,
    LosesWork,
    Strands,
    LosesData,
    /// The workload's acceptance lifts it.
    Acceptable,
    /// As a warning it tells what follows the eviction, so it is not sent while the pod stays.
    PresumesPodGoes,
    /// As a warning it leaves a record, and a policy can make it deny.
    Advisory,
    /// It is left out while the pod is held by more than a delay.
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
        SolePrimary: GuardsSafety | Acceptable; outranks LastReplica | MajorityAtRisk | Downtime,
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
    Data {
        LastCopy: GuardsSafety | LosesData | PresumesPodGoes;
            outranks LastReplica | MajorityAtRisk | OneAtATime | Downtime,
        SiblingCatchingUp: YieldsToDenials | PreventsDowntime | Restarts;
            outranks LastReplica | MajorityAtRisk | OneAtATime,
    }
    MonFailover {
        NoFailoverTarget: Strands,
        FailoverDisabled: Strands,
        PinnedMon: PresumesPodGoes | Strands,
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
        NowhereToGo: PresumesPodGoes | Advisory | Strands,
        BlocksItself: GuardsSafety,
        SurgeInProgress: Handover;
            outranks ReplacementNotReady | BlocksItself | LastReplica | Downtime,
        PlacementUnknown,
        NoOwner: LosesWork,
    }
    Availability {
        LastReplica: YieldsToDenials | PreventsDowntime | Restarts; outranks OneAtATime,
        MajorityAtRisk: YieldsToDenials | PreventsDowntime | PresumesPodGoes | Restarts;
            outranks OneAtATime,
        OneAtATime: YieldsToDenials | PreventsDowntime | Restarts,
        Downtime: PresumesPodGoes | Advisory | Acceptable | Restarts,
        WorkLost: PresumesPodGoes | Advisory | LosesWork,
        ComesBack: PresumesPodGoes | Advisory,
        StorageInUse: YieldsToDenials,
    }
    Termination {
        Stuck: Advisory,
    }
    Teardown {
        VolumesAttached,
        GuardedPods,
        Held,
        LocalData: LosesData,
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
    /// Whether something is down or lost, once a pod or a node has gone in spite of it.
    pub fn means_downtime(self) -> bool {
        self.is(Trait::GuardsSafety)
            || matches!(
                self,
                Self::Downtime | Self::MajorityAtRisk | Self::WorkLost | Self::LocalData
            )
    }

    pub fn harm(self) -> Option<Harm> {
        let harms = [
            (Trait::LosesData, Harm::LostData),
            (Trait::Strands, Harm::Stranded),
            (Trait::LosesWork, Harm::LostWork),
            (Trait::Restarts, Harm::Restart),
            (Trait::GuardsSafety, Harm::Restart),
        ];
        harms.into_iter().find_map(|(sign, harm)| self.is(sign).then_some(harm))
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

/// What it costs if the pod or the node goes. From the mildest to the gravest: down until a pod has
/// started again, a pod that is not run again, a pod that no node can take, the last copy of data.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "camelCase")]
pub enum Harm {
    Restart,
    LostWork,
    Stranded,
    LostData,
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
