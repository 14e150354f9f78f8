//! Hard topology spread.

use rustc_hash::FxHashMap;

use super::pod_affinity::from_keys;
use super::{Cause, Search};
use crate::model::{Name, Node, Requirement, Spread, Taint};

struct Skew<'a> {
    key: &'a Name,
    /// Matching pods in each domain.
    counts: FxHashMap<&'a Name, usize>,
    /// A domain with this many matching pods has no room for the new one.
    full: usize,
}

pub struct Skews<'a>(Vec<Skew<'a>>);

impl<'a> Skews<'a> {
    pub fn new(search: &Search<'a>) -> Self {
        Self(search.template.spec.spread.iter().map(|spread| Skew::new(search, spread)).collect())
    }

    pub fn admit(&self, node: &Node) -> Result<(), Cause> {
        let has_room = |skew: &Skew| {
            node.labels
                .get(skew.key)
                .is_some_and(|domain| skew.counts.get(domain).copied().unwrap_or(0) < skew.full)
        };
        if self.0.iter().all(has_room) { Ok(()) } else { Err(Cause::Spread) }
    }
}

impl<'a> Skew<'a> {
    fn new(search: &Search<'a>, spread: &'a Spread) -> Self {
        let (spec, labels) = (&search.template.spec, &search.template.labels);
        let repels = |node: &Node| {
            let will_be_cordoned =
                search.closed == Some(node.name()) && !spec.tolerates(&Taint::CORDON);
            will_be_cordoned || search.repelling_taint(node).is_some()
        };
        let domain = |node: &'a Node| {
            let eligible =
                spec.spread.iter().all(|any| node.labels.get(&any.topology_key).is_some())
                    && (!spread.honours_node_affinity() || search.is_selected(node))
                    && !(spread.honours_taints() && repels(node));
            node.labels.get(&spread.topology_key).filter(|_| eligible)
        };
        let mut counts: FxHashMap<&Name, usize> = FxHashMap::default();

        let same = from_keys(&spread.match_label_keys, labels, Requirement::equal);
        let selector = spread.label_selector.as_ref().map(|selector| selector.and(same));
        // The scheduler counts no pod for an empty selector.
        if let Some(selector) =
            selector.as_ref().filter(|selector| !selector.requirements().is_empty())
        {
            let pods = search.snapshot.pods.select(search.namespace, selector);
            for pod in pods.into_iter().filter(|pod| !pod.is_terminating()) {
                if let Some(domain) = search.host_of(pod).and_then(domain) {
                    *counts.entry(domain).or_default() += 1;
                }
            }
        }

        // One eligible domain without a matching pod settles it, so few nodes need a look.
        let (nodes, key) = (&search.snapshot.nodes, &spread.topology_key);
        let is_empty = |value: &'a Name| {
            !counts.contains_key(value)
                && nodes.labelled(key, value).any(|node| domain(node).is_some())
        };
        let all_hold_pods =
            counts.len() >= spread.min_domains.unwrap_or(1) && !nodes.values_of(key).any(is_empty);
        let least = counts.values().copied().min().filter(|_| all_hold_pods).unwrap_or(0);
        let counts_itself = selector.is_some_and(|selector| selector.matches(labels));
        let full =
            least.saturating_add(spread.max_skew).saturating_add(usize::from(!counts_itself));
        Self { key: &spread.topology_key, counts, full }
    }
}
