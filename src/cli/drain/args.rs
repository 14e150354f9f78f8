//! The flags of `drainguard drain`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use jiff::SignedDuration;

use super::unattended::Unattended;
use crate::api::Finish;
use crate::cli::output::Detail;
use crate::cli::values;
use crate::groups::Caller;
use crate::model::Selector;
use crate::plan::roll::{Flags, Terms};
use crate::roll::opening::Wish;

pub const EXAMPLES: &str = "\
Exits with 1 if the plan is refused or the roll stops early, and 2 on an error.
After a failure, a crash or Ctrl-C, the same command goes on.

Examples:
  drainguard drain -l pool=old --dry-run
  drainguard drain -l pool=workers --reboot --exec 'ssh \"$NODE\" sudo shutdown -r +1'
  drainguard drain -l pool=old --delete --exec 'destroy-the-machine \"$NODE\"' --yes
  drainguard drain -l pool=workers --reboot --job reboot.yaml --revision %G-%V --window 4h --yes
  drainguard drain -l pool=workers --abort";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Args {
    /// The nodes
    #[arg(group = "which", value_name = "NODE")]
    pub(super) nodes: Vec<String>,
    /// The nodes with these labels
    #[arg(group = "which", short = 'l', long)]
    pub(super) selector: Option<Selector>,
    /// Wait for each empty node to come back with a new boot ID, and uncordon it
    #[arg(long, conflicts_with = "delete")]
    pub(super) reboot: bool,
    /// Cordon all the nodes first, and delete each Node once it is empty
    #[arg(long)]
    pub(super) delete: bool,
    /// A shell command to run for each empty node, with its name in $NODE
    #[arg(long, value_name = "COMMAND")]
    pub(super) exec: Option<String>,
    /// How many nodes may be out at once [default: a tenth of them, and at least 1]
    #[arg(long, value_name = "N")]
    pub(super) max_parallel: Option<NonZeroUsize>,
    /// Go ahead with the downtime that the plan names
    #[arg(long)]
    pub(super) accept_downtime: bool,
    /// Go ahead although the plan names pods that no node can take
    #[arg(long)]
    pub(super) accept_stranded: bool,
    /// Leave out the nodes that are blocked, or whose downtime is not accepted
    #[arg(long)]
    pub(super) skip_blocked: bool,
    /// Evict pods that have no owner
    #[arg(long)]
    pub(super) force: bool,
    /// Evict pods that have an emptyDir
    #[arg(long)]
    pub(super) delete_emptydir_data: bool,
    /// Restart no Deployment to bring a pod's successor up first
    #[arg(long)]
    pub(super) no_surge: bool,
    /// Count on an autoscaler to add a node like each that goes [default: for Karpenter's nodes]
    #[arg(long)]
    pub(super) autoscaled: bool,
    /// How long load balancers get to stop sending to a node
    #[arg(long, value_parser = values::duration, value_name = "DURATION", default_value = "60s")]
    pub(super) deregister_for: SignedDuration,
    /// Take the step again on a node whose Job has failed, whose step has an unknown result, or
    /// that has not come back
    #[arg(long)]
    pub(super) rerun_step: bool,
    /// Give up the unfinished roll of these nodes, and take back all that it has set
    #[arg(long, conflicts_with = "dry_run")]
    pub(super) abort: bool,
    /// Print the plan, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Plan from a kubectl dump instead of the cluster. Repeatable; - is standard input
    #[arg(long, requires = "dry_run", value_name = "FILE")]
    pub(super) from: Vec<PathBuf>,
    /// Do not ask. Required unless this is a terminal
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Stop after this long, such as 2h
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub(super) timeout: Option<SignedDuration>,
    /// Output format. JSON has one event a line
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    pub(super) output: Detail,
    #[command(flatten)]
    pub(super) unattended: Unattended,
}

impl Args {
    pub(super) fn wish(&self) -> Wish {
        let names = self.nodes.iter().map(|name| name.strip_prefix("node/").unwrap_or(name).into());
        let finish = match (self.reboot, self.delete) {
            (true, _) => Finish::Reboot,
            (_, true) => Finish::Delete,
            _ => Finish::Cordon,
        };
        Wish {
            names: names.collect(),
            selector: self.selector.clone(),
            finish,
            due: self.unattended.due(),
            has_command: self.exec.is_some() || self.unattended.job.is_some(),
            rerun_step: self.rerun_step,
        }
    }

    pub(super) fn terms(&self, caller: Caller) -> Terms {
        let Wish { finish, has_command, .. } = self.wish();
        let flags = Flags {
            downtime: self.accept_downtime,
            stranded: self.accept_stranded,
            ownerless_pods: self.force,
            empty_dirs: self.delete_emptydir_data,
            no_surge: self.no_surge,
            autoscaled: self.autoscaled,
            has_command,
            has_job: self.unattended.job.is_some(),
        };
        Terms::new(finish, flags, caller)
    }
}
