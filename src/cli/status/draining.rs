//! The nodes that are draining, and what holds each of them.

use serde::Serialize;

use crate::api::{Harm, Reason};
use crate::cli::output::paragraph;
use crate::groups::{Caller, World};
use crate::model::{Key, Name};
use crate::plan::{Fate, Forecast, Plan, PodPlan};
use crate::text::plain;

#[derive(Serialize)]
pub struct Draining {
    pub name: Name,
    pub verdict: Forecast,
    /// The pods that have still to go.
    pods: usize,
    holds: Vec<HeldPod>,
}

#[derive(Serialize)]
struct HeldPod {
    #[serde(flatten)]
    pod: Key,
    reason: Reason,
    harm: Option<Harm>,
    message: String,
}

/// Plans each draining node by itself, as if no other drain moved a pod meanwhile.
pub fn nodes(world: World) -> Vec<Draining> {
    let caller = Caller::default();
    let draining = world.snapshot.nodes.around("").filter(|node| node.is_draining());
    let look = |name: &Name| {
        let mut pods = Plan::new(world, &caller).drain(name);
        pods.retain(|plan| plan.fate != Fate::Stays);
        pods.sort_by_cached_key(|plan| plan.rank(world));
        let holds = pods.iter().filter(|plan| plan.is_held).flat_map(|plan| {
            plan.findings.iter().filter(|finding| finding.blocks()).map(|finding| HeldPod {
                pod: plan.pod.clone(),
                reason: finding.reason,
                harm: finding.harm,
                message: finding.to_string(),
            })
        });
        Draining {
            name: name.clone(),
            verdict: pods.iter().map(PodPlan::forecast).max().unwrap_or_default(),
            pods: pods.len(),
            holds: holds.collect(),
        }
    };
    draining.map(|node| look(node.name())).collect()
}

pub fn text(nodes: &[Draining]) -> String {
    const SHOWN: usize = 5;
    let mut text = String::new();
    for Draining { name, verdict, pods, holds } in nodes {
        let name = plain(name);
        text += &match pods {
            0 => format!("  {name}: drained\n"),
            1 => format!("  {name}: {verdict}, with 1 pod left\n"),
            _ => format!("  {name}: {verdict}, with {pods} pods left\n"),
        };
        holds.iter().take(SHOWN).for_each(|hold| text += &paragraph(4, &hold.message));
        if holds.len() > SHOWN {
            text += &format!("    and {} more: drainguard check {name}\n", holds.len() - SHOWN);
        }
    }
    if text.is_empty() { text } else { format!("\nDraining:\n{text}") }
}
