//! A scenario's objects as a user would apply them, without any status.

use serde_json::{Value, json};

use super::{App, Budget, Constraint, Node, Scenario, Shape};

const HOSTNAME: &str = "kubernetes.io/hostname";

impl Scenario {
    pub fn node_manifest(&self, node: &Node) -> Value {
        let labels = json!({
            HOSTNAME: node.name, "scenario": self.name, "special": node.is_special.to_string(),
        });
        let resources = json!({"cpu": node.cpus.to_string(), "memory": "8Gi", "pods": "110"});
        json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": node.name, "labels": labels},
            "spec": {"unschedulable": node.is_cordoned},
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        })
    }

    /// The workload, or the pod itself if it has none.
    pub fn workload_manifest(&self, app: &App) -> Value {
        let mut template =
            json!({"metadata": {"labels": app.labels()}, "spec": self.pod_spec(app)});
        let mut spec = json!({
            "replicas": app.replicas.len(),
            "selector": {"matchLabels": app.labels()},
            "template": template,
        });
        match app.shape {
            Shape::Deployment | Shape::ClusterDns => app.manifest("apps/v1", "Deployment", spec),
            Shape::StatefulSet => {
                spec["podManagementPolicy"] = json!("Parallel");
                if app.constraint == Constraint::LocalVolumes {
                    let size = json!({"requests": {"storage": "1Gi"}});
                    spec["volumeClaimTemplates"] = json!([{
                        "metadata": {"name": "data"},
                        "spec": {"accessModes": ["ReadWriteOnce"], "resources": size},
                    }]);
                }
                app.manifest("apps/v1", "StatefulSet", spec)
            }
            Shape::Job { is_retried } => {
                template["spec"]["restartPolicy"] = json!("Never");
                let retries = if is_retried { 6 } else { 0 };
                app.manifest(
                    "batch/v1",
                    "Job",
                    json!({"backoffLimit": retries, "template": template}),
                )
            }
            Shape::BarePod => app.manifest("v1", "Pod", template["spec"].take()),
        }
    }

    pub fn pod_spec(&self, app: &App) -> Value {
        let requests = json!({"requests": {"cpu": app.cpus.to_string()}});
        let mut spec = json!({
            "containers": [{"name": "main", "image": "stand-in", "resources": requests}],
            "nodeSelector": {"scenario": self.name},
        });
        match app.constraint {
            Constraint::None | Constraint::LocalVolumes => {}
            Constraint::SpecialNodes => spec["nodeSelector"]["special"] = json!("true"),
            Constraint::ToleratesCordon => spec["tolerations"] = json!([{"operator": "Exists"}]),
            Constraint::OnePerNode => {
                let own = json!({"matchLabels": app.labels()});
                spec["affinity"]["podAntiAffinity"] = json!({
                    "requiredDuringSchedulingIgnoredDuringExecution":
                        [{"topologyKey": HOSTNAME, "labelSelector": own}],
                });
            }
        }
        spec
    }
}

impl App {
    pub fn namespace(&self) -> &'static str {
        if self.shape == Shape::ClusterDns { "kube-system" } else { "apps" }
    }

    pub fn labels(&self) -> Value {
        match self.shape {
            Shape::ClusterDns => json!({"app": self.name, "k8s-app": "kube-dns"}),
            _ => json!({"app": self.name}),
        }
    }

    /// The name of a replica's claim, if it has one.
    pub fn claim(&self, ordinal: usize) -> Option<String> {
        let has_claims = self.constraint == Constraint::LocalVolumes;
        has_claims.then(|| format!("data-{}-{ordinal}", self.name))
    }

    pub fn budget_manifests(&self) -> Vec<Value> {
        let manifest = |(index, budget): (usize, &Budget)| {
            let mut spec = match budget {
                Budget::MaxUnavailable(pods) => json!({"maxUnavailable": pods}),
                Budget::MinAvailable(pods) => json!({"minAvailable": pods}),
            };
            spec["selector"] = json!({"matchLabels": self.labels()});
            let mut manifest = self.manifest("policy/v1", "PodDisruptionBudget", spec);
            manifest["metadata"]["name"] = json!(format!("{}-{index}", self.name));
            manifest
        };
        self.budgets.iter().enumerate().map(manifest).collect()
    }

    fn manifest(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        let metadata =
            json!({"namespace": self.namespace(), "name": self.name, "labels": self.labels()});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    }
}
