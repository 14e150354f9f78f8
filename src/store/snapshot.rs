//! The cluster at one moment. A clone is cheap, so the engine tries out changes on its own copy.

use std::any::Any;
use std::sync::Arc;

use super::any::{AnyTable, Object};
use super::census::{Census, Subject};
use super::kind::DecodePod;
use super::nodes::Nodes;
use super::pods::Pods;
use super::{Fetch, Kind, KindSpec, Query, Row, Table, whole};
use crate::api::{Record, StoredPolicy};
use crate::model::{
    Attachment, Budget, Claim, Extension, Job, Key, Namespace, Node, Pod, Quota, Service, Volume,
    Workload,
};

/// Registers the kinds that the rules themselves read. Each gets a constant and a table.
macro_rules! core_kinds {
    ($($name:ident, $table:ident: $type:ty = $spec:expr;)*) => {
        impl Kind {
            $(pub const $name: Self = Self(&$spec);)*
            pub const CORE: &[Self] = &[$(Self::$name),*];
        }

        #[derive(Clone, Debug, Default)]
        pub struct Snapshot {
            $(pub $table: $type,)*
            /// The kinds that operators and profiles register.
            others: imbl::OrdMap<Kind, Arc<dyn AnyTable>>,
            census: Option<Census>,
        }

        impl Snapshot {
            fn any_table(&self, kind: Kind) -> Option<&dyn AnyTable> {
                $(if kind == Kind::$name { return Some(&self.$table); })*
                self.others.get(&kind).map(Arc::as_ref)
            }

            fn any_table_mut(&mut self, kind: Kind) -> Option<&mut dyn AnyTable> {
                $(if kind == Kind::$name { return Some(&mut self.$table); })*
                let table = self.others.get_mut(&kind)?;
                if Arc::get_mut(table).is_none() {
                    *table = table.copy();
                }
                Arc::get_mut(table)
            }
        }
    };
}

core_kinds! {
    NODE, nodes: Nodes = KindSpec::new("v1", "Node", "nodes", &whole::<Node>);
    NAMESPACE, namespaces: Table<Namespace> =
        KindSpec::new("v1", "Namespace", "namespaces", &whole::<Namespace>)
            .fetching(Fetch::Metadata);
    POD, pods: Pods = KindSpec::new("v1", "Pod", "pods", &DecodePod);
    DEPLOYMENT, deployments: Table<Workload> =
        KindSpec::new("apps/v1", "Deployment", "deployments", &whole::<Workload>);
    REPLICA_SET, replica_sets: Table<Workload> =
        KindSpec::new("apps/v1", "ReplicaSet", "replicasets", &replica_set_in_use);
    STATEFUL_SET, stateful_sets: Table<Workload> =
        KindSpec::new("apps/v1", "StatefulSet", "statefulsets", &whole::<Workload>);
    BUDGET, budgets: Table<Budget> =
        KindSpec::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", &whole::<Budget>);
    CLAIM, claims: Table<Claim> =
        KindSpec::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims", &whole::<Claim>);
    VOLUME, volumes: Table<Volume> =
        KindSpec::new("v1", "PersistentVolume", "persistentvolumes", &whole::<Volume>);
    ATTACHMENT, attachments: Table<Attachment> =
        KindSpec::new(STORAGE, "VolumeAttachment", "volumeattachments", &whole::<Attachment>);
    JOB, jobs: Table<Job> = KindSpec::new("batch/v1", "Job", "jobs", &Job::decode).optional();
    SERVICE, services: Table<Service> =
        KindSpec::new("v1", "Service", "services", &Service::decode).optional();
    QUOTA, quotas: Table<Quota> =
        KindSpec::new("v1", "ResourceQuota", "resourcequotas", &Quota::decode).optional();
    VALIDATING_WEBHOOKS, validating_webhooks: Table<Extension> =
        webhooks("ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
    MUTATING_WEBHOOKS, mutating_webhooks: Table<Extension> =
        webhooks("MutatingWebhookConfiguration", "mutatingwebhookconfigurations");
    API_SERVICE, api_services: Table<Extension> =
        KindSpec::new(AGGREGATOR, "APIService", "apiservices", &Extension::decode_api_service)
            .optional();
    RECORD, records: Table<Record> =
        KindSpec::new(OWN, "DrainRecord", "drainrecords", &whole::<Record>).custom().optional();
    POLICY, policies: Table<StoredPolicy> =
        KindSpec::new(OWN, "DrainPolicy", "drainpolicies", &whole::<StoredPolicy>).custom();
}

const STORAGE: &str = "storage.k8s.io/v1";
const AGGREGATOR: &str = "apiregistration.k8s.io/v1";
const OWN: &str = "drainguard.dev/v1alpha1";

const fn webhooks(kind: &'static str, plural: &'static str) -> KindSpec {
    KindSpec::new("admissionregistration.k8s.io/v1", kind, plural, &Extension::decode_webhooks)
        .optional()
}

/// Most ReplicaSets are old revisions, kept empty for a rollback.
fn replica_set_in_use(json: &str) -> serde_json::Result<Option<Workload>> {
    Ok(whole::<Workload>(json)?.filter(|set| set.replicas + set.current > 0))
}

impl Snapshot {
    pub fn insert(&mut self, Object { kind, row }: Object) {
        self.census = None;
        if self.any_table(kind).is_none() {
            self.others.insert(kind, row.empty_table());
        }
        if let Some(table) = self.any_table_mut(kind) {
            table.insert_any(row);
        }
    }

    pub fn remove(&mut self, kind: Kind, key: &Key) {
        self.census = None;
        if let Some(table) = self.any_table_mut(kind) {
            table.remove_any(key);
        }
    }

    /// Counts the nodes and these pods. The three methods below keep the counts up to date, here
    /// and in every later copy. Any other change to the nodes or the pods ends them.
    pub fn take_census(&mut self, subjects: Vec<(Subject, usize)>) {
        self.census = Some(Census::new(&self.nodes, &self.pods, subjects));
    }

    pub fn census(&self) -> Option<&Census> {
        self.census.as_ref()
    }

    pub fn put_node(&mut self, node: Node) {
        // The census goes by the nodes' labels.
        let has_same_labels = self.nodes.get(&node.key).is_some_and(|it| it.labels == node.labels);
        self.census.take_if(|_| !has_same_labels);
        if let Some(census) = &mut self.census {
            census.recount_node(&self.nodes, &self.pods, &node);
        }
        self.nodes.insert(node);
    }

    pub fn put_pod(&mut self, pod: Pod) {
        let key = pod.key.clone();
        self.change_pod(&key, |pods| pods.insert(pod));
    }

    pub fn remove_pod(&mut self, key: &Key) {
        self.change_pod(key, |pods| pods.remove(key));
    }

    fn change_pod(&mut self, key: &Key, change: impl FnOnce(&mut Pods)) {
        let Some(census) = &mut self.census else { return change(&mut self.pods) };
        let old = self.pods.get(key).cloned();
        change(&mut self.pods);
        census.recount_pod(&self.nodes, &self.pods, old.as_ref(), self.pods.get(key));
    }

    /// Drops a kind that is no longer watched.
    pub fn forget(&mut self, kind: Kind) {
        self.others.remove(&kind);
    }

    /// The keys that this list call should give, and that pass a test.
    pub fn keys(&self, query: &Query, keep: impl Fn(&Key) -> bool) -> Vec<Key> {
        self.any_table(query.kind).map(|table| table.keys(query, &keep)).unwrap_or_default()
    }

    /// The table of an operator's or a profile's kind. `None` until it has had an object.
    pub fn table<T: Row>(&self, kind: Kind) -> Option<&Table<T>> {
        (self.others.get(&kind)?.as_ref() as &dyn Any).downcast_ref()
    }
}
