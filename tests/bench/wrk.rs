//! Load from wrk, with every reply checked.

use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde::Deserialize;

use crate::harness::{PROJECT, Signal};
use crate::population::Part;
use crate::reviews::{self, EVICTION_PATH, UNKNOWN_PATH};
use crate::site::Site;

/// The most pods that one load asks about.
const PODS: usize = 10_000;

pub fn ensure_installed() -> anyhow::Result<()> {
    use anyhow::Context;
    let probe = Command::new("wrk").arg("--version").output();
    probe.map(drop).context("cannot run wrk: install the package `wrk`, as with `apt install wrk`")
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumIter)]
pub enum Load {
    /// The denials' bodies, posted to a path that does not exist.
    #[strum(to_string = "404s")]
    NotFound,
    #[strum(to_string = "Approvals of unguarded pods")]
    Approvals,
    Denials,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub requests: u32,
    /// Socket errors, timeouts and unexpected replies.
    failed: u32,
    seconds: f64,
    pub p99_seconds: f64,
    /// drainguard's, not wrk's.
    #[serde(skip)]
    cpu_time: Duration,
}

impl Outcome {
    pub fn rate(&self) -> f64 {
        f64::from(self.requests) / self.seconds
    }

    pub fn cpu_seconds_each(&self) -> f64 {
        self.cpu_time.as_secs_f64() / f64::from(self.requests)
    }
}

impl Load {
    pub fn command(self, site: &Site, seconds: u32) -> Command {
        // A denial for want of verification is not the denial that is being measured.
        let (path, part, expected) = match self {
            Load::NotFound => (UNKNOWN_PATH, Part::Denied, ["404", "", "allowed"]),
            Load::Approvals => {
                (EVICTION_PATH, Part::Unguarded, ["200", r#""allowed":true"#, "warnings"])
            }
            Load::Denials => (EVICTION_PATH, Part::Denied, ["200", r#""code":429"#, "guard/"]),
        };
        let mut command = Command::new("wrk");
        command
            .args(["--threads=1", "--connections=16", "--timeout=5s", "--latency"])
            .arg(format!("--duration={seconds}s"))
            .arg(format!("--script={PROJECT}/tests/bench/load.lua"))
            .arg(format!("https://{}{path}", site.webhook.port))
            .arg("--")
            .arg(bodies(site, part))
            .args(expected);
        command
    }

    pub fn run(self, site: &Site, duration: Duration) -> Outcome {
        self.during(site, || sleep(duration))
    }

    /// Keeps the load up for as long as `action` takes.
    pub fn during(self, site: &Site, action: impl FnOnce()) -> Outcome {
        let mut wrk = site.sandbox.spawn(&mut self.command(site, 3_600));
        let cpu_before = site.webhook.cpu_time();
        wrk.wait_for_line("loading");
        action();
        wrk.signal(Signal::Interrupt);
        let output = wrk.wait_for_success();
        let summary = output.lines().last().unwrap_or_default();
        let outcome: Outcome = serde_json::from_str(summary).expect(&output);
        assert!(outcome.failed == 0 && outcome.requests > 0, "{self} went wrong:\n{output}");
        Outcome { cpu_time: site.webhook.cpu_time() - cpu_before, ..outcome }
    }
}

/// A file with an eviction's review on each line.
fn bodies(site: &Site, part: Part) -> PathBuf {
    let name = format!("{part:?}.jsonl");
    let path = site.sandbox.folder().join(&name);
    if !path.exists() {
        let pods = site.population.pods(part);
        let lines = pods.iter().take(PODS).map(|pod| reviews::eviction(pod) + "\n");
        site.sandbox.write(&name, lines.collect::<String>());
    }
    path
}
