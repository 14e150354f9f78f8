//! The real API server, filled with the population, with drainguard's calls in its audit log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::calls::Call;
use crate::harness::{
    Cluster, ClusterOptions, Drainguard, DrainguardOptions, Kubectl, pod_path, text, tls,
    wait_until,
};
use crate::population::{Object, Population, Size};

/// The API server does not call drainguard for an Eviction with this label.
pub const BYPASS_LABEL: &str = "example.com/bypass";

const AUDIT_LOG: &str = "audit.log";
/// Within etcd's limits of 128 operations and 1.5 MiB a transaction.
const OBJECTS_PER_TRANSACTION: usize = 64;

pub struct Real {
    /// Has drainguard's ServiceAccount.
    pub kubectl: Kubectl,
    pub guard: Drainguard,
    pub cluster: Cluster,
    audit_log_read: AtomicU64,
}

impl Real {
    pub fn start(size: Size) -> (Real, Population) {
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["ResponseStarted", "ResponseComplete"],
            "rules": [{"level": "Metadata", "users": ["system:serviceaccount:drainguard:drainguard"]}],
        });
        let cluster = Cluster::start_with(ClusterOptions {
            kubelet: false,
            api_server_flags: vec![
                "--audit-policy-file=audit-policy.json".to_owned(),
                format!("--audit-log-path={AUDIT_LOG}"),
                "--audit-log-maxsize=10000".to_owned(),
            ],
            files: vec![("audit-policy.json".to_owned(), policy.to_string())],
            ..ClusterOptions::api_server_only()
        });
        let guard = Drainguard::install(&cluster, DrainguardOptions::default());
        cluster.add_crd("postgresql.cnpg.io", "Cluster");
        let population = populate(&cluster, size);
        let real = Real {
            kubectl: cluster.kubectl_with(&cluster.token(Drainguard::ACCOUNT, None)),
            guard,
            cluster,
            audit_log_read: AtomicU64::new(0),
        };
        (real, population)
    }

    /// Has the API server dial drainguard's own port, so that no proxy is in the measurement.
    pub fn register(&self, ca: &str, port: u16) {
        let bypass = json!({"key": BYPASS_LABEL, "operator": "DoesNotExist"});
        let patch = json!({"webhooks": [{
            "name": "eviction.drainguard.dev",
            "clientConfig": {"service": {"port": port}},
            "objectSelector": {"matchExpressions": [bypass]},
        }]});
        self.cluster.api.patch_strategically(Drainguard::REGISTRATION, &patch);
        self.guard.set_ca_bundle(ca);
    }

    /// The calls since this was last asked. The API server logs each before it serves it.
    pub fn take_calls(&self) -> Vec<Call> {
        let mut log = File::open(self.cluster.sandbox.folder().join(AUDIT_LOG)).expect(AUDIT_LOG);
        let start = self.audit_log_read.load(Ordering::Relaxed);
        let mut unread = String::new();
        log.seek(SeekFrom::Start(start)).expect(AUDIT_LOG);
        log.read_to_string(&mut unread).expect(AUDIT_LOG);
        let whole_lines = &unread[..unread.rfind('\n').map_or(0, |end| end + 1)];
        self.audit_log_read.fetch_add(whole_lines.len() as u64, Ordering::Relaxed);
        let call = |line| {
            let mut event: Value = serde_json::from_str(line).expect("an audit event");
            Call {
                verb: serde_json::from_value(event["verb"].take()).expect("a known verb"),
                group: text(&event["objectRef"]["apiGroup"]).to_owned(),
                resource: text(&event["objectRef"]["resource"]).to_owned(),
            }
        };
        whole_lines.lines().map(call).collect()
    }
}

/// Writes straight to etcd. The API would take minutes, and a second call for each status.
fn populate(cluster: &Cluster, size: Size) -> Population {
    let client = tls::client("", None);
    let url = format!("{}/v3/kv/txn", cluster.etcd_url());
    let commit = |puts: &mut Vec<Value>| {
        let transaction = json!({"success": std::mem::take(puts)});
        let mut reply = client.post(&url).send(transaction.to_string()).expect("reach etcd");
        let body = reply.body_mut().read_to_string().expect("etcd's reply");
        assert!(reply.status().is_success(), "etcd refused a write: {body}");
    };
    let (mut puts, mut last_pod) = (Vec::new(), String::new());
    let population = Population::generate(size.nodes(), |object| {
        let [key, value] = [&etcd_key(&object), &object.json].map(|it| BASE64_STANDARD.encode(it));
        puts.push(json!({"requestPut": {"key": key, "value": value}}));
        if puts.len() == OBJECTS_PER_TRANSACTION {
            commit(&mut puts);
        }
        if object.resource == "pods" {
            last_pod = object.key;
        }
    });
    commit(&mut puts);
    let cached = format!("{}?resourceVersion=0", pod_path(&last_pod));
    wait_until("the API server to cache every pod", || cluster.api.find(&cached).is_some());
    population
}

fn etcd_key(object: &Object) -> String {
    let folder = match object.resource.as_str() {
        "nodes" => "minions",
        "services" => "services/specs",
        "endpoints" => "services/endpoints",
        "clusters" => "postgresql.cnpg.io/clusters",
        resource => resource,
    };
    format!("/registry/{folder}/{}", object.key)
}
