//! Hard topology spread.

use rustc_hash::FxHashMap;

use super::filters::{Scope, repelling_taint, selection_cost};
use super::pod_affinity::from_keys;
use super::{Cause, Search};
use crate::model::{Name, Node, Requirement, Selector, Spread, Taint, Template};
use crate::store::{Counted, Subject, Tally};
use crate::work::OverLimit;

/// Matching pods in each domain.
enum Counts<'a> {
    Fresh(FxHashMap<&'a Name, usize>),
    Kept(Tally),
}

struct Skew<'a> {
    key: &'a Name,
    counts: Counts<'a>,
    /// A domain with this many matching pods has no room for the new one.
    full: usize,
}

pub struct Skews<'a>(Vec<Skew<'a>>);

impl<'a> Skews<'a> {
    pub fn new(search: &Search<'a>) -> Result<Self, OverLimit> {
        let skews = search.template.spec.spread.iter().map(|spread| Skew::new(search, spread));
        skews.collect::<Result<_, _>>().map(Self)
    }

    pub fn admit(&self, scope: Scope, node: &Node) -> Result<(), Cause> {
        let has_room = |skew: &Skew| {
            let is_known = match &skew.counts {
                Counts::Fresh(_) => scope.knows_label(skew.key),
                Counts::Kept(tally) => scope.knows_tally(skew.key, tally),
            };
            !is_known || node.labels.get(skew.key).is_some_and(|it| skew.count(it) < skew.full)
        };
        if self.0.iter().all(has_room) { Ok(()) } else { Err(Cause::Spread) }
    }
}

impl<'a> Skew<'a> {
    fn new(search: &Search<'a>, spread: &'a Spread) -> Result<Self, OverLimit> {
        let (counts, least) = kept(search, spread).map_or_else(|| count(search, spread), Ok)?;
        let counts_itself = selector(search.template, spread)
            .is_some_and(|selector| selector.matches(&search.template.labels));
        let full =
            least.saturating_add(spread.max_skew).saturating_add(usize::from(!counts_itself));
        Ok(Self { key: &spread.topology_key, counts, full })
    }

    fn count(&self, domain: &Name) -> usize {
        match &self.counts {
            Counts::Fresh(counts) => counts.get(domain).copied().unwrap_or(0),
            Counts::Kept(tally) => tally.count(domain),
        }
    }
}

fn selector(template: &Template, spread: &Spread) -> Option<Selector> {
    let same = from_keys(&spread.match_label_keys, &template.labels, Requirement::equal);
    spread.label_selector.as_ref().map(|selector| selector.and(same))
}

/// The scheduler counts no pod for an empty selector.
fn counting_selector(template: &Template, spread: &Spread) -> Option<Selector> {
    selector(template, spread).filter(|selector| !selector.requirements().is_empty())
}

/// `None` if it honours taints, as each cordon then changes what counts.
fn subject(namespace: &Name, template: &Template, spread: &Spread) -> Option<Subject> {
    let selector = counting_selector(template, spread).filter(|_| !spread.honours_taints())?;
    let pods = Counted::Spread { selector, spread: spread.clone(), spec: template.spec.clone() };
    Some(Subject { namespace: namespace.clone(), pods })
}

/// What a search for this pod would count.
pub fn subjects(namespace: &Name, template: &Template) -> impl Iterator<Item = Subject> {
    template.spec.spread.iter().filter_map(|spread| subject(namespace, template, spread))
}

/// The same as `count`, from the census.
fn kept<'a>(search: &Search, spread: &Spread) -> Option<(Counts<'a>, usize)> {
    search.snapshot.census()?;
    let tally = search.tally(&subject(search.namespace, search.template, spread)?)?;
    let least = tally.least(spread.min_domains.unwrap_or(1));
    Some((Counts::Kept(tally), least))
}

/// With the count that the skew is measured from.
fn count<'a>(search: &Search<'a>, spread: &'a Spread) -> Result<(Counts<'a>, usize), OverLimit> {
    let spec = &search.template.spec;
    let repels = |node: &Node| {
        let will_be_cordoned =
            search.closed == Some(node.name()) && !spec.tolerates(&Taint::CORDON);
        will_be_cordoned || repelling_taint(spec, node).is_some()
    };
    let cost = spec.spread.len() + spec.tolerations.len() + selection_cost(spec);
    let domain = |node: &'a Node| {
        // Past the limit, the rest of the nodes are passed over and the check below fails.
        search.work.spend(cost).ok()?;
        spec.spread_domain(spread, node).filter(|_| !(spread.honours_taints() && repels(node)))
    };
    let mut counts: FxHashMap<&Name, usize> = FxHashMap::default();
    if let Some(selector) = counting_selector(search.template, spread) {
        let pods = search.select(search.namespace, &selector)?;
        for pod in pods.into_iter().filter(|pod| !pod.is_terminating()) {
            if let Some(domain) = search.host_of(pod).and_then(domain) {
                *counts.entry(domain).or_default() += 1;
            }
        }
    }

    // One eligible domain without a matching pod settles it, so few nodes need a look.
    let (nodes, key) = (&search.snapshot.nodes, &spread.topology_key);
    let is_empty = |value: &'a Name| {
        !counts.contains_key(value) && nodes.labelled(key, value).any(|node| domain(node).is_some())
    };
    let all_hold_pods =
        counts.len() >= spread.min_domains.unwrap_or(1) && !nodes.values_of(key).any(is_empty);
    let least = counts.values().copied().min().filter(|_| all_hold_pods).unwrap_or(0);
    search.work.spend(1).map(|()| (Counts::Fresh(counts), least))
}
