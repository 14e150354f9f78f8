//! The nodes that are draining, and what holds each of them.

use serde::Serialize;

use crate::api::Reason;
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
    holds: Vec<Hold>,
}

#[derive(Serialize)]
struct Hold {
    #[serde(flatten)]
    pod: Key,
    reason: Reason,
    message: String,
}

/// Plans each draining node by itself, as if no other drain moved a pod meanwhile.
pub fn nodes(world: World) -> Vec<Draining> {
    let caller = Caller::default();
    let draining = world.snapshot.nodes.around("").filter(|node| node.is_draining());
    let look = |name: &Name| {
        let mut steps = Plan::new(world, &caller).drain(name);
        steps.retain(|step| step.fate != Fate::Stays);
        steps.sort_by_key(|step| std::cmp::Reverse(step.forecast()));
        let holds = steps.iter().filter(|step| step.is_held).flat_map(|step| {
            step.findings.iter().filter(|finding| finding.blocks()).map(|finding| Hold {
                pod: step.pod.clone(),
                reason: finding.reason,
                message: finding.to_string(),
            })
        });
        Draining {
            name: name.clone(),
            verdict: steps.iter().map(PodPlan::forecast).max().unwrap_or_default(),
            pods: steps.len(),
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
        holds.iter().take(SHOWN).for_each(|hold| text += &format!("    {}\n", hold.message));
        if holds.len() > SHOWN {
            text += &format!("    and {} more: drainguard check {name}\n", holds.len() - SHOWN);
        }
    }
    if text.is_empty() { text } else { format!("\nDraining:\n{text}") }
}
