//! Running counts of pods in each topology domain.

use imbl::{HashMap, OrdMap};

use crate::model::{Key, Labels, Name, Node, Pod, PodTerm, Selector, Shared, Spec, Spread};
use crate::store::rows::watched_by;
use crate::store::{Nodes, Row, Table, Tag};

/// Which pods of a namespace are counted, and by which label of their nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subject {
    pub namespace: Name,
    pub pods: Counted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Counted {
    /// Those that have this anti-affinity term.
    WithTerm(PodTerm),
    Matching {
        selector: Selector,
        topology_key: Name,
    },
    /// Those that count towards a constraint of this spec. Taints are not looked at.
    Spread {
        selector: Selector,
        spread: Spread,
        spec: Shared<Spec>,
    },
}

impl Subject {
    pub(super) fn topology_key(&self) -> &Name {
        match &self.pods {
            Counted::WithTerm(term) => &term.topology_key,
            Counted::Matching { topology_key, .. } => topology_key,
            Counted::Spread { spread, .. } => &spread.topology_key,
        }
    }

    pub(super) fn domain<'n>(&self, node: &'n Node) -> Option<&'n Name> {
        match &self.pods {
            Counted::Spread { spread, spec, .. } => spec.spread_domain(spread, node),
            _ => node.labels.get(self.topology_key()),
        }
    }

    fn includes(&self, pod: &Pod) -> bool {
        pod.key.namespace == self.namespace
            && match &self.pods {
                Counted::WithTerm(term) => pod.spec.anti_affinity.contains(term),
                Counted::Matching { selector, .. } => selector.matches(&pod.labels),
                Counted::Spread { selector, .. } => {
                    !pod.is_terminating() && selector.matches(&pod.labels)
                }
            }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tally {
    /// Only the domains that hold a pod.
    counts: HashMap<Name, usize>,
    /// How many domains hold so many pods.
    frequencies: OrdMap<usize, usize>,
    /// For a spread, how many domains there are.
    pub(super) eligible: usize,
    /// All the nodes of a class have the same count.
    pub splits_classes: bool,
}

impl Tally {
    pub fn count(&self, domain: &Name) -> usize {
        self.counts.get(domain).copied().unwrap_or(0)
    }

    /// Those that hold a pod.
    pub fn domains(&self) -> impl Iterator<Item = &Name> {
        self.counts.keys()
    }

    /// How many domains hold a pod.
    pub fn occupied(&self) -> usize {
        self.counts.len()
    }

    /// The smallest count in any domain of a spread, empty ones too.
    pub fn least(&self, min_domains: usize) -> usize {
        let is_everywhere = self.occupied() >= self.eligible.max(min_domains);
        self.frequencies.get_min().filter(|_| is_everywhere).map_or(0, |(count, _)| *count)
    }

    fn change(&mut self, domain: &Name, by: isize) {
        let old = self.counts.remove(domain).unwrap_or(0);
        if let Some(frequency @ 2..) = self.frequencies.remove(&old) {
            self.frequencies.insert(old, frequency - 1);
        }
        if let new @ 1.. = old.saturating_add_signed(by) {
            self.counts.insert(domain.clone(), new);
            *self.frequencies.entry(new).or_default() += 1;
        }
    }
}

/// A subject, to be found by the labels that its selector or term matches.
#[derive(Clone, Debug, PartialEq)]
struct Entry {
    key: Key,
    subject: Subject,
}

impl Row for Entry {
    fn key(&self) -> &Key {
        &self.key
    }

    fn selectors(&self) -> Vec<(&str, &Selector)> {
        let namespace = &self.subject.namespace;
        match &self.subject.pods {
            Counted::WithTerm(term) => watched_by(term, namespace),
            Counted::Matching { selector, .. } | Counted::Spread { selector, .. } => {
                vec![(namespace, selector)]
            }
        }
    }
}

/// Every anti-affinity term of any pod has a tally, beside the subjects that were asked for.
#[derive(Clone, Debug, Default)]
pub struct Tallies {
    asked: Table<Entry>,
    terms: Table<Entry>,
    pub(super) tallies: HashMap<Subject, Tally>,
}

impl Tallies {
    pub(super) fn register(&mut self, subject: &Subject) -> &mut Tally {
        if !self.tallies.contains_key(subject) {
            let key = Key::global(self.tallies.len().to_string());
            let is_term = matches!(subject.pods, Counted::WithTerm(_));
            let table = if is_term { &mut self.terms } else { &mut self.asked };
            table.insert(Entry { key, subject: subject.clone() });
        }
        self.tallies.entry(subject.clone()).or_default()
    }

    /// Counts a pod in with 1, and out with -1.
    pub(super) fn change(&mut self, nodes: &Nodes, pod: &Pod, by: isize) {
        let namespace = &pod.key.namespace;
        let mut subjects: Vec<Subject> = Vec::new();
        for term in pod.spec.anti_affinity.iter() {
            let pods = Counted::WithTerm(term.clone());
            let subject = Subject { namespace: namespace.clone(), pods };
            if !subjects.contains(&subject) {
                self.register(&subject);
                subjects.push(subject);
            }
        }
        let asked = self.asked.selecting(&[namespace], &pod.labels);
        for subject in subjects.iter().chain(asked.into_iter().map(|entry| &entry.subject)) {
            if let Some(domain) = domain_of(nodes, subject, pod)
                && let Some(tally) = self.tallies.get_mut(subject)
            {
                tally.change(domain, by);
            }
        }
    }

    /// As if these pods, which it has counted, had left. `None` if the subject is not counted.
    pub fn without<'p>(
        &self,
        nodes: &Nodes,
        subject: &Subject,
        gone: impl Iterator<Item = &'p Pod>,
    ) -> Option<Tally> {
        let mut tally = self.tallies.get(subject)?.clone();
        for domain in gone.filter_map(|pod| domain_of(nodes, subject, pod)) {
            tally.change(domain, -1);
        }
        Some(tally)
    }

    /// At least the anti-affinity terms that match a pod with these labels.
    pub fn terms_against(&self, namespace: &str, labels: &Labels) -> Vec<(&Subject, &PodTerm)> {
        let entries = self.terms.selecting(&[namespace, Tag::ANY_NAMESPACE], labels).into_iter();
        let terms = entries.filter_map(|Entry { subject, .. }| match &subject.pods {
            Counted::WithTerm(term) => Some((subject, term)),
            _ => None,
        });
        terms.collect()
    }
}

/// Where the pod counts for this subject, if it does.
fn domain_of<'n>(nodes: &'n Nodes, subject: &Subject, pod: &Pod) -> Option<&'n Name> {
    let host = pod.occupies().filter(|_| subject.includes(pod))?;
    subject.domain(nodes.find("", host)?)
}
