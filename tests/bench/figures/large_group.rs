//! Parallel drains of one large protected workload, on a cluster of its own with real controllers.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Rounds;
use crate::harness::fixtures::deployment;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Process, path_of, wait_until,
};
use crate::report::{Ratio, Row};

const REPLICAS: u32 = 1500;
const NODES: usize = 50;
const DRAINS: usize = 5;

pub fn parallel_drains(binary: &Path, rounds: Rounds) -> Vec<Row> {
    let cluster = Cluster::start_with(ClusterOptions::default());
    let nodes: Vec<String> = (0..NODES).map(|number| format!("node-{number}")).collect();
    cluster.add_nodes(&Vec::from_iter(nodes.iter().map(String::as_str)));
    let labels = json!({"app": "web", "drainguard.dev/protect": "true"});
    let web = deployment("shop/web", REPLICAS, &labels);
    cluster.create(&web);
    let options = DrainguardOptions { processes: 2, binary: binary.into(), ..Default::default() };
    let guard = Drainguard::start_with(&cluster, options);

    let wait_for_replicas = || {
        let ready = || cluster.api.get(&path_of(&web))["status"]["readyReplicas"].as_u64();
        while ready() != Some(REPLICAS.into()) {
            let before = ready();
            wait_until("more replicas", || ready() != before || before == Some(REPLICAS.into()));
        }
    };
    let mut batches = nodes.chunks(DRAINS).cycle();
    let mut time = |is_guarded: bool| {
        wait_for_replicas();
        set_guarded(&cluster, is_guarded);
        drain(&cluster, batches.next().expect("a cycle"))
    };
    let failed_open = guard.failed_open(&cluster);
    // Each goes first in turn, as the later nodes hold a few more pods.
    let pairs = (0..rounds.count).map(|round| match round % 2 {
        0 => (time(true), time(false)),
        _ => {
            let without = time(false);
            (time(true), without)
        }
    });
    let ratio = Ratio::new(pairs);
    assert_eq!(guard.failed_open(&cluster), failed_open, "requests that were not answered");
    let title = "Five drains at once of a protected workload, with drainguard against without";
    vec![Row::ratio_within(title, "1,500 replicas on 50 nodes, real", ratio, 1.5)]
}

/// Without drainguard, the registration selects no object.
fn set_guarded(cluster: &Cluster, is_guarded: bool) {
    let labels = if is_guarded { Value::Null } else { json!({"example.com/absent": "true"}) };
    let hook = |name| json!({"name": name, "objectSelector": {"matchLabels": labels}});
    let patch = json!({"webhooks": (["eviction.drainguard.dev", "node.drainguard.dev"].map(hook))});
    cluster.api.patch_strategically(Drainguard::REGISTRATION, &patch);
    let asked = || cluster.api_server_metric("apiserver_admission_webhook_request_total", &[]);
    wait_until("the API server to use the registration", || {
        let before = asked();
        cluster.api.evict_dry_run("shop/no-such-pod");
        (asked() > before) == is_guarded
    });
}

/// The seconds until the last drain has ended.
fn drain(cluster: &Cluster, nodes: &[String]) -> f64 {
    let start = Instant::now();
    let spawn = |node| cluster.kubectl.spawn(&format!("drain {node} --timeout 100s"));
    let mut drains: Vec<Process> = nodes.iter().map(spawn).collect();
    while drains.iter_mut().any(Process::is_running) {
        sleep(Duration::from_millis(10));
    }
    let took = start.elapsed();
    drains.iter_mut().for_each(|drain| drop(drain.wait_for_success()));
    nodes.iter().for_each(|node| cluster.uncordon(node));
    took.as_secs_f64()
}
