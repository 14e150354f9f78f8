//! What a plan learns from one search for the next, so that a pool is not walked once a pod.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Cause, Causes, Placement, Search};
use crate::model::{Name, Spec, Taint, Template};

/// It holds only while pods leave none but cordoned nodes, and no node opens.
#[derive(Clone, Debug, Default)]
pub struct Shortcuts {
    /// The node that last took a pod that may use the same nodes. Those before it are full or shut.
    starts: imbl::HashMap<u64, Name>,
    /// Why a pod of the same size found none, and the node that it left.
    failures: imbl::HashMap<u64, (Causes, Name)>,
}

fn reach(spec: &Spec) -> u64 {
    FxBuildHasher.hash_one((&spec.node_selector, &spec.node_affinity, &*spec.tolerations))
}

impl Shortcuts {
    pub fn learn(&mut self, search: &Search, placement: &Placement) {
        // Another pod's anti-affinity depends on this one's labels. And a node that only lacks room
        // may yet get a pod that rules this one out for good.
        let spec = &search.template.spec;
        let competes = !(spec.anti_affinity.is_empty() && spec.host_ports.is_empty());
        let is_general = |causes: &Causes| {
            causes.iter().all(|(cause, _)| *cause != Cause::ExistingAntiAffinity)
                && !(competes && causes.only_lacks_room())
        };
        match (&placement.found, search.failure_key().zip(search.closed)) {
            (Ok(node), _) => drop(self.starts.insert(reach(spec), node.clone())),
            (Err(causes), Some((key, closed)))
                if placement.unmodelled.is_none() && is_general(causes) =>
            {
                self.failures.insert(key, (causes.clone(), closed.clone()));
            }
            _ => {}
        }
    }

    /// Runs the search only if its failure would spare later ones, and learns nothing else.
    pub fn learn_failure(&mut self, search: Search) {
        if search.failure_key().is_some_and(|key| !self.failures.contains_key(&key)) {
            let placement = search.run();
            if placement.found.is_err() {
                self.learn(&search, &placement);
            }
        }
    }

    /// Another cordon changes the causes.
    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    pub(super) fn start(&self, search: &Search) -> Option<&Name> {
        self.starts.get(&reach(&search.template.spec))
    }

    pub(super) fn failure(&self, search: &Search) -> Option<Causes> {
        let (causes, earlier) = self.failures.get(&search.failure_key()?)?;
        Some(causes.clone().swapping(earlier, search.closed.unwrap_or(earlier)))
    }
}

impl Search<'_> {
    /// Set if each node and the pods on it alone decide, so a failure holds for the next such pod.
    fn failure_key(&self) -> Option<u64> {
        let spec = &self.template.spec;
        let is_shut = |name| self.snapshot.node(name).is_some_and(|it| it.cordoned && !it.deleting);
        let is_plain = self.template.claims.is_empty()
            && spec.affinity.is_empty()
            && spec
                .anti_affinity
                .iter()
                .all(|term| self.snapshot.nodes.is_unique(&term.topology_key))
            && spec.spread.is_empty()
            && !spec.tolerates(&Taint::CORDON)
            && self.gone.iter().filter_map(|pod| pod.node_name()).chain(self.closed).all(is_shut);
        let Template { labels, .. } = self.template;
        let avoids = (!spec.anti_affinity.is_empty()).then_some((self.namespace, &**labels));
        let needs = (&*spec.requests, &spec.host_ports, &*spec.anti_affinity, avoids);
        is_plain.then(|| FxBuildHasher.hash_one((reach(spec), needs)))
    }
}
