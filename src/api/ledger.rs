//! What a group's Lease holds: its reservations and its hand-over.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Handover, Reason};
use crate::model::{Key, Name, Pod};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupId {
    pub namespace: Name,
    /// The profile and its `groupBy` values, or the workload's kind and name.
    pub name: String,
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// An approved eviction that the API server may not have carried out yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub uid: Name,
    pub pod: Name,
    pub caller: Name,
    pub expires: Timestamp,
}

impl Reservation {
    /// The API server ends a request after 34 s. The rest is for clocks that differ.
    pub const LIFE: SignedDuration = SignedDuration::from_secs(60);

    pub fn new(pod: &Pod, caller: &str, now: Timestamp) -> Self {
        Self {
            uid: pod.uid.to_name(),
            pod: pod.key.name.clone(),
            caller: crate::text::clipped(caller, 253).into(),
            expires: now.saturating_add(Self::LIFE).unwrap_or(Timestamp::MAX),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Action {
    Switchover {
        /// Patroni's name for the cluster.
        scope: Name,
        candidate: Name,
    },
    Surge {
        deployment: Name,
    },
}

impl Action {
    pub fn kind(&self) -> Handover {
        match self {
            Self::Switchover { .. } => Handover::Switchover,
            Self::Surge { .. } => Handover::Surge,
        }
    }

    pub fn reason(&self) -> Reason {
        match self {
            Self::Switchover { .. } => Reason::SwitchoverInProgress,
            Self::Surge { .. } => Reason::SurgeInProgress,
        }
    }
}

/// One try at moving a workload off a pod.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub action: Action,
    pub pod: Key,
    pub uid: Name,
    pub node: Name,
    pub caller: Name,
    pub started: Timestamp,
    /// A failed attempt stays while its drain lasts, so that it is not tried again.
    #[serde(default)]
    pub failed: bool,
}

impl Attempt {
    pub const LIMIT: SignedDuration = SignedDuration::from_mins(5);

    pub fn is_running(&self, now: Timestamp) -> bool {
        !self.failed && now.duration_since(self.started) < Self::LIMIT
    }

    fn reservation(&self, now: Timestamp) -> Reservation {
        Reservation {
            uid: self.uid.clone(),
            pod: self.pod.name.clone(),
            caller: self.caller.clone(),
            expires: now.saturating_add(Reservation::LIFE).unwrap_or(Timestamp::MAX),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(default)]
    pub reservations: Vec<Reservation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
}

impl Ledger {
    /// Adds or renews an entry, and drops those that have expired.
    pub fn reserve(&mut self, reservation: Reservation, now: Timestamp) {
        let earlier = self.reservations.iter().find(|held| held.uid == reservation.uid);
        // A renewal from a slow clock must not shorten it.
        let expires =
            earlier.map_or(reservation.expires, |held| held.expires.max(reservation.expires));
        self.reservations.retain(|held| held.uid != reservation.uid && held.expires > now);
        self.reservations.push(Reservation { expires, ..reservation });
    }

    pub fn begin(&mut self, attempt: Attempt, now: Timestamp) {
        self.finish(now);
        self.attempt = Some(attempt);
    }

    /// Ends the attempt. An old primary stays reserved for a while: were it to count as a standby
    /// at once, the drain of the new primary's node would switch straight back to it.
    pub fn finish(&mut self, now: Timestamp) {
        let switched = self.attempt.take().filter(|attempt| {
            attempt.action.kind() == Handover::Switchover && attempt.is_running(now)
        });
        if let Some(attempt) = switched {
            self.reserve(attempt.reservation(now), now);
        }
    }

    pub fn is_idle(&self, now: Timestamp) -> bool {
        self.attempt.is_none() && self.reservations.iter().all(|held| held.expires <= now)
    }

    /// Who holds this pod. A switchover holds its old primary for as long as it runs.
    pub fn holder(&self, pod: &Pod, now: Timestamp) -> Option<&Name> {
        let reserved = self
            .reservations
            .iter()
            .find(|held| held.pod == pod.key.name && pod.uid.is(&held.uid) && held.expires > now);
        let switching = self.attempt.as_ref().filter(|attempt| {
            pod.uid.is(&attempt.uid)
                && attempt.action.kind() == Handover::Switchover
                && attempt.is_running(now)
        });
        reserved.map(|held| &held.caller).or(switching.map(|attempt| &attempt.caller))
    }
}

pub type Ledgers = BTreeMap<GroupId, Ledger>;
