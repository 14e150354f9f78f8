//! The real cluster itself: a node reboots, and nothing is left on the host.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use super::site::{ORDINARY, web_server};
use crate::harness::real::RealCluster;
use crate::harness::{Sandbox, eventually, is_serving, pod_path, wait_until};

/// Set in the copy of the test that is killed.
const VICTIM: &str = "DRAINGUARD_VICTIM";
const TEST: &str = "kubelets::machines::a_node_reboots_and_a_killed_test_leaves_nothing_behind";

#[test]
#[ignore = "needs root and cgroup v1"]
fn a_node_reboots_and_a_killed_test_leaves_nothing_behind() {
    if env::var_os(VICTIM).is_some() {
        reboot_and_wait_to_be_killed();
    }
    // The victim's deadline has no room for a first install.
    RealCluster::prepare();
    let mounts = || fs::read_to_string("/proc/self/mounts").expect("the mounts");
    let (sandbox, mounts_before) = (Sandbox::new(), mounts());
    let mut command = Command::new(env::current_exe().expect("this program"));
    command.args([TEST, "--exact", "--ignored", "--nocapture"]).env(VICTIM, "1");
    let mut victim = sandbox.spawn(&mut command);
    let line = victim.wait_for_line("footprint: ");
    let (_, listed) = line.split_once("footprint: ").expect("the list");
    let footprint: Vec<PathBuf> = serde_json::from_str(listed).expect("JSON");
    let left = || Vec::from_iter(footprint.iter().filter(|it| it.exists()));
    assert!(left().iter().any(|it| it.starts_with("/proc")), "{footprint:?}");
    assert!(left().iter().any(|it| it.starts_with("/sys/fs/cgroup")), "{footprint:?}");
    assert_eq!(mounts(), mounts_before);

    victim.kill();
    eventually("all of it to go", || {
        left().is_empty().then_some(()).ok_or(format!("{:?}", left()))
    });
}

fn reboot_and_wait_to_be_killed() -> ! {
    let cluster = RealCluster::start(1, &[]);
    cluster.api.create(&web_server());
    let (pod, node) = (cluster.wait_for_pod(ORDINARY), cluster.node("node-1"));
    let first_boot = node.boot_id();
    node.reboot();
    cluster.wait_for_nodes();
    assert_ne!(node.boot_id(), first_boot);
    wait_until("the pod's container to start again", || {
        let now = cluster.api.get(&pod_path(ORDINARY));
        is_serving(&now) && now["status"]["containerStatuses"][0]["restartCount"] == 1
    });
    assert!(cluster.still_has(&pod));
    println!("footprint: {}", serde_json::json!(node.footprint()));
    loop {
        thread::park();
    }
}
