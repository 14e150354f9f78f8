//! etcd and the API server, which are the costly part of a cluster to start.

mod baseline;
mod pool;

use std::process::Command;
use std::sync::Arc;

use serde_json::Value;

pub use self::pool::Loan;
use super::api::Api;
use super::credentials::{write_credentials, write_kubeconfig};
use super::kubectl::Kubectl;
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
    "--allow-privileged",
    // Both wait for controllers that do not run here.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    "--enable-priority-and-fairness=false",
    // Only with this can its metrics be set back to zero.
    "--profiling=true",
];

pub struct ControlPlane {
    pub ca: String,
    /// An administrator's.
    pub token: String,
    api: Api,
    kubectl: Kubectl,
    api_server: (Command, Process),
    etcd: (Command, Process),
    /// A test has paused or stopped the API server.
    is_down: bool,
    api_port: Port,
    etcd_ports: [Port; 2],
    sandbox: Arc<Sandbox>,
}

impl ControlPlane {
    /// `flags` are the API server's. A relative path in them is in `sandbox`.
    fn start(sandbox: Arc<Sandbox>, flags: &[String]) -> ControlPlane {
        let (ca, token) = write_credentials(&sandbox);
        let api_port = Port::reserve();
        let server = format!("https://{api_port}");
        let kubeconfig = write_kubeconfig(&sandbox, &server, &ca, &token);
        let kubectl = Kubectl::new(sandbox.clone(), kubeconfig);
        let api = Api::new(tls::client(&ca, None), server, token.clone());

        let etcd_ports = [Port::reserve(), Port::reserve()];
        let [clients, peers] = etcd_ports.each_ref().map(|port| format!("http://{port}"));
        let mut etcd_command = kubectl.command(ETCD.program("etcd"));
        let mut etcd = sandbox.spawn(
            etcd_command
                .args(["--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap"])
                .args(["--heartbeat-interval=100", "--election-timeout=500"])
                .args(["--listen-client-urls", &clients])
                .args(["--advertise-client-urls", &clients])
                .args(["--listen-peer-urls", &peers])
                .args(["--initial-advertise-peer-urls", &peers])
                .arg(format!("--initial-cluster=default={peers}")),
        );
        etcd.wait_for_line("serving client traffic");

        let mut command = kubectl.command(KUBERNETES_SERVER.program("kube-apiserver"));
        command
            .args(API_SERVER_FLAGS)
            .arg(format!("--etcd-servers={clients}"))
            .arg(format!("--secure-port={}", api_port.number()))
            .args(flags);
        let api_server = sandbox.spawn(&mut command);

        let mut plane = ControlPlane {
            ca,
            token,
            api,
            kubectl,
            api_server: (command, api_server),
            etcd: (etcd_command, etcd),
            is_down: false,
            api_port,
            etcd_ports,
            sandbox,
        };
        plane.wait_for_api_server();
        plane
    }

    pub fn server_url(&self) -> String {
        format!("https://{}", self.api_port)
    }

    pub fn etcd_url(&self) -> String {
        format!("http://{}", self.etcd_ports[0])
    }

    pub fn signal_api_server(&mut self, signal: Signal) {
        self.is_down = !matches!(signal, Signal::Continue);
        self.api_server.1.signal(signal);
    }

    pub fn stop_api_server(&mut self) {
        self.is_down = true;
        self.api_server.1.kill();
    }

    pub fn restart_api_server(&mut self) {
        self.stop_api_server();
        self.api_server.1 = self.sandbox.spawn(&mut self.api_server.0);
        self.wait_for_api_server();
        self.is_down = false;
    }

    pub fn back_up_etcd(&mut self) {
        self.etcd.1.signal(Signal::Stop);
        self.kubectl.paste("cp -r etcd etcd-backup").expect_success();
        self.etcd.1.signal(Signal::Continue);
    }

    pub fn restore_etcd(&mut self) {
        self.stop_api_server();
        let (command, process) = &mut self.etcd;
        process.kill();
        self.kubectl.paste("rm -r etcd && mv etcd-backup etcd").expect_success();
        *process = self.sandbox.spawn(command);
        process.wait_for_line("serving client traffic");
        self.restart_api_server();
    }

    pub fn etcd(&mut self) -> &mut Process {
        &mut self.etcd.1
    }

    fn wait_for_api_server(&mut self) {
        let process = &mut self.api_server.1;
        eventually("the API server to be ready", || {
            process.assert_running();
            match self.api.try_send("GET", "/readyz", &Value::Null) {
                Ok(reply) if reply.is_success() => Ok(()),
                other => Err(format!("{other:?}\n{}", process.tail())),
            }
        });
    }
}
