//! A build that starts on the policy and the records of release 0.2.0 takes all of them over.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::stored::{records_are_listed_whole, restore};
use super::{includes, read};
use crate::harness::fixtures::{App, pod};
use crate::harness::{
    Cluster, Drainguard, DrainguardOptions, Verdict, eventually, items, path_of, split_id, text,
};

#[test]
fn its_policy_and_records_open_whole() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let mut guard = Drainguard::install(&cluster, DrainguardOptions::default());
    cluster.add_crd_as("example.com/v1", "Colony", "colonies");
    // A replica would prune them for their age, so they are read before one starts.
    records_are_listed_whole(&cluster, "stored/0.2.0/records");

    let policy: Value = serde_saphyr::from_str(&read("stored/0.2.0/policy")).expect("a policy");
    restore(&cluster, &policy);
    guard.spawn(&cluster);
    guard.wait_until_reached(&cluster);
    eventually("the policy's status", || {
        let status = cluster.api.get(&path_of(&policy))["status"].take();
        includes(&status, &policy["status"]).then_some(()).ok_or(status.to_string())
    });

    its_profiles_guard(&cluster);
    a_delay_goes_on_from_its_record(&cluster);
}

/// This asks `check`, which unlike the replica may read the Colonies.
fn its_profiles_guard(cluster: &Cluster) {
    let groups: BTreeMap<String, Value> =
        serde_saphyr::from_str(&read("stored/0.2.0/groups")).expect("YAML");
    for (namespace, group) in &groups {
        let members = items(&group["members"]);
        for (number, member) in members.iter().enumerate() {
            cluster.create(&member_pod(namespace, number, member));
        }
        if let Some(mut colony) = group.get("colony").cloned() {
            (colony["apiVersion"], colony["kind"]) = (json!("example.com/v1"), json!("Colony"));
            colony["metadata"] = json!({"namespace": namespace, "name": "colony"});
            cluster.create(&colony);
        }
        cluster.wait_for_ready(&format!("{namespace}/*"), members.len());
    }

    let checked = cluster.drainguard("check node-1 -o json").json();
    let pods = items(&checked["nodes"][0]["pods"]).iter();
    let found: BTreeMap<&str, &[Value]> =
        pods.map(|pod| (text(&pod["namespace"]), items(&pod["now"]["reasons"]))).collect();
    let expected = groups.iter().map(|(name, group)| (name.as_str(), items(&group["reasons"])));
    assert_eq!(found, expected.collect());
}

/// Only the first member is on node-1. The label `app` is the namespace, unless it is given.
fn member_pod(namespace: &str, number: usize, member: &Value) -> Value {
    let node = if number == 0 { "node-1" } else { "node-2" };
    let mut pod = pod(&format!("{namespace}/member-{number}"), node, &json!({"app": namespace}));
    for (key, value) in member["labels"].as_object().into_iter().flatten() {
        pod["metadata"]["labels"][key] = value.clone();
    }
    for (key, value) in member["container"].as_object().into_iter().flatten() {
        pod["spec"]["containers"][0][key] = value.clone();
    }
    if let Some(kind) = member.get("owner") {
        pod["metadata"]["ownerReferences"] = json!([{
            "apiVersion": "example.com/v1", "kind": kind, "name": "owner", "uid": "1", "controller": true,
        }]);
    }
    pod
}

/// The policy's patience is 90 minutes.
fn a_delay_goes_on_from_its_record(cluster: &Cluster) {
    const LAST_REPLICA: &str = "availability/LastReplica";
    let pods = App::deployment("shop/web", 2).apart().start(cluster);
    cluster.kubelet.hold_unready(&pods[1]);
    cluster.expect_eviction(&pods[0], Verdict::Denied(&[LAST_REPLICA]));

    let records: Vec<Value> =
        serde_saphyr::from_multiple(&read("stored/0.2.0/records")).expect("YAML");
    let delay = records.into_iter().find(|record| record["spec"]["reason"] == LAST_REPLICA);
    let (mut record, now) = (delay.expect("a delay"), Timestamp::now());
    record["metadata"]["name"] = json!("open-delay");
    record["spec"]["object"]["name"] = json!(split_id(&pods[0]).1);
    record["spec"]["object"]["uid"] = cluster.pod(&pods[0])["metadata"]["uid"].take();
    record["spec"]["lastTime"] = json!(now);
    record["spec"]["waitingSince"] = json!(now - SignedDuration::from_mins(60));
    restore(cluster, &record);
    eventually("half an hour of patience to be left", || {
        let reply = cluster.api.evict_dry_run(&pods[0]);
        let is_left = |minutes| reply.message().contains(&format!(" in {minutes}m"));
        (28..=30).any(is_left).then_some(()).ok_or(format!("{reply:?}"))
    });

    let began = json!({"spec": {"waitingSince": now - SignedDuration::from_mins(91)}});
    cluster.api.patch(&path_of(&record), &began);
    cluster.expect_eviction(&pods[0], Verdict::Warned(&["availability/Downtime"]));
}
