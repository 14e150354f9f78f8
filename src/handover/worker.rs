//! Carries out the hand-overs that evictions have written to the ledgers. Every replica does so.

use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::Notify;

use super::advance;
use crate::api::{Attempt, GroupId, Outcome};
use crate::audit::Audit;
use crate::cluster::leases::{Leases, Stored};
use crate::cluster::{ApiError, Cache};
use crate::groups::Abilities;
use crate::rules::handover::Turn;

const WHILE_BUSY: Duration = Duration::from_secs(1);
/// To find the attempts of a replica that has died.
const WHILE_ON: Duration = Duration::from_secs(5);
const WHILE_OFF: Duration = Duration::from_secs(60);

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
        let turn = advance(&self.client, view.world(now), attempt, Abilities::default()).await?;
        let (outcome, message) = match turn {
            Turn::Unchanged => return Ok(()),
            Turn::Asked(message) => {
                self.audit.handover(attempt, None, &message);
                return Ok(());
            }
            Turn::Refused(message) => (Outcome::HandoverFailed, message),
            Turn::Ended(outcome, message) => (outcome, message),
        };
        match outcome {
            Outcome::HandoverFailed => {
                stored.ledger.attempt = Some(Attempt { failed: true, ..attempt.clone() });
            }
            Outcome::Gone => stored.ledger.attempt = None,
            // The operator may be acting on a withdrawn request, so the old primary stays reserved.
            _ => stored.ledger.finish(now),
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
