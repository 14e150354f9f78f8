//! A copy of the cluster, on which pods are moved as Kubernetes' controllers would move them.

use jiff::Timestamp;

use super::Search;
use crate::model::{Key, Name, Node, Phase, Pod, Shared, Taint, Template};
use crate::store::Snapshot;
use crate::work::Work;

#[derive(Clone)]
pub struct Draft<'a> {
    snapshot: Snapshot,
    work: &'a Work,
}

impl std::ops::Deref for Draft<'_> {
    type Target = Snapshot;

    fn deref(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl<'a> Draft<'a> {
    pub fn new(snapshot: &Snapshot, work: &'a Work) -> Self {
        Self { snapshot: snapshot.clone(), work }
    }

    pub fn put_node(&mut self, node: Node) {
        self.snapshot.put_node(node);
    }

    pub fn change_node(&mut self, name: &Name, change: impl FnOnce(&mut Node)) {
        if let Some(mut node) = self.node(name).cloned() {
            change(&mut node);
            self.put_node(node);
        }
    }

    pub fn cordon(&mut self, name: &Name) {
        self.change_node(name, |node| {
            node.cordoned = true;
            node.add_taint(Taint::CORDON);
        });
    }

    /// The node is back from a reboot, and takes pods again.
    pub fn reopen(&mut self, name: &Name) {
        self.change_node(name, |node| {
            let kept = node.taints.iter().filter(|it| **it != Taint::CORDON && !it.is_health());
            (node.taints, node.cordoned, node.ready) = (kept.cloned().collect(), false, true);
        });
    }

    pub fn remove(&mut self, key: &Key) {
        self.recount_budgets(key, -1);
        self.snapshot.remove_pod(key);
    }

    /// Detaches from the node the volumes that no pod there uses any longer.
    pub fn detach(&mut self, node: &Name) {
        let idle = self.detaching_from(node);
        let mut attached = self.attachments_on(node);
        attached.retain(|it| it.volume.as_ref().is_some_and(|volume| idle.contains(&volume)));
        for key in Vec::from_iter(attached.into_iter().map(|it| it.key.clone())) {
            self.snapshot.attachments.remove(&key);
        }
    }

    fn put(&mut self, pod: Pod) {
        let key = pod.key.clone();
        self.recount_budgets(&key, -1);
        self.snapshot.put_pod(pod);
        self.recount_budgets(&key, 1);
    }

    fn recount_budgets(&mut self, key: &Key, more: isize) {
        let healthy = self.pods.get(key).filter(|pod| pod.is_ready() && pod.is_active());
        let budgets = healthy.into_iter().flat_map(|pod| self.budgets_of(pod));
        for budget in Vec::from_iter(budgets.map(|budget| budget.recounted(more))) {
            self.snapshot.budgets.insert(budget);
        }
    }

    /// Puts the pod, in the place of any of its name, where the template fits. It gives that node,
    /// and without one the pod is Pending.
    pub fn schedule(
        &mut self,
        pod: Pod,
        template: &Template,
        closed: Option<&Name>,
    ) -> Option<Name> {
        let search = Search::new(&self.snapshot, &pod.key.namespace, template, self.work);
        let node = search.without(self.pods.get(&pod.key)).closing(closed).run().found.ok();
        self.put(Pod { node: node.clone().map(Shared::new), spec: template.spec.clone(), ..pod });
        node
    }

    /// Evicts the pod, and schedules its successor, which has not been Ready since `down_since`.
    ///
    /// The successor inherits the pod's name, role and health. So once it is Ready the group is as
    /// strong as before, whichever member then leads.
    pub fn replace(
        &mut self,
        pod: &Pod,
        template: &Template,
        down_since: Timestamp,
    ) -> Option<Name> {
        let mut successor = Pod {
            // The ledgers know the old pod by its UID.
            uid: format!("after {}", pod.uid.to_name()).as_str().into(),
            phase: Phase::Pending,
            override_annotation: None,
            termination: None,
            is_evicted: false,
            is_successor: true,
            ..pod.clone()
        };
        successor.set_unready(down_since);
        self.schedule(successor, template, pod.node_name())
    }

    /// Lets a pod turn Ready, on a node that fits if it has none. `false` if it cannot.
    pub fn start(&mut self, key: &Key) -> bool {
        let Some(mut pod) = self.pods.get(key).filter(|it| !it.is_ready()).cloned() else {
            return false;
        };
        let node = match self.node_of(&pod) {
            Some(node) => node.ready.then(|| node.name().clone()),
            None => Search::new(self, &key.namespace, &pod.template(), self.work).run().found.ok(),
        };
        let Some(node) = node else { return false };
        pod.node = Some(Shared::new(node));
        pod.set_ready();
        self.put(pod);
        true
    }
}
