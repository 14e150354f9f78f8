//! Counts that a plan keeps on its copy of the cluster. A plan looks for a node for every pod, and
//! with these no search has to visit all the nodes, or all the replicas of a workload.

mod classes;
mod tallies;

use std::cmp::Reverse;
use std::sync::Arc;

pub use classes::Class;
use classes::Classes;
use tallies::Tallies;
pub use tallies::{Counted, Subject, Tally};

use super::Nodes;
use super::pods::Pods;
use crate::model::{Node, Pod};

/// Each multiplies the number of classes.
const MOST_SPLITS: usize = 3;

#[derive(Clone, Debug)]
pub struct Census {
    pub tallies: Tallies,
    classes: Classes,
    /// The pods that are counted by node, and are on so many nodes that classes go by them too.
    splits: Arc<[Subject]>,
}

impl Census {
    /// Each subject comes with the number of replicas that are placed by it.
    pub(super) fn new(nodes: &Nodes, pods: &Pods, mut subjects: Vec<(Subject, usize)>) -> Self {
        subjects.sort_by_key(|(_, replicas)| Reverse(*replicas));
        let (mut tallies, mut splits) = (Tallies::default(), Vec::new());
        for (subject, replicas) in subjects {
            let (tally, key) = (tallies.register(&subject), subject.topology_key());
            if let Counted::Spread { .. } = subject.pods {
                let is_eligible =
                    |value| nodes.labelled(key, value).any(|it| subject.domain(it).is_some());
                tally.eligible = nodes.values_of(key).filter(|value| is_eligible(value)).count();
            }
            let is_widespread = nodes.is_unique(key) && replicas * 8 >= nodes.count();
            if is_widespread && !tally.splits_classes && splits.len() < MOST_SPLITS {
                tally.splits_classes = true;
                splits.push(subject);
            }
        }
        pods.iter().for_each(|pod| tallies.change(nodes, pod, 1));
        let mut census = Self { tallies, classes: Classes::default(), splits: splits.into() };
        nodes.iter().for_each(|node| census.recount_node(nodes, pods, node));
        census
    }

    pub fn classes(&self) -> impl Iterator<Item = &Class> {
        self.classes.iter()
    }

    pub(super) fn recount_node(&mut self, nodes: &Nodes, pods: &Pods, node: &Node) {
        self.classes.describe(nodes, pods, node);
        self.refile(pods, node);
    }

    /// `pods` already has the change from `old` to `new`.
    pub(super) fn recount_pod(
        &mut self,
        nodes: &Nodes,
        pods: &Pods,
        old: Option<&Pod>,
        new: Option<&Pod>,
    ) {
        let counts_alike = |(old, new): (&Pod, &Pod)| {
            (old.occupies(), old.is_terminating(), &old.spec, &old.labels)
                == (new.occupies(), new.is_terminating(), &new.spec, &new.labels)
        };
        if old.zip(new).is_some_and(counts_alike) {
            return;
        }
        old.into_iter().for_each(|pod| self.tallies.change(nodes, pod, -1));
        new.into_iter().for_each(|pod| self.tallies.change(nodes, pod, 1));
        for pod in old.into_iter().chain(new) {
            let Some(node) = pod.occupies().and_then(|name| nodes.find("", name)) else { continue };
            if !pod.spec.host_ports.is_empty() {
                self.classes.describe(nodes, pods, node);
            }
            self.refile(pods, node);
        }
    }

    fn refile(&mut self, pods: &Pods, node: &Node) {
        let count = |subject: &Subject| {
            let domain = node.labels.get(subject.topology_key())?;
            Some(self.tallies.tallies.get(subject)?.count(domain))
        };
        let counts: Vec<_> = self.splits.iter().map(count).collect();
        self.classes.file(node, pods.load(node.name()), counts);
    }
}
