//! What a roll sets on its Nodes. Each step compares what a node's stage asks for with what the Node
//! has, so that a crash or a Node that registers again leaves nothing to remember.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::Run;
use super::action::{Action, Subject};
use super::sight::Sight;
use super::waits::Hold;
use crate::api::{Finish, Mark, RollNode, Stage};
use crate::groups::{Away, Spare, World};
use crate::model::{Autoscaler, EXCLUDE_FROM_BALANCERS, Node, Taint};
use crate::plan::roll::hosts;

/// More at once would only queue at the API server, ahead of the nodes that are out.
const AT_ONCE: usize = 16;

pub fn is_set(mark: Mark, node: &Node) -> bool {
    match mark {
        Mark::Cordon => node.cordoned,
        Mark::Intent => node.reboot_intent,
        Mark::Queued => node.taints.contains(&Taint::QUEUED),
        Mark::NoKarpenter => node.has_opt_out(Autoscaler::Karpenter),
        Mark::NoScaleDown => node.has_opt_out(Autoscaler::Cluster),
        Mark::NoBalancers => node.labels.get(EXCLUDE_FROM_BALANCERS).is_some(),
        Mark::Checkpoint => false,
    }
}

/// Whether a Service would have no node left in its load balancer without this one.
pub fn is_last_in_balancers(world: World, node: &Node, away: &Away) -> bool {
    hosts::in_balancers(world, node, away, |_| true) != Spare::Now
}

impl Run {
    fn wants(&self, sight: Sight, own: &RollNode, node: &Node, mark: Mark) -> bool {
        let (finish, stage, owns) = (self.roll.finish, own.stage, |it| own.marks.contains(&it));
        let is_out = (Stage::Closing..Stage::Opening).contains(&stage);
        let is_closed = match stage {
            // So that no pod moves twice.
            Stage::Queued => {
                !self.roll.is_paused && (finish == Finish::Delete || owns(Mark::Cordon))
            }
            Stage::Done => finish == Finish::Cordon && owns(Mark::Cordon),
            _ => {
                (is_out && !own.visit.opens_early)
                    || (stage == Stage::Opening && finish == Finish::Cordon)
            }
        };
        match mark {
            Mark::Cordon => is_closed,
            Mark::Intent => {
                finish == Finish::Reboot && is_closed && (owns(Mark::Cordon) || !node.cordoned)
            }
            Mark::Queued => {
                stage == Stage::Queued && finish != Finish::Delete && !self.roll.is_paused
            }
            Mark::NoKarpenter | Mark::NoScaleDown => is_out,
            Mark::NoBalancers if is_out && own.visit.leaves_balancers => match stage.is_dark() {
                true => own.visit.left_balancers.is_some(),
                false => !is_last_in_balancers(sight.world, node, sight.away),
            },
            Mark::NoBalancers | Mark::Checkpoint => false,
        }
    }

    /// The marks to set on the node, and those to take back.
    fn changes(&self, sight: Sight, at: usize) -> Option<(BTreeSet<Mark>, BTreeSet<Mark>)> {
        let own = &self.roll.nodes[at];
        let node =
            sight.raw.snapshot.node(&own.name).filter(|it| it.uid == own.uid && !it.deleting)?;
        let (mut set, mut unset) = (BTreeSet::new(), BTreeSet::new());
        for mark in Mark::iter() {
            match self.wants(sight, own, node, mark) {
                true if !is_set(mark, node) => _ = set.insert(mark),
                false if own.marks.contains(&mark) => _ = unset.insert(mark),
                _ => {}
            }
        }
        (!set.is_empty() || !unset.is_empty()).then_some((set, unset))
    }

    /// Brings the node's marks in line with its stage. It is held until they are.
    pub(super) fn mark(&mut self, sight: Sight, at: usize) -> Result<(), Hold> {
        let name = self.roll.nodes[at].name.clone();
        let mut call = self.call(Subject::Marks(name.clone()));
        match self.changes(sight, at) {
            None if !call.is_pending => return Ok(()),
            Some((set, unset)) if call.is_due(self.now) => {
                let own = &mut self.roll.nodes[at];
                // Stored before they are set, so that no crash leaves one that nobody owns.
                own.marks.extend(&set);
                // It has been in the load balancers again, so their time starts anew.
                own.visit
                    .left_balancers
                    .take_if(|_| set.contains(&Mark::NoBalancers) && !own.stage.is_dark());
                let uid = own.uid.clone();
                call = self.ask(Action::Mark { node: name.clone(), uid, set, unset });
            }
            _ => {}
        }
        Err(Hold::of_call(call.refusal, &format!("the update of {name}")))
    }

    /// The same for all the nodes that are not out.
    pub(super) fn mark_others(&mut self, sight: Sight) -> Result<(), Hold> {
        let mut holds = Vec::new();
        for at in 0..self.roll.nodes.len() {
            let own = &self.roll.nodes[at];
            let has_nothing = own.stage.is_finished() && own.marks.is_empty();
            if holds.len() < AT_ONCE && !own.stage.is_under_way() && !has_nothing {
                holds.extend(self.mark(sight, at).err());
            }
        }
        holds.into_iter().min_by_key(|it| !it.concern.needs_a_person()).map_or(Ok(()), Err)
    }
}
