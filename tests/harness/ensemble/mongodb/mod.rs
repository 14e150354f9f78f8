//! A MongoDB replica set as Bitnami's chart shapes it: two members, and a hidden one that votes.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{MEMBERS, System, client, confined, container, stateful_set, volume};
use crate::harness::fixtures::apart_from;
use crate::harness::{Port, Sandbox, tools};

pub struct MongoDb {
    program: PathBuf,
    ports: [Port; MEMBERS],
}

impl System for MongoDb {
    const READY_MEANS_JOINED: bool = true;

    fn new(_: &Sandbox) -> MongoDb {
        let ports = std::array::from_fn(|_| Port::reserve());
        MongoDb { program: tools::MONGODB.pinned("mongod"), ports }
    }

    fn workloads(&self) -> (Vec<Value>, Vec<&'static str>) {
        let release =
            json!({"app.kubernetes.io/name": "mongodb", "app.kubernetes.io/instance": "orders"});
        let spec = json!({
            "containers": [container("mongodb", "docker.io/bitnami/mongodb:8.0", &[27017])],
            "affinity": apart_from(&release),
        });
        let part = |id, replicas, component| {
            let mut labels = release.clone();
            labels["app.kubernetes.io/component"] = json!(component);
            stateful_set(id, replicas, &labels, &spec)
        };
        (
            vec![part("db/orders", 2, "mongodb"), part("db/orders-hidden", 1, "hidden")],
            vec!["db/orders-0", "db/orders-1", "db/orders-hidden-0"],
        )
    }

    fn programs(&self, sandbox: &Sandbox, member: usize) -> Vec<Command> {
        let mut mongod = confined(&self.program, sandbox);
        mongod
            .args(["--bind_ip=127.0.0.1", "--nounixsocket", "--quiet", "--replSet=rs0"])
            .args(["--oplogSize=16", "--wiredTigerCacheSizeGB=0.25"])
            .args(["--setParameter", "diagnosticDataCollectionEnabled=false"])
            .args(["--setParameter", "shutdownTimeoutMillisForSignaledShutdown=1000"])
            .arg(format!("--port={}", self.ports[member].number()))
            .arg("--dbpath")
            .arg(volume::folder(sandbox, member));
        vec![mongod]
    }

    fn client(&self) -> Command {
        let addresses = self.ports.each_ref().map(Port::to_string);
        client::command(include_str!("client.py"), &json!(addresses))
    }
}
