//! The chart's scheduled rolls and their host Jobs. The shipped reboot signals the node's first
//! process, which here is the test's own script.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::release::CURRENT;
use super::site::{node_of, rounds, scenario};
use crate::harness::real::{BUSYBOX, CONTROL_PLANE, RealCluster};
use crate::harness::tools::{HELM, PROMETHEUS};
use crate::harness::{PROJECT, Prometheus, Signal, is_serving, items, setting, text, wait_until};

const JOBS: &str = "/apis/batch/v1/namespaces/drainguard-rolls/jobs";
const RUNS: &str = "/api/v1/namespaces/drainguard-rolls/pods?labelSelector=drainguard.dev/roll=run";
const ALL: [&str; 3] = ["node-1", "node-2", "node-3"];

fn sorted(mut nodes: Vec<String>) -> Vec<String> {
    nodes.sort();
    nodes
}

impl RealCluster {
    /// Installs or upgrades the chart, with one roll that is due every minute.
    fn schedule(&self, mut roll: Value) {
        (roll["schedule"], roll["jobImage"]) = (json!("* * * * *"), json!(BUSYBOX));
        let values =
            self.sandbox.write("values.yaml", json!({"rolls": {"patch": roll}}).to_string());
        let mut helm = self.kubectl.command(HELM.program("helm"));
        helm.args(["upgrade", "--install", "drainguard", "-n", "drainguard", "--create-namespace"]);
        self.sandbox.run(helm.arg(&CURRENT.chart).arg("-f").arg(values)).expect_success();
    }

    fn run_now(&self, name: &str) {
        self.kubectl
            .run(&format!("create job -n drainguard-rolls {name} --from cronjob/patch"))
            .expect_success();
    }

    fn run_logs(&self, job: &str) -> String {
        self.kubectl.run(&format!("logs -n drainguard-rolls -l job-name={job} --tail -1")).stdout
    }

    /// Gives the nodes that are rebooted until the Job has succeeded, and what its pods printed.
    fn follow(&self, job: &str, mut meanwhile: impl FnMut()) -> (Vec<String>, String) {
        let rebooted = self.reboot_on_request(
            |_| Duration::ZERO,
            |_| {
                meanwhile();
                let status = self.api.get(&format!("{JOBS}/{job}"))["status"].take();
                assert!(status["failed"].as_u64() < Some(6), "{}", self.run_logs(job));
                status["succeeded"] == 1
            },
        );
        (rebooted, self.run_logs(job))
    }
}

#[test]
#[ignore = "needs root and cgroup v1"]
fn one_helm_upgrade_reboots_every_node_once() {
    // Nothing can be installed from within the cluster's network.
    _ = (PROMETHEUS.pinned("prometheus"), HELM.program("helm"));
    let cluster = RealCluster::start(3, &[&CURRENT.image]);
    let client = cluster.serve_a_client("web", 2);
    let prometheus = Prometheus::start(&cluster.sandbox, CONTROL_PLANE);

    scenario("an alert holds the roll, which then ends on its own node", || {
        prometheus.set_firing(true);
        cluster.schedule(json!({"revision": "one", "gateQueries": [Prometheus::FIRING], "prometheus": {"url": prometheus.url}}));
        cluster.reboot_on_request(
            |_| panic!("a reboot under an alert"),
            |_| {
                let stored =
                    cluster.api.find("/api/v1/namespaces/kube-system/configmaps/drainguard-rolls");
                let stored = stored.unwrap_or_default().to_string();
                assert!(!stored.contains(r#"failure\":\""#), "{stored}");
                stored.contains("DiskOnFire")
            },
        );
        let run = cluster.api.list(RUNS).remove(0);
        prometheus.set_firing(false);
        let (rebooted, said) = cluster.follow(text(&run["metadata"]["labels"]["job-name"]), || {});
        assert_eq!(rebooted.last().map(String::as_str), Some(node_of(&run)), "{said}");
        assert_eq!(sorted(rebooted), ALL, "{said}");
        said
    });
    scenario("the same revision again", || {
        cluster.schedule(json!({"revision": "one", "suspend": true}));
        cluster.run_now("again");
        let (rebooted, said) = cluster.follow("again", || {});
        assert!(rebooted.is_empty() && said.contains("No node is due"), "{said}");
        said
    });
    scenario("a window closes midway", || {
        cluster
            .schedule(json!({"revision": "two", "suspend": true, "window": "15s", "soak": "10s"}));
        cluster.run_now("short");
        let (first, said) = cluster.follow("short", || {});
        assert!(first.len() == 1 && said.contains("Paused"), "{first:?} {said}");
        cluster.schedule(json!({"revision": "two", "suspend": true}));
        cluster.run_now("rest");
        let (rest, more) = cluster.follow("rest", || {});
        assert_eq!(sorted([first, rest].concat()), ALL, "{more}");
        said + &more
    });
    let mut random = fastrand::Rng::with_seed(setting("DRAINGUARD_KILL_SEED", 1));
    for round in 0..rounds() {
        scenario("its pod is killed", || {
            let job = format!("killed-{round}");
            cluster.schedule(json!({"revision": job, "suspend": true}));
            cluster.run_now(&job);
            // A successor first waits ten seconds, to be sure that the roll is free.
            let mut lives = [random.u64(2000..8000), random.u64(11000..25000)].into_iter();
            let mut doom = None;
            let (rebooted, said) = cluster.follow(&job, || {
                let Some(run) = cluster.api.list(RUNS).into_iter().find(is_serving) else { return };
                let uid = run["metadata"]["uid"].clone();
                if doom.as_ref().is_none_or(|(own, _)| *own != uid) {
                    doom = Some((
                        uid,
                        lives.next().map(|it| Instant::now() + Duration::from_millis(it)),
                    ));
                }
                if doom.as_ref().and_then(|it| it.1).is_some_and(|at| at <= Instant::now()) {
                    cluster.signal(&run, Signal::Kill);
                }
            });
            assert_eq!(sorted(rebooted), ALL, "{said}");
            said
        });
    }
    println!("0 of {} requests failed", client.expect_no_failure("the client"));
    let is_a_step = |job: &Value| text(&job["metadata"]["name"]).starts_with("drainguard-");
    assert_eq!(cluster.api.list(JOBS).into_iter().find(is_a_step), None);
}

#[test]
#[ignore = "needs root and cgroup v1"]
fn a_single_node_runs_its_own_roll_and_a_job_is_judged_by_the_boot_id() {
    _ = HELM.program("helm");
    let cluster = RealCluster::start(1, &[&CURRENT.image]);
    let shipped = std::fs::read_to_string(format!("{PROJECT}/manifests/rolls/jobs/reboot.yaml"));
    let shipped = shipped.expect("the template");
    let roll = |template: String, flags: &str| {
        cluster.sandbox.write("job.yaml", template);
        let line = format!("drain node-1 --reboot --yes --job job.yaml {flags}");
        let mut roll = cluster.sandbox.spawn(&mut cluster.kubectl.drainguard(&line));
        let rebooted = cluster.reboot_on_request(|_| Duration::ZERO, |_| !roll.is_running());
        (roll.wait().code(), rebooted.len(), roll.output())
    };
    let running = |step: &str| shipped.replace("busybox:1.37", BUSYBOX).replace("kill -39 1", step);
    let is_marked = || {
        let spec = cluster.api.get("/api/v1/nodes/node-1")["spec"].take();
        spec["unschedulable"] == true || !items(&spec["taints"]).is_empty()
    };

    scenario("an image that the node lacks", || {
        let template = shipped
            .replace("image: busybox:1.37", "image: absent\n          imagePullPolicy: Never");
        let (code, _, said) = roll(template, "");
        assert!(code == Some(1) && said.contains("ErrImageNeverPull") && !is_marked(), "{said}");
        said
    });
    scenario("a Job that fails", || {
        let (code, reboots, said) = roll(running("echo no room on $NODE; exit 7"), "");
        assert!(code == Some(1) && reboots == 0 && is_marked(), "{said}");
        assert!(said.contains("exited with 7") && said.contains("no room on node-1"), "{said}");
        said
    });
    scenario("a Job that dies with its node", || {
        let (code, reboots, said) = roll(running("sleep 2; kill -39 1; sleep 999"), "--rerun-step");
        assert!(code == Some(0) && reboots == 1 && !is_marked(), "{said}");
        said
    });
    scenario("the roll's own and only node", || {
        cluster.schedule(json!({"revision": "one", "suspend": true, "acceptDowntime": true, "args": ["--accept-stranded"]}));
        cluster.wait_for_replicas();
        cluster.run_now("alone");
        let (rebooted, said) = cluster.follow("alone", || {});
        assert!(rebooted.len() == 1 && !is_marked(), "{said}");
        wait_until("drainguard to be back", || cluster.replicas().iter().any(is_serving));
        said
    });
}
