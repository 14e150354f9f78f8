//! Objects that the API server accepts, and that nobody would expect.

use serde_json::{Value, json};

use super::{scene, side_by_side, with_huge_limit, with_spec};
use crate::faults::minimal::{DENIED, add_pod, instance};
use crate::harness::fixtures::pod;
use crate::harness::{
    Cluster, ClusterOptions, DrainguardOptions, Scene, Verdict, pod_path, wait_until,
};

fn huge_limit(cluster: &Cluster) {
    add_pod(cluster, &with_huge_limit(instance("greedy/pg-1", "node-2", "primary")));
    cluster.expect_eviction("greedy/pg-1", DENIED);
    cluster.api.annotate(&pod_path("greedy/pg-1"), "drainguard.dev/allow", Some("planned"));
    cluster.expect_eviction("greedy/pg-1", Verdict::Warned(&["planned"]));
}

fn end_of_time(cluster: &Cluster) {
    add_pod(cluster, &instance("late/pg-1", "node-2", "primary"));
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": "9999-12-31T23:59:59Z"});
    let status = format!("{}/status", pod_path("late/pg-1"));
    cluster.api.patch(&status, &json!({"status": {"conditions": [ready]}}));
    cluster.expect_eviction("late/pg-1", DENIED);
}

fn many_terms(cluster: &Cluster) {
    let term = |number: usize| json!({"topologyKey": format!("key-{number}"), "labelSelector": {}, "namespaceSelector": {}});
    let terms: Value = (0..10_000).map(term).collect();
    let affinity =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    for number in 0..6 {
        let odd = pod(&format!("odd/pod-{number}"), "node-2", &json!({}));
        cluster.create(&with_spec(odd, "affinity", affinity.clone()));
    }
    for number in 0..8 {
        cluster.create(&pod(&format!("shop/web-{number}"), "node-1", &json!({})));
    }
    add_pod(cluster, &instance("db/solo-1", "node-1", "primary"));
    cluster.expect_eviction_by(&cluster.api, "db/solo-1", DENIED);

    let mut drain = cluster.kubectl.spawn("drain node-1 --force");
    wait_until("the drain to reach the primary", || {
        drain.output().contains("error when evicting pods/\"solo-1\"") || !drain.is_running()
    });
    wait_until("the ordinary pods to go", || cluster.pods("shop/*").is_empty());
    drain.kill();
    assert!(cluster.living_uid("db/solo-1").is_some(), "{}", drain.output());
}

#[test]
fn no_object_makes_an_answer_late_or_a_pod_unreadable() {
    side_by_side(&scene(&["node-1", "node-2", "node-3"]), &[huge_limit, end_of_time, many_terms]);
}

fn peak_mebibytes(process: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).expect("a process");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak");
    peak.trim().trim_end_matches(" kB").parse::<usize>().expect("a number") >> 10
}

#[test]
fn large_objects_are_neither_kept_nor_read_all_at_once() {
    let options = ClusterOptions { kubelet: false, ..ClusterOptions::api_server_only() };
    let mut cluster = Scene::start_with(options, DrainguardOptions::default(), &[]);
    let at_rest = peak_mebibytes(cluster.guard.replicas[0].process.id());
    cluster.guard.replicas[0].process.kill();
    for number in 0..60 {
        let names = json!({"sync_standby": "a,".repeat(125_000)});
        let metadata = json!({"namespace": "odd", "name": format!("pg-{number}-sync"),
            "annotations": names});
        cluster.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
        let mut large = pod(&format!("odd/pod-{number}"), "absent", &json!({}));
        large["metadata"]["annotations"] = json!({"drainguard.dev/allow": "a".repeat(250_000)});
        large["spec"]["containers"][0]["args"] = json!(["a".repeat(1_000_000)]);
        cluster.create(&large);
    }
    let replica = &mut cluster.guard.replicas[0];
    replica.restart();
    replica.wait_until_ready();
    // The pods alone are 75 MB.
    let peak = peak_mebibytes(replica.process.id());
    assert!(peak < at_rest + 60, "{peak} MiB, against {at_rest} MiB without them");
}
