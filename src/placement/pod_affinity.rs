//! Required pod affinity, and anti-affinity in both directions.

use rustc_hash::FxHashSet;

use super::filters::Scope;
use super::{Cause, Search};
use crate::model::{Labels, Name, Node, Pod, PodTerm, Requirement, Selector, Template};
use crate::store::{Counted, Snapshot, Subject, Tally};
use crate::work::OverLimit;

/// How many tallies are asked about each node.
const TALLIES_ASKED: usize = 2;

/// The topology domains, under one node label, in which certain pods run.
struct Domains<'a> {
    key: &'a Name,
    /// Where a domain is about one node, it is quicker to look up a candidate's few peers than
    /// every pod's node.
    by_node: bool,
    /// The names of the pods' nodes, or else those nodes' values of the label.
    occupied: FxHashSet<&'a Name>,
    /// Further pods, which the snapshot has counted already.
    tallies: Vec<Tally>,
    /// The domains of the tallies that were too many to ask one by one.
    merged: FxHashSet<Name>,
}

impl<'a> Domains<'a> {
    fn new(key: &'a Name, by_node: bool) -> Self {
        let (occupied, merged) = Default::default();
        Self { key, by_node, occupied, tallies: Vec::new(), merged }
    }

    fn of<'d>(
        all: &'d mut Vec<Self>,
        search: &Search,
        key: &'a Name,
    ) -> Result<&'d mut Self, OverLimit> {
        search.work.spend(all.len() / 4)?;
        let at = all.iter().position(|domains| domains.key == key).unwrap_or_else(|| {
            all.push(Self::new(key, search.snapshot.nodes.is_narrow(key)));
            all.len() - 1
        });
        Ok(&mut all[at])
    }

    fn add(&mut self, search: &Search<'a>, pods: &[&'a Pod]) {
        let (key, by_node) = (self.key, self.by_node);
        self.occupied.reserve(pods.len());
        self.occupied.extend(pods.iter().filter_map(|pod| {
            if by_node { search.host_name(pod) } else { search.host_of(pod)?.labels.get(key) }
        }));
    }

    fn add_tally(&mut self, search: &Search, tally: Tally) -> Result<(), OverLimit> {
        if tally.occupied() == 0 {
            return Ok(());
        }
        self.tallies.push(tally);
        self.tallies.sort_by_key(Tally::occupied);
        if self.tallies.len() > TALLIES_ASKED {
            let smallest = self.tallies.remove(0);
            search.work.spend(smallest.occupied())?;
            self.merged.extend(smallest.domains().cloned());
        }
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.occupied.is_empty() && self.tallies.is_empty()
    }

    /// Whether one of the pods is known to be in the node's domain.
    fn contain(&self, scope: Scope, snapshot: &Snapshot, node: &Node) -> bool {
        let Some(value) = node.labels.get(self.key).filter(|_| !self.is_empty()) else {
            return false;
        };
        let counts = |tally: &Tally| scope.knows_tally(self.key, tally) && tally.count(value) > 0;
        if self.tallies.iter().any(counts) {
            return true;
        }
        if !scope.knows_label(self.key) {
            return false;
        }
        if self.merged.contains(value) {
            return true;
        }
        if !self.by_node || self.occupied.is_empty() {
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

fn selects(snapshot: &Snapshot, selector: &Selector, namespace: &Name) -> bool {
    selector.matches(snapshot.namespace_labels(namespace).unwrap_or(&Labels::default()))
}

/// Whether a term of a pod in `home` looks at `namespace`.
fn covers(snapshot: &Snapshot, term: &PodTerm, home: &Name, namespace: &Name) -> bool {
    term.namespaces.contains(namespace)
        || match &term.namespace_selector {
            Some(selector) => selects(snapshot, selector, namespace),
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

    /// `None` if it looks beyond the pod's own namespace.
    fn subject(&self, namespace: &Name) -> Option<Subject> {
        let is_local = self.term.namespace_selector.is_none()
            && self.term.namespaces.iter().all(|other| other == namespace);
        let selector = self.selector.as_ref().filter(|_| is_local)?.clone();
        let pods = Counted::Matching { selector, topology_key: self.term.topology_key.clone() };
        Some(Subject { namespace: namespace.clone(), pods })
    }

    fn add_to(&self, domains: &mut Domains<'a>, search: &Search<'a>) -> Result<(), OverLimit> {
        let subject = search.snapshot.census().and_then(|_| self.subject(search.namespace));
        match subject.and_then(|subject| search.tally(&subject)) {
            Some(tally) => domains.add_tally(search, tally),
            None => self.pods(search).map(|pods| domains.add(search, &pods)),
        }
    }

    fn pods(&self, search: &Search<'a>) -> Result<Vec<&'a Pod>, OverLimit> {
        let Some(selector) = &self.selector else { return Ok(Vec::new()) };
        let PodTerm { namespaces: named, namespace_selector, .. } = self.term;
        let mut namespaces = Vec::from_iter(named);
        match namespace_selector {
            Some(selector) => {
                let all = search.snapshot.namespaces.iter().map(|namespace| &namespace.key.name);
                for namespace in all.chain([search.namespace]) {
                    search.work.spend(selector.cost())?;
                    namespaces
                        .extend(selects(search.snapshot, selector, namespace).then_some(namespace));
                }
            }
            None => namespaces.extend(named.is_empty().then_some(search.namespace)),
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        let mut pods = Vec::new();
        for namespace in namespaces {
            pods.extend(search.select(namespace, selector)?);
        }
        Ok(pods)
    }
}

/// In steps, of holding the term against one pod.
fn cost(term: &PodTerm) -> usize {
    let selectors = term.label_selector.iter().chain(&term.namespace_selector);
    term.namespaces.len() / 4 + selectors.map(Selector::cost).sum::<usize>()
}

/// What a search for this pod would count.
pub fn subjects(namespace: &Name, template: &Template) -> impl Iterator<Item = Subject> {
    let terms = template.spec.affinity.iter().chain(template.spec.anti_affinity.iter());
    terms.filter_map(|term| OwnTerm::new(term, &template.labels).subject(namespace))
}

/// Where pods run whose anti-affinity matches the new pod.
fn others_anti_affinity<'a>(search: &Search<'a>) -> Result<Vec<Domains<'a>>, OverLimit> {
    let (snapshot, labels) = (search.snapshot, &*search.template.labels);
    let is_against_it = |term: &PodTerm, home: &Name| {
        search.work.spend(cost(term))?;
        Ok(term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
            && covers(snapshot, term, home, search.namespace))
    };
    let mut found = Vec::new();
    if let Some(census) = snapshot.census() {
        for (subject, term) in census.tallies.terms_against(search.namespace, labels) {
            if is_against_it(term, &subject.namespace)?
                && let Some(tally) = search.tally(subject)
            {
                Domains::of(&mut found, search, &term.topology_key)?.add_tally(search, tally)?;
            }
        }
        return Ok(found);
    }
    let pods = snapshot.pods_with_anti_affinity_to(search.namespace, labels);
    search.work.spend(pods.len())?;
    // Replicas share one spec, so their terms are tested once.
    for alike in pods.chunk_by(|a, b| a.spec == b.spec && a.key.namespace == b.key.namespace) {
        for term in alike[0].spec.anti_affinity.iter() {
            if is_against_it(term, &alike[0].key.namespace)? {
                search.work.spend(alike.len())?;
                Domains::of(&mut found, search, &term.topology_key)?.add(search, alike);
            }
        }
    }
    Ok(found)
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
    pub fn new(search: &Search<'a>) -> Result<Self, OverLimit> {
        let (spec, labels) = (&*search.template.spec, &*search.template.labels);
        let mut found = Self::default();

        // A pod counts towards affinity only if it matches every term.
        let terms: Vec<OwnTerm> =
            spec.affinity.iter().map(|term| OwnTerm::new(term, labels)).collect();
        let matches_all = |namespace: &Name, labels: &Labels| {
            terms.iter().all(|term| term.matches(search, namespace, labels))
        };
        found.affinity.extend(terms.iter().map(|it| Domains::new(&it.term.topology_key, false)));
        if let ([only], [domains]) = (&terms[..], &mut found.affinity[..]) {
            only.add_to(domains, search)?;
        } else if let Some(first) = terms.first() {
            let mut matching = first.pods(search)?;
            search.work.spend(matching.len() * spec.affinity.iter().map(cost).sum::<usize>())?;
            matching.retain(|pod| matches_all(&pod.key.namespace, &pod.labels));
            found.affinity.iter_mut().for_each(|domains| domains.add(search, &matching));
        }
        found.is_first =
            found.affinity.iter().all(Domains::is_empty) && matches_all(search.namespace, labels);

        for term in spec.anti_affinity.iter() {
            let domains = Domains::of(&mut found.own_anti_affinity, search, &term.topology_key)?;
            OwnTerm::new(term, labels).add_to(domains, search)?;
        }
        Ok(Self { others_anti_affinity: others_anti_affinity(search)?, ..found })
    }

    /// In steps, of the test of one node.
    pub fn cost(&self) -> usize {
        self.affinity.len() + self.own_anti_affinity.len() + self.others_anti_affinity.len()
    }

    pub fn admit(&self, scope: Scope, snapshot: &Snapshot, node: &Node) -> Result<(), Cause> {
        let is_there = |domains: &Domains| domains.contain(scope, snapshot, node);
        let satisfy = |domains: &Domains| {
            !scope.knows_label(domains.key)
                || is_there(domains)
                || (self.is_first && node.labels.get(domains.key).is_some())
        };
        if !self.affinity.iter().all(satisfy) {
            Err(Cause::Affinity)
        } else if self.own_anti_affinity.iter().any(is_there) {
            Err(Cause::AntiAffinity)
        } else if self.others_anti_affinity.iter().any(is_there) {
            Err(Cause::ExistingAntiAffinity)
        } else {
            Ok(())
        }
    }
}
