//! The current snapshot and policy, and how far they can be trusted. Readers take no lock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use strum::IntoEnumIterator;
use tokio::sync::{Notify, Semaphore};

use super::reader::{Change, WATCH_SECONDS};
use crate::engine::{Handover, Policy};
use crate::model::{Kind, Snapshot};

/// Longer than a watch lasts, so a healthy one never gets here.
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("its cache of {kind} is stale")]
pub struct Stale {
    pub kind: Kind,
}

#[derive(Clone, Default)]
pub struct View {
    pub snapshot: Snapshot,
    pub policy: Arc<Policy>,
}

#[derive(Clone, Copy)]
struct Health {
    /// It has been listed whole at least once.
    synced: bool,
    /// No event has been missed since.
    following: bool,
    heard: Instant,
}

pub struct Cache {
    view: ArcSwap<View>,
    /// Held by whoever changes the view. Also: the hand-over actions that RBAC refuses.
    writer: Mutex<Vec<Handover>>,
    health: Mutex<BTreeMap<Kind, Health>>,
    pub policy_changed: Notify,
    /// Each list holds a page in memory, so few run at once.
    pub(super) listing: Semaphore,
}

/// An operator's broken CRD must not stop every drain, and no approval rests on the cached copy of one.
pub(super) fn is_needed(kind: Kind) -> bool {
    !kind.is_optional() || kind == Kind::Policy
}

impl Default for Cache {
    fn default() -> Self {
        let health = Health { synced: false, following: false, heard: Instant::now() };
        Self {
            view: ArcSwap::default(),
            writer: Mutex::default(),
            health: Mutex::new(Kind::iter().map(|kind| (kind, health)).collect()),
            policy_changed: Notify::new(),
            listing: Semaphore::new(2),
        }
    }
}

impl Cache {
    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub(super) fn apply(&self, kind: Kind, changes: impl IntoIterator<Item = Change>) {
        let refused = self.writer.lock();
        let mut view = View::clone(&self.view());
        for change in changes {
            match change {
                Change::Put(object) => view.snapshot.insert(*object),
                Change::Remove(key) => view.snapshot.remove(kind, &key),
                Change::Unreadable(key, cause) => {
                    tracing::warn!(%kind, object = %key, cause, "ignoring an object that cannot be read");
                    view.snapshot.remove(kind, &key);
                }
            }
        }
        if kind == Kind::Policy {
            let mut policy = Policy::of(&view.snapshot);
            policy.handover_without_access =
                policy.handover.iter().copied().filter(|action| refused.contains(action)).collect();
            view.policy = Arc::new(policy);
        }
        self.view.store(Arc::new(view));
        if kind == Kind::Policy {
            self.policy_changed.notify_one();
        }
    }

    pub(super) fn set_refused_handover(&self, refused: Vec<Handover>) {
        if std::mem::replace(&mut *self.writer.lock(), refused.clone()) != refused {
            self.apply(Kind::Policy, []);
        }
    }

    fn update(&self, kind: Kind, change: impl FnOnce(&mut Health)) {
        self.health.lock().get_mut(&kind).map(change);
    }

    pub(super) fn heard(&self, kind: Kind) {
        self.update(kind, |health| health.heard = Instant::now());
    }

    pub(super) fn caught_up(&self, kind: Kind) {
        self.update(kind, |health| {
            *health = Health { synced: true, following: true, heard: Instant::now() }
        });
    }

    pub(super) fn fell_behind(&self, kind: Kind) {
        self.update(kind, |health| {
            (health.following, health.synced) = (false, health.synced || !is_needed(kind))
        });
    }

    /// A kind whose first list has not ended.
    pub fn unsynced(&self) -> Option<Kind> {
        self.health.lock().iter().find(|(_, health)| !health.synced).map(|(kind, _)| *kind)
    }

    /// The time since each kind's last sign of life.
    pub fn ages(&self) -> Vec<(Kind, Duration)> {
        self.health.lock().iter().map(|(kind, health)| (*kind, health.heard.elapsed())).collect()
    }

    /// A kind that may have missed changes.
    pub fn stale(&self) -> Option<Stale> {
        let health = self.health.lock();
        let mut needed = health.iter().filter(|(kind, _)| is_needed(**kind));
        needed
            .find(|(_, health)| !health.following || health.heard.elapsed() > SILENCE)
            .map(|(kind, _)| Stale { kind: *kind })
    }

    /// Nothing has been heard of pods for so long that even their labels are in doubt.
    pub fn pods_are_silent(&self) -> bool {
        self.health.lock().get(&Kind::Pod).is_some_and(|health| health.heard.elapsed() > SILENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kind_that_approvals_rest_on_holds_them_or_the_start_up() {
        for (broken, holds) in [
            (Kind::CephCluster, false),
            (Kind::Record, false),
            (Kind::Policy, true),
            (Kind::Node, true),
        ] {
            let cache = Cache::default();
            Kind::iter().filter(|kind| *kind != broken).for_each(|kind| cache.caught_up(kind));
            assert_eq!(cache.unsynced(), Some(broken));
            cache.fell_behind(broken);
            assert_eq!(
                (cache.unsynced().is_some(), cache.stale().is_some()),
                (holds, holds),
                "{broken}"
            );
        }
    }
}
