//! What the drain and the step of each node will meet.

use std::cmp::Reverse;

use serde::Serialize;

use super::terms::end_of;
use super::{Concern, Impact, Terms, hosts};
use crate::api::{Finding, Finish, Outlook, Reason};
use crate::groups::{Away, NodeRequest, World};
use crate::model::{Name, Node, Pod};
use crate::plan::{Consequence, Deletions, Fate, Plan};
use crate::rules::{judge_node, termination};

#[derive(Clone, Debug, Serialize)]
pub struct NodePlan {
    pub name: Name,
    /// How many must move.
    pub pods: usize,
    #[serde(rename = "notes")]
    pub concerns: Vec<Concern>,
}

impl NodePlan {
    pub(super) fn has(&self, impact: Impact) -> bool {
        self.concerns.iter().any(|concern| concern.impact == impact)
    }

    /// Whether leaving other nodes out may be enough to let this one go.
    pub(super) fn depends_on_others(&self) -> bool {
        let grave = || self.concerns.iter().filter(|concern| concern.impact >= Impact::Downtime);
        let is_shared = |concern: &Concern| match concern.reason {
            Some(reason) => matches!(reason, Reason::NowhereToGo | Reason::LocalData),
            None => concern.pod.is_none(),
        };
        grave().any(is_shared) && grave().all(|it| is_shared(it) || it.impact < Impact::Blocked)
    }

    /// Puts the worst first.
    pub(super) fn rank(&mut self, world: World) {
        for concern in &mut self.concerns {
            concern.consequence = Consequence::of(world, concern.pod.as_ref(), concern.harm);
        }
        self.concerns.sort_by_key(|concern| (Reverse(concern.impact), concern.consequence));
    }

    pub fn is_refused(&self, terms: &Terms) -> bool {
        self.concerns.iter().any(|concern| terms.refuses(concern))
    }
}

/// Closes all these nodes, and drains them in turn.
pub(super) fn assess(world: World, terms: &Terms, names: &[Name], away: &Away) -> Vec<NodePlan> {
    let mut plan = Plan::new(world, &terms.caller);
    let nodes: Vec<&Node> = names.iter().filter_map(|name| world.snapshot.node(name)).collect();
    // A roll takes back only its own cordon, which comes with the intent.
    let stays_cordoned =
        |node: &Node| terms.finish == Finish::Reboot && node.cordoned && !node.reboot_intent;
    for node in &nodes {
        let reboot_intent = match terms.finish {
            Finish::Cordon => node.reboot_intent,
            Finish::Reboot => !stays_cordoned(node),
            Finish::Delete => false,
        };
        plan.draft.change_node(node.name(), |node| node.reboot_intent = reboot_intent);
        plan.draft.cordon(node.name());
    }
    let deletions = (terms.finish == Finish::Delete).then(|| Deletions::new(world, &nodes));
    let (mut away, mut stepped) = (away.clone(), Away::default());
    let drain = |node: &&Node| {
        let mut pods = plan.drain(node.name());
        pods.retain(|pod| pod.fate != Fate::Stays);
        let known = pods.iter().filter_map(|it| Some((world.snapshot.pods.get(&it.pod)?, it)));
        let mut concerns: Vec<Concern> =
            known.flat_map(|(pod, plan)| terms.concerns(world, pod, plan)).collect();
        // Nothing ends the pods of a dead node, so a run does not wait for that.
        concerns
            .retain(|concern| !node.is_dead(world.now) || concern.reason != Some(Reason::Stuck));
        let mut of_host = hosts::concerns(world, terms, node, &away);
        if terms.finish == Finish::Cordon && terms.has_step() {
            if of_host.iter().all(|concern| concern.impact < Impact::Downtime) {
                of_host.extend(hosts::if_steps_stop_machines(world, node, &stepped));
            }
            stepped.gone.insert(node.name().clone());
        }
        concerns.extend(of_host);
        concerns.extend((terms.flags.has_job && node.is_dead(world.now)).then(|| {
            let message = format!(
                "{} is not Ready, so it cannot run the Job. Mend or remove it.",
                node.name()
            );
            Concern::plain(Impact::Blocked, message)
        }));
        concerns.extend(stays_cordoned(node).then(|| {
            let message = format!("{} was cordoned by someone else, and stays so.", node.name());
            Concern::plain(Impact::Notice, message)
        }));
        if let Some(deletions) = &deletions {
            away.gone.insert(node.name().clone());
            let has_blocked_pod = concerns.iter().any(|concern| concern.impact == Impact::Blocked);
            let is_lasting = |finding: &Finding| match finding.reason {
                Reason::VolumesAttached => finding.outlook == Outlook::Action && !has_blocked_pod,
                reason => !matches!(reason, Reason::GuardedPods | Reason::LocalData),
            };
            let request = NodeRequest::dry_destroy(node, &terms.caller);
            let findings = judge_node(plan.world(), &request).findings.into_iter();
            let findings =
                findings.filter(is_lasting).chain(deletions.lost_data(node, &terms.caller));
            concerns.extend(findings.map(|finding| {
                let mut concern = Concern::about_node(&finding);
                let set = node.override_annotation.as_deref().filter(|_| concern.is_overridden);
                concern.message.extend(end_of(world, set));
                concern
            }));
            // The next node's pods must not wait for this one to come back.
            plan.draft.change_node(node.name(), |node| node.deleting = true);
        }
        NodePlan { name: node.name().clone(), pods: pods.len(), concerns }
    };
    nodes.iter().map(drain).collect()
}

/// Why a person must act before the node is started, as the cluster is now. What ends by itself is
/// waited for behind the cordon, or a node that keeps getting such pods would never start.
pub fn before_start(world: World, terms: &Terms, node: &Name, away: &Away) -> Option<Concern> {
    let plans = assess(world, terms, std::slice::from_ref(node), away);
    let concerns = plans.into_iter().flat_map(|plan| plan.concerns);
    concerns.filter_map(|it| terms.objection(world.snapshot, &it)).find(Concern::needs_a_person)
}

/// Why the empty node should not be destroyed yet, given the others that are to be.
pub fn before_deletion(
    world: World,
    terms: &Terms,
    node: &Node,
    others: &[&Node],
) -> Option<Concern> {
    let findings = Deletions::new(world, others).judge(node, &terms.caller);
    Concern::worst(findings.iter().filter(|it| it.blocks()).map(Concern::from))
}

/// What a node waits for while one of its pods is on its way out.
pub fn while_terminating(world: World, pod: &Pod) -> Concern {
    let stuck = termination::judge(world, pod).filter(|it| it.outlook == Outlook::Action);
    stuck.map_or_else(
        || Concern::wait(format!("{} to stop", pod.key)),
        |stuck| Concern::from(&stuck),
    )
}
