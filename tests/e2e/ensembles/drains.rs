//! Moves every member of an ensemble to a new node, with one kubectl for each old node.

use std::time::Duration;

use crate::harness::ensemble::{Ensemble, Outcome, System};
use crate::harness::{Cluster, Process, eventually_within};

/// A test takes as many of these as its ensemble has members.
pub const OLD_NODES: &[&str] = &["old-1", "old-2", "old-3", "old-4", "old-5"];
const NEW_NODES: &[&str] = &["new-1", "new-2", "new-3", "new-4", "new-5"];
/// For one member to stay away, start on a busy machine, and settle.
const TURN: Duration = Duration::from_mins(5);

pub fn drain_at_once<S: System>(
    cluster: &Cluster,
    ensemble: &Ensemble<S>,
    longest_absence: Duration,
) -> Outcome {
    replace_nodes(cluster, ensemble, longest_absence, |nodes| {
        finish(nodes.iter().map(|node| drain(cluster, node)).collect());
    })
}

/// While a client writes, runs `empty` on the members' nodes, which must leave none of them there.
pub fn replace_nodes<S: System>(
    cluster: &Cluster,
    ensemble: &Ensemble<S>,
    longest_absence: Duration,
    empty: impl FnOnce(&[String]),
) -> Outcome {
    let nodes: Vec<String> = ensemble.pods(cluster).iter().map(|it| cluster.node_of(it)).collect();
    cluster.add_nodes(&NEW_NODES[..nodes.len()]);
    let outcome = ensemble.write_through(cluster, longest_absence, || empty(&nodes));
    for pod in ensemble.pods(cluster) {
        assert!(NEW_NODES.contains(&cluster.node_of(&pod).as_str()), "{pod} has not moved");
    }
    outcome
}

pub fn drain(cluster: &Cluster, node: &str) -> Process {
    cluster.kubectl.spawn(&format!("drain {node} --ignore-daemonsets --delete-emptydir-data"))
}

/// Each drain has a whole turn, whichever ends first.
pub fn finish(mut drains: Vec<Process>) {
    while !drains.is_empty() {
        let ended = eventually_within(TURN, "a drain to end", || {
            let ended = drains.iter_mut().position(|drain| !drain.is_running());
            ended.ok_or_else(|| drains[0].tail())
        });
        drains.remove(ended).wait_for_success();
    }
}
