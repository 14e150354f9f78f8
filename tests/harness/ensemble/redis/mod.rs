//! Redis as Bitnami's chart shapes it with Sentinel: each pod runs a server and a sentinel.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{MEMBERS, System, client, confined, container, stateful_set, volume};
use crate::harness::fixtures::apart_from;
use crate::harness::{Port, Sandbox, tools};

pub struct Redis {
    program: PathBuf,
    servers: [Port; MEMBERS],
    sentinels: [Port; MEMBERS],
}

impl System for Redis {
    // The chart's probes only send PING.
    const READY_MEANS_JOINED: bool = false;

    fn new(_: &Sandbox) -> Redis {
        let ports = || std::array::from_fn(|_| Port::reserve());
        Redis { program: tools::REDIS.pinned("redis-server"), servers: ports(), sentinels: ports() }
    }

    fn workloads(&self) -> (Vec<Value>, Vec<&'static str>) {
        let labels = json!({
            "app.kubernetes.io/name": "redis",
            "app.kubernetes.io/instance": "cache",
            "app.kubernetes.io/component": "node",
        });
        let containers = [
            container("redis", "docker.io/bitnami/redis:8.8", &[6379]),
            container("sentinel", "docker.io/bitnami/redis-sentinel:8.8", &[26379]),
        ];
        let spec = json!({"containers": containers, "affinity": apart_from(&labels)});
        (
            vec![stateful_set("db/cache-node", MEMBERS, &labels, &spec)],
            vec!["db/cache-node-0", "db/cache-node-1", "db/cache-node-2"],
        )
    }

    fn programs(&self, sandbox: &Sandbox, member: usize) -> Vec<Command> {
        // As the chart's start scripts do, follow the master that the sentinels name.
        let named = sandbox.run(self.client().arg("print_master")).expect_success().stdout;
        let master = named.trim().parse().unwrap_or(self.servers[0].number());
        let (data, port) = (volume::folder(sandbox, member), self.servers[member].number());

        let mut server = confined(&self.program, sandbox);
        server.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        server.args(["--repl-diskless-sync-delay", "0", "--dir"]).arg(&data);
        if master != port {
            server.args(["--replicaof", "127.0.0.1", &master.to_string()]);
        }

        // A sentinel keeps its state in this file.
        let configuration = data.join("sentinel.conf");
        if !configuration.exists() {
            let settings = [
                "bind 127.0.0.1",
                &format!("port {}", self.sentinels[member].number()),
                // The chart derives it from the pod's name, so that a new pod is no new voter.
                &format!("sentinel myid {member:040}"),
                &format!("sentinel monitor main 127.0.0.1 {master} 2"),
                "sentinel down-after-milliseconds main 3000",
                "sentinel failover-timeout main 5000",
            ];
            fs::write(&configuration, settings.join("\n") + "\n").expect("write a file");
        }
        let mut sentinel = confined(&self.program, sandbox);
        sentinel.arg(configuration).arg("--sentinel");
        vec![server, sentinel]
    }

    fn client(&self) -> Command {
        let ports = json!({
            "servers": self.servers.each_ref().map(Port::number),
            "sentinels": self.sentinels.each_ref().map(Port::number),
        });
        client::command(include_str!("client.py"), &ports)
    }
}
