//! What a drain does to one pod.

use std::cmp::Reverse;

use serde::Serialize;

use super::Consequence;
use crate::api::Finding;
use crate::groups::World;
use crate::model::{Key, Name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Goes,
    /// Held at first, by something that clears by itself.
    GoesLater,
    /// Denied until a hand-over has moved its work.
    HandedOver,
    Skipped,
    Blocked,
    /// A DaemonSet or mirror pod, which no drain evicts.
    Stays,
}

/// How a drain ends, from the best to the worst. Users know it as `check`'s verdict.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Forecast {
    #[default]
    Safe,
    Waits,
    Downtime,
    Blocked,
}

#[derive(Clone, Debug)]
pub struct PodPlan {
    pub pod: Key,
    pub fate: Fate,
    /// What it had to wait for, and then what its last try was told.
    pub findings: Vec<Finding>,
    /// It waits for more than the pods that this drain has itself moved.
    pub is_held: bool,
    /// A node that could take its successor. The scheduler may well choose another.
    pub room_on: Option<Name>,
}

impl PodPlan {
    /// To sort by, so that the worst come first.
    pub fn rank(&self, world: World) -> impl Ord + use<> {
        (Reverse(self.forecast()), Consequence::worst(world, &self.pod, &self.findings))
    }

    pub fn forecast(&self) -> Forecast {
        match self.fate {
            Fate::Blocked => Forecast::Blocked,
            _ if self.findings.iter().any(Finding::means_downtime) => Forecast::Downtime,
            Fate::GoesLater | Fate::HandedOver => Forecast::Waits,
            Fate::Goes | Fate::Skipped | Fate::Stays => Forecast::Safe,
        }
    }
}
