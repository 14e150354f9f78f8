//! Reboots a pool in three ways, and compares their times and outages. docs/evidence.md gives the method.

#[path = "../../harness/mod.rs"]
mod harness;
mod workloads;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum, value_parser};
use parking_lot::Mutex;

use harness::fixtures::{App, ZONE};
use harness::{Cluster, ClusterOptions, Machines, Outages, is_serving, node_path, wait_until};
use workloads::{REBOOT, START_UP, ZONES};

const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, ValueEnum, strum::Display)]
enum Way {
    #[strum(to_string = "`drainguard drain`")]
    Drainguard,
    #[strum(to_string = "A loop of `kubectl drain` that waits until all is Ready")]
    Loop,
    #[strum(to_string = "`kubectl drain` in parallel, with no guard")]
    Parallel,
}

/// Reboots a pool in three ways, and prints a Markdown table.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench roll --")]
struct Options {
    /// Only these ways
    #[arg(long, value_delimiter = ',', default_value = "drainguard,loop,parallel")]
    way: Vec<Way>,
    /// The size of the pool
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u32).range(12..))]
    nodes: u32,
    /// How many nodes may be out at once
    #[arg(long, default_value_t = 6, value_parser = value_parser!(u32).range(1..))]
    max_parallel: u32,
    /// Measure this drainguard instead of the one that cargo built
    #[arg(long)]
    binary: Option<PathBuf>,
    /// `cargo bench` passes this, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

struct Pool<'a> {
    cluster: Cluster,
    machines: Machines,
    nodes: &'a [String],
    apps: &'a [App],
}

impl<'a> Pool<'a> {
    fn start(nodes: &'a [String], apps: &'a [App]) -> Self {
        let cluster = Cluster::start_with(ClusterOptions::all_workloads());
        for (node, zone) in nodes.iter().zip(ZONES.iter().cycle()) {
            cluster.add_labelled_node(node, &[(ZONE, zone)]);
        }
        apps.iter().for_each(|app| app.create(&cluster));
        apps.iter().for_each(|app| drop(app.wait_until_whole(&cluster)));
        cluster.kubelet.delay_ready("*", START_UP);
        Pool { machines: Machines::start(&cluster, REBOOT), cluster, nodes, apps }
    }

    fn wait_until_all_is_ready(&self) {
        let replicas: usize = self.apps.iter().map(|app| app.replicas).sum();
        let pods = || self.cluster.api.list("/api/v1/pods?resourceVersion=0");
        wait_until("every pod", || pods().iter().filter(|pod| is_serving(pod)).count() >= replicas);
    }

    fn reboot_with_kubectl(&self, node: &str) {
        let Pool { cluster, machines, .. } = self;
        cluster.kubectl.drain(node).wait_for_success();
        let boot_id = || cluster.api.get(&node_path(node))["status"]["nodeInfo"]["bootID"].take();
        let before = boot_id();
        cluster.kubectl.paste(&format!("NODE={node}; {}", machines.command())).expect_success();
        while boot_id() == before {
            sleep(POLL);
        }
        cluster.kubectl.run(&format!("uncordon {node}")).expect_success();
    }

    fn reboot_with_drainguard(&self, binary: &Path, parallel: u32) {
        let mut drain = self.cluster.kubectl.command(binary);
        drain.arg("drain").args(self.nodes).args(["--reboot", "--yes", "--timeout=30m"]);
        drain.args(["--max-parallel", &parallel.to_string(), "--exec", &self.machines.command()]);
        let mut drain = self.cluster.sandbox.spawn(&mut drain);
        while drain.is_running() {
            sleep(POLL);
        }
        let output = drain.wait_for_success();
        eprintln!("{}", &output[output.find("\nNODE").unwrap_or(0)..]);
    }

    fn reboot(&self, way: Way, binary: &Path, parallel: u32) {
        let queue = Mutex::new(self.nodes.iter());
        let next = || queue.lock().next();
        match way {
            Way::Drainguard => self.reboot_with_drainguard(binary, parallel),
            Way::Loop => self.nodes.iter().for_each(|node| {
                self.reboot_with_kubectl(node);
                // Until then its own pods still read Ready from before the reboot.
                sleep(Machines::POD_STATUS_LAG + POLL);
                self.wait_until_all_is_ready();
            }),
            Way::Parallel => thread::scope(|scope| {
                for _ in 0..parallel {
                    scope.spawn(|| {
                        std::iter::from_fn(next).for_each(|it| self.reboot_with_kubectl(it))
                    });
                }
            }),
        }
        self.wait_until_all_is_ready();
        let log = self.machines.log();
        assert!(log.rebooted.len() == self.nodes.len() && log.killed.is_empty(), "{log:?}");
        assert!(log.most_at_once <= parallel as usize, "{log:?}");
    }
}

fn main() {
    if !std::env::args_os().any(|argument| argument == "--bench") {
        return;
    }
    let options = Options::parse();
    let binary = options.binary.as_deref().unwrap_or_else(|| harness::tools::drainguard());
    let binary = binary.canonicalize().expect("the binary");
    let nodes: Vec<String> = (1..=options.nodes).map(|it| format!("node-{it:02}")).collect();
    let workloads = workloads::all(&nodes);
    let chain = workloads.iter().map(|it| it.chain).max().unwrap_or_default();
    let reboots = workloads::reboots(options.nodes, options.max_parallel);
    let apps: Vec<App> = workloads.into_iter().map(|it| it.app).collect();
    let movable: usize =
        apps.iter().filter(|it| it.kind() != "DaemonSet").map(|it| it.replicas).sum();

    let rows = options.way.iter().map(|&way| {
        eprintln!("{way}");
        let pool = Pool::start(&nodes, &apps);
        let (watch, start) = (Outages::watch(&pool.cluster, &apps), Instant::now());
        pool.reboot(way, &binary, options.max_parallel);
        let (took, outages) = (start.elapsed(), watch.so_far());
        let down = |is_single: bool| {
            let own = || outages.iter().filter(|outage| (outage.replicas == 1) == is_single);
            let workloads = BTreeSet::from_iter(own().map(|outage| &outage.app)).len();
            format!("{} of {workloads} workloads", own().count())
        };
        let ratio = took.div_duration_f64(chain.max(reboots));
        let granted = [r#"subresource="eviction""#, r#"code="201""#];
        let each =
            pool.cluster.api_server_metric("apiserver_request_total", &granted) / movable as f64;
        format!(
            "| {way} | {took:.0?} | {ratio:.2}× | {each:.2} | {} | {} |",
            down(false),
            down(true)
        )
    });
    let rows: Vec<String> = rows.collect();
    let pods: usize = apps.iter().map(|app| app.replicas).sum();
    println!("{} nodes, {} workloads and {pods} pods.", nodes.len(), apps.len());
    println!("The reboots take at least {reboots:?}, and the slowest group {chain:?}.\n");
    println!(
        "| Way | Time | Against the bound | Evictions a pod | Outages, replicated | Outages, single |"
    );
    println!("|---|--:|--:|--:|--:|--:|\n{}", rows.join("\n"));
}
