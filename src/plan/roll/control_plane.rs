//! The nodes of the control plane. Their static pods are never evicted, but end with the node.

use super::{Concern, Impact};
use crate::api::Finish;
use crate::groups::{Floor, World, is_overdue, serving};
use crate::model::{Name, Node, OwnerKind, Pod};

const ROLES: [&str; 3] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
    "node-role.kubernetes.io/etcd",
];

pub fn is_member(node: &Node) -> bool {
    ROLES.iter().any(|role| node.labels.get(role).is_some())
}

fn members(world: World<'_>) -> impl Iterator<Item = &Node> {
    world.snapshot.nodes.iter().filter(|node| is_member(node))
}

#[derive(PartialEq)]
enum State {
    Up,
    Starting,
    Down,
}

fn state(world: World, node: &Node) -> State {
    let is_static = |pod: &Pod| pod.stays_on_node && !pod.is_owned_by(OwnerKind::DaemonSet);
    let mut down = world.snapshot.pods_on(node.name());
    down.retain(|pod| is_static(pod) && pod.is_active() && serving(world, pod).is_err());
    let is_recent = |since| world.now.duration_since(since) < world.policy.patience;
    match (node.ready, down.is_empty()) {
        (true, true) => State::Up,
        (true, false) if !down.iter().any(|pod| is_overdue(world, pod)) => State::Starting,
        (false, _) if node.ready_changed.is_some_and(is_recent) => State::Starting,
        _ => State::Down,
    }
}

/// Whether another of its nodes is on its way back.
pub fn is_recovering(world: World, except: &Name) -> bool {
    members(world).any(|node| node.name() != except && state(world, node) == State::Starting)
}

/// What losing this node costs, once the nodes in `deleted` have gone.
pub fn concern(world: World, finish: Finish, node: &Node, deleted: &[&Node]) -> Option<Concern> {
    if finish == Finish::Cordon || !is_member(node) {
        return None;
    }
    let is_other =
        |other: &&Node| other.key != node.key && deleted.iter().all(|gone| gone.key != other.key);
    let others: Vec<&Node> = members(world).filter(is_other).collect();
    let up = others.iter().filter(|other| state(world, other) != State::Down).count();
    let (name, size) = (node.name(), others.len() + 1);
    let short = format!("without {name}, {up} of the control plane's {size} nodes are up");
    let (impact, message) = match (up >= Floor::Majority.of(size), finish) {
        (true, Finish::Delete) => (
            Impact::Notice,
            format!("{name} is of the control plane: have --exec take it out of etcd."),
        ),
        (true, _) => return None,
        (false, Finish::Reboot) if size <= 2 => {
            (Impact::Downtime, format!("{short}, so the API server may be away until it is back."))
        }
        (false, _) => {
            (Impact::Blocked, format!("{short}, which is no majority. Add or mend one first."))
        }
    };
    Some(Concern::plain(impact, message))
}
