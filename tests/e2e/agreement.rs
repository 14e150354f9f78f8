//! On random clusters, `check`'s verdict for a node is what `kubectl drain` then does. The same
//! scenarios run by the hundred in a simulation: see docs/evidence.md.

#[path = "../../src/plan/agreement/scenario/mod.rs"]
mod scenario;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use self::scenario::{App, Scenario, Shape, State};
use crate::harness::{
    Change, Cluster, ClusterOptions, DrainguardOptions, Process, Scene, Watch, eventually, id_of,
    is_serving, is_terminating, path_of, pod_path, split_id, text, wait_until,
};

/// The first ten, and two whose drains wait.
const SEEDS: [u64; 12] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 64, 114];
const PATIENCE: Duration = Duration::from_secs(60);
/// How long a pod takes to start, and how long one that was starting or ending goes on so.
const SOON: Duration = Duration::from_secs(6);
const AN_HOUR: Duration = Duration::from_secs(3600);

#[test]
fn check_foretells_real_drains() {
    let cluster = Scene::start_with(
        ClusterOptions::all_workloads().heavy(),
        DrainguardOptions::default(),
        &[],
    );
    cluster.set_policy(&json!({"patience": format!("{}s", PATIENCE.as_secs())}));
    let mut trials = SEEDS.map(Trial::new);
    // Without nodes the scheduler places nothing, so each pod can be bound where its seed says.
    trials.iter().for_each(|trial| trial.create_workloads(&cluster));
    trials.iter_mut().for_each(|trial| trial.bind_pods(&cluster));
    trials.iter().for_each(|trial| trial.add_nodes(&cluster));
    trials.iter().for_each(|trial| trial.wait_until_running(&cluster));
    trials.iter().for_each(|trial| trial.disturb(&cluster));
    trials.iter().for_each(|trial| trial.wait_for_budgets(&cluster));

    let (harmed, _watch) = watch_for_harm(&cluster, &trials);
    let report = cluster.drainguard("check --all -o json").json();
    let foretold: Vec<&str> = trials.iter().map(|trial| trial.verdict_in(&report)).collect();
    let mut drains = drain_all(&cluster, &trials, &foretold);

    let harmed = harmed.lock().clone();
    let (mut disagreements, mut overloaded) = (Vec::new(), 0);
    for ((trial, drain), foretold) in trials.iter().zip(&mut drains).zip(&foretold) {
        let happened = trial.outcome(drain, &harmed);
        println!("{}: check said {foretold}, and it was {happened}", trial.node_name());
        // On a machine that is overloaded, drainguard lets an ordinary pod go without its delay.
        let was_overloaded = drain.output().contains("guard/Unverified");
        overloaded += usize::from(was_overloaded && happened != *foretold);
        if happened != *foretold && (!was_overloaded || overloaded > 2) {
            disagreements.push(format!("{}{}", trial.scenario, drain.output()));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    assert_eq!(BTreeSet::from_iter(foretold).len(), 4, "a verdict is never tried");
}

/// Returns once the drains that should end have, and the others have outlasted every delay.
fn drain_all(cluster: &Cluster, trials: &[Trial], foretold: &[&str]) -> Vec<Process> {
    // One by one, so that their first evictions do not all arrive in the same instant.
    let begin = |trial: &Trial| {
        let mut drain = cluster.kubectl.spawn(&format!("drain {} --force", trial.node_name()));
        wait_until("a drain to begin", || {
            !drain.is_running() || drain.output().contains("evicting")
        });
        drain
    };
    let mut drains: Vec<Process> = trials.iter().map(begin).collect();
    let began = Instant::now();
    sleep(SOON);
    for trial in trials {
        let changing = trial.pods_in(&[State::Starting, State::Ending]);
        changing.for_each(|(_, pod)| cluster.kubelet.release(pod));
    }
    sleep((PATIENCE + 2 * SOON).saturating_sub(began.elapsed()));
    for (drain, foretold) in drains.iter_mut().zip(foretold) {
        eventually("a drain that is not blocked to end", || {
            (*foretold == "blocked" || !drain.is_running()).then_some(()).ok_or(drain.output())
        });
    }
    drains
}

/// The names of the workloads that an eviction has taken down or cost their work.
fn watch_for_harm(cluster: &Cluster, trials: &[Trial]) -> (Arc<Mutex<BTreeSet<String>>>, Watch) {
    let apps = trials.iter().flat_map(|trial| &trial.scenario.apps);
    let mut apps: Vec<_> = apps.map(|app| (app.clone(), BTreeSet::new())).collect();
    let harmed = Arc::new(Mutex::new(BTreeSet::new()));
    let shared = harmed.clone();
    let watch = cluster.api.watch("/api/v1/pods?labelSelector=app", move |change, pod| {
        let owner = apps.iter_mut().find(|(app, _)| pod["metadata"]["labels"]["app"] == app.name);
        let (app, up) = owner.expect("a workload");
        let (uid, before) = (text(&pod["metadata"]["uid"]).to_owned(), up.len());
        if change == Change::Applied && is_serving(pod) {
            up.insert(uid);
        } else if up.remove(&uid) && is_terminating(pod) && app.is_harmed(before) {
            shared.lock().insert(app.name.clone());
        }
    });
    (harmed, watch)
}

/// A scenario, of which the first node is drained.
struct Trial {
    scenario: Scenario,
    /// For each workload, the pod of each replica.
    pods: Vec<Vec<String>>,
}

impl Trial {
    fn new(seed: u64) -> Trial {
        Trial { scenario: Scenario::new(seed), pods: Vec::new() }
    }

    fn node_name(&self) -> &str {
        &self.scenario.nodes[0].name
    }

    fn pods_in<'a>(&'a self, states: &'a [State]) -> impl Iterator<Item = (&'a App, &'a str)> {
        self.scenario.apps.iter().zip(&self.pods).flat_map(move |(app, pods)| {
            let replicas = app.replicas.iter().zip(pods);
            replicas
                .filter(|(replica, _)| replica.node.is_some() && states.contains(&replica.state))
                .map(move |(_, pod)| (app, pod.as_str()))
        })
    }

    fn create_workloads(&self, cluster: &Cluster) {
        for app in &self.scenario.apps {
            for (ordinal, replica) in app.replicas.iter().enumerate() {
                if let Some((claim, node)) = app.claim(ordinal).zip(replica.node) {
                    let claim = format!("{}/{claim}", app.namespace());
                    cluster.add_local_claim(&claim, &self.scenario.nodes[node].name);
                }
            }
            cluster.create(&self.scenario.workload_manifest(app));
            app.budget_manifests().iter().for_each(|budget| drop(cluster.create(budget)));
        }
    }

    fn bind_pods(&mut self, cluster: &Cluster) {
        for app in &self.scenario.apps {
            let path = format!("/api/v1/pods?labelSelector=app={}", app.name);
            let pods: Vec<String> = eventually("a workload's pods", || {
                let pods: Vec<String> = cluster.api.list(&path).iter().map(id_of).collect();
                (pods.len() == app.replicas.len()).then_some(pods).ok_or(app.name.clone())
            });
            for (replica, pod) in app.replicas.iter().zip(&pods) {
                let Some(node) = replica.node else { continue };
                let binding = json!({
                    "metadata": {"name": split_id(pod).1},
                    "target": {"name": self.scenario.nodes[node].name},
                });
                let path = format!("{}/binding", pod_path(pod));
                cluster.api.send("POST", &path, &binding).expect_success();
            }
            self.pods.push(pods);
        }
    }

    fn add_nodes(&self, cluster: &Cluster) {
        for (_, pod) in self.pods_in(&[State::Crashing]) {
            cluster.kubelet.hold_unready(pod);
            cluster.kubelet.backdate_ready(pod, AN_HOUR);
        }
        for node in &self.scenario.nodes {
            cluster.create(&self.scenario.node_manifest(node));
        }
    }

    fn wait_until_running(&self, cluster: &Cluster) {
        use State::*;
        for (_, pod) in self.pods_in(&[Ready, Starting, Crashing, Ending, Stuck]) {
            wait_until("a pod to run", || cluster.pod(pod)["status"]["phase"] == "Running");
        }
    }

    /// Puts the pods that are not simply Ready into their states.
    fn disturb(&self, cluster: &Cluster) {
        let kubelet = &cluster.kubelet;
        for app in &self.scenario.apps {
            kubelet.delay_ready(&format!("{}/{}-*", app.namespace(), app.name), SOON);
        }
        for (_, pod) in self.pods_in(&[State::Starting]) {
            kubelet.hold_unready(pod);
            cluster.wait_for_ready(pod, 0);
        }
        for (_, pod) in self.pods_in(&[State::Ending]) {
            kubelet.hold_terminating(pod);
            cluster.api.delete(&format!("{}?gracePeriodSeconds=600", pod_path(pod)));
        }
        for (_, pod) in self.pods_in(&[State::Stuck]) {
            let patch = json!({"metadata": {"finalizers": ["example.com/never"]}});
            cluster.api.patch(&pod_path(pod), &patch);
            cluster.api.delete(&format!("{}?gracePeriodSeconds=0", pod_path(pod)));
        }
        for (_, pod) in self.pods_in(&[State::Crashing]) {
            kubelet.backdate_ready(pod, Duration::ZERO);
        }
        for app in self.scenario.apps.iter().filter(|app| app.shape != Shape::StatefulSet) {
            let crashing = self.pods_in(&[State::Crashing]).filter(|it| it.0.name == app.name);
            pass_crashes_on(cluster, app, crashing.map(|(_, pod)| pod.to_owned()).collect());
        }
    }

    fn wait_for_budgets(&self, cluster: &Cluster) {
        for app in &self.scenario.apps {
            // Of two budgets over the same pods, the controller keeps only one up to date.
            let [budget] = &app.budget_manifests()[..] else { continue };
            let healthy = self.pods_in(&[State::Ready]).filter(|it| it.0.name == app.name).count();
            eventually(&format!("the budget of {} to count {healthy} pods", app.name), || {
                let status = cluster.api.get(&path_of(budget))["status"].take();
                let is_current =
                    status["observedGeneration"] == 1 && status["currentHealthy"] == healthy;
                is_current.then_some(()).ok_or_else(|| status.to_string())
            });
        }
    }

    fn verdict_in<'a>(&self, report: &'a Value) -> &'a str {
        let mut nodes = report["nodes"].as_array().into_iter().flatten();
        text(&nodes.find(|node| node["name"] == self.node_name()).expect("the node")["verdict"])
    }

    fn outcome(&self, drain: &mut Process, harmed: &BTreeSet<String>) -> &'static str {
        let mut replicas = self.scenario.apps.iter().flat_map(|app| &app.replicas);
        let had_an_ending_pod = replicas.any(|it| it.state == State::Ending && it.node == Some(0));
        if drain.is_running() || !drain.wait().success() {
            "blocked"
        } else if self.scenario.apps.iter().any(|app| harmed.contains(&app.name)) {
            "downtime"
        } else if had_an_ending_pod || drain.output().contains("will retry") {
            "waits"
        } else {
            "safe"
        }
    }
}

/// A Deployment's pods get new names, so a new one takes the place of a crashing one that has gone.
fn pass_crashes_on(cluster: &Cluster, app: &App, crashing: Vec<String>) {
    let (api, kubelet, crashing) =
        (cluster.api.clone(), cluster.kubelet.clone(), Mutex::new(crashing));
    cluster.kubelet.on_start(&format!("{}/{}-*", app.namespace(), app.name), move |pod| {
        let has_gone =
            |id: &&mut String| api.find(&pod_path(id)).is_none_or(|it| is_terminating(&it));
        if let Some(place) = crashing.lock().iter_mut().find(has_gone) {
            *place = id_of(pod);
            kubelet.hold_unready(place);
        }
    });
}
