//! Takes up the rolls that 0.2 left unfinished, which it kept in an annotation on each Node.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::opening::{Wish, queued};
use crate::api::{Checkpoint, CheckpointStage, Finish, Mark, Resident, Roll, RollNode, Stage};
use crate::groups::World;
use crate::model::{Name, Node};
use crate::text::{digest, word};

/// What a Node shows that the cache does not keep.
pub struct Annotated {
    pub name: Name,
    pub created: Timestamp,
    pub annotation: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the mark on {node} cannot be read ({cause}). To start it afresh, run: kubectl annotate node {} {}-",
    word(.node), Checkpoint::ANNOTATION
)]
pub struct Unreadable {
    node: Name,
    cause: String,
}

fn stage(checkpoint: &Checkpoint, node: &Node) -> Stage {
    let has_changed = (checkpoint.was_ready && !node.ready) || node.boot_id != checkpoint.boot_id;
    match checkpoint.stage {
        CheckpointStage::Queued => Stage::Queued,
        CheckpointStage::Moving => Stage::Emptying,
        // A run that stopped in good order here had seen its command fail, or had ended it.
        CheckpointStage::Executing if checkpoint.holder.is_none() => Stage::Failed,
        CheckpointStage::Executing if has_changed && checkpoint.finish == Finish::Reboot => {
            Stage::Stepped
        }
        CheckpointStage::Executing => Stage::Running,
        CheckpointStage::Executed => Stage::Stepped,
        CheckpointStage::Done | CheckpointStage::Closing => Stage::Done,
    }
}

fn roll_node(world: World, checkpoint: &Checkpoint, node: &Node) -> RollNode {
    let marks = [
        (Mark::Checkpoint, true),
        (Mark::Cordon, checkpoint.set_cordon),
        (Mark::Intent, checkpoint.set_intent),
    ];
    let marks = marks.into_iter().filter_map(|(mark, is_own)| is_own.then_some(mark)).collect();
    let mut own = RollNode { stage: stage(checkpoint, node), marks, ..queued(node) };
    if own.stage.is_under_way() {
        // Nothing tells which were up before, so all are waited for.
        let staying = world.snapshot.pods_on(node.name()).into_iter().filter(|it| it.stays_on_node);
        let staying = staying.filter(|pod| own.stage.is_dark() || pod.is_ready());
        let resident = |pod| Resident { workload: world.snapshot.workload_id(pod), containers: 0 };
        own.visit.residents = staying.map(resident).collect();
        own.visit.taints =
            node.taints.iter().filter(|it| !it.is_health()).map(|it| it.key.clone()).collect();
        (own.boot_id, own.visit.has_run) =
            (checkpoint.boot_id.clone(), own.stage == Stage::Stepped);
    }
    own
}

/// The rolls that the annotations describe, apart from the nodes that `stored` rolls have taken up.
pub fn rolls(
    world: World,
    nodes: &[Annotated],
    stored: &[Roll],
    wish: &Wish,
) -> Result<Vec<Roll>, Unreadable> {
    let selected = wish.selected(world);
    let mut found: BTreeMap<(Finish, Timestamp), Vec<(&Node, Checkpoint)>> = BTreeMap::new();
    for Annotated { name, annotation, .. } in nodes {
        let is_taken_up = || stored.iter().any(|roll| roll.node(name).is_some());
        let annotated =
            annotation.as_ref().filter(|_| !is_taken_up()).zip(world.snapshot.node(name));
        let Some((json, node)) = annotated else { continue };
        match serde_json::from_str::<Checkpoint>(json) {
            Ok(it) => found.entry((it.finish, it.newest_node)).or_default().push((node, it)),
            Err(error) if selected.contains(name) => {
                return Err(Unreadable { node: name.clone(), cause: error.to_string() });
            }
            Err(_) => {}
        }
    }
    let roll = |((finish, newest), own): ((Finish, Timestamp), Vec<(&Node, Checkpoint)>)| {
        let checkpoints = || own.iter().map(|(_, checkpoint)| checkpoint);
        let began = checkpoints().map(|it| it.written).min().unwrap_or_default();
        let mut roll = Roll {
            id: digest(&[&newest.to_string(), finish.flag().unwrap_or_default()])[..8].into(),
            finish,
            user: checkpoints().map(|it| it.user.clone()).next().unwrap_or_default(),
            began,
            holder: checkpoints().find_map(|it| it.holder.clone()),
            renewed: checkpoints().map(|it| it.written).max().unwrap_or_default(),
            nodes: own
                .iter()
                .map(|(node, checkpoint)| roll_node(world, checkpoint, node))
                .collect(),
            ..Roll::default()
        };
        // It was removing its annotations, so the selected nodes that have none are done too.
        let is_closing = checkpoints().any(|it| it.stage == CheckpointStage::Closing);
        let is_selected = roll.nodes.iter().all(|node| selected.contains(&node.name));
        let others =
            nodes.iter().filter(|it| selected.contains(&it.name) && roll.node(&it.name).is_none());
        let (joined, older): (Vec<_>, Vec<_>) = others.partition(|it| it.created > began);
        if is_selected && finish == wish.finish && (is_closing || older.is_empty()) {
            let done = older.iter().chain(joined.iter().filter(|_| wish.selector.is_none()));
            let done = done.filter_map(|it| world.snapshot.node(&it.name));
            let stage =
                if is_closing || finish == Finish::Delete { Stage::Done } else { Stage::Queued };
            roll.nodes.extend(done.map(|node| RollNode { stage, ..queued(node) }));
            // The named nodes that it has deleted.
            let deleted = wish
                .names
                .iter()
                .filter(|it| finish == Finish::Delete && world.snapshot.node(it).is_none());
            roll.nodes.extend(deleted.map(|name| RollNode {
                name: name.clone(),
                stage,
                ..RollNode::default()
            }));
            roll.selector = wish.selector_text();
        }
        roll
    };
    Ok(found.into_iter().map(roll).collect())
}
