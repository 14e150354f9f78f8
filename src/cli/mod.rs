//! The command line. One module a command.

mod allow;
mod audit;
mod check;
mod digest;
mod drain;
mod dump;
mod load;
mod log;
mod output;
mod serve;
mod status;
mod values;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::cluster;
use crate::text::plain;

/// The exit code of a command that could not do its work.
const ERROR: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  drainguard check node-1                  # what would a drain meet? Needs no install
  drainguard drain -l pool=old --dry-run   # in which order would a pool be rolled?
  drainguard status                        # is this cluster guarded?
  drainguard audit --since 12h --summary   # what held the upgrade up?
  drainguard allow pod pg-0 -n db --reason \"planned downtime\"";

/// Stops a node drain from causing an outage.
#[derive(Parser)]
#[command(name = "drainguard", version, after_help = EXAMPLES)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
struct Connection {
    /// The kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    async fn client(&self) -> anyhow::Result<kube::Client> {
        let Self { kubeconfig, context } = self.clone();
        cluster::connect(cluster::Source { kubeconfig, context }).await
    }
}

#[derive(Subcommand)]
enum Command {
    /// Show what a drain or a delete of nodes would meet
    #[command(after_help = check::EXAMPLES)]
    Check(check::Args),
    /// Drain nodes in a safe order, and reboot or delete them
    #[command(after_help = drain::EXAMPLES)]
    Drain(Box<drain::Args>),
    /// Show whether the cluster is guarded, and what holds the drains under way
    #[command(after_help = status::EXAMPLES)]
    Status(status::Args),
    /// List past denials, stalls, downtime and overrides
    #[command(after_help = audit::EXAMPLES)]
    Audit(audit::Args),
    /// Set or remove an override on a pod or a node
    #[command(after_help = allow::EXAMPLES)]
    Allow(allow::Args),
    /// Run the admission webhook
    #[command(after_help = serve::EXAMPLES)]
    Serve(serve::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(drainguard completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// 0 if the answer is yes, and 1 if it is no.
fn exit_code(yes: bool) -> ExitCode {
    ExitCode::from(u8::from(!yes))
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "drainguard", &mut script);
    output::print(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(command)
}

fn parse() -> Result<Cli, clap::Error> {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    let as_plugin = program.file_stem().is_some_and(|name| name == "kubectl-drainguard");
    let command =
        Cli::command().bin_name(if as_plugin { "kubectl drainguard" } else { "drainguard" });
    Cli::from_arg_matches(&command.try_get_matches()?)
}

fn fail(message: &str) -> ExitCode {
    eprintln!("drainguard: {}", plain(message));
    ExitCode::from(ERROR)
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error)
            if !error.use_stderr()
                || error.kind()
                    == clap::error::ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            error.exit()
        }
        Err(error) => {
            // Without the usage that clap adds, it is one line in a container's log.
            let text = error.to_string();
            let lines = text
                .lines()
                .map(str::trim)
                .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
            let cause = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
            return fail(&format!("{}. See --help", cause.trim_start_matches("error: ")));
        }
    };
    let _ = crate::webhook::tls::provider().install_default();
    let outcome = match cli.command {
        Command::Check(args) => block_on(check::run(&args, &cli.connection)),
        Command::Drain(args) => block_on(drain::run(&args, &cli.connection)),
        Command::Status(args) => block_on(status::run(&args, &cli.connection)),
        Command::Audit(args) => block_on(audit::run(&args, &cli.connection)),
        Command::Allow(args) => block_on(allow::run(&args, &cli.connection)),
        Command::Serve(args) => serve::run(&args, &cli.connection),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| fail(&format!("{error:#}")))
}
