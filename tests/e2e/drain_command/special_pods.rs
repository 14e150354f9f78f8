//! Pods and nodes that take more than an eviction.

use std::slice::from_ref;

use serde_json::json;

use super::{ALL, REBOOT_TIME, assert_ends, events, finish, run, spawn, traces, user};
use crate::harness::fixtures::App;
use crate::harness::{Cluster, Machines, Outages, pod_path, wait_until};

#[test]
fn a_pod_that_tolerates_the_cordon_is_moved_once_and_its_downtime_is_named() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2"]);
    let tolerant = |app: App| app.pod_spec("tolerations", json!([{"operator": "Exists"}]));
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let roll = format!("node-1 --reboot --yes -o json --exec '{}'", machines.command());

    // Its successor has only the same node to go to, but its sibling serves meanwhile.
    let agent = tolerant(App::deployment("ops/agent", 2).apart());
    agent.start(&cluster);
    let outages = Outages::watch(&cluster, from_ref(&agent));
    let output = run(&cluster, &sre, &roll).expect_success().stdout;
    assert_eq!(events(&output, "evicted").len(), 1, "{output}");
    agent.wait_until_whole(&cluster);

    tolerant(App::deployment("ops/relay", 1).preferring(["node-1", "node-2"])).start(&cluster);
    assert_ends(&run(&cluster, &sre, &roll), 1, &["ops/relay", "goes down with the node"]);
    assert_eq!(machines.log().rebooted.len(), 1);
    run(&cluster, &sre, &format!("{roll} --accept-downtime")).expect_success();
    assert_eq!((machines.log().rebooted.len(), traces(&cluster)), (2, Vec::new()));
    assert!(outages.so_far().is_empty(), "{:?}", outages.so_far());
}

#[test]
fn strimzis_drain_cleaner_is_sent_the_eviction_that_its_budget_refuses() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3", "node-4"]);
    let kafka = App::stateful_set("data/kafka", 3).label("strimzi.io/cluster", "main");
    let mut kafka = kafka.apart().max_unavailable(0);
    kafka.budget.as_mut().expect("a budget")["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "kafka.strimzi.io/v1", "kind": "Kafka",
        "name": "main", "uid": "main", "controller": true,
    }]);
    let broker = kafka.start(&cluster).remove(0);
    let (sre, roll) =
        (user(&cluster, "drainguard-drain"), format!("{} --yes", cluster.node_of(&broker)));
    assert_ends(&run(&cluster, &sre, &roll), 1, &["install Strimzi's Drain Cleaner"]);

    App::deployment("strimzi/strimzi-drain-cleaner", 2).apart().start(&cluster);
    let roll = spawn(&cluster, &sre, &roll);
    // The test stands in for the Drain Cleaner, which acts only on a request, and for the operator.
    let refused = [r#"subresource="eviction""#, r#"code="429""#];
    wait_until("an eviction", || {
        cluster.api_server_metric("apiserver_request_total", &refused) > 0.0
    });
    cluster.api.delete(&pod_path(&broker));
    assert!(finish(roll).contains("No workload was down"));
}

#[test]
fn the_control_plane_is_rebooted_one_node_at_a_time() {
    let cluster = Cluster::start();
    cluster.add_nodes(&["node-1", "node-2", "node-3"]);
    let (sre, machines) =
        (user(&cluster, "drainguard-drain"), Machines::start(&cluster, REBOOT_TIME));
    let roll = format!("{ALL} --reboot --max-parallel 3 --yes --exec '{}'", machines.command());
    let role = "node-role.kubernetes.io/control-plane";

    cluster.kubectl.run(&format!("label nodes --all {role}=")).expect_success();
    run(&cluster, &sre, &roll).expect_success();
    assert_eq!((machines.log().rebooted.len(), machines.log().most_at_once), (3, 1));

    cluster.kubectl.run(&format!("label nodes node-2 node-3 {role}-")).expect_success();
    assert_ends(&run(&cluster, &sre, &roll), 1, &["the API server may be away"]);
    run(&cluster, &sre, &format!("{roll} --accept-downtime")).expect_success();
    assert_eq!(machines.log().rebooted.len(), 6);
}
