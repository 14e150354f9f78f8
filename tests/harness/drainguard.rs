//! drainguard as a cluster sees it: installed, running under its ServiceAccount, and reachable.

use std::path::PathBuf;
use std::process::Command;
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use ureq::Agent;

use super::api::{Api, Reply, text};
use super::balancer::Balancer;
use super::cluster::Cluster;
use super::install::Install;
use super::replica::Replica;
use super::wait::{eventually, wait_until};
use super::{tls, tools};

pub struct DrainguardOptions {
    /// How many real processes serve behind the Service.
    pub processes: usize,
    /// Replicas of the Deployment. They run nothing, but are guarded as drain controllers.
    pub pods: u32,
    pub install: Install,
    /// Added to `drainguard serve`. A relative path is in the cluster's sandbox.
    pub flags: Vec<String>,
    pub env: Vec<(String, String)>,
    pub binary: PathBuf,
}

impl Default for DrainguardOptions {
    fn default() -> DrainguardOptions {
        DrainguardOptions {
            processes: 1,
            pods: 0,
            install: Install::Kustomize(&[]),
            flags: Vec::new(),
            env: Vec::new(),
            binary: tools::drainguard().to_owned(),
        }
    }
}

/// Drop it before its cluster: in a failing test it prints the end of each replica's log.
pub struct Drainguard {
    pub replicas: Vec<Replica>,
    options: DrainguardOptions,
    balancer: Balancer,
    api: Api,
}

impl Drainguard {
    pub const HOST: &str = "drainguard.drainguard.svc";
    pub const ACCOUNT: &str = "drainguard/drainguard";
    pub const SECRET: &str = "/api/v1/namespaces/drainguard/secrets/drainguard-tls";
    pub const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/drainguard/leases";
    pub const REGISTRATION: &str =
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/drainguard";
    pub const BACKSTOP: &str =
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/drainguard-backstop";
    /// Only a review in this version verifies and records the eviction of a pod that the backstop names.
    pub const BACKSTOP_REVIEW: &str = "admission.k8s.io/v1beta1";
    pub const BACKSTOP_WEBHOOK: &str = "guarded-pods-need-approval.drainguard.dev";

    pub fn start(cluster: &Cluster) -> Drainguard {
        Drainguard::start_with(cluster, DrainguardOptions::default())
    }

    /// Installs, starts the processes together, and waits until the API server reaches them.
    pub fn start_with(cluster: &Cluster, options: DrainguardOptions) -> Drainguard {
        let mut guard = Drainguard::install(cluster, options);
        for _ in 0..guard.options.processes {
            guard.spawn(cluster);
        }
        guard.wait_until_reached(cluster);
        guard
    }

    /// Applies the manifests and starts no process.
    pub fn install(cluster: &Cluster, options: DrainguardOptions) -> Drainguard {
        let guard = Drainguard {
            replicas: Vec::new(),
            options,
            balancer: Balancer::start(),
            api: cluster.api.clone(),
        };
        guard.apply_manifests(cluster);
        guard
    }

    pub fn apply_manifests(&self, cluster: &Cluster) {
        let DrainguardOptions { install, pods, .. } = &self.options;
        install.apply(cluster, self.balancer.port(), *pods);
    }

    /// Of the stand-in for the Service, on loopback.
    pub fn service_port(&self) -> u16 {
        self.balancer.port()
    }

    /// Starts one more process under the shipped ServiceAccount, without waiting for it.
    pub fn spawn(&mut self, cluster: &Cluster) -> &mut Replica {
        let account = cluster.kubectl_with(&cluster.token(Drainguard::ACCOUNT, None));
        let mut command = account.command(&self.options.binary);
        command.arg("serve").args(&self.options.flags);
        command.envs(self.options.env.iter().cloned());
        self.spawn_command(cluster, command)
    }

    /// The same for a `serve` command of the test's own, which gets the listen flags added.
    pub fn spawn_command(&mut self, cluster: &Cluster, command: Command) -> &mut Replica {
        let replica = Replica::spawn(cluster.sandbox.clone(), command);
        self.balancer.add(replica.backend());
        self.replicas.push_mut(replica)
    }

    /// Waits until every replica is ready and the API server gets an answer from one.
    #[track_caller]
    pub fn wait_until_reached(&mut self, cluster: &Cluster) {
        self.replicas.iter_mut().for_each(Replica::wait_until_ready);
        wait_until("a caBundle", || !self.ca_bundle().is_empty());
        // A call that fails is ignored, so only the API server's own count can tell.
        let answered = || {
            let labels = [r#"name="eviction.drainguard.dev""#, r#"code="200""#];
            cluster.api_server_metric("apiserver_admission_webhook_request_total", &labels)
        };
        let before = answered();
        wait_until("the API server to reach drainguard", || {
            self.api.evict_dry_run("default/no-such-pod");
            answered() > before
        });
    }

    /// Waits until the API server asks about this pod through the backstop, or until it does not.
    #[track_caller]
    pub fn wait_for_backstop(cluster: &Cluster, pod: &str, is_covered: bool) {
        let name = format!(r#"name="{}""#, Drainguard::BACKSTOP_WEBHOOK);
        let calls =
            || cluster.api_server_metric("apiserver_admission_webhook_request_total", &[&name]);
        wait_until(&format!("the backstop's cover of {pod} to be {is_covered}"), || {
            let before = calls();
            cluster.api.evict_dry_run(pod);
            (calls() > before) == is_covered
        });
    }

    /// How many requests the API server has let pass because drainguard did not answer.
    pub fn failed_open(&self, cluster: &Cluster) -> f64 {
        cluster.api_server_metric("apiserver_admission_webhook_fail_open_count", &[])
    }

    /// The registration's `caBundle`, in PEM.
    pub fn ca_bundle(&self) -> String {
        let registration = self.api.get(Drainguard::REGISTRATION);
        let encoded = text(&registration["webhooks"][0]["clientConfig"]["caBundle"]);
        String::from_utf8(BASE64_STANDARD.decode(encoded).expect("base64")).expect("PEM")
    }

    /// Writes the `caBundle` of every webhook, as cert-manager would. An empty one wipes it.
    pub fn set_ca_bundle(&self, pem: &str) {
        self.set_in_webhooks("clientConfig", &json!({"caBundle": BASE64_STANDARD.encode(pem)}));
    }

    /// A busy machine can take seconds over each answer of a burst.
    pub(super) fn wait_long_for_answers(&self) {
        self.set_in_webhooks("timeoutSeconds", &json!(30));
    }

    fn set_in_webhooks(&self, field: &str, value: &Value) {
        let registration = self.api.get(Drainguard::REGISTRATION);
        let webhooks = registration["webhooks"].as_array().into_iter().flatten();
        let webhooks = webhooks.map(|hook| json!({"name": hook["name"], field: value}));
        let patch = json!({"webhooks": webhooks.collect::<Vec<_>>()});
        self.api.patch_strategically(Drainguard::REGISTRATION, &patch);
    }

    /// A client for `Replica::post` that trusts what the API server trusts.
    pub fn client(&self) -> Agent {
        tls::client(&self.ca_bundle(), None)
    }

    /// Posts straight to the first replica.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Reply {
        let reply = self.replicas[0].post(&self.client(), path, body.as_ref());
        reply.expect(path)
    }

    /// The JSON log lines of all replicas.
    pub fn log(&self) -> Vec<Value> {
        self.replicas.iter().flat_map(Replica::log).collect()
    }

    /// Waits for a log line that contains every needle.
    #[track_caller]
    pub fn wait_for_log(&self, needles: &[&str]) -> Value {
        eventually(&format!("a log line with {needles:?}"), || {
            let found = self.log().into_iter().find(|line| {
                let line = line.to_string();
                needles.iter().all(|needle| line.contains(needle))
            });
            found.ok_or_else(|| "there is none".to_owned())
        })
    }
}

impl Drop for Drainguard {
    fn drop(&mut self) {
        if thread::panicking() {
            for (index, replica) in self.replicas.iter().enumerate() {
                eprintln!("--- drainguard {index} ---\n{}", replica.process.tail());
            }
        }
    }
}
