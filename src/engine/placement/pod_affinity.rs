//! Required pod affinity, and anti-affinity in both directions.

use rustc_hash::FxHashSet;

use super::{Cause, Search};
use crate::model::{Labels, Name, Node, Pod, PodTerm, Requirement, Selector, Snapshot};

/// Topology domains, as a node label and its value.
#[derive(Default)]
struct Domains<'a> {
    keys: Vec<&'a Name>,
    pairs: FxHashSet<(&'a Name, &'a Name)>,
}

impl<'a> Domains<'a> {
    fn add(&mut self, key: &'a Name, node: &'a Node) {
        let Some(value) = node.labels.get(key) else { return };
        self.pairs.insert((key, value));
        if !self.keys.contains(&key) {
            self.keys.push(key);
        }
    }

    fn holds(&self, key: &Name, node: &Node) -> bool {
        node.labels.get(key).is_some_and(|value| self.pairs.contains(&(key, value)))
    }

    fn holds_any(&self, node: &Node) -> bool {
        self.keys.iter().any(|key| self.holds(key, node))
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
        let pods = search.snapshot.pods();
        namespaces
            .into_iter()
            .flat_map(|namespace| pods.select(namespace, selector, |pod| &pod.labels))
            .collect()
    }
}

#[derive(Default)]
pub struct Neighbours<'a> {
    wanted_keys: Vec<&'a Name>,
    wanted: Domains<'a>,
    /// No pod satisfies its affinity yet, but it does itself: it may found the group anywhere.
    founder: bool,
    shunned: Domains<'a>,
    barred: Domains<'a>,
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
        found.wanted_keys = spec.affinity.iter().map(|term| &term.topology_key).collect();
        for pod in terms.first().map(|term| term.pods(search)).unwrap_or_default() {
            if let Some(node) =
                search.host_of(pod).filter(|_| matches_all(&pod.key.namespace, &pod.labels))
            {
                found.wanted_keys.iter().for_each(|key| found.wanted.add(key, node));
            }
        }
        found.founder = found.wanted.pairs.is_empty() && matches_all(search.namespace, labels);

        for term in &spec.anti_affinity {
            for node in OwnTerm::new(term, labels)
                .pods(search)
                .into_iter()
                .filter_map(|pod| search.host_of(pod))
            {
                found.shunned.add(&term.topology_key, node);
            }
        }

        for pod in search.snapshot.pods_averse_to(search.namespace, labels) {
            let objecting = pod.spec.anti_affinity.iter().filter(|term| {
                term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
                    && covers(search.snapshot, term, &pod.key.namespace, search.namespace)
            });
            for term in objecting {
                search
                    .host_of(pod)
                    .into_iter()
                    .for_each(|node| found.barred.add(&term.topology_key, node));
            }
        }
        found
    }

    pub fn admit(&self, node: &Node) -> Result<(), Cause> {
        let satisfied = |key: &&Name| {
            self.wanted.holds(key, node) || (self.founder && node.labels.get(key).is_some())
        };
        if !self.wanted_keys.iter().all(satisfied) {
            Err(Cause::Affinity)
        } else if self.shunned.holds_any(node) {
            Err(Cause::AntiAffinity)
        } else if self.barred.holds_any(node) {
            Err(Cause::ExistingAntiAffinity)
        } else {
            Ok(())
        }
    }
}
