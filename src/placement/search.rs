//! Looks for a node that can take a pod.

use rustc_hash::FxHashSet;

use super::filters::Filters;
use super::{Causes, census};
use crate::model::{Key, Name, Node, Pod, Resources, Selector, Template, Unmodelled, Volume};
use crate::store::{Snapshot, Subject, Tally};
use crate::work::{OverLimit, Work};

/// In steps. A failed search of 5,000 nodes takes about a tenth of it.
const COSTLIEST: u64 = 500_000;
/// So many nodes are tried one by one, before a census is asked about the rest.
const NEIGHBOURS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The answer under the constraints that are modelled.
    pub found: Result<Name, Causes>,
    /// With this, the true answer is unknown.
    pub unmodelled: Option<Unmodelled>,
}

impl Placement {
    /// Known to fit nowhere, and more CPU or memory would not change that.
    pub fn is_hopeless(&self) -> bool {
        self.unmodelled.is_none()
            && self.found.as_ref().is_err_and(|causes| !causes.only_lacks_room())
    }
}

/// A node that can take a pod.
#[derive(Clone, Debug)]
pub struct Place {
    pub node: Name,
    /// What it has free beyond the pod's own requests.
    pub spare: Resources,
}

pub struct Search<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) namespace: &'a Name,
    pub(super) template: &'a Template,
    pub(super) gone: Vec<&'a Pod>,
    gone_keys: FxHashSet<&'a Key>,
    pub(super) closed: Option<&'a Name>,
    pub(super) neighbours: usize,
    /// This search's own steps, which are then charged to the decision's.
    pub(super) work: Work,
    decision_work: &'a Work,
}

impl<'a> Search<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        namespace: &'a Name,
        template: &'a Template,
        work: &'a Work,
    ) -> Self {
        Self {
            snapshot,
            namespace,
            template,
            gone: Vec::new(),
            gone_keys: FxHashSet::default(),
            closed: None,
            neighbours: NEIGHBOURS,
            work: Work::new(COSTLIEST.min(work.left())),
            decision_work: work,
        }
    }

    /// As if these pods of the snapshot had left.
    pub fn without(mut self, pods: impl IntoIterator<Item = &'a Pod>) -> Self {
        self.gone.extend(pods.into_iter().filter(|pod| self.gone_keys.insert(&pod.key)));
        self
    }

    /// As if this node took no more pods.
    pub fn closing(self, closed: Option<&'a Name>) -> Self {
        Self { closed, ..self }
    }

    fn volumes(&self) -> Vec<&'a Volume> {
        let claims = self.template.claims.iter();
        claims.filter_map(|claim| self.snapshot.volume_of(self.namespace, claim)).collect()
    }

    pub fn run(self) -> Placement {
        let volumes = self.volumes();
        let unbound =
            (volumes.len() < self.template.claims.len()).then_some(Unmodelled::UnboundVolume);
        let placement = match self.find(volumes) {
            Ok(found) => Placement { found, unmodelled: self.template.spec.unmodelled.or(unbound) },
            Err(OverLimit) => {
                Placement { found: Err(Causes::default()), unmodelled: Some(Unmodelled::TooCostly) }
            }
        };
        _ = self.decision_work.spend(self.work.spent() as usize);
        placement
    }

    /// Every place, or `None` if there are plenty or it costs too much to tell.
    pub fn places(self) -> Option<Vec<Place>> {
        let (filters, mut places) = (Filters::new(&self, self.volumes()).ok()?, Vec::new());
        for node in self.snapshot.nodes.iter() {
            if filters.test(node).ok()?.is_ok() {
                let mut spare = Resources::clone(&node.allocatable);
                spare.subtract(&self.template.spec.requests);
                let load = self.snapshot.pods.load(node.name());
                load.into_iter().for_each(|load| spare.subtract(load));
                places.push(Place { node: node.name().clone(), spare });
            }
            if places.len() == NEIGHBOURS {
                return None;
            }
        }
        Some(places)
    }

    fn find(&self, volumes: Vec<&Volume>) -> Result<Result<Name, Causes>, OverLimit> {
        let (nodes, filters) = (&self.snapshot.nodes, Filters::new(self, volumes)?);
        let census = self.snapshot.census().filter(|_| nodes.count() > self.neighbours);
        // Nodes with names close to the old one are likely to be in the same pool.
        let in_turn = nodes.around(self.closed.map_or("", Name::as_str));
        let mut causes = Causes::default();
        for node in in_turn.take(census.map_or(usize::MAX, |_| self.neighbours)) {
            match filters.test(node)? {
                Ok(()) => return Ok(Ok(node.name().clone())),
                Err(cause) => causes.add(cause, 1, [node.name()]),
            }
        }
        census.map_or(Ok(Err(causes)), |census| census::find(census, &filters))
    }

    /// The census's count of these pods, if there is one.
    pub(super) fn tally(&self, subject: &Subject) -> Option<Tally> {
        let gone = self.gone.iter().filter_map(|pod| self.snapshot.pods.get(&pod.key));
        self.snapshot.census()?.tallies.without(&self.snapshot.nodes, subject, gone)
    }

    /// The pods of a namespace that match, if the search can afford to test them.
    pub(super) fn select(
        &self,
        namespace: &str,
        selector: &Selector,
    ) -> Result<Vec<&'a Pod>, OverLimit> {
        let pods = &self.snapshot.pods;
        self.work.spend((1 + pods.most_selected(namespace, selector)) * selector.cost())?;
        Ok(pods.select(namespace, selector))
    }

    /// Where the scheduler would count the pod.
    pub(super) fn host_name<'p>(&self, pod: &'p Pod) -> Option<&'p Name> {
        pod.occupies().filter(|_| !self.gone_keys.contains(&pod.key))
    }

    pub(super) fn host_of(&self, pod: &Pod) -> Option<&'a Node> {
        self.snapshot.node(self.host_name(pod)?)
    }
}
