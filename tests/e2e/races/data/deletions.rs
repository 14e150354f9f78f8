//! Deletes all the Nodes that have a volume's copies at the same moment, through both replicas.

use std::sync::Barrier;
use std::thread;

use serde_json::{Value, json};

use crate::harness::fixtures::node;
use crate::harness::{Cluster, Drainguard, node_path, wait_until};
use crate::races::drains::Outcome;
use crate::races::requests;

/// Each volume, and how many nodes have a copy of it.
pub const VOLUMES: [(&str, usize); 3] = [("a", 2), ("b", 2), ("c", 3)];
/// Labels of a Node: the volume that it has a copy of, and the replica that judges it.
pub const VOLUME: &str = "volume";
const REPLICA: &str = "replica";

fn names(volume: &str, copies: usize) -> Vec<String> {
    (0..copies).map(|copy| format!("disk-{volume}-{copy}")).collect()
}

/// Creates the volumes, and returns their Nodes.
pub fn create_volumes(cluster: &Cluster) -> Vec<Value> {
    let mut nodes = Vec::new();
    for (volume, copies) in VOLUMES {
        let names = names(volume, copies);
        let names = Vec::from_iter(names.iter().map(String::as_str));
        cluster.add_claim_on(&format!("volumes/{volume}"), &names);
        for (copy, name) in names.into_iter().enumerate() {
            let mut node = node(name);
            node["metadata"]["labels"][VOLUME] = json!(volume);
            node["metadata"]["labels"][REPLICA] = json!((copy % 2).to_string());
            cluster.create(&node);
            nodes.push(node);
        }
    }
    nodes
}

/// Splits the webhook for Nodes in two, as the Service would leave the choice of replica to chance.
pub fn route_by_label(cluster: &Cluster, guard: &Drainguard) {
    let registration = cluster.api.get(Drainguard::REGISTRATION);
    let mut webhooks = registration["webhooks"].as_array().expect("webhooks").clone();
    let at = webhooks.iter().position(|it| it["name"] == "node.drainguard.dev");
    let shipped = webhooks.remove(at.expect("a webhook for Nodes"));
    for (index, replica) in guard.replicas.iter().enumerate() {
        let mut own = shipped.clone();
        own["name"] = json!(format!("node-{index}.drainguard.dev"));
        own["objectSelector"] = json!({"matchLabels": {REPLICA: index.to_string()}});
        own["clientConfig"]["service"]["port"] = json!(replica.webhook_address().port());
        webhooks.push(own);
    }
    cluster.api.patch(Drainguard::REGISTRATION, &json!({"webhooks": webhooks}));

    // The backstop copies the shipped webhook, and so calls a replica too until it has caught up.
    let calls = |labels: &[&str]| {
        cluster.api_server_metric("apiserver_admission_webhook_request_total", labels)
    };
    let (of_backstop, (volume, copies)) = ([r#"name="nodes-with-data"#], VOLUMES[0]);
    for (index, name) in names(volume, copies).iter().enumerate() {
        let labels = [&*format!(r#"name="node-{index}.drainguard.dev""#), r#"code="200""#];
        wait_until("the API server to use only the new webhook", || {
            let before = calls(&of_backstop);
            cluster.api.send("DELETE", &format!("{}?dryRun=All", node_path(name)), &Value::Null);
            calls(&labels) > 0.0 && calls(&of_backstop) == before
        });
    }
}

/// Asks for the deletion of every Node. Then each that went is made again, as a new machine would be.
pub fn wave(cluster: &Cluster, guard: &Drainguard, nodes: &[Value]) -> Vec<Outcome> {
    let answered = || guard.replicas.iter().map(|it| requests(it, &[r#"kind="node""#]));
    let (before, start) = (Vec::from_iter(answered()), Barrier::new(nodes.len()));
    let outcomes: Vec<Outcome> = thread::scope(|scope| {
        let deletions = nodes.iter().map(|node| {
            scope.spawn(|| {
                start.wait();
                delete(cluster, node)
            })
        });
        Vec::from_iter(deletions).into_iter().map(|it| it.join().expect("a deletion")).collect()
    });
    for (index, (after, before)) in answered().zip(before).enumerate() {
        let label = json!(index.to_string());
        let own = nodes.iter().filter(|node| node["metadata"]["labels"][REPLICA] == label);
        assert_eq!(after - before, own.count() as u64, "the deletions at replica {index}");
    }
    for (node, _) in nodes.iter().zip(&outcomes).filter(|(_, it)| **it == Outcome::Approved) {
        cluster.create(node);
    }
    outcomes
}

fn delete(cluster: &Cluster, node: &Value) -> Outcome {
    let name = node["metadata"]["name"].as_str().expect("a name");
    let reply = cluster.api.send("DELETE", &node_path(name), &Value::Null);
    match &*reply.causes() {
        _ if reply.is_success() => Outcome::Approved,
        ["teardown/LocalData"] => Outcome::Denied,
        ["guard/Unverified"] => Outcome::Unverified,
        _ => panic!("deleting {name}: {reply:?}"),
    }
}
