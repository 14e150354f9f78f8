//! One cluster of one size, with drainguard running against it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clap::ValueEnum;

use crate::calls::{Call, Verb};
use crate::harness::{DEADLINE, Kubectl, Sandbox};
use crate::population::{Population, Size};
use crate::real::Real;
use crate::replay::Replay;
use crate::webhook::Webhook;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Server {
    /// kube-apiserver and etcd, at the small size only
    Real,
    /// The benchmark's stand-in, which replays lists and watches
    Replay,
}

pub enum Backend {
    Real(Box<Real>),
    Replay(Replay),
}

pub struct Site {
    pub size: Size,
    pub population: Population,
    pub webhook: Webhook,
    pub sandbox: Arc<Sandbox>,
    pub backend: Backend,
    pub kubectl: Kubectl,
    binary: PathBuf,
}

impl Site {
    pub fn start(server: Server, size: Size, binary: &Path) -> Site {
        let (kubectl, sandbox, backend, population) = match server {
            Server::Real => {
                let (real, population) = Real::start(size);
                let (kubectl, sandbox) = (real.kubectl.clone(), real.cluster.sandbox.clone());
                (kubectl, sandbox, Backend::Real(Box::new(real)), population)
            }
            Server::Replay => {
                let (replay, population) = Replay::start(size);
                let (kubectl, sandbox) = (replay.kubectl.clone(), replay.sandbox.clone());
                (kubectl, sandbox, Backend::Replay(replay), population)
            }
        };
        let webhook = Webhook::start(&sandbox, kubectl.command(binary));
        if let Backend::Real(real) = &backend {
            real.register(&webhook.ca, webhook.port.number());
        }
        Site { size, population, webhook, sandbox, backend, kubectl, binary: binary.to_owned() }
    }

    /// The binary under measurement, with this cluster's kubeconfig.
    pub fn drainguard(&self) -> Command {
        self.kubectl.command(&self.binary)
    }

    /// drainguard's API calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        match &self.backend {
            Backend::Real(real) => real.take_calls(),
            Backend::Replay(replay) => replay.take_calls(),
        }
    }

    /// Expires every watch, and waits until drainguard has listed everything again.
    pub fn relist(&self) {
        self.take_calls();
        match &self.backend {
            Backend::Real(real) => real.cluster.restart_api_server(),
            Backend::Replay(replay) => replay.expire_watches(),
        }
        let (start, mut has_listed) = (Instant::now(), false);
        while !has_listed || self.webhook.has_stale_cache() {
            assert!(start.elapsed() < DEADLINE, "drainguard did not finish a relist");
            sleep(Duration::from_millis(50));
            has_listed |= self.take_calls().iter().any(|call| call.is(Verb::List, "pods"));
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = match self.backend {
            Backend::Real(_) => "real API server",
            Backend::Replay(_) => "replayed",
        };
        write!(formatter, "{}, {server}", self.size)
    }
}
