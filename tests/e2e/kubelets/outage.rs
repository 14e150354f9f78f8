//! drainguard must never be the incident: while it is down, all but the guarded pods can move.

use serde_json::{Value, json};

use super::release::CURRENT;
use super::site::{
    BACKSTOP_WEBHOOK, ORDINARY, PRIMARY, database, node_of, rounds, scenario, web_server,
};
use crate::harness::real::{Node, RealCluster};
use crate::harness::{Signal, eventually, id_of, is_ready, node_path, pod_path, wait_until};

const NODES: &str = "node-1 node-2 node-3";
const LIFT: &str =
    r#"kubectl patch validatingwebhookconfiguration drainguard-backstop -p '{"webhooks":null}'"#;

#[test]
#[ignore = "needs root, cgroup v1 and buildah"]
fn the_cluster_can_be_run_while_drainguard_is_down() {
    let cluster = RealCluster::start(3, &[&CURRENT.image]);
    cluster.api.create(&database());
    cluster.api.create(&web_server());
    cluster.install(&CURRENT, &[]);
    for _ in 0..rounds() {
        // Even a Deployment that does not keep them apart mostly has them so, by chance.
        for _ in 0..2 {
            scenario("a restart with three nodes free", || restart(&cluster));
        }
        scenario("both replicas hang", || hang(&cluster));
        scenario("the cluster is scaled to no nodes", || scale_to_no_nodes(&cluster));
    }
    scenario("the namespace is deleted", || delete_namespace(&cluster));
}

fn wait_for_health(cluster: &RealCluster) {
    cluster.wait_for_replicas();
    cluster.wait_for_pod(ORDINARY);
    cluster.wait_for_pod(PRIMARY);
    cluster.wait_until_guarded();
    cluster.wait_for_backstop();
}

#[track_caller]
fn expect_evicted(cluster: &RealCluster, pod: &Value) {
    cluster.evict(&id_of(pod)).expect_success();
    assert!(!cluster.still_has(pod), "{} is still there", id_of(pod));
}

/// The API server learns of a change to a registration or a role a moment later.
#[track_caller]
fn expect_freed(cluster: &RealCluster, primary: &Value) {
    eventually("the primary to be freed", || {
        let reply = cluster.evict(PRIMARY);
        reply.is_success().then_some(()).ok_or_else(|| format!("{reply:?}"))
    });
    assert!(!cluster.still_has(primary));
}

#[track_caller]
fn set_cordons(cluster: &RealCluster, is_cordoned: bool) {
    let verb = if is_cordoned { "cordon" } else { "uncordon" };
    cluster.kubectl.run(&format!("{verb} {NODES}")).expect_success();
    for node in cluster.api.list("/api/v1/nodes") {
        assert_eq!(node["spec"]["unschedulable"] == true, is_cordoned, "{}", node["spec"]);
    }
}

fn restart(cluster: &RealCluster) -> String {
    let [one, other] = cluster.restart_drainguard();
    assert_ne!(node_of(&one), node_of(&other));
    format!("on {} and {}", node_of(&one), node_of(&other))
}

fn hang(cluster: &RealCluster) -> String {
    wait_for_health(cluster);
    let (replicas, primary) = (cluster.wait_for_replicas(), cluster.wait_for_pod(PRIMARY));
    cluster.signal_replicas(&replicas, Signal::Stop);
    expect_evicted(cluster, &cluster.wait_for_pod(ORDINARY));
    wait_until("the probes to fail", || !cluster.replicas().iter().any(is_ready));
    set_cordons(cluster, true);
    set_cordons(cluster, false);
    // With every node cordoned, no successor can end the outage.
    set_cordons(cluster, true);
    for pod in &replicas {
        expect_evicted(cluster, pod);
        cluster.signal(pod, Signal::Kill);
    }

    let refused = cluster.evict(PRIMARY);
    assert!(refused.code == 500 && refused.message().contains(BACKSTOP_WEBHOOK), "{refused:?}");
    cluster.kubectl.paste(LIFT).expect_success();
    expect_freed(cluster, &primary);
    set_cordons(cluster, false);
    wait_for_health(cluster);
    "only the primary was held, until the backstop was lifted".to_owned()
}

fn scale_to_no_nodes(cluster: &RealCluster) -> String {
    cluster.nodes.iter().for_each(Node::power_off);
    // Each deletion waits for the webhook's timeout, so they are sent together.
    let names = cluster.nodes.iter().map(|node| node_path(&node.name));
    delete_all(cluster, names.collect());
    // The pod collector would do the same, but a minute later.
    let pods = cluster.api.list("/api/v1/pods");
    delete_all(cluster, pods.iter().map(|pod| pod_path(&id_of(pod))).collect());
    assert_eq!(cluster.api.list("/api/v1/nodes"), [] as [Value; 0]);

    cluster.nodes.iter().for_each(Node::power_on);
    cluster.wait_for_nodes();
    wait_for_health(cluster);
    "drainguard guards again".to_owned()
}

fn delete_all(cluster: &RealCluster, paths: Vec<String>) {
    let (api, at_once) = (&cluster.api, &json!({"gracePeriodSeconds": 0}));
    std::thread::scope(|scope| {
        for path in &paths {
            scope.spawn(move || api.send("DELETE", path, at_once).expect_success());
        }
    });
}

fn delete_namespace(cluster: &RealCluster) -> String {
    let primary = cluster.wait_for_pod(PRIMARY);
    cluster.kubectl.run("delete namespace drainguard").expect_success();
    expect_evicted(cluster, &cluster.wait_for_pod(ORDINARY));
    set_cordons(cluster, true);
    set_cordons(cluster, false);
    expect_freed(cluster, &primary);
    "nothing is held".to_owned()
}
