//! The cluster of ordinary workloads, with real Patroni and etcd under writing clients, is rebooted
//! whole and then replaced whole.

use std::collections::BTreeSet;
use std::thread::sleep;
use std::time::Duration;

use super::{REBOOT_TIME, assert_ends, events, finish, run, spawn, traces, user, wait_for_the_end};
use crate::harness::database::Postgres;
use crate::harness::ensemble::{Ensemble, Etcd};
use crate::harness::fixtures::Platform;
use crate::harness::{
    Cluster, ClusterOptions, DrainguardOptions, Kubectl, Machines, Outage, Outages, Scene, items,
    setting, text,
};

const NEW_POOL: [&str; 5] = ["new-1", "new-2", "new-3", "new-4", "new-5"];
const KILLS: usize = 2;

/// What one roll printed, over all its runs.
struct Roll {
    output: String,
    /// kubectl takes the single replicas of its own node down.
    drained_beside: Option<String>,
}

impl Roll {
    fn named(&self) -> BTreeSet<String> {
        let plans = events(&self.output, "plan");
        let nodes = plans.iter().flat_map(|plan| items(&plan["nodes"]));
        let losses = nodes.flat_map(|node| items(&node["notes"]));
        let workloads = losses.filter(|it| it["impact"] == "downtime").map(|it| &it["workload"]);
        workloads.map(|it| format!("{}/{}", text(&it["namespace"]), text(&it["name"]))).collect()
    }

    #[track_caller]
    fn assert_took_down(&self, outages: &Outages, expected: &[&str]) {
        let expected = BTreeSet::from_iter(expected.iter().map(ToString::to_string));
        let is_own = |it: &Outage| {
            expected.contains(&it.app)
                || it.replicas > 1
                || self.drained_beside.as_ref() != Some(&it.node)
        };
        let down = outages.so_far().into_iter().filter(is_own).map(|outage| outage.app);
        assert_eq!(BTreeSet::from_iter(down), expected, "{}", self.output);
        assert!(self.named().is_superset(&expected), "{}", self.output);
        let report = events(&self.output, "report").pop().expect("a report");
        let mut reported = items(&report["downtime"]).iter().map(|it| &it["workload"]["namespace"]);
        assert!(report["succeeded"] == true && reported.all(|it| it != "db"), "{report}");
    }
}

/// `roll` runs the command with these arguments until it has succeeded.
fn reboot_and_replace(cluster: &Cluster, mut roll: impl FnMut(&Kubectl, &str) -> Roll) {
    let platform = Platform::start(cluster);
    cluster.kubelet.delay_ready("*", Duration::from_secs(1));
    cluster.kubectl.run("label nodes --all pool=old").expect_success();
    let postgres = Postgres::default().start(cluster);
    postgres.add_budget(cluster);
    let etcd = Ensemble::<Etcd>::start(cluster);
    cluster.add_nodes(&NEW_POOL[..1]);
    let (sre, machines) =
        (user(cluster, "drainguard-drain"), Machines::start(cluster, REBOOT_TIME));
    let reboot =
        format!("-l pool=old --reboot --max-parallel 2 --yes --exec '{}'", machines.command());
    let replace = "-l pool=old --delete --max-parallel 3 --yes --accept-downtime --accept-stranded";

    assert_ends(&run(cluster, &sre, &reboot), 1, &["prometheus", "add --accept-downtime"]);
    assert_eq!(traces(cluster), [""; 0]);

    let writer = postgres.writer();
    let outcome = etcd.write_through(cluster, Duration::from_secs(60), || {
        let outages = Outages::watch(cluster, &platform.apps);
        let rebooted = roll(&sre, &format!("{reboot} --accept-downtime -o json"));
        platform.wait_until_whole(cluster);
        rebooted.assert_took_down(&outages, &["batch/report", "monitoring/prometheus"]);
        let log = machines.log();
        assert_eq!(BTreeSet::from_iter(&log.rebooted).len(), Platform::NODES.len(), "{log:?}");
        assert!(log.killed.is_empty() && log.most_at_once <= 2, "{log:?}");
        assert_eq!(traces(cluster), [""; 0]);

        cluster.add_nodes(&NEW_POOL[1..]);
        postgres.wait_until_whole();
        etcd.wait_until_whole(cluster);
        assert_ends(
            &run(cluster, &sre, replace),
            1,
            &["teardown/LocalData", "Nothing was changed"],
        );
        for node in &Platform::NODES[1..] {
            cluster.drainguard(&format!("allow node {node} --reason 'backed up'")).expect_success();
        }
        let outages = Outages::watch(cluster, &platform.apps);
        let replaced = roll(&sre, &format!("{replace} -o json"));
        let on_local_volumes = ["data/objects", "monitoring/prometheus", "shop/sessions"];
        replaced.assert_took_down(&outages, &on_local_volumes);
        let nodes = cluster.api.list("/api/v1/nodes");
        assert_eq!(Vec::from_iter(nodes.iter().map(|it| text(&it["metadata"]["name"]))), NEW_POOL);
        assert_eq!(traces(cluster), [""; 0]);
    });

    postgres.wait_until_whole();
    writer.finish().expect_no_loss("rebooted and replaced");
    println!("etcd: {outcome}");
    assert_eq!((outcome.lost, outcome.outages, outcome.fewest_members), (0, 0, 2), "{outcome}");
    assert_eq!(platform.webhook.failed(), 0);
}

#[test]
fn as_the_demo_tells_it() {
    crate::stories::drain::one_command_reboots_the_cluster();
}

#[test]
fn as_the_demos_tour_tells_it() {
    crate::stories::tour::tour();
}

#[test]
fn beside_the_webhook_and_a_kubectl_drain() {
    let options = ClusterOptions::all_workloads().heavy();
    let cluster = Scene::start_with(options, DrainguardOptions::default(), &[]);
    reboot_and_replace(&cluster, |sre, arguments| {
        let mut roll = spawn(&cluster, sre, arguments);
        roll.wait_for_line(r#""event":"evicted""#);
        assert_ends(&run(&cluster, sre, arguments), 1, &["another drainguard drain"]);
        // By then the roll has moved pods to this node, and goes on with their siblings.
        roll.wait_for_line(r#""event":"drained""#);
        let node = NEW_POOL[0];
        // For kubectl, nothing would switch a primary over, or surge past a frozen budget.
        let drain = format!(
            "drain {node} --ignore-daemonsets --pod-selector application!=spilo,app.kubernetes.io/name!=invoices"
        );
        finish(cluster.kubectl.spawn(&drain));
        cluster.uncordon(node);
        Roll { output: finish(roll), drained_beside: Some(node.into()) }
    });
}

#[test]
fn with_no_webhook_and_killed_at_random_points() {
    let cluster = Cluster::start_with(ClusterOptions::all_workloads().heavy());
    let mut random = fastrand::Rng::with_seed(setting("DRAINGUARD_KILL_SEED", 1));
    reboot_and_replace(&cluster, |sre, arguments| {
        let mut output = String::new();
        for _ in 0..setting("DRAINGUARD_KILLS", KILLS) {
            let mut roll = spawn(&cluster, sre, arguments);
            roll.wait_for_line(r#""event":"plan""#);
            sleep(Duration::from_millis(random.u64(..5000)));
            if !roll.is_running() {
                return Roll { output: output + &finish(roll), drained_beside: None };
            }
            roll.kill();
            output += &roll.output();
        }
        let mut last = spawn(&cluster, sre, arguments);
        wait_for_the_end(&mut last);
        if last.output().contains("go on with --rerun-step") {
            output += &last.output();
            last = spawn(&cluster, sre, &format!("{arguments} --rerun-step"));
        }
        Roll { output: output + &finish(last), drained_beside: None }
    });
}
