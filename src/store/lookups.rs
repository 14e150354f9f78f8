//! The questions that the rules ask of a snapshot.

use super::Snapshot;
use super::table::{Tag, sorted};
use crate::api::{Outcome, Record, StoredPolicy, WorkloadId};
use crate::model::{
    Attachment, Budget, Claim, HOSTNAME, Key, Labels, Name, Node, Owner, OwnerKind, Pod, Selector,
    Service, Shared, Volume, Workload,
};

impl Snapshot {
    pub fn node(&self, name: &Name) -> Option<&Node> {
        self.nodes.find("", name)
    }

    pub fn node_of(&self, pod: &Pod) -> Option<&Node> {
        self.node(pod.node_name()?)
    }

    pub fn rebooting_nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.tagged(Tag::REBOOTING).filter(|node| node.is_rebooting())
    }

    pub fn namespace_labels(&self, name: &Name) -> Option<&Labels> {
        self.namespaces.find("", name).map(|namespace| &namespace.labels)
    }

    pub fn pods_on(&self, node: &Name) -> Vec<&Pod> {
        sorted(self.pods.tagged(Tag::node(node)).filter(|pod| pod.node_name() == Some(node)))
    }

    pub fn pods_matching(&self, namespace: &str, selector: &Selector) -> Vec<&Pod> {
        sorted(self.pods.select(namespace, selector))
    }

    /// The kinds and names of the controllers of the pods under a top owner.
    fn controllers<'a>(
        &'a self,
        namespace: &'a Name,
        owner: &'a Owner,
    ) -> impl Iterator<Item = (OwnerKind, &'a Name)> {
        let sets = self.replica_sets.tagged(Tag::owner(namespace, owner.kind, &owner.name));
        let sets = sets.filter(move |set| {
            set.key.namespace == *namespace && set.owner.as_deref() == Some(owner)
        });
        let sets = sets.map(|set| (OwnerKind::ReplicaSet, &set.key.name));
        std::iter::once((owner.kind, &owner.name)).chain(sets)
    }

    /// The pods under a top owner, one at a time and in no set order.
    pub fn pods_under<'a>(
        &'a self,
        namespace: &'a Name,
        owner: &'a Owner,
    ) -> impl Iterator<Item = &'a Pod> {
        let of = |is_ready| self.replicas_under(namespace, owner, is_ready);
        of(true).chain(of(false))
    }

    /// Only those that are Ready and not on their way out, or only the others.
    pub fn replicas_under<'a>(
        &'a self,
        namespace: &'a Name,
        owner: &'a Owner,
        is_ready: bool,
    ) -> impl Iterator<Item = &'a Pod> {
        let tag = if is_ready { Tag::owner_of_ready } else { Tag::owner };
        let pods = self.tagged_under(namespace, owner, tag);
        pods.filter(move |pod| (pod.is_ready() && pod.is_active()) == is_ready)
    }

    /// Only those that have no node, are on their way out or have finished.
    pub fn pending_or_ending_under<'a>(
        &'a self,
        namespace: &'a Name,
        owner: &'a Owner,
    ) -> impl Iterator<Item = &'a Pod> {
        self.tagged_under(namespace, owner, Tag::owner_of_pending_or_ending)
            .filter(|pod| pod.is_pending_or_ending())
    }

    fn tagged_under<'a>(
        &'a self,
        namespace: &'a Name,
        owner: &'a Owner,
        tag: fn(&str, OwnerKind, &str) -> Tag,
    ) -> impl Iterator<Item = &'a Pod> {
        self.controllers(namespace, owner).flat_map(move |(kind, name)| {
            let is_own = move |own: &Shared<Owner>| {
                own.name == *name
                    && own.kind == kind
                    && (kind != OwnerKind::Other || own.kind_name == owner.kind_name)
            };
            self.pods.tagged(tag(namespace, kind, name)).filter(move |pod| {
                pod.key.namespace == *namespace && pod.owner.as_ref().is_some_and(is_own)
            })
        })
    }

    /// About how many of them there are, without a look at any.
    pub fn count_under(&self, namespace: &Name, owner: &Owner, is_ready: bool) -> usize {
        let tag = if is_ready { Tag::owner_of_ready } else { Tag::owner };
        let controllers = self.controllers(namespace, owner);
        controllers.map(|(kind, name)| self.pods.count_tagged(tag(namespace, kind, name))).sum()
    }

    pub fn services_of(&self, pod: &Pod) -> Vec<&Service> {
        let candidates = self.services.selecting(&[&pod.key.namespace], &pod.labels).into_iter();
        sorted(candidates.filter(|service| {
            service.key.namespace == pod.key.namespace && service.selector.matches(&pod.labels)
        }))
    }

    /// Whether a load balancer has an address for any Service.
    pub fn has_load_balancers(&self) -> bool {
        self.services.tagged(Tag::BALANCED).any(|service| service.balanced_to.is_some())
    }

    /// At least the volumes whose affinity names this node.
    pub fn volumes_naming(&self, node: &Node) -> Vec<&Volume> {
        let hostname = node.labels.get(HOSTNAME).filter(|name| *name != node.name());
        let names = hostname.into_iter().chain([node.name()]);
        let tags = names.map(|name| Tag::node(name)).chain(Tag::labels("", &node.labels));
        let mut volumes = sorted(tags.flat_map(|tag| self.volumes.tagged(tag)));
        volumes.dedup_by_key(|volume| &volume.key);
        volumes
    }

    pub fn claim_of(&self, volume: &Volume) -> Option<&Claim> {
        let mut claims = self.claims.tagged(Tag::about("", &volume.key.name));
        claims.find(|claim| claim.volume.as_ref() == Some(&volume.key.name))
    }

    /// At least the pods that use this host port on the node.
    pub fn pods_on_port<'a>(&'a self, node: &'a Name, port: u16) -> impl Iterator<Item = &'a Pod> {
        self.pods.tagged(Tag::host_port(node, port)).filter(move |pod| pod.occupies() == Some(node))
    }

    /// At least the pods whose anti-affinity matches a pod with these labels.
    pub fn pods_with_anti_affinity_to(&self, namespace: &str, labels: &Labels) -> Vec<&Pod> {
        self.pods.selecting(&[namespace, Tag::ANY_NAMESPACE], labels)
    }

    /// Whether no lookup about a pod of this namespace can take long.
    pub fn is_light(&self, namespace: &str) -> bool {
        self.pods.is_light(namespace)
            && self.budgets.is_light(namespace)
            && self.services.is_light(namespace)
            && self.deployments.is_light(namespace)
            && self.stateful_sets.is_light(namespace)
    }

    pub fn budgets_of(&self, pod: &Pod) -> Vec<&Budget> {
        let candidates = self.budgets.selecting(&[&pod.key.namespace], &pod.labels).into_iter();
        sorted(candidates.filter(|budget| {
            budget.key.namespace == pod.key.namespace && budget.covers(&pod.labels)
        }))
    }

    pub fn attachments_on(&self, node: &Name) -> Vec<&Attachment> {
        sorted(
            self.attachments.tagged(Tag::node(node)).filter(|attachment| attachment.node == *node),
        )
    }

    /// The volumes that are attached to the node though no pod there claims them any longer.
    pub fn detaching_from(&self, node: &Name) -> Vec<&Name> {
        let attached = self.attachments_on(node).into_iter().filter_map(|it| it.volume.as_ref());
        let mut volumes = Vec::from_iter(attached);
        if !volumes.is_empty() {
            for pod in self.pods_on(node).into_iter().filter(|pod| !pod.is_finished()) {
                volumes.retain(|name| self.volumes_of(pod).all(|it| it.key.name != **name));
            }
        }
        volumes
    }

    pub fn volumes_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Volume> {
        pod.claims.iter().filter_map(|claim| self.volume_of(&pod.key.namespace, claim))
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
                let kind_name = Name::new_static("Deployment");
                Some(Owner { kind: OwnerKind::Deployment, kind_name, name: name.into() })
            }),
        };
        above.or_else(|| Some(owner.clone()))
    }

    pub fn workload_id(&self, pod: &Pod) -> WorkloadId {
        let (kind, name) = match self.top_owner(pod).filter(|_| !pod.is_static()) {
            Some(owner) => (owner.kind_name, owner.name),
            None => ("Pod".into(), pod.key.name.clone()),
        };
        WorkloadId { namespace: pod.key.namespace.clone(), kind, name }
    }

    /// The workload that is the pod's top owner.
    pub fn top_workload(&self, pod: &Pod) -> Option<&Workload> {
        self.workload(&pod.key.namespace, &self.top_owner(pod)?)
    }

    /// The StatefulSets whose pods get their names from this Service.
    pub fn stateful_sets_under<'a>(
        &'a self,
        service: &'a Key,
    ) -> impl Iterator<Item = &'a Workload> {
        let sets = self.stateful_sets.tagged(Tag::about(&service.namespace, &service.name));
        sets.filter(|set| {
            set.key.namespace == service.namespace && set.service_name == service.name
        })
    }

    /// Every owner of the pod, of its workload, and of that workload's own workload.
    pub fn owners_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Owner> {
        let workload = |owner: Option<&Owner>| self.workload(&pod.key.namespace, owner?);
        let parent = workload(pod.owner.as_deref());
        let grandparent = parent.and_then(|parent| workload(parent.owner.as_deref()));
        let others = pod.other_owners.iter().flat_map(|owners| owners.iter());
        let above = parent.into_iter().chain(grandparent).flat_map(Workload::owners);
        pod.owner.as_deref().into_iter().chain(others).chain(above)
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

    /// The records that hold the start of a delay.
    pub fn delay_records(&self) -> impl Iterator<Item = &Record> {
        self.records.tagged(Tag::DELAYING).filter(|record| record.spec.waiting_since.is_some())
    }

    pub fn blocked_records(&self) -> impl Iterator<Item = &Record> {
        self.records.tagged(Tag::BLOCKED).filter(|record| record.spec.outcome == Outcome::Blocked)
    }
}
