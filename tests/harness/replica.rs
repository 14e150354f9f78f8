//! One `drainguard serve` process.

use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use serde_json::Value;
use ureq::Agent;

use super::api::Reply;
use super::balancer::Backend;
use super::drainguard::Drainguard;
use super::port::Port;
use super::sandbox::{Process, Sandbox};
use super::wait::eventually;

pub struct Replica {
    /// Signal it, kill it or wait for it here.
    pub process: Process,
    command: Command,
    sandbox: Arc<Sandbox>,
    earlier_output: String,
    webhook: Port,
    ops: Port,
}

impl Replica {
    /// Adds the listen flags to `command` and starts it.
    pub(super) fn spawn(sandbox: Arc<Sandbox>, mut command: Command) -> Replica {
        let (webhook, ops) = (Port::reserve(), Port::reserve());
        command.args([format!("--listen={webhook}"), format!("--ops-listen={ops}")]);
        Replica {
            process: sandbox.spawn(&mut command),
            command,
            sandbox,
            earlier_output: String::new(),
            webhook,
            ops,
        }
    }

    /// Kills the process if it runs, and starts another on the same ports, without waiting for it.
    pub fn restart(&mut self) {
        self.process.kill();
        self.earlier_output += &self.process.output();
        self.process = self.sandbox.spawn(&mut self.command);
    }

    pub fn is_ready(&self) -> bool {
        self.backend().is_ready()
    }

    #[track_caller]
    pub fn wait_until_ready(&mut self) {
        eventually("drainguard to be ready", || {
            self.process.assert_running();
            match self.ops_get("/readyz") {
                Ok(reply) if reply.is_success() => Ok(()),
                other => Err(format!("{other:?}")),
            }
        });
    }

    /// The JSON log lines of this process and of those that it replaced.
    pub fn log(&self) -> Vec<Value> {
        let output = self.process.output();
        let lines = self.earlier_output.lines().chain(output.lines());
        lines.flat_map(serde_json::from_str).collect()
    }

    pub fn webhook_address(&self) -> SocketAddr {
        self.webhook.address()
    }

    pub fn ops_address(&self) -> SocketAddr {
        self.ops.address()
    }

    pub fn ops_get(&self, path: &str) -> Result<Reply, ureq::Error> {
        self.backend().ops_get(path)
    }

    /// Posts straight to the TLS port, under the name that the API server would verify.
    pub fn post(&self, client: &Agent, path: &str, body: &[u8]) -> Result<Reply, ureq::Error> {
        let url = format!("https://{}:{}{path}", Drainguard::HOST, self.webhook.number());
        Reply::read(client.post(url).content_type("application/json").send(body)?)
    }

    pub(super) fn backend(&self) -> Backend {
        Backend { webhook: self.webhook_address(), ops: self.ops_address() }
    }
}
