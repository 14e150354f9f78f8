//! What Kubernetes' controllers would do to a plan's copy of the cluster.

use crate::engine::World;
use crate::engine::group::is_overdue;
use crate::engine::placement::{Search, Shortcuts};
use crate::model::{Key, Name, Phase, Pod, Shared, Template};
use crate::store::Snapshot;

pub struct Controllers {
    pub snapshot: Snapshot,
    pub shortcuts: Shortcuts,
    /// Successors that have a node, and are not Ready yet.
    starting: Vec<Key>,
}

impl Controllers {
    pub fn new(snapshot: Snapshot) -> Self {
        Self { snapshot, shortcuts: Shortcuts::default(), starting: Vec::new() }
    }

    fn count_in_budgets(&mut self, pod: &Pod, change: i32) {
        let budgets: Vec<_> = self.snapshot.budgets_of(pod).into_iter().cloned().collect();
        for mut budget in budgets.into_iter().filter(|budget| budget.sync_failure.is_none()) {
            budget.healthy = budget.healthy.saturating_add(change);
            budget.allowed = budget.healthy.saturating_sub(budget.desired).max(0);
            self.snapshot.budgets.insert(budget);
        }
    }

    /// Removes the pod, and starts its successor, if any, on the node that this gives.
    ///
    /// The successor inherits the pod's name, role and health. Once it is Ready the group is as
    /// strong as before, whichever member then leads, and a broken pod stays broken.
    pub fn replace(&mut self, world: World, pod: Pod, successor: Option<Template>) -> Option<Name> {
        let is_broken = is_overdue(World { snapshot: &self.snapshot, ..world }, &pod)
            && self.snapshot.node_of(&pod).is_some_and(|node| node.ready);
        if pod.is_ready() && pod.is_active() {
            self.count_in_budgets(&pod, -1);
        }
        let Some(template) = successor else {
            self.snapshot.pods.remove(&pod.key);
            return None;
        };
        let search = Search::new(&self.snapshot, &pod.key.namespace, &template);
        let known = self.shortcuts.clone();
        let search = search.without([&pod]).closing(pod.node_name()).using(Some(&known));
        let placement = search.run();
        self.shortcuts.learn(&search, &placement);
        let node = placement.found.ok();
        let since = pod.down_since().filter(|_| is_broken).unwrap_or(world.now);
        let mut successor = Pod {
            // The ledgers know the old pod by its UID.
            uid: format!("after {}", pod.uid.to_name()).as_str().into(),
            node: node.clone().map(Shared::new),
            phase: Phase::Pending,
            spec: template.spec,
            override_annotation: None,
            termination: None,
            is_successor: true,
            ..pod
        };
        successor.set_unready(since);
        if node.is_some() && !is_broken {
            self.starting.push(successor.key.clone());
        }
        self.snapshot.pods.insert(successor);
        node
    }

    fn turn_ready(&mut self, mut pod: Pod) {
        pod.set_ready();
        self.count_in_budgets(&pod, 1);
        self.snapshot.pods.insert(pod);
    }

    /// Lets every successor turn Ready. `false` if none was starting.
    pub fn finish_starting(&mut self) -> bool {
        let starting = std::mem::take(&mut self.starting);
        for key in &starting {
            if let Some(pod) = self.snapshot.pods.get(key).filter(|pod| !pod.is_ready()) {
                self.turn_ready(pod.clone());
            }
        }
        !starting.is_empty()
    }

    /// Lets a pod that was on its way before the drain come up. `false` if it does not.
    pub fn recover(&mut self, world: World, key: &Key) -> bool {
        let world = World { snapshot: &self.snapshot, ..world };
        let pod = self.snapshot.pods.get(key);
        let Some(pod) = pod.filter(|it| it.is_active() && !it.is_ready() && !is_overdue(world, it))
        else {
            return false;
        };
        let node = match self.snapshot.node_of(pod) {
            Some(node) => node.ready.then(|| node.name().clone()),
            None => {
                let template = pod.template();
                let search = Search::new(&self.snapshot, &key.namespace, &template);
                search.using(Some(&self.shortcuts)).run().found.ok()
            }
        };
        let Some(node) = node else { return false };
        self.turn_ready(Pod { node: Some(Shared::new(node)), ..pod.clone() });
        true
    }
}
