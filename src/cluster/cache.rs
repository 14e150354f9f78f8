//! The current snapshot and policy, and how far they can be trusted. Readers take no lock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use super::reader::{Change, WATCH_SECONDS};
use crate::api::{Handover, Mode};
use crate::groups::{GroupReads, World};
use crate::model::{Pod, Uid};
use crate::operators;
use crate::policy::Policy;
use crate::store::{Kind, Snapshot};

/// Longer than a watch lasts, so a healthy one never gets here.
const SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// The audit asks about them four times a second.
const EVICTIONS_KEPT: usize = 1_000;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("its cache of {kind} is stale")]
pub struct Stale {
    pub kind: Kind,
}

#[derive(Clone)]
pub struct View {
    pub snapshot: Snapshot,
    pub policy: Arc<Policy>,
}

impl View {
    pub fn world(&self, now: jiff::Timestamp) -> World<'_> {
        operators::world(&self.snapshot, &self.policy, now)
    }
}

/// The kinds that may have missed changes.
#[derive(Clone, Debug, Default)]
pub struct Staleness(Vec<Kind>);

impl Staleness {
    /// Also one that most decisions can do without.
    pub fn any(&self) -> Option<Stale> {
        self.0.iter().find(|kind| **kind != Kind::RECORD).map(|kind| Stale { kind: *kind })
    }

    /// A stale kind that a decision rests on. An operator's broken CRD holds only its own groups.
    pub fn of(&self, reads: &[GroupReads]) -> Option<Stale> {
        let is_read =
            |kind: Kind| reads.iter().flat_map(|it| &it.queries).any(|it| it.kind == kind);
        let kind = self.0.iter().find(|kind| !kind.is_optional || is_read(**kind))?;
        Some(Stale { kind: *kind })
    }
}

#[derive(Clone, Copy)]
struct Health {
    /// The start need not wait for it any longer.
    synced: bool,
    /// No event has been missed since it was listed.
    following: bool,
    forbidden: bool,
    heard: Instant,
}

impl Health {
    fn new(synced: bool) -> Self {
        Self { synced, following: false, forbidden: false, heard: Instant::now() }
    }
}

pub struct Cache {
    view: ArcSwap<View>,
    /// The mode for as long as there is no DrainPolicy.
    pub default_mode: Mode,
    /// Held by whoever changes the view. It keeps the hand-over actions that RBAC refuses.
    writer: Mutex<Vec<Handover>>,
    health: Mutex<BTreeMap<Kind, Health>>,
    /// The pods that were lately evicted with no sibling Ready. A later view no longer shows that.
    evicted_last: Mutex<VecDeque<Uid>>,
    pub policy_changed: Notify,
    pub(super) kinds_changed: Notify,
    /// Each list holds a page in memory, so few run at once.
    pub(super) listing: Semaphore,
}

impl Default for Cache {
    fn default() -> Self {
        Self::new(Mode::default())
    }
}

impl Cache {
    pub fn new(default_mode: Mode) -> Self {
        let snapshot = Snapshot::default();
        let view = View {
            policy: Arc::new(Policy::of_or(&snapshot, operators::catalog(), default_mode)),
            snapshot,
        };
        let health = view.policy.kinds().into_iter().map(|kind| (kind, Health::new(false)));
        Self {
            health: Mutex::new(health.collect()),
            view: ArcSwap::from_pointee(view),
            default_mode,
            writer: Mutex::default(),
            evicted_last: Mutex::default(),
            policy_changed: Notify::new(),
            kinds_changed: Notify::new(),
            listing: Semaphore::new(2),
        }
    }

    pub fn view(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub(super) fn apply(&self, kind: Kind, changes: impl IntoIterator<Item = Change>) {
        let refused = self.writer.lock();
        let mut view = View::clone(&self.view());
        for change in changes {
            match change {
                Change::Put(object) => {
                    if let Some(pod) = object.as_pod().filter(|pod| pod.is_evicted) {
                        self.note_eviction(&view.snapshot, pod);
                    }
                    view.snapshot.insert(object);
                }
                Change::Remove(key) => view.snapshot.remove(kind, &key),
                Change::Unreadable(key, cause) => {
                    tracing::warn!(%kind, object = %key, cause, "ignoring an object that cannot be read");
                    view.snapshot.remove(kind, &key);
                }
            }
        }
        if kind == Kind::POLICY {
            let mut policy = Policy::of_or(&view.snapshot, operators::catalog(), self.default_mode);
            policy.handover_without_access =
                policy.handover.iter().copied().filter(|action| refused.contains(action)).collect();
            self.set_kinds(&policy.kinds(), &mut view.snapshot);
            view.policy = Arc::new(policy);
        }
        self.view.store(Arc::new(view));
        if kind == Kind::POLICY {
            self.policy_changed.notify_one();
            self.kinds_changed.notify_one();
        }
    }

    fn note_eviction(&self, snapshot: &Snapshot, pod: &Pod) {
        let owner = snapshot.top_owner(pod).filter(|_| pod.is_replica());
        let has_ready_sibling = owner.is_some_and(|owner| {
            snapshot.replicas_under(&pod.key.namespace, &owner, true).any(|it| it.uid != pod.uid)
        });
        // Later changes to the pod still carry the condition, but come after its successor's.
        let is_news = snapshot.pods.get(&pod.key).is_some_and(|before| !before.is_evicted);
        if is_news && !has_ready_sibling {
            let mut evicted = self.evicted_last.lock();
            evicted.push_front(pod.uid.clone());
            evicted.truncate(EVICTIONS_KEPT);
        }
    }

    /// Whether the pod has lately left by an eviction, as the last of its workload that was Ready.
    pub fn was_evicted_last(&self, uid: &str) -> bool {
        self.evicted_last.lock().contains(&uid.into())
    }

    /// A policy's profiles can add and remove kinds.
    fn set_kinds(&self, kinds: &[Kind], snapshot: &mut Snapshot) {
        let mut health = self.health.lock();
        for (kind, _) in health.extract_if(.., |kind, _| !kinds.contains(kind)) {
            snapshot.forget(kind);
        }
        // A replica that is ready stays so.
        let has_started = health.get(&Kind::POLICY).is_some_and(|policy| policy.synced);
        for kind in kinds {
            health.entry(*kind).or_insert_with(|| Health::new(has_started));
        }
    }

    pub(super) fn set_refused_handover(&self, refused: Vec<Handover>) {
        if std::mem::replace(&mut *self.writer.lock(), refused.clone()) != refused {
            self.apply(Kind::POLICY, []);
        }
    }

    fn update(&self, kind: Kind, change: impl FnOnce(&mut Health)) {
        self.health.lock().get_mut(&kind).map(change);
    }

    pub(super) fn heard(&self, kind: Kind) {
        self.update(kind, |health| health.heard = Instant::now());
    }

    pub(super) fn caught_up(&self, kind: Kind) {
        self.update(kind, |health| *health = Health { following: true, ..Health::new(true) });
    }

    pub(super) fn set_forbidden(&self, kind: Kind) {
        self.update(kind, |health| {
            *health = Health { following: true, forbidden: true, ..Health::new(true) }
        });
    }

    /// The resources that exist, but that RBAC does not let drainguard read.
    pub fn forbidden(&self) -> Vec<Kind> {
        let health = self.health.lock();
        health.iter().filter(|(_, health)| health.forbidden).map(|(kind, _)| *kind).collect()
    }

    pub(super) fn fell_behind(&self, kind: Kind) {
        self.update(kind, |health| {
            (health.following, health.synced) = (false, health.synced || kind.is_optional)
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

    pub fn staleness(&self) -> Staleness {
        let (health, now) = (self.health.lock(), Instant::now());
        let stale = health.iter().filter(|(_, it)| !it.following || now - it.heard > SILENCE);
        Staleness(stale.map(|(kind, _)| *kind).collect())
    }

    /// A stale kind that every decision rests on.
    pub fn stale(&self) -> Option<Stale> {
        self.staleness().of(&[])
    }

    /// Nothing has been heard of pods for so long that even their labels may have changed.
    pub fn pods_are_silent(&self) -> bool {
        self.health.lock().get(&Kind::POD).is_some_and(|health| health.heard.elapsed() > SILENCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_kind_that_approvals_rest_on_holds_them_or_the_start_up() {
        let resource = *Policy::built_in(operators::catalog())
            .kinds()
            .iter()
            .rfind(|kind| kind.is_custom)
            .unwrap();
        for (broken, holds) in
            [(resource, false), (Kind::RECORD, false), (Kind::POLICY, true), (Kind::NODE, true)]
        {
            let cache = Cache::default();
            Policy::built_in(operators::catalog())
                .kinds()
                .into_iter()
                .filter(|kind| *kind != broken)
                .for_each(|kind| cache.caught_up(kind));
            assert_eq!(cache.unsynced(), Some(broken));
            cache.fell_behind(broken);
            assert_eq!(
                (cache.unsynced().is_some(), cache.stale().is_some()),
                (holds, holds),
                "{broken}"
            );
            let id = crate::api::GroupId { namespace: "db".into(), name: "pg".into() };
            let reads = GroupReads { id, queries: vec![crate::store::Query::all(broken)] };
            assert_eq!(cache.staleness().of(&[reads]), Some(Stale { kind: broken }));
        }
    }
}
