//! From a request to a decision that holds: the cache first, then live reads and a reservation.
//!
//! An approval reads the group's ledger, then its pods, decides, and writes the ledger only if
//! nobody else has. So of two approvals that race, the second sees the first's reservation, or
//! else its pod already terminating.

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::{ApiError, Stale, View};
use crate::engine::{
    Decision, Eviction, Exemption, GroupId, Ledger, Ledgers, Mode, NodeRequest, Query, Scope,
    Verdict, World, guards, judge_eviction, judge_node,
};
use crate::model::{Key, Kind, Object, Reason, Snapshot};

/// A ledger, and the version at which it was read. One that does not exist has none.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub ledger: Ledger,
    pub version: Option<String>,
    pub uid: Option<String>,
}

/// The cluster as it is now, and the clock.
pub trait Live: Sync {
    fn now(&self) -> Timestamp;
    fn list(&self, query: &Query) -> impl Future<Output = Result<Vec<Object>, ApiError>> + Send;
    fn get(
        &self,
        kind: Kind,
        key: &Key,
    ) -> impl Future<Output = Result<Option<Object>, ApiError>> + Send;
    fn read_ledger(&self, group: &GroupId)
    -> impl Future<Output = Result<Stored, ApiError>> + Send;
    /// `false` if it has changed since it was read.
    fn write_ledger(
        &self,
        group: &GroupId,
        stored: &Stored,
    ) -> impl Future<Output = Result<bool, ApiError>> + Send;
}

#[derive(Debug, thiserror::Error)]
pub enum Unverified {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Stale(#[from] Stale),
    #[error("too many requests are being verified at once")]
    Overloaded,
}

/// How much of the live cluster a decision from the cache needs before it can be given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Doubt {
    /// Its groups must be read, and the pod reserved.
    Groups,
    /// The pod and its node must be read first.
    Pod,
}

/// The cache's answer, and what is left to verify. An answer in doubt knows what becomes of it if
/// that fails.
pub fn from_cache(
    view: &View,
    now: Timestamp,
    eviction: &Eviction,
    pods_are_silent: bool,
) -> (Decision, Option<Doubt>) {
    let world = World::new(&view.snapshot, &view.policy, now);
    let mut decision = judge_eviction(world, eviction);
    let pod = || view.snapshot.pods().get(&eviction.pod);
    // A hand-over depends on the ledger, and on a cordon that may be only milliseconds old.
    let may_hand_over = !view.policy.handover.is_empty() && !decision.scopes.is_empty();
    let doubt = match (decision.exemption, decision.verdict()) {
        (Some(exemption), _) => {
            let unknown = matches!(exemption, Exemption::Missing | Exemption::OtherUid);
            let guarded = unknown || pod().is_some_and(|pod| !guards(world, pod).is_empty());
            let namespace = view.snapshot.namespace_labels(&eviction.pod.namespace);
            decision.lenient =
                !guarded || view.policy.mode_of(Reason::Unverified, namespace) != Mode::Enforce;
            (guarded || pods_are_silent).then_some(Doubt::Pod)
        }
        (None, Verdict::Skip) => Some(Doubt::Pod),
        (None, _) if may_hand_over => Some(Doubt::Pod),
        (None, Verdict::Deny) => None,
        (None, Verdict::Allow) if !decision.scopes.is_empty() => Some(Doubt::Groups),
        (None, Verdict::Allow) => pods_are_silent.then_some(Doubt::Pod),
    };
    (decision, doubt)
}

/// One request's own copy of the cluster, which it corrects with live reads.
pub struct Verifier<'a, L> {
    live: &'a L,
    pub view: View,
    stale: Option<Stale>,
}

impl<'a, L: Live> Verifier<'a, L> {
    pub fn new(live: &'a L, view: &View, stale: Option<Stale>) -> Self {
        Self { live, view: view.clone(), stale }
    }

    pub async fn eviction(
        &mut self,
        eviction: &Eviction,
        doubt: Doubt,
    ) -> Result<Decision, Unverified> {
        let mut confirmed = doubt == Doubt::Pod;
        loop {
            if confirmed {
                self.refresh(Kind::Pod, &eviction.pod).await?;
                let node =
                    self.view.snapshot.pods().get(&eviction.pod).and_then(|pod| pod.node_name());
                if let Some(node) = node.cloned() {
                    self.refresh(Kind::Node, &Key::global(node)).await?;
                }
            }
            let (decision, listed) =
                self.settle(|world| judge_eviction(world, eviction), eviction.dry_run).await?;
            // A pod that a list lacks may only have changed its labels.
            let unconfirmed = match decision.exemption {
                Some(Exemption::Missing) => listed,
                Some(Exemption::NodeNotReady) => listed && !confirmed,
                _ => decision.verdict() == Verdict::Skip && !confirmed,
            };
            if !unconfirmed {
                return Ok(decision);
            }
            confirmed = true;
        }
    }

    pub async fn node(&mut self, request: &NodeRequest) -> Result<Decision, Unverified> {
        Ok(self.settle(|world| judge_node(world, request), request.dry_run).await?.0)
    }

    async fn refresh(&mut self, kind: Kind, key: &Key) -> Result<(), ApiError> {
        match self.live.get(kind, key).await? {
            Some(object) => self.view.snapshot.insert(object),
            None => self.view.snapshot.remove(kind, key),
        }
        Ok(())
    }

    fn judge(&self, judge: impl Fn(World) -> Decision, ledgers: &Ledgers) -> Decision {
        judge(World {
            snapshot: &self.view.snapshot,
            policy: &self.view.policy,
            ledgers,
            now: self.live.now(),
        })
    }

    /// Also tells whether it read any group.
    async fn settle(
        &mut self,
        judge: impl Fn(World) -> Decision,
        dry_run: bool,
    ) -> Result<(Decision, bool), Unverified> {
        let mut decision = self.judge(&judge, &Ledgers::new());
        if decision.scopes.is_empty() {
            return Ok((decision, false));
        }
        loop {
            let scopes = std::mem::take(&mut decision.scopes);
            let stored = self.read(&scopes).await?;
            let ledgers = stored
                .iter()
                .map(|(group, stored)| (group.clone(), stored.ledger.clone()))
                .collect();
            decision = self.judge(&judge, &ledgers);
            if !decision.scopes.iter().all(|scope| scopes.contains(scope)) {
                continue;
            }
            let acts = decision.attempt.is_some()
                || (decision.verdict() == Verdict::Allow && !decision.scopes.is_empty());
            let stale = self.stale.filter(|_| acts);
            // One that passes even unverified is still reserved.
            let writes = !dry_run && (stale.is_none() || decision.lenient);
            if !writes || self.commit(&decision, stored).await? {
                return stale.map_or(Ok((decision, true)), |stale| Err(stale.into()));
            }
        }
    }

    /// The ledgers must be read before the pods.
    async fn read(&mut self, scopes: &[Scope]) -> Result<Vec<(GroupId, Stored)>, ApiError> {
        let groups = distinct(scopes.iter().map(|scope| &scope.id));
        let stored =
            a_few_at_once(groups.iter().map(|group| self.live.read_ledger(group)).collect())
                .await?;
        let queries = distinct(scopes.iter().flat_map(|scope| &scope.queries));
        let lists =
            a_few_at_once(queries.iter().map(|query| self.live.list(query)).collect()).await?;
        for (query, objects) in queries.into_iter().zip(lists) {
            replace(&mut self.view.snapshot, query, objects);
        }
        Ok(groups.into_iter().cloned().zip(stored).collect())
    }

    async fn commit(
        &self,
        decision: &Decision,
        stored: Vec<(GroupId, Stored)>,
    ) -> Result<bool, ApiError> {
        let writes = stored.into_iter().map(|(group, mut stored)| async move {
            let reservations: Vec<_> =
                decision.reservations.iter().filter(|(own, _)| *own == group).collect();
            let attempt = decision.attempt.as_ref().filter(|(own, _)| *own == group);
            if reservations.is_empty() && attempt.is_none() {
                return Ok(true);
            }
            for (_, reservation) in reservations {
                stored.ledger.reserve(reservation.clone(), self.live.now());
            }
            if let Some((_, attempt)) = attempt {
                stored.ledger.begin(attempt.clone(), self.live.now());
            }
            self.live.write_ledger(&group, &stored).await
        });
        Ok(a_few_at_once(writes.collect()).await?.into_iter().all(|written| written))
    }
}

/// A taint can touch hundreds of groups, and each call at once would need its own connection.
async fn a_few_at_once<T>(
    calls: Vec<impl Future<Output = Result<T, ApiError>>>,
) -> Result<Vec<T>, ApiError> {
    stream::iter(calls).buffered(16).try_collect().await
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.fold(Vec::new(), |mut kept, item| {
        if !kept.contains(&item) {
            kept.push(item);
        }
        kept
    })
}

/// Puts the answer to a query in the place of what the cache holds for it.
fn replace(snapshot: &mut Snapshot, query: &Query, objects: Vec<Object>) {
    let listed: std::collections::BTreeSet<&Key> = objects.iter().map(Object::key).collect();
    for key in snapshot.keys_matching(query.kind, &query.namespace, &query.selector) {
        if !listed.contains(&key) {
            snapshot.remove(query.kind, &key);
        }
    }
    objects.into_iter().for_each(|object| snapshot.insert(object));
}
