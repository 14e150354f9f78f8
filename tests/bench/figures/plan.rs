//! How long `drainguard drain` takes to plan the roll of a large cluster, from a dump.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use super::Rounds;
use crate::harness::{Sandbox, items};
use crate::population::Population;
use crate::report::{Row, median, time};

const NODES: usize = 1000;
const ARGUMENTS: &str = "drain -l example.com/pool=general --reboot --dry-run -o json \
    --skip-blocked --accept-downtime --delete-emptydir-data --from";

pub fn measure(binary: &Path, rounds: Rounds) -> Vec<Row> {
    let (sandbox, mut objects) = (Sandbox::new(), Vec::new());
    Population::generate(NODES, |object| objects.push(object.json));
    let dump = sandbox.write("dump.json", objects.join("\n"));
    let seconds = (0..rounds.count).map(|_| {
        let (mut drain, start) = (Command::new(binary), Instant::now());
        drain.env_clear().args(ARGUMENTS.split(' ')).arg(&dump);
        let plan = sandbox.run(&mut drain).expect_success().json();
        let (planned, skipped) = (items(&plan["nodes"]).len(), items(&plan["skipped"]).len());
        assert!(planned + skipped == NODES && planned > skipped, "{skipped} nodes are left out");
        start.elapsed().as_secs_f64()
    });
    let cluster = "1,000 nodes and 30,000 pods, from a dump";
    vec![Row::new("`drain --reboot --dry-run`", cluster, time(median(seconds)))]
}
