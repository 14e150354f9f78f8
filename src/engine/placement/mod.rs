//! Where could this pod run? It applies the default scheduler's hard constraints, and says so when
//! a pod has one that it does not model.

mod causes;
mod pins;
mod pod_affinity;
mod shortcuts;
mod spread;
mod tallied;
#[cfg(test)]
mod tests;

pub use causes::{Cause, Causes};
pub use pins::{is_local, is_pinned, without_pins};
use rustc_hash::FxHashSet;
pub use shortcuts::Shortcuts;
pub use tallied::with_tallies;

use self::pod_affinity::Neighbours;
use self::spread::Skews;
use crate::model::{Key, Name, Node, OwnerKind, Pod, Shared, Taint, Template, Unmodelled, Volume};
use crate::store::{Snapshot, Subject, Tally};

/// In steps. A failed search of 5,000 nodes takes about a tenth of it.
const COSTLIEST: u64 = 2_000_000;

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

/// The pod that the owner would create in this one's place.
pub fn successor(snapshot: &Snapshot, pod: &Pod) -> Template {
    let Some(workload) =
        pod.owner.as_ref().and_then(|owner| snapshot.workload(&pod.key.namespace, owner))
    else {
        return pod.template();
    };
    let mut template = workload.template.clone();
    if let Some(spec) = template.spec.with_device_tolerations_of(&pod.spec) {
        template.spec = Shared::new(spec);
    }
    if !pod.is_owned_by(OwnerKind::StatefulSet) {
        return template;
    }
    // A StatefulSet gives the successor the same identity and claims.
    const IDENTITY: [&str; 3] = [
        "statefulset.kubernetes.io/pod-name",
        "apps.kubernetes.io/pod-index",
        "controller-revision-hash",
    ];
    let identity = pod.labels.iter().filter(|(key, _)| IDENTITY.contains(&key.as_str()));
    Template {
        labels: Shared::new(template.labels.iter().chain(identity).cloned().collect()),
        spec: template.spec,
        claims: pod.claims.clone(),
    }
}

pub struct Search<'a> {
    snapshot: &'a Snapshot,
    namespace: &'a Name,
    template: &'a Template,
    gone: Vec<&'a Pod>,
    gone_keys: FxHashSet<&'a Key>,
    closed: Option<&'a Name>,
    shortcuts: Option<&'a Shortcuts>,
}

impl<'a> Search<'a> {
    pub fn new(snapshot: &'a Snapshot, namespace: &'a Name, template: &'a Template) -> Self {
        Self {
            snapshot,
            namespace,
            template,
            gone: Vec::new(),
            gone_keys: FxHashSet::default(),
            closed: None,
            shortcuts: None,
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

    pub fn using(self, shortcuts: Option<&'a Shortcuts>) -> Self {
        Self { shortcuts, ..self }
    }

    pub fn run(&self) -> Placement {
        crate::effort::within(COSTLIEST, || self.search()).unwrap_or(Placement {
            found: Err(Causes::default()),
            unmodelled: Some(Unmodelled::TooCostly),
        })
    }

    fn search(&self) -> Placement {
        let claims = self.template.claims.iter();
        let volumes: Vec<&Volume> =
            claims.filter_map(|claim| self.snapshot.volume_of(self.namespace, claim)).collect();
        let unbound =
            (volumes.len() < self.template.claims.len()).then_some(Unmodelled::UnboundVolume);
        let unmodelled = self.template.spec.unmodelled.or(unbound);
        if let Some(causes) = self.shortcuts.and_then(|known| known.failure(self)) {
            return Placement { found: Err(causes), unmodelled };
        }

        let (neighbours, skews) = (Neighbours::new(self), Skews::new(self));
        let mut causes = Causes::default();
        // Nodes with names close to the old one are likely to be in the same pool.
        let start = self.shortcuts.and_then(|known| known.start(self)).or(self.closed);
        for node in self.snapshot.nodes.around(start.map_or("", Name::as_str)) {
            let fits = self
                .is_open(node)
                .and_then(|()| {
                    self.template.spec.selects(node).then_some(()).ok_or(Cause::NotSelected)
                })
                .and_then(|()| {
                    volumes
                        .iter()
                        .all(|volume| reaches(node, volume))
                        .then_some(())
                        .ok_or(Cause::Volume)
                })
                .and_then(|()| self.has_ports(node))
                .and_then(|()| neighbours.admit(self.snapshot, node))
                .and_then(|()| skews.admit(node))
                .and_then(|()| self.has_room(node));
            match fits {
                Ok(()) => return Placement { found: Ok(node.name().clone()), unmodelled },
                Err(cause) => causes.add(cause, node.name()),
            }
        }
        Placement { found: Err(causes), unmodelled }
    }

    /// The snapshot's count of these pods, if it keeps one.
    fn tally(&self, subject: &Subject) -> Option<Tally> {
        let gone = self.gone.iter().filter_map(|pod| self.snapshot.pods.get(&pod.key));
        self.snapshot.tallies()?.without(subject, gone)
    }

    /// Where the scheduler would count the pod.
    fn host_name<'p>(&self, pod: &'p Pod) -> Option<&'p Name> {
        pod.occupies().filter(|_| !self.gone_keys.contains(&pod.key))
    }

    fn host_of(&self, pod: &Pod) -> Option<&'a Node> {
        self.snapshot.node(self.host_name(pod)?)
    }

    fn is_open(&self, node: &Node) -> Result<(), Cause> {
        if self.closed == Some(node.name()) || node.deleting {
            Err(Cause::Drained)
        } else if node.cordoned && !self.template.spec.tolerates(&Taint::CORDON) {
            Err(Cause::Cordoned)
        } else if !node.ready {
            Err(Cause::NotReady)
        } else {
            self.repelling_taint(node).map_or(Ok(()), |taint| Err(Cause::Taint(taint.key.clone())))
        }
    }

    fn repelling_taint<'n>(&self, node: &'n Node) -> Option<&'n Taint> {
        node.taints.iter().find(|taint| taint.repels() && !self.template.spec.tolerates(taint))
    }

    fn has_ports(&self, node: &Node) -> Result<(), Cause> {
        let taken = self.template.spec.host_ports.iter().find(|wanted| {
            let mut users = self.snapshot.pods_on_port(node.name(), wanted.port);
            users.any(|pod| {
                self.host_name(pod).is_some()
                    && pod.spec.host_ports.iter().any(|used| used.collides_with(wanted))
            })
        });
        taken.map_or(Ok(()), |taken| Err(Cause::HostPort(taken.port)))
    }

    fn has_room(&self, node: &Node) -> Result<(), Cause> {
        let load = self.snapshot.pods.load(node.name());
        let leaving = || self.gone.iter().filter(|pod| pod.occupies() == Some(node.name()));
        let mut lacking = None;
        for (resource, wanted) in self.template.spec.requests.iter() {
            let free = node.allocatable.get(resource) - load.map_or(0, |load| load.get(resource));
            if wanted > free
                && wanted
                    > free + leaving().map(|pod| pod.spec.requests.get(resource)).sum::<i128>()
            {
                // No autoscaler helps where no node has the device at all.
                if node.allocatable.get(resource) == 0 && resource.contains('/') {
                    return Err(Cause::NoDevice(resource.clone()));
                }
                lacking.get_or_insert(resource);
            }
        }
        lacking.map_or(Ok(()), |resource| Err(Cause::Insufficient(resource.clone())))
    }
}

fn reaches(node: &Node, volume: &Volume) -> bool {
    let in_zone = |(key, zones): &(Name, Name)| {
        let current =
            Volume::TOPOLOGY.iter().find(|names| names[1] == key.as_str()).map(|names| names[0]);
        let own = node.labels.get(key).or_else(|| node.labels.get(current?));
        own.is_some_and(|own| zones.split("__").any(|zone| zone == own))
    };
    let has_topology =
        || Volume::TOPOLOGY.as_flattened().iter().any(|key| node.labels.get(key).is_some());
    volume.node_affinity.as_ref().is_none_or(|affinity| affinity.matches_labels(node))
        && (volume.zones.iter().all(in_zone) || !has_topology())
}
