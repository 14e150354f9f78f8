//! The CPU time of a command on a dump, and the dumps of the mixed population.

use std::collections::HashMap;
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::Rounds;
use crate::harness::{Output, Sandbox, items};
use crate::population::Population;
use crate::report::{Ratio, Row, time};

/// A command is ended after this many seconds of CPU, and its row misses the target.
const CUT_OFF: u32 = 60;
/// What every pod of the population requests, over its two containers.
const MILLICORES_PER_POD: usize = 260;

pub const MIXED_SIZES: &str = "1,000 nodes against 100";
/// Selects every second node of a mixed dump.
pub const OLD_POOL: &str = "example.com/pool=old";

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Room {
    #[strum(to_string = "with room")]
    Plenty,
    /// No node can take a pod from another.
    #[strum(to_string = "full")]
    Full,
}

pub struct Dumps<'a> {
    binary: &'a Path,
    rounds: Rounds,
    sandbox: Sandbox,
}

impl<'a> Dumps<'a> {
    pub fn new(binary: &'a Path, rounds: Rounds) -> Self {
        Dumps { binary, rounds, sandbox: Sandbox::new() }
    }

    pub fn write(&self, name: &str, size: usize, contents: String) -> PathBuf {
        self.sandbox.write(&format!("{name}-{size}.json"), contents)
    }

    /// The mixed population on 100 nodes and on 1,000.
    pub fn mixed(&self, room: Room) -> [PathBuf; 2] {
        [100, 1000].map(|nodes| {
            let name = if room == Room::Full { "mixed-full" } else { "mixed-room" };
            let (contents, ordinary_node) = mixed(nodes, room);
            let dump = self.write(name, nodes, contents);
            self.assert_room(&dump, &ordinary_node, room);
            dump
        })
    }

    /// Asks where the pods of one node would go. A dump's pods all request the same CPU, so if
    /// these find no node, no others would.
    pub fn assert_room(&self, dump: &Path, node: &str, room: Room) {
        let report = self.run(&format!("check {node} -o json"), dump).expect("one node's check");
        let report: Value = serde_json::from_str(&report.stdout).expect(&report.stderr);
        let pods = items(&report["nodes"][0]["pods"]);
        let placed = pods.iter().filter(|pod| pod["roomOn"].is_string()).count();
        let holds = match room {
            Room::Plenty => placed * 2 > pods.len(),
            Room::Full => placed == 0 && report.to_string().contains("NowhereToGo"),
        };
        assert!(holds, "{} is not {room}: {placed} pods of {node} find a node", dump.display());
    }

    /// The CPU time of a command on the larger dump may be `limit` times that on the smaller.
    /// `verify` sees every output.
    pub fn growth(
        &self,
        (title, sizes): (&str, &str),
        limit: f64,
        arguments: &str,
        [small, large]: &[PathBuf; 2],
        verify: impl Fn(Output),
    ) -> Row {
        // The kernel counts in hundredths of a second, so one short run would be mostly rounding.
        let mean = |dump| {
            let (before, mut runs) = (cpu_of_children(), 0.0);
            while cpu_of_children() - before < 0.5 {
                verify(self.run(arguments, dump)?);
                runs += 1.0;
            }
            Some((cpu_of_children() - before) / runs)
        };
        let mut rounds = Vec::new();
        for _ in 0..self.rounds.count {
            let small = mean(small);
            let Some(round) = small.and_then(|small| Some((mean(large)?, small))) else {
                let small = small.map_or("as much".to_owned(), time);
                let row = Row::new(title, sizes, format!("over {CUT_OFF} s against {small}"));
                return row.target(format!("at most {limit}×"), false);
            };
            rounds.push(round);
        }
        Row::ratio_within(title, sizes, Ratio::new(rounds), limit)
    }

    /// `None` if it was cut off.
    fn run(&self, arguments: &str, dump: &Path) -> Option<Output> {
        let mut command = Command::new("/bin/sh");
        let limited = format!(r#"ulimit -c 0; ulimit -S -t {CUT_OFF}; exec "$0" "$@""#);
        command.env_clear().args(["-c", &limited]).arg(self.binary);
        let output = command.args(arguments.split(' ')).arg("--from").arg(dump).output();
        let output = output.expect("run drainguard");
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
        (output.status.signal() != Some(libc::SIGXCPU)).then(|| Output {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        })
    }
}

/// Of the child processes that have ended, in seconds.
fn cpu_of_children() -> f64 {
    let stat = fs::read_to_string("/proc/self/stat").expect("Linux's /proc");
    let fields = stat.rsplit_once(") ").expect("a process name").1.split(' ');
    fields.skip(13).take(2).map(|ticks| ticks.parse::<f64>().expect("a count")).sum::<f64>() / 100.0
}

/// The dump, and the name of a node other than the crowded one.
fn mixed(size: usize, room: Room) -> (String, String) {
    let (mut nodes, mut others) = (Vec::new(), String::new());
    let mut pods_on: HashMap<String, usize> = HashMap::new();
    Population::generate(size, |object| {
        if object.resource == "nodes" {
            return nodes.push(object);
        }
        if object.resource == "pods" {
            let (_, rest) = object.json.split_once(r#""nodeName":""#).expect("a pod's node");
            *pods_on.entry(rest[..rest.find('"').expect("a name")].to_owned()).or_default() += 1;
        }
        others.extend([&object.json, "\n"]);
    });
    let mut dump = String::new();
    for (serial, object) in nodes.iter().enumerate() {
        let mut node: Value = serde_json::from_str(&object.json).expect("a node");
        if serial % 2 == 1 {
            let (label, pool) = OLD_POOL.split_once('=').expect("a selector");
            node["metadata"]["labels"][label] = pool.into();
        }
        if room == Room::Full {
            let requested = pods_on[&object.key] * MILLICORES_PER_POD;
            node["status"]["allocatable"]["cpu"] = format!("{requested}m").into();
        }
        dump.extend([&node.to_string(), "\n"]);
    }
    (dump + &others, nodes.swap_remove(size - 1).key)
}
