//! The decisions of `drainguard drain`: what each node costs, in which order the nodes go, and
//! which of them can go together.

mod concern;
mod control_plane;
mod demands;
mod recovery;
mod room;
mod terms;
#[cfg(test)]
mod tests;
mod wave;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

pub use crate::api::WorkloadId;
pub use concern::{Concern, Impact};
pub use recovery::Recovery;
use serde::Serialize;
pub use terms::{Consent, Terms};
pub use wave::Waves;

use super::{Deletions, Fate, Plan};
use crate::api::{Finding, Finish, Outlook, Reason};
use crate::groups::{NodeRequest, World};
use crate::model::{Name, Node, Pod};
use crate::placement::with_census;
use crate::policy::Role;
use crate::rules::{judge_node, termination};

/// What draining one node will meet.
#[derive(Clone, Debug, Serialize)]
pub struct NodePlan {
    pub name: Name,
    /// How many must move.
    pub pods: usize,
    /// The worst first.
    #[serde(rename = "notes")]
    pub concerns: Vec<Concern>,
}

impl NodePlan {
    fn has(&self, impact: Impact) -> bool {
        self.concerns.iter().any(|concern| concern.impact == impact)
    }

    fn only_lacks_room(&self) -> bool {
        let grave = || self.concerns.iter().filter(|concern| concern.impact >= Impact::Downtime);
        grave().any(|concern| concern.reason == Some(Reason::NowhereToGo))
            && !self.has(Impact::Blocked)
    }

    pub fn is_refused(&self, consent: Consent) -> bool {
        self.has(Impact::Blocked) || (self.has(Impact::Downtime) && !consent.downtime)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// In the order in which they start.
    pub nodes: Vec<NodePlan>,
    /// The nodes that can go together. A run does not wait for a whole wave to end.
    pub waves: Vec<Vec<Name>>,
    /// Left out, as they are blocked or would cause downtime.
    pub skipped: Vec<NodePlan>,
}

pub struct Request<'a> {
    pub nodes: &'a [Name],
    /// Those of them that an earlier run began.
    pub under_way: &'a [Name],
    pub max_parallel: usize,
    pub skip_refused: bool,
}

impl Schedule {
    /// `world` has the policy `for_a_roll`.
    pub fn new(world: World, terms: &Terms, request: &Request) -> Self {
        let reboots = terms.finish == Finish::Reboot;
        let counted = with_census(world.snapshot, world.policy.large_group);
        let returning = if reboots { request.under_way } else { &[] };
        let snapshot = room::after_return(World { snapshot: &counted, ..world }, returning);
        let world = World { snapshot: &snapshot, ..world };
        let (mut names, mut skipped) = (request.nodes.to_vec(), Vec::new());
        let mut nodes = loop {
            let mut nodes = if reboots {
                names.chunks(1).flat_map(|alone| assess(world, terms, alone)).collect()
            } else {
                assess(world, terms, &names)
            };
            let before = skipped.len();
            let may_skip = |node: &NodePlan| {
                request.skip_refused
                    && node.is_refused(terms.consent)
                    && !request.under_way.contains(&node.name)
            };
            skipped.extend(
                nodes.extract_if(.., |it| may_skip(it) && (reboots || !it.only_lacks_room())),
            );
            if skipped.len() == before {
                // Each of these makes room for the others, so only a few are left out at a time.
                let refused = nodes.iter().filter(|node| may_skip(node)).count();
                let few = nodes.extract_if(.., |node| may_skip(node)).take(refused.div_ceil(4));
                skipped.extend(few);
            }
            // A node that is left out stays open, which changes where the others' pods can go.
            if reboots || skipped.len() == before {
                break nodes;
            }
            names = nodes.into_iter().map(|node| node.name).collect();
        };

        let mut waves = Waves::new(world, terms.finish, world.now);
        let chains = waves.chains(nodes.iter().map(|node| &node.name));
        let rounds = nodes.len().div_ceil(request.max_parallel);
        nodes.sort_by_cached_key(|node| {
            // A group whose members must go one after another sets the pace, if it is long enough.
            let chain = chains.get(&node.name).copied().filter(|chain| chain * 2 > rounds);
            (
                !request.under_way.contains(&node.name),
                Reverse(chain),
                // Late in a roll, what must restart or switch over lands on a node that is done.
                node.has(Impact::Downtime) || node.has(Impact::Wait),
                has_primary(world, &node.name),
                // Early in it, pods have only nodes to go to that are still to be drained.
                node.pods,
                node.name.clone(),
            )
        });
        let mut queue: Vec<Name> = nodes.iter().map(|node| node.name.clone()).collect();
        let mut order: Vec<Vec<Name>> = Vec::new();
        while !queue.is_empty() {
            let wave = waves.fill(&[], &mut queue, request.max_parallel, |_| true);
            // If every node has to wait for something, the first goes alone.
            order.push(if wave.is_empty() { vec![queue.remove(0)] } else { wave });
        }
        let places: HashMap<&Name, usize> = order.iter().flatten().zip(0..).collect();
        nodes.sort_by_key(|node| places.get(&node.name));
        Self { nodes, waves: order, skipped }
    }

    pub fn concerns(&self) -> impl Iterator<Item = &Concern> {
        self.nodes.iter().flat_map(|node| &node.concerns)
    }

    /// The workloads that it says will go down.
    pub fn downtime(&self) -> BTreeSet<WorkloadId> {
        let losses = self.concerns().filter(|concern| concern.impact == Impact::Downtime);
        losses.filter_map(|concern| concern.workload.clone()).collect()
    }
}

fn has_primary(world: World, node: &Name) -> bool {
    world
        .snapshot
        .pods_on(node)
        .into_iter()
        .any(|pod| world.profile_of(pod).is_some_and(|profile| profile.role(pod) == Role::Primary))
}

/// Closes all these nodes, and drains them in turn.
fn assess(world: World, terms: &Terms, names: &[Name]) -> Vec<NodePlan> {
    let mut plan = Plan::new(world, &terms.caller);
    let nodes: Vec<&Node> = names.iter().filter_map(|name| world.snapshot.node(name)).collect();
    // A roll takes back only its own cordon.
    let stays_cordoned = |node: &Node| terms.finish == Finish::Reboot && node.cordoned;
    for node in &nodes {
        let reboot_intent =
            (node.reboot_intent || terms.finish == Finish::Reboot) && !stays_cordoned(node);
        plan.draft.change_node(node.name(), |node| node.reboot_intent = reboot_intent);
        plan.draft.cordon(node.name());
    }
    let deletions = (terms.finish == Finish::Delete).then(|| Deletions::new(world, &nodes));
    let drain = |(at, node): (usize, &&Node)| {
        let mut pods = plan.drain(node.name());
        pods.retain(|pod| pod.fate != Fate::Stays);
        let for_good =
            stays_cordoned(node).then(|| Terms { finish: Finish::Delete, ..terms.clone() });
        let pod_terms = for_good.as_ref().unwrap_or(terms);
        let known = pods.iter().filter_map(|it| Some((world.snapshot.pods.get(&it.pod)?, it)));
        let mut concerns: Vec<Concern> =
            known.flat_map(|(pod, plan)| pod_terms.concerns(world, pod, plan)).collect();
        // Nothing ends the pods of a dead node, so a run does not wait for that.
        concerns
            .retain(|concern| !node.is_dead(world.now) || concern.reason != Some(Reason::Stuck));
        concerns.extend(control_plane::concern(world, terms.finish, node, &nodes[..at]));
        concerns.extend(stays_cordoned(node).then(|| {
            let message = format!("{} was cordoned by someone else, and stays so.", node.name());
            Concern::plain(Impact::Notice, message)
        }));
        if let Some(deletions) = &deletions {
            let has_blocked_pod = concerns.iter().any(|concern| concern.impact == Impact::Blocked);
            let is_lasting = |finding: &Finding| match finding.reason {
                Reason::VolumesAttached => finding.outlook == Outlook::Action && !has_blocked_pod,
                reason => !matches!(reason, Reason::GuardedPods | Reason::LocalData),
            };
            let findings = teardown(plan.world(), terms, node).into_iter().filter(is_lasting);
            let findings = findings.chain(deletions.lost_data(node, &terms.caller));
            concerns.extend(findings.map(|finding| Concern::about_node(&finding)));
        }
        concerns.sort_by_key(|concern| Reverse(concern.impact));
        NodePlan { name: node.name().clone(), pods: pods.len(), concerns }
    };
    nodes.iter().enumerate().map(drain).collect()
}

fn teardown(world: World, terms: &Terms, node: &Node) -> Vec<Finding> {
    judge_node(world, &NodeRequest::dry_delete(node, &terms.caller)).findings
}

/// Why the node should not be started as the cluster is now, whatever the plan said.
pub fn before_start(world: World, terms: &Terms, node: &Name) -> Option<Concern> {
    let plans = assess(world, terms, std::slice::from_ref(node));
    let concerns = plans.into_iter().flat_map(|plan| plan.concerns);
    Concern::worst(concerns.filter_map(|concern| terms.objection(world.snapshot, &concern)))
}

/// Why the empty node should not be destroyed yet.
pub fn before_deletion(world: World, terms: &Terms, node: &Node) -> Option<Concern> {
    Concern::worst(teardown(world, terms, node).iter().filter(|it| it.blocks()).map(Concern::from))
}

/// What a node waits for while one of its pods is on its way out.
pub fn while_terminating(world: World, pod: &Pod) -> Concern {
    let stuck = termination::judge(world, pod).filter(|it| it.outlook == Outlook::Action);
    stuck.map_or_else(
        || Concern::wait(format!("{} to stop", pod.key)),
        |stuck| Concern::from(&stuck),
    )
}
