//! The client that writes to a system, reads back, and asks whether a member has joined.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use super::LONGEST_START;
use crate::harness::{Process, Sandbox, eventually, eventually_within, tools};

/// `script` defines the class `Client`, which is made from `settings`.
pub(super) fn command(script: &str, settings: &Value) -> Command {
    static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
        let drivers = ["pymongo==4.20.3", "redis==8.2.1", "pika==1.5.2"];
        tools::python_environment("pymongo-4.20.3-redis-8.2.1-pika-1.5.2", &drivers).join("python")
    });
    let mut command = Command::new(&*PYTHON);
    let script = [script, include_str!("client.py")].join("\n");
    command.env_clear().args(["-c", &script, &settings.to_string()]);
    command
}

pub(super) fn wait_until_joined(
    sandbox: &Sandbox,
    mut client: Command,
    member: usize,
    meanwhile: impl Fn(),
) {
    let mut join = sandbox.spawn(client.args(["join", &member.to_string()]));
    eventually_within(LONGEST_START, "a member to join", || {
        meanwhile();
        (!join.is_running()).then_some(()).ok_or_else(|| join.tail())
    });
    join.wait_for_success();
}

pub(super) fn stored(sandbox: &Sandbox, mut client: Command) -> BTreeSet<u64> {
    let output = sandbox.run(client.arg("read")).expect_success();
    output.stdout.split_whitespace().flat_map(str::parse).collect()
}

pub(super) struct Write {
    pub number: u64,
    pub at: Duration,
}

pub(super) struct Writer(Mutex<Process>);

impl Writer {
    /// Returns once the first writes are acknowledged.
    pub fn start(sandbox: &Sandbox, mut client: Command) -> Writer {
        let writer = Writer(Mutex::new(sandbox.spawn(client.arg("write"))));
        writer.wait_for_writes();
        writer
    }

    pub fn acknowledged(&self) -> usize {
        self.writes().len()
    }

    /// Stops once the system takes writes, and gives all that were acknowledged.
    pub fn finish(&self) -> Vec<Write> {
        self.wait_for_writes();
        self.0.lock().kill();
        self.writes()
    }

    fn wait_for_writes(&self) {
        let wanted = self.acknowledged() + 10;
        eventually("the client's writes to succeed", || {
            self.0.lock().assert_running();
            (self.acknowledged() >= wanted).then_some(()).ok_or_else(|| self.0.lock().tail())
        });
    }

    fn writes(&self) -> Vec<Write> {
        let output = self.0.lock().output();
        let writes = output.split_inclusive('\n').filter_map(|line| {
            let line = line.strip_prefix("acknowledged ")?.strip_suffix('\n')?;
            let (number, seconds) = line.split_once(' ')?;
            let at = Duration::from_secs_f64(seconds.parse().ok()?);
            Some(Write { number: number.parse().ok()?, at })
        });
        writes.collect()
    }
}
