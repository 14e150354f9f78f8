//! How the CPU time of a roll's plan grows with the cluster, from dumps.

use std::path::Path;

use super::dumps::{Dumps, MIXED_SIZES, OLD_POOL, Room};
use super::{MOST_GROWTH, Rounds};
use crate::harness::{Output, items};
use crate::report::Row;

const OPTIONS: &str = "--dry-run -o json --skip-blocked --accept-downtime --delete-emptydir-data";
/// A delete takes half of the nodes, so that the others are left to take their pods.
const ROLLS: [(&str, &str); 2] = [("--reboot", "kubernetes.io/os=linux"), ("--delete", OLD_POOL)];

pub fn measure(binary: &Path, rounds: Rounds) -> Vec<Row> {
    let (dumps, mut rows) = (Dumps::new(binary, rounds), Vec::new());
    for room in [Room::Plenty, Room::Full] {
        let mixed = dumps.mixed(room);
        let verify = |output: Output| {
            let plan = output.json();
            let (planned, skipped) = (items(&plan["nodes"]).len(), items(&plan["skipped"]).len());
            assert!(planned + skipped > 0, "no node is selected");
            assert!(room == Room::Full || planned > skipped, "{skipped} nodes are left out");
        };
        for (finish, selector) in ROLLS {
            let title = format!("CPU of `drain {finish} --dry-run`, a mixed cluster, {room}");
            let arguments = format!("drain -l {selector} {finish} {OPTIONS}");
            rows.push(dumps.growth((&title, MIXED_SIZES), MOST_GROWTH, &arguments, &mixed, verify));
        }
    }
    rows
}
