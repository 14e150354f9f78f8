//! The harness's own promises, on which every other test leans.

use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::fixtures::{Patroni, deployment};
use crate::harness::{Cluster, ClusterOptions, Sandbox, wait_until};

#[test]
fn without_drainguard_a_drain_takes_a_sole_primary_down() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1"]);
    let postgres = Patroni::new("db/pg", 1).start(&cluster);
    cluster.deploy(&deployment("shop/web", 2, &json!({"app": "web"})));

    cluster.kubectl.drain("node-1").wait_for_success();
    cluster.wait_for_ready("*", 0);

    // The stand-ins carry on after the API server restarts.
    cluster.restart_api_server();
    cluster.kubelet.delay_ready("shop/*", Duration::from_secs(1));
    cluster.add_nodes(&["node-2"]);
    postgres.wait_until_whole(&cluster);
    cluster.wait_for_ready("shop/web-*", 2);
    assert_eq!(cluster.node_of("db/pg-0"), "node-2");
}

/// The control plane that was given back last is taken first, so the two mostly share one.
#[test]
fn a_cluster_has_nothing_of_the_one_before() {
    const ADMIN: &str = "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin";
    let first = Cluster::start_with(ClusterOptions::api_server_only());
    first.add_nodes(&["node-1"]);
    first.add_crd("example.com", "Widget");
    let held = json!({"namespace": "shop", "name": "held", "finalizers": ["example.com/never"]});
    first.create(&json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": held}));
    first.api.annotate("/api/v1/namespaces/default", "example.com/note", Some("changed"));
    first.api.delete(ADMIN);
    let straggler = first.api.as_user("straggler");
    drop(first);

    let second = Cluster::start_with(ClusterOptions::api_server_only());

    assert!(straggler.try_send("GET", "/api/v1/nodes", &Value::Null).is_err());
    let posts = [r#"verb="POST""#, r#"resource="nodes""#];
    assert_eq!(second.api_server_metric("apiserver_request_total", &posts), 0.0);
    for path in ["/api/v1/nodes/node-1", "/api/v1/namespaces/shop", "/apis/example.com/v1"] {
        assert_eq!(second.api.find(path), None);
    }
    second.add_crd("example.com", "Widget");
    assert_eq!(second.api.list("/apis/example.com/v1/widgets"), [] as [Value; 0]);
    assert!(second.api.get("/api/v1/namespaces/default")["metadata"]["annotations"].is_null());
    assert!(second.api.find(ADMIN).is_some());
}

#[test]
fn a_sandbox_takes_its_files_and_grandchildren_with_it() {
    let sandbox = Sandbox::new();
    let folder = sandbox.folder().to_owned();
    // The pipe stays open for as long as the orphaned `sleep` lives.
    let script = "mkfifo pipe; sleep 1000 >pipe &";
    let mut shell = Command::new("sh");
    let mut shell = sandbox.spawn(shell.args(["-c", script]).current_dir(&folder));
    shell.wait_for_success();
    let pipe = std::fs::File::open(folder.join("pipe")).expect("open the pipe");
    let reader = std::thread::spawn(|| std::io::read_to_string(pipe));

    drop(sandbox);

    assert!(!folder.exists());
    wait_until("the grandchild to end", || reader.is_finished());
}

#[test]
fn a_quick_reboot_shows_first_in_the_boot_id_and_only_then_in_the_pods() {
    use std::sync::mpsc;

    use crate::harness::{Machines, is_ready, node_path};

    let cluster = Cluster::start_with(crate::harness::ClusterOptions::api_server_only());
    cluster.add_nodes(&["node-1"]);
    cluster.create(&crate::harness::fixtures::pod(
        "kube-system/agent",
        "node-1",
        &serde_json::json!({}),
    ));
    cluster.wait_for_ready("kube-system/agent", 1);
    let (sender, seen) = mpsc::channel();
    let _watch = cluster.api.watch("/api/v1/pods", move |_, pod| _ = sender.send(pod.clone()));
    let machines = Machines::start(&cluster, std::time::Duration::from_secs(1));
    cluster.kubectl.paste(&format!("NODE=node-1; {}", machines.command())).expect_success();

    let [before, restarted, after] =
        [(); 3].map(|()| seen.recv_timeout(crate::harness::DEADLINE).expect("a change"));
    let node = cluster.api.get(&node_path("node-1"));
    let version = |it: &serde_json::Value| {
        it["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse::<u64>().ok())
    };
    let container =
        |pod: &serde_json::Value| pod["status"]["containerStatuses"][0]["containerID"].clone();
    assert_eq!([&before, &restarted, &after, &node].map(is_ready), [true, false, true, true]);
    assert!(node["status"]["nodeInfo"]["bootID"] != "" && version(&node) < version(&restarted));
    assert_ne!(container(&before), container(&after));
}
