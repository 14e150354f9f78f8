//! A sole primary under a retrying drain, while drainguard fails in one way after another.
//!
//! Only the drain asks for the primary. A prober's connections would hide what a lone drain meets.

use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use super::drain::Drain;
use super::release::{CURRENT, RELEASED, Release};
use super::site::{BACKSTOP_WEBHOOK, PRIMARY, database, node_of, rounds, scenario};
use crate::harness::real::RealCluster;
use crate::harness::{Signal, is_serving, wait_until};

const DENIED: &str = "primary/SolePrimary";
const OTHER_NODES: [&str; 2] = ["node-2", "node-3"];
/// Longer than a retry's pause and the webhook's timeout together.
const HANG: Duration = Duration::from_secs(12);

/// The primary on node-1, which is being drained, and a replica on each of the other nodes.
struct Hold<'a> {
    cluster: &'a RealCluster,
    primary: Value,
    drain: Drain,
}

fn cluster_with_primary(releases: &[&Release]) -> RealCluster {
    let cluster = RealCluster::start(3, &Vec::from_iter(releases.iter().map(|it| &*it.image)));
    cluster.api.create(&database());
    assert_eq!(node_of(&cluster.wait_for_pod(PRIMARY)), "node-1");
    cluster.kubectl.run("cordon node-1").expect_success();
    cluster
}

impl Hold<'_> {
    fn begin(cluster: &RealCluster) -> Hold<'_> {
        let primary = cluster.wait_for_pod(PRIMARY);
        cluster.wait_until_guarded();
        let drain = Drain::start(cluster, "node-1");
        drain.wait_for_refusal(DENIED);
        Hold { cluster, primary, drain }
    }

    /// After the fault, drainguard must deny the same pod again.
    fn survives(&self, name: &str, fault: impl FnOnce(&Self)) {
        scenario(name, || {
            let before = self.cluster.unanswered();
            fault(self);
            self.cluster.wait_for_replicas();
            self.drain.wait_for_refusal(DENIED);
            assert!(self.cluster.still_has(&self.primary), "{name}:\n{}", self.drain.output());
            format!("held, with {} unanswered", self.cluster.unanswered() - before)
        });
    }

    /// The API server stays connected to one replica, so only a cut of both in turn is sure to hit.
    fn cut_power_to_each_replica(&self) {
        let before = self.cluster.unanswered();
        for name in OTHER_NODES {
            self.survives(&format!("{name} loses power"), |_| {
                let replicas = self.cluster.wait_for_replicas();
                let replica = replicas.iter().find(|it| node_of(it) == name).expect("a replica");
                self.cluster.node(name).power_off();
                // The first may have been answered just before the cut.
                self.drain.wait_for_refusal("");
                self.drain.wait_for_refusal("");
                self.cluster.node(name).power_on();
                self.cluster.wait_for_nodes();
                self.wait_for_restart(replica);
            });
        }
        assert!(self.cluster.unanswered() > before, "neither cut cost an answer");
    }

    /// A pod stays Ready through a short outage, so that alone does not show that it is back.
    fn wait_for_restart(&self, replica: &Value) {
        let container = |pod: &Value| pod["status"]["containerStatuses"][0]["containerID"].clone();
        wait_until("the replica to run again", || {
            self.cluster.replicas().iter().any(|pod| {
                node_of(pod) == node_of(replica)
                    && is_serving(pod)
                    && container(pod) != container(replica)
            })
        });
    }

    /// The kubelet may restart them between two retries, so they are killed until one is unanswered.
    fn kill_both(&self) {
        let (replicas, before) =
            (self.cluster.wait_for_replicas(), self.drain.refusals(BACKSTOP_WEBHOOK));
        let is_unanswered = |it: &str| it.contains("failed calling webhook");
        let seen = self.drain.output().len();
        self.cluster.signal_replicas(&replicas, Signal::Kill);
        wait_until("an eviction to find no replica", || {
            assert!(self.cluster.still_has(&self.primary), "{}", self.drain.output());
            for pod in &replicas {
                self.cluster.signal(pod, Signal::Kill);
            }
            is_unanswered(&self.drain.output()[seen..])
        });
        assert!(self.drain.refusals(BACKSTOP_WEBHOOK) > before, "{}", self.drain.output());
        replicas.iter().for_each(|pod| self.wait_for_restart(pod));
    }

    fn hang_both(&self) {
        let (replicas, before) = (self.cluster.wait_for_replicas(), self.cluster.unanswered());
        self.cluster.signal_replicas(&replicas, Signal::Stop);
        sleep(HANG);
        wait_until("an eviction to go unanswered", || self.cluster.unanswered() > before);
        self.cluster.signal_replicas(&replicas, Signal::Continue);
    }

    fn scale_to_none(&self) {
        self.cluster.scale_drainguard(0);
        wait_until("the replicas to go", || self.cluster.replicas().is_empty());
        self.drain.wait_for_refusal("failed calling webhook");
        self.cluster.scale_drainguard(2);
    }

    fn drain_the_other_nodes(&self) {
        Drain::start(self.cluster, "node-2").wait_for_success();
        self.cluster.wait_for_replicas();
        let last = Drain::start(self.cluster, "node-3");
        // By the third, the replica that could go has gone.
        for _ in 0..3 {
            last.wait_for_refusal("self/ControllerGoesLast");
        }
        self.drain.wait_for_refusal(DENIED);
        assert_eq!(self.cluster.replicas().iter().filter(|it| is_serving(it)).count(), 1);
        drop(last);
        self.cluster.kubectl.run("uncordon node-2 node-3").expect_success();
    }

    fn roll_out(&self) {
        let [one, other] = self.cluster.restart_drainguard();
        assert_ne!(node_of(&one), node_of(&other));
    }
}

#[test]
#[ignore = "needs root, cgroup v1 and buildah"]
fn a_held_primary_outlasts_each_failure_of_drainguard() {
    let cluster = cluster_with_primary(&[&CURRENT]);
    cluster.install(&CURRENT, &[]);
    cluster.wait_for_backstop();
    let hold = Hold::begin(&cluster);
    for _ in 0..rounds() {
        hold.cut_power_to_each_replica();
        hold.survives("both replicas are killed", Hold::kill_both);
        hold.survives("both replicas hang", Hold::hang_both);
        hold.survives("there are no replicas", Hold::scale_to_none);
        hold.survives("every other node is drained", Hold::drain_the_other_nodes);
        hold.survives("a rollout", Hold::roll_out);
    }
}

#[test]
#[ignore = "needs root, cgroup v1, buildah and the repository's history"]
fn a_held_primary_outlasts_the_upgrade_from_the_release() {
    let cluster = cluster_with_primary(&[&RELEASED, &CURRENT]);
    for round in 0..rounds() {
        if round > 0 {
            cluster.kubectl.run("delete -k deploy").expect_success();
        }
        cluster.install(&RELEASED, &[]);
        let hold = Hold::begin(&cluster);
        hold.survives("an upgrade", |_| cluster.install(&CURRENT, &[]));
        cluster.wait_for_backstop();
        hold.survives("both upgraded replicas are killed", Hold::kill_both);
    }
}

#[test]
#[ignore = "needs root, cgroup v1 and buildah"]
fn without_the_backstop_a_power_cut_loses_the_primary() {
    (0..rounds()).for_each(|_| lose_the_primary());
}

fn lose_the_primary() {
    let cluster = cluster_with_primary(&[&CURRENT]);
    cluster.install(&CURRENT, &["no-backstop"]);
    let hold = Hold::begin(&cluster);
    scenario("a power cut without the backstop", || {
        let is_lost = || !cluster.still_has(&hold.primary);
        let fatal = OTHER_NODES.into_iter().find(|name| {
            let replicas = cluster.wait_for_replicas();
            let replica = replicas.iter().find(|it| node_of(it) == *name).expect("a replica");
            cluster.node(name).power_off();
            let before = hold.drain.refusals(DENIED);
            wait_until("two retries", || is_lost() || hold.drain.refusals(DENIED) >= before + 2);
            if !is_lost() {
                cluster.node(name).power_on();
                cluster.wait_for_nodes();
                hold.wait_for_restart(replica);
            }
            is_lost()
        });
        format!("lost with {}", fatal.expect("one of the cuts to lose the primary"))
    });
}
