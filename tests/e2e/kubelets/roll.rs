//! `drainguard drain` reboots machines whose Nodes and pods go on reading Ready while they are off.

use std::time::Duration;

use serde_json::json;

use super::site::{rounds, scenario};
use super::traffic::{Client, PORT, web_container};
use crate::harness::fixtures::App;
use crate::harness::real::{BUSYBOX, Node, RealCluster};
use crate::harness::tools::ETCD;
use crate::harness::{is_serving, wait_until};

const ETCD_PORT: u16 = 2379;

/// A member of etcd on each node, as kubeadm runs it, that takes 12 s to start.
fn start_etcd(cluster: &RealCluster) {
    let peer = |node: &Node| format!("http://{}:2380", node.address());
    let members =
        Vec::from_iter(cluster.nodes.iter().map(|it| format!("{}={}", it.name, peer(it))));
    // The program is the host's, and so are its libraries.
    let program = ETCD.program("etcd").display().to_string();
    let shared = ["/var/lib/etcd", "/lib", "/lib64", program.trim_end_matches("/etcd")];
    let volumes = Vec::from_iter(
        shared
            .iter()
            .zip(0..)
            .map(|(path, at)| json!({"name": format!("v{at}"), "hostPath": {"path": path}})),
    );
    let mounts = Vec::from_iter(shared.iter().zip(0..).map(
        |(path, at)| json!({"name": format!("v{at}"), "mountPath": path, "readOnly": at > 0}),
    ));
    for node in &cluster.nodes {
        let (client, peer) = (format!("http://{}:{ETCD_PORT}", node.address()), peer(node));
        let script = format!(
            "sleep 12; exec {program} --name {} --data-dir /var/lib/etcd/data --initial-cluster {} \
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} \
             --listen-client-urls {client} --advertise-client-urls {client}",
            node.name,
            members.join(",")
        );
        let probe = json!({"httpGet": {"path": "/health", "port": ETCD_PORT}, "periodSeconds": 1, "timeoutSeconds": 15});
        let labels = json!({"component": "etcd", "tier": "control-plane"});
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": "kube-system", "name": "etcd", "labels": labels},
            "spec": {"hostNetwork": true, "volumes": volumes, "containers": [{
                "name": "etcd", "image": BUSYBOX, "command": ["/bin/sh", "-c", script],
                "volumeMounts": mounts, "readinessProbe": probe,
            }]},
        });
        node.write("etcd/.keep", "");
        node.write("static-pods/etcd.json", pod.to_string());
    }
}

/// A DaemonSet behind a Service, which is slow to start, and never does on a node with a bad patch.
fn start_ingress(cluster: &RealCluster) {
    let mut container = web_container("sleep 6; while [ -e /host/bad-patch ]; do sleep 1; done");
    container["volumeMounts"] = json!([{"name": "host", "mountPath": "/host"}]);
    let ingress = App::daemon_set("default/ingress", 3)
        .pod_spec("containers", json!([container]))
        .pod_spec("hostNetwork", json!(true))
        .pod_spec("volumes", json!([{"name": "host", "hostPath": {"path": "/var/lib"}}]));
    cluster.api.create(&ingress.object);
    cluster.api.create(&ingress.service("ingress", PORT));
}

/// Gives the exit code, what was printed, and the nodes that were rebooted.
fn roll(cluster: &RealCluster, off_for: u64, flags: &str) -> (Option<i32>, String, Vec<String>) {
    let line = format!("drain -l kubernetes.io/os=linux --reboot --max-parallel 3 --yes {flags}");
    let mut roll = cluster.sandbox.spawn(&mut cluster.kubectl.drainguard(&line));
    let rebooted =
        cluster.reboot_on_request(|_| Duration::from_secs(off_for), |_| !roll.is_running());
    (roll.wait().code(), roll.output(), rebooted)
}

#[test]
#[ignore = "needs root and cgroup v1"]
fn etcd_keeps_its_quorum_no_request_fails_and_a_bad_patch_stops_at_the_first_node() {
    let cluster = RealCluster::start(3, &[]);
    start_etcd(&cluster);
    start_ingress(&cluster);
    let (one, two) = (cluster.serve_a_client("one", 1), cluster.serve_a_client("two", 2));
    wait_until("every pod", || {
        cluster.api.list("/api/v1/pods").iter().filter(|it| is_serving(it)).count() == 9
    });
    let etcd = Client::start(cluster.on_each_node(ETCD_PORT), "/version", 2);
    let ingress = Client::start(cluster.on_each_node(PORT), "/", 1);
    let reboot = Node::reboot_command();

    // Kubernetes notices only the slow ones.
    for (name, off_for) in [("quick reboots", 0), ("slow reboots", 55)].repeat(rounds() as usize) {
        scenario(name, || {
            let (code, said, rebooted) = roll(&cluster, off_for, &format!("--exec '{reboot}'"));
            assert!(code == Some(0) && said.contains("No workload was down"), "{said}");
            assert_eq!(rebooted.len(), 3, "{said}");
            said
        });
    }
    scenario("a bad patch", || {
        let flags = format!("--timeout 45s --exec 'touch $NODE/lib/bad-patch; {reboot}'");
        let (code, said, rebooted) = roll(&cluster, 0, &flags);
        assert!(code == Some(1) && said.contains("ingress to be up again"), "{said}");
        assert_eq!(rebooted.len(), 1, "{said}");
        said
    });
    let clients = [
        (one, "one replica"),
        (two, "two replicas"),
        (etcd, "etcd's majority"),
        (ingress, "the DaemonSet"),
    ];
    for (client, what) in clients {
        println!("{what}: 0 of {} failed", client.expect_no_failure(what));
    }
}
