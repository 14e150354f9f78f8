//! The promises under strain: odd objects, lost history, large groups, and every drain client.

mod clients;
mod dumps;
mod large_group;
mod leases;
mod lost_contact;
mod odd_objects;

use std::thread;

use serde_json::{Value, json};

use crate::harness::{Cluster, ClusterOptions, DrainguardOptions, Scene};

fn scene(nodes: &[&str]) -> Scene {
    Scene::start_with(ClusterOptions::api_server_only(), DrainguardOptions::default(), nodes)
}

/// Runs cases that share a cluster but none of its objects. Each reports its own failure.
fn side_by_side(cluster: &Cluster, cases: &[fn(&Cluster)]) {
    thread::scope(|scope| {
        for case in cases {
            scope.spawn(|| case(cluster));
        }
    });
}

fn with_spec(mut pod: Value, field: &str, value: Value) -> Value {
    pod["spec"][field] = value;
    pod
}

/// The API server accepts a limit that no integer holds.
fn with_huge_limit(mut pod: Value) -> Value {
    pod["spec"]["containers"][0]["resources"] =
        json!({"requests": {"memory": "1Mi"}, "limits": {"memory": "1e40000"}});
    pod
}
