//! One member: a Patroni process, the Postgres that it runs, and data that outlives its pods.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::host::Host;
use crate::harness::{Port, Process, Signal};

pub(super) struct Member {
    pub patroni: Option<Process>,
    pub postgres: Port,
    config: Value,
    host: Arc<Host>,
    name: String,
    _api: Port,
}

impl Member {
    /// `shared` is the part of the configuration that all members have in common.
    pub fn new(host: &Arc<Host>, name: &str, shared: &Value) -> Member {
        let (postgres, api) = (Port::reserve(), Port::reserve());
        let login = |user: &str| json!({"username": user, "password": host.password()});
        let mut config = shared.clone();
        config["name"] = json!(name);
        config["watchdog"] = json!({"mode": "off"});
        config["restapi"] = json!({
            "listen": api.to_string(),
            "connect_address": api.to_string(),
            "authentication": login("patroni"),
        });
        config["postgresql"] = json!({
            "listen": postgres.to_string(),
            "connect_address": postgres.to_string(),
            "data_dir": host.home.join(name),
            "pgpass": host.home.join(format!("{name}.pgpass")),
            "authentication": {"superuser": login("postgres"), "replication": login("standby")},
            "pg_hba": [
                "host all all 127.0.0.1/32 scram-sha-256",
                "host replication all 127.0.0.1/32 scram-sha-256",
            ],
            "basebackup": ["no-sync", {"checkpoint": "fast"}],
            "parameters": {
                "unix_socket_directories": "",
                "dynamic_shared_memory_type": "mmap",
                "shared_buffers": "16MB",
                // No machine loses power here.
                "fsync": "off",
            },
        });
        Member {
            config,
            patroni: None,
            postgres,
            host: host.clone(),
            name: name.to_owned(),
            _api: api,
        }
    }

    pub fn start(&mut self) {
        let mut command = self.host.python();
        command.args(["-m", "patroni"]).arg(self.write_config());
        command.env("KUBECONFIG", self.host.home.join("kubeconfig"));
        self.patroni = Some(self.host.sandbox.spawn(&mut command));
    }

    pub fn retag(&mut self, tags: &Value) {
        self.config["tags"] = tags.clone();
        self.write_config();
        let patroni = self.patroni.as_mut().expect("a running member");
        patroni.signal(Signal::Hangup);
    }

    pub fn stop(&mut self) {
        if let Some(patroni) = &mut self.patroni {
            patroni.signal(Signal::Terminate);
            patroni.wait();
        }
    }

    /// Ends Patroni and Postgres with no word to the cluster.
    pub fn crash(&mut self) {
        self.patroni = None;
        let mut command = self.host.pg_ctl();
        command.args(["stop", "--mode=immediate", "--pgdata", &self.name]);
        self.host.sandbox.run(&mut command).expect_success();
    }

    fn write_config(&self) -> PathBuf {
        let file = format!("{}.yaml", self.name);
        self.host.write(&file, self.config.to_string())
    }
}
