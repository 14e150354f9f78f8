//! One process's part in a roll: it finds the roll, has the plan accepted, and carries that out.

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::progress::{self, Progress};
use super::{Args, claim, commands, not_opened, plan, refuse, rights, scheduled};
use crate::api::{Roll, Stage};
use crate::cli::{Connection, exit_code, load, output};
use crate::cluster::{Cache, Reader, watch};
use crate::drain::{Driver, Performer, RollLedgers, Store, running_job, webhook_namespace};
use crate::groups::World;
use crate::model::Name;
use crate::plan::roll::Terms;
use crate::roll::opening::{self, Opened, Unopened, Wish};
use crate::roll::{Event, Options, Run};
use crate::store::Kind;
use crate::text::abridged;

const FIRST_READ: Duration = Duration::from_secs(10 * 60);

/// `Err` if the command ends here, and has said why.
type OrExit<T> = anyhow::Result<Result<T, ExitCode>>;

pub struct Session<'a> {
    args: &'a Args,
    connection: &'a Connection,
    client: Client,
    store: Store,
    cache: Arc<Cache>,
    _watches: AbortOnDropHandle<()>,
    terms: Terms,
    began: Timestamp,
    /// The UID of the Job that it runs in.
    job: Option<Name>,
}

impl<'a> Session<'a> {
    pub async fn open(args: &'a Args, connection: &'a Connection) -> anyhow::Result<Self> {
        let (began, client) = (Timestamp::now(), connection.client().await?);
        let caller = rights::who_am_i(&client).await?;
        rights::require(&client, &rights::to_roll(args.wish().finish)).await?;
        let (cache, _watches) = follow_cluster(&client).await?;
        let home = scheduled::home(&cache.view().snapshot, &caller);
        let own_job = scheduled::own_job(&client, &cache.view().snapshot, &home).await?;
        Ok(Self {
            args,
            connection,
            // A pod that takes another's place has only what is left of its Job's window.
            began: own_job.as_ref().map_or(began, |job| job.created),
            job: own_job.map(|job| job.uid),
            terms: Terms { home, ..args.terms(caller) },
            store: Store(client.clone()),
            client,
            cache,
            _watches,
        })
    }

    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let cause = match self.roll().await {
            Ok(code) => return Ok(code),
            Err(cause) => cause,
        };
        if self.job.is_some() {
            let (wish, user) = (self.args.wish(), self.terms.caller.user.clone());
            _ = scheduled::note_failure(&self.store, &wish, user, &format!("{cause:#}")).await;
        }
        match cause.downcast_ref() {
            Some(Unopened::StillDue(..)) => refuse(cause),
            _ => Err(cause),
        }
    }

    async fn roll(&self) -> anyhow::Result<ExitCode> {
        let (args, client) = (self.args, &self.client);
        let (gates, jobs) = (args.unattended.gates()?, args.unattended.jobs(client).await?);
        let job_namespace = jobs.as_ref().map(|jobs| jobs.template.namespace.clone());
        let (mut terms, mut wish) = (self.terms.clone(), args.wish());
        terms.home.namespaces.extend(job_namespace.clone());

        let view = self.cache.view();
        let seen = claim::survey(&self.store, view.world(Timestamp::now()), &wish).await?;
        // A later pod of the same Job would take the step again on a node that is well.
        wish.rerun_step &= self.job.is_none() || seen.iter().all(|roll| roll.rerun_in != self.job);
        let mut roll = match self.find(view.world(Timestamp::now()), &seen, &wish).await? {
            Ok(roll) => roll,
            Err(code) => return Ok(code),
        };
        let namespace = webhook_namespace(client).await.context("cannot look for the webhook")?;
        let mut max_parallel = 1;
        if !args.abort {
            if let Some(stored) = roll.namespace_of_its_jobs()
                && job_namespace.as_ref() != Some(stored)
            {
                return refuse(format!(
                    "this roll has a host Job in the namespace {stored}. Go on with a --job whose metadata.namespace is that"
                ));
            }
            roll.job_namespace = job_namespace.or(roll.job_namespace);
            match self.agree(roll, &seen, &wish, terms, namespace.as_deref()).await? {
                Ok(it) => (roll, terms, max_parallel) = (it.roll, it.terms, it.max_parallel),
                Err(code) => return Ok(code),
            }
        } else if let Some(job) = running_job(client, &roll).await? {
            return refuse(format!(
                "a host Job still runs, and may reboot its node. Wait for it, or end it with: kubectl delete job {job}"
            ));
        }

        let mut signals = signals()?;
        let rolls = match claim::claim(&self.store, &seen, &mut roll).await? {
            Ok(rolls) => rolls,
            Err(rival) => return refuse(rival),
        };
        let now = Timestamp::now();
        let options = self.options(max_parallel, !gates.is_empty(), now);
        let performer = Performer {
            client: client.clone(),
            cache: self.cache.clone(),
            ledgers: RollLedgers::new(client.clone(), namespace.as_deref()),
            terms: terms.clone(),
            command: args.exec.clone(),
            jobs,
            gates,
        };
        let mut driver = Driver::new(performer, rolls);
        if args.abort {
            return self.abort(driver, &roll).await;
        }
        let progress =
            Progress::new(args.output.format(), roll.names(|stage| !stage.is_finished()).len());
        let run = Run::new(roll, terms, options, now);
        let run = driver.drive(run, &mut signals, |event| progress.tell(event)).await;
        self.end(driver, run, &progress).await
    }

    /// The roll that the command is about, if this process may work on it.
    async fn find(&self, world: World<'_>, seen: &[Roll], wish: &Wish) -> OrExit<Roll> {
        let found = match self.args.abort {
            true => opening::to_abort(world, seen, wish).map(|it| it.cloned()),
            false => opening::find(world, seen, wish).map(Some),
        };
        let roll = match found {
            Ok(Some(roll)) => roll,
            Ok(None) => {
                return refuse("these nodes are in no unfinished roll. Nothing was changed")
                    .map(Err);
            }
            Err(cause) => return not_opened(cause, self.args, self.connection).map(Err),
        };
        let has_failed_here = self.job.is_some() && roll.failed_in == self.job;
        if let Some(cause) = roll.failure.as_ref().filter(|_| has_failed_here) {
            return refuse(format!("the roll has stopped until the next Job: {cause}")).map(Err);
        }
        match claim::rival(&self.store, world, wish, &roll).await? {
            Some(rival) => refuse(rival).map(Err),
            None => Ok(Ok(roll)),
        }
    }

    /// Prints the plan, and gives it if the flags, the caller's rights and the person allow it.
    async fn agree(
        &self,
        mut roll: Roll,
        seen: &[Roll],
        wish: &Wish,
        terms: Terms,
        webhook_namespace: Option<&str>,
    ) -> OrExit<Opened> {
        if self.args.delete {
            load::require_sight_of_data(&self.cache.forbidden())?;
        }
        let view = self.cache.view();
        let policy = view.policy.for_a_roll();
        let world = World { policy: &policy, ..view.world(Timestamp::now()) };
        roll.rerun_in = self.job.clone().filter(|_| self.args.rerun_step);
        let opened = self.args.propose(world, roll, wish, terms)?;
        if opened.is_refused && self.job.is_some() {
            // A schedule that skips nodes has not failed when only those are left.
            let is_paused = opened.schedule.nodes.is_empty();
            let failure = (!is_paused).then(|| plan::refusal(&opened));
            let roll = Roll { failure, failed_in: self.job.clone(), is_paused, ..opened.roll };
            claim::leave(&self.store, seen, roll).await?;
            return Ok(Err(exit_code(is_paused)));
        } else if opened.is_refused {
            return Ok(Err(exit_code(false)));
        }
        let needed = rights::for_plan(&opened.schedule, webhook_namespace);
        rights::require(&self.client, &needed).await?;
        Ok((self.args.yes || is_confirmed()?).then_some(opened).ok_or(exit_code(false)))
    }

    fn options(&self, max_parallel: usize, has_gates: bool, now: Timestamp) -> Options {
        let unattended = &self.args.unattended;
        Options {
            max_parallel,
            deadline: self.args.timeout.and_then(|timeout| now.checked_add(timeout).ok()),
            window_ends: unattended.window.and_then(|window| self.began.checked_add(window).ok()),
            deregister_for: self.args.deregister_for,
            soak: unattended.soak.unwrap_or_default(),
            has_gates,
        }
    }

    async fn abort(&self, mut driver: Driver, roll: &Roll) -> anyhow::Result<ExitCode> {
        let refusals = driver.take_back(roll).await;
        driver.release(roll, refusals.is_empty()).await.context("cannot update the stored roll")?;
        ensure!(
            refusals.is_empty(),
            "not all was taken back: {}. Run it again",
            abridged(refusals, "; ")
        );
        let stepped = roll.names(|stage| (Stage::Failed..Stage::Opening).contains(&stage));
        output::print(&progress::aborted(roll, &stepped, self.args.output.format()))?;
        Ok(ExitCode::SUCCESS)
    }

    async fn end(
        &self,
        mut driver: Driver,
        mut run: Run,
        progress: &Progress,
    ) -> anyhow::Result<ExitCode> {
        let mut report = run.report();
        let is_well = report.succeeded || report.paused;
        if !report.succeeded {
            report.resume = Some(commands::own());
            report.give_up = Some(commands::abort(&run.roll, self.connection));
        }
        // The nodes that a schedule leaves out stay in sight, as they are still due.
        let has_left_out =
            self.job.is_some() && run.roll.nodes.iter().any(|it| it.stage == Stage::LeftOut);
        let is_over = report.succeeded && !has_left_out;
        run.roll.is_paused = is_well;
        run.roll.failed_in = self.job.clone().filter(|_| !is_well && !run.is_interrupted);
        let report = Event::Report(report);
        driver.announce(&run.roll, &report);
        // Told first: once the roll is removed, the same command would begin a new one.
        progress.tell(report);
        match driver.release(&run.roll, is_over).await {
            Err(cause) if is_over => {
                bail!("the roll is over, but is still stored: {cause}. Run it again to remove it")
            }
            // The next run only waits a little longer.
            _ => Ok(exit_code(is_well)),
        }
    }
}

fn is_confirmed() -> anyhow::Result<bool> {
    Ok(matches!(output::ask("Go ahead? [y/N]")?.to_lowercase().as_str(), "y" | "yes"))
}

/// The cache stays current for as long as the handle is kept.
async fn follow_cluster(client: &Client) -> anyhow::Result<(Arc<Cache>, AbortOnDropHandle<()>)> {
    let cache = Arc::new(Cache::default());
    let watches =
        AbortOnDropHandle::new(tokio::spawn(watch::run(Reader(client.clone()), cache.clone())));
    let (_reading, began) = (output::spinner("Reading the cluster")?, Instant::now());
    while let Some(kind) = cache.unsynced() {
        ensure!(began.elapsed() < FIRST_READ, "cannot list {kind}. `drainguard check` tells why");
        sleep(Duration::from_millis(20)).await;
    }
    let mut forbidden = cache.forbidden();
    forbidden.retain(|kind| *kind != Kind::RECORD);
    if !forbidden.is_empty() {
        let names = Kind::names(&forbidden).join(", ");
        eprintln!("You may not list {names}, so the roll does without them.");
    }
    Ok((cache, watches))
}

fn signals() -> anyhow::Result<UnboundedReceiver<&'static str>> {
    let (sender, receiver) = unbounded_channel();
    let kinds = [
        (SignalKind::interrupt(), "interrupted"),
        (SignalKind::terminate(), "terminated"),
        (SignalKind::hangup(), "its terminal has closed"),
    ];
    for (kind, cause) in kinds {
        let (mut signal, sender) = (signal(kind)?, sender.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| sender.send(cause)) });
    }
    Ok(receiver)
}
