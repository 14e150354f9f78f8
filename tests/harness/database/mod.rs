//! Real Patroni and PostgreSQL, in the pods of a StatefulSet shaped as Zalando's operator shapes it.
//!
//! The stand-in kubelet starts a member's Patroni with its pod, and sends it SIGTERM when the pod
//! terminates. As with Spilo's defaults, a pod is Ready from its start, whatever Postgres is doing.

mod host;
mod member;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, thread};

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::fixtures::{Patroni, budget};
use super::{
    Api, Cluster, eventually, id_of, is_terminating, pod_path, split_id, text, wait_until,
};
use host::Host;
use member::Member;
pub use writer::Writes;

/// The kind of object in which Patroni keeps a cluster's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    ConfigMaps,
    Endpoints,
}

impl Store {
    pub fn kind(self) -> &'static str {
        match self {
            Store::ConfigMaps => "ConfigMap",
            Store::Endpoints => "Endpoints",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Store::ConfigMaps => "configmaps",
            Store::Endpoints => "endpoints",
        }
    }

    /// The URL path of the object `namespace/name`.
    pub fn path(self, id: &str) -> String {
        let (namespace, name) = split_id(id);
        format!("/api/v1/namespaces/{namespace}/{}/{name}", self.plural())
    }
}

pub struct Postgres {
    pub members: usize,
    /// How many run at the start, if not all. Scaling the StatefulSet starts the rest.
    pub initial_members: Option<usize>,
    pub store: Store,
    /// How long a pod's successor takes to start, as if its volume had to follow it.
    pub restart_delay: Duration,
}

impl Default for Postgres {
    fn default() -> Postgres {
        Postgres {
            members: 2,
            initial_members: None,
            store: Store::ConfigMaps,
            restart_delay: Duration::ZERO,
        }
    }
}

impl Postgres {
    /// Creates the cluster `db/pg`, one member a node, and waits until it is whole.
    #[track_caller]
    pub fn start(self, cluster: &Cluster) -> RunningPostgres {
        let host = Arc::new(Host::new());
        let kubeconfig = fs::read(cluster.kubectl.kubeconfig()).expect("read the kubeconfig");
        host.write("kubeconfig", kubeconfig);

        let (mut members, mut ports) = (BTreeMap::new(), Vec::new());
        for index in 0..self.members {
            let pod = format!("db/pg-{index}");
            let member = Member::new(&host, split_id(&pod).1, &self.configuration());
            ports.push(member.postgres.to_string());
            let member = Arc::new(Mutex::new(member));
            let (starting, stopping) = (Arc::downgrade(&member), Arc::downgrade(&member));
            cluster.kubelet.on_start(&pod, move |_| {
                let Some(member) = starting.upgrade() else {
                    return;
                };
                if member.lock().patroni.is_some() {
                    thread::sleep(self.restart_delay);
                }
                member.lock().start();
            });
            cluster.kubelet.on_stop(&pod, move |_| {
                stopping.upgrade().inspect(|member| member.lock().stop());
            });
            members.insert(pod, member);
        }
        let replicas = self.initial_members.unwrap_or(self.members);
        cluster.create(&Patroni::new("db/pg", replicas).apart().stateful_set);

        let ports = ports.join(",");
        let running = RunningPostgres {
            api: cluster.api.clone(),
            store: self.store,
            address: format!("postgresql://postgres@{ports}/postgres?target_session_attrs=primary"),
            members,
            host,
        };
        running.wait_until_whole();
        running
    }

    fn configuration(&self) -> Value {
        json!({
            "scope": "pg",
            "kubernetes": {
                "context": "test",
                "namespace": "db",
                "labels": {"application": "spilo"},
                "role_label": "spilo-role",
                "leader_label_value": "master",
                "use_endpoints": self.store == Store::Endpoints,
            },
            "bootstrap": {
                "initdb": ["no-sync", "data-checksums"],
                "dcs": {"loop_wait": 1, "postgresql": {"use_pg_rewind": true}},
            },
        })
    }
}

/// Dropping this ends every process and removes the data. A failing test prints Patroni's logs.
#[must_use]
pub struct RunningPostgres {
    api: Api,
    store: Store,
    /// Leads libpq to whichever member is the primary.
    address: String,
    members: BTreeMap<String, Arc<Mutex<Member>>>,
    host: Arc<Host>,
}

impl RunningPostgres {
    /// Waits for a pod that has the primary's label and runs as one.
    #[track_caller]
    pub fn primary(&self) -> String {
        eventually("a primary", || {
            let found = self.serving_as("master", "primary").pop();
            found.ok_or_else(|| "there is none".to_owned())
        })
    }

    /// The pods that have a standby's label and run as one.
    pub fn standbys(&self) -> Vec<String> {
        self.serving_as("replica", "replica")
    }

    /// What Patroni publishes about a member.
    pub fn status(&self, pod: &str) -> Value {
        let pod = self.api.find(&pod_path(pod)).unwrap_or_default();
        status_of(&pod)
    }

    /// The annotations of the object `pg<suffix>`.
    pub fn published(&self, suffix: &str) -> Value {
        let object = self.api.find(&self.store.path(&format!("db/pg{suffix}")));
        object.unwrap_or_default()["metadata"]["annotations"].take()
    }

    /// Waits until there is a primary, and every other member streams from it.
    #[track_caller]
    pub fn wait_until_whole(&self) {
        self.primary();
        let stateful_set = self.api.get("/apis/apps/v1/namespaces/db/statefulsets/pg");
        eventually("every standby to stream", || {
            let statuses = self.standbys().into_iter().map(|pod| self.status(&pod));
            let streaming = statuses.filter(|status| status["replication_state"] == "streaming");
            match streaming.count() {
                count if stateful_set["spec"]["replicas"] == count + 1 => Ok(()),
                count => Err(format!("{count} do")),
            }
        });
    }

    /// Sets a key of the cluster's dynamic configuration, as `patronictl edit-config` does.
    pub fn configure(&self, key: &str, value: Value) {
        let published = self.published("-config");
        let mut config: Value = serde_json::from_str(text(&published["config"])).expect("JSON");
        config[key] = value;
        let path = self.store.path("db/pg-config");
        self.api.annotate(&path, "config", Some(&config.to_string()));
    }

    /// Gives a member these tags, and waits until it has published them.
    pub fn tag(&self, pod: &str, tags: &Value) {
        self.member(pod).retag(tags);
        wait_until("the member's tags", || self.status(pod)["tags"] == *tags);
    }

    /// Locks the standbys out of the primary, or lets them back in. They keep running.
    pub fn allow_replication(&self, allowed: bool) {
        let login = if allowed { "LOGIN" } else { "NOLOGIN" };
        self.query(&format!("ALTER ROLE standby {login}"));
        self.query("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_replication");
    }

    /// Adds the operator's PodDisruptionBudget, which holds whichever pod is the primary.
    pub fn add_budget(&self, cluster: &Cluster) {
        let selector =
            json!({"application": "spilo", "cluster-name": "pg", "spilo-role": "master"});
        cluster.add_budget(&budget("db/postgres-pg-pdb", &selector, 1));
    }

    /// Shuts a member down cleanly. Its pod stays Ready.
    pub fn stop(&self, pod: &str) {
        self.member(pod).stop();
    }

    /// Kills a member. Its pod stays Ready, and keeps the status that it last published.
    pub fn crash(&self, pod: &str) {
        self.member(pod).crash();
    }

    /// Starts a member that was stopped or has crashed.
    pub fn start(&self, pod: &str) {
        self.member(pod).start();
    }

    /// Waits for a line in the log of the member's present Patroni.
    #[track_caller]
    pub fn wait_for_log(&self, pod: &str, needle: &str) {
        wait_until(&format!("{pod} to log {needle:?}"), || {
            let member = self.member(pod);
            let log = member.patroni.as_ref().map(|patroni| patroni.output());
            log.is_some_and(|log| log.contains(needle))
        });
    }

    /// Runs SQL on the primary, and returns the rows, one a line.
    #[track_caller]
    pub fn query(&self, sql: &str) -> String {
        let mut psql = self.host.psql();
        psql.args(["--no-align", "--tuples-only", "--command", sql]);
        let output = self.host.sandbox.run(psql.arg(&self.address));
        output.expect_success().stdout
    }

    fn member(&self, pod: &str) -> MutexGuard<'_, Member> {
        self.members[pod].lock()
    }

    fn serving_as(&self, label: &str, role: &str) -> Vec<String> {
        let path = format!("/api/v1/namespaces/db/pods?labelSelector=spilo-role={label}");
        let pods = self.api.list(&path);
        let serving = pods.iter().filter(|pod| {
            let status = status_of(pod);
            status["state"] == "running" && status["role"] == role && !is_terminating(pod)
        });
        serving.map(id_of).collect()
    }
}

impl Drop for RunningPostgres {
    fn drop(&mut self) {
        if thread::panicking() {
            for (pod, member) in &self.members {
                if let Some(patroni) = &member.lock().patroni {
                    eprintln!("--- {pod} ---\n{}", patroni.tail());
                }
            }
        }
        self.host.sandbox.close();
    }
}

/// A pod's `status` annotation, or null.
pub fn status_of(pod: &Value) -> Value {
    serde_json::from_str(text(&pod["metadata"]["annotations"]["status"])).unwrap_or_default()
}
