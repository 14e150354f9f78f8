//! etcd as it is deployed by hand: a StatefulSet for each member, and no label that a chart would set.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{MEMBERS, System, client, confined, container, stateful_set};
use crate::harness::fixtures::apart_from;
use crate::harness::{Port, Sandbox, tools};

const NAMES: [&str; MEMBERS] = ["store-a", "store-b", "store-c"];

pub struct Etcd {
    program: PathBuf,
    clients: [Port; MEMBERS],
    peers: [Port; MEMBERS],
}

impl System for Etcd {
    const READY_MEANS_JOINED: bool = true;

    fn new(_: &Sandbox) -> Etcd {
        let ports = || std::array::from_fn(|_| Port::reserve());
        Etcd { program: tools::ETCD.pinned("etcd"), clients: ports(), peers: ports() }
    }

    fn workloads(&self) -> (Vec<Value>, Vec<&'static str>) {
        let spec = json!({
            "containers": [container("main", "quay.io/coreos/etcd:v3.4.16", &[2379, 2380])],
            "affinity": apart_from(&json!({"tier": "store"})),
        });
        let workloads = NAMES.map(|name| {
            stateful_set(&format!("db/{name}"), 1, &json!({"tier": "store", "member": name}), &spec)
        });
        (workloads.into(), vec!["db/store-a-0", "db/store-b-0", "db/store-c-0"])
    }

    fn programs(&self, sandbox: &Sandbox, member: usize) -> Vec<Command> {
        let all = NAMES.iter().zip(&self.peers).map(|(name, port)| format!("{name}=http://{port}"));
        let clients = format!("http://{}", self.clients[member]);
        let peers = format!("http://{}", self.peers[member]);
        let mut etcd = confined(&self.program, sandbox);
        etcd.args(["--name", NAMES[member], "--unsafe-no-fsync", "--logger=zap"])
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .args(["--initial-cluster", &all.collect::<Vec<_>>().join(",")]);
        vec![etcd]
    }

    fn client(&self) -> Command {
        let addresses = self.clients.each_ref().map(Port::to_string);
        client::command(include_str!("client.py"), &json!(addresses))
    }
}
