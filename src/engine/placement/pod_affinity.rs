//! Required pod affinity, and anti-affinity in both directions.

use rustc_hash::FxHashSet;

use super::{Cause, Search};
use crate::model::{Labels, Name, Node, Pod, PodTerm, Requirement, Selector};
use crate::store::Snapshot;

/// The topology domains, under one node label, in which certain pods run.
struct Domains<'a> {
    key: &'a Name,
    /// Where a domain is about one node, it is quicker to look up a candidate's few peers than
    /// every pod's node.
    by_node: bool,
    /// The names of the pods' nodes, or else those nodes' values of the label.
    occupied: FxHashSet<&'a Name>,
}

impl<'a> Domains<'a> {
    fn new(key: &'a Name, by_node: bool) -> Self {
        Self { key, by_node, occupied: FxHashSet::default() }
    }

    fn of<'d>(all: &'d mut Vec<Self>, search: &Search, key: &'a Name) -> &'d mut Self {
        crate::effort::spend(all.len() / 4);
        let at = all.iter().position(|domains| domains.key == key).unwrap_or_else(|| {
            all.push(Self::new(key, search.snapshot.nodes.is_narrow(key)));
            all.len() - 1
        });
        &mut all[at]
    }

    fn add(&mut self, search: &Search<'a>, pods: &[&'a Pod]) {
        let (key, by_node) = (self.key, self.by_node);
        self.occupied.reserve(pods.len());
        self.occupied.extend(pods.iter().filter_map(|pod| {
            if by_node { search.host_name(pod) } else { search.host_of(pod)?.labels.get(key) }
        }));
    }

    fn hold(&self, snapshot: &Snapshot, node: &Node) -> bool {
        crate::effort::spend(1);
        let Some(value) = node.labels.get(self.key).filter(|_| !self.occupied.is_empty()) else {
            return false;
        };
        if !self.by_node {
            return self.occupied.contains(value);
        }
        self.occupied.contains(node.name())
            || snapshot
                .nodes
                .labelled(self.key, value)
                .any(|peer| self.occupied.contains(peer.name()))
    }
}

/// Requirements that other pods share, or with `Requirement::unequal` lack, these labels' values.
pub fn from_keys<'a>(
    keys: &'a [Name],
    labels: &'a Labels,
    build: fn(Name, Name) -> Requirement,
) -> impl Iterator<Item = Requirement> + 'a {
    keys.iter().filter_map(move |key| Some(build(key.clone(), labels.get(key)?.clone())))
}

/// Whether a term of a pod in `home` looks at `namespace`.
fn covers(snapshot: &Snapshot, term: &PodTerm, home: &Name, namespace: &Name) -> bool {
    term.namespaces.contains(namespace)
        || match &term.namespace_selector {
            Some(selector) => {
                selector.matches(snapshot.namespace_labels(namespace).unwrap_or(&Labels::default()))
            }
            None => term.namespaces.is_empty() && namespace == home,
        }
}

/// A term of the new pod, with the label keys merged in as the API server does on creation.
struct OwnTerm<'a> {
    term: &'a PodTerm,
    selector: Option<Selector>,
}

impl<'a> OwnTerm<'a> {
    fn new(term: &'a PodTerm, labels: &Labels) -> Self {
        let same = from_keys(&term.match_label_keys, labels, Requirement::equal);
        let different = from_keys(&term.mismatch_label_keys, labels, Requirement::unequal);
        Self {
            term,
            selector: term
                .label_selector
                .as_ref()
                .map(|selector| selector.and(same.chain(different))),
        }
    }

    fn matches(&self, search: &Search, namespace: &Name, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(labels))
            && covers(search.snapshot, self.term, search.namespace, namespace)
    }

    fn pods(&self, search: &Search<'a>) -> Vec<&'a Pod> {
        let Some(selector) = &self.selector else { return Vec::new() };
        let mut namespaces: Vec<&Name> =
            self.term.namespaces.iter().chain([search.namespace]).collect();
        if self.term.namespace_selector.is_some() {
            namespaces
                .extend(search.snapshot.namespaces.iter().map(|namespace| &namespace.key.name));
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces
            .retain(|namespace| covers(search.snapshot, self.term, search.namespace, namespace));
        let pods = &search.snapshot.pods;
        namespaces.into_iter().flat_map(|namespace| pods.select(namespace, selector)).collect()
    }
}

#[derive(Default)]
pub struct Neighbours<'a> {
    affinity: Vec<Domains<'a>>,
    /// No pod satisfies its affinity yet, but it does itself: as the first, it may go anywhere.
    is_first: bool,
    own_anti_affinity: Vec<Domains<'a>>,
    others_anti_affinity: Vec<Domains<'a>>,
}

impl<'a> Neighbours<'a> {
    pub fn new(search: &Search<'a>) -> Self {
        let (spec, labels) = (&*search.template.spec, &*search.template.labels);
        let mut found = Self::default();

        // A pod counts towards affinity only if it matches every term.
        let terms: Vec<OwnTerm> =
            spec.affinity.iter().map(|term| OwnTerm::new(term, labels)).collect();
        let matches_all = |namespace: &Name, labels: &Labels| {
            terms.iter().all(|term| term.matches(search, namespace, labels))
        };
        let mut matching = terms.first().map(|term| term.pods(search)).unwrap_or_default();
        matching.retain(|pod| matches_all(&pod.key.namespace, &pod.labels));
        for term in spec.affinity.iter() {
            found.affinity.push_mut(Domains::new(&term.topology_key, false)).add(search, &matching);
        }
        found.is_first = found.affinity.iter().all(|domains| domains.occupied.is_empty())
            && matches_all(search.namespace, labels);

        for term in spec.anti_affinity.iter() {
            Domains::of(&mut found.own_anti_affinity, search, &term.topology_key)
                .add(search, &OwnTerm::new(term, labels).pods(search));
        }

        // Replicas share one spec, so their terms are tested once.
        let with_anti_affinity =
            search.snapshot.pods_with_anti_affinity_to(search.namespace, labels);
        for alike in with_anti_affinity
            .chunk_by(|a, b| a.spec == b.spec && a.key.namespace == b.key.namespace)
            .take_while(|alike| crate::effort::spend(alike[0].spec.anti_affinity.len()))
        {
            let against_it = alike[0].spec.anti_affinity.iter().filter(|term| {
                term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
                    && covers(search.snapshot, term, &alike[0].key.namespace, search.namespace)
            });
            against_it.for_each(|term| {
                Domains::of(&mut found.others_anti_affinity, search, &term.topology_key)
                    .add(search, alike)
            });
        }
        found
    }

    pub fn admit(&self, snapshot: &Snapshot, node: &Node) -> Result<(), Cause> {
        let hold = |domains: &Domains| domains.hold(snapshot, node);
        let satisfy = |domains: &Domains| {
            hold(domains) || (self.is_first && node.labels.get(domains.key).is_some())
        };
        if !self.affinity.iter().all(satisfy) {
            Err(Cause::Affinity)
        } else if self.own_anti_affinity.iter().any(hold) {
            Err(Cause::AntiAffinity)
        } else if self.others_anti_affinity.iter().any(hold) {
            Err(Cause::ExistingAntiAffinity)
        } else {
            Ok(())
        }
    }
}
