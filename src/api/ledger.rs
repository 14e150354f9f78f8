//! What a group's Lease holds: its reservations, its hand-over and the size that was seen.

use std::collections::BTreeMap;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Handover, Reason};
use crate::model::{Key, Name, Node, Pod};

const ATTEMPT: &str = "attempt";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupId {
    pub namespace: Name,
    /// The profile and its `groupBy` values, or the workload's kind and name.
    pub name: String,
}

impl GroupId {
    /// The deletions of Nodes share one ledger, as any two nodes may share a volume.
    pub fn nodes() -> Self {
        Self { namespace: Name::default(), name: "nodes".into() }
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// An approved eviction, or deletion of a Node, that the API server may not have carried out yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub uid: Name,
    /// Or the Node.
    pub pod: Name,
    pub caller: Name,
    pub expires: Timestamp,
    /// How many members ran, if the ledger is to remember that.
    #[serde(skip)]
    pub members: Option<usize>,
}

impl Reservation {
    /// The API server ends a request after 34 s. The rest is for clocks that differ.
    pub const LIFE: SignedDuration = SignedDuration::from_secs(60);
    /// How far another replica's clock may be ahead.
    pub const SKEW: SignedDuration = SignedDuration::from_secs(26);

    pub fn new(pod: &Pod, caller: &str, now: Timestamp) -> Self {
        Self::of(pod.uid.to_name(), &pod.key.name, caller, now)
    }

    pub fn of_node(node: &Node, caller: &str, now: Timestamp) -> Self {
        Self::of(node.uid.clone(), node.name(), caller, now)
    }

    fn of(uid: Name, name: &Name, caller: &str, now: Timestamp) -> Self {
        Self {
            uid,
            pod: name.clone(),
            members: None,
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
    /// Of the pod's Deployment when it began. A later one without the restart means that the
    /// Deployment's owner has undone it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<u32>,
}

impl Attempt {
    pub const LIMIT: SignedDuration = SignedDuration::from_mins(5);

    pub fn is_running(&self, now: Timestamp) -> bool {
        !self.failed && now.duration_since(self.started) < Self::LIMIT
    }

    fn reservation(&self, now: Timestamp) -> Reservation {
        Reservation::of(self.uid.clone(), &self.pod.name, &self.caller, now)
    }
}

/// The most members that were seen to run, so that a group does not shrink with each eviction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeenSize {
    pub members: usize,
    /// When the group was last seen with a member that was down or on a draining node.
    pub unsettled: Timestamp,
}

impl SeenSize {
    const KEPT_FOR: SignedDuration = SignedDuration::from_mins(30);
    /// So that a long drain does not write the Lease at every look.
    const RENEWED_EVERY: SignedDuration = SignedDuration::from_mins(2);

    /// `None` once all the members that exist have been up for long enough, with no drain.
    pub fn reviewed(self, is_settled: bool, now: Timestamp) -> Option<Self> {
        let age = now.duration_since(self.unsettled).abs();
        match is_settled {
            true => (age < Self::KEPT_FOR + Self::RENEWED_EVERY).then_some(self),
            false if age < Self::RENEWED_EVERY => Some(self),
            false => Some(Self { unsettled: now, ..self }),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(default)]
    pub reservations: Vec<Reservation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<SeenSize>,
    /// What a later release stored, such as an `attempt` with a new action. It is written back.
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

impl Ledger {
    /// Sets aside what this release does not know, so that the reservations beside it hold.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let mut fields: Map<String, Value> = serde_json::from_str(json)?;
        let attempt = fields.remove(ATTEMPT);
        let mut ledger = Self::deserialize(Value::Object(fields))?;
        if let Some(attempt) = attempt {
            match Option::deserialize(&attempt) {
                Ok(known) => ledger.attempt = known,
                Err(_) => drop(ledger.unknown.insert(ATTEMPT.into(), attempt)),
            }
        }
        Ok(ledger)
    }

    /// A time that no sound clock could have given counts from when the ledger was `written`.
    pub fn correct_times(&mut self, written: Timestamp, now: Timestamp) {
        let is_beyond = |time: Timestamp, life| time.duration_since(now) > life + Reservation::SKEW;
        for held in &mut self.reservations {
            if is_beyond(held.expires, Reservation::LIFE) {
                held.expires = written.saturating_add(Reservation::LIFE).unwrap_or(now);
            }
        }
        let attempt = self.attempt.as_mut();
        if let Some(attempt) = attempt.filter(|it| is_beyond(it.started, SignedDuration::ZERO)) {
            attempt.started = written;
        }
    }

    /// The UID of the pod of a later release's hand-over, while it may be running.
    fn unknown_attempt(&self, now: Timestamp) -> Option<&str> {
        let attempt = self.unknown.get(ATTEMPT).filter(|attempt| attempt["failed"] != true)?;
        let age = now.duration_since(attempt["started"].as_str()?.parse().ok()?);
        (-Reservation::SKEW..Attempt::LIMIT)
            .contains(&age)
            .then(|| attempt["uid"].as_str().unwrap_or_default())
    }

    /// Adds or renews an entry, and drops those that have expired.
    pub fn reserve(&mut self, reservation: Reservation, now: Timestamp) {
        if let Some(members) = reservation.members {
            let members = members.max(self.size.map_or(0, |size| size.members));
            self.size = Some(SeenSize { members, unsettled: now });
        }
        let earlier = self.reservations.iter().find(|held| held.uid == reservation.uid);
        // A renewal from a slow clock must not shorten it.
        let expires =
            earlier.map_or(reservation.expires, |held| held.expires.max(reservation.expires));
        self.reservations.retain(|held| held.uid != reservation.uid && held.expires > now);
        self.reservations.push(Reservation { expires, members: None, ..reservation });
    }

    /// Does nothing while a later release's hand-over runs. The caller's next try asks again.
    pub fn begin(&mut self, attempt: Attempt, now: Timestamp) {
        if self.unknown_attempt(now).is_some() {
            return;
        }
        self.unknown.remove(ATTEMPT);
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

    pub fn has_attempt(&self, now: Timestamp) -> bool {
        self.attempt.is_some() || self.unknown_attempt(now).is_some()
    }

    pub fn is_idle(&self, now: Timestamp) -> bool {
        !self.has_attempt(now)
            && self.size.is_none()
            && self.reservations.iter().all(|held| held.expires <= now)
    }

    pub fn reserves_node(&self, node: &Node, now: Timestamp) -> bool {
        let mut reservations = self.reservations.iter();
        reservations
            .any(|held| held.pod == *node.name() && held.uid == node.uid && held.expires > now)
    }

    /// Who holds this pod. A switchover holds its old primary for as long as it runs.
    pub fn holder(&self, pod: &Pod, now: Timestamp) -> Option<&Name> {
        static LATER: Name = Name::new_static("a hand-over of a later release");
        let reserved = self
            .reservations
            .iter()
            .find(|held| held.pod == pod.key.name && pod.uid.is(&held.uid) && held.expires > now);
        let switching = self.attempt.as_ref().filter(|attempt| {
            pod.uid.is(&attempt.uid)
                && attempt.action.kind() == Handover::Switchover
                && attempt.is_running(now)
        });
        let known = reserved.map(|held| &held.caller).or(switching.map(|attempt| &attempt.caller));
        let unknown = || self.unknown_attempt(now).filter(|uid| pod.uid.is(uid));
        known.or_else(|| unknown().map(|_| &LATER))
    }
}

pub type Ledgers = BTreeMap<GroupId, Ledger>;
