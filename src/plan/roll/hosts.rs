//! What stops with a machine although no drain moves it: the control plane, DaemonSets that serve
//! other nodes, and its place in load balancers.

use super::{Concern, Impact, Terms};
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
pub fn concerns(world: World, terms: &Terms, node: &Node, away: &Away) -> Vec<Concern> {
    let finish = terms.finish;
    let groups = groups(world, finish, node).into_iter().filter(|_| terms.has_step());
    let (control_plane, others): (Vec<_>, Vec<_>) =
        groups.partition(HostGroup::is_of_control_plane);
    let of = |group: &HostGroup| concern(world, finish, group, node, away);
    // To its users, etcd and the API servers are one thing.
    let control_plane = Concern::worst(control_plane.iter().filter_map(of));
    control_plane.into_iter().chain(others.iter().filter_map(of)).collect()
}

/// With neither `--reboot` nor `--delete`, nothing shows a shutdown that a step has set going. So
/// the machines that have `stepped` may all stop, together with this one.
pub fn if_steps_stop_machines(world: World, node: &Node, stepped: &Away) -> Option<Concern> {
    groups(world, Finish::Cordon, node).into_iter().find_map(|group| {
        let Spare::Never { up, size } = group.can_spare(world, node, stepped) else { return None };
        let message = format!(
            "if the step stops {} and the nodes before it, {} has {up} of {size} members up. \
             Add --reboot, so that each is waited for, or roll this one later.",
            node.name(),
            group.id().name
        );
        let (workload, harm) = (Some(group.id()), Some(Harm::Restart));
        Some(Concern { workload, harm, ..Concern::plain(Impact::Blocked, message) })
    })
}

fn concern(
    world: World,
    finish: Finish,
    group: &HostGroup,
    node: &Node,
    away: &Away,
) -> Option<Concern> {
    let (name, returns) = (node.name(), finish != Finish::Delete);
    let (impact, message) = match spare(world, group, node, away) {
        Spare::Now if *group == HostGroup::Etcd && !returns => {
            (Impact::Notice, format!("{name} is a member of etcd: have --exec take it out."))
        }
        Spare::Now => return None,
        Spare::Later => (Impact::Wait, awaited(group)),
        Spare::Never { up, size } if group.is_of_control_plane() => {
            let short =
                format!("without {name}, {} has {up} of {size} members up", group.id().name);
            match returns && size <= 2 {
                true => (
                    Impact::Downtime,
                    format!("{short}, so the API server may be away until it is back."),
                ),
                false => {
                    let exit = how_to_spare(world, group, node, away);
                    (Impact::Blocked, format!("{short}, which is too few. {exit}"))
                }
            }
        }
        Spare::Never { .. } => {
            let what = match group {
                HostGroup::LoadBalancers => "a load balancer has no other node to send to".into(),
                _ => format!("{} serves from no other node", group.id()),
            };
            let until = if returns { "until it is back" } else { "for good" };
            (Impact::Downtime, format!("{what}, so that is down with {name}, {until}."))
        }
    };
    let harm = if returns { Harm::Restart } else { Harm::Stranded };
    let harm = (impact >= Impact::Downtime).then_some(harm);
    Some(Concern { workload: Some(group.id()), harm, ..Concern::plain(impact, message) })
}

fn how_to_spare(world: World, group: &HostGroup, node: &Node, away: &Away) -> &'static str {
    let undeleted = Away { out: away.out.clone(), ..Away::default() };
    let counts_deleted_members = *group == HostGroup::Etcd
        && group.can_spare(world, node, away) != group.can_spare(world, node, &undeleted);
    match counts_deleted_members {
        true => {
            "Those that the roll deletes still count, as nothing shows that they have left etcd. \
             Leave this node out with --skip-blocked, see that they have, and then roll it alone."
        }
        false => "Add or mend one first.",
    }
}
