//! The last look at an empty node before its step, after which nothing can be taken back.

use super::action::{Action, Subject};
use super::marks::{is_last_in_balancers, is_set};
use super::sight::Sight;
use super::waits::{Hold, Limit};
use super::{Event, Run};
use crate::api::{Finish, Mark, Resident, Stage, WorkloadId};
use crate::groups::{HostGroup, serving};
use crate::model::{Node, Pod};
use crate::plan::roll::{Concern, Impact, before_deletion, hosts};
use crate::text::{abridged, digest, duration};

/// A list of the node's pods is trusted for so long.
const LOOK_LASTS: jiff::SignedDuration = jiff::SignedDuration::from_secs(2);

impl Run {
    /// Takes the step, once nothing speaks against it.
    pub(super) fn pass_gate(
        &mut self,
        sight: Sight,
        at: usize,
        node: &Node,
        staying: &[&Pod],
    ) -> Result<(), Hold> {
        let mut falls = Vec::new();
        if self.terms.has_step() {
            self.await_pods(sight, at, node, staying)?;
            self.await_balancers(sight, at, node)?;
            falls = self.await_other_nodes(sight, at, node)?;
            self.pass_gates_if_resumed(node.name())?;
        }
        // The scheduler may have bound a pod just before the cordon.
        let (name, subject) = (node.name().clone(), Subject::Look(node.name().clone()));
        let look = self.ask(Action::Look { node: name.clone() });
        if look.is_done {
            self.calls.remove(&subject);
        }
        let is_fresh = look.answered.is_some_and(|it| self.now.duration_since(it) < LOOK_LASTS);
        // This step's view does not show a node that has only just gone dark.
        if !look.is_done || !is_fresh || std::mem::replace(&mut self.has_stepped, true) {
            return Err(Hold::of_call(look.refusal, "a list of its pods"));
        }
        self.take_step(sight, at, node, falls);
        let now = self.now;
        self.task(&name).drained = Some(now);
        self.events.push(Event::Drained { node: name });
        Ok(())
    }

    fn await_pods(
        &self,
        sight: Sight,
        at: usize,
        node: &Node,
        staying: &[&Pod],
    ) -> Result<(), Hold> {
        let (world, visit) = (sight.world, &self.roll.nodes[at].visit);
        let staying = staying.iter().filter(|pod| pod.is_active());
        if let Some(concern) =
            Concern::worst(staying.filter_map(|it| self.terms.before_finish(world, it)))
        {
            return Err(concern.into());
        }
        let mut attached = world.snapshot.detaching_from(node.name());
        attached.retain(|volume| visit.volumes.contains(*volume) && !node.is_dead(world.now));
        match attached.is_empty() {
            true => Ok(()),
            false => Err(Hold::new(
                Limit::Detach,
                format!("its volumes to detach: {}", abridged(attached, ", ")),
            )),
        }
    }

    /// Notes when the node left the load balancers, from which their time to let it go counts.
    pub(super) fn watch_balancers(&mut self, at: usize, node: &Node) {
        let visit = &mut self.roll.nodes[at].visit;
        let is_out = visit.leaves_balancers && is_set(Mark::NoBalancers, node);
        visit.left_balancers = is_out.then(|| visit.left_balancers.unwrap_or(self.now));
    }

    fn await_balancers(&self, sight: Sight, at: usize, node: &Node) -> Result<(), Hold> {
        let (visit, wanted) = (&self.roll.nodes[at].visit, self.options.deregister_for);
        let has_left = visit.left_balancers.is_some_and(|it| self.now.duration_since(it) >= wanted);
        if !visit.leaves_balancers
            || has_left
            || is_last_in_balancers(sight.world, node, sight.away)
        {
            return Ok(());
        }
        let message = format!("the load balancers to let it go, which gets {}", duration(wanted));
        Err(Hold::new(Limit::Other, message))
    }

    /// Gives what goes down with the node, and has no pod to show that.
    fn await_other_nodes(
        &self,
        sight: Sight,
        at: usize,
        node: &Node,
    ) -> Result<Vec<WorkloadId>, Hold> {
        let (world, finish) = (sight.world, self.roll.finish);
        // A node that has had a step, whether or not that went well, is the one that proves it.
        let is_first_try = self.roll.nodes[at].visit.stepped.is_none();
        let is_being_tried = self.roll.nodes.iter().any(|it| {
            it.stage.is_dark()
                || it.stage == Stage::Opening
                || (is_first_try && it.stage.is_under_way() && it.visit.stepped.is_some())
        });
        if !self.roll.is_proven && self.terms.changes_hosts() && is_being_tried {
            return Err(Hold::new(Limit::Other, "another node to come through its step first"));
        }
        let mut concerns = hosts::concerns(world, &self.terms, node, sight.away);
        if let Some(wait) = concerns.iter().find(|it| it.impact == Impact::Wait) {
            return Err(wait.clone().into());
        }
        if let Some(it) = concerns.iter().find_map(|it| self.terms.objection(world.snapshot, it)) {
            return Err(it.into());
        }
        if finish == Finish::Delete {
            self.await_teardown(sight, at)?;
        }
        concerns.retain(|concern| concern.impact == Impact::Downtime);
        let falling = concerns.into_iter().filter_map(|concern| concern.workload);
        Ok(falling.filter(|workload| workload.namespace.is_empty()).collect())
    }

    /// No node that the roll is to delete counts as a copy of anything.
    pub(super) fn await_teardown(&self, sight: Sight, at: usize) -> Result<(), Hold> {
        let snapshot = sight.raw.snapshot;
        let going = self.roll.nodes.iter().filter(|node| !node.stage.is_finished());
        let going = Vec::from_iter(going.filter_map(|node| snapshot.node(&node.name)));
        let node = snapshot.node(&self.roll.nodes[at].name);
        let denial = node.and_then(|node| before_deletion(sight.world, &self.terms, node, &going));
        denial.map_or(Ok(()), |denial| Err(denial.into()))
    }

    fn take_step(&mut self, sight: Sight, at: usize, node: &Node, falls: Vec<WorkloadId>) {
        let (raw, has_command) = (sight.raw, self.roll.has_command);
        let is_voter = HostGroup::all_on(sight.world, node).contains(&HostGroup::Etcd);
        let own = &mut self.roll.nodes[at];
        let (visit, pods) = (&mut own.visit, raw.snapshot.pods_on(node.name()));
        // One that was up when the node began must come back too, though its step has failed since.
        for resident in &mut visit.residents {
            let pod = pods.iter().find(|pod| raw.snapshot.workload_id(pod) == resident.workload);
            resident.containers = pod.map_or(0, |pod| pod.container_ids);
        }
        for pod in pods.iter().filter(|pod| !pod.is_task() && serving(raw, pod).is_ok()) {
            let workload = raw.snapshot.workload_id(pod);
            if pod.owner.is_some() && visit.residents.iter().all(|it| it.workload != workload) {
                visit.residents.push(Resident { workload, containers: pod.container_ids });
            }
        }
        // With no command, someone else reboots the node, and may have been quicker.
        visit.is_doubtful = !has_command && own.boot_id != node.boot_id;
        if visit.is_doubtful {
            visit.residents.iter_mut().for_each(|resident| resident.containers = 0);
        } else {
            own.boot_id = node.boot_id.clone();
        }
        (visit.stepped, visit.falls, visit.is_voter) = (Some(self.now), falls, is_voter);
        let runs = has_command && !visit.has_run;
        own.stage = if runs { Stage::Running } else { Stage::Stepped };
        if runs {
            let id = digest(&[&self.roll.id, &own.uid, &self.now.to_string()]);
            visit.job = self.terms.flags.has_job.then(|| format!("drainguard-{id}").into());
            self.run_step(at, true);
        }
    }

    pub(super) fn run_step(&mut self, at: usize, is_new: bool) {
        let own = &self.roll.nodes[at];
        let (node, boot_id, began) =
            (own.name.clone(), own.boot_id.clone(), own.visit.stepped.unwrap_or(self.now));
        self.ask(match own.visit.job.clone() {
            Some(job) => Action::RunJob { node, job, boot_id, began, is_new },
            None => Action::RunCommand { node },
        });
    }
}
