//! Carries out `drainguard drain`. The engine's `roll` decides each step, from the live cluster.

mod checkpoints;
mod event;
mod evict;
mod finish;
mod handovers;
mod ledgers;
mod node;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use checkpoints::{Checkpoints, Found};
pub use event::{Event, Outcome, Report};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use kube::Client;
pub use ledgers::{RollLedgers, webhook_namespace};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use self::event::{NodeReport, OutageReport};
use self::handovers::Handovers;
use crate::api::{Finish, Stage};
use crate::cluster::memory::SharedMemory;
use crate::cluster::{Cache, View};
use crate::groups::World;
use crate::model::Name;
use crate::plan::roll::{Concern, Recovery, Terms, Waves, before_start};
use crate::policy::Policy;

const TICK: Duration = Duration::from_millis(100);
/// How long something that needs a person must last, as a cluster passes through odd states.
const CONFIRM_FOR: Duration = Duration::from_secs(15);
/// How long controllers get to create and place a pod.
const SETTLE_FOR: Duration = Duration::from_secs(3);
/// How long the nodes whose command has begun get after the timeout.
const GRACE: Duration = Duration::from_secs(15);

pub struct Options {
    pub terms: Terms,
    pub command: Option<String>,
    pub max_parallel: usize,
    pub deadline: Option<Instant>,
}

/// What the nodes' tasks share.
#[derive(Default)]
struct State {
    /// The nodes under way, and what each is waiting for.
    out: BTreeMap<Name, Option<Concern>>,
    /// The nodes that still have pods to move.
    full: BTreeSet<Name>,
    reports: Vec<NodeReport>,
    failures: Vec<String>,
    /// A node has not come back from its reboot, so no other is rebooted.
    has_lost_a_node: bool,
    recovery: Recovery,
    awaited: Option<String>,
    /// The cluster's policy, and the roll's that was made from it.
    policies: Option<(Arc<Policy>, Arc<Policy>)>,
}

pub struct Run<'a> {
    client: Client,
    cache: &'a Cache,
    options: Options,
    checkpoints: &'a Checkpoints,
    ledgers: RollLedgers,
    handovers: Handovers,
    memory: SharedMemory,
    tell: &'a dyn Fn(Event),
    began: Timestamp,
    state: Mutex<State>,
}

/// Tells when a hold that needs a person has lasted.
#[derive(Default)]
struct Confirmation(Option<Instant>);

impl Confirmation {
    fn has_lasted(&mut self, is_hopeless: bool) -> bool {
        self.0 = is_hopeless.then(|| self.0.unwrap_or_else(Instant::now));
        self.0.is_some_and(|since| since.elapsed() >= CONFIRM_FOR)
    }
}

fn world(view: &View) -> World<'_> {
    view.world(Timestamp::now())
}

impl<'a> Run<'a> {
    pub fn new(
        client: Client,
        cache: &'a Cache,
        checkpoints: &'a Checkpoints,
        ledgers: RollLedgers,
        options: Options,
        tell: &'a dyn Fn(Event),
    ) -> Self {
        let (handovers, memory, state) = Default::default();
        let began = Timestamp::now();
        Self { client, cache, options, checkpoints, ledgers, handovers, memory, tell, began, state }
    }

    fn view(&self) -> View {
        let (view, mut state) = (self.cache.view(), self.state.lock());
        state.policies.take_if(|(seen, _)| !Arc::ptr_eq(seen, &view.policy));
        let derive = || (view.policy.clone(), Arc::new(view.policy.for_a_roll()));
        let policy = state.policies.get_or_insert_with(derive).1.clone();
        View { snapshot: view.snapshot.clone(), policy }
    }

    fn is_late(&self, grace: Duration) -> bool {
        self.options.deadline.is_some_and(|deadline| deadline.elapsed() > grace)
    }

    /// Why nothing may be changed at this moment.
    fn pause(&self) -> Option<Concern> {
        let stale = self.cache.stale().map(|it| format!("the cache of {} to catch up", it.kind));
        let unsure =
            || (!self.checkpoints.is_held()).then(|| "the API server to answer".to_owned());
        stale.or_else(unsure).map(Concern::wait)
    }

    pub fn fail(&self, cause: String) {
        self.state.lock().failures.push(cause.clone());
        (self.tell)(Event::Failed { cause });
    }

    /// Runs until every node is done and what was moved has recovered, or until a failure.
    pub async fn roll(&self, queue: Vec<Name>) {
        tokio::select! {
            () = self.schedule(queue) => {}
            cause = self.checkpoints.keep() => self.fail(cause.to_string()),
            () = self.follow_workloads() => {}
            () = self.handovers.carry_out(self) => {}
        }
    }

    async fn follow_workloads(&self) {
        loop {
            if self.cache.stale().is_none() {
                let view = self.view();
                let failure = {
                    let mut state = self.state.lock();
                    let out: Vec<Name> = state.out.keys().cloned().collect();
                    state.recovery.observe(world(&view), &out)
                };
                failure.into_iter().for_each(|cause| self.fail(cause));
                self.memory.prune(world(&view));
            }
            sleep(TICK).await;
        }
    }

    async fn schedule(&self, mut queue: Vec<Name>) {
        self.state.lock().full = queue.iter().cloned().collect();
        // So that no pod moves twice.
        if self.options.terms.finish == Finish::Delete
            && let Err(cause) = self.checkpoints.cordon_all(&queue).await
        {
            return self.fail(format!("{cause:#}"));
        }
        let is_under_way = |node: &mut Name| self.checkpoints.stage(node).is_under_way();
        let mut starting: Vec<Name> = queue.extract_if(.., is_under_way).collect();
        let (mut tasks, mut idle_since) = (FuturesUnordered::new(), Instant::now());
        let (mut confirmation, mut rest) = (Confirmation::default(), TICK);
        loop {
            for node in std::mem::take(&mut starting) {
                self.state.lock().out.insert(node.clone(), None);
                tasks.push(self.work_on(node));
            }
            if tasks.is_empty() {
                sleep(rest).await;
            } else {
                _ = tokio::time::timeout(rest, tasks.next()).await;
                idle_since = Instant::now();
            }
            let (began, has_failed) = (Instant::now(), !self.state.lock().failures.is_empty());
            let mut concern = self.pause();
            if concern.is_none() && !has_failed && !self.is_late(Duration::ZERO) {
                let expects_missing = !tasks.is_empty() || idle_since.elapsed() < SETTLE_FOR;
                (starting, concern) = self.next_nodes(&mut queue, expects_missing);
            }
            // Looking takes a while in a large cluster, and the nodes' tasks need their turn.
            rest = TICK.max(began.elapsed() * 2);
            if !tasks.is_empty() || !starting.is_empty() {
                confirmation.has_lasted(false);
                continue;
            }
            if has_failed {
                return;
            }
            let view = self.view();
            let recovery = || self.state.lock().recovery.awaited(world(&view)).map(Concern::wait);
            let next = || queue.first().map(|node| Concern::wait(format!("the turn of {node}")));
            let Some(concern) = concern.or_else(recovery).or_else(next) else { return };
            if self.is_late(Duration::ZERO) {
                return self
                    .fail(format!("the timeout passed while waiting for {}", concern.message));
            }
            if confirmation.has_lasted(concern.needs_a_person()) {
                return self.fail(concern.message);
            }
            let before = self.state.lock().awaited.replace(event::gist(&concern.message));
            if before != Some(event::gist(&concern.message)) {
                (self.tell)(Event::Waiting { node: None, message: concern.message });
            }
        }
    }

    /// The nodes to start now, and what holds up the others.
    fn next_nodes(
        &self,
        queue: &mut Vec<Name>,
        expects_missing: bool,
    ) -> (Vec<Name>, Option<Concern>) {
        let out: Vec<Name> = self.state.lock().out.keys().cloned().collect();
        let (view, terms) = (self.view(), &self.options.terms);
        let (world, mut concerns) = (world(&view), Vec::new());
        let mut waves =
            Waves::new(world, terms.finish, self.began).expecting_missing(expects_missing);
        let slots = self.options.max_parallel.saturating_sub(out.len());
        let starting = waves.fill(&out, queue, slots, |node| {
            let concern = before_start(world, terms, node);
            let named = |it: Concern| Concern { message: format!("{node}: {}", it.message), ..it };
            concern.map(|concern| concerns.push(named(concern))).is_none()
        });
        let is_idle = out.is_empty() && starting.is_empty();
        let group = queue.iter().filter(|_| is_idle).find_map(|node| waves.awaited_group(node));
        let group = group.map(|group| Concern::wait(format!("{group} to be healthy")));
        (starting, group.or_else(|| concerns.into_iter().min_by_key(Concern::needs_a_person)))
    }

    /// `nodes` are all that the run was to do.
    pub fn report(&self, nodes: &[Name]) -> Report {
        let mut state = self.state.lock();
        let mut reports = std::mem::take(&mut state.reports);
        for name in nodes {
            if !reports.iter().any(|report| report.name == *name) {
                reports.push(NodeReport::new(name));
            }
        }
        for report in &mut reports {
            report.outcome = match self.checkpoints.stage(&report.name) {
                Stage::Queued => Outcome::NotStarted,
                Stage::Done | Stage::Closing => Outcome::Done,
                _ => Outcome::Unfinished,
            };
        }
        let outages = state.recovery.outages.iter().map(|(workload, outage)| OutageReport {
            workload: workload.clone(),
            seconds: event::seconds(outage.lasted.unsigned_abs()),
            ended: outage.has_ended,
        });
        Report {
            succeeded: state.failures.is_empty(),
            seconds: event::seconds(Timestamp::now().duration_since(self.began).unsigned_abs()),
            nodes: reports,
            downtime: outages.collect(),
            failures: state.failures.clone(),
            resume: None,
            give_up: None,
        }
    }
}
