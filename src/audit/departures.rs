//! What is to be recorded about an approved eviction, if the pod then really goes. A budget or
//! another webhook may still refuse it, and a budget that the cache shows as spent may allow it.

use std::collections::HashMap;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::update::{RecordKey, RecordUpdate};
use crate::api::{Reason, Reservation};
use crate::model::{Key, Name};
use crate::store::Snapshot;

const CAPACITY: usize = 5_000;

pub struct Departure {
    pub namespace: Name,
    pub uid: Name,
    pub approved: Timestamp,
    pub updates: Vec<(RecordKey, RecordUpdate)>,
    /// Why it counts as downtime, if it does.
    pub downtime: Option<Reason>,
    /// A budget is expected to refuse. If the pod goes, the likelier causes are a rollout, its own
    /// end, or a retry at another replica once a sibling is up.
    pub is_behind_a_budget: bool,
}

#[derive(Default)]
pub struct Departures(Mutex<HashMap<Key, Departure>>);

impl Departures {
    /// Replaces the entry of the pod's earlier eviction, if any. Returns `false` if the map is full.
    pub fn expect(&self, pod: &Key, departure: Departure) -> bool {
        let mut expected = self.0.lock();
        if departure.updates.is_empty() && departure.downtime.is_none() {
            // A repeated eviction of a terminating pod has no UID, and must not remove the entry.
            if expected.get(pod).is_some_and(|earlier| earlier.uid == departure.uid) {
                expected.remove(pod);
            }
        } else if expected.len() < CAPACITY || expected.contains_key(pod) {
            expected.insert(pod.clone(), departure);
        } else {
            return false;
        }
        true
    }

    /// Takes the entries whose pods have gone. If a pod outlasts its request, the eviction was
    /// refused after admission, and its entry is dropped.
    pub fn take_confirmed(
        &self,
        snapshot: &Snapshot,
        now: Timestamp,
        was_evicted_last: impl Fn(&str) -> bool,
    ) -> Vec<Departure> {
        let mut expected = self.0.lock();
        let has_gone = |key: &Key, departure: &mut Departure| {
            snapshot
                .pods
                .get(key)
                .is_none_or(|it| it.is_terminating() || !it.uid.is(&departure.uid))
        };
        let gone = expected.extract_if(has_gone).map(|(_, departure)| departure);
        let gone = gone.filter(|it| !it.is_behind_a_budget || was_evicted_last(&it.uid)).collect();
        expected.retain(|_, it| now.duration_since(it.approved) < Reservation::LIFE);
        gone
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scene::*;

    #[test]
    fn a_departure_counts_only_if_the_pod_goes_in_time() {
        let (departures, key) = (Departures::default(), Key::new("app", "web-0"));
        let expect = |approved: &str, downtime| {
            let (uid, approved) = ("uid-web-0".into(), approved.parse().unwrap());
            let (namespace, updates, is_behind_a_budget) = ("app".into(), vec![], false);
            let departure =
                Departure { namespace, uid, approved, updates, downtime, is_behind_a_budget };
            assert!(departures.expect(&key, departure));
        };
        let confirmed = |has_gone: bool| {
            let mut scene = Scene::new(1).built(|s| s.web(&["n1"]));
            if has_gone {
                scene.patch("web-0", terminating());
            }
            scene.with_world(|world| {
                departures.take_confirmed(world.snapshot, world.now, |_| false).len()
            })
        };
        expect(NOW, Some(Reason::Downtime));
        assert_eq!([confirmed(false), confirmed(true), confirmed(true)], [0, 1, 0]);

        expect("2030-01-01T11:58:00Z", Some(Reason::Downtime));
        assert_eq!([confirmed(false), confirmed(true)], [0, 0], "it was refused");

        expect(NOW, Some(Reason::Downtime));
        expect(NOW, None);
        assert_eq!(confirmed(true), 0, "a later try found another replica up");
    }
}
