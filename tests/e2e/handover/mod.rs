//! Hand-over: drainguard moves the work off a pod, so that a blocked drain ends by itself.

mod access;
mod real_patroni;
mod surge;
mod switchover;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Output, Reply, Scene, eventually,
    split_id, text, tools, wait_until,
};

const SWITCHOVER: &str = "primary/SwitchoverInProgress";
const SURGE: &str = "replacement/SurgeInProgress";
const LEDGER: &str = "drainguard.dev/ledger";

fn scene_with_two_replicas(nodes: &[&str]) -> Scene {
    let guard = DrainguardOptions { processes: 2, ..DrainguardOptions::default() };
    Scene::start_with(ClusterOptions::default(), guard, nodes)
}

/// Switches both actions on.
fn set_policy(cluster: &Cluster, mode: &str) {
    cluster.api.apply(&json!({
        "apiVersion": "drainguard.dev/v1alpha1",
        "kind": "DrainPolicy",
        "metadata": {"name": "default"},
        "spec": {"mode": mode, "handover": ["Switchover", "Surge"]},
    }));
}

fn drainguard(cluster: &Cluster, arguments: &[&str]) -> Output {
    let mut command = cluster.kubectl.command(tools::drainguard());
    cluster.sandbox.run(command.args(arguments))
}

/// Waits until dry runs of the eviction satisfy `wanted`, often enough in a row to reach each replica.
#[track_caller]
fn settle(cluster: &Cluster, pod: &str, wanted: impl Fn(&Reply) -> bool) {
    eventually(&format!("the verdict on {pod} to settle"), || {
        (0..8).try_for_each(|_| match cluster.api.evict_dry_run(pod) {
            reply if wanted(&reply) => Ok(()),
            reply => Err(format!("{:?} {:?}", reply.message(), reply.warnings)),
        })
    });
}

fn denied_as(reason: &str) -> impl Fn(&Reply) -> bool {
    move |reply| reply.code == 429 && reply.causes().contains(&reason)
}

/// Evicts a pod from several clients at once, several times each.
fn retry_in_parallel(cluster: &Cluster, pod: &str, reason: &str) {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..3 {
                    let reply = cluster.api.evict(pod);
                    assert!(denied_as(reason)(&reply), "{reply:?}");
                }
            });
        }
    });
}

/// The Lease and the ledger of the attempt at this pod. An eviction writes it before it is answered.
fn attempt(cluster: &Cluster, pod: &str) -> Option<(Value, Value)> {
    let uid = &cluster.pod(pod)["metadata"]["uid"];
    let mut leases = cluster.api.list(Drainguard::LEASES).into_iter();
    leases.find_map(|lease| {
        let ledger = text(&lease["metadata"]["annotations"][LEDGER]);
        let ledger: Value = serde_json::from_str(ledger).ok()?;
        (ledger["attempt"]["uid"] == *uid).then_some((lease, ledger))
    })
}

/// Back-dates an attempt past its five minutes.
fn run_out_the_clock(cluster: &Cluster, pod: &str) {
    wait_until("the attempt to be back-dated", || {
        let (mut lease, mut ledger) = attempt(cluster, pod).expect("an attempt");
        ledger["attempt"]["started"] = json!(Timestamp::now() - SignedDuration::from_mins(6));
        lease["metadata"]["annotations"][LEDGER] = json!(ledger.to_string());
        let path = format!("{}/{}", Drainguard::LEASES, text(&lease["metadata"]["name"]));
        cluster.api.send("PUT", &path, &lease).is_success()
    });
}

/// Waits for the record and the Event of how a pod's attempt ended, and returns the record's message.
#[track_caller]
fn expect_end(cluster: &Cluster, pod: &Value, reason: &str, outcome: &str) -> String {
    let uid = &pod["metadata"]["uid"];
    let message = eventually(&format!("a record of {reason} as {outcome}"), || {
        let mut records = cluster.api.list("/apis/drainguard.dev/v1alpha1/drainrecords");
        records.retain(|record| record["spec"]["object"]["uid"] == *uid);
        let mut specs = records.iter().map(|record| &record["spec"]);
        let found = specs.find(|spec| spec["reason"] == reason && spec["outcome"] == outcome);
        let message = found.map(|spec| text(&spec["message"]).to_owned());
        message.ok_or_else(|| {
            format!("{:?}", records.iter().map(|it| it["spec"].to_string()).collect::<Vec<_>>())
        })
    });
    let path = format!("/api/v1/events?fieldSelector=involvedObject.uid={}", text(uid));
    wait_until(&format!("an Event that says {message:?}"), || {
        let events = cluster.api.list(&path);
        events.iter().any(|event| event["message"] == message)
    });
    message
}

fn name_of(pod: &str) -> &str {
    split_id(pod).1
}
