//! `drainguard drain`: plans a roll, asks, and carries it out.

mod claim;
pub mod commands;
mod plan;
mod progress;
mod rights;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use self::plan::Proposal;
use self::progress::Progress;
use super::output::{self, Format};
use super::{Connection, dump, load, values};
use crate::api::{Finish, Roll, Stage};
use crate::cluster::{Cache, Reader, watch};
use crate::drain::{Driver, Performer, RollLedgers, Store, webhook_namespace};
use crate::groups::{Caller, World};
use crate::model::Selector;
use crate::operators;
use crate::plan::roll::{Flags, Terms};
use crate::policy::Policy;
use crate::roll::opening::{self, Choices, Opened, Unopened, Wish};
use crate::roll::{Event, Options, Run};
use crate::store::Kind;
use crate::text::{abridged, plain};

const FIRST_READ: Duration = Duration::from_secs(10 * 60);

pub const EXAMPLES: &str = "\
Exits with 1 if the plan is refused or the roll stops early, and 2 on an error.
After a failure, a crash or Ctrl-C, the same command goes on.

Examples:
  drainguard drain -l pool=old --dry-run
  drainguard drain -l pool=workers --reboot --exec 'ssh \"$NODE\" sudo shutdown -r +1'
  drainguard drain -l pool=old --delete --exec 'destroy-the-machine \"$NODE\"' --yes
  drainguard drain -l pool=workers --abort";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// The nodes
    #[arg(group = "which", value_name = "NODE")]
    nodes: Vec<String>,
    /// The nodes with these labels
    #[arg(group = "which", short = 'l', long)]
    selector: Option<Selector>,
    /// Wait for each empty node to come back with a new boot ID, and uncordon it
    #[arg(long, conflicts_with = "delete")]
    reboot: bool,
    /// Cordon all the nodes first, and delete each Node once it is empty
    #[arg(long)]
    delete: bool,
    /// A shell command to run for each empty node, with its name in $NODE
    #[arg(long, value_name = "COMMAND")]
    exec: Option<String>,
    /// How many nodes may be out at once [default: a tenth of them, and at least 1]
    #[arg(long, value_name = "N")]
    max_parallel: Option<NonZeroUsize>,
    /// Go ahead with the downtime that the plan names
    #[arg(long)]
    accept_downtime: bool,
    /// Go ahead although the plan names pods that no node can take
    #[arg(long)]
    accept_stranded: bool,
    /// Leave out the nodes that are blocked, or whose downtime is not accepted
    #[arg(long)]
    skip_blocked: bool,
    /// Evict pods that have no owner
    #[arg(long)]
    force: bool,
    /// Evict pods that have an emptyDir
    #[arg(long)]
    delete_emptydir_data: bool,
    /// Restart no Deployment to bring a pod's successor up first
    #[arg(long)]
    no_surge: bool,
    /// Count on an autoscaler to add a node like each that goes [default: for Karpenter's nodes]
    #[arg(long)]
    autoscaled: bool,
    /// How long load balancers get to stop sending to a node
    #[arg(long, value_parser = values::duration, value_name = "DURATION", default_value = "60s")]
    deregister_for: SignedDuration,
    /// Take the step again on a node whose step has an unknown result, or that has not come back
    #[arg(long)]
    rerun_step: bool,
    /// Give up the unfinished roll of these nodes, and take back all that it has set
    #[arg(long, conflicts_with = "dry_run")]
    abort: bool,
    /// Print the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Plan from a kubectl dump instead of the cluster. Repeatable; - is standard input
    #[arg(long, requires = "dry_run", value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Do not ask. Required unless this is a terminal
    #[arg(short, long)]
    yes: bool,
    /// Stop after this long, such as 2h
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    timeout: Option<SignedDuration>,
    /// Output format. JSON has one event a line
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

impl Args {
    fn wish(&self) -> Wish {
        let names = self.nodes.iter().map(|name| name.strip_prefix("node/").unwrap_or(name).into());
        let finish = match (self.reboot, self.delete) {
            (true, _) => Finish::Reboot,
            (_, true) => Finish::Delete,
            _ => Finish::Cordon,
        };
        Wish { names: names.collect(), selector: self.selector.clone(), finish }
    }

    fn terms(&self, caller: Caller) -> Terms {
        let flags = Flags {
            downtime: self.accept_downtime,
            stranded: self.accept_stranded,
            ownerless_pods: self.force,
            empty_dirs: self.delete_emptydir_data,
            no_surge: self.no_surge,
            autoscaled: self.autoscaled,
            has_command: self.exec.is_some(),
        };
        Terms::new(self.wish().finish, flags, caller)
    }

    /// Plans what is left of the roll, and prints that.
    fn propose(&self, world: World, roll: Roll, caller: Caller) -> anyhow::Result<Opened> {
        let choices = Choices {
            max_parallel: self.max_parallel.map(NonZeroUsize::get),
            skip_refused: self.skip_blocked,
            rerun_step: self.rerun_step,
        };
        let opened = opening::open(world, roll, &self.wish(), self.terms(caller), choices);
        Proposal::new(&opened).print(self.output)?;
        Ok(opened)
    }
}

fn is_confirmed() -> anyhow::Result<bool> {
    output::print("Go ahead? [y/N] ")?;
    std::io::Write::flush(&mut std::io::stdout())?;
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn refuse(cause: impl std::fmt::Display) -> anyhow::Result<ExitCode> {
    eprintln!("drainguard: {}", plain(&format!("{cause:#}")));
    Ok(super::exit_code(false))
}

fn not_opened(cause: Unopened, connection: &Connection) -> anyhow::Result<ExitCode> {
    match &cause {
        Unopened::Overlaps(roll, _) => {
            refuse(format!("{cause}. {}", commands::both_ways(roll, connection)))
        }
        _ => Err(cause.into()),
    }
}

async fn dry_run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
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
        Ok(roll) => args.propose(world, roll, caller)?,
        Err(cause) => return not_opened(cause, connection),
    };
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
    if !args.yes && !args.abort && (!is_terminal || args.output == Format::Json) {
        bail!(
            "there is no terminal to ask on. Add --yes to go ahead, or --dry-run to see the plan"
        );
    }
    let (client, wish) = (connection.client().await?, args.wish());
    let (store, caller) = (Store(client.clone()), rights::who_am_i(&client).await?);
    rights::require(&client, &rights::to_roll(wish.finish)).await?;
    let (cache, _watches) = follow_cluster(&client).await?;

    let view = cache.view();
    let seen = claim::survey(&store, view.world(Timestamp::now()), &wish).await?;
    let found = match args.abort {
        true => opening::to_abort(view.world(Timestamp::now()), &seen, &wish).map(|it| it.cloned()),
        false => opening::find(view.world(Timestamp::now()), &seen, &wish).map(Some),
    };
    let mut roll = match found {
        Ok(Some(roll)) => roll,
        Ok(None) => return refuse("these nodes are in no unfinished roll. Nothing was changed"),
        Err(cause) => return not_opened(cause, connection),
    };
    if let Some(rival) = claim::rival(&store, view.world(Timestamp::now()), &wish, &roll).await? {
        return refuse(rival);
    }
    let namespace = webhook_namespace(&client).await.context("cannot look for the webhook")?;
    let (mut terms, mut max_parallel) = (args.terms(caller.clone()), 1);
    if !args.abort {
        let view = cache.view();
        let policy = view.policy.for_a_roll();
        let opened =
            args.propose(World { policy: &policy, ..view.world(Timestamp::now()) }, roll, caller)?;
        if opened.is_refused {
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
    let ledgers = RollLedgers::new(client.clone(), namespace.as_deref());
    let performer =
        Performer { client, cache, ledgers, terms: terms.clone(), command: args.exec.clone() };
    let mut driver = Driver::new(performer, rolls);
    if args.abort {
        return abort(driver, &roll, args.output).await;
    }
    let now = Timestamp::now();
    let deadline = args.timeout.and_then(|timeout| now.checked_add(timeout).ok());
    let options = Options { max_parallel, deadline, deregister_for: args.deregister_for };
    let progress = Progress::new(args.output, roll.names(|stage| !stage.is_finished()).len());
    let run = Run::new(roll, terms, options, now);
    let run = driver.drive(run, &mut signals, |event| progress.tell(event)).await;

    let mut report = run.report();
    let succeeded = report.succeeded;
    if !succeeded {
        report.resume = Some(commands::own());
        report.give_up = Some(commands::abort(&run.roll, connection));
    }
    // Told first: once the roll is removed, the same command would begin a new one.
    progress.tell(Event::Report(report));
    match driver.release(&run.roll, succeeded).await {
        Err(cause) if succeeded => {
            bail!("the roll is over, but is still stored: {cause}. Run it again to remove it")
        }
        // The next run only waits a little longer.
        _ => Ok(super::exit_code(succeeded)),
    }
}
