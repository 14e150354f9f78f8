//! What must pass before a node starts: the user's gates, and a try of the host Job's images.

use jiff::{SignedDuration, Timestamp};

use super::action::{Action, Subject};
use super::sight::Sight;
use super::waits::{Hold, Limit};
use super::{Run, due};
use crate::api::Stage;
use crate::model::Name;

/// A gate that has failed is asked so often, and a pass counts for so long.
const GATE_PERIOD: SignedDuration = SignedDuration::from_secs(5);

/// When the gates were last asked, and when a node last came back.
#[derive(Clone, Copy, Debug, Default)]
pub struct GateClock {
    asked: Timestamp,
    pub node_done: Timestamp,
}

impl Run {
    /// `Ok` if the gates have just passed, and were asked after the last node came back.
    pub(super) fn pass_gates(&mut self) -> Result<(), Hold> {
        if !self.options.has_gates {
            return Ok(());
        }
        let call = self.call(Subject::Gates);
        let is_recent = call.answered.is_some_and(|it| self.now.duration_since(it) < GATE_PERIOD);
        if call.is_done && is_recent && self.gates.asked >= self.gates.node_done {
            return Ok(());
        }
        if !call.is_pending && (call.is_done || !is_recent) {
            let own = self.calls.entry(Subject::Gates).or_default();
            (own.is_done, own.answered, self.gates.asked) = (false, None, self.now);
            self.ask(Action::CheckGates);
        }
        let why = call.refusal.map(|it| format!(": {}", it.message)).unwrap_or_default();
        Err(Hold::new(Limit::Gate, format!("the gates to pass{why}")))
    }

    /// A node that an earlier run began may have passed them long ago.
    pub(super) fn pass_gates_if_resumed(&mut self, node: &Name) -> Result<(), Hold> {
        if self.resumed.contains(node) { self.pass_gates() } else { Ok(()) }
    }

    /// This also pulls them, so the step needs no registry that the drain may have taken down.
    pub(super) fn try_images(&mut self, node: &Name) -> Result<(), Hold> {
        if !self.terms.flags.has_job {
            return Ok(());
        }
        let call = self.ask(Action::TryImages { node: node.clone() });
        if call.is_done {
            return Ok(());
        }
        let hold = Hold::new(Limit::Start, format!("{node} to pull the Job's images"));
        Err(call.refusal.map_or(hold, |why| Hold::new(Limit::Start, why.message)))
    }

    /// Nothing is set on the nodes that are still to go until a first one could start.
    pub(super) fn before_any_mark(&mut self, sight: Sight) -> Result<(), Hold> {
        if self.is_cleared {
            return Ok(());
        }
        let is_ready = |name: &Name| sight.raw.snapshot.node(name).is_some_and(|node| node.ready);
        let first = self.roll.names(|it| it == Stage::Queued).into_iter().find(is_ready);
        if let Some(first) = first {
            self.try_images(&first)?;
            self.pass_gates()?;
        }
        self.is_cleared = true;
        Ok(())
    }

    /// Stops the roll if a node that it has done has its condition again.
    pub(super) fn watch_for_a_loop(&mut self, sight: Sight) {
        let done = self.roll.nodes.iter().filter(|node| node.stage == Stage::Done);
        let mut done = done.filter_map(|node| sight.raw.snapshot.node(&node.name));
        let condition = self.roll.due.condition.as_ref().filter(|_| self.failures.is_empty());
        let Some(condition) = condition else { return };
        if let Some(node) = done.find(|node| due::is_still_due(&self.roll.due, node)) {
            self.fail(still_due(node.name(), condition));
        }
    }
}

pub fn still_due(node: &str, condition: &str) -> String {
    format!(
        "{node} still has the condition {condition} after its step, so another would only loop. \
         Mend the step or what sets the condition, and go on with --rerun-step"
    )
}
