//! `cargo run --example demo`: real drains on a throw-away control plane, guarded by drainguard.
//!
//! Each story fails if its outcome is wrong, and `cargo test` runs the same ones.

#[path = "../harness/mod.rs"]
mod harness;
mod stories;

use clap::Parser;
use clap::builder::PossibleValuesParser;
use console::style;

use stories::{controllers, drain, handover, mons, postgres, roll, routers, tour, volumes};

/// Each one's name and title.
const STORIES: &[(&str, &str, fn())] = &[
    ("tour", "A drain is held, and a cluster is rebooted", tour::tour),
    ("unguarded", "An ordinary cluster is rolled", roll::without_drainguard),
    ("guarded", "The same roll, with drainguard", roll::with_drainguard),
    ("reboot", "The same cluster, rebooted by one command", drain::one_command_reboots_the_cluster),
    ("sole-primary", "A database with one instance", postgres::sole_primary),
    ("standby", "A standby that is not ready", postgres::standby_not_ready),
    ("race", "Two drains at the same moment", postgres::parallel_drains),
    ("budget", "The same, with a PodDisruptionBudget", postgres::parallel_drains_with_budget),
    ("ceph", "Ceph mons, pinned to their nodes", mons::pinned_mons),
    ("own-node", "A controller drains its own node", controllers::drains_its_own_node),
    ("goes-last", "drainguard goes last", controllers::drainguard_goes_last),
    ("nowhere", "A router with nowhere to go", routers::nowhere_to_go),
    ("volume", "A node that still holds a volume", volumes::attached_volume),
    ("handover", "A single replica is handed over", handover::successor_comes_first),
];

/// Tells stories of drains, each on a Kubernetes control plane of its own on loopback.
#[derive(Parser)]
#[command(bin_name = "cargo run --example demo --")]
struct Options {
    #[arg(default_value = "tour", value_parser = PossibleValuesParser::new(STORIES.iter().map(|it| it.0)))]
    names: Vec<String>,
    /// List the stories
    #[arg(long)]
    list: bool,
}

fn main() {
    let options = Options::parse();
    if options.list {
        return STORIES.iter().for_each(|(name, title, _)| println!("{name:<14}{title}"));
    }
    harness::tools::drainguard();
    println!(
        "The control plane, kubectl and drainguard are real. The kubelets and operators are stand-ins."
    );
    for (_, title, story) in
        STORIES.iter().filter(|it| options.names.iter().any(|name| name == it.0))
    {
        println!("\n{}", style(title).bold().underlined());
        story();
    }
    println!("\nFor more stories, run: cargo run --example demo -- --list");
}
