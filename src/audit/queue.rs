//! A bounded queue of changes to records. Changes to one record merge while they wait, and wait
//! longer each time, so a drain that retries for a day costs some fifty writes.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::update::{RecordKey, RecordUpdate};
use crate::api::{Effect, Outcome};
use crate::model::{Key, Name};
use crate::rules::Settles;

const CAPACITY: usize = 5_000;
/// Advisory records may fill half of the queue. The other half is kept for denials.
const ADVISORY_CAPACITY: usize = CAPACITY / 2;
const FIRST_WAIT: Duration = Duration::from_secs(2);
/// How long a write about a node that is not draining waits, as the cache may lack its cordon.
pub const CORDON_LAG: Duration = Duration::from_secs(2);
/// Half the life of an Event, so that a drain that still waits always has one.
pub const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);
const BETWEEN_EVENTS: Duration = Duration::from_secs(5 * 60);

struct Slot {
    /// In order. Requests merge into the last; each step of a hand-over stays apart.
    updates: Vec<RecordUpdate>,
    close: Option<(Outcome, Timestamp)>,
    due: Instant,
    wait: Duration,
    announced: Option<Instant>,
    effect: Option<Effect>,
}

impl Slot {
    fn new() -> Self {
        Self {
            updates: Vec::new(),
            close: None,
            due: Instant::now(),
            wait: FIRST_WAIT,
            announced: None,
            effect: None,
        }
    }

    fn is_dirty(&self) -> bool {
        !self.updates.is_empty() || self.close.is_some()
    }

    fn add(&mut self, update: RecordUpdate) {
        self.close = None;
        if update.urgent {
            self.due = Instant::now();
        } else if !update.draining && self.updates.is_empty() {
            self.due = self.due.max(Instant::now() + CORDON_LAG);
        }
        match self.updates.last_mut() {
            Some(last) if !last.urgent && !update.urgent => last.absorb(update),
            _ => self.updates.push(update),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Pushed {
    New,
    Merged,
    Full,
}

/// A write that is due.
pub struct Write {
    pub key: Arc<RecordKey>,
    pub updates: Vec<RecordUpdate>,
    pub close: Option<(Outcome, Timestamp)>,
    /// The updates to announce as Events.
    pub events: Vec<RecordUpdate>,
}

/// An object whose request was allowed, and the reasons that this settles.
pub type Passed = (Key, Name, Settles);

#[derive(Default)]
pub struct Queue {
    slots: Mutex<HashMap<Arc<RecordKey>, Slot>>,
    passed: Mutex<Vec<Passed>>,
    /// The reasons of each pod's last denial.
    denied: Mutex<HashMap<Key, Vec<RecordKey>>>,
}

impl Queue {
    pub fn push(&self, key: RecordKey, update: RecordUpdate) -> Pushed {
        let mut slots = self.slots.lock();
        let room = if update.effect.is_advice() { ADVISORY_CAPACITY } else { CAPACITY };
        if let Some(slot) = slots.get_mut(&key) {
            // Write a changed effect at once, such as a denial that has become an override.
            if slot.effect.replace(update.effect) != Some(update.effect) {
                (slot.due, slot.announced) = (Instant::now(), None);
            }
            slot.add(update);
            Pushed::Merged
        } else if slots.len() < room {
            let mut slot = Slot { effect: Some(update.effect), ..Slot::new() };
            slot.add(update);
            slots.insert(Arc::new(key), slot);
            Pushed::New
        } else {
            Pushed::Full
        }
    }

    pub fn passed(&self, object: &Key, uid: &Name, settles: Settles) {
        let mut passed = self.passed.lock();
        if passed.len() < CAPACITY {
            passed.push((object.clone(), uid.clone(), settles));
        }
    }

    pub fn denied(&self, pod: &Key, keys: Vec<RecordKey>) {
        let mut denied = self.denied.lock();
        if denied.len() < CAPACITY {
            denied.insert(pod.clone(), keys);
        }
    }

    pub fn take_denied(&self) -> HashMap<Key, Vec<RecordKey>> {
        std::mem::take(&mut self.denied.lock())
    }

    pub fn take_passed(&self) -> Vec<Passed> {
        std::mem::take(&mut self.passed.lock())
    }

    pub fn close(&self, key: RecordKey, outcome: Outcome) {
        let mut slots = self.slots.lock();
        let slot = match slots.entry(Arc::new(key)) {
            Entry::Occupied(slot) => slot.into_mut(),
            Entry::Vacant(slot) => slot.insert(Slot::new()),
        };
        if slot.close.is_none() || outcome == Outcome::Allowed {
            slot.close = Some((outcome, Timestamp::now()));
        }
        (slot.due, slot.wait) = (slot.due.min(Instant::now()), FIRST_WAIT);
    }

    /// The records that this replica has lately written or is about to.
    pub fn keys(&self, only_dirty: bool) -> Vec<Arc<RecordKey>> {
        let slots = self.slots.lock();
        slots
            .iter()
            .filter(|(_, slot)| !only_dirty || !slot.updates.is_empty())
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Up to `limit` writes that are due by `until`: denials first, and then the longest overdue.
    pub fn take(&self, until: Instant, limit: usize) -> Vec<Write> {
        let (now, mut slots) = (Instant::now(), self.slots.lock());
        let crowded = slots.len() > ADVISORY_CAPACITY / 2;
        slots.retain(|_, slot| slot.is_dirty() || (!crowded && now < slot.due + LONGEST_WAIT));
        let mut due: Vec<_> =
            slots.iter_mut().filter(|(_, slot)| slot.is_dirty() && slot.due <= until).collect();
        if due.len() > limit {
            due.select_nth_unstable_by_key(limit, |(_, slot)| {
                (slot.effect.is_some_and(Effect::is_advice), slot.due)
            });
            due.truncate(limit);
        }
        let write = |(key, slot): (&Arc<RecordKey>, &mut Slot)| {
            let updates = std::mem::take(&mut slot.updates);
            let announce =
                !updates.is_empty() && slot.announced.is_none_or(|at| now >= at + BETWEEN_EVENTS);
            if announce {
                slot.announced = Some(now);
            }
            (slot.due, slot.wait) = (now + slot.wait, LONGEST_WAIT.min(slot.wait * 2));
            let events =
                updates.iter().filter(|update| announce || update.urgent).cloned().collect();
            Write { key: key.clone(), updates, close: slot.close.take(), events }
        };
        due.into_iter().map(write).collect()
    }

    /// Puts back a write that failed, ahead of what has come since.
    pub fn retry(&self, write: Write) {
        let mut slots = self.slots.lock();
        let slot = slots.entry(write.key).or_insert_with(Slot::new);
        let (later, close) =
            (std::mem::replace(&mut slot.updates, write.updates), slot.close.or(write.close));
        later.into_iter().for_each(|update| slot.add(update));
        (slot.close, slot.due) = (close, Instant::now() + FIRST_WAIT);
        if !write.events.is_empty() {
            slot.announced = None;
        }
    }
}
