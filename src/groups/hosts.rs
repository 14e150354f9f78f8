//! The groups whose members no drain moves. They stop when their machines do.

use std::collections::BTreeSet;

use super::{Floor, World, is_overdue, serving};
use crate::api::WorkloadId;
use crate::model::{Name, Node, Owner, OwnerKind, Pod, Requirement, Selector};

const ETCD_ROLES: [&str; 1] = ["node-role.kubernetes.io/etcd"];
const API_SERVER_ROLES: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/controlplane",
    "node-role.kubernetes.io/master",
];

#[derive(Clone, Debug, PartialEq)]
pub enum HostGroup {
    Etcd,
    ApiServers,
    /// The nodes to which load balancers may send traffic.
    LoadBalancers,
    DaemonSet {
        namespace: Name,
        owner: Owner,
        /// It takes requests from other nodes.
        serves: bool,
    },
}

/// What is known of the other nodes, beyond what they show.
#[derive(Clone, Default)]
pub struct Away {
    /// A roll is at work on them.
    pub out: BTreeSet<Name>,
    /// They will have been deleted by then.
    pub gone: BTreeSet<Name>,
    /// Members of etcd whose Nodes have been deleted. Nothing shows whether they have left it.
    pub deleted_voters: usize,
}

impl Away {
    /// Whether a reboot keeps the node out of the load balancers, also one of another roll.
    pub fn will_rejoin_balancers(&self, node: &Node) -> bool {
        self.out.contains(node.name()) || (node.is_rebooting() && node.is_excluded_from_balancers())
    }
}

/// Whether a group can do without one more of its members, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spare {
    Now,
    /// Once another is back.
    Later,
    Never {
        up: usize,
        size: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Up,
    Returning,
    Down,
}

fn has_role(node: &Node, roles: &[&str]) -> bool {
    roles.iter().any(|role| node.labels.get(role).is_some())
}

fn state_of_node(world: World, node: &Node, away: &Away) -> State {
    let is_recent = |since| world.now.duration_since(since) < world.policy.time_to_recover();
    match () {
        _ if away.gone.contains(node.name()) || node.is_out_of_service() => State::Down,
        _ if away.out.contains(node.name()) => State::Returning,
        _ if node.ready => State::Up,
        _ if node.ready_changed.is_some_and(is_recent) => State::Returning,
        _ => State::Down,
    }
}

fn state_of_pod(world: World, pod: &Pod) -> State {
    match serving(world, pod) {
        Ok(()) => State::Up,
        Err(_) if is_overdue(world, pod) => State::Down,
        Err(_) => State::Returning,
    }
}

impl HostGroup {
    /// Those in which the node has a member that is up.
    pub fn all_on(world: World, node: &Node) -> Vec<Self> {
        let pods = world.snapshot.pods_on(node.name());
        let is_of_control_plane = has_role(node, &ETCD_ROLES)
            || has_role(node, &API_SERVER_ROLES)
            || pods.iter().any(|pod| pod.is_static());
        let is_member = |group: &Self| {
            group.nodes(world).iter().any(|it| it.key == node.key)
                && group.state(world, node, &Away::default()) != State::Down
        };
        let roles = [Self::Etcd, Self::ApiServers].into_iter();
        let mut groups = Vec::from_iter(roles.filter(|it| is_of_control_plane && is_member(it)));
        if node.ready && !node.is_excluded_from_balancers() && world.snapshot.has_load_balancers() {
            groups.push(Self::LoadBalancers);
        }
        for pod in pods.into_iter().filter(|pod| serving(world, pod).is_ok()) {
            if let Some(owner) = pod.owner.as_deref().filter(|it| it.kind == OwnerKind::DaemonSet) {
                let serves =
                    !pod.spec.host_ports.is_empty() || !world.snapshot.services_of(pod).is_empty();
                let (namespace, owner) = (pod.key.namespace.clone(), owner.clone());
                groups.push(Self::DaemonSet { namespace, owner, serves });
            }
        }
        groups
    }

    pub fn id(&self) -> WorkloadId {
        let (namespace, kind, name) = match self {
            Self::Etcd => ("", "ControlPlane", "etcd"),
            Self::ApiServers => ("", "ControlPlane", "kube-apiserver"),
            Self::LoadBalancers => ("", "Service", "load-balancers"),
            Self::DaemonSet { namespace, owner, .. } => (&**namespace, "DaemonSet", &*owner.name),
        };
        WorkloadId { namespace: namespace.into(), kind: kind.into(), name: name.into() }
    }

    pub fn is_of_control_plane(&self) -> bool {
        matches!(self, Self::Etcd | Self::ApiServers)
    }

    pub fn floor(&self) -> Floor {
        if *self == Self::Etcd { Floor::Majority } else { Floor::One }
    }

    /// The mirrors of the role's static pods, as kubeadm and its like label them.
    fn static_pods<'a>(&self, world: World<'a>) -> Vec<&'a Pod> {
        let component = if *self == Self::Etcd { "etcd" } else { "kube-apiserver" };
        let selector = Selector::from_iter([Requirement::equal("component", component)]);
        let mut pods = world.snapshot.pods.select("kube-system", &selector);
        pods.retain(|pod| pod.is_static());
        pods
    }

    /// The nodes that have a role of the control plane.
    fn nodes<'a>(&self, world: World<'a>) -> Vec<&'a Node> {
        let roles: &[&str] = if *self == Self::Etcd { &ETCD_ROLES } else { &API_SERVER_ROLES };
        let hosts =
            BTreeSet::from_iter(self.static_pods(world).into_iter().flat_map(Pod::node_name));
        let is_member = |it: &&Node| has_role(it, roles) || hosts.contains(it.name());
        let nodes = world.snapshot.nodes.iter().filter(|node| !node.is_planned);
        let nodes = Vec::from_iter(nodes.filter(is_member));
        // Where nothing shows etcd, as on Talos, it most likely runs beside the API servers.
        if nodes.is_empty() && *self == Self::Etcd { Self::ApiServers.nodes(world) } else { nodes }
    }

    fn state(&self, world: World, node: &Node, away: &Away) -> State {
        let of_node = state_of_node(world, node, away);
        if of_node != State::Up {
            return of_node;
        }
        let mut pods = self.static_pods(world).into_iter();
        let own = pods.find(|pod| pod.node_name() == Some(node.name()));
        own.map_or(State::Up, |pod| state_of_pod(world, pod))
    }

    pub fn can_spare(&self, world: World, node: &Node, away: &Away) -> Spare {
        let snapshot = world.snapshot;
        let is_other = |other: &&Node| other.key != node.key && !other.is_planned;
        match self {
            Self::Etcd | Self::ApiServers => {
                let others = self.nodes(world).into_iter().filter(is_other);
                let states = Vec::from_iter(others.map(|other| self.state(world, other, away)));
                let up = states.iter().filter(|it| **it == State::Up).count();
                let deleted = if *self == Self::Etcd { away.deleted_voters } else { 0 };
                let size = 1 + states.len() + deleted;
                match () {
                    // They go one at a time, however many there are.
                    _ if states.contains(&State::Returning) => Spare::Later,
                    _ if up >= self.floor().of(size) => Spare::Now,
                    _ => Spare::Never { up, size },
                }
            }
            Self::LoadBalancers => {
                let state = |other: &Node| match state_of_node(world, other, away) {
                    State::Up if other.is_excluded_from_balancers() => State::Returning,
                    state => state,
                };
                let is_member =
                    |it: &&Node| !it.is_excluded_from_balancers() || away.will_rejoin_balancers(it);
                one_stays(snapshot.nodes.iter().filter(is_other).filter(is_member).map(state))
            }
            Self::DaemonSet { namespace, owner, .. } => {
                one_stays(snapshot.pods_under(namespace, owner).filter_map(|pod| {
                    let other = snapshot.node_of(pod).filter(is_other)?;
                    Some(match state_of_node(world, other, away) {
                        State::Up => state_of_pod(world, pod),
                        state => state,
                    })
                }))
            }
        }
    }
}

/// Stops at the first that is up, so that a large group costs no more than a small one.
fn one_stays(others: impl Iterator<Item = State>) -> Spare {
    let (mut size, mut is_returning) = (1, false);
    for state in others {
        if state == State::Up {
            return Spare::Now;
        }
        (size, is_returning) = (size + 1, is_returning || state == State::Returning);
    }
    if is_returning { Spare::Later } else { Spare::Never { up: 0, size } }
}
