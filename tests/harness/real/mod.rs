//! A cluster whose nodes run the real kubelet, containerd and kube-proxy: see docs/contributing.md.

mod busybox;
mod cgroups;
mod control_plane;
mod machine;
mod network;
mod node;
mod programs;

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

pub use self::busybox::IMAGE as BUSYBOX;
use self::control_plane::ControlPlane;
pub use self::network::CONTROL_PLANE;
use self::network::Network;
pub use self::node::Node;
use self::programs::Programs;
use super::{Api, Kubectl, Sandbox, Signal, eventually, is_ready, items, node_path, text};

/// Two clusters at once would make each other miss deadlines.
static TURN: Mutex<()> = Mutex::new(());

/// Only the thread that started it can reach it, with the threads and processes that it starts later.
pub struct RealCluster {
    /// Has an administrator's rights, as has `kubectl`.
    pub api: Api,
    pub kubectl: Kubectl,
    /// Named `node-1`, `node-2` and so on.
    pub nodes: Vec<Node>,
    control_plane: ControlPlane,
    pub sandbox: Arc<Sandbox>,
    _network: Network,
    _turn: MutexGuard<'static, ()>,
}

impl RealCluster {
    /// Installs the programs, or panics if this machine cannot run them. `start` does so too.
    pub fn prepare() {
        cgroups::check_requirements();
        Programs::install();
    }

    /// Nothing can be pulled, so each node gets `BUSYBOX` and these image archives.
    pub fn start(nodes: u8, images: &[&Path]) -> RealCluster {
        cgroups::check_requirements();
        assert!((1..=9).contains(&nodes), "a node's number is one digit of its addresses");
        let turn = TURN.lock();
        let programs = Arc::new(Programs::install());
        let sandbox = Arc::new(Sandbox::new());
        let network = Network::enter(&sandbox, &programs, nodes);
        let busybox = busybox::write_archive(&sandbox, &programs);
        let images = [&[busybox.as_path()], images].concat();
        let control_plane = ControlPlane::start(&sandbox, &programs, nodes);
        let new_node =
            |number| Node::new(&sandbox, &programs, &control_plane, number, nodes, &images);
        let cluster = RealCluster {
            api: control_plane.api.clone(),
            kubectl: control_plane.kubectl.clone(),
            nodes: (1..=nodes).map(new_node).collect(),
            control_plane,
            sandbox,
            _network: network,
            _turn: turn,
        };
        cluster.nodes.iter().for_each(Node::power_on);
        cluster.wait_for_nodes();
        cluster
    }

    #[track_caller]
    pub fn node(&self, name: &str) -> &Node {
        self.nodes.iter().find(|node| node.name == name).expect(name)
    }

    /// Waits until every node has reported from its current boot, and no fault taints it.
    #[track_caller]
    pub fn wait_for_nodes(&self) {
        for node in &self.nodes {
            eventually(&format!("{} to be Ready", node.name), || {
                node.assert_running();
                let object = self.api.find(&node_path(&node.name)).unwrap_or_default();
                let is_cordon = |taint: &Value| taint["key"] == "node.kubernetes.io/unschedulable";
                let is_up = is_ready(&object)
                    && object["status"]["nodeInfo"]["bootID"] == node.boot_id()
                    && items(&object["spec"]["taints"]).iter().all(is_cordon);
                is_up.then_some(()).ok_or_else(|| format!("{}\n{}", object["spec"], node.logs()))
            });
        }
    }

    /// Cuts the power of each node that asks for a reboot, for as long as `off_for` says, until the
    /// condition holds and all are on. Gives the nodes, in order.
    #[track_caller]
    pub fn reboot_on_request(
        &self,
        off_for: impl Fn(&Node) -> Duration,
        mut is_over: impl FnMut(&[String]) -> bool,
    ) -> Vec<String> {
        let (mut rebooted, mut off, began) = (Vec::new(), Vec::new(), Instant::now());
        while !is_over(&rebooted) || !off.is_empty() {
            assert!(began.elapsed() < Duration::from_secs(900), "no end after {rebooted:?}");
            for node in self.nodes.iter().filter(|node| node.take_reboot_request()) {
                node.power_off();
                rebooted.push(node.name.clone());
                off.push((node, Instant::now() + off_for(node)));
            }
            off.extract_if(.., |it| it.1 <= Instant::now()).for_each(|it| it.0.power_on());
            thread::sleep(Duration::from_millis(200));
        }
        rebooted
    }

    /// Signals every process of a pod. Returns whether it had any.
    pub fn signal(&self, pod: &Value, signal: Signal) -> bool {
        self.node(text(&pod["spec"]["nodeName"])).signal(text(&pod["metadata"]["uid"]), signal)
    }

    fn describe(&self) {
        for what in ["nodes", "pods -A -o wide", "events -A --sort-by=.lastTimestamp"] {
            let listed = self.kubectl.run(&format!("get {what} --request-timeout=5s"));
            eprintln!("--- {what} ---\n{}{}", listed.stdout, listed.stderr);
        }
        for node in &self.nodes {
            eprintln!("--- the pods of {} ---\n{}", node.name, node.pod_logs());
        }
    }
}

impl Drop for RealCluster {
    fn drop(&mut self) {
        if thread::panicking() {
            self.describe();
        }
        self.sandbox.close();
    }
}
