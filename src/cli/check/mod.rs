//! `drainguard check`: what a drain or a delete would meet, by the webhook's own engine and policy.

mod rendered;
mod report;
mod stand_ins;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use jiff::SignedDuration;
use tokio::time::Instant;

use self::report::Report;
use super::load::{self, Failed, Loaded};
use super::output::{self, Detail};
use super::{Connection, dump, values};
use crate::api::Mode;
use crate::groups::{Caller, World};
use crate::model::{Name, Selector};
use crate::operators;
use crate::placement::with_census;
use crate::plan::{Deletions, Forecast};
use crate::policy::Policy;
use crate::store::Snapshot;
use crate::text::{plain, quoted};

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);

pub const EXAMPLES: &str = "\
Each node gets a verdict: safe, waits, downtime or blocked.
Exits with 1 when one is blocked, 2 on an error, and otherwise 0.

Examples:
  drainguard check node-1
  drainguard check -l pool=old                 # cordon them all, then drain in turn
  drainguard check --all --fail-on downtime    # as a gate before an upgrade
  drainguard check --all --replace             # before machines are swapped for new ones
  drainguard check --all -o json               # each node on its own
  drainguard check --all --from cluster.json   # from a dump, with no cluster at hand
  helm template db ./chart | drainguard check --all --with - --nodes 3
  drainguard check node-1 --delete --wait --timeout 10m && destroy-the-machine";

/// The mildest verdict that fails.
#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Blocked,
    Downtime,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// The nodes. As with kubectl drain, all are cordoned first and then drained in turn
    #[arg(group = "which", value_name = "NODE")]
    nodes: Vec<String>,
    /// The nodes with these labels
    #[arg(group = "which", short = 'l', long)]
    selector: Option<Selector>,
    /// Every node, each as if it were the only one to be drained
    #[arg(group = "which", long)]
    all: bool,
    /// Read a kubectl dump in YAML or JSON instead of the cluster. Repeatable; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "wait")]
    from: Vec<PathBuf>,
    /// Add these rendered manifests as if they were deployed, and report only what they change
    #[arg(long, value_name = "FILE", conflicts_with = "wait")]
    with: Vec<PathBuf>,
    /// The namespace for the manifests that name none
    #[arg(short, long, requires = "with", default_value = "default", value_parser = values::name)]
    namespace: String,
    /// In place of a cluster, so many empty nodes in three zones
    #[arg(long = "nodes", value_name = "N", requires = "with", conflicts_with = "from", value_parser = clap::value_parser!(u16).range(1..=5000))]
    empty_nodes: Option<u16>,
    /// Judge deleting the node instead of draining it
    #[arg(long)]
    delete: bool,
    /// Judge the drain, and then the loss of the machine and its disks, as in a managed upgrade
    #[arg(long, conflicts_with = "delete")]
    replace: bool,
    /// Look again until nothing is blocked, and no pod is held
    #[arg(long)]
    wait: bool,
    /// Give up waiting after this long, such as 10m
    #[arg(long, requires = "wait", value_parser = values::duration, value_name = "DURATION")]
    timeout: Option<SignedDuration>,
    /// Judge as if this user asked, such as system:serviceaccount:kube-system:kured
    #[arg(long, value_name = "USER")]
    caller: Option<String>,
    /// Answer as if this were the policy's mode. Its exceptions still apply [default with --delete or --replace: Enforce]
    #[arg(long, value_parser = values::mode, value_name = "MODE")]
    mode: Option<Mode>,
    /// Exit with 1 from this verdict on
    #[arg(long, default_value = "blocked", value_name = "VERDICT")]
    fail_on: FailOn,
    /// Output format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Detail,
}

impl Args {
    /// `known` says that the nodes were there at an earlier look. One that has gone since is clear.
    fn targets(&self, snapshot: &Snapshot, known: bool) -> anyhow::Result<Vec<Name>> {
        let mut named: Vec<Name> = Vec::new();
        for name in
            self.nodes.iter().map(|name| Name::from(name.strip_prefix("node/").unwrap_or(name)))
        {
            match snapshot.node(&name) {
                None if !known => {
                    bail!("there is no node {}. List them with: kubectl get nodes", quoted(&name))
                }
                Some(_) if !named.contains(&name) => named.push(name),
                _ => {}
            }
        }
        if !self.nodes.is_empty() {
            return Ok(named);
        }
        let selected = snapshot.nodes.around("").filter(|node| {
            self.selector.as_ref().is_none_or(|selector| selector.matches(&node.labels))
        });
        let selected: Vec<Name> = selected.map(|node| node.name().clone()).collect();
        if selected.is_empty() && !known {
            bail!("no node matches. List them with: kubectl get nodes --show-labels");
        }
        Ok(selected)
    }

    fn judge(&self, loaded: &Loaded, known: bool) -> anyhow::Result<Report> {
        let nodes = self.targets(&loaded.snapshot, known)?;
        let destroys = self.delete || self.replace;
        if destroys {
            load::require_sight_of_data(&loaded.forbidden)?;
        }
        let _progress = output::spinner("Judging")?;
        let mut policy = Policy::of(&loaded.snapshot, operators::catalog());
        // A script destroys the machine on a yes, and no webhook is asked about that.
        let usual = if destroys { Mode::Enforce } else { policy.mode };
        policy.mode = self.mode.unwrap_or(usual);
        let snapshot = with_census(&loaded.snapshot, policy.large_group);
        let world = World { snapshot: &snapshot, ..loaded.world(&policy) };
        let caller = Caller::new(self.caller.as_deref().unwrap_or_default(), None);
        // Even where they are drained one by one, every machine goes in the end.
        let all = || Vec::from_iter(nodes.iter().filter_map(|name| world.snapshot.node(name)));
        let replaced = self.replace.then(|| Deletions::new(world, &all()));
        let judge = |together: &[Name]| match self.delete {
            true => report::deletes(world, &caller, together),
            false => report::drains(world, &caller, together, replaced.as_ref()),
        };
        let nodes =
            if self.all { nodes.chunks(1).flat_map(judge).collect() } else { judge(&nodes) };
        Ok(Report::new(nodes, &policy, loaded))
    }

    fn is_met(&self, report: &Report) -> bool {
        let fails = match self.fail_on {
            FailOn::Blocked => Forecast::Blocked,
            FailOn::Downtime => Forecast::Downtime,
        };
        report.verdict < fails && !(self.wait && report.pods().any(|pod| pod.is_held))
    }

    async fn judge_manifests(&self, connection: &Connection) -> anyhow::Result<Report> {
        let objects = rendered::read(&self.with, &self.namespace)?;
        let mut loaded = match self.empty_nodes {
            Some(nodes) => rendered::empty_cluster(nodes.into())?,
            None if self.from.is_empty() => load::cluster(&connection.client().await?).await?,
            None => dump::read(&self.from)?,
        };
        let before = self.judge(&loaded, false)?;
        let added = rendered::deploy(&mut loaded, &objects)?;
        Ok(self.judge(&loaded, false)?.since(&before, added))
    }

    async fn judge_live(&self, connection: &Connection) -> anyhow::Result<Report> {
        let client = connection.client().await?;
        let deadline =
            self.timeout.and_then(|timeout| Instant::now().checked_add(timeout.unsigned_abs()));
        let mut began = Instant::now();
        let mut report = self.judge(&load::cluster(&client).await?, false)?;
        let mut told = String::new();
        while self.wait && !self.is_met(&report) {
            if told != report.blockers() {
                told = report.blockers();
                eprintln!("Waiting for: {}", plain(&told));
            }
            let look = async {
                // A large cluster is read less often, to spare its API server.
                tokio::time::sleep(BETWEEN_LOOKS.max(began.elapsed() * 2)).await;
                began = Instant::now();
                load::cluster(&client).await
            };
            let loaded = match deadline {
                Some(deadline) => tokio::time::timeout_at(deadline, look).await,
                None => Ok(look.await),
            };
            match loaded {
                Ok(Err(error))
                    if error.downcast_ref::<Failed>().is_some_and(|failed| failed.is_transient) =>
                {
                    eprintln!("{}", plain(&error.to_string()))
                }
                Ok(loaded) => report = self.judge(&loaded?, true)?,
                Err(_) => {
                    eprintln!("Timed out.");
                    break;
                }
            }
        }
        Ok(report)
    }
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let report = if !args.with.is_empty() {
        args.judge_manifests(connection).await?
    } else if args.from.is_empty() {
        args.judge_live(connection).await?
    } else {
        args.judge(&dump::read(&args.from)?, false)?
    };
    output::print(&match args.output {
        Detail::Text => text::summary(&report),
        Detail::Wide => text::every_pod(&report),
        Detail::Json => output::json(&report)?,
    })?;
    Ok(super::exit_code(args.is_met(&report)))
}
