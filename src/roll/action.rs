//! What a step asks its driver to do, and what comes of that.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{Event, Run};
use crate::api::{Attempt, Due, GroupId, Mark, Stage};
use crate::model::{Key, Name};
use crate::plan::roll::Concern;
use crate::rules::handover::Turn;
use crate::text::clipped;

const AFTER_A_REFUSAL: SignedDuration = SignedDuration::from_secs(1);

/// Each may be carried out twice, apart from `RunCommand`.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Only on the Node with this UID.
    Mark {
        node: Name,
        uid: Name,
        set: BTreeSet<Mark>,
        unset: BTreeSet<Mark>,
    },
    /// Verifies the eviction live, and asks for it.
    Evict {
        node: Name,
        pod: Key,
        uid: Name,
    },
    /// Asks for an eviction that a budget will refuse, since its operator waits to see one.
    Nudge {
        pod: Key,
        uid: Name,
    },
    /// Lists the node's pods live, for one that the cache does not show yet.
    Look {
        node: Name,
    },
    RunCommand {
        node: Name,
    },
    /// Follows the host Job to its end.
    RunJob {
        node: Name,
        job: Name,
        /// As it was before the step.
        boot_id: Name,
        began: Timestamp,
        /// The node has just had its last look, so the Job is to be created.
        is_new: bool,
    },
    /// Has the node pull the host Job's images.
    TryImages {
        node: Name,
    },
    CheckGates,
    /// Notes on the Node that it is done, and deletes its host Job.
    Record {
        node: Name,
        uid: Name,
        due: Due,
        job: Option<Name>,
    },
    Delete {
        node: Name,
        uid: Name,
    },
    /// Reserves a primary for its switchover, so that no other drain counts on it.
    Reserve {
        group: GroupId,
        attempt: Attempt,
    },
    HandOver {
        group: GroupId,
        attempt: Attempt,
    },
    Withdraw {
        group: GroupId,
        attempt: Attempt,
    },
}

#[derive(Clone, Debug)]
pub enum Answer {
    Done,
    /// What it was about no longer exists.
    Gone,
    Refused(Concern),
    /// The command was ended from outside, so what it did is not known.
    Interrupted,
    Turn(Turn),
}

/// Only one action with the same subject is under way at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Subject {
    Marks(Name),
    Pod(Name),
    Look(Name),
    Step(Name),
    Images(Name),
    Gates,
    Record(Name),
    Reservation(Name),
    Handover(GroupId),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Call {
    pub is_pending: bool,
    pub is_done: bool,
    pub answered: Option<Timestamp>,
    /// The last answer, if it was one.
    pub refusal: Option<Concern>,
}

impl Action {
    fn subject(&self) -> Subject {
        match self {
            Self::Mark { node, .. } => Subject::Marks(node.clone()),
            Self::Evict { uid, .. } | Self::Nudge { uid, .. } => Subject::Pod(uid.clone()),
            Self::Look { node } => Subject::Look(node.clone()),
            Self::RunCommand { node } | Self::RunJob { node, .. } | Self::Delete { node, .. } => {
                Subject::Step(node.clone())
            }
            Self::TryImages { node } => Subject::Images(node.clone()),
            Self::CheckGates => Subject::Gates,
            Self::Record { node, .. } => Subject::Record(node.clone()),
            Self::Reserve { attempt, .. } => Subject::Reservation(attempt.uid.clone()),
            Self::HandOver { group, .. } | Self::Withdraw { group, .. } => {
                Subject::Handover(group.clone())
            }
        }
    }
}

impl Call {
    pub fn is_due(&self, now: Timestamp) -> bool {
        let has_rested = |at| now.duration_since(at) >= AFTER_A_REFUSAL;
        !self.is_pending && !self.is_done && self.answered.is_none_or(has_rested)
    }
}

impl Run {
    pub(super) fn call(&self, subject: Subject) -> Call {
        self.calls.get(&subject).cloned().unwrap_or_default()
    }

    /// Asks for the action, unless it is under way, is done, or has only just been refused.
    pub(super) fn ask(&mut self, action: Action) -> Call {
        let call = self.calls.entry(action.subject()).or_default();
        if call.is_due(self.now) {
            call.is_pending = true;
            self.actions.push(action);
        }
        call.clone()
    }

    /// Takes in what came of an action.
    pub fn answer(&mut self, action: Action, answer: Answer, now: Timestamp) {
        let refusal = if let Answer::Refused(why) = &answer { Some(why.clone()) } else { None };
        let is_done = matches!(answer, Answer::Done | Answer::Gone);
        let (subject, call) =
            (action.subject(), Call { is_pending: false, is_done, answered: Some(now), refusal });
        self.calls.insert(subject.clone(), call);
        match (action, answer) {
            (Action::Mark { node, uid, unset, .. }, Answer::Done) => {
                self.calls.remove(&subject);
                let own = self.roll.nodes.iter_mut().find(|it| it.name == node && it.uid == uid);
                own.into_iter().for_each(|own| own.marks.retain(|mark| !unset.contains(mark)));
            }
            // The cache is about to show what has become of the Node.
            (Action::Mark { .. }, _) => self.calls.entry(subject).or_default().is_done = false,
            (Action::Evict { node, pod, .. }, Answer::Done) => {
                self.task(&node).report.evicted += 1;
                self.events.push(Event::Evicted { node, pod });
            }
            (Action::Evict { uid, .. }, _) => {
                self.memory.withdraw(&uid.as_str().into());
                self.did_not_evict(&uid);
            }
            (Action::TryImages { .. }, Answer::Refused(why)) if why.needs_a_person() => {
                self.fail(why.message)
            }
            (Action::RunCommand { node } | Action::RunJob { node, .. }, answer) => {
                self.calls.remove(&subject);
                self.command_ended(&node, answer);
            }
            (Action::HandOver { group, attempt }, Answer::Turn(turn)) => {
                self.took_turn(&group, &attempt, turn)
            }
            (Action::Withdraw { group, .. }, Answer::Done | Answer::Gone) => {
                self.end_handover(&group)
            }
            _ => {}
        }
    }

    fn command_ended(&mut self, name: &Name, answer: Answer) {
        let Some(node) = self.roll.nodes.iter_mut().find(|it| it.name == *name) else { return };
        match answer {
            Answer::Done => (node.stage, node.visit.has_run) = (Stage::Stepped, true),
            // It was never created, and the node may have had pods since.
            Answer::Gone => {
                (node.stage, node.visit.job, node.visit.present) = (Stage::Closing, None, None)
            }
            // The signal that stops the roll may have reached the command too.
            Answer::Refused(why) if !self.is_interrupted => {
                // A Job may have left the host half patched, and a schedule would run it each night.
                let with_way_on = |_| {
                    let why = clipped(why.message.trim_end_matches('.'), 700);
                    format!("{why}. Mend that, and go on with --rerun-step")
                };
                node.visit.lasting_failure = node.visit.job.as_ref().map(with_way_on);
                node.stage = Stage::Failed;
                let cause = node.visit.lasting_failure.clone().unwrap_or(why.message);
                self.fail_step(name, &cause);
            }
            // The next run finds the Job, and how it has ended.
            Answer::Refused(_) if node.visit.job.is_some() => {}
            _ => {
                node.visit.job = None;
                self.fail_step(name, super::back::UNKNOWN_STEP)
            }
        }
    }
}
