//! One test's cluster: an empty control plane, and a controller manager and scheduler of its own.

use std::sync::Arc;
use std::thread;

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::json;

use super::api::{Api, pod_path, split_id, text};
use super::control_plane::{ControlPlane, Loan};
use super::credentials::write_kubeconfig;
use super::kubectl::Kubectl;
use super::kubelet::Kubelet;
use super::sandbox::{Process, Sandbox, Signal};
use super::share::{Share, Weight};
use super::tls;
use super::tools::KUBERNETES_SERVER;

pub struct ClusterOptions {
    /// With none, the controller manager is not started.
    pub controllers: &'static [&'static str],
    pub scheduler: bool,
    pub scheduler_flags: &'static [&'static str],
    pub kubelet: bool,
    pub weight: Weight,
    /// Added last, so they win. A relative path names one of `files`. With any, the test pays for
    /// the start of an API server.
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
            weight: Weight::Light,
            api_server_flags: Vec::new(),
            files: Vec::new(),
        }
    }

    pub fn heavy(self) -> ClusterOptions {
        ClusterOptions { weight: Weight::Heavy, ..self }
    }
}

/// Only a few clusters run at once, so a test must hold one at a time.
pub struct Cluster {
    /// Has an administrator's rights, as has `kubectl`.
    pub api: Api,
    pub kubectl: Kubectl,
    pub kubelet: Kubelet,
    pub sandbox: Arc<Sandbox>,
    components: Vec<Process>,
    /// Taken when the cluster is dropped.
    loan: Mutex<Option<Loan>>,
    _share: Share,
}

impl Cluster {
    pub fn start() -> Cluster {
        Cluster::start_with(ClusterOptions::default())
    }

    pub fn start_with(options: ClusterOptions) -> Cluster {
        let _share = Share::take(options.weight);
        let sandbox = Arc::new(Sandbox::new());
        for (name, contents) in &options.files {
            sandbox.write(name, contents);
        }
        // A benchmark's figures must not depend on what ran before it.
        let may_share = matches!(env!("CARGO_CRATE_NAME"), "e2e" | "demo");
        let loan = if may_share && options.api_server_flags.is_empty() {
            Loan::take()
        } else {
            Loan::start_private(sandbox.clone(), &options.api_server_flags)
        };
        let (server, ControlPlane { ca, token, .. }) = (loan.plane.server_url(), &loan.plane);
        let kubeconfig = write_kubeconfig(&sandbox, &server, ca, token);
        let mut cluster = Cluster {
            api: Api::new(tls::client(ca, None), server, token.clone()),
            kubectl: Kubectl::new(sandbox.clone(), kubeconfig),
            kubelet: Kubelet::default(),
            sandbox,
            components: Vec::new(),
            loan: Mutex::new(Some(loan)),
            _share,
        };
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
        self.plane().server_url()
    }

    pub fn etcd_url(&self) -> String {
        self.plane().etcd_url()
    }

    /// `Signal::Stop` stalls the API server until `Signal::Continue`.
    pub fn signal_api_server(&self, signal: Signal) {
        self.plane().signal_api_server(signal);
    }

    pub fn stop_api_server(&self) {
        self.plane().stop_api_server();
    }

    /// Kills the API server if it runs, and starts it again on the same port and data.
    pub fn restart_api_server(&self) {
        self.plane().restart_api_server();
    }

    pub fn back_up_etcd(&self) {
        self.plane().back_up_etcd();
    }

    /// Takes the cluster back to its backup, and starts the API server again.
    pub fn restore_etcd(&self) {
        self.plane().restore_etcd();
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
        let kubeconfig = write_kubeconfig(&self.sandbox, server, &self.plane().ca, token);
        Kubectl::new(self.sandbox.clone(), kubeconfig)
    }

    fn plane(&self) -> MappedMutexGuard<'_, ControlPlane> {
        MutexGuard::map(self.loan.lock(), |loan| &mut loan.as_mut().expect("a loan").plane)
    }

    fn start_component(&mut self, name: &str, flags: &[&str]) {
        let process = self.sandbox.spawn(
            self.kubectl
                .command(KUBERNETES_SERVER.program(name))
                .args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"])
                .arg(self.kubectl.kubeconfig())
                .args(flags),
        );
        self.components.push(process);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let mut loan = self.loan.get_mut().take().expect("a loan");
        if thread::panicking() {
            for process in self.components.iter_mut().chain([loan.plane.etcd()]) {
                if !process.is_running() {
                    eprintln!("--- a component ended early ---\n{}", process.tail());
                }
            }
        }
        self.kubelet.stop();
        self.sandbox.close();
        loan.give_back(|| self.api.close());
    }
}
