//! Writes what is queued, ends the records whose drains are over, and prunes old ones.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, PostParams};
use kube::{Api, Client};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::queue::{CORDON_LAG, LONGEST_WAIT, Write};
use super::update::{self, RecordKey, RecordUpdate};
use super::{Audit, Sink};
use crate::api::{DrainRecord, DrainRecordSpec, Outcome, Reason, Record, SubjectKind};
use crate::api::{Subject, Trait};
use crate::cluster::events::{self, Notice};
use crate::cluster::{ApiError, Cache, bounded};
use crate::groups::World;
use crate::rules::delay_is_over;
use crate::store::Snapshot;

const TICK: Duration = Duration::from_millis(250);
/// At most 20 records are written a second.
const WRITES_PER_TICK: usize = 5;
const TICKS_PER_SWEEP: u64 = 4;
const TICKS_PER_SURVEY: u64 = 12;
const TICKS_PER_PRUNE: u64 = 40;
const KEEP_FOR: SignedDuration = SignedDuration::from_hours(30 * 24);
/// How many records are kept. Advisory records and the others each have this cap.
const KEEP_AT_MOST: usize = 5_000;
/// The cache may not yet hold an object that was read live.
const CACHE_LAG: SignedDuration = SignedDuration::from_secs(1);

pub struct Writer {
    pub client: Client,
    pub cache: Arc<Cache>,
    pub audit: Arc<Audit>,
}

fn is_gone(snapshot: &Snapshot, key: &RecordKey) -> bool {
    let RecordKey { kind, object, uid, reason, .. } = key;
    match kind {
        SubjectKind::Pod => snapshot.pods.get(object).is_none_or(|pod| {
            (pod.is_terminating() && *reason != Reason::Stuck)
                || (!pod.uid.is(uid) && !uid.is_empty())
        }),
        SubjectKind::Node => snapshot.nodes.get(object).is_none_or(|node| node.uid != *uid),
    }
}

/// Whether the last request belongs to a drain whose cordon reached the cache after it.
fn missed_its_cordon(snapshot: &Snapshot, record: &DrainRecordSpec, now: Timestamp) -> bool {
    now.duration_since(record.last_time).unsigned_abs() <= CORDON_LAG * 3
        && snapshot.node(&record.node.as_str().into()).is_some_and(|node| node.is_draining())
}

/// How a blocked drain has ended, if the cluster shows that it has.
fn ending(snapshot: &Snapshot, record: &DrainRecordSpec, now: Timestamp) -> Option<Outcome> {
    let quiet = now.duration_since(record.last_time);
    let node = snapshot.node(&record.node.as_str().into());
    if quiet < CACHE_LAG {
        None
    } else if is_gone(snapshot, &RecordKey::of(record)) {
        Some(Outcome::Gone)
    } else if record.draining && node.is_some_and(|node| !node.is_draining()) {
        Some(Outcome::Uncordoned)
    } else {
        // Another replica may keep retries queued for `LONGEST_WAIT`, so wait twice that long.
        (quiet.unsigned_abs() > LONGEST_WAIT * 2).then_some(Outcome::Abandoned)
    }
}

/// The records to delete: those that are too old, and the oldest over the cap, ended ones first.
fn surplus(snapshot: &Snapshot, now: Timestamp) -> Vec<&Record> {
    let expired = |record: &Record| now.duration_since(record.spec.last_time) > KEEP_FOR;
    let (advisory, others): (Vec<&Record>, _) =
        snapshot.records.iter().partition(|record| record.spec.is_advisory());
    let mut surplus = Vec::new();
    for mut records in [others, advisory] {
        records.sort_by_key(|record| {
            (!expired(record), record.spec.outcome == Outcome::Blocked, record.spec.last_time)
        });
        let over = records.len().saturating_sub(KEEP_AT_MOST);
        surplus.extend(&records[..over.max(records.partition_point(|record| expired(record)))]);
    }
    surplus
}

impl Writer {
    /// Once `stop` is cancelled it writes all that is left, and returns.
    pub async fn run(&self, stop: &CancellationToken) {
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        for tick in 0_u64.. {
            if stop.run_until_cancelled(ticks.tick()).await.is_none() {
                break;
            }
            self.close_passed();
            self.close_superseded();
            // A stale cache would make objects look gone.
            let trusted = self.cache.stale().is_none();
            if trusted {
                self.audit.record_departures(&self.cache);
            }
            if trusted && tick % TICKS_PER_SURVEY == 0 {
                self.with_world(|world| {
                    self.audit.record_stuck_pods(world);
                    self.clear_delays(world);
                });
            }
            if trusted && tick % TICKS_PER_SWEEP == 0 {
                self.close_ended();
            }
            self.flush(Instant::now(), WRITES_PER_TICK).await;
            if trusted && tick % TICKS_PER_PRUNE == 0 {
                self.prune().await;
            }
        }
        self.close_passed();
        self.audit.record_departures(&self.cache);
        self.flush(Instant::now() + LONGEST_WAIT, usize::MAX).await;
    }

    fn with_world(&self, act: impl FnOnce(World)) {
        let view = self.cache.view();
        act(view.world(Timestamp::now()));
    }

    /// Resets the clock of each pod whose workload has recovered, for its next drain.
    fn clear_delays(&self, world: World) {
        for Record { spec, .. } in world.snapshot.delay_records() {
            let pod = world.snapshot.pods.find(&spec.object.namespace, &spec.object.name);
            let pod = pod.filter(|pod| pod.uid.is(&spec.object.uid) && pod.is_active());
            if pod.zip(spec.waiting_since).is_some_and(|(pod, at)| delay_is_over(world, pod, at)) {
                self.audit.queue.close(RecordKey::of(spec), Outcome::Cleared);
            }
        }
    }

    fn close_passed(&self) {
        let (queue, view) = (&self.audit.queue, self.cache.view());
        let passed = queue.take_passed();
        let own = if passed.is_empty() { Vec::new() } else { queue.keys(false) };
        for (object, uid, settles) in passed {
            let stored =
                view.snapshot.records_about(&object).into_iter().map(|record| &record.spec);
            let stored = stored
                .filter(|record| matches!(record.outcome, Outcome::Blocked | Outcome::Gone))
                .map(RecordKey::of);
            let own =
                own.iter().filter(|key| key.object == object).map(|key| RecordKey::clone(key));
            for key in stored.chain(own).filter(|key| key.uid == uid && settles.covers(key.reason))
            {
                queue.close(key, Outcome::Allowed);
            }
        }
    }

    /// Ends the records of a pod that is now held for other reasons.
    fn close_superseded(&self) {
        let (queue, view) = (&self.audit.queue, self.cache.view());
        for (pod, current) in queue.take_denied() {
            for Record { spec, .. } in view.snapshot.records_about(&pod) {
                let key = RecordKey::of(spec);
                // A delay's clock and a hand-over go on behind another denial.
                let goes_on = spec.waiting_since.is_some() || spec.reason.is(Trait::Handover);
                let is_superseded =
                    current.iter().any(|it| it.is_of_same_request(&key)) && !current.contains(&key);
                if spec.outcome == Outcome::Blocked && is_superseded && !goes_on {
                    queue.close(key, Outcome::Cleared);
                }
            }
        }
    }

    fn close_ended(&self) {
        let (queue, view, now) = (&self.audit.queue, self.cache.view(), Timestamp::now());
        for record in view.snapshot.blocked_records() {
            if let Some(outcome) = ending(&view.snapshot, &record.spec, now) {
                queue.close(RecordKey::of(&record.spec), outcome);
            }
        }
        // Write queued retries as soon as their object is gone, even if another replica has ended
        // the record: `self/AlreadyMoved` reads them.
        for key in queue.keys(true) {
            if !key.uid.is_empty() && is_gone(&view.snapshot, &key) {
                queue.close(RecordKey::clone(&key), Outcome::Gone);
            }
        }
    }

    async fn flush(&self, until: Instant, limit: usize) {
        let writes = futures::stream::iter(self.audit.queue.take(until, limit));
        writes.for_each_concurrent(4, |write| self.write(write)).await;
    }

    async fn write(&self, write: Write) {
        match self.store(&write).await {
            Ok(()) => {}
            Err(error) if error.is_transient() && !matches!(error, ApiError::Unreadable(_)) => {
                return self.audit.queue.retry(write);
            }
            Err(error) => self.give_up(Sink::Record, &error),
        }
        for update in &write.events {
            if let Err(error) = self.announce(&write.key, update).await {
                self.give_up(Sink::Event, &error);
            }
        }
    }

    fn give_up(&self, sink: Sink, error: &ApiError) {
        self.audit.metrics.dropped(sink);
        tracing::warn!(%error, sink = <&str>::from(sink), "dropped an audit write");
    }

    async fn store(&self, write: &Write) -> Result<(), ApiError> {
        let (api, name) = (Api::<DrainRecord>::all(self.client.clone()), write.key.name());
        let stored = bounded(api.get_opt(&name)).await?;
        let before = stored.as_ref().map(|record| record.spec.clone());
        let Some(mut spec) =
            write.updates.iter().fold(before, |spec, update| Some(update.apply(&write.key, spec)))
        else {
            return Ok(());
        };
        spec.draining |= missed_its_cordon(&self.cache.view().snapshot, &spec, Timestamp::now());
        let was_holding = stored.as_ref().is_some_and(|DrainRecord { spec: before, .. }| {
            let reopens = before.outcome != Outcome::Blocked && spec.outcome == Outcome::Blocked;
            before.has_blocked() && !reopens
        });
        let stall = (spec.has_blocked() && !was_holding).then_some(spec.reason);
        if let Some((outcome, at)) = write.close {
            update::close(&mut spec, outcome, at);
        }
        let params = PostParams::default();
        match stored {
            Some(record) if record.spec == spec => return Ok(()),
            Some(record) => {
                bounded(api.replace(&name, &params, &DrainRecord { spec, ..record })).await?
            }
            None => bounded(api.create(&params, &DrainRecord::new(&name, spec))).await?,
        };
        // Every replica may see a stall, but only one of them makes this write.
        stall.into_iter().for_each(|reason| self.audit.metrics.stalled(reason));
        Ok(())
    }

    async fn announce(&self, key: &RecordKey, update: &RecordUpdate) -> Result<(), ApiError> {
        let reason = match update.end {
            Some((outcome @ (Outcome::HandedOver | Outcome::HandoverFailed), _)) => {
                outcome.to_string()
            }
            _ => key.reason.name().into(),
        };
        let notice = Notice {
            about: Subject::new(key.kind, &key.object, &key.uid),
            is_warning: !matches!(update.end, Some((Outcome::HandedOver, _))),
            reason,
            action: update.effect.to_string(),
            message: update.message.clone(),
        };
        events::publish(&self.client, notice).await
    }

    async fn prune(&self) {
        let (api, view) = (Api::<DrainRecord>::all(self.client.clone()), self.cache.view());
        // More than can be written between two rounds.
        let most = 2 * WRITES_PER_TICK * TICKS_PER_PRUNE as usize;
        for record in surplus(&view.snapshot, Timestamp::now()).into_iter().take(most) {
            match bounded(api.delete(&record.key.name, &DeleteParams::default())).await {
                Err(error) if !error.is_not_found() => {
                    return tracing::warn!(%error, "cannot prune DrainRecords");
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests;
