//! A roll's own hand-overs. They stay out of the webhook's Leases, as a webhook whose policy does
//! not ask for them would withdraw them.

use super::action::{Action, Subject};
use super::waits::Hold;
use super::{Event, Run};
use crate::api::{Attempt, GroupId, Handover, Ledger, Ledgers, Outcome, Roll, Stage};
use crate::groups::World;
use crate::model::Pod;
use crate::plan::roll::Concern;
use crate::rules::handover::{Progress, Turn, progress};

pub fn ledgers(roll: &Roll) -> Ledgers {
    let ledger = |attempt: &Attempt| Ledger { attempt: Some(attempt.clone()), ..Ledger::default() };
    roll.handovers.iter().map(|(group, attempt)| (group.clone(), ledger(attempt))).collect()
}

fn is_switchover(attempt: &Attempt) -> bool {
    attempt.action.kind() == Handover::Switchover
}

impl Run {
    pub(super) fn begin_handover(&mut self, group: GroupId, attempt: Attempt) -> Result<(), Hold> {
        if is_switchover(&attempt) {
            let call = self.ask(Action::Reserve { group: group.clone(), attempt: attempt.clone() });
            if !call.is_done {
                let awaited = || Concern::wait(format!("the reservation of {}", attempt.pod));
                return Err(call.refusal.unwrap_or_else(awaited).into());
            }
            self.calls.remove(&Subject::Reservation(attempt.uid.clone()));
        }
        self.end_handover(&group);
        self.roll.handovers.push((group, attempt));
        Ok(())
    }

    pub(super) fn end_handover(&mut self, group: &GroupId) {
        self.roll.handovers.retain(|(own, _)| own != group);
        let subject = Subject::Handover(group.clone());
        if !self.call(subject.clone()).is_pending {
            self.calls.remove(&subject);
        }
    }

    /// A request that an earlier run left, or whose node has stopped, must not be met later.
    fn must_withdraw(&self, attempt: &Attempt) -> bool {
        let is_wanted = self.tasks.get(&attempt.node).is_some_and(|task| task.is_active);
        is_switchover(attempt) && (!is_wanted || attempt.failed || attempt.started < self.began)
    }

    pub(super) fn is_withdrawing(&self, pod: &Pod) -> bool {
        self.roll.handovers.iter().any(|(_, it)| pod.uid.is(&it.uid) && self.must_withdraw(it))
    }

    pub(super) fn has_requests(&self) -> bool {
        self.roll.handovers.iter().any(|(_, attempt)| is_switchover(attempt))
    }

    pub(super) fn carry_out_handovers(&mut self, world: World) {
        for (group, attempt) in self.roll.handovers.clone() {
            let is_emptying =
                self.roll.node(&attempt.node).is_some_and(|it| it.stage <= Stage::Emptying);
            let is_active = self.tasks.get(&attempt.node).is_some_and(|task| task.is_active);
            match progress(world, &attempt, self.terms.caller.can) {
                Progress::Succeeded => self.end_handover(&group),
                _ if self.must_withdraw(&attempt) => {
                    _ = self.ask(Action::Withdraw { group, attempt })
                }
                // A surge that has failed is kept for as long as its pod, so that there is no second.
                Progress::PodLeft if !is_switchover(&attempt) => self.end_handover(&group),
                _ if !is_emptying => self.end_handover(&group),
                _ if attempt.failed || !is_active => {}
                Progress::UnderWay => {}
                _ => _ = self.ask(Action::HandOver { group, attempt }),
            }
        }
    }

    pub(super) fn took_turn(&mut self, group: &GroupId, attempt: &Attempt, turn: Turn) {
        let own = self.roll.handovers.iter_mut().find(|(own, it)| own == group && it == attempt);
        match (turn, own) {
            (Turn::Asked(message), _) => {
                self.events.push(Event::Handover { node: attempt.node.clone(), message })
            }
            // The plan has promised a hand-over, so the pod stays if that fails.
            (Turn::Ended(Outcome::HandoverFailed, why), Some((_, own))) => {
                own.failed = true;
                self.stop_node(&attempt.node, &why);
            }
            // Nothing was restarted, so the next run may ask again.
            (Turn::Refused(why), Some(_)) => {
                self.end_handover(group);
                self.stop_node(&attempt.node, &why);
            }
            (Turn::Ended(..), Some(_)) => self.end_handover(group),
            _ => {}
        }
    }
}
