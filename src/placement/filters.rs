//! The scheduler's tests of one node.

use super::pod_affinity::Neighbours;
use super::spread::Skews;
use super::{Cause, Search};
use crate::model::{Name, Node, NodeSelector, Requirement, Spec, Taint, Volume};
use crate::store::{Nodes, Tally};
use crate::work::OverLimit;

/// Whether a test is of a node, or of the class in the census that the node stands for.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    Node,
    /// What may differ within the class is taken to pass.
    Class(&'a Nodes),
}

impl Scope<'_> {
    pub fn knows_label(self, key: &str) -> bool {
        match self {
            Self::Node => true,
            Self::Class(nodes) => nodes.is_broad(key),
        }
    }

    pub fn knows_tally(self, key: &str, tally: &Tally) -> bool {
        tally.splits_classes || self.knows_label(key)
    }

    fn label_holds(self, node: &Node, label: &Requirement) -> bool {
        !self.knows_label(&label.key) || label.accepts(node.labels.get(&label.key))
    }
}

pub struct Filters<'a> {
    pub search: &'a Search<'a>,
    pub volumes: Vec<&'a Volume>,
    neighbours: Neighbours<'a>,
    skews: Skews<'a>,
    /// In steps, of the test of one node, its taints aside.
    cost: usize,
}

/// What it costs to test a node's labels against a pod's node selector and affinity.
pub fn selection_cost(spec: &Spec) -> usize {
    spec.node_selector.iter().count() + affinity_cost(spec.node_affinity.as_ref())
}

fn affinity_cost(affinity: Option<&NodeSelector>) -> usize {
    affinity.into_iter().flat_map(NodeSelector::requirements).map(Requirement::cost).sum()
}

pub fn repelling_taint<'n>(spec: &Spec, node: &'n Node) -> Option<&'n Taint> {
    node.taints.iter().find(|taint| taint.repels() && !spec.tolerates(taint))
}

fn require(holds: bool, cause: Cause) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(cause) }
}

impl<'a> Filters<'a> {
    pub fn new(search: &'a Search<'a>, volumes: Vec<&'a Volume>) -> Result<Self, OverLimit> {
        let spec = &search.template.spec;
        let (neighbours, skews) = (Neighbours::new(search)?, Skews::new(search)?);
        let of_volumes = volumes.iter().map(|it| 1 + affinity_cost(it.node_affinity.as_deref()));
        let cost = 1
            + selection_cost(spec)
            + of_volumes.sum::<usize>()
            + spec.host_ports.len()
            + neighbours.cost()
            + spec.spread.len()
            + spec.requests.iter().count();
        Ok(Self { search, volumes, neighbours, skews, cost })
    }

    /// Gives the first constraint that the node fails.
    pub fn test(&self, node: &Node) -> Result<Result<(), Cause>, OverLimit> {
        Ok(self.test_in(Scope::Node, node)?.and_then(|()| self.has_room(node)))
    }

    /// Tests all but the room.
    pub fn test_in(&self, scope: Scope, node: &Node) -> Result<Result<(), Cause>, OverLimit> {
        let tolerations = self.search.template.spec.tolerations.len();
        self.search.work.spend(self.cost + node.taints.len() * tolerations)?;
        let reaches_all = || self.volumes.iter().all(|volume| reaches(scope, node, volume));
        Ok(self
            .is_open(node)
            .and_then(|()| require(self.selects(scope, node), Cause::NotSelected))
            .and_then(|()| require(reaches_all(), Cause::Volume))
            .and_then(|()| self.has_ports(node))
            .and_then(|()| self.neighbours.admit(scope, self.search.snapshot, node))
            .and_then(|()| self.skews.admit(scope, node))
            .and_then(|()| self.has_devices(node)))
    }

    fn is_open(&self, node: &Node) -> Result<(), Cause> {
        let spec = &self.search.template.spec;
        if self.search.closed == Some(node.name()) || node.deleting {
            Err(Cause::Drained)
        } else if node.cordoned && !spec.tolerates(&Taint::CORDON) {
            Err(Cause::Cordoned)
        } else if !node.ready {
            Err(Cause::NotReady)
        } else {
            repelling_taint(spec, node).map_or(Ok(()), |taint| Err(Cause::Taint(taint.key.clone())))
        }
    }

    fn selects(&self, scope: Scope, node: &Node) -> bool {
        let spec = &self.search.template.spec;
        let has =
            |(key, value): &(Name, Name)| !scope.knows_label(key) || node.labels.has(key, value);
        match scope {
            Scope::Node => spec.selects(node),
            Scope::Class(_) => {
                let may_match = |it: &NodeSelector| {
                    it.matches_by(|label| scope.label_holds(node, label), |_| true)
                };
                spec.node_selector.iter().all(has)
                    && spec.node_affinity.as_ref().is_none_or(may_match)
            }
        }
    }

    fn has_ports(&self, node: &Node) -> Result<(), Cause> {
        let search = self.search;
        let taken = search.template.spec.host_ports.iter().find(|wanted| {
            let mut users = search.snapshot.pods_on_port(node.name(), wanted.port);
            users.any(|pod| {
                search.host_name(pod).is_some()
                    && pod.spec.host_ports.iter().any(|used| used.collides_with(wanted))
            })
        });
        taken.map_or(Ok(()), |taken| Err(Cause::HostPort(taken.port)))
    }

    /// Unlike a lack of room, no autoscaler helps where no node has the device at all.
    fn has_devices(&self, node: &Node) -> Result<(), Cause> {
        let mut requests = self.search.template.spec.requests.iter();
        let missing = requests.find(|(resource, wanted)| {
            *wanted > 0 && resource.contains('/') && node.allocatable.get(resource) == 0
        });
        missing.map_or(Ok(()), |(device, _)| Err(Cause::NoDevice(device.clone())))
    }

    pub fn has_room(&self, node: &Node) -> Result<(), Cause> {
        let search = self.search;
        let load = search.snapshot.pods.load(node.name());
        let leaving = || search.gone.iter().filter(|pod| pod.occupies() == Some(node.name()));
        let lacking = search.template.spec.requests.iter().find(|(resource, wanted)| {
            let free = node.allocatable.get(resource) - load.map_or(0, |load| load.get(resource));
            let freed = || leaving().map(|pod| pod.spec.requests.get(resource)).sum::<i128>();
            *wanted > free && *wanted > free + freed()
        });
        lacking.map_or(Ok(()), |(resource, _)| Err(Cause::Insufficient(resource.clone())))
    }
}

fn reaches(scope: Scope, node: &Node, volume: &Volume) -> bool {
    let in_zone = |(key, zones): &(Name, Name)| {
        let current =
            Volume::TOPOLOGY.iter().find(|names| names[1] == key.as_str()).map(|names| names[0]);
        let own = node.labels.get(key).or_else(|| node.labels.get(current?));
        own.is_some_and(|own| zones.split("__").any(|zone| zone == own))
    };
    let keys = || Volume::TOPOLOGY.as_flattened().iter();
    let has_topology = || {
        keys().any(|key| node.labels.get(key).is_some()) && keys().all(|key| scope.knows_label(key))
    };
    // Kubernetes holds a volume's affinity against the labels alone, so any `matchFields` pass.
    let matches =
        |it: &NodeSelector| it.matches_by(|label| scope.label_holds(node, label), |_| true);
    volume.node_affinity.as_deref().is_none_or(matches)
        && (volume.zones.iter().all(in_zone) || !has_topology())
}
