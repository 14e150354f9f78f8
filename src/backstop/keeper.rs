//! Keeps the backstop's registration up to date. Every replica does, and each write is conditional.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt, stream};
use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration as Registration;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use kube::runtime::reflector::{self, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::registration::{self, Account, LIFTED};
use super::{Backstop, Known, List, PROPAGATION, State, is_on};
use crate::audit::Audit;
use crate::cluster::{ApiError, Cache, NAME, View, bounded};
use crate::rules::has_nowhere_left;

const TICK: Duration = Duration::from_millis(200);
/// A look at the whole cluster is followed by a pause of so many times its length.
const PAUSE_PER_LOOK: u32 = 20;
/// An override can end with no change to any object.
const LOOK_ANYWAY: Duration = Duration::from_secs(10);
const RECHECK_ACCESS: Duration = Duration::from_secs(5);
/// Should something else keep writing the registration, the fight stays slow.
const BETWEEN_WRITES: Duration = Duration::from_secs(1);
const AFTER_A_FAILURE: Duration = Duration::from_secs(5);
/// How long the name of something that is gone may stay.
const LINGER: Duration = Duration::from_mins(5);

pub struct Keeper {
    pub client: Client,
    pub cache: Arc<Cache>,
    pub audit: Arc<Audit>,
    pub backstop: Arc<Backstop>,
    pub namespace: String,
}

/// What the keeper carries from one tick to the next.
struct Progress {
    main: Store<Registration>,
    own: Store<Registration>,
    /// `None` while the backstop is switched off.
    account: Option<Account>,
    access_checked: Option<Instant>,
    /// `None` before the first look.
    wanted: Option<List>,
    looked: (std::sync::Weak<View>, Instant),
    /// The version of the backstop that was last seen, and since when.
    version: (Option<String>, Instant),
    next_look: Instant,
    next_write: Instant,
    last_exact: Instant,
    /// What is in force, and what will be once it has stayed for `PROPAGATION` from this time.
    in_force: (List, List, Instant),
    state: State,
}

fn follow(
    api: &Api<Registration>,
    name: &str,
) -> (Store<Registration>, impl Stream<Item = ()> + use<>) {
    let (store, writer) = reflector::store();
    let config = watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(20);
    (store, watcher(api.clone(), config).default_backoff().reflect(writer).map(drop))
}

impl Progress {
    fn is_synced(&self) -> bool {
        [&self.main, &self.own].iter().all(|it| it.wait_until_ready().now_or_never().is_some())
    }
}

impl Keeper {
    /// Returns once `closing` is cancelled. From `leaving` on, it leaves the list to the others.
    pub async fn run(&self, leaving: &CancellationToken, closing: &CancellationToken) {
        let api = Api::all(self.client.clone());
        let ((main, main_changes), (own, own_changes)) =
            (follow(&api, NAME), follow(&api, registration::NAME));
        let mut changes = stream::select(main_changes.boxed(), own_changes.boxed());
        let now = Instant::now();
        let mut progress = Progress {
            main,
            own,
            account: None,
            access_checked: None,
            wanted: None,
            looked: (std::sync::Weak::new(), now),
            version: (None, now),
            next_look: now,
            next_write: now,
            last_exact: now,
            in_force: (List::default(), List::default(), now),
            state: State::default(),
        };
        let changed = Notify::new();
        let keep = async {
            loop {
                self.check_access(&mut progress).await;
                self.look(&mut progress).await;
                if !leaving.is_cancelled() {
                    self.reconcile(&mut progress).await;
                }
                self.publish(&mut progress);
                _ = timeout(TICK, changed.notified()).await;
            }
        };
        let watch = async {
            while changes.next().await.is_some() {
                changed.notify_one();
            }
        };
        tokio::select! { () = keep => {}, () = watch => {}, () = closing.cancelled() => {} }

        self.backstop.known.store(Arc::default());
        while changes.next().now_or_never().is_some() {}
        if let Err(error) = self.narrow(&progress).await {
            tracing::warn!(%error, "cannot narrow the backstop");
        }
    }

    async fn check_access(&self, progress: &mut Progress) {
        if progress.access_checked.is_some_and(|it| it.elapsed() < RECHECK_ACCESS) {
            return;
        }
        let asked = Instant::now();
        match self.account(progress.account.clone()).await {
            Ok(account) => (progress.account, progress.access_checked) = (account, Some(asked)),
            Err(error) => {
                tracing::debug!(%error, "cannot tell whether the backstop is on");
                sleep(BETWEEN_WRITES).await;
            }
        }
    }

    /// drainguard's ServiceAccount, if it has the right that switches the backstop on.
    async fn account(&self, known: Option<Account>) -> Result<Option<Account>, ApiError> {
        if !is_on(&self.client, &self.namespace).await? {
            return Ok(None);
        }
        if known.is_some() {
            return Ok(known);
        }
        let (api, review) = (Api::all(self.client.clone()), SelfSubjectReview::default());
        let review = bounded(api.create(&PostParams::default(), &review)).await?;
        let user = review.status.and_then(|it| it.user_info?.username).unwrap_or_default();
        let name = user.strip_prefix(&format!("system:serviceaccount:{}:", self.namespace));
        Ok(name.map(|name| Account { namespace: self.namespace.clone(), name: name.into() }))
    }

    async fn look(&self, progress: &mut Progress) {
        let version = progress.own.state().pop().and_then(|stored| stored.resource_version());
        if version != progress.version.0 {
            progress.version = (version, Instant::now());
            self.backstop.was_called.store(false, Relaxed);
        }
        let (view, began) = (self.cache.view(), Instant::now());
        let (seen, at) = &progress.looked;
        let is_unchanged = seen.as_ptr() == Arc::as_ptr(&view)
            && *at >= progress.version.1
            && at.elapsed() < LOOK_ANYWAY;
        // A stale cache would make groups look gone.
        if is_unchanged
            || began < progress.next_look
            || progress.account.is_none()
            || self.cache.stale().is_some()
        {
            return;
        }
        progress.looked = (Arc::downgrade(&view), began);
        let namespace = self.namespace.clone();
        let list =
            tokio::task::spawn_blocking(move || List::of(view.world(Timestamp::now()), &namespace));
        progress.wanted = list.await.ok();
        progress.next_look = Instant::now() + (began.elapsed() * PAUSE_PER_LOOK).min(LOOK_ANYWAY);
    }

    /// The registration with this list.
    fn with_list(&self, progress: &Progress, stored: &Registration, list: &List) -> Registration {
        let (main, policy) = (progress.main.state().pop(), self.cache.view().policy.clone());
        let parts = main.zip(progress.account.as_ref());
        let webhooks =
            parts.map(|(main, account)| registration::webhooks(&main, list, &policy, account));
        Registration { webhooks: webhooks.filter(|it| !it.is_empty()), ..stored.clone() }
    }

    async fn reconcile(&self, progress: &mut Progress) {
        let knows_enough = progress.is_synced() && progress.access_checked.is_some();
        if !knows_enough || Instant::now() < progress.next_write {
            return;
        }
        let main = progress.main.state().pop().filter(|_| progress.account.is_some());
        let wanted = match (&main, &progress.wanted) {
            (Some(main), Some(wanted)) => registration::needed(main, wanted),
            (Some(_), None) => return,
            (None, _) => List::default(),
        };
        let listed = match progress.own.state().pop() {
            Some(stored) => self.update(progress, &stored, &wanted.clipped()).await,
            None => Some(List::default()),
        };
        if let Some(listed) = listed {
            let state = State { on: main.is_some(), uncovered: wanted.without(&listed).count() };
            if state.uncovered > 0 && progress.state.uncovered == 0 {
                tracing::warn!(
                    uncovered = state.uncovered,
                    "the backstop does not cover all that is guarded"
                );
            }
            progress.state = state;
        }
    }

    /// Gives what the registration then lists. `None` if that is about to change.
    async fn update(
        &self,
        progress: &mut Progress,
        stored: &Registration,
        wanted: &List,
    ) -> Option<List> {
        let (view, listed) = (self.cache.view(), registration::list_in(stored));
        let is_lifted = stored.annotations().contains_key(LIFTED);
        if is_lifted && !self.backstop.was_called.load(Relaxed) {
            return Some(listed);
        }
        let surplus = listed.without(wanted);
        if surplus.count() == 0 {
            progress.last_exact = Instant::now();
        }
        let is_outdated = wanted.without(&listed).count() > 0
            || surplus.names_any_of(&view.snapshot)
            || progress.last_exact.elapsed() > LINGER;
        let takes_new_list = is_outdated && self.cache.stale().is_none();
        // Another replica may have written what this one has not looked at yet.
        let has_looked = stored.resource_version() == progress.version.0
            && progress.looked.1 >= progress.version.1;
        if takes_new_list && !has_looked && progress.account.is_some() {
            return None;
        }
        // Even with the list as it is, the CA or the Service may have changed.
        let list = if takes_new_list { wanted } else { &listed };
        let mut next = self.with_list(progress, stored, list);
        next.metadata.annotations.iter_mut().for_each(|all| _ = all.remove(LIFTED));
        if next == *stored {
            return Some(listed);
        }
        progress.next_write = Instant::now() + BETWEEN_WRITES;
        match self.write(&next).await {
            Ok(()) => Some(list.clone()),
            Err(error) if error.is_conflict() => None,
            Err(error) => {
                tracing::warn!(%error, "cannot write the backstop");
                progress.next_write = Instant::now() + AFTER_A_FAILURE;
                Some(self.intact_list(progress, stored))
            }
        }
    }

    async fn write(&self, next: &Registration) -> Result<(), ApiError> {
        let api = Api::all(self.client.clone());
        bounded(api.replace(registration::NAME, &PostParams::default(), next)).await?;
        tracing::info!(entries = registration::list_in(next).count(), "wrote the backstop");
        Ok(())
    }

    /// Empty unless the rest of the registration is as it should be.
    fn intact_list(&self, progress: &Progress, stored: &Registration) -> List {
        let listed = registration::list_in(stored);
        if self.with_list(progress, stored, &listed) == *stored { listed } else { List::default() }
    }

    fn publish(&self, progress: &mut Progress) {
        let stored = progress.own.state().pop().filter(|_| self.cache.stale().is_none());
        let listed = stored.map(|stored| self.intact_list(progress, &stored)).unwrap_or_default();
        let checked = progress.access_checked.filter(|_| progress.is_synced());
        let (in_force, next, since) = &mut progress.in_force;
        in_force.keep_only(&listed);
        next.keep_only(&listed);
        if since.elapsed() >= PROPAGATION {
            (*in_force, *since) = (std::mem::replace(next, listed.clone()), Instant::now());
        }
        let confirmed = checked.map(|it| it + RECHECK_ACCESS + PROPAGATION);
        let until = confirmed.map(|it| it.min(Instant::now() + PROPAGATION));
        self.backstop.known.store(Arc::new(Known {
            state: progress.state,
            listed,
            in_force: in_force.clone(),
            until,
        }));
        self.audit.metrics.backstop_uncovered.set(progress.state.uncovered as i64);
    }

    /// With no node left for drainguard, the drains that are under way must be able to end.
    async fn narrow(&self, progress: &Progress) -> Result<(), ApiError> {
        let view = self.cache.view();
        let world = view.world(Timestamp::now());
        let Some(stored) = progress.own.state().pop() else { return Ok(()) };
        if stored.annotations().contains_key(LIFTED)
            || self.cache.stale().is_some()
            || !has_nowhere_left(world, &self.namespace)
        {
            return Ok(());
        }
        let list = List::denied_now(world, &self.namespace).clipped();
        self.write(&self.with_list(progress, &stored, &list)).await?;
        sleep(BETWEEN_WRITES).await;
        Ok(())
    }
}
