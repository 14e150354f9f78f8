//! Keeps the cache current, with one watch a kind. kube's own watcher hides bookmarks and reconnects, which
//! are the only way to tell a quiet cluster from a stalled connection.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::reader::Change;
use super::{ApiError, Cache, Listed, Reader};
use crate::store::{Kind, Query};

const LOOK_FOR_CRD_EVERY: Duration = Duration::from_secs(5);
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

async fn keep_current(reader: &Reader, cache: &Cache, kind: Kind) {
    let (mut version, mut pause) = (None, FIRST_PAUSE);
    loop {
        let began = Instant::now();
        let outcome = match &mut version {
            Some(version) => follow(reader, cache, kind, version).await,
            None => relist(reader, cache, kind).await.map(|listed| version = listed),
        };
        match outcome {
            Ok(()) if version.is_none() => sleep(LOOK_FOR_CRD_EVERY).await,
            Ok(()) => {
                // A list that works does not show that its watch will.
                if began.elapsed() > LONGEST_PAUSE {
                    pause = FIRST_PAUSE;
                }
                sleep_until(began + FIRST_PAUSE).await;
            }
            Err(error) => {
                cache.fell_behind(kind);
                tracing::warn!(%kind, %error, "the cache is stale until this watch resumes");
                // Only a lost or refused connection leaves the version usable.
                if !matches!(
                    error,
                    ApiError::Unreachable(_)
                        | ApiError::Timeout
                        | ApiError::Refused { code: 429 | 503, .. }
                ) {
                    version = None;
                }
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
}

async fn follow(
    reader: &Reader,
    cache: &Cache,
    kind: Kind,
    version: &mut String,
) -> Result<(), ApiError> {
    let seen = |change: Option<Change>| {
        if change.is_some() {
            cache.apply(kind, change);
        }
        cache.caught_up(kind);
    };
    reader.watch(kind, version, seen).await
}

/// Updates the cache in place, as a second copy would double its memory. What the list lacks is
/// removed at its end; a list that breaks off starts again from what the cache then holds.
async fn relist(reader: &Reader, cache: &Cache, kind: Kind) -> Result<Option<String>, ApiError> {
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
    Ok(if let Listed::Whole(version) = listed { Some(version) } else { None })
}
