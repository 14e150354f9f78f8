//! The simulated API server: what it has held and when, its Leases, and the run's dice.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use super::tally::{Event, Tally};
use crate::api::GroupId;
use crate::cluster::View;
use crate::cluster::leases::Stored;
use crate::policy::Policy;
use crate::store::Snapshot;

pub struct State<T> {
    /// What is really so, which drainguard never sees.
    pub truth: T,
    random: fastrand::Rng,
    policy: Arc<Policy>,
    /// What the API server has held, and since when.
    history: Vec<(Instant, Snapshot)>,
    pub leases: BTreeMap<GroupId, Stored>,
    pub versions: u64,
    pub tally: Tally,
}

#[derive(Clone)]
pub struct Sim<T> {
    state: Arc<Mutex<State<T>>>,
    pub began: Instant,
    pub keeps_ledgers: bool,
}

impl<T> State<T> {
    pub fn began(&self) -> Instant {
        self.history[0].0
    }

    pub fn publish(&mut self, change: impl FnOnce(&mut Snapshot)) {
        let mut snapshot = self.history.last().unwrap().1.clone();
        change(&mut snapshot);
        self.history.push((Instant::now(), snapshot));
    }
}

impl<T> Sim<T> {
    pub fn start(
        truth: T,
        random: fastrand::Rng,
        snapshot: Snapshot,
        policy: Policy,
        keeps_ledgers: bool,
    ) -> Self {
        let began = Instant::now();
        let state = State {
            truth,
            random,
            policy: Arc::new(policy),
            history: vec![(began, snapshot)],
            leases: BTreeMap::new(),
            versions: 0,
            tally: Tally::default(),
        };
        Self { state: Arc::new(Mutex::new(state)), began, keeps_ledgers }
    }

    pub fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock()
    }

    pub fn below(&self, bound: usize) -> usize {
        self.lock().random.usize(..bound)
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn millis(&self, bound: usize) -> Duration {
        Duration::from_millis(self.below(bound) as u64)
    }

    pub fn note(&self, event: Event) {
        self.lock().tally.note(event);
    }

    pub fn tally(&self) -> Tally {
        self.lock().tally.clone()
    }

    /// The cluster as it was `lag` ago.
    pub fn view(&self, lag: Duration) -> View {
        let state = self.lock();
        let (_, snapshot) = state
            .history
            .iter()
            .rfind(|(at, _)| *at + lag <= Instant::now())
            .unwrap_or(&state.history[0]);
        View { snapshot: snapshot.clone(), policy: state.policy.clone() }
    }
}
