//! The story of `drainguard drain`: one command reboots a whole cluster.

use std::collections::BTreeSet;
use std::time::Duration;

use super::terminal::{print_run, say};
use crate::harness::fixtures::Platform;
use crate::harness::{Cluster, ClusterOptions, Machines, Outages};

pub fn one_command_reboots_the_cluster() {
    let cluster = Cluster::start_with(ClusterOptions::all_workloads());
    let platform = Platform::start(&cluster);
    let machines = Machines::start(&cluster, Duration::from_secs(2));
    let outages = Outages::watch(&cluster, &platform.apps);
    let drain = |flags: &str| {
        let line = format!(
            "drain -l kubernetes.io/os=linux --reboot --exec '{}' --max-parallel 2 {flags}",
            machines.command()
        );
        print_run(&format!("drainguard {line}"), || cluster.drainguard(&line))
    };

    say("The same cluster needs a new kernel. Nothing of drainguard's is installed in it.");
    assert_eq!(drain("--dry-run").code, Some(1));
    say("The downtime that the plan names is accepted.");
    drain("--accept-downtime --yes").expect_success();

    let down = BTreeSet::from_iter(outages.so_far().into_iter().map(|outage| outage.app));
    assert_eq!(Vec::from_iter(down), ["batch/report", "monitoring/prometheus"]);
    assert_eq!(machines.log().rebooted.len(), Platform::NODES.len());
    say(
        "A watch saw only those two go down. The other single replicas were started elsewhere first.",
    );
}
