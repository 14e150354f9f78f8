//! Drives a roll against a real cluster: it takes a step, stores the roll, and only then acts.

mod gates;
mod jobs;
mod ledgers;
mod nodes;
mod notices;
mod perform;
mod store;
mod template;

use std::sync::Arc;
use std::time::Duration;

pub use gates::{Gates, Prometheus};
use jiff::Timestamp;
pub use jobs::{Jobs, running_job};
pub use ledgers::{RollLedgers, webhook_namespace};
use perform::Grounds;
pub use perform::Performer;
pub use store::{Rolls, Store};
pub use template::Template;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::api::{Finish, Roll};
use crate::cluster::{ApiError, View, events};
use crate::policy::Policy;
use crate::roll::{Action, Answer, Event, Run, Seen, opening};
use crate::store::Kind;
use crate::text::quoted;

const TICK: Duration = Duration::from_millis(50);
/// Shows other processes that this one lives.
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A roll that nobody has renewed for so long can be taken over.
pub const LAPSES_AFTER: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);
const LAST_NOTICES: Duration = Duration::from_secs(2);
const LAST_WRITE: Duration = Duration::from_secs(20);

pub struct Driver {
    performer: Arc<Performer>,
    store: Store,
    rolls: Rolls,
    renewed: Instant,
    /// Why the last write failed.
    trouble: Option<ApiError>,
    /// Another process has the roll now, or it has been given up.
    is_lost: bool,
    /// The resources that RBAC refused from the start.
    forbidden: Vec<Kind>,
    /// The Events that are being written.
    notices: JoinSet<()>,
    /// The cluster's policy, and the roll's that was made from it.
    policies: Option<(Arc<Policy>, Arc<Policy>)>,
}

/// What came of a write.
enum Written {
    Yes,
    /// Another roll wrote first, and the step must be taken again.
    Outdated,
    Lost(String),
}

impl Driver {
    /// `rolls` has the roll, with this process as its holder.
    pub fn new(performer: Performer, rolls: Rolls) -> Self {
        Self {
            store: Store(performer.client.clone()),
            forbidden: performer.cache.forbidden(),
            performer: Arc::new(performer),
            rolls,
            renewed: Instant::now(),
            trouble: None,
            is_lost: false,
            notices: JoinSet::new(),
            policies: None,
        }
    }

    fn view(&mut self) -> View {
        let view = self.performer.cache.view();
        self.policies.take_if(|(seen, _)| !Arc::ptr_eq(seen, &view.policy));
        let derive = || (view.policy.clone(), Arc::new(view.policy.for_a_roll()));
        let policy = self.policies.get_or_insert_with(derive).1.clone();
        View { snapshot: view.snapshot.clone(), policy }
    }

    /// Why nothing may be decided at this moment.
    fn pause(&self, roll: &Roll) -> Option<String> {
        let cache = &self.performer.cache;
        if let Some(error) = &self.trouble {
            return Some(format!("the roll to be stored: {error}"));
        }
        // A deletion rests on what any operator says of its data.
        let stale =
            if roll.finish == Finish::Delete { cache.staleness().any() } else { cache.stale() };
        // An API server that is starting refuses what it will allow in a moment.
        let refused = || cache.forbidden().into_iter().find(|it| !self.forbidden.contains(it));
        let kind = stale.map(|it| it.kind).or_else(refused)?;
        Some(format!("the cache of {kind} to catch up"))
    }

    async fn write(&mut self, own: &Roll, next: Option<&Roll>) -> Result<Written, ApiError> {
        if let Some(rolls) = self.store.write(&self.rolls, &own.id, next).await? {
            self.rolls = rolls;
            return Ok(Written::Yes);
        }
        let rolls = self.store.read().await?;
        Ok(match rolls.get(&own.id) {
            Some(stored) if stored.holder == own.holder => {
                self.rolls = rolls;
                Written::Outdated
            }
            Some(stored) => Written::Lost(format!(
                "another drainguard drain, by {}, has taken the roll over",
                quoted(&stored.user)
            )),
            None => Written::Lost("someone has given the roll up".into()),
        })
    }

    /// Whether what the step has decided may be acted on.
    async fn commit(&mut self, run: &mut Run, next: &mut Run) -> bool {
        let is_stored = self.rolls.get(&next.roll.id) == Some(&next.roll);
        if is_stored && self.renewed.elapsed() < RENEW_EVERY && self.trouble.is_none() {
            return true;
        }
        let (began, was_paused) = (Instant::now(), self.trouble.is_some());
        next.roll.renewed = Timestamp::now();
        match self.write(&next.roll, Some(&next.roll)).await {
            Ok(Written::Yes) => {
                (self.renewed, self.trouble) = (began, None);
                true
            }
            Ok(Written::Outdated) => false,
            Ok(Written::Lost(cause)) => {
                self.is_lost = true;
                run.interrupt(&cause);
                false
            }
            // A paused step asks for nothing, and its clock must run.
            Err(error) => {
                self.trouble = Some(error);
                sleep(RETRY_AFTER).await;
                was_paused
            }
        }
    }

    /// Runs until the roll is over, or has stopped. Each of `signals` is the cause of a stop.
    pub async fn drive(
        &mut self,
        mut run: Run,
        signals: &mut UnboundedReceiver<&'static str>,
        tell: impl Fn(Event),
    ) -> Run {
        let mut actions: JoinSet<(Action, Answer)> = JoinSet::new();
        while !run.is_over && !self.is_lost {
            if let Ok(cause) = signals.try_recv() {
                run.interrupt(cause);
            }
            while let Some(Ok((action, answer))) = actions.try_join_next() {
                run.answer(action, answer, Timestamp::now());
            }
            let (began, pause, view) = (Instant::now(), self.pause(&run.roll), self.view());
            let (others, world) = (self.rolls.others(&run.roll.id), view.world(Timestamp::now()));
            let (mut next, snapshot) =
                run.step(Seen { world, others: &others, pause: pause.as_deref() });
            // A step takes a while in a large cluster, and the watches need their turn.
            let rest = TICK.max(began.elapsed() * 2);
            let has_moved = next.roll != run.roll;
            if !self.commit(&mut run, &mut next).await {
                continue;
            }
            run = next;
            self.pass_on(&mut run, &tell);
            let grounds =
                Arc::new(Grounds { view: View { snapshot, ..view }, memory: run.memory.clone() });
            for action in run.actions.drain(..) {
                let (performer, grounds) = (self.performer.clone(), grounds.clone());
                actions.spawn(async move {
                    let answer = performer.perform(&action, &grounds).await;
                    (action, answer)
                });
            }
            let rest = if has_moved { rest - TICK } else { rest };
            tokio::select! {
                biased;
                Some(cause) = signals.recv() => run.interrupt(cause),
                Some(Ok((action, answer))) = actions.join_next() => {
                    run.answer(action, answer, Timestamp::now())
                }
                () = sleep(rest) => {}
            }
        }
        self.pass_on(&mut run, &tell);
        run
    }

    fn pass_on(&mut self, run: &mut Run, tell: impl Fn(Event)) {
        for event in run.events.drain(..) {
            self.announce(&run.roll, &event);
            tell(event);
        }
    }

    /// An Event is a courtesy, so a roll goes on without the right to write one.
    pub fn announce(&mut self, roll: &Roll, event: &Event) {
        let client = self.performer.client.clone();
        if let Some(notice) = notices::of(roll, event) {
            self.notices.spawn(async move { _ = events::publish(&client, notice).await });
        }
    }

    /// Removes a roll that is over. Any other is left for the next run to take over at once.
    pub async fn release(&mut self, roll: &Roll, is_over: bool) -> Result<(), ApiError> {
        let left = Some(Roll { holder: None, ..roll.clone() }).filter(|_| !is_over);
        let write = async {
            while !self.is_lost {
                match self.write(roll, left.as_ref()).await {
                    Ok(Written::Outdated) => {}
                    Ok(_) => break,
                    Err(error) => {
                        self.trouble = Some(error);
                        sleep(RETRY_AFTER).await;
                    }
                }
            }
        };
        let ended = timeout(LAST_WRITE, write).await;
        _ = timeout(LAST_NOTICES, std::mem::take(&mut self.notices).join_all()).await;
        ended.map_err(|_| self.trouble.take().unwrap_or(ApiError::Timeout))
    }

    /// Takes back all that the roll has set. Gives what could not be.
    pub async fn take_back(&mut self, roll: &Roll) -> Vec<String> {
        use futures::StreamExt;
        let grounds = Grounds { view: self.view(), memory: Default::default() };
        let (performer, grounds) = (&self.performer, &grounds);
        let answers = futures::stream::iter(opening::undoing(roll))
            .map(async |action| performer.perform(&action, grounds).await)
            .buffered(16);
        let refusal =
            |answer| if let Answer::Refused(why) = answer { Some(why.message) } else { None };
        answers.collect::<Vec<_>>().await.into_iter().filter_map(refusal).collect()
    }
}
