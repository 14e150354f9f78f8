//! What stops with a machine although no drain moves it: the control plane, DaemonSets that serve
//! other nodes, and its place in load balancers.

use super::{Concern, Impact};
use crate::api::{Finish, Harm};
use crate::groups::{Away, HostGroup, Spare, World, serving};
use crate::model::{Node, Pod, Service, TrafficPolicy};

/// The groups on the node that must keep a member up elsewhere.
pub fn groups(world: World, finish: Finish, node: &Node) -> Vec<HostGroup> {
    let mut groups = HostGroup::all_on(world, node);
    groups.retain(|group| match group {
        _ if finish == Finish::Cordon => group.is_of_control_plane(),
        HostGroup::DaemonSet { serves, .. } => *serves,
        _ => true,
    });
    groups
}

pub fn spare(world: World, group: &HostGroup, node: &Node, away: &Away) -> Spare {
    match group {
        HostGroup::LoadBalancers => in_balancers(world, node, away, |pod| pod.stays_on_node),
        _ => group.can_spare(world, node, away),
    }
}

/// Whether load balancers can do without the node, where only these of its pods count.
pub fn in_balancers(world: World, node: &Node, away: &Away, counts: fn(&Pod) -> bool) -> Spare {
    let snapshot = world.snapshot;
    let of_service = |service: &Service| {
        let mut spare = Spare::Never { up: 0, size: 1 };
        for pod in snapshot.pods.select(&service.key.namespace, &service.selector) {
            let Some(other) = snapshot.node_of(pod).filter(|it| it.key != node.key) else {
                continue;
            };
            if away.will_rejoin_balancers(other) {
                spare = Spare::Later;
            } else if serving(world, pod).is_ok()
                && !other.is_excluded_from_balancers()
                && !away.gone.contains(other.name())
            {
                return Spare::Now;
            }
        }
        spare
    };
    let pods = snapshot.pods_on(node.name()).into_iter();
    let services = pods
        .filter(|pod| counts(pod) && serving(world, pod).is_ok())
        .flat_map(|pod| snapshot.services_of(pod))
        .filter(|service| service.balanced_to == Some(TrafficPolicy::Local));
    let of_nodes = HostGroup::LoadBalancers.can_spare(world, node, away);
    services.map(of_service).fold(of_nodes, Spare::max)
}

pub fn awaited(group: &HostGroup) -> String {
    match group {
        HostGroup::Etcd | HostGroup::ApiServers => "the control plane to be whole".into(),
        HostGroup::LoadBalancers => "another node to serve the load balancers".into(),
        HostGroup::DaemonSet { .. } => format!("{} to be up on another node", group.id()),
    }
}

/// What the node's step costs.
pub fn concerns(world: World, finish: Finish, node: &Node, away: &Away) -> Vec<Concern> {
    let groups = groups(world, finish, node).into_iter().filter(|_| finish != Finish::Cordon);
    let (control_plane, others): (Vec<_>, Vec<_>) =
        groups.partition(HostGroup::is_of_control_plane);
    let of = |group: &HostGroup| concern(world, finish, group, node, away);
    // To its users, etcd and the API servers are one thing.
    let control_plane = Concern::worst(control_plane.iter().filter_map(of));
    control_plane.into_iter().chain(others.iter().filter_map(of)).collect()
}

fn concern(
    world: World,
    finish: Finish,
    group: &HostGroup,
    node: &Node,
    away: &Away,
) -> Option<Concern> {
    let (name, reboots) = (node.name(), finish == Finish::Reboot);
    let (impact, message) = match spare(world, group, node, away) {
        Spare::Now if *group == HostGroup::Etcd && !reboots => {
            (Impact::Notice, format!("{name} is a member of etcd: have --exec take it out."))
        }
        Spare::Now => return None,
        Spare::Later => (Impact::Wait, awaited(group)),
        Spare::Never { up, size } if group.is_of_control_plane() => {
            let short =
                format!("without {name}, {} has {up} of {size} members up", group.id().name);
            match reboots && size <= 2 {
                true => (
                    Impact::Downtime,
                    format!("{short}, so the API server may be away until it is back."),
                ),
                false => {
                    (Impact::Blocked, format!("{short}, which is too few. Add or mend one first."))
                }
            }
        }
        Spare::Never { .. } => {
            let what = match group {
                HostGroup::LoadBalancers => "a load balancer has no other node to send to".into(),
                _ => format!("{} serves from no other node", group.id()),
            };
            let until = if reboots { "until it is back" } else { "for good" };
            (Impact::Downtime, format!("{what}, so that is down with {name}, {until}."))
        }
    };
    let harm = if reboots { Harm::Restart } else { Harm::Stranded };
    let harm = (impact >= Impact::Downtime).then_some(harm);
    Some(Concern { workload: Some(group.id()), harm, ..Concern::plain(impact, message) })
}
