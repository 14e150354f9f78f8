//! A run's own hand-overs. They stay out of the webhook's Leases, as a webhook whose policy does
//! not ask for them would withdraw them.

use parking_lot::Mutex;
use tokio::time::sleep;

use super::{Event, Run, TICK, world};
use crate::api::{Action, Attempt, GroupId, Ledgers, Outcome, Outlook, Reservation};
use crate::cluster::ApiError;
use crate::cluster::live::Live;
use crate::groups::World;
use crate::handover;
use crate::model::Pod;
use crate::plan::roll::Concern;
use crate::rules::handover::Turn;

#[derive(Default)]
pub struct Handovers(Mutex<Ledgers>);

impl Handovers {
    pub fn ledgers(&self) -> Ledgers {
        self.0.lock().clone()
    }

    /// The plan has promised a hand-over, so the pod stays if that fails.
    pub fn failure(&self, pod: &Pod) -> Option<Concern> {
        let ledgers = self.0.lock();
        let mut attempts = ledgers.values().filter_map(|ledger| ledger.attempt.as_ref());
        let message = || format!("{}, whose hand-over has failed", pod.key);
        let has_failed = attempts.any(|attempt| attempt.failed && pod.uid.is(&attempt.uid));
        has_failed.then(|| Concern::new(Outlook::Action, message()))
    }

    /// A switchover first reserves the old primary, so that no other drain counts on it.
    pub async fn begin(
        &self,
        run: &Run<'_>,
        world: World<'_>,
        pod: &Pod,
        (group, attempt): (GroupId, Attempt),
    ) -> Result<(), ApiError> {
        if let Action::Switchover { candidate, .. } = &attempt.action {
            let mut stored = run.ledgers.read_ledger(&group).await?;
            let candidate = world.snapshot.pods.find(&pod.key.namespace, candidate);
            let is_busy = stored.ledger.attempt.as_ref().is_some_and(|it| it.is_running(world.now))
                || candidate.is_none_or(|it| stored.ledger.holder(it, world.now).is_some());
            stored.ledger.reserve(Reservation::new(pod, &attempt.caller, world.now), world.now);
            if is_busy || !run.ledgers.write_ledger(&group, &stored).await? {
                return Ok(());
            }
        }
        self.0.lock().entry(group).or_default().begin(attempt, world.now);
        Ok(())
    }

    pub async fn carry_out(&self, run: &Run<'_>) {
        loop {
            sleep(TICK * 3).await;
            for (group, ledger) in self.ledgers().into_iter().filter(|_| run.pause().is_none()) {
                if let Some(attempt) = ledger.attempt {
                    self.advance(run, &group, attempt).await;
                }
            }
        }
    }

    async fn advance(&self, run: &Run<'_>, group: &GroupId, attempt: Attempt) {
        let view = run.view();
        let world = world(&view);
        let tell = |message| (run.tell)(Event::Handover { node: attempt.node.clone(), message });
        match handover::advance(&run.client, world, &attempt, run.options.terms.caller.can).await {
            Ok(Turn::Asked(message)) => tell(message),
            Ok(Turn::Ended(Outcome::HandoverFailed, why)) if !attempt.failed => {
                run.fail(why);
                let failed = Attempt { failed: true, ..attempt };
                self.0.lock().entry(group.clone()).or_default().attempt = Some(failed);
            }
            Ok(Turn::Ended(..)) => _ = self.0.lock().remove(group),
            _ => {}
        }
    }
}
