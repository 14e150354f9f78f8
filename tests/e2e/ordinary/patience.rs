//! A delay always ends: drainguard must never be what hangs an upgrade.

use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::pool::{AUTOSCALER_TAINT, Degraded, Pool, assert_says, scene};
use super::{DOWNTIME, LAST_REPLICA};
use crate::harness::fixtures::{App, Webhook};
use crate::harness::{
    Cluster, ClusterOptions, DrainguardOptions, Scene, Verdict, id_of, pod_path, wait_until,
};

const PATIENCE: Duration = Duration::from_secs(15);
/// Kubernetes rounds its times down to the second.
const ROUNDING: Duration = Duration::from_secs(1);

/// The harness gives up long before the default patience would end, so no pod waits that out.
#[test]
fn a_single_node_cluster_drains_and_comes_back() {
    let guard = DrainguardOptions { pods: 2, ..DrainguardOptions::default() };
    let cluster = Scene::start_with(ClusterOptions::all_workloads(), guard, &["node-1"]);
    let (dns, admission) = (App::dns(2).cluster_critical(), App::deployment("policy/hook", 2));
    let _webhook = Webhook::on_pod_creation(&cluster, &admission);
    cluster.create(&dns.service("kube-dns", 53));
    let apps = [
        dns,
        admission,
        App::deployment("kube-system/metrics-server", 1).cluster_critical(),
        App::deployment("shop/web", 2),
        App::stateful_set("data/queue", 3),
        App::stateful_set("data/store", 1).local_volumes(&["node-1"]),
    ];
    let pods: Vec<Vec<String>> = apps.iter().map(|app| app.start(&cluster)).collect();
    let report = cluster.drainguard("check node-1 -o json").expect_success().json();
    assert_eq!(report["verdict"], "downtime", "{report}");

    cluster.kubectl.drain("node-1").wait_for_success();

    cluster.wait_for_ready("*", 0);
    for (app, pods) in apps.iter().zip(&pods) {
        wait_until(&format!("a record that {} went down", app.id), || {
            pods.iter().flat_map(|pod| cluster.records_of(pod)).any(|it| it["reason"] == DOWNTIME)
        });
    }
    cluster.uncordon("node-1");
    for app in &apps {
        app.wait_until_whole(&cluster);
    }
}

#[test]
fn a_sibling_that_does_not_come_holds_no_drain_for_long() {
    let scene = scene(2);
    a_sibling_has_crash_looped_for_an_hour(&scene);
    a_sibling_cannot_be_placed(&scene);

    // Each is first denied under the default patience, which even a slow machine is within.
    let never = Delayed::start(&scene, "never");
    let churning = Delayed::start(&scene, "churning");
    let scaled_down = Delayed::start(&scene, "autoscaled");
    let mut drain = scene.kubectl.drain(&never.node);
    drain.wait_for_line("error when evicting");
    scene.cordon(&churning.node);
    churning.expect_denial();
    scaled_down.pool.set_taint(&scaled_down.node, Some(AUTOSCALER_TAINT));
    scaled_down.expect_denial();
    // The autoscaler gives up before the patience has ended.
    scaled_down.pool.set_taint(&scaled_down.node, None);
    let gave_up = Instant::now();
    scene.set_policy(&json!({"patience": format!("{}s", PATIENCE.as_secs())}));

    thread::scope(|scope| {
        scope.spawn(|| {
            assert_says(&drain.wait_for_success(), &[DOWNTIME]);
            never.expect_downtime();
        });
        scope.spawn(|| {
            let mut drain = scene.kubectl.drain(&churning.node);
            churning.replace_siblings_until(|| !drain.is_running());
            drain.wait_for_success();
            churning.expect_downtime();
        });
        scope.spawn(|| {
            scaled_down.replace_siblings_until(|| gave_up.elapsed() > PATIENCE + ROUNDING);
            scaled_down.pool.set_taint(&scaled_down.node, Some(AUTOSCALER_TAINT));
            // Were its clock to start again, it would give up again, and so for ever.
            scene.api.evict(&scaled_down.workload.up).expect_success();
            scaled_down.expect_downtime();
        });
    });
}

fn a_sibling_has_crash_looped_for_an_hour(cluster: &Cluster) {
    let pool = Pool::new(cluster, "crashing", 3);
    let Degraded { up, down, .. } = pool.run_degraded(App::deployment("crashing/web", 2));
    // A pod's creation cannot be back-dated, so this one has a probe and has never passed it.
    let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(1));
    let status = json!({
        "startTime": since,
        "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": since}],
        "containerStatuses": [{
            "name": "main", "ready": false, "restartCount": 16,
            "state": {"terminated": {"reason": "Error", "exitCode": 1}},
        }],
    });
    pool.api.patch(&format!("{}/status", pod_path(&down)), &json!({"status": status}));
    goes_at_once(&pool, &up);
}

fn a_sibling_cannot_be_placed(cluster: &Cluster) {
    let pool = Pool::new(cluster, "cramped", 1);
    let app = pool.confine(App::deployment("cramped/web", 2).apart());
    app.create(cluster);
    goes_at_once(&pool, &pool.wait_for_ready(&app.pods(), 1)[0]);
}

#[track_caller]
fn goes_at_once(pool: &Pool, pod: &str) {
    pool.expect_eviction(pod, Verdict::Warned(&[DOWNTIME]));
    pool.expect_check(pod, "downtime");

    let output = pool.kubectl.drain(&pool.node_of(pod)).wait_for_success();

    assert!(output.contains(DOWNTIME) && !output.contains("error"), "{output}");
    pool.expect_record(pod, &json!({"reason": DOWNTIME}));
}

/// The last replica of a workload in which no other pod will ever be Ready.
struct Delayed<'a> {
    pool: Pool<'a>,
    workload: Degraded,
    node: String,
    /// Its sibling failed no earlier than this.
    healthy_at: Timestamp,
}

impl<'a> Delayed<'a> {
    fn start(cluster: &'a Cluster, name: &'static str) -> Delayed<'a> {
        let (pool, healthy_at) = (Pool::new(cluster, name, 3), Timestamp::now());
        let workload = pool.run_degraded(App::deployment(&format!("{name}/web"), 2));
        pool.kubelet.delay_ready(&workload.app.pods(), Duration::from_hours(1));
        pool.expect_eviction(&workload.up, Verdict::Denied(&[LAST_REPLICA]));
        Delayed { node: pool.node_of(&workload.up), pool, workload, healthy_at }
    }

    #[track_caller]
    fn expect_denial(&self) {
        assert_eq!(self.pool.api.evict(&self.workload.up).causes(), [LAST_REPLICA]);
    }

    /// No sibling is ever more than a few seconds old.
    #[track_caller]
    fn replace_siblings_until(&self, mut done: impl FnMut() -> bool) {
        wait_until("the siblings' replacement to end", || {
            let pods = self.pool.pods(&self.workload.app.pods());
            for sibling in pods.iter().map(id_of).filter(|pod| *pod != self.workload.up) {
                self.pool.api.delete(&pod_path(&sibling));
            }
            thread::sleep(Duration::from_secs(2));
            done()
        });
    }

    #[track_caller]
    fn expect_downtime(&self) {
        let record = self.pool.expect_record(&self.workload.up, &json!({"reason": DOWNTIME}));
        let went: Timestamp = serde_json::from_value(record["lastTime"].clone()).expect("a time");
        assert!(went + 2 * ROUNDING >= self.healthy_at + PATIENCE, "too early: {record}");
    }
}
