//! The decisions of `drainguard drain`: what each node costs, in which order the nodes go, and
//! which of them can go together.

mod control_plane;
mod needs;
mod recovery;
mod room;
mod terms;
#[cfg(test)]
mod tests;
mod wave;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub use recovery::Recovery;
use serde::Serialize;
pub use terms::{Consent, Hold, Impact, Note, Terms, WorkloadId};
pub use wave::Waves;

use super::placement::with_tallies;
use super::rules::termination;
use super::{Fate, Finding, NodeChange, NodeRequest, Plan, Role, World, judge_node};
use crate::api::{Finish, Outlook, Reason};
use crate::model::{Name, Node, Pod};
use crate::store::Snapshot;

/// What draining one node will meet.
#[derive(Clone, Debug, Serialize)]
pub struct NodePlan {
    pub name: Name,
    /// How many must move.
    pub pods: usize,
    /// The worst first.
    pub notes: Vec<Note>,
}

impl NodePlan {
    fn has(&self, impact: Impact) -> bool {
        self.notes.iter().any(|note| note.impact == impact)
    }

    fn only_lacks_room(&self) -> bool {
        let grave = || self.notes.iter().filter(|note| note.impact >= Impact::Downtime);
        grave().any(|note| note.reason == Some(Reason::NowhereToGo)) && !self.has(Impact::Blocked)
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
        let snapshot = with_tallies(world.snapshot, world.policy.large_group);
        let snapshot = room::after_return(&snapshot, if reboots { request.under_way } else { &[] });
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
        nodes.sort_by_cached_key(|node| order.iter().flatten().position(|it| *it == node.name));
        Self { nodes, waves: order, skipped }
    }

    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.nodes.iter().flat_map(|node| &node.notes)
    }

    /// The workloads that it says will go down.
    pub fn downtime(&self) -> BTreeSet<WorkloadId> {
        let losses = self.notes().filter(|note| note.impact == Impact::Downtime);
        losses.filter_map(|note| note.workload.clone()).collect()
    }
}

fn has_primary(world: World, node: &Name) -> bool {
    world.snapshot.pods_on(node).into_iter().any(|pod| {
        let profile = world.policy.profile_of(world.snapshot, pod);
        profile.is_some_and(|profile| profile.role(pod) == Role::Primary)
    })
}

/// Closes all these nodes, and drains them in turn.
fn assess(world: World, terms: &Terms, names: &[Name]) -> Vec<NodePlan> {
    let mut snapshot = Snapshot::clone(world.snapshot);
    let nodes: Vec<&Node> = names.iter().filter_map(|name| world.snapshot.node(name)).collect();
    // A roll takes back only its own cordon.
    let stays_cordoned = |node: &Node| terms.finish == Finish::Reboot && node.cordoned;
    for node in &nodes {
        let reboot_intent =
            (node.reboot_intent || terms.finish == Finish::Reboot) && !stays_cordoned(node);
        snapshot.nodes.insert(Node { reboot_intent, ..room::closed(node) });
    }
    let mut plan = Plan::new(World { snapshot: &snapshot, ..world }, &terms.caller);
    let drain = |(at, node): (usize, &&Node)| {
        let mut steps = plan.drain(node.name());
        steps.retain(|step| step.fate != Fate::Stays);
        let for_good =
            stays_cordoned(node).then(|| Terms { finish: Finish::Delete, ..terms.clone() });
        let pod_terms = for_good.as_ref().unwrap_or(terms);
        let known = steps.iter().filter_map(|it| Some((world.snapshot.pods.get(&it.pod)?, it)));
        let mut notes: Vec<Note> =
            known.flat_map(|(pod, step)| pod_terms.notes(world, pod, step)).collect();
        // Nothing ends the pods of a node that is not Ready, so a run does not wait for that.
        notes.retain(|note| node.ready || note.reason != Some(Reason::Stuck));
        notes.extend(control_plane::note(world, terms.finish, node, &nodes[..at]));
        notes.extend(stays_cordoned(node).then(|| {
            let message = format!("{} was cordoned by someone else, and stays so.", node.name());
            Note::plain(Impact::Notice, message)
        }));
        if terms.finish == Finish::Delete {
            let has_blocked_pod = notes.iter().any(|note| note.impact == Impact::Blocked);
            let is_lasting = |finding: &Finding| match finding.reason {
                Reason::VolumesAttached => finding.outlook == Outlook::Action && !has_blocked_pod,
                reason => reason != Reason::GuardedPods,
            };
            let findings = teardown(plan.world(), terms, node).into_iter();
            notes.extend(findings.filter(is_lasting).map(|finding| Note::about_node(&finding)));
        }
        notes.sort_by_key(|note| Reverse(note.impact));
        NodePlan { name: node.name().clone(), pods: steps.len(), notes }
    };
    nodes.iter().enumerate().map(drain).collect()
}

fn teardown(world: World, terms: &Terms, node: &Node) -> Vec<Finding> {
    let (node, caller) = (node.clone(), terms.caller.clone());
    let request = NodeRequest { node, change: NodeChange::Delete, caller, dry_run: true };
    judge_node(world, &request).findings
}

/// Why the node should not be started as the cluster is now, whatever the plan said.
pub fn start_hold(world: World, terms: &Terms, node: &Name) -> Option<Hold> {
    let plans = assess(world, terms, std::slice::from_ref(node));
    let notes = plans.into_iter().flat_map(|plan| plan.notes);
    Hold::worst(notes.filter_map(|note| terms.objection(world.snapshot, &note)))
}

/// Why the empty node should not be destroyed yet.
pub fn delete_hold(world: World, terms: &Terms, node: &Node) -> Option<Hold> {
    Hold::worst(teardown(world, terms, node).iter().filter(|it| it.blocks()).map(Hold::from))
}

/// What a node waits for while one of its pods is on its way out.
pub fn termination_hold(world: World, pod: &Pod) -> Hold {
    let stuck = termination::judge(world, pod).filter(|it| it.outlook == Outlook::Action);
    stuck.map_or_else(|| Hold::wait(format!("{} to stop", pod.key)), |stuck| Hold::from(&stuck))
}
