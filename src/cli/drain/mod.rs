//! `drainguard drain`: plans a roll, asks, and carries it out.

mod args;
mod claim;
pub mod commands;
mod plan;
mod progress;
mod rights;
mod scheduled;
mod unattended;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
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

pub use self::args::{Args, EXAMPLES};
use self::plan::Proposal;
use self::progress::Progress;
use super::output::{self, Format};
use super::{Connection, dump, load};
use crate::api::{Roll, Stage};
use crate::cluster::{Cache, Reader, watch};
use crate::drain::{Driver, Performer, RollLedgers, Store, running_job, webhook_namespace};
use crate::groups::World;
use crate::model::Name;
use crate::operators;
use crate::plan::roll::Terms;
use crate::policy::Policy;
use crate::roll::opening::{self, Choices, Opened, Unopened, Wish};
use crate::roll::{Event, Options, Report, Run};
use crate::store::Kind;
use crate::text::{abridged, plain};

const FIRST_READ: Duration = Duration::from_secs(10 * 60);

impl Args {
    /// Plans what is left of the roll, and prints that.
    fn propose(
        &self,
        world: World,
        roll: Roll,
        wish: &Wish,
        terms: Terms,
    ) -> anyhow::Result<Opened> {
        let choices = Choices {
            max_parallel: self.max_parallel.map(NonZeroUsize::get),
            skip_refused: self.skip_blocked,
        };
        let opened = opening::open(world, roll, wish, terms, choices);
        Proposal::new(&opened).print(self.output)?;
        Ok(opened)
    }
}

fn is_confirmed() -> anyhow::Result<bool> {
    Ok(matches!(output::ask("Go ahead? [y/N]")?.to_lowercase().as_str(), "y" | "yes"))
}

fn refuse(cause: impl std::fmt::Display) -> anyhow::Result<ExitCode> {
    eprintln!("drainguard: {}", plain(&format!("{cause:#}")));
    Ok(super::exit_code(false))
}

fn not_opened(cause: Unopened, args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    match &cause {
        Unopened::Overlaps(roll, _) => {
            refuse(format!("{cause}. {}", commands::both_ways(roll, connection)))
        }
        Unopened::StillDue(..) if args.dry_run => refuse(cause),
        Unopened::NoneDue => {
            Progress::new(args.output.format(), 0)
                .tell(Event::Report(Report { succeeded: true, ..Report::default() }));
            Ok(ExitCode::SUCCESS)
        }
        _ => Err(cause.into()),
    }
}

async fn dry_run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    args.unattended.template("default")?;
    let client = if args.from.is_empty() { Some(connection.client().await?) } else { None };
    let loaded = match &client {
        Some(client) => load::cluster(client).await?,
        None => dump::read(&args.from)?,
    };
    let policy = Policy::of(&loaded.snapshot, operators::catalog()).for_a_roll();
    let (world, wish) =
        (operators::world(&loaded.snapshot, &policy, Timestamp::now()), args.wish());
    let (rolls, caller) = match client {
        Some(client) => (
            claim::survey(&Store(client.clone()), world, &wish).await?,
            rights::who_am_i(&client).await?,
        ),
        None => Default::default(),
    };
    let opened = match opening::find(world, &rolls, &wish) {
        Ok(roll) => args.propose(world, roll, &wish, args.terms(caller))?,
        Err(cause) => return not_opened(cause, args, connection),
    };
    if !opened.is_refused && args.output.format() == Format::Text {
        output::print("It would go ahead.\n")?;
    }
    loaded.caveats().iter().for_each(|caveat| eprintln!("{}", plain(caveat)));
    Ok(super::exit_code(!opened.is_refused))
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
    forbidden.retain(|kind| *kind != Kind::RECORD.to_string());
    if !forbidden.is_empty() {
        eprintln!("You may not list {}, so the roll does without them.", forbidden.join(", "));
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

async fn abort(mut driver: Driver, roll: &Roll, format: Format) -> anyhow::Result<ExitCode> {
    let refusals = driver.take_back(roll).await;
    driver.release(roll, refusals.is_empty()).await.context("cannot update the stored roll")?;
    ensure!(
        refusals.is_empty(),
        "not all was taken back: {}. Run it again",
        abridged(refusals, "; ")
    );
    let stepped = roll.names(|stage| (Stage::Failed..Stage::Opening).contains(&stage));
    output::print(&progress::aborted(roll, &stepped, format)).map(|()| ExitCode::SUCCESS)
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    if args.dry_run {
        return dry_run(args, connection).await;
    }
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if !args.yes && !args.abort && (!is_terminal || args.output.format() == Format::Json) {
        bail!(
            "there is no terminal to ask on. Add --yes to go ahead, or --dry-run to see the plan"
        );
    }
    let (began, client) = (Timestamp::now(), connection.client().await?);
    let caller = rights::who_am_i(&client).await?;
    rights::require(&client, &rights::to_roll(args.wish().finish)).await?;
    let (cache, _watches) = follow_cluster(&client).await?;
    let home = scheduled::home(&cache.view().snapshot, &caller);
    let own_job = scheduled::own_job(&client, &cache.view().snapshot, &home).await?;
    let session = Session {
        // A pod that takes another's place has only what is left of its Job's window.
        began: own_job.as_ref().map_or(began, |job| job.created),
        job: own_job.map(|job| job.uid),
        terms: Terms { home, ..args.terms(caller) },
        client,
        cache,
    };
    let (store, user, is_scheduled) =
        (Store(session.client.clone()), session.terms.caller.user.clone(), session.job.is_some());
    let ended = roll(args, connection, session).await;
    if let Some(cause) = ended.as_ref().err().filter(|_| is_scheduled) {
        _ = scheduled::note_failure(&store, &args.wish(), user, &format!("{cause:#}")).await;
    }
    match ended {
        Err(cause) if matches!(cause.downcast_ref(), Some(Unopened::StillDue(..))) => refuse(cause),
        ended => ended,
    }
}

/// A process that has reached the cluster.
struct Session {
    client: Client,
    cache: Arc<Cache>,
    terms: Terms,
    began: Timestamp,
    /// The UID of the Job that it runs in.
    job: Option<Name>,
}

async fn roll(args: &Args, connection: &Connection, session: Session) -> anyhow::Result<ExitCode> {
    let Session { client, cache, mut terms, began, job: job_uid } = session;
    let (gates, jobs) = (args.unattended.gates()?, args.unattended.jobs(&client).await?);
    let job_namespace = jobs.as_ref().map(|jobs| jobs.template.namespace.clone());
    terms.home.namespaces.extend(job_namespace.clone());
    let (store, view, mut wish) = (Store(client.clone()), cache.view(), args.wish());
    let seen = claim::survey(&store, view.world(Timestamp::now()), &wish).await?;
    // A later pod of the same Job would take the step again on a node that is well.
    wish.rerun_step &= job_uid.is_none() || seen.iter().all(|roll| roll.rerun_in != job_uid);
    let found = match args.abort {
        true => opening::to_abort(view.world(Timestamp::now()), &seen, &wish).map(|it| it.cloned()),
        false => opening::find(view.world(Timestamp::now()), &seen, &wish).map(Some),
    };
    let mut roll = match found {
        Ok(Some(roll)) => roll,
        Ok(None) => return refuse("these nodes are in no unfinished roll. Nothing was changed"),
        Err(cause) => return not_opened(cause, args, connection),
    };
    if let Some(cause) =
        roll.failure.as_ref().filter(|_| job_uid.is_some() && roll.failed_in == job_uid)
    {
        return refuse(format!("the roll has stopped until the next Job: {cause}"));
    }
    if let Some(rival) = claim::rival(&store, view.world(Timestamp::now()), &wish, &roll).await? {
        return refuse(rival);
    }
    let namespace = webhook_namespace(&client).await.context("cannot look for the webhook")?;
    let mut max_parallel = 1;
    if args.abort {
        if let Some(job) = running_job(&client, &roll).await? {
            return refuse(format!(
                "a host Job still runs, and may reboot its node. Wait for it, or end it with: kubectl delete job {job}"
            ));
        }
    } else {
        let view = cache.view();
        let policy = view.policy.for_a_roll();
        roll.job_namespace = job_namespace.or(roll.job_namespace);
        roll.rerun_in = job_uid.clone().filter(|_| args.rerun_step);
        let opened = args.propose(
            World { policy: &policy, ..view.world(Timestamp::now()) },
            roll,
            &wish,
            terms,
        )?;
        if opened.is_refused && job_uid.is_some() {
            // A schedule that skips nodes has not failed when only those are left.
            let is_paused = opened.schedule.nodes.is_empty();
            let failure = (!is_paused).then(|| plan::refusal(&opened));
            claim::leave(
                &store,
                &seen,
                Roll { failure, failed_in: job_uid, is_paused, ..opened.roll },
            )
            .await?;
            return Ok(super::exit_code(is_paused));
        } else if opened.is_refused {
            return Ok(super::exit_code(false));
        }
        rights::require(&client, &rights::for_plan(&opened.schedule, namespace.as_deref())).await?;
        if !args.yes && !is_confirmed()? {
            return Ok(super::exit_code(false));
        }
        (roll, terms, max_parallel) = (opened.roll, opened.terms, opened.max_parallel);
    }

    let mut signals = signals()?;
    let rolls = match claim::claim(&store, &seen, &mut roll).await? {
        Ok(rolls) => rolls,
        Err(rival) => return refuse(rival),
    };
    let now = Timestamp::now();
    let options = Options {
        max_parallel,
        deadline: args.timeout.and_then(|timeout| now.checked_add(timeout).ok()),
        window_ends: args.unattended.window.and_then(|window| began.checked_add(window).ok()),
        deregister_for: args.deregister_for,
        soak: args.unattended.soak.unwrap_or_default(),
        has_gates: !gates.is_empty(),
    };
    let ledgers = RollLedgers::new(client.clone(), namespace.as_deref());
    let performer = Performer {
        client,
        cache,
        ledgers,
        terms: terms.clone(),
        command: args.exec.clone(),
        jobs,
        gates,
    };
    let mut driver = Driver::new(performer, rolls);
    if args.abort {
        return abort(driver, &roll, args.output.format()).await;
    }
    let progress =
        Progress::new(args.output.format(), roll.names(|stage| !stage.is_finished()).len());
    let run = Run::new(roll, terms, options, now);
    let run = driver.drive(run, &mut signals, |event| progress.tell(event)).await;
    end(driver, run, job_uid, &progress, connection).await
}

async fn end(
    mut driver: Driver,
    mut run: Run,
    job: Option<Name>,
    progress: &Progress,
    connection: &Connection,
) -> anyhow::Result<ExitCode> {
    let mut report = run.report();
    let is_well = report.succeeded || report.paused;
    if !report.succeeded {
        report.resume = Some(commands::own());
        report.give_up = Some(commands::abort(&run.roll, connection));
    }
    // The nodes that a schedule leaves out stay in sight, as they are still due.
    let has_left_out = job.is_some() && run.roll.nodes.iter().any(|it| it.stage == Stage::LeftOut);
    let is_over = report.succeeded && !has_left_out;
    run.roll.is_paused = is_well;
    run.roll.failed_in = job.filter(|_| !is_well && !run.is_interrupted);
    let report = Event::Report(report);
    driver.announce(&run.roll, &report);
    // Told first: once the roll is removed, the same command would begin a new one.
    progress.tell(report);
    match driver.release(&run.roll, is_over).await {
        Err(cause) if is_over => {
            bail!("the roll is over, but is still stored: {cause}. Run it again to remove it")
        }
        // The next run only waits a little longer.
        _ => Ok(super::exit_code(is_well)),
    }
}
