//! Takes one node from stage to stage.

use super::action::Subject;
use super::back::UNKNOWN_STEP;
use super::sight::Sight;
use super::waits::{Hold, Limit};
use super::{Event, Run};
use crate::api::{Finish, Mark, Stage, Visit};
use crate::groups::World;

const CANNOT_RUN_AGAIN: &str = "its step has failed, and its Node has gone since, so that is not \
    run again. Finish the step by hand, and go on with --rerun-step";

impl Run {
    /// Notes the Nodes that have been deleted, or have registered again.
    pub(super) fn recognise_nodes(&mut self, raw: World) {
        let deletes = self.roll.finish == Finish::Delete;
        for at in 0..self.roll.nodes.len() {
            let own = &mut self.roll.nodes[at];
            let node = raw.snapshot.node(&own.name);
            if own.stage.is_finished()
                || node.is_some_and(|it| it.uid == own.uid && !(deletes && it.deleting))
            {
                continue;
            }
            let has_failed_step =
                self.roll.has_command && own.visit.stepped.is_some() && !own.visit.has_run;
            let is_same_machine = |it: &&_| is_same_boot(it, &own.boot_id) && !own.stage.is_dark();
            match node.filter(|it| !deletes || (!it.deleting && is_same_machine(it))) {
                // What the roll had set went with the old Node.
                Some(node) => {
                    (own.uid, own.marks) = (node.uid.clone(), Default::default());
                    if own.stage == Stage::Emptying {
                        (own.stage, own.visit.present) = (Stage::Closing, None);
                    }
                }
                // Its command may well be what has deleted it.
                None if own.stage == Stage::Running => {}
                None if deletes && own.stage < Stage::Running && has_failed_step => {
                    own.stage = Stage::Failed;
                    own.visit.lasting_failure = Some(CANNOT_RUN_AGAIN.into());
                }
                None if deletes => self.finish(at),
                None if matches!(own.stage, Stage::Closing | Stage::Emptying) => {
                    own.stage = Stage::Queued;
                    let name = own.name.clone();
                    self.task(&name).is_active = false;
                }
                None => {}
            }
        }
    }

    /// `Ok` if the node has reached another stage, or has stopped.
    pub(super) fn advance(&mut self, sight: Sight, at: usize) -> Result<(), Hold> {
        let (name, stage) = (self.roll.nodes[at].name.clone(), self.roll.nodes[at].stage);
        let (finish, raw) = (self.roll.finish, sight.raw.snapshot.node(&name));
        if stage == Stage::Emptying && raw.is_some_and(|node| !node.cordoned) {
            self.roll.nodes[at].visit.present = None;
            self.stop_node(&name, "someone has uncordoned it");
            return Ok(());
        }
        if let Some(cause) = self.roll.nodes[at].visit.lasting_failure.clone() {
            self.fail_step(&name, &cause);
            return Ok(());
        }
        if self.is_step_suspect() && stage <= Stage::Emptying {
            self.stop_node(&name, "it is left as it is, since another node's step has gone wrong");
            return Ok(());
        }
        if let (Stage::Stepped, Finish::Delete, Some(node)) = (stage, finish, raw) {
            return self.delete(sight, at, node);
        }
        let marked = self.mark(sight, at);
        match (stage, sight.world.snapshot.node(&name)) {
            (Stage::Closing, Some(node)) => {
                marked?;
                self.watch_balancers(at, node);
                self.pass_gates_if_resumed(&name)?;
                self.roll.nodes[at].stage = Stage::Emptying;
            }
            (Stage::Emptying, Some(node)) => {
                self.watch_balancers(at, node);
                let staying = self.empty(sight, at, node)?;
                marked?;
                self.pass_gate(sight, at, node, &staying)?;
            }
            (Stage::Running, _) if self.call(Subject::Step(name.clone())).is_pending => {
                _ = self.await_boot(sight, at);
                return Err(Hold::new(Limit::Other, "its step to end"));
            }
            (Stage::Running, _)
                if self.terms.flags.has_job && self.roll.nodes[at].visit.job.is_some() =>
            {
                self.run_step(at, false)
            }
            (Stage::Running, _) => self.fail_step(&name, UNKNOWN_STEP),
            (Stage::Stepped, _) if finish == Finish::Reboot => self.await_boot(sight, at)?,
            (Stage::Stepped, _) => self.roll.nodes[at].stage = Stage::Opening,
            (Stage::Booted, _) => self.await_residents(sight, at)?,
            (Stage::Opening, _) => {
                marked?;
                self.conclude(sight, at)?;
                self.finish(at);
            }
            _ => return Err(Hold::new(Limit::Reboot, "it to register again")),
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, at: usize) {
        let (own, finish) = (&mut self.roll.nodes[at], self.roll.finish);
        let has_come_through = own.stage >= Stage::Stepped;
        self.roll.is_proven |= has_come_through && !self.has_bad_step;
        if finish == Finish::Delete {
            self.roll.deleted_voters += usize::from(own.visit.is_voter);
            own.marks.clear();
        }
        own.marks.retain(|mark| *mark != Mark::Queued);
        (own.stage, own.visit) = (Stage::Done, Visit::default());
        let (name, now) = (own.name.clone(), self.now);
        self.gates.node_done = now;
        self.task(&name).end(now);
        self.events.push(Event::Done { node: name });
    }
}

pub(super) fn is_same_boot(node: &crate::model::Node, boot_id: &str) -> bool {
    !boot_id.is_empty() && node.boot_id == boot_id
}
