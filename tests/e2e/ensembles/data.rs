//! No acknowledged write is lost, although members take longer to return than the policy's patience.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::drains::{OLD_NODES, drain, drain_at_once, finish, replace_nodes};
use crate::harness::ensemble::{Ensemble, Outcome, RabbitMq, Redis, System, Volume};
use crate::harness::{Cluster, Scene, Verdict};

const PATIENCE: &str = "2s";
/// kubectl tries every five seconds, so it asks at least once after the patience has ended.
const ABSENCE: Duration = Duration::from_secs(10);
/// For a test in which writes are expected to stop until a member is back.
const BRIEF_OUTAGE: Duration = Duration::from_secs(15);
const NO_OUTAGE: Duration = Duration::from_secs(80);

fn impatient_scene(nodes: usize) -> Scene {
    let scene = Scene::start(&OLD_NODES[..nodes]);
    scene.set_policy(&json!({"patience": PATIENCE}));
    scene
}

fn slow_ensemble<S: System>(cluster: &Cluster, volume: Volume) -> Ensemble<S> {
    let ensemble = Ensemble::start_on(cluster, volume);
    ensemble.return_after(ABSENCE);
    ensemble
}

fn guarded<S: System>(name: &str, size: usize, volume: Volume, outage: Duration) -> Outcome {
    let scene = impatient_scene(size);
    let outcome = drain_at_once(&scene, &slow_ensemble::<S>(&scene, volume), outage);
    println!("{name}, guarded: {outcome}");
    outcome
}

fn expect_loss_when_unguarded<S: System>(name: &str, size: usize) {
    let cluster = Cluster::start();
    cluster.add_nodes(&OLD_NODES[..size]);
    let ensemble = slow_ensemble::<S>(&cluster, Volume::EmptyDir);
    let outcome = drain_at_once(&cluster, &ensemble, BRIEF_OUTAGE);
    println!("{name}, unguarded: {outcome}");
    assert!(outcome.lost > 0, "{outcome}");
}

#[test]
fn redis_on_an_empty_dir_keeps_every_replicated_write() {
    let outcome = guarded::<Redis>("Redis on an emptyDir", 3, Volume::EmptyDir, NO_OUTAGE);
    assert_eq!((outcome.fewest_members, outcome.outages, outcome.lost), (2, 0, 0), "{outcome}");
}

/// The quorum is lost already, so only the data holds this drain.
#[test]
#[ignore = "waits for two members to return and settle"]
fn redis_keeps_its_last_copy_until_the_others_are_back() {
    let scene = impatient_scene(3);
    let redis = slow_ensemble::<Redis>(&scene, Volume::EmptyDir);
    let pods = redis.pods(&scene);
    let outcome = replace_nodes(&scene, &redis, BRIEF_OUTAGE, |nodes| {
        for replica in [1, 2] {
            redis.stop(replica);
            scene.kubelet.backdate_ready(&pods[replica], Duration::from_hours(1));
            scene.kubelet.hold_unready(&pods[replica]);
        }
        scene.expect_eviction(&pods[0], Verdict::Denied(&["data/LastCopy"]));
        let mut last = drain(&scene, &nodes[0]);
        last.wait_for_line("last copy");
        thread::sleep(ABSENCE);
        last.assert_running();

        for replica in &pods[1..] {
            scene.kubelet.backdate_ready(replica, Duration::ZERO);
        }
        finish(vec![last, drain(&scene, &nodes[1]), drain(&scene, &nodes[2])]);
    });
    println!("Redis on an emptyDir, two down for an hour: {outcome}");
    assert_eq!((outcome.fewest_members, outcome.lost), (1, 0), "{outcome}");
}

#[test]
#[ignore = "starts RabbitMQ ten times, and waits for each node to settle"]
fn rabbitmq_on_an_empty_dir_goes_one_at_a_time_and_keeps_every_confirmed_write() {
    let outcome = guarded::<RabbitMq>("RabbitMQ on an emptyDir", 5, Volume::EmptyDir, NO_OUTAGE);
    assert_eq!((outcome.fewest_members, outcome.outages, outcome.lost), (4, 0, 0), "{outcome}");
}

/// Its data is safe, so the patience does end the wait, and a queue may stop until a node is back.
#[test]
#[ignore = "starts RabbitMQ ten times, and waits for each node to settle"]
fn rabbitmq_on_claims_keeps_a_majority_and_every_confirmed_write() {
    let outcome = guarded::<RabbitMq>("RabbitMQ on claims", 5, Volume::Claim, BRIEF_OUTAGE);
    assert_eq!((outcome.fewest_members, outcome.lost), (3, 0), "{outcome}");
}

#[test]
#[ignore = "a control, which runs none of drainguard"]
fn redis_on_an_empty_dir_loses_writes_without_drainguard() {
    expect_loss_when_unguarded::<Redis>("Redis on an emptyDir", 3);
}

#[test]
#[ignore = "a control, which runs none of drainguard"]
fn rabbitmq_on_an_empty_dir_loses_writes_without_drainguard() {
    expect_loss_when_unguarded::<RabbitMq>("RabbitMQ on an emptyDir", 5);
}
