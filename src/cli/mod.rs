//! The command line. One module a command.

mod serve;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

use crate::cluster;
use crate::model::text::plain;

/// The exit code of a command that could not do its work.
const ERROR: u8 = 2;

/// Stops a node drain from causing an outage.
#[derive(Parser)]
#[command(name = "drainguard", version)]
struct Cli {
    #[command(flatten)]
    connection: Connection,
    #[command(subcommand)]
    command: Command,
}

#[derive(Clone, clap::Args)]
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
        let config =
            cluster::configure(self.kubeconfig.as_deref(), self.context.as_deref()).await?;
        kube::Client::try_from(config).context("cannot use the kubeconfig's credentials")
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook
    Serve(serve::Args),
}

/// A name becomes part of a URL, so anything else is refused first.
fn object_name(text: &str) -> Result<String, &'static str> {
    crate::model::text::is_name(text)
        .then(|| text.to_owned())
        .ok_or("a Kubernetes name has only letters, digits, '-' and '.'")
}

fn fail(message: &str) -> ExitCode {
    eprintln!("drainguard: {}", plain(message));
    ExitCode::from(ERROR)
}

/// Runs the command in the process's arguments.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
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
        Command::Serve(args) => serve::run(&args, &cli.connection),
    };
    outcome.unwrap_or_else(|error| fail(&format!("{error:#}")))
}
