//! Redis as Bitnami's chart shapes it with Sentinel: each pod runs a server and a sentinel.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{MEMBERS, System, client, confined, container, stateful_set};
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

    fn new(sandbox: &Sandbox) -> Redis {
        let ports = || std::array::from_fn(|_| Port::reserve());
        let program = tools::REDIS.pinned("redis-server");
        let redis = Redis { program, servers: ports(), sentinels: ports() };
        let master = redis.servers[0].number();
        for member in 0..MEMBERS {
            let (server, sentinel) = (&redis.servers[member], &redis.sentinels[member]);
            let follow = format!("replicaof 127.0.0.1 {master}");
            let server = [
                "bind 127.0.0.1",
                &format!("port {}", server.number()),
                &format!("dbfilename {member}.rdb"),
                "repl-diskless-sync-delay 0",
                if member == 0 { "" } else { &follow },
            ];
            sandbox.write(&format!("server-{member}.conf"), server.join("\n") + "\n");
            let sentinel = [
                "bind 127.0.0.1",
                &format!("port {}", sentinel.number()),
                &format!("sentinel monitor main 127.0.0.1 {master} 2"),
                "sentinel down-after-milliseconds main 3000",
                "sentinel failover-timeout main 5000",
            ];
            sandbox.write(&format!("sentinel-{member}.conf"), sentinel.join("\n") + "\n");
        }
        redis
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
        let mut server = confined(&self.program, sandbox);
        server.arg(format!("server-{member}.conf"));
        // As the chart's start script does, follow the master that the sentinels name.
        let named = sandbox.run(self.client().arg("print_master")).expect_success().stdout;
        if named.trim().parse().is_ok_and(|port: u16| port != self.servers[member].number()) {
            server.args(["--replicaof", "127.0.0.1", named.trim()]);
        }
        let mut sentinel = confined(&self.program, sandbox);
        sentinel.args([&format!("sentinel-{member}.conf"), "--sentinel"]);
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
