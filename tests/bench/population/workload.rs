//! One workload of a team: its owners, its Service, its budget and its pods.

use serde_json::{Value, json};

use super::object::{Object, SERIAL, digest, merged, owned_by};
use super::{Draft, Part, pod, storage};

pub fn team_namespace() -> String {
    format!("team-{SERIAL}")
}

/// What sets a pod apart from its template.
#[derive(Clone)]
pub struct Member {
    pub part: Part,
    pub is_ready: bool,
    pub labels: Value,
    pub annotations: Value,
}

impl Member {
    pub fn new(part: Part) -> Member {
        Member {
            part,
            is_ready: true,
            labels: json!({}),
            annotations: json!({"prometheus.io/scrape": "true", "prometheus.io/port": "9102"}),
        }
    }
}

pub struct Workload {
    pub name: String,
    /// Both the selector and the template's labels.
    pub labels: Value,
    pub spec: Value,
}

impl Workload {
    /// Name, labels and requests differ from team to team, so a cache cannot share them.
    pub fn new(stem: &str) -> Workload {
        let name = format!("{stem}-{SERIAL}");
        let leading_digits = 1 + stem.bytes().map(usize::from).sum::<usize>() % 90;
        Workload {
            labels: json!({
                "app.kubernetes.io/name": stem,
                "app.kubernetes.io/instance": name,
                "app.kubernetes.io/managed-by": "Helm",
                "team": team_namespace(),
            }),
            spec: pod::spec(&name, &format!("{leading_digits}{SERIAL}Ki")),
            name,
        }
    }

    pub fn labelled(mut self, labels: Value) -> Workload {
        self.labels = merged(&self.labels, labels);
        self
    }

    /// A Deployment, its present ReplicaSet, an emptied earlier one, its Service and its pods.
    pub fn deployment(&self, members: &[Member]) -> Vec<Draft> {
        let mut deployment = self.controller("Deployment", &self.name, &self.labels, members);
        deployment["spec"]["strategy"] = json!({
            "type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"},
        });
        let revision = |number: u8, members: &[Member]| {
            let hash = format!("{}{SERIAL}", digest(&format!("{}{number}", self.name), 6));
            let name = format!("{}-{hash}", self.name);
            let labels = merged(&self.labels, json!({"pod-template-hash": hash}));
            let mut set = self.controller("ReplicaSet", &name, &labels, members);
            set["metadata"]["ownerReferences"] = owned_by("apps/v1", "Deployment", &self.name);
            (set, name, labels)
        };
        let (earlier, ..) = revision(1, &[]);
        let (present, set, labels) = revision(2, members);
        let owner = owned_by("apps/v1", "ReplicaSet", &set);
        let pods = members.iter().enumerate().map(|(index, member)| {
            let name = format!("{set}-{}", digest(&format!("{set}{index}"), 5));
            self.pod(index, &name, &labels, &owner, member, None)
        });
        let owners = without_pod([deployment, earlier, present]);
        [owners, self.service(members)].into_iter().chain(pods).collect()
    }

    pub fn stateful_set(&self, members: &[Member]) -> Vec<Draft> {
        let mut set = self.controller("StatefulSet", &self.name, &self.labels, members);
        set["spec"]["serviceName"] = json!(self.name);
        set["spec"]["volumeClaimTemplates"] = json!([{
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "100Gi"}}},
        }]);
        let identity = |index: usize, name: &str| {
            json!({
                "statefulset.kubernetes.io/pod-name": name,
                "apps.kubernetes.io/pod-index": index.to_string(),
                "controller-revision-hash": format!("{}-{}", self.name, digest(&self.name, 10)),
            })
        };
        self.with_claims(set, members, identity)
    }

    /// `owner` and its numbered pods, each with a claim and with the labels that `identity` gives.
    pub fn with_claims(
        &self,
        owner: Value,
        members: &[Member],
        identity: impl Fn(usize, &str) -> Value,
    ) -> Vec<Draft> {
        let [version, kind] = ["apiVersion", "kind"].map(|key| crate::harness::text(&owner[key]));
        let reference = owned_by(version, kind, &self.name);
        let pods = members.iter().enumerate().map(|(index, member)| {
            let name = format!("{}-{index}", self.name);
            let labels = merged(&self.labels, identity(index, &name));
            let claim = format!("data-{name}");
            self.pod(index, &name, &labels, &reference, member, Some(&claim))
        });
        [without_pod([owner]), self.service(members)].into_iter().chain(pods).collect()
    }

    /// With no members, it has finished and its pod has been removed.
    pub fn job(&self, members: &[Member]) -> Vec<Draft> {
        let mut job = self.controller("Job", &self.name, &self.labels, members);
        let (selector, mut template) =
            (job["spec"]["selector"].take(), job["spec"]["template"].take());
        template["spec"]["restartPolicy"] = json!("Never");
        job["apiVersion"] = json!("batch/v1");
        job["spec"] = json!({"backoffLimit": 6, "selector": selector, "template": template});
        job["status"] = match members.len() {
            0 => json!({"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}),
            active => json!({"active": active}),
        };
        let owner = owned_by("batch/v1", "Job", &self.name);
        let pods = members.iter().enumerate().map(|(index, member)| {
            let name = format!("{}-{}", self.name, digest(&format!("{}{index}", self.name), 5));
            self.pod(index, &name, &self.labels, &owner, member, None)
        });
        [without_pod([job])].into_iter().chain(pods).collect()
    }

    /// With its Endpoints. It is headless, or the real API server would go and record its address.
    fn service(&self, members: &[Member]) -> Draft {
        let address =
            json!({"ip": "198.51.100.23", "targetRef": {"kind": "Pod", "name": self.name}});
        let endpoints = json!({
            "apiVersion": "v1",
            "kind": "Endpoints",
            "metadata": metadata(&self.name, &self.labels),
            "subsets": [{"addresses": vec![address; members.len()], "ports": [{"port": 8080}]}],
        });
        let service = json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata(&self.name, &self.labels),
            "spec": {
                "type": "ClusterIP", "clusterIP": "None", "clusterIPs": ["None"],
                "selector": self.labels,
                "ports": [{"name": "http", "port": 443, "targetPort": "http", "protocol": "TCP"}],
            },
            "status": {"loadBalancer": {}},
        });
        without_pod([service, endpoints])
    }

    /// A budget over the `healthy` pods that also have `labels`, of which `needed` must stay.
    pub fn budget(&self, suffix: &str, labels: Value, healthy: usize, needed: usize) -> Draft {
        without_pod([json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata(&format!("{}{suffix}", self.name), &self.labels),
            "spec": {"minAvailable": needed, "selector": {"matchLabels": merged(&self.labels, labels)}},
            "status": {
                "observedGeneration": 1, "expectedPods": healthy, "currentHealthy": healthy,
                "desiredHealthy": needed, "disruptionsAllowed": healthy - needed,
            },
        })])
    }

    fn controller(&self, kind: &str, name: &str, labels: &Value, members: &[Member]) -> Value {
        let (replicas, ready) = (members.len(), members.iter().filter(|it| it.is_ready).count());
        json!({
            "apiVersion": "apps/v1",
            "kind": kind,
            "metadata": metadata(name, labels),
            "spec": {
                "replicas": replicas,
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": self.spec},
            },
            "status": {
                "observedGeneration": 1, "replicas": replicas,
                "readyReplicas": ready, "availableReplicas": ready,
            },
        })
    }

    fn pod(
        &self,
        index: usize,
        name: &str,
        labels: &Value,
        owner: &Value,
        member: &Member,
        claim: Option<&str>,
    ) -> Draft {
        let mut metadata = metadata(name, &merged(labels, member.labels.clone()));
        metadata["annotations"] = member.annotations.clone();
        metadata["ownerReferences"] = owner.clone();
        let mut spec = self.spec.clone();
        let mut objects = Vec::new();
        if let Some(claim) = claim {
            let volume = json!({"name": "data", "persistentVolumeClaim": {"claimName": claim}});
            pod::push(&mut spec["volumes"], volume);
            objects.extend(storage::attached_claim(&team_namespace(), claim));
        }
        objects.insert(0, Object::new(pod::running(metadata, spec, member.is_ready)));
        Draft { objects, part: Some(member.part), is_first_replica: index == 0 }
    }
}

pub fn metadata(name: &str, labels: &Value) -> Value {
    json!({"namespace": team_namespace(), "name": name, "labels": labels})
}

pub fn without_pod(objects: impl IntoIterator<Item = Value>) -> Draft {
    Draft {
        objects: objects.into_iter().map(Object::new).collect(),
        part: None,
        is_first_replica: false,
    }
}
