//! `drainguard drain`: plans a roll, asks, and carries it out.

mod plan;
mod progress;
mod selection;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use kube::{Api, Client};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::plan::Proposal;
use self::progress::Progress;
use self::selection::Selection;
use super::output::{self, Format};
use super::{Connection, dump, load, values};
use crate::api::{Checkpoint, Finish, Handover, Reason, Stage};
use crate::cluster::access::{self, Right};
use crate::cluster::{Cache, Reader, bounded, watch};
use crate::drain::{Checkpoints, Event, Options, Outcome, RollLedgers, Run, webhook_namespace};
use crate::groups::Caller;
use crate::model::{Name, Selector};
use crate::operators;
use crate::plan::roll::{Consent, Request, Schedule, Terms};
use crate::policy::Policy;
use crate::store::{Kind, Snapshot};
use crate::text::{plain, word};

const FIRST_READ: Duration = Duration::from_secs(10 * 60);
const LAST_WRITES: Duration = Duration::from_secs(20);

pub const EXAMPLES: &str = "\
Exits with 1 if the plan is refused or the roll stops early, and 2 on an error.
After a failure, a crash or Ctrl-C, the same command goes on.

Examples:
  drainguard drain -l pool=old --dry-run
  drainguard drain -l pool=workers --reboot --exec 'ssh \"$NODE\" sudo shutdown -r +1'
  drainguard drain -l pool=old --delete --exec 'destroy-the-machine \"$NODE\"' --yes";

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
    /// Leave out the nodes that are blocked, or whose downtime is not accepted
    #[arg(long)]
    skip_blocked: bool,
    /// Evict pods that have no owner
    #[arg(long)]
    force: bool,
    /// Evict pods that have an emptyDir
    #[arg(long)]
    delete_emptydir_data: bool,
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
    fn finish(&self) -> Finish {
        match (self.reboot, self.delete) {
            (true, _) => Finish::Reboot,
            (_, true) => Finish::Delete,
            _ => Finish::Cordon,
        }
    }

    fn propose(&self, snapshot: &Snapshot, nodes: &Selection, caller: Caller) -> (Proposal, Terms) {
        let consent = Consent {
            downtime: self.accept_downtime,
            ownerless_pods: self.force,
            empty_dirs: self.delete_emptydir_data,
        };
        let mut terms = Terms::new(self.finish(), consent, caller);
        let tenth = (nodes.all().len() / 10).max(1);
        let request = Request {
            nodes: &nodes.to_do,
            under_way: &nodes.under_way,
            max_parallel: self.max_parallel.map_or(tenth, NonZeroUsize::get),
            skip_refused: self.skip_blocked,
        };
        let policy = Policy::of(snapshot, operators::catalog()).for_a_roll();
        let schedule =
            Schedule::new(operators::world(snapshot, &policy, Timestamp::now()), &terms, &request);
        if consent.downtime {
            terms.accepted = schedule.downtime();
        }
        (Proposal::new(schedule, &terms, &request, nodes), terms)
    }
}

async fn who_am_i(client: &Client) -> anyhow::Result<Caller> {
    let (api, params) = (Api::all(client.clone()), PostParams::default());
    let review = bounded(api.create(&params, &SelfSubjectReview::default())).await;
    let review = review.map_err(|error| load::explain("reach the cluster", error))?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    let pod =
        user.extra.and_then(|mut it| it.remove("authentication.kubernetes.io/pod-uid")?.pop());
    Ok(Caller::new(user.username.unwrap_or_default(), pod.map(Name::from)))
}

async fn require(client: &Client, rights: &[Right]) -> anyhow::Result<()> {
    let missing = access::missing(client, rights).await;
    let missing = missing.map_err(|error| load::explain("check your rights", error))?;
    ensure!(
        missing.is_empty(),
        "you may not {}. Nothing was changed. The ClusterRole drainguard-drain has what is needed",
        missing.join(", ")
    );
    Ok(())
}

fn rights_to_roll(finish: Finish) -> Vec<Right> {
    let on_nodes: &[&str] =
        if finish == Finish::Delete { &["patch", "delete"] } else { &["patch"] };
    let mut rights = access::to_judge();
    rights.extend([Right::new(on_nodes, Kind::NODE), Right::new(&["create"], "pods/eviction")]);
    rights.push(Right::new(
        &["list"],
        "validatingwebhookconfigurations.admissionregistration.k8s.io",
    ));
    rights
}

fn rights_for(schedule: &Schedule, namespace: Option<&str>) -> Vec<Right> {
    let actions = [
        (Reason::SurgeInProgress, Handover::Surge),
        (Reason::SwitchoverInProgress, Handover::Switchover),
    ];
    let used = actions
        .into_iter()
        .filter(|it| schedule.concerns().any(|concern| concern.reason == Some(it.0)));
    let leases =
        namespace.map(|it| Right::new(&["get", "create", "update"], access::LEASES).within(it));
    used.flat_map(|(_, action)| access::to_hand_over(action)).chain(leases).collect()
}

fn is_confirmed() -> anyhow::Result<bool> {
    output::print("Go ahead? [y/N] ")?;
    std::io::Write::flush(&mut std::io::stdout())?;
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// An argument with a line break cannot be shown so that it could be pasted back.
fn own_command() -> String {
    let arguments: Vec<String> = std::env::args().collect();
    if arguments.iter().any(|argument| plain(argument) != **argument) {
        return "the same command".into();
    }
    arguments.iter().map(|argument| word(argument)).collect::<Vec<_>>().join(" ")
}

fn refuse(cause: &anyhow::Error) -> ExitCode {
    eprintln!("drainguard: {}", plain(&format!("{cause:#}")));
    super::exit_code(false)
}

async fn dry_run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (loaded, found, caller) = if args.from.is_empty() {
        let client = connection.client().await?;
        let loaded = load::cluster(&client).await?;
        (loaded, Checkpoints::new(client.clone()).survey().await?, who_am_i(&client).await?)
    } else {
        (dump::read(&args.from)?, BTreeMap::new(), Caller::default())
    };
    let selection = Selection::new(args, &loaded.snapshot, &found)?;
    let (proposal, _) = args.propose(&loaded.snapshot, &selection, caller);
    proposal.print(args.output)?;
    loaded.caveats().iter().for_each(|caveat| eprintln!("{}", plain(caveat)));
    Ok(super::exit_code(!proposal.refused))
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    if args.dry_run {
        return dry_run(args, connection).await;
    }
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    if !args.yes && (!is_terminal || args.output == Format::Json) {
        bail!(
            "there is no terminal to ask on. Add --yes to go ahead, or --dry-run to see the plan"
        );
    }
    let client = connection.client().await?;
    let caller = who_am_i(&client).await?;
    require(&client, &rights_to_roll(args.finish())).await?;
    let cache = Arc::new(Cache::default());
    let watches = watch::run(Reader(client.clone()), cache.clone());
    let _watches = AbortOnDropHandle::new(tokio::spawn(watches));
    let (reading, began) = (output::spinner("Reading the cluster")?, Instant::now());
    while let Some(kind) = cache.unsynced() {
        ensure!(began.elapsed() < FIRST_READ, "cannot list {kind}. `drainguard check` tells why");
        sleep(Duration::from_millis(20)).await;
    }

    let checkpoints = Checkpoints::new(client.clone());
    let found = checkpoints.survey().await?;
    let selection = Selection::new(args, &cache.view().snapshot, &found)?;
    if let Some(rival) = checkpoints.rival(&found, &selection.all()).await? {
        return Ok(refuse(&rival));
    }
    let view = cache.view();
    let (proposal, terms) = args.propose(&view.snapshot, &selection, caller);
    drop(reading);
    proposal.print(args.output)?;
    if proposal.refused {
        return Ok(super::exit_code(false));
    }
    let namespace = webhook_namespace(&client).await.context("cannot look for the webhook")?;
    require(&client, &rights_for(&proposal.schedule, namespace.as_deref())).await?;
    if !args.yes && !is_confirmed()? {
        return Ok(super::exit_code(false));
    }

    let queue: Vec<Name> = proposal.schedule.nodes.iter().map(|node| node.name.clone()).collect();
    let fresh = Checkpoint {
        finish: terms.finish,
        stage: Stage::Queued,
        holder: None,
        user: terms.caller.user.clone(),
        written: Timestamp::now(),
        newest_node: selection.newest,
        set_cordon: false,
        set_intent: false,
        boot_id: Name::default(),
        was_ready: false,
    };
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    if let Err(cause) = checkpoints.claim(&queue, &found, &fresh).await {
        _ = timeout(LAST_WRITES, checkpoints.release()).await;
        return Ok(refuse(&cause));
    }
    let options = Options {
        terms,
        command: args.exec.clone(),
        max_parallel: proposal.max_parallel,
        deadline: args.timeout.and_then(|it| Instant::now().checked_add(it.unsigned_abs())),
    };
    let progress = Progress::new(args.output, queue.len());
    let (tell, ledgers) =
        (|event| progress.tell(event), RollLedgers::new(client.clone(), namespace.as_deref()));
    let run = Run::new(client, &cache, &checkpoints, ledgers, options, &tell);
    tokio::select! {
        () = run.roll(queue.clone()) => {}
        _ = interrupt.recv() => run.fail("interrupted".into()),
        _ = terminate.recv() => run.fail("terminated".into()),
    }

    let mut report = run.report(&queue);
    let tidied = if report.nodes.iter().all(|node| node.outcome == Outcome::Done) {
        checkpoints.close(&[queue, selection.done].concat()).await
    } else {
        report.resume = Some(own_command());
        report.give_up = checkpoints.give_up_command(&selection.done);
        // If this fails, the next run only waits a little longer.
        _ = timeout(LAST_WRITES, checkpoints.release()).await;
        Ok(())
    };
    let succeeded = report.succeeded;
    progress.tell(Event::Report(report));
    tidied.context("the roll is over, but its annotations remain; run it again to remove them")?;
    Ok(super::exit_code(succeeded))
}
