//! Keeps the cache current, with one watch a kind. kube's own watcher hides bookmarks and
//! reconnects, which are the only way to tell a quiet cluster from a stalled connection.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::reader::{Change, Sign, WATCH_SECONDS};
use super::{ApiError, Cache, Listed, Reader};
use crate::store::{Kind, Query};

const LOOK_FOR_CRD_EVERY: Duration = Duration::from_secs(5);
/// The API server sends a bookmark 2 s before a watch ends.
const CATCH_UP_SECONDS: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Starts and ends watches as the policy's kinds change.
pub async fn run(reader: Reader, cache: Arc<Cache>) {
    let mut watches = BTreeMap::new();
    loop {
        let kinds = cache.view().policy.kinds();
        watches.retain(|kind, _| kinds.contains(kind));
        for kind in kinds {
            watches.entry(kind).or_insert_with(|| {
                let (reader, cache) = (reader.clone(), cache.clone());
                let watch = async move { keep_current(&reader, &cache, kind).await };
                AbortOnDropHandle::new(tokio::spawn(watch))
            });
        }
        cache.kinds_changed.notified().await;
    }
}

/// What the watcher of a kind does next.
enum Step {
    List,
    /// Watches on from a version with no gap before it.
    Follow(String),
    /// The same after a gap. The cache is stale until the missed changes have arrived.
    CatchUp(String),
}

async fn keep_current(reader: &Reader, cache: &Cache, kind: Kind) {
    let (mut step, mut pause) = (Step::List, FIRST_PAUSE);
    loop {
        let began = Instant::now();
        let outcome = match &mut step {
            Step::List => relist(reader, cache, kind).await,
            Step::Follow(version) => follow(reader, cache, kind, version).await,
            Step::CatchUp(version) => catch_up(reader, cache, kind, version).await,
        };
        // A list that works does not show that its watch will.
        if !matches!(step, Step::List) && began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        step = match (outcome, step) {
            (Ok(Step::List), Step::List) => {
                sleep(LOOK_FOR_CRD_EVERY).await;
                Step::List
            }
            (Ok(Step::Follow(version)), _) => Step::Follow(version),
            (outcome, step) => {
                cache.fell_behind(kind);
                let next = outcome.unwrap_or_else(|error| {
                    tracing::warn!(%kind, %error, "the cache is stale until this watch resumes");
                    after_failure(&error, step)
                });
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
                next
            }
        };
    }
}

/// While the API server was out of reach, etcd may have been restored. A watch from a version of
/// the lost history is then accepted, and misses changes in silence, so only a list will do.
fn after_failure(error: &ApiError, step: Step) -> Step {
    match step {
        // It is up but busy, and a list would add to that.
        Step::Follow(version) | Step::CatchUp(version) if error.code() == Some(429) => {
            Step::CatchUp(version)
        }
        _ => Step::List,
    }
}

async fn follow(
    reader: &Reader,
    cache: &Cache,
    kind: Kind,
    version: &mut String,
) -> Result<Step, ApiError> {
    let seen = |sign| {
        if let Sign::Changed(change) = sign {
            cache.apply(kind, [change]);
        }
        cache.heard(kind);
    };
    let began = Instant::now();
    reader.watch(kind, version, WATCH_SECONDS, seen).await?;
    let next = if ran_to_its_end(began, WATCH_SECONDS) { Step::Follow } else { Step::CatchUp };
    Ok(next(version.clone()))
}

/// The API server ends a watch early when it shuts down, or when the watcher is too slow.
fn ran_to_its_end(began: Instant, seconds: u32) -> bool {
    began.elapsed() > Duration::from_secs(seconds.into()) - Duration::from_millis(500)
}

async fn catch_up(
    reader: &Reader,
    cache: &Cache,
    kind: Kind,
    version: &mut String,
) -> Result<Step, ApiError> {
    let number = |version: &str| version.parse::<u64>().ok();
    if number(&reader.version(kind).await?) < number(version) {
        tracing::warn!(%kind, "etcd has gone back in time, so the cache is stale until a relist");
        return Ok(Step::List);
    }
    let seen = |sign| match sign {
        Sign::Opened => {}
        Sign::Changed(change) => cache.apply(kind, [change]),
        Sign::Bookmark => cache.caught_up(kind),
    };
    let began = Instant::now();
    reader.watch(kind, version, CATCH_UP_SECONDS, seen).await?;
    // Not every API server sends bookmarks. One that kept the watch open has had time to send all.
    if !ran_to_its_end(began, CATCH_UP_SECONDS) {
        return Ok(Step::List);
    }
    cache.caught_up(kind);
    Ok(Step::Follow(version.clone()))
}

/// Updates the cache in place, as a second copy would double its memory. What the list lacks is
/// removed at its end; a list that breaks off starts again from what the cache then holds.
async fn relist(reader: &Reader, cache: &Cache, kind: Kind) -> Result<Step, ApiError> {
    // A custom resource's list can hang on its conversion webhook, so it takes no turn.
    let _turn = if kind.is_custom { None } else { Some(cache.listing.acquire().await) };
    // A sixth of the size of the keys themselves.
    let (mut seen, hasher) = (HashSet::new(), RandomState::new());
    let page = |changes: Vec<Change>| {
        for change in &changes {
            if let Change::Put(object) = change {
                seen.insert(hasher.hash_one(object.key()));
            }
        }
        cache.apply(kind, changes);
        cache.heard(kind);
    };
    let listed = reader.list(&Query::all(kind), page).await?;
    let unseen =
        cache.view().snapshot.keys(&Query::all(kind), |key| !seen.contains(&hasher.hash_one(key)));
    if !unseen.is_empty() {
        cache.apply(kind, unseen.into_iter().map(Change::Remove));
    }
    match listed {
        Listed::Forbidden => cache.set_forbidden(kind),
        _ => cache.caught_up(kind),
    }
    Ok(if let Listed::Whole(version) = listed { Step::Follow(version) } else { Step::List })
}
