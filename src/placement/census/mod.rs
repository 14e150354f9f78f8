//! Searches with a census, in a time that grows with neither the cluster nor the workload.

#[cfg(test)]
mod tests;

use rustc_hash::{FxHashMap, FxHashSet};

use super::filters::{Filters, Scope};
use super::{Cause, Causes, pod_affinity, spread, successor};
use crate::model::{Name, Node, NodeSelector, Pod, Requirement};
use crate::store::{Census, Class, Nodes, Snapshot};
use crate::work::OverLimit;

/// A copy for many searches. It counts the pods by which workloads of over `large` are placed.
pub fn with_census(snapshot: &Snapshot, large: usize) -> Snapshot {
    let mut workloads: FxHashMap<_, (&Pod, usize)> = FxHashMap::default();
    for pod in snapshot.pods.iter().filter(|pod| !pod.stays_on_node) {
        workloads.entry((&pod.key.namespace, &pod.owner)).or_insert((pod, 0)).1 += 1;
    }
    let mut workloads = Vec::from_iter(workloads.into_values().filter(|(_, count)| *count > large));
    workloads.sort_by_key(|(pod, _)| &pod.key);
    let mut subjects = Vec::new();
    for (pod, replicas) in workloads {
        let (namespace, template) = (&pod.key.namespace, successor(snapshot, pod));
        let own = pod_affinity::subjects(namespace, &template);
        subjects.extend(own.chain(spread::subjects(namespace, &template)).map(|it| (it, replicas)));
    }
    let mut copy = snapshot.clone();
    copy.take_census(subjects);
    copy
}

/// Why the walk ends early.
enum Stop {
    Found(Name),
    OverLimit,
}

impl From<OverLimit> for Stop {
    fn from(OverLimit: OverLimit) -> Self {
        Self::OverLimit
    }
}

struct Walk<'a> {
    filters: &'a Filters<'a>,
    nodes: &'a Nodes,
    tried: FxHashSet<&'a Name>,
    causes: Causes,
}

pub fn find(census: &Census, filters: &Filters) -> Result<Result<Name, Causes>, OverLimit> {
    let nodes = &filters.search.snapshot.nodes;
    let mut walk = Walk { filters, nodes, tried: FxHashSet::default(), causes: Causes::default() };
    match walk.through(census) {
        Ok(()) => Ok(Err(walk.causes)),
        Err(Stop::Found(node)) => Ok(Ok(node)),
        Err(Stop::OverLimit) => Err(OverLimit),
    }
}

impl<'a> Walk<'a> {
    fn through(&mut self, census: &'a Census) -> Result<(), Stop> {
        let (search, pin) = (self.filters.search, pin(self.filters));
        // The search changes these nodes or names them, so their classes do not speak for them.
        let changed = search.gone.iter().filter_map(|pod| pod.node_name()).chain(search.closed);
        for name in changed.chain(pin.iter().flat_map(|(_, nodes)| nodes.iter().copied())) {
            self.try_node(name)?;
        }
        let singled_out = Vec::from_iter(self.tried.iter().copied());
        for class in census.classes() {
            search.work.spend(1 + singled_out.len())?;
            let before = self.tried.len();
            let Some(cause) = self.try_class(class, pin.as_ref().map(|(cause, _)| cause))? else {
                continue;
            };
            let tried = self.tried.len() - before
                + singled_out.iter().filter(|name| class.nodes.contains(**name)).count();
            let rest = class.nodes.iter().filter(|name| !self.tried.contains(name));
            self.causes.add(cause, class.nodes.len() - tried, rest);
        }
        Ok(())
    }

    fn try_node(&mut self, name: &'a Name) -> Result<(), Stop> {
        let Some(node) = self.nodes.find("", name).filter(|_| self.tried.insert(name)) else {
            return Ok(());
        };
        let cause = self.filters.test(node)?.err().ok_or_else(|| Stop::Found(name.clone()))?;
        self.causes.add(cause, 1, [name]);
        Ok(())
    }

    fn untried(&self, class: &Class) -> Option<&'a Node> {
        self.nodes.find("", class.nodes.iter().find(|name| !self.tried.contains(name))?)
    }

    /// Gives the cause that rules out those of its nodes that have not been tried, if any are left.
    fn try_class(&mut self, class: &'a Class, pin: Option<&Cause>) -> Result<Option<Cause>, Stop> {
        let Some(sample) = self.untried(class) else { return Ok(None) };
        let shared = self.filters.test_in(Scope::Class(self.nodes), sample)?.err();
        if let Some(cause) = shared.or(pin.cloned()) {
            return Ok(Some(cause));
        }
        // A node that fits is in each of these lists, so the shortest of them is enough.
        let requests = self.filters.search.template.spec.requests.iter().filter(|it| it.1 > 0);
        let mut lists = Vec::from_iter(requests.map(|(it, wanted)| class.with_free(it, wanted)));
        let has_lists = !lists.is_empty();
        while has_lists
            && let Some(names) = lists.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>()
        {
            names.into_iter().try_for_each(|name| self.try_node(name))?;
        }
        // The rest are too full. One that lacks nothing else shows that more room would help.
        for name in &class.nodes {
            if has_lists && self.causes.only_lacks_room() {
                break;
            }
            self.try_node(name)?;
        }
        Ok(self.untried(class).and_then(|node| self.filters.has_room(node).err()))
    }
}

/// If the pod or one of its volumes names its nodes: why no other will do, and those nodes.
fn pin<'a>(filters: &Filters<'a>) -> Option<(Cause, Vec<&'a Name>)> {
    let (nodes, spec) = (&filters.search.snapshot.nodes, &filters.search.template.spec);
    let labelled = |key: &'a Name, values: &'a [Name]| {
        let named = values.iter().flat_map(|value| nodes.labelled(key, value));
        nodes.is_narrow(key).then(|| Vec::from_iter(named.map(Node::name)))
    };
    let of_affinity = |affinity: &'a NodeSelector, has_fields: bool| {
        let terms = affinity.terms.iter().map(|term| {
            let mut fields = term.match_fields.iter().filter(|_| has_fields);
            let by_name = fields.find_map(Requirement::one_of).map(Vec::from_iter);
            let mut labels = term.match_expressions.iter();
            by_name.or_else(|| labels.find_map(|it| labelled(&it.key, it.one_of()?)))
        });
        terms.collect::<Option<Vec<_>>>().map(|lists| lists.concat())
    };
    let mut selected = spec.node_selector.iter();
    let by_pod = selected.find_map(|(key, value)| labelled(key, std::slice::from_ref(value)));
    let by_pod = by_pod.or_else(|| of_affinity(spec.node_affinity.as_ref()?, true));
    let mut volumes = filters.volumes.iter().copied();
    let by_volume = volumes.find_map(|it| of_affinity(it.node_affinity.as_ref()?, false));
    let by_pod = by_pod.map(|nodes| (Cause::NotSelected, nodes));
    by_pod.or(by_volume.map(|nodes| (Cause::Volume, nodes)))
}
