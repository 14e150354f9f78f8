//! Carries out the hand-overs that evictions have written to the ledgers.
//!
//! Every replica does so. Each action stamps the object that it changes, under that object's
//! version, so it happens once however many replicas try it or are restarted half way.

mod surge;
mod switchover;

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::Notify;

use crate::api::{Action, Attempt, GroupId, Outcome};
use crate::audit::Audit;
use crate::cluster::leases::{Leases, Stored};
use crate::cluster::{ApiError, Cache};
use crate::groups::{Abilities, World};
use crate::rules::handover::{Progress, progress};

const WHILE_BUSY: Duration = Duration::from_secs(1);
/// To find the attempts of a replica that has died.
const WHILE_ON: Duration = Duration::from_secs(5);
const WHILE_OFF: Duration = Duration::from_secs(60);
/// The request read the cordon live. The cache gets this long to catch up.
const CACHE_LAG: jiff::SignedDuration = jiff::SignedDuration::from_secs(2);

/// What a try at beginning an action came to.
pub enum Start {
    Began(String),
    /// It is under way already, or must wait for someone else's.
    Waiting,
    /// It can no longer be done, for this reason.
    Impossible(&'static str),
}

/// Asks for the attempt's action, unless that has been done.
pub async fn begin(
    client: &Client,
    world: World<'_>,
    attempt: &Attempt,
) -> Result<Start, ApiError> {
    match (&attempt.action, switchover::Request::new(client, world, attempt)) {
        (Action::Surge { deployment }, _) => surge::begin(client, attempt, deployment).await,
        (_, Some(request)) => request.submit().await,
        (_, None) => Ok(Start::Impossible("the operator's objects are gone")),
    }
}

/// Takes back a request that the operator has not acted on. A restart cannot be taken back.
pub async fn withdraw(
    client: &Client,
    world: World<'_>,
    attempt: &Attempt,
) -> Result<(), ApiError> {
    match switchover::Request::new(client, world, attempt) {
        Some(request) => request.withdraw().await,
        None => Ok(()),
    }
}

pub struct Worker {
    pub client: Client,
    pub leases: Leases,
    pub cache: Arc<Cache>,
    pub audit: Arc<Audit>,
    pub requested: Arc<Notify>,
}

impl Worker {
    pub async fn run(&self) {
        let mut idle = Duration::ZERO;
        loop {
            let busy = self.round().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "cannot look for hand-overs");
                false
            });
            // Woken each second, so that switching hand-over on takes effect without delay.
            loop {
                let woken =
                    tokio::time::timeout(WHILE_BUSY, self.requested.notified()).await.is_ok();
                idle += WHILE_BUSY;
                if woken
                    || busy
                    || idle
                        >= if self.cache.view().policy.handover.is_empty() {
                            WHILE_OFF
                        } else {
                            WHILE_ON
                        }
                {
                    break idle = Duration::ZERO;
                }
            }
        }
    }

    /// Whether any attempt is running.
    async fn round(&self) -> Result<bool, ApiError> {
        let mut busy = false;
        for (group, stored) in self.leases.with_attempts().await? {
            let Some(attempt) = stored.ledger.attempt.clone() else { continue };
            busy |= !attempt.failed;
            match self.advance(&group, stored, &attempt).await {
                Err(error) if !error.is_conflict() => {
                    tracing::warn!(%group, %error, "a hand-over is held up")
                }
                _ => {}
            }
        }
        Ok(busy)
    }

    async fn advance(
        &self,
        group: &GroupId,
        mut stored: Stored,
        attempt: &Attempt,
    ) -> Result<(), ApiError> {
        if self.cache.stale().is_some() {
            return Ok(());
        }
        let (view, now) = (self.cache.view(), jiff::Timestamp::now());
        let world = view.world(now);
        let young = now.duration_since(attempt.started) < CACHE_LAG;
        let ledger = &mut stored.ledger;

        let (outcome, message) = match progress(world, attempt, Abilities::default()) {
            Progress::PodLeft | Progress::Unwanted(_) if young => return Ok(()),
            Progress::UnderWay => return Ok(()),
            Progress::Wanted if attempt.failed => return Ok(()),
            Progress::Wanted => {
                let why = match begin(&self.client, world, attempt).await {
                    Ok(Start::Began(message)) => {
                        self.audit.handover(attempt, None, &message);
                        return Ok(());
                    }
                    Ok(Start::Waiting) => return Ok(()),
                    Ok(Start::Impossible(why)) => why.to_owned(),
                    Err(error) if error.is_transient() => return Err(error),
                    Err(error) => error.to_string(),
                };
                ledger.attempt = Some(Attempt { failed: true, ..attempt.clone() });
                (
                    Outcome::HandoverFailed,
                    format!("the hand-over of {} could not begin: {why}", attempt.pod),
                )
            }
            Progress::Succeeded => {
                ledger.finish(now);
                (
                    Outcome::HandedOver,
                    format!("the work of {} has moved to another pod", attempt.pod),
                )
            }
            Progress::TimedOut(why) => {
                ledger.attempt = Some(Attempt { failed: true, ..attempt.clone() });
                (Outcome::HandoverFailed, why)
            }
            Progress::PodLeft => {
                ledger.attempt = None;
                (Outcome::Gone, format!("{} left before its hand-over ended", attempt.pod))
            }
            Progress::Unwanted(why) => {
                // The operator may be acting on the request already, so the old primary stays reserved.
                ledger.finish(now);
                (
                    Outcome::Uncordoned,
                    format!("the hand-over of {} is withdrawn, as {why}", attempt.pod),
                )
            }
        };

        if outcome != Outcome::HandedOver && !attempt.failed {
            match withdraw(&self.client, world, attempt).await {
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => tracing::warn!(%group, %error, "cannot withdraw a switchover"),
                Ok(()) => {}
            }
        }
        // Only the replica whose write wins reports the outcome.
        if self.leases.write(group, &stored).await?
            && (!attempt.failed || outcome == Outcome::HandedOver)
        {
            self.audit.handover(attempt, Some(outcome), &message);
        }
        Ok(())
    }
}
