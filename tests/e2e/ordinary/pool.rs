//! A namespace with nodes of its own, so that many cases can share one cluster at the same time.

use std::ops::Deref;
use std::thread;

use serde_json::{Value, json};

use crate::faults::minimal::metric;
use crate::harness::fixtures::{App, node};
use crate::harness::{
    Cluster, ClusterOptions, DrainguardOptions, Reply, Scene, eventually, items, node_path,
    pod_path, split_id, text,
};

pub const AUTOSCALER_TAINT: &str = "ToBeDeletedByClusterAutoscaler";
pub const KARPENTER_TAINT: &str = "karpenter.sh/disrupted";

pub struct Pool<'a> {
    cluster: &'a Cluster,
    name: &'static str,
}

/// A workload of two replicas on different nodes, one of which is not Ready.
pub struct Degraded {
    pub app: App,
    pub up: String,
    pub down: String,
}

impl<'a> Pool<'a> {
    /// Adds the nodes `<name>-1` and so on.
    pub fn new(cluster: &'a Cluster, name: &'static str, nodes: usize) -> Pool<'a> {
        let pool = Pool { cluster, name };
        (1..=nodes).for_each(|number| pool.add_node(number));
        pool
    }

    pub fn add_node(&self, number: usize) {
        let mut node = node(&format!("{}-{number}", self.name));
        node["metadata"]["labels"]["pool"] = json!(self.name);
        self.api.create(&node);
    }

    /// Keeps a workload's pods on these nodes.
    pub fn confine(&self, app: App) -> App {
        app.pod_spec("nodeSelector", json!({"pool": self.name}))
    }

    #[track_caller]
    pub fn run(&self, app: App) -> Vec<String> {
        self.confine(app).start(self)
    }

    #[track_caller]
    pub fn run_degraded(&self, app: App) -> Degraded {
        let app = self.confine(app.apart());
        let [up, down] = app.start(self).try_into().expect("two replicas");
        self.kubelet.hold_unready(&down);
        self.wait_for_ready(&down, 0);
        Degraded { app, up, down }
    }

    pub fn set_taint(&self, node: &str, key: Option<&str>) {
        let taints = key.map(|key| [json!({"key": key, "effect": "NoSchedule"})]);
        self.api.patch(&node_path(node), &json!({"spec": {"taints": taints}}));
    }

    pub fn finish(&self, pod: &str) {
        let status = json!({"status": {"phase": "Succeeded"}});
        self.api.patch(&format!("{}/status", pod_path(pod)), &status);
    }

    /// Retries a real eviction until it passes.
    #[track_caller]
    pub fn evict_in_the_end(&self, pod: &str) -> Reply {
        eventually(&format!("{pod} to be evicted"), || match self.api.evict(pod) {
            reply if reply.is_success() => Ok(reply),
            reply => Err(reply.message().to_owned()),
        })
    }

    /// Waits until `check` gives the pod's node this verdict, with the exit code that goes with
    /// it, and returns the pod's findings.
    #[track_caller]
    pub fn expect_check(&self, pod: &str, verdict: &str) -> Vec<Value> {
        let (node, name) = (self.node_of(pod), split_id(pod).1);
        eventually(&format!("check to call {node} {verdict}"), || {
            let output = self.drainguard(&format!("check {node} -o json"));
            let report = &output.json()["nodes"][0];
            if report["verdict"] != verdict {
                return Err(report.to_string());
            }
            assert_eq!(output.code, Some(i32::from(verdict == "blocked")), "{report}");
            let found = items(&report["pods"]).iter().find(|it| it["name"] == name);
            Ok(items(&found.expect("the pod in the report")["findings"]).to_vec())
        })
    }
}

impl Deref for Pool<'_> {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        self.cluster
    }
}

/// A cluster with no nodes yet.
pub fn scene(processes: usize) -> Scene {
    let guard = DrainguardOptions { processes, ..DrainguardOptions::default() };
    Scene::start_with(ClusterOptions::all_workloads().heavy(), guard, &[])
}

/// Most of a case's time is spent waiting.
pub fn side_by_side(cluster: &Cluster, cases: &[fn(&Cluster)]) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| case(cluster));
        }
    });
}

/// The message of the finding with this reason.
#[track_caller]
pub fn message_of<'a>(findings: &'a [Value], reason: &str) -> &'a str {
    let found = findings.iter().find(|finding| finding["reason"] == reason);
    text(&found.unwrap_or_else(|| panic!("no {reason} in {}", json!(findings)))["message"])
}

/// Waits until a counter of this `rule/Reason` has this value, summed over the replicas.
#[track_caller]
pub fn expect_count(scene: &Scene, counter: &str, reason: &str, expected: u32) {
    let series = format!(r#"{counter}{{reason="{}""#, split_id(reason).1);
    eventually(&format!("{series} to be {expected}"), || {
        let count: f64 = scene.guard.replicas.iter().map(|it| metric(it, &series)).sum();
        (count == f64::from(expected)).then_some(()).ok_or_else(|| format!("it is {count}"))
    });
}

#[track_caller]
pub fn assert_says(message: &str, needles: &[&str]) {
    for needle in needles {
        assert!(message.contains(needle), "no {needle:?} in: {message}");
    }
}
