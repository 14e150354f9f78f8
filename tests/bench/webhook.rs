//! The `drainguard serve` process under measurement.

use std::fs;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::Agent;

use crate::harness::tls::{self, Authority};
use crate::harness::{DEADLINE, Drainguard, Port, Process, Reply, Sandbox, text};

/// Linux reports CPU time to programs in hundredths of a second.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct Webhook {
    pub ca: String,
    pub port: Port,
    ops: Port,
    client: Agent,
    command: Command,
    process: Process,
}

impl Webhook {
    /// `command` is the binary with its kubeconfig. Returns once it is ready.
    pub fn start(sandbox: &Sandbox, mut command: Command) -> Webhook {
        let authority = Authority::new();
        let identity = authority.issue(Drainguard::HOST);
        let (port, ops) = (Port::reserve(), Port::reserve());
        command
            .args(["serve", &format!("--listen={port}"), &format!("--ops-listen={ops}")])
            .arg("--tls-cert")
            .arg(sandbox.write("webhook.crt", identity.certificate))
            .arg("--tls-key")
            .arg(sandbox.write("webhook.key", identity.key));
        let mut webhook = Webhook {
            client: tls::client(&authority.pem(), None),
            ca: authority.pem(),
            port,
            ops,
            process: sandbox.spawn(&mut command),
            command,
        };
        webhook.wait_until_ready();
        webhook
    }

    /// Starts a new process, and returns how long it took to turn ready.
    pub fn restart(&mut self, sandbox: &Sandbox) -> Duration {
        self.process.kill();
        self.client = tls::client(&self.ca, None);
        let start = Instant::now();
        self.process = sandbox.spawn(&mut self.command);
        self.wait_until_ready();
        start.elapsed()
    }

    fn wait_until_ready(&mut self) {
        let start = Instant::now();
        while !self.ops_get("/readyz").is_ok_and(|reply| reply.is_success()) {
            self.process.assert_running();
            assert!(start.elapsed() < DEADLINE, "never ready:\n{}", self.process.tail());
            sleep(Duration::from_millis(10));
        }
    }

    pub fn has_stale_cache(&self) -> bool {
        let metrics = self.ops_get("/metrics").expect("drainguard's metrics").body;
        let mut lines = text(&metrics).lines();
        let gauge = lines.find_map(|line| line.strip_prefix("drainguard_cache_stale "));
        gauge.expect("drainguard_cache_stale").parse() != Ok(0.0)
    }

    fn ops_get(&self, path: &str) -> Result<Reply, ureq::Error> {
        Reply::read(self.client.get(format!("http://{}{path}", self.ops)).call()?)
    }

    /// Posts an AdmissionReview, and returns its `response` and how long that took.
    pub fn review(&self, path: &str, review: &str) -> (Value, Duration) {
        let url = format!("https://{}:{}{path}", Drainguard::HOST, self.port.number());
        let start = Instant::now();
        let response = self.client.post(url).content_type("application/json").send(review);
        let reply = response.and_then(Reply::read).expect(path);
        (reply.expect_success()["response"].take(), start.elapsed())
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// The most resident memory that this process has had.
    pub fn peak_mebibytes(&self) -> f64 {
        kibibytes(&self.proc_file("status"), "VmHWM:") / 1024.0
    }

    /// User and system time together.
    pub fn cpu_time(&self) -> Duration {
        let stat = self.proc_file("stat");
        let (_, after_name) = stat.rsplit_once(") ").expect("a process name");
        let ticks = after_name.split(' ').skip(11).take(2);
        CLOCK_TICK * ticks.map(|it| it.parse::<u32>().expect("ticks")).sum::<u32>()
    }

    fn proc_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.id())).expect("Linux's /proc")
    }
}

/// The figure of a line such as `VmHWM:  1234 kB`.
pub fn kibibytes(proc_file: &str, label: &str) -> f64 {
    let line = proc_file.lines().find_map(|line| line.strip_prefix(label));
    let figure = line.and_then(|line| line.trim_end_matches("kB").trim().parse().ok());
    figure.expect(label)
}
