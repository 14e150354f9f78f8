//! A shell script as the first process of its own namespaces. When it dies, the kernel ends the rest.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cgroups::Cgroups;
use super::programs::Programs;
use crate::harness::{Output, Process, Sandbox};

/// Hides the host's sockets, and makes the kernel's global settings read-only.
const PRELUDE: &str = r#"
# Without -n, this first mount would leave /run/mount on the host.
mount -n -t tmpfs tmpfs /run
mount -t sysfs -o ro sysfs /sys
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
PATH=$PWD/bin:$PATH
"#;

/// A shell line that keeps kube-proxy running, as it exits when its Node is deleted.
pub fn kube_proxy(node: &str, address: &str) -> String {
    // The zeros keep it from the global size of the connection table, and from its OOM score.
    format!(
        "while :; do kube-proxy --kubeconfig proxy.kubeconfig --hostname-override {node} \
         --bind-address {address} --proxy-mode iptables --cluster-cidr 10.244.0.0/16 \
         --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
         --conntrack-tcp-timeout-close-wait 0 --oom-score-adj 0 || sleep 1; done >>proxy.log 2>&1 &"
    )
}

pub struct Machine {
    pub folder: PathBuf,
    pub cgroups: Cgroups,
    init: Mutex<Option<Process>>,
    sandbox: Arc<Sandbox>,
    programs: Arc<Programs>,
}

impl Machine {
    pub fn new(sandbox: &Arc<Sandbox>, programs: &Arc<Programs>, name: &str) -> Machine {
        let folder = sandbox.folder().join(name);
        fs::create_dir_all(folder.join("bin")).expect("create a folder");
        for family in ["iptables", "ip6tables"] {
            for verb in ["", "-save", "-restore"] {
                let link = folder.join(format!("bin/{family}{verb}"));
                symlink(&programs.iptables, link).expect("link to iptables");
            }
        }
        Machine {
            folder,
            cgroups: Cgroups::new(sandbox, name),
            init: Mutex::new(None),
            sandbox: sandbox.clone(),
            programs: programs.clone(),
        }
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.folder.join(name);
        fs::create_dir_all(path.with_file_name("")).expect("create a folder");
        fs::write(path, contents).expect("write a file");
    }

    /// Returns once the script prints "booted", with the id of a process in its network.
    /// `namespaces` are flags of `unshare`, beyond those for mounts and processes.
    pub fn boot(&self, namespaces: &str, script: &str) -> u32 {
        let mut init = self.init.lock();
        assert!(init.is_none(), "{} is already on", self.folder.display());
        self.cgroups.create();
        self.write("init.sh", format!("{PRELUDE}\n{script}\nwait\n"));
        // The cgroups that it is in when it unshares become its roots.
        let launch = format!(
            r#"for cgroup; do echo $$ >"$cgroup/cgroup.procs"; done
            exec unshare --mount --pid --mount-proc --fork --kill-child {namespaces} sh -e init.sh"#
        );
        let mut shell = self.programs.shell();
        shell.args(["-ec", &launch, "sh"]).args(self.cgroups.folders());
        let process = init
            .insert(self.sandbox.spawn(shell.env("HOME", &self.folder).current_dir(&self.folder)));
        process.wait_for_line("booted");
        process.id()
    }

    /// Kills all its processes at once, and waits until they have gone.
    pub fn halt(&self) {
        self.init.lock().take().expect("a machine that is on").kill();
        self.run_beside(&self.cgroups.removal()).expect_success();
    }

    #[track_caller]
    pub fn assert_running(&self) {
        self.init.lock().as_mut().expect("a machine that is on").assert_running();
    }

    /// Runs a script in the machine's folder, but outside its namespaces.
    pub fn run_beside(&self, script: &str) -> Output {
        self.sandbox.run(self.programs.shell().args(["-ec", script]).current_dir(&self.folder))
    }
}
