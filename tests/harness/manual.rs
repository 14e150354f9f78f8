//! The docs' own commands, for tests that follow them as a reader would.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{Cluster, PROJECT};

/// The fenced blocks between a heading of a page in the checkout and the next heading.
#[track_caller]
pub fn blocks(page: &str, heading: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(PROJECT).join(page)).expect(page);
    let (_, rest) = text.split_once(&format!("# {heading}\n")).expect(heading);
    let section = rest.split("\n##").next().unwrap_or(rest);
    let fenced = section.split("```").skip(1).step_by(2);
    let bodies = fenced.filter_map(|block| Some(block.split_once('\n')?.1.to_owned()));
    bodies.collect()
}

/// Runs the first block under a heading in the cluster's sandbox, and expects every line to succeed.
#[track_caller]
pub fn follow(cluster: &Cluster, page: &str, heading: &str, env: &[(&str, &str)]) {
    let mut shell = cluster.kubectl.command("sh");
    shell.args(["-ec", &blocks(page, heading)[0]]);
    // The sandbox's `bin` holds the tools that a page takes for granted.
    let path = shell.get_envs().find(|(name, _)| *name == "PATH");
    let path = path.and_then(|(_, path)| path).unwrap_or_default();
    let bin = cluster.sandbox.folder().join("bin");
    let path = format!("{}:{}", bin.display(), path.display());
    shell.env("PATH", path).envs(env.iter().copied());
    cluster.sandbox.run(&mut shell).expect_success();
}

/// Copies files and folders of the checkout, so that a test can change them or write beside them.
#[track_caller]
pub fn copy_from_checkout(paths: &[&str], to: &Path) {
    let mut copy = Command::new("cp");
    let status = copy.arg("-RP").args(paths).arg(to).current_dir(PROJECT);
    assert!(status.status().expect("run cp").success());
}
