//! The groups that are drained, and a stand-in for their controllers and kubelets that is much
//! quicker than the real ones, so that members come and go while evictions are in flight.

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::harness::fixtures::{deployment, pod};
use crate::harness::{Api, Cluster, is_terminating, pod_path, text};

pub const POOL: [&str; 5] = ["node-0", "node-1", "node-2", "node-3", "node-4"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workload {
    Patroni,
    /// The last member is tagged `nofailover`.
    PatroniWithBystander,
    RookMons,
    /// Guarded by the profile of `policy`.
    CustomQuorum,
    Protected,
    /// A ReplicaSet that nobody asked to guard.
    Ordinary,
    /// The same for a StatefulSet, which needs its majority.
    OrdinaryStateful,
    /// With Sentinel, and its data in an emptyDir.
    Redis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    Primary,
    Quorum,
    Replacement,
    Availability,
}

/// Each group has a namespace of its own, and member `n` runs on node `n`.
pub const GROUPS: [(&str, Workload, usize); 16] = [
    ("pg-a", Workload::Patroni, 2),
    ("pg-b", Workload::Patroni, 2),
    ("pg-c", Workload::Patroni, 3),
    ("pg-d", Workload::PatroniWithBystander, 3),
    ("ceph-a", Workload::RookMons, 3),
    ("ceph-b", Workload::RookMons, 5),
    ("raft-a", Workload::CustomQuorum, 3),
    ("raft-b", Workload::CustomQuorum, 4),
    ("web-a", Workload::Protected, 2),
    ("web-b", Workload::Protected, 2),
    ("web-c", Workload::Protected, 3),
    ("web-d", Workload::Protected, 4),
    ("shop-a", Workload::Ordinary, 2),
    ("shop-b", Workload::Ordinary, 3),
    ("queue-a", Workload::OrdinaryStateful, 3),
    ("queue-b", Workload::OrdinaryStateful, 5),
];

impl Workload {
    pub fn rule(self) -> Rule {
        match self {
            Workload::Patroni | Workload::PatroniWithBystander => Rule::Primary,
            Workload::RookMons | Workload::CustomQuorum | Workload::Redis => Rule::Quorum,
            Workload::Protected => Rule::Replacement,
            Workload::Ordinary | Workload::OrdinaryStateful => Rule::Availability,
        }
    }

    /// How many of `size` members must serve.
    pub fn needed(self, size: usize) -> usize {
        let needs_majority = self.rule() == Rule::Quorum || self == Workload::OrdinaryStateful;
        if needs_majority { size / 2 + 1 } else { 1 }
    }

    fn labels(self) -> Value {
        match self {
            Workload::Patroni | Workload::PatroniWithBystander => {
                json!({"application": "spilo", "cluster-name": "pg"})
            }
            Workload::RookMons => json!({"app": "rook-ceph-mon"}),
            Workload::CustomQuorum => json!({"app": "raft"}),
            Workload::Protected => json!({"app": "web", "drainguard.dev/protect": "true"}),
            Workload::Ordinary | Workload::OrdinaryStateful => json!({"app": "plain"}),
            Workload::Redis => {
                json!({"app.kubernetes.io/name": "redis", "app.kubernetes.io/component": "node"})
            }
        }
    }
}

pub fn policy() -> Value {
    let selector = json!({"matchLabels": Workload::CustomQuorum.labels()});
    json!({
        "apiVersion": "drainguard.dev/v1alpha1",
        "kind": "DrainPolicy",
        "metadata": {"name": "default"},
        "spec": {"profiles": [{"name": "raft", "rule": "quorum", "selector": selector}]},
    })
}

pub struct Group {
    pub namespace: &'static str,
    pub workload: Workload,
    pub size: usize,
    api: Api,
    owner: Value,
    /// The member that holds the leader lock, in a Patroni group.
    leader: Mutex<usize>,
}

impl Group {
    pub fn create(
        cluster: &Cluster,
        (namespace, workload, size): (&'static str, Workload, usize),
    ) -> Group {
        // No controller runs. The object is there to tell the intended size.
        let mut set = deployment(&format!("{namespace}/member"), size as u32, &workload.labels());
        let kind = if workload == Workload::Ordinary { "ReplicaSet" } else { "StatefulSet" };
        set["kind"] = json!(kind);
        let uid = cluster.create(&set)["metadata"]["uid"].take();
        if workload == Workload::RookMons {
            let mons: Vec<String> =
                (0..size).map(|member| format!("m{member}=127.0.1.{member}:6789")).collect();
            cluster.create(&json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"namespace": namespace, "name": "rook-ceph-mon-endpoints"},
                "data": {"data": mons.join(",")},
            }));
        }
        Group {
            namespace,
            workload,
            size,
            api: cluster.api.clone(),
            owner: json!({
                "apiVersion": "apps/v1", "kind": kind, "name": "member", "uid": uid,
                "controller": true,
            }),
            leader: Mutex::new(0),
        }
    }

    pub fn pod_id(&self, member: usize) -> String {
        format!("{}/member-{member}", self.namespace)
    }

    /// Creates a member's pod, not yet Ready, and returns its UID.
    pub fn add(&self, member: usize) -> String {
        let mut pod = pod(&self.pod_id(member), POOL[member], &self.workload.labels());
        pod["metadata"]["ownerReferences"] = json!([self.owner]);
        if self.workload == Workload::RookMons {
            pod["metadata"]["labels"]["mon"] = json!(format!("m{member}"));
        }
        if self.workload == Workload::Redis {
            pod["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
        }
        if self.workload.rule() == Rule::Primary {
            self.give_role(&mut pod, member, *self.leader.lock() == member);
        }
        text(&self.api.create(&pod)["metadata"]["uid"]).to_owned()
    }

    /// Does nothing if that pod has been replaced meanwhile.
    pub fn make_ready(&self, member: usize, uid: &str) {
        self.report(member, uid, "True");
    }

    /// It runs, and has not been Ready for far longer than the patience.
    pub fn make_overdue(&self, member: usize, uid: &str) {
        self.report(member, uid, "False");
    }

    fn report(&self, member: usize, uid: &str, status: &str) {
        // A mon counts only once it has been Ready for a minute.
        let since = format!("{:.0}", Timestamp::now() - SignedDuration::from_hours(1));
        let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": since});
        let patch = json!({"metadata": {"uid": uid}, "status": {"phase": "Running", "conditions": [ready]}});
        let path = format!("{}/status", pod_path(&self.pod_id(member)));
        let reply = self.api.send("PATCH", &path, &patch);
        assert!(matches!(reply.code, 200 | 404 | 409 | 422), "{reply:?}");
    }

    /// Ends an evicted pod, and passes on its role.
    pub fn remove(&self, member: usize) {
        if self.workload.rule() == Rule::Primary {
            let mut leader = self.leader.lock();
            if *leader == member {
                let mut heirs =
                    (0..self.size).filter(|heir| *heir != member && !self.is_bystander(*heir));
                *leader = heirs.find(|heir| self.promote(*heir)).unwrap_or(member);
            }
        }
        let at_once = json!({"gracePeriodSeconds": 0});
        self.api.send("DELETE", &pod_path(&self.pod_id(member)), &at_once).expect_success();
    }

    fn promote(&self, member: usize) -> bool {
        let path = pod_path(&self.pod_id(member));
        let running = |pod: &Value| pod["status"]["phase"] == "Running" && !is_terminating(pod);
        self.api.find(&path).filter(running).is_some_and(|pod| {
            let mut patch =
                json!({"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}});
            self.give_role(&mut patch, member, true);
            self.api.send("PATCH", &path, &patch).is_success()
        })
    }

    fn is_bystander(&self, member: usize) -> bool {
        self.workload == Workload::PatroniWithBystander && member == self.size - 1
    }

    fn give_role(&self, pod: &mut Value, member: usize, leads: bool) {
        let status = json!({
            "api_url": "http://127.0.0.1:8008/patroni",
            "state": "running",
            "role": if leads { "primary" } else { "replica" },
            "tags": {"nofailover": self.is_bystander(member)},
        });
        pod["metadata"]["labels"]["spilo-role"] = json!(if leads { "master" } else { "replica" });
        pod["metadata"]["annotations"]["status"] = json!(status.to_string());
    }
}
