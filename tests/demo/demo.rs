//! `cargo run --example demo`: real drains on a throw-away control plane, guarded by drainguard.
//!
//! Each story fails if its outcome is wrong, and `cargo test` runs the same ones.

#[path = "../harness/mod.rs"]
mod harness;
mod stories;

use console::style;

use stories::{controllers, drain, handover, mons, postgres, roll, routers, volumes};

const STORIES: &[(&str, fn())] = &[
    ("An ordinary cluster is rolled", roll::without_drainguard),
    ("The same roll, with drainguard", roll::with_drainguard),
    ("The same cluster, rebooted by one command", drain::one_command_reboots_the_cluster),
    ("A database with one instance", postgres::sole_primary),
    ("A standby that is not ready", postgres::standby_not_ready),
    ("Two drains at the same moment", postgres::parallel_drains),
    ("The same, with a PodDisruptionBudget", postgres::parallel_drains_with_budget),
    ("Ceph mons, pinned to their nodes", mons::pinned_mons),
    ("A controller drains its own node", controllers::drains_its_own_node),
    ("drainguard goes last", controllers::drainguard_goes_last),
    ("A router with nowhere to go", routers::nowhere_to_go),
    ("A node that still holds a volume", volumes::attached_volume),
    ("A single replica is handed over", handover::successor_comes_first),
];

fn main() {
    harness::tools::drainguard();
    println!("Each story starts its own Kubernetes control plane on loopback.");
    println!("kubectl and drainguard are real; the kubelet and the operators are stand-ins.");
    println!("A finding often shows twice: as a warning at the cordon, then as the denial.");
    for (number, (title, story)) in (1..).zip(STORIES) {
        let heading = format!("{number}/{}  {title}", STORIES.len());
        println!("\n{}", style(heading).bold().underlined());
        story();
    }
    println!("\nAll {} stories ended as they should.", STORIES.len());
}
