//! The control plane: etcd, the API server, the controller manager and the scheduler.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::thread;

use parking_lot::{Condvar, Mutex};
use serde_json::{Value, json};

use super::api::{Api, pod_path, split_id, text};
use super::credentials::{write_credentials, write_kubeconfig};
use super::kubectl::Kubectl;
use super::kubelet::Kubelet;
use super::port::Port;
use super::sandbox::{Process, Sandbox, Signal};
use super::tls;
use super::tools::{ETCD, KUBERNETES_SERVER};
use super::wait::eventually;

const API_SERVER_FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=127.96.0.0/16",
    "--authorization-mode=RBAC",
    "--token-auth-file=tokens.csv",
    "--tls-cert-file=api-server.crt",
    "--tls-private-key-file=api-server.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    "--service-account-key-file=service-accounts.pub",
    "--service-account-signing-key-file=service-accounts.key",
    // Both wait for controllers that do not run here.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    "--enable-priority-and-fairness=false",
    "--profiling=false",
];

pub struct ClusterOptions {
    /// With none, the controller manager is not started.
    pub controllers: &'static [&'static str],
    pub scheduler: bool,
    pub scheduler_flags: &'static [&'static str],
    pub kubelet: bool,
    /// Added last, so they win. A relative path names one of `files`.
    pub api_server_flags: Vec<String>,
    /// Names and contents of files to put in the sandbox before anything starts.
    pub files: Vec<(String, String)>,
}

impl Default for ClusterOptions {
    fn default() -> ClusterOptions {
        ClusterOptions {
            controllers: &["deployment", "replicaset", "statefulset", "disruption"],
            scheduler: true,
            ..ClusterOptions::api_server_only()
        }
    }
}

impl ClusterOptions {
    /// Also runs Jobs and DaemonSets.
    pub fn all_workloads() -> ClusterOptions {
        let controllers =
            &["deployment", "replicaset", "statefulset", "disruption", "job", "daemonset"];
        ClusterOptions { controllers, ..ClusterOptions::default() }
    }

    /// The cheapest cluster, for tests that create their pods already bound to a node.
    pub fn api_server_only() -> ClusterOptions {
        ClusterOptions {
            controllers: &[],
            scheduler: false,
            scheduler_flags: &[],
            kubelet: true,
            api_server_flags: Vec::new(),
            files: Vec::new(),
        }
    }
}

/// Only a few clusters run at once, so a test should hold one at a time.
pub struct Cluster {
    /// Has an administrator's rights, as has `kubectl`.
    pub api: Api,
    pub kubectl: Kubectl,
    pub kubelet: Kubelet,
    pub sandbox: Arc<Sandbox>,
    ca: String,
    api_server: Mutex<(Command, Process)>,
    etcd: Mutex<(Command, Process)>,
    others: Vec<Process>,
    api_port: Port,
    etcd_ports: [Port; 2],
    _slot: Slot,
}

impl Cluster {
    pub fn start() -> Cluster {
        Cluster::start_with(ClusterOptions::default())
    }

    pub fn start_with(options: ClusterOptions) -> Cluster {
        let slot = Slot::take();
        let sandbox = Arc::new(Sandbox::new());
        for (name, contents) in &options.files {
            sandbox.write(name, contents);
        }
        let (ca, token) = write_credentials(&sandbox);
        let api_port = Port::reserve();
        let server = format!("https://{api_port}");
        let kubeconfig = write_kubeconfig(&sandbox, &server, &ca, &token);
        let kubectl = Kubectl::new(sandbox.clone(), kubeconfig);
        let api = Api::new(tls::client(&ca, None), server, token);

        let etcd_ports = [Port::reserve(), Port::reserve()];
        let [clients, peers] = etcd_ports.each_ref().map(|port| format!("http://{port}"));
        let mut etcd_command = go_program(&kubectl, &ETCD.program("etcd"));
        let mut etcd = sandbox.spawn(
            etcd_command
                .args(["--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap"])
                .args(["--heartbeat-interval=20", "--election-timeout=100"])
                .args(["--listen-client-urls", &clients])
                .args(["--advertise-client-urls", &clients])
                .args(["--listen-peer-urls", &peers])
                .args(["--initial-advertise-peer-urls", &peers])
                .arg(format!("--initial-cluster=default={peers}")),
        );
        etcd.wait_for_line("serving client traffic");

        let mut command = go_program(&kubectl, &KUBERNETES_SERVER.program("kube-apiserver"));
        command
            .args(API_SERVER_FLAGS)
            .arg(format!("--etcd-servers={clients}"))
            .arg(format!("--secure-port={}", api_port.number()))
            .args(&options.api_server_flags);
        let api_server = sandbox.spawn(&mut command);

        let mut cluster = Cluster {
            api,
            kubectl,
            kubelet: Kubelet::default(),
            sandbox,
            ca,
            api_server: Mutex::new((command, api_server)),
            etcd: Mutex::new((etcd_command, etcd)),
            others: Vec::new(),
            api_port,
            etcd_ports,
            _slot: slot,
        };
        cluster.wait_for_api_server();
        if !options.controllers.is_empty() {
            let controllers = format!("--controllers={}", options.controllers.join(","));
            cluster.start_component("kube-controller-manager", &[&controllers]);
        }
        if options.scheduler {
            cluster.start_component("kube-scheduler", options.scheduler_flags);
        }
        if options.kubelet {
            cluster.kubelet.start(&cluster.api);
        }
        cluster
    }

    pub fn server_url(&self) -> String {
        format!("https://{}", self.api_port)
    }

    pub fn etcd_url(&self) -> String {
        format!("http://{}", self.etcd_ports[0])
    }

    /// `Signal::Stop` stalls the API server until `Signal::Continue`.
    pub fn signal_api_server(&self, signal: Signal) {
        self.api_server.lock().1.signal(signal);
    }

    pub fn stop_api_server(&self) {
        self.api_server.lock().1.kill();
    }

    /// Kills the API server if it runs, and starts it again on the same port and data.
    pub fn restart_api_server(&self) {
        {
            let (command, process) = &mut *self.api_server.lock();
            process.kill();
            *process = self.sandbox.spawn(command);
        }
        self.wait_for_api_server();
    }

    pub fn back_up_etcd(&self) {
        self.etcd.lock().1.signal(Signal::Stop);
        self.kubectl.paste("cp -r etcd etcd-backup").expect_success();
        self.etcd.lock().1.signal(Signal::Continue);
    }

    /// Takes the cluster back to its backup, and starts the API server again.
    pub fn restore_etcd(&self) {
        self.stop_api_server();
        {
            let (command, process) = &mut *self.etcd.lock();
            process.kill();
            self.kubectl.paste("rm -r etcd && mv etcd-backup etcd").expect_success();
            *process = self.sandbox.spawn(command);
            process.wait_for_line("serving client traffic");
        }
        self.restart_api_server();
    }

    /// Sums the API server's samples of a metric that have all the labels, each as `key="value"`.
    pub fn api_server_metric(&self, name: &str, labels: &[&str]) -> f64 {
        text(&self.api.get("/metrics"))
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '))
            .filter(|(found, _)| found.is_empty() || found.starts_with('{'))
            .filter(|(found, _)| labels.iter().all(|label| found.contains(label)))
            .filter_map(|(_, value)| value.parse::<f64>().ok())
            .sum()
    }

    /// A token of the ServiceAccount `namespace/name`; with `pod`, the one a kubelet would mount.
    pub fn token(&self, account: &str, pod: Option<&str>) -> String {
        let (namespace, name) = split_id(account);
        let bound = pod.map(|pod| {
            let uid = &self.api.get(&pod_path(pod))["metadata"]["uid"];
            json!({"apiVersion": "v1", "kind": "Pod", "name": split_id(pod).1, "uid": uid})
        });
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = json!({"spec": {"expirationSeconds": 86_400, "boundObjectRef": bound}});
        let reply = self.api.send("POST", &path, &request).expect_success();
        text(&reply["status"]["token"]).to_owned()
    }

    /// A kubectl, and so a kubeconfig, that authenticates with `token`.
    pub fn kubectl_with(&self, token: &str) -> Kubectl {
        self.kubectl_via(&self.server_url(), token)
    }

    /// The same for another loopback URL, such as that of a TCP proxy before the API server.
    pub fn kubectl_via(&self, server: &str, token: &str) -> Kubectl {
        let kubeconfig = write_kubeconfig(&self.sandbox, server, &self.ca, token);
        Kubectl::new(self.sandbox.clone(), kubeconfig)
    }

    fn wait_for_api_server(&self) {
        eventually("the API server to be ready", || {
            self.api_server.lock().1.assert_running();
            match self.api.try_send("GET", "/readyz", &Value::Null) {
                Ok(reply) if reply.is_success() => Ok(()),
                other => Err(format!("{other:?}\n{}", self.api_server.lock().1.tail())),
            }
        });
    }

    fn start_component(&mut self, name: &str, flags: &[&str]) {
        let process = self.sandbox.spawn(
            go_program(&self.kubectl, &KUBERNETES_SERVER.program(name))
                .args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"])
                .arg(self.kubectl.kubeconfig())
                .args(flags),
        );
        self.others.push(process);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if thread::panicking() {
            for process in self.others.iter_mut().chain([&mut self.etcd.get_mut().1]) {
                if !process.is_running() {
                    eprintln!("--- a component ended early ---\n{}", process.tail());
                }
            }
        }
        self.kubelet.stop();
        self.sandbox.close();
    }
}

/// Rare garbage collection trades memory for a much cheaper start.
fn go_program(kubectl: &Kubectl, program: &Path) -> Command {
    let mut command = kubectl.command(program);
    command.env("GOGC", "400");
    command
}

static RUNNING: Mutex<usize> = Mutex::new(0);
static SLOT_FREED: Condvar = Condvar::new();

/// The right to run one cluster.
struct Slot;

impl Slot {
    fn take() -> Slot {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // A cluster mostly waits, but takes over half a gigabyte.
        let limit = (2 * cores).min(8);
        let mut running = RUNNING.lock();
        SLOT_FREED.wait_while(&mut running, |running| *running >= limit);
        *running += 1;
        Slot
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *RUNNING.lock() -= 1;
        SLOT_FREED.notify_one();
    }
}
