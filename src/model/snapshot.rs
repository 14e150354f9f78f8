//! The cluster at one moment. A clone is cheap, so the engine tries out changes on its own copy.

use super::nodes::Nodes;
use super::table::{Row, Tag, sorted};
use super::{
    Attachment, Budget, CephCluster, Claim, CnpgCluster, Key, Kind, Labels, MonList, Name,
    Namespace, Node, Object, Outcome, Owner, OwnerKind, PatroniObject, Pod, Record, Resources,
    Selector, StoredPolicy, Table, Volume, Workload,
};

/// What the pods on a node request.
#[derive(Clone, Debug, PartialEq)]
struct Load {
    node: Key,
    requests: Resources,
}

impl Row for Load {
    fn key(&self) -> &Key {
        &self.node
    }
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// Private, as `loads` must change with it.
    pods: Table<Pod>,
    loads: Table<Load>,
    pub nodes: Nodes,
    pub namespaces: Table<Namespace>,
    pub deployments: Table<Workload>,
    pub replica_sets: Table<Workload>,
    pub stateful_sets: Table<Workload>,
    pub budgets: Table<Budget>,
    pub claims: Table<Claim>,
    pub volumes: Table<Volume>,
    pub attachments: Table<Attachment>,
    pub patroni_config_maps: Table<PatroniObject>,
    pub patroni_endpoints: Table<PatroniObject>,
    pub mon_lists: Table<MonList>,
    pub ceph_clusters: Table<CephCluster>,
    pub cnpg_clusters: Table<CnpgCluster>,
    pub records: Table<Record>,
    pub policies: Table<StoredPolicy>,
}

/// Ties each kind to its table. Pods are apart, as they also change `loads`.
macro_rules! tables {
    ($($kind:ident => $table:ident,)*) => {
        impl Snapshot {
            pub fn insert(&mut self, object: Object) {
                match object {
                    Object::Pod(pod) => self.insert_pod(pod),
                    $(Object::$kind(row) => self.$table.insert(row),)*
                }
            }

            pub fn remove(&mut self, kind: Kind, key: &Key) {
                match kind {
                    Kind::Pod => self.remove_pod(key),
                    $(Kind::$kind => self.$table.remove(key),)*
                }
            }

            /// The keys of a kind that pass a test, in one namespace or in all.
            pub fn keys(&self, kind: Kind, namespace: Option<&str>, keep: impl Fn(&Key) -> bool) -> Vec<Key> {
                match kind {
                    Kind::Pod => keys(&self.pods, namespace, keep),
                    $(Kind::$kind => keys(&self.$table, namespace, keep),)*
                }
            }
        }
    };
}

tables! {
    Node => nodes,
    Namespace => namespaces,
    Deployment => deployments,
    ReplicaSet => replica_sets,
    StatefulSet => stateful_sets,
    Budget => budgets,
    Claim => claims,
    Volume => volumes,
    Attachment => attachments,
    PatroniConfigMap => patroni_config_maps,
    PatroniEndpoints => patroni_endpoints,
    MonList => mon_lists,
    CephCluster => ceph_clusters,
    CnpgCluster => cnpg_clusters,
    Record => records,
    Policy => policies,
}

fn keys<T: Row + Clone>(
    table: &Table<T>,
    namespace: Option<&str>,
    keep: impl Fn(&Key) -> bool,
) -> Vec<Key> {
    let kept = |row: &T| keep(row.key()).then(|| row.key().clone());
    match namespace {
        Some(namespace) => table.in_namespace(namespace).into_iter().filter_map(kept).collect(),
        None => table.iter().filter_map(kept).collect(),
    }
}

fn change_load(loads: &mut Table<Load>, pod: Option<&Pod>, change: fn(&mut Resources, &Resources)) {
    let Some((pod, node)) = pod.and_then(|pod| Some((pod, Key::global(pod.occupies()?.clone()))))
    else {
        return;
    };
    let mut requests = loads.get(&node).map(|load| load.requests.clone()).unwrap_or_default();
    change(&mut requests, &pod.spec.requests);
    if requests.is_empty() { loads.remove(&node) } else { loads.insert(Load { node, requests }) }
}

impl Snapshot {
    pub fn insert_pod(&mut self, pod: Pod) {
        let same_load = |old: &Pod| old.occupies() == pod.occupies() && old.spec == pod.spec;
        if !self.pods.get(&pod.key).is_some_and(same_load) {
            change_load(&mut self.loads, self.pods.get(&pod.key), Resources::subtract);
            change_load(&mut self.loads, Some(&pod), Resources::add);
        }
        self.pods.insert(pod);
    }

    pub fn remove_pod(&mut self, key: &Key) {
        change_load(&mut self.loads, self.pods.get(key), Resources::subtract);
        self.pods.remove(key);
    }

    /// The keys that a list with this selector should give. Only kinds with labels heed it.
    pub fn keys_matching(&self, kind: Kind, namespace: &str, selector: &Selector) -> Vec<Key> {
        let patroni = match kind {
            Kind::Pod => {
                return self
                    .pods_matching(namespace, selector)
                    .into_iter()
                    .map(|pod| pod.key.clone())
                    .collect();
            }
            Kind::PatroniConfigMap => &self.patroni_config_maps,
            Kind::PatroniEndpoints => &self.patroni_endpoints,
            _ => return self.keys(kind, Some(namespace), |_| true),
        };
        patroni
            .select(namespace, selector, |object| &object.labels)
            .into_iter()
            .map(|object| object.key.clone())
            .collect()
    }

    pub fn pods(&self) -> &Table<Pod> {
        &self.pods
    }

    pub fn load(&self, node: &Name) -> Option<&Resources> {
        self.loads.find("", node).map(|load| &load.requests)
    }

    pub fn node(&self, name: &Name) -> Option<&Node> {
        self.nodes.find("", name)
    }

    pub fn node_of(&self, pod: &Pod) -> Option<&Node> {
        self.node(pod.node_name()?)
    }

    pub fn namespace_labels(&self, name: &Name) -> Option<&Labels> {
        self.namespaces.find("", name).map(|namespace| &namespace.labels)
    }

    pub fn pods_on(&self, node: &Name) -> Vec<&Pod> {
        sorted(self.pods.tagged(Tag::node(node)).filter(|pod| pod.node_name() == Some(node)))
    }

    pub fn pods_matching(&self, namespace: &str, selector: &Selector) -> Vec<&Pod> {
        sorted(self.pods.select(namespace, selector, |pod| &pod.labels))
    }

    /// At least the pods that use this host port on the node.
    pub fn pods_on_port<'a>(&'a self, node: &'a Name, port: u16) -> impl Iterator<Item = &'a Pod> {
        self.pods.tagged(Tag::host_port(node, port)).filter(move |pod| pod.occupies() == Some(node))
    }

    /// At least the pods whose anti-affinity matches a pod with these labels.
    pub fn pods_averse_to(&self, namespace: &str, labels: &Labels) -> Vec<&Pod> {
        self.pods.selecting(&[namespace, Tag::ANY_NAMESPACE], labels)
    }

    pub fn budgets_of(&self, pod: &Pod) -> Vec<&Budget> {
        let candidates = self.budgets.selecting(&[&pod.key.namespace], &pod.labels).into_iter();
        sorted(candidates.filter(|budget| {
            budget.key.namespace == pod.key.namespace
                && budget.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
        }))
    }

    pub fn attachments_on(&self, node: &Name) -> Vec<&Attachment> {
        sorted(
            self.attachments.tagged(Tag::node(node)).filter(|attachment| attachment.node == *node),
        )
    }

    pub fn claim(&self, namespace: &Name, claim: &Name) -> Option<&Claim> {
        self.claims.find(namespace, claim)
    }

    pub fn volume_of(&self, namespace: &Name, claim: &Name) -> Option<&Volume> {
        self.volumes.find("", self.claim(namespace, claim)?.volume.as_ref()?)
    }

    pub fn workload(&self, namespace: &Name, owner: &Owner) -> Option<&Workload> {
        let table = match owner.kind {
            OwnerKind::Deployment => &self.deployments,
            OwnerKind::ReplicaSet => &self.replica_sets,
            OwnerKind::StatefulSet => &self.stateful_sets,
            _ => return None,
        };
        table.find(namespace, &owner.name)
    }

    /// The pod's Deployment, or else its own controller.
    pub fn top_owner(&self, pod: &Pod) -> Option<Owner> {
        let owner = pod.owner.as_deref()?;
        if owner.kind != OwnerKind::ReplicaSet {
            return Some(owner.clone());
        }
        let above = match self.workload(&pod.key.namespace, owner) {
            Some(set) => set.owner.as_deref().cloned(),
            // The pod's event came first. Its group must not depend on that.
            None => pod.labels.get("pod-template-hash").and_then(|hash| {
                let name = owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?;
                Some(Owner { kind: OwnerKind::Deployment, name: name.into() })
            }),
        };
        above.or_else(|| Some(owner.clone()))
    }

    pub fn policy(&self) -> Option<&StoredPolicy> {
        self.policies.get(&Key::global(StoredPolicy::NAME))
    }

    pub fn records_about(&self, object: &Key) -> Vec<&Record> {
        sorted(
            self.records
                .tagged(Tag::about(&object.namespace, &object.name))
                .filter(|record| record.spec.object.key() == *object),
        )
    }

    pub fn blocked_records(&self) -> impl Iterator<Item = &Record> {
        self.records.tagged(Tag::BLOCKED).filter(|record| record.spec.outcome == Outcome::Blocked)
    }
}
