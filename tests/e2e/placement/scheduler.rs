//! Asks the real kube-scheduler which nodes could take a pod.
//!
//! An extender turns down every node that passed the scheduler's own filters, and names it as the
//! reason. So no pod is ever bound, and its `PodScheduled` condition lists all the nodes that fit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver};

use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;
use tokio::runtime::{self, Runtime};

use super::cases::{Case, Fate, NAMESPACES, bound_volume};
use crate::harness::fixtures::{node, pod, pod_spec};
use crate::harness::tools::KUBERNETES_SERVER;
use crate::harness::{
    Change, Cluster, ClusterOptions, DEADLINE, Port, Process, Watch, id_of, path_of, text,
    wait_until,
};

const FITS: &str = "fits=";
/// The name of a node, and a label. The node has no other label, so it is in no topology domain.
const WITNESS: &str = "witness";

pub struct Answer {
    /// The pod as the API server defaulted it.
    pub stored: Value,
    pub nodes: BTreeSet<String>,
    pub message: String,
}

pub struct Scheduler {
    /// The UID and the message of each pod that the scheduler has tried.
    tried: Receiver<(String, String)>,
    _watch: Watch,
    _process: Process,
    _extender: (Runtime, Port),
    cluster: Cluster,
}

impl Scheduler {
    pub fn start() -> Scheduler {
        let cluster = Cluster::start_with(ClusterOptions {
            kubelet: false,
            // This plugin refuses an overhead that comes from no RuntimeClass.
            api_server_flags: vec!["--disable-admission-plugins=RuntimeClass".to_owned()],
            ..ClusterOptions::api_server_only().heavy()
        });
        let extender = start_extender();
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": false},
            "clientConnection": {"kubeconfig": cluster.kubectl.kubeconfig(), "qps": 5000, "burst": 5000},
            "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
            "extenders": [{
                "urlPrefix": format!("http://{}", extender.1),
                "filterVerb": "filter",
                "nodeCacheCapable": true,
                "httpTimeout": "60s",
            }],
        });
        let config = cluster.sandbox.write("scheduler.json", config.to_string());
        let mut command = cluster.kubectl.command(KUBERNETES_SERVER.program("kube-scheduler"));
        command.args(["--secure-port=0", "--config"]).arg(config);
        for (name, team) in NAMESPACES {
            let metadata = json!({"name": name, "labels": {"team": team}});
            cluster.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        }

        let (sender, tried) = mpsc::channel();
        let unbound = "/api/v1/pods?fieldSelector=spec.nodeName=";
        let watch = cluster.api.watch(unbound, move |change, pod| {
            let condition = &pod["status"]["conditions"][0];
            if change == Change::Applied && condition["type"] == "PodScheduled" {
                let _ = sender.send((uid(pod), text(&condition["message"]).to_owned()));
            }
        });
        Scheduler {
            tried,
            _watch: watch,
            _process: cluster.sandbox.spawn(&mut command),
            _extender: extender,
            cluster,
        }
    }

    /// Replaces the cluster with this one, and returns its objects as the API server holds them.
    pub fn load(&self, case: &Case) -> Vec<Value> {
        let api = &self.cluster.api;
        let mut objects = Vec::new();
        for (namespace, _) in NAMESPACES {
            let path = format!("/api/v1/namespaces/{namespace}");
            let at_once = json!({"gracePeriodSeconds": 0});
            api.send("DELETE", &format!("{path}/pods"), &at_once).expect_success();
            objects.push(api.get(&path));
        }
        api.delete("/api/v1/nodes");

        objects.extend(case.nodes.iter().chain(&case.storage).map(|object| api.create(object)));
        for (resident, fate) in &case.residents {
            let (created, path) = (api.create(resident), path_of(resident));
            objects.push(match fate {
                Fate::Stays => created,
                Fate::Terminating => api.send("DELETE", &path, &Value::Null).expect_success(),
                Fate::Finished => {
                    api.patch(&format!("{path}/status"), &json!({"status": {"phase": "Succeeded"}}))
                }
            });
        }
        self.catch_up(case.seed);
        for object in &mut objects {
            object["metadata"]["managedFields"] = json!([]);
        }
        objects
    }

    /// The scheduler learns of each kind in order. So it has seen the whole case once it can place
    /// a pod that needs a node, a pod, a volume and a claim that were all made afterwards.
    fn catch_up(&self, seed: u64) {
        let (api, namespace) = (&self.cluster.api, NAMESPACES[0].0);
        let name = format!("{WITNESS}-{seed}");
        let labels = json!({WITNESS: name});
        let mut witness = node(WITNESS);
        witness["metadata"]["labels"] = labels.clone();
        api.create(&witness);
        api.create(&pod(&format!("{namespace}/{name}"), WITNESS, &labels));
        for object in bound_volume(&name) {
            api.create(&object);
        }

        let term = json!({"topologyKey": WITNESS, "labelSelector": {"matchLabels": labels}});
        let mut spec = pod_spec();
        spec["nodeSelector"] = labels;
        spec["affinity"] =
            json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
        spec["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        let metadata = json!({"namespace": namespace, "generateName": "sentinel-"});
        let sentinel =
            [json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})];
        wait_until("the scheduler to catch up", || self.ask(&sentinel)[0].message.contains(FITS));
    }

    pub fn ask(&self, pods: &[Value]) -> Vec<Answer> {
        let stored: Vec<Value> = pods.iter().map(|pod| self.cluster.api.create(pod)).collect();
        let mut messages = BTreeMap::new();
        let answer = |stored: Value| {
            while !messages.contains_key(&uid(&stored)) {
                let tried = self.tried.recv_timeout(DEADLINE);
                messages.extend([
                    tried.unwrap_or_else(|_| panic!("{} was never tried", id_of(&stored)))
                ]);
            }
            let message: String = messages.remove(&uid(&stored)).expect("a message");
            let named = message.split(FITS).skip(1).filter_map(|rest| rest.split(';').next());
            let nodes = named.filter(|node| *node != WITNESS).map(str::to_owned).collect();
            Answer { stored, nodes, message }
        };
        stored.into_iter().map(answer).collect()
    }
}

fn uid(pod: &Value) -> String {
    text(&pod["metadata"]["uid"]).to_owned()
}

fn start_extender() -> (Runtime, Port) {
    let filter = async |Json(arguments): Json<Value>| {
        let nodes = arguments["NodeNames"].as_array().into_iter().flatten().map(text);
        let reasons = nodes.map(|node| (node.to_owned(), json!(format!("{FITS}{node};"))));
        Json(json!({"NodeNames": [], "FailedAndUnresolvableNodes": Map::from_iter(reasons)}))
    };
    let mut builder = runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).enable_all().build().expect("a runtime");
    let port = Port::reserve();
    let listener = runtime.block_on(TcpListener::bind(port.address())).expect("listen on loopback");
    runtime
        .spawn(axum::serve(listener, Router::new().route("/filter", post(filter))).into_future());
    (runtime, port)
}
