//! From a node's step until it is back, or deleted.

use jiff::SignedDuration;

use super::Run;
use super::action::{Action, Subject};
use super::due::has_condition;
use super::sight::Sight;
use super::waits::{Hold, Limit};
use crate::api::{Finish, Mark, Resident, Stage, Visit};
use crate::groups::{World, explain, serving};
use crate::model::{Node, Pod, Taint};

pub const UNKNOWN_STEP: &str = "its step was begun, and how it ended is not known. \
    Once you know that it no longer runs, go on with --rerun-step";
/// A kubelet has corrected its pods' status by then. It is waited for only if nothing else shows
/// that a status is from the new boot.
const STATUS_IS_NEW_AFTER: SignedDuration = SignedDuration::from_secs(15);
/// A DaemonSet with no pod anywhere for so long has been deleted.
const DELETED_AFTER: SignedDuration = SignedDuration::from_mins(1);

fn pods_of<'a>(world: World<'a>, node: &Node, resident: &Resident) -> Vec<&'a Pod> {
    let mut pods = world.snapshot.pods_on(node.name());
    pods.retain(|pod| world.snapshot.workload_id(pod) == resident.workload);
    pods
}

fn why_unwell(world: World, node: &Node, visit: &Visit) -> Option<String> {
    if !node.ready {
        return Some("it is not Ready".into());
    }
    let pods = visit.residents.iter().flat_map(|resident| pods_of(world, node, resident));
    let mut staying = pods.filter(|pod| pod.stays_on_node);
    let (pod, why) = staying.find_map(|pod| Some((pod, serving(world, pod).err()?)))?;
    Some(format!("{} {}", pod.key, explain(world, pod, why, false)))
}

impl Run {
    pub(super) fn await_boot(&mut self, sight: Sight, at: usize) -> Result<(), Hold> {
        let own = &mut self.roll.nodes[at];
        let awaited = || Hold::new(Limit::Reboot, "it to come back with a new boot ID");
        let node = sight.raw.snapshot.node(&own.name).ok_or_else(awaited)?;
        if node.boot_id != own.boot_id && !node.boot_id.is_empty() && own.stage == Stage::Stepped {
            (own.stage, own.visit.booted) = (Stage::Booted, Some(self.now));
            return Ok(());
        }
        let has_restarted = |resident: &Resident| {
            pods_of(sight.raw, node, resident)
                .iter()
                .any(|it| it.container_ids != resident.containers)
        };
        own.visit.is_doubtful |=
            node.boot_id == own.boot_id && own.visit.residents.iter().any(has_restarted);
        Err(awaited())
    }

    pub(super) fn await_residents(&mut self, sight: Sight, at: usize) -> Result<(), Hold> {
        let (own, raw) = (&self.roll.nodes[at], sight.raw);
        let node = raw.snapshot.node(&own.name).filter(|node| node.ready);
        let node = node.ok_or_else(|| Hold::new(Limit::Reboot, "it to be Ready"))?;
        let is_new = |it: &&Taint| {
            it.repels() && it.key != Taint::CORDON.key && !own.visit.taints.contains(&it.key)
        };
        let taint = node.taints.iter().find(is_new);
        let taint = taint.map(|it| format!("the taint {} to be removed", it.key));
        let since_boot = self.now.duration_since(own.visit.booted.unwrap_or(self.now));
        let why_not_back = |resident: &Resident| {
            let (pods, id) = (pods_of(raw, node, resident), &resident.workload);
            let is_sure = resident.containers != 0 && !own.visit.is_doubtful;
            let is_new = |pod: &Pod| {
                (resident.containers == 0 || pod.container_ids != resident.containers)
                    && (is_sure || since_boot >= STATUS_IS_NEW_AFTER)
            };
            let state = |pod: &&Pod| match serving(raw, pod) {
                Ok(()) => (!is_new(pod)).then(|| "has no status from the new boot yet".into()),
                Err(why) => Some(explain(raw, pod, why, false).to_string()),
            };
            let states: Vec<String> = pods.iter().map(state).collect::<Option<_>>()?;
            match pods.first().zip(states.first()) {
                Some((pod, state)) => Some(format!("{id} to be up again: {} {state}", pod.key)),
                // A replica may have moved, and is followed wherever it is.
                None if id.kind != "DaemonSet" && id.kind != "Pod" => None,
                None => {
                    let mut others = raw.snapshot.pods.in_namespace(&id.namespace).into_iter();
                    let is_kept =
                        id.kind == "Pod" || others.any(|it| raw.snapshot.workload_id(it) == *id);
                    (is_kept || since_boot < DELETED_AFTER)
                        .then(|| format!("{id} to be up again: it has no pod here"))
                }
            }
        };
        if let Some(message) = own.visit.residents.iter().find_map(why_not_back).or(taint) {
            self.roll.nodes[at].visit.opens_early |= self.has_pod_without_a_node(sight.world);
            return Err(Hold::new(Limit::Start, message));
        }
        let own = &mut self.roll.nodes[at];
        own.stage = Stage::Opening;
        own.rejoined = own.marks.contains(&Mark::NoBalancers).then_some(self.now);
        self.roll.proven.extend(own.visit.residents.iter().map(|it| it.workload.clone()));
        self.roll.proven.retain(|workload| workload.kind == "DaemonSet");
        Ok(())
    }

    /// From the node's return until it is done: its condition, its record and its soak.
    pub(super) fn conclude(&mut self, sight: Sight, at: usize) -> Result<(), Hold> {
        let (own, raw, due) = (&mut self.roll.nodes[at], sight.raw, self.roll.due.clone());
        let opened = *own.visit.opened.get_or_insert(self.now);
        let Some(node) = raw.snapshot.node(&own.name) else { return Ok(()) };
        if let Some(condition) = due.condition.as_ref().filter(|_| has_condition(&due, node)) {
            let message = format!("its condition {condition} to end, or else it is still due");
            return Err(Hold::new(Limit::Start, message));
        }
        let (soaks, end) =
            (self.options.soak.is_positive(), opened.saturating_add(self.options.soak));
        if let Some(end) = end.ok().filter(|end| soaks && self.now < *end) {
            return Err(Hold::new(Limit::Until(end), "its soak to end"));
        }
        // No reboot has had its pods waited for. Its step may be meant to switch it off, though.
        let is_unchecked = self.roll.finish == Finish::Cordon && own.visit.has_run && node.ready;
        if let Some(why) = why_unwell(raw, node, &own.visit).filter(|_| soaks || is_unchecked) {
            let after = if soaks { "soak" } else { "step" };
            return Err(Hold::new(Limit::Start, format!("it to be well after its {after}: {why}")));
        }
        if due.is_any_node() && own.visit.job.is_none() {
            return Ok(());
        }
        let (node, uid, job) = (own.name.clone(), own.uid.clone(), own.visit.job.clone());
        let call = self.ask(Action::Record { node, uid, due, job });
        call.is_done
            .then_some(())
            .ok_or_else(|| Hold::of_call(call.refusal, "it to be noted as done"))
    }

    pub(super) fn delete(&mut self, sight: Sight, at: usize, node: &Node) -> Result<(), Hold> {
        let mut call = self.call(Subject::Step(node.name().clone()));
        if !node.cordoned && !call.is_done && !call.is_pending {
            // It may have been given pods again.
            let own = &mut self.roll.nodes[at];
            (own.stage, own.visit.present) = (Stage::Closing, None);
            return Ok(());
        }
        if call.is_due(self.now) {
            self.await_teardown(sight, at)?;
            call = self.ask(Action::Delete { node: node.name().clone(), uid: node.uid.clone() });
        }
        if !call.is_done {
            return Err(Hold::of_call(call.refusal, "its deletion"));
        }
        self.finish(at);
        Ok(())
    }
}
