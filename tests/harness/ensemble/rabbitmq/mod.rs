//! Five RabbitMQ nodes as Bitnami's chart shapes them, with a port mapper of their own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{System, client, confined, container, stateful_set, volume};
use crate::harness::fixtures::apart_from;
use crate::harness::{Port, Process, Sandbox, tools, wait_until};

const PODS: [&str; 5] = ["db/mq-0", "db/mq-1", "db/mq-2", "db/mq-3", "db/mq-4"];
/// One scheduler that never spins, no daemon, and only loopback, also for a node's helper nodes.
const ERLANG: &str = "+S 1:1 +SDcpu 1:1 +SDio 1 +sbwt none +sbwtdcpu none +sbwtdio none \
                      -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";

pub struct RabbitMq {
    /// Where the package is installed.
    root: PathBuf,
    clients: [Port; PODS.len()],
    peers: [Port; PODS.len()],
    mapper: Port,
    _epmd: Process,
}

fn node_name(member: usize) -> String {
    format!("mq-{member}@127.0.0.1")
}

impl System for RabbitMq {
    // The chart's probe asks only whether the node runs, which is all that `has_joined` asks.
    const READY_MEANS_JOINED: bool = true;

    fn new(sandbox: &Sandbox) -> RabbitMq {
        let (program, mapper) = (tools::RABBITMQ.pinned("epmd"), Port::reserve());
        let mut epmd = confined(&program, sandbox);
        epmd.args(["-address", "127.0.0.1", "-port", &mapper.number().to_string()]);
        let epmd = sandbox.spawn(&mut epmd);
        wait_until("epmd to listen", || std::net::TcpStream::connect(mapper.address()).is_ok());

        let secret: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        let cookie = sandbox.write(".erlang.cookie", secret);
        fs::set_permissions(cookie, Permissions::from_mode(0o600)).expect("protect the cookie");
        let peers = (0..PODS.len()).map(|member| {
            format!("cluster_formation.classic_config.nodes.{member} = {}\n", node_name(member))
        });
        let settings = include_str!("rabbitmq.conf").to_owned() + &peers.collect::<String>();
        sandbox.write("rabbitmq.conf", settings);

        let root = program.ancestors().nth(2).expect("the package's folder").to_owned();
        let ports = || std::array::from_fn(|_| Port::reserve());
        RabbitMq { root, clients: ports(), peers: ports(), mapper, _epmd: epmd }
    }

    fn workloads(&self) -> (Vec<Value>, Vec<&'static str>) {
        let labels =
            json!({"app.kubernetes.io/name": "rabbitmq", "app.kubernetes.io/instance": "mq"});
        let image = "docker.io/bitnami/rabbitmq:4.2";
        let spec = json!({
            "containers": [container("rabbitmq", image, &[4369, 5672, 25672])],
            "affinity": apart_from(&labels),
        });
        (vec![stateful_set("db/mq", PODS.len(), &labels, &spec)], PODS.into())
    }

    fn programs(&self, sandbox: &Sandbox, member: usize) -> Vec<Command> {
        let (data, name) = (volume::folder(sandbox, member), node_name(member));
        // A node that Erlang has not named would try out its port on every interface.
        let port = self.peers[member].number();
        let distribution =
            format!("-name {name} -kernel inet_dist_listen_min {port} inet_dist_listen_max {port}");
        // The script in `bin` would leave the sandbox for a folder of the package.
        let mut server = confined(self.root.join("lib/rabbitmq/sbin/rabbitmq-server"), sandbox);
        server
            .env("PATH", format!("{}/bin:/usr/bin:/bin", self.root.display()))
            .env("LANG", "C.UTF-8")
            .env("ERL_FLAGS", ERLANG)
            .env("ERL_EPMD_PORT", self.mapper.number().to_string())
            .env("RABBITMQ_SERVER_ERL_ARGS", distribution)
            .env("RABBITMQ_NODENAME", name)
            .env("RABBITMQ_USE_LONGNAME", "true")
            .env("RABBITMQ_NODE_IP_ADDRESS", "127.0.0.1")
            .env("RABBITMQ_NODE_PORT", self.clients[member].number().to_string())
            .env("RABBITMQ_CONFIG_FILE", sandbox.folder().join("rabbitmq.conf"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", data.join("enabled_plugins"))
            .env("RABBITMQ_MNESIA_BASE", &data)
            .env("RABBITMQ_LOG_BASE", &data)
            .env("RABBITMQ_LOGS", "-");
        vec![server]
    }

    fn client(&self) -> Command {
        let ports = self.clients.each_ref().map(Port::number);
        client::command(include_str!("client.py"), &json!(ports))
    }
}
