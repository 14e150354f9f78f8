//! A node that can lose power. Its /var/lib and /var/log outlast a reboot, and its /run does not.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::control_plane::ControlPlane;
use super::machine::{Machine, kube_proxy};
use super::programs::Programs;
use super::{busybox, cgroups, network};
use crate::harness::{Sandbox, Signal};

/// The kubelet insists on these global settings, so it is shown files that already hold its values.
const SETTINGS: [(&str, u32); 6] = [
    ("vm/overcommit_memory", 1),
    ("vm/panic_on_oom", 0),
    ("kernel/panic", 10),
    ("kernel/panic_on_oops", 1),
    ("kernel/keys/root_maxkeys", 1_000_000),
    ("kernel/keys/root_maxbytes", 25_000_000),
];
const BOOT_ID: &str = "sys/kernel/random/boot_id";
const REBOOT_REQUEST: &str = "asked-to-reboot";

pub struct Node {
    pub name: String,
    number: u8,
    machine: Machine,
    script: String,
}

impl Node {
    pub(super) fn new(
        sandbox: &Arc<Sandbox>,
        programs: &Arc<Programs>,
        control_plane: &ControlPlane,
        number: u8,
        nodes: u8,
        images: &[&Path],
    ) -> Node {
        let name = format!("node-{number}");
        let machine = Machine::new(sandbox, programs, &name);
        for (setting, value) in SETTINGS {
            machine.write(&format!("sys/{setting}"), format!("{value}\n"));
        }
        machine.write("machine-id", new_uuid().replace('-', ""));
        machine.write("ca.crt", &control_plane.ca);
        machine.write("kubelet.kubeconfig", control_plane.kubelet_kubeconfig(sandbox, &name));
        let admin = fs::read(control_plane.kubectl.kubeconfig()).expect("read the kubeconfig");
        machine.write("proxy.kubeconfig", admin);
        machine.write("kubelet.json", kubelet_config().to_string());
        machine.write("containerd.toml", containerd_config(programs, &machine.folder));
        machine.write("cni/10-pods.conflist", cni_config(number).to_string());
        let script = script(&name, number, nodes, images);
        Node { name, number, machine, script }
    }

    /// Returns before the kubelet has reported: see `RealCluster::wait_for_nodes`.
    pub fn power_on(&self) {
        self.machine.write(BOOT_ID, new_uuid());
        let process = self.machine.boot("--net --uts --ipc --cgroup", &self.script);
        let Node { name, number, .. } = self;
        // Its peers remember its hardware address, so that stays the same.
        let plug = format!(
            "ip link add {name} type veth peer eth0 address 02:00:00:00:00:0{number} netns {process}
            ip link set {name} master switch up"
        );
        self.machine.run_beside(&plug).expect_success();
    }

    /// The cable goes first, as a peer that got a FIN would know at once that the node is gone.
    pub fn power_off(&self) {
        self.machine.run_beside(&format!("ip link delete {}", self.name)).expect_success();
        self.machine.halt();
    }

    pub fn reboot(&self) {
        self.power_off();
        self.power_on();
    }

    /// A shell command that asks `$NODE` to reboot, if it is run in the sandbox.
    pub fn reboot_command() -> String {
        format!(r#"touch "$NODE/{REBOOT_REQUEST}""#)
    }

    /// Whether it has been asked to reboot since the last call.
    pub(super) fn take_reboot_request(&self) -> bool {
        fs::remove_file(self.machine.folder.join(REBOOT_REQUEST)).is_ok()
    }

    /// Writes a file under its /var/lib.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.machine.write(&format!("lib/{name}"), contents);
    }

    pub fn address(&self) -> String {
        network::address_of(self.number)
    }

    pub fn boot_id(&self) -> String {
        let id = fs::read_to_string(self.machine.folder.join(BOOT_ID)).expect("a boot ID");
        id.trim().to_owned()
    }

    /// What it has on the host while it is on.
    pub fn footprint(&self) -> Vec<PathBuf> {
        let processes = self.machine.cgroups.processes("");
        let processes = processes.into_iter().map(|id| format!("/proc/{id}/cwd").into());
        let folders = self.machine.cgroups.folders().into_iter();
        folders.chain([self.machine.folder.clone()]).chain(processes).collect()
    }

    /// Spares the pod's sandbox, as a crash or a hang of its program would.
    #[allow(unsafe_code)]
    pub(super) fn signal(&self, pod_uid: &str, signal: Signal) -> bool {
        let sandboxes =
            self.machine.folder.join("lib/containerd/io.containerd.grpc.v1.cri/sandboxes");
        let sandboxes = fs::read_dir(sandboxes).into_iter().flatten().flatten();
        let pod = format!("/pod{pod_uid}/");
        let in_cgroup = |part: &str| self.machine.cgroups.processes(part);
        let spared: Vec<i32> = sandboxes
            .flat_map(|it| in_cgroup(&format!("{pod}{}/", it.file_name().display())))
            .collect();
        let mut processes = in_cgroup(&pod);
        processes.retain(|id| !spared.contains(id));
        for &id in &processes {
            // SAFETY: `kill` touches no memory, and the id was just read from this node's cgroups.
            unsafe { libc::kill(id, signal as i32) };
        }
        !processes.is_empty()
    }

    #[track_caller]
    pub(super) fn assert_running(&self) {
        self.machine.assert_running();
    }

    pub(super) fn logs(&self) -> String {
        self.machine.run_beside("tail -n 10 *.log").stdout
    }

    pub(super) fn pod_logs(&self) -> String {
        self.machine.run_beside("tail -n 15 log/pods/*/*/*.log").stdout
    }
}

fn new_uuid() -> String {
    fs::read_to_string("/proc/sys/kernel/random/uuid").expect("a random UUID")
}

fn script(name: &str, number: u8, nodes: u8, images: &[&Path]) -> String {
    let address = network::address_of(number);
    let mount_cgroups = cgroups::mount_script();
    let routes = network::routes("eth0", (1..=nodes).filter(|it| *it != number));
    let import = |it: &&Path| format!("ctr -n k8s.io images import '{}'\n", it.display());
    let imports: String = images.iter().map(import).collect();
    let kube_proxy = kube_proxy(name, &address);
    format!(
        "hostname {name}
        {mount_cgroups}
        for file in $(cd sys; find . -type f); do mount --bind sys/$file /proc/sys/$file; done
        if [ -e /etc/machine-id ]; then mount --bind machine-id /etc/machine-id; fi
        mount --bind /dev/null /dev/kmsg
        mkdir -p lib/static-pods log
        mount --bind lib /var/lib
        mount --bind log /var/log
        mount --make-rshared /
        echo booted
        until ip link set eth0 up 2>/dev/null; do sleep 0.05; done
        ip link set lo up
        ip address add {address}/24 dev eth0
        {routes}
        echo 1 >/proc/sys/net/ipv4/ip_forward
        containerd --config containerd.toml >>containerd.log 2>&1 &
        until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
        if [ ! -e has-images ]; then
          {imports}
          touch has-images
        fi
        kubelet --config kubelet.json --kubeconfig kubelet.kubeconfig --node-ip {address} \
          >>kubelet.log 2>&1 &
        {kube_proxy}
        # As systemd takes it.
        trap 'touch {REBOOT_REQUEST}' 39
        while :; do wait || :; done"
    )
}

fn kubelet_config() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupDriver": "cgroupfs",
        "authentication": {"x509": {"clientCAFile": "ca.crt"}},
        "resolvConf": "",
        "staticPodPath": "/var/lib/static-pods",
        "fileCheckFrequency": "1s",
        "volumePluginDir": "/var/lib/kubelet/flex",
        "failSwapOn": false,
        // Root in a container may neither lower an OOM score nor raise a hard limit.
        "oomScoreAdj": 0,
        "maxOpenFiles": 4096,
        // The disk is the host's, and an image that was collected could not be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
        // Otherwise a test that kills a container again and again would wait for minutes.
        "featureGates": {"KubeletCrashLoopBackOffMax": true},
        "crashLoopBackOff": {"maxContainerRestartPeriod": "2s"},
    })
}

/// The `opt` plugin would create /opt/containerd on the host.
fn containerd_config(programs: &Programs, folder: &Path) -> String {
    format!(
        r#"version = 2
        disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.tracing.processor.v1.otlp"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{}"
        restrict_oom_score_adj = true
        disable_apparmor = true
        cni = {{ bin_dir = "{}", conf_dir = "{}/cni" }}
        "#,
        busybox::IMAGE,
        programs.cni_plugins.display(),
        folder.display(),
    )
}

/// The leases are in /run, so that a reboot frees the pods' addresses.
fn cni_config(number: u8) -> Value {
    let addresses = json!({
        "type": "host-local",
        "dataDir": "/run/ipam",
        "subnet": network::pods_of(number),
        "routes": [{"dst": "0.0.0.0/0"}],
    });
    json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]})
}
