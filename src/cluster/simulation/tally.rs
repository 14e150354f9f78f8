//! What happened in a run, counted.

use std::collections::BTreeMap;

/// How an eviction came to be allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pass {
    /// By live reads, and with a reservation.
    Verified,
    /// The rest are for ordinary pods only. This one's verification failed.
    Unverified,
    /// The cache showed replicas to spare, so nothing was read or reserved.
    FromCache,
    /// The pod had waited, or its siblings had been down, for the whole patience.
    AfterPatience,
}

/// Where the copies of some data lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Medium {
    EmptyDir,
    Volume,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    /// An outage of a guarded group.
    GuardedViolation,
    /// An outage of an ordinary workload that no `Pass` accounts for.
    OrdinaryViolation,
    /// An ordinary pod was denied past its patience, or for want of verification.
    OrdinaryPodBlocked,
    /// An outage of an ordinary workload that the design accepts, because of such a pass.
    AcceptedOutage(Pass),
    GuardedEviction,
    OrdinaryEviction(Pass),
    Delay,
    Conflict,
    Swept,
    FailedVerification,
    RefusedByBudget,
    SuccessorAskedFor,
    /// The last copy went, and nobody had said that it may.
    Lost(Medium),
    /// The last copy went by an override.
    GivenUp(Medium),
    /// A copy went, and another stayed.
    CopyRemoved(Medium),
    /// A request for the last copy was denied.
    LastCopyHeld(Medium),
    /// The same, when it had been the last for longer than the patience.
    HeldPastPatience,
    /// The same, while its node was not Ready.
    HeldInBlip,
    Blip,
}

#[derive(Clone, Debug, Default)]
pub struct Tally(BTreeMap<Event, usize>);

impl Tally {
    pub fn note(&mut self, event: Event) {
        *self.0.entry(event).or_default() += 1;
    }

    pub fn has(&self, event: Event) -> bool {
        self.0.contains_key(&event)
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(event, count)| *self.0.entry(*event).or_default() += count);
    }
}
