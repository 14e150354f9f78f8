//! Which roll a command means, and the plan with which it begins or goes on.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::clearance::still_due;
use super::visit::is_same_boot;
use super::{Action, due, handovers, sight};
use crate::api::{Due, Finish, Handover, Roll, RollNode, Stage};
use crate::groups::World;
use crate::model::{Name, Node, Selector};
use crate::plan::roll::{Concern, Request, Schedule, Terms};
use crate::text::{abridged, digest, quoted};

/// What a roll did counts for no more once nobody has gone on with it for so long.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// The nodes that a command names, and what is to become of them.
#[derive(Clone, Debug, Default)]
pub struct Wish {
    pub names: BTreeSet<Name>,
    pub selector: Option<Selector>,
    pub finish: Finish,
    pub due: Due,
    pub has_command: bool,
    /// Also the nodes that are still due after a step.
    pub rerun_step: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Choices {
    pub max_parallel: Option<usize>,
    pub skip_refused: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Unopened {
    #[error("no node matches. List them with: kubectl get nodes --show-labels")]
    NoMatch,
    #[error("none of these nodes reports the condition {}, as true or as false. Is its detector running?", quoted(.0))]
    NoSuchCondition(Name),
    #[error("no node is due")]
    NoneDue,
    #[error("{}", still_due(.0, .1))]
    StillDue(Name, Name),
    #[error("there is no node {}. List them with: kubectl get nodes", quoted(.0))]
    NoSuchNode(Name),
    #[error("these nodes are in several rolls. `drainguard status` has the command for each")]
    SeveralRolls,
    #[error("an unfinished roll by {} has {}", quoted(&.0.user), abridged(.1, ", "))]
    Overlaps(Box<Roll>, Vec<Name>),
    #[error("the unfinished roll by {} has a step, and this command has none", quoted(&.0.user))]
    LacksStep(Box<Roll>),
}

/// A roll with its plan. Nothing has been changed yet.
pub struct Opened {
    pub roll: Roll,
    pub terms: Terms,
    pub schedule: Schedule,
    pub max_parallel: usize,
    pub is_refused: bool,
    /// They match, but are no part of the roll.
    pub joined: Vec<Name>,
}

impl Wish {
    pub fn selected(&self, world: World) -> BTreeSet<Name> {
        let matches =
            |it: &&Node| self.selector.as_ref().is_some_and(|own| own.matches(&it.labels));
        let matching = world.snapshot.nodes.iter().filter(matches).map(|node| node.name().clone());
        matching.chain(self.names.clone()).collect()
    }

    /// Those of the selected nodes that are due, and the names that no node has.
    fn due(&self, world: World, due: &Due) -> BTreeSet<Name> {
        let mut nodes = self.selected(world);
        nodes.retain(|name| world.snapshot.node(name).is_none_or(|node| due::is_due(due, node)));
        nodes
    }

    pub fn selector_text(&self) -> Option<String> {
        self.selector.as_ref().map(Selector::to_string)
    }

    /// Whether it names the same nodes as the roll's first command did.
    pub fn names_nodes_of(&self, world: World, roll: &Roll, selected: &BTreeSet<Name>) -> bool {
        let is_meant = |own: &RollNode| {
            selected.contains(&own.name) || world.snapshot.node(&own.name).is_none()
        };
        let own = BTreeSet::from_iter(roll.nodes.iter().map(|node| &node.name));
        (self.selector.is_some() && self.selector_text() == roll.selector)
            || (!selected.is_empty()
                && roll.nodes.iter().all(is_meant)
                && (selected.iter().all(|it| own.contains(it))
                    || (roll.selector.is_none() && !roll.due.is_any_node())))
    }
}

/// The selected nodes that belong to the roll. One that has taken a deleted node's name does not.
pub fn shared(world: World, roll: &Roll, selected: &BTreeSet<Name>) -> Vec<Name> {
    let is_replaced = |own: &RollNode| {
        roll.finish == Finish::Delete
            && world.snapshot.node(&own.name).is_some_and(|it| it.uid != own.uid)
    };
    let own = roll.nodes.iter().filter(|it| selected.contains(&it.name) && !is_replaced(it));
    own.map(|node| node.name.clone()).collect()
}

pub fn queued(node: &Node) -> RollNode {
    let (name, uid, boot_id) = (node.name().clone(), node.uid.clone(), node.boot_id.clone());
    RollNode { name, uid, boot_id, ..RollNode::default() }
}

pub fn new_id(seed: &str, now: Timestamp) -> Name {
    digest(&[seed, &now.to_string()]).chars().take(8).collect()
}

fn fresh(world: World, wish: &Wish, selected: &BTreeSet<Name>) -> Result<Roll, Unopened> {
    let node = |name: &Name| {
        world.snapshot.node(name).map(queued).ok_or_else(|| Unopened::NoSuchNode(name.clone()))
    };
    let nodes: Vec<RollNode> = selected.iter().map(node).collect::<Result<_, _>>()?;
    let first = nodes.first().ok_or(Unopened::NoneDue)?;
    let mut all = selected.iter().filter_map(|name| world.snapshot.node(name));
    let looping = all.find(|node| due::is_still_due(&wish.due, node) && !wish.rerun_step);
    if let Some((node, condition)) = looping.zip(wish.due.condition.clone()) {
        return Err(Unopened::StillDue(node.name().clone(), condition));
    }
    Ok(Roll {
        id: new_id(&first.name, world.now),
        finish: wish.finish,
        selector: wish.selector_text(),
        due: wish.due.clone(),
        began: world.now,
        renewed: world.now,
        nodes,
        ..Roll::default()
    })
}

/// The roll that the command goes on with, or else a new one.
pub fn find(world: World, rolls: &[Roll], wish: &Wish) -> Result<Roll, Unopened> {
    let (selected, due) = (wish.selected(world), wish.due(world, &wish.due));
    let is_same = |it: &&Roll| {
        it.finish == wish.finish
            && it.due.is_like(&wish.due)
            && wish.names_nodes_of(world, it, &selected)
    };
    let same = rolls.iter().find(is_same);
    // One that is meant to be repeated is never forgotten, as that would spread a bad patch.
    let is_abandoned = |roll: &Roll| {
        let is_one_off = roll.finish != Finish::Delete && roll.due.is_any_node() && !roll.is_paused;
        let has_failed = roll.nodes.iter().any(|node| node.visit.lasting_failure.is_some());
        is_one_off && !has_failed && world.now.duration_since(roll.renewed) > ABANDONED_AFTER
    };
    // It is stored only to show what is due, so it must not hold back a later revision.
    let is_over = |roll: &Roll| {
        let all = |test: fn(Stage) -> bool| roll.nodes.iter().all(|it| test(it.stage));
        let has_not_begun = all(|it| matches!(it, Stage::Queued | Stage::LeftOut));
        roll.is_idle() && (has_not_begun || (roll.is_paused && all(Stage::is_finished)))
    };
    if selected.is_empty() && same.is_none_or(|roll| roll.nodes.is_empty()) {
        return Err(Unopened::NoMatch);
    }
    let reports = |condition: &Name| {
        let mut nodes = selected.iter().filter_map(|name| world.snapshot.node(name));
        nodes.any(|node| node.conditions.iter().any(|it| it.name == *condition))
    };
    if let Some(condition) =
        wish.due.condition.as_ref().filter(|it| !selected.is_empty() && !reports(it))
    {
        return Err(Unopened::NoSuchCondition(condition.clone()));
    }
    if let Some(roll) = same.filter(|roll| due.is_empty() || !(is_abandoned(roll) || is_over(roll)))
    {
        let awaits_step = |it: &RollNode| {
            (it.stage < Stage::Stepped || it.stage == Stage::LeftOut) && !it.visit.has_run
        };
        if roll.has_command && !wish.has_command && roll.nodes.iter().any(awaits_step) {
            return Err(Unopened::LacksStep(Box::new(roll.clone())));
        }
        return Ok(roll.clone());
    }
    let selected = due;
    for other in rolls.iter().filter(|it| !it.is_idle() && same.is_none_or(|same| same.id != it.id))
    {
        let shared = shared(world, other, &selected);
        if !shared.is_empty() {
            return Err(Unopened::Overlaps(Box::new(other.clone()), shared));
        }
    }
    let mut roll = fresh(world, wish, &selected)?;
    if let Some(old) = same {
        // What the old roll has set is still to be taken back.
        for node in old.nodes.iter().filter(|node| !node.marks.is_empty()) {
            match roll.nodes.iter_mut().find(|own| own.name == node.name) {
                Some(own) if own.uid == node.uid => own.marks = node.marks.clone(),
                Some(_) => {}
                None => roll.nodes.push(RollNode { stage: Stage::Done, ..node.clone() }),
            }
        }
        let is_left = |it: &RollNode| it.stage != Stage::Done && selected.contains(&it.name);
        roll.due_since = old.nodes.iter().any(is_left).then(|| old.due_since.unwrap_or(old.began));
        (roll.failure, roll.failed_in) = (old.failure.clone(), old.failed_in.clone());
        (roll.id, roll.handovers) = (old.id.clone(), old.handovers.clone());
    }
    Ok(roll)
}

/// Whether the roll can take no step there any more. A replacement may have the node's name.
fn is_gone(world: World, finish: Finish, own: &RollNode) -> bool {
    let is_other = |node: &Node| node.uid != own.uid && !is_same_boot(node, &own.boot_id);
    let node = world.snapshot.node(&own.name);
    node.is_none_or(|node| finish == Finish::Delete && (node.deleting || is_other(node)))
}

/// Where a node takes up its work in a new run. `had_command` is about the runs before it.
fn resume(world: World, roll: &Roll, own: &mut RollNode, rerun: bool, had_command: bool) {
    let (node, finish, has_command) =
        (world.snapshot.node(&own.name), roll.finish, roll.has_command);
    let is_still_due = node.is_some_and(|node| due::is_still_due(&roll.due, node));
    let is_due = node.is_none_or(|node| due::is_due(&roll.due, node));
    let is_open = node.is_some_and(|node| !node.cordoned);
    if is_open {
        own.visit.present = None;
    }
    // Nothing watched its containers meanwhile.
    own.visit.is_doubtful |= own.stage.is_dark();
    own.visit.waiting = None;
    // No step can run without its Node, so the person has seen to it.
    let is_gone = is_gone(world, finish, own);
    own.visit.stepped.take_if(|_| rerun && is_gone && own.stage < Stage::Running);
    let was_stepped = own.stage.is_dark() || own.stage == Stage::Opening;
    let may_have_failed = roll.due.condition.is_some() || finish == Finish::Cordon;
    own.stage = match own.stage {
        Stage::Queued | Stage::LeftOut if !is_due => Stage::Done,
        Stage::Done if rerun && is_still_due => Stage::Queued,
        Stage::Opening if rerun && is_due && may_have_failed => Stage::Closing,
        Stage::LeftOut => Stage::Queued,
        // It is emptied again. Only a condition that has returned calls for a second step.
        Stage::Done if finish == Finish::Cordon && is_open && is_due => {
            own.visit.has_run = had_command && roll.due.condition.is_none();
            Stage::Queued
        }
        Stage::Failed if own.visit.lasting_failure.is_some() && !rerun => Stage::Failed,
        Stage::Emptying | Stage::Failed => Stage::Closing,
        Stage::Running | Stage::Stepped | Stage::Booted if rerun && !is_gone => Stage::Closing,
        // Without a command, nothing can run twice.
        Stage::Running if !has_command || (rerun && finish == Finish::Delete) => Stage::Stepped,
        stage => stage,
    };
    own.visit.lasting_failure.take_if(|_| own.stage != Stage::Failed);
    if was_stepped && own.stage == Stage::Closing {
        (own.visit.has_run, own.visit.opens_early, own.visit.opened) = (false, false, None);
        own.boot_id = node.map_or_else(Name::default, |node| node.boot_id.clone());
    }
}

/// Plans what is left of the roll, and spends the command's flags on that plan.
pub fn open(
    world: World,
    mut roll: Roll,
    wish: &Wish,
    mut terms: Terms,
    choices: Choices,
) -> Opened {
    let is_new = roll.nodes.iter().all(|node| matches!(node.stage, Stage::Queued | Stage::LeftOut));
    let had_command = std::mem::replace(&mut roll.has_command, terms.flags.has_command);
    roll.user = terms.caller.user.clone();
    (roll.failure, roll.waiting, terms.consent) = (None, None, roll.consent.clone());
    (roll.is_paused, roll.failed_in) = (false, None);
    let rest = terms.home.hide(world.snapshot);
    let (world, mut nodes) = (World { snapshot: &rest, ..world }, std::mem::take(&mut roll.nodes));
    // The nodes beside one whose step has stopped the roll are well, and must not reboot twice.
    let is_stuck = |own: &RollNode| match own.stage {
        Stage::Failed => own.visit.lasting_failure.is_some() || is_gone(world, roll.finish, own),
        stage => stage == Stage::Running,
    };
    let has_stuck = nodes.iter().any(is_stuck);
    for own in &mut nodes {
        let rerun = wish.rerun_step && (is_stuck(own) || !has_stuck);
        resume(world, &roll, own, rerun, had_command);
    }
    roll.nodes = nodes;
    for (_, attempt) in &mut roll.handovers {
        attempt.failed |=
            attempt.action.kind() == Handover::Surge && !attempt.is_running(world.now);
    }
    let is_there = |own: &&RollNode| {
        let node = world.snapshot.node(&own.name);
        !own.stage.is_finished()
            && node.is_some_and(|it| roll.finish != Finish::Delete || it.uid == own.uid)
    };
    let to_do = Vec::from_iter(roll.nodes.iter().filter(is_there).map(|node| node.name.clone()));
    let under_way = roll.names(Stage::is_under_way);
    let max_parallel = choices.max_parallel.unwrap_or((roll.nodes.len() / 10).max(1));
    let request = Request {
        nodes: &to_do,
        under_way: &under_way,
        max_parallel,
        skip_refused: choices.skip_refused,
        is_proven: roll.is_proven,
        deleted_voters: roll.deleted_voters,
    };
    let (snapshot, mut ledgers) =
        (sight::with_intents(world.snapshot, &roll), handovers::ledgers(&roll));
    // A switchover is withdrawn and asked for again.
    ledgers
        .retain(|_, it| it.attempt.as_ref().is_some_and(|it| it.action.kind() == Handover::Surge));
    let schedule =
        Schedule::new(World { snapshot: &snapshot, ledgers: &ledgers, ..world }, &terms, &request);

    let needs_a_person = |concern: &Concern| {
        terms.objection(&snapshot, concern).is_some_and(|it| it.needs_a_person())
    };
    let is_refused = match is_new {
        true => {
            schedule.nodes.iter().any(|node| node.is_refused(&terms))
                || (schedule.nodes.is_empty() && !schedule.skipped.is_empty())
        }
        // Nodes that are out must be finished, and the run starts none that is refused.
        false => {
            under_way.is_empty()
                && roll.followed.is_empty()
                && schedule.concerns().any(needs_a_person)
        }
    };
    if !is_refused {
        terms.agree(schedule.concerns());
        roll.consent = terms.consent.clone();
    }
    let own = BTreeSet::from_iter(shared(world, &roll, &wish.selected(world)));
    let joined = wish.due(world, &roll.due).into_iter().filter(|it| !own.contains(it)).collect();
    put_in_order(&mut roll, &schedule);
    Opened { roll, terms, schedule, max_parallel, is_refused, joined }
}

fn put_in_order(roll: &mut Roll, schedule: &Schedule) {
    let places: std::collections::HashMap<&Name, usize> =
        schedule.nodes.iter().map(|node| &node.name).zip(0..).collect();
    roll.nodes.sort_by_key(|node| places.get(&node.name).copied());
    for own in &mut roll.nodes {
        if schedule.skipped.iter().any(|skipped| skipped.name == own.name) {
            own.stage = Stage::LeftOut;
        }
    }
}

/// The actions that take back all that the roll has set.
pub fn undoing(roll: &Roll) -> Vec<Action> {
    let marked = roll.nodes.iter().filter(|node| !node.marks.is_empty());
    let unmark = marked.map(|node| Action::Mark {
        node: node.name.clone(),
        uid: node.uid.clone(),
        set: BTreeSet::new(),
        unset: node.marks.clone(),
    });
    let handovers = roll.handovers.iter().cloned();
    handovers.map(|(group, attempt)| Action::Withdraw { group, attempt }).chain(unmark).collect()
}

/// The roll that `--abort` means: the one with just these nodes, or the only one with any of them.
pub fn to_abort<'a>(
    world: World,
    rolls: &'a [Roll],
    wish: &Wish,
) -> Result<Option<&'a Roll>, Unopened> {
    let selected = wish.selected(world);
    let same = rolls.iter().filter(|roll| wish.names_nodes_of(world, roll, &selected));
    if let Some(same) = same.min_by_key(|roll| !roll.due.is_like(&wish.due)) {
        return Ok(Some(same));
    }
    let mut overlapping = rolls.iter().filter(|roll| !shared(world, roll, &selected).is_empty());
    match (overlapping.next(), overlapping.next()) {
        (Some(_), Some(_)) => Err(Unopened::SeveralRolls),
        (first, _) => Ok(first),
    }
}
