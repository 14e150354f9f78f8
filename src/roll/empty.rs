//! Moves a node's pods off it.

use super::Run;
use super::action::{Action, Subject};
use super::sight::Sight;
use super::waits::{Hold, Limit};
use crate::groups::{Eviction, Via, World};
use crate::model::{Name, Node, Pod, Taint};
use crate::plan::roll::{Concern, while_terminating};
use crate::rules::{Verdict, judge_eviction};

/// Of one node. More would only queue at the API server.
const EVICTIONS_AT_ONCE: usize = 16;

fn may_return(pod: &Pod) -> bool {
    !pod.stays_on_node && pod.spec.tolerates(&Taint::CORDON)
}

/// A refusal says more than a call that is under way.
fn worst(holds: Vec<Hold>) -> Option<Hold> {
    holds.into_iter().min_by_key(|it| (!it.concern.needs_a_person(), it.concern.reason.is_none()))
}

impl Run {
    /// Gives the pods that stay on the node although they are no DaemonSet's, once the rest are gone.
    pub(super) fn empty<'a>(
        &mut self,
        sight: Sight<'a>,
        at: usize,
        node: &Node,
    ) -> Result<Vec<&'a Pod>, Hold> {
        let (world, name) = (sight.world, node.name());
        // Nothing can be known of its pods meanwhile, nor would its kubelet end them.
        if !node.ready && !node.is_dead(world.now) {
            return Err(Hold::new(Limit::Other, "it to be Ready again, or to count as dead"));
        }
        let mut pods = world.snapshot.pods_on(name);
        pods.iter().for_each(|pod| self.follow(world, pod, name));
        pods.retain(|pod| !pod.stays_on_node);

        let visit = &mut self.roll.nodes[at].visit;
        let volumes = pods.iter().flat_map(|pod| world.snapshot.volumes_of(pod));
        visit.volumes.extend(volumes.map(|volume| volume.key.name.clone()));
        let returning = || pods.iter().filter(|it| may_return(it)).map(|it| it.uid.to_name());
        let present = visit.present.get_or_insert_with(|| returning().collect()).clone();
        // A pod that comes back in spite of the cordon would be evicted for ever.
        let has_returned = |pod: &Pod| may_return(pod) && !present.contains(&pod.uid.to_name());

        let (mut staying, mut holds, mut stopping) = (Vec::new(), Vec::new(), Vec::new());
        let is_pending = |pod: &&&Pod| self.call(Subject::Pod(pod.uid.to_name())).is_pending;
        let mut room = EVICTIONS_AT_ONCE.saturating_sub(pods.iter().filter(is_pending).count());
        for pod in pods {
            let call = self.call(Subject::Pod(pod.uid.to_name()));
            if pod.is_terminating() || call.is_done {
                stopping.push(pod);
            } else if has_returned(pod) {
                staying.push(pod);
            } else if !call.is_due(self.now) || room == 0 {
                holds.push(call.refusal.map_or_else(|| asked(pod), Hold::from));
            } else {
                let before = self.actions.len();
                match self.move_pod(world, name, pod) {
                    Some(hold) => holds.push(hold),
                    None => staying.push(pod),
                }
                room -= self.actions.len() - before;
            }
        }
        // Nothing ends the pods of a dead node.
        let stopping = stopping.into_iter().filter(|_| !node.is_dead(world.now));
        holds.extend(stopping.map(|pod| while_terminating(world, pod).into()));
        worst(holds).map_or(Ok(staying), Err)
    }

    /// `None` if the pod is to stay.
    fn move_pod(&mut self, world: World, node: &Name, pod: &Pod) -> Option<Hold> {
        let (key, uid) = (pod.key.clone(), pod.uid.to_name());
        if self.is_withdrawing(pod) {
            return Some(Hold::new(
                Limit::Refusal,
                format!("the switchover of {key} to be withdrawn"),
            ));
        }
        let (ledgers, memory) = (super::handovers::ledgers(&self.roll), self.memory.clone());
        let world = World { ledgers: &ledgers, memory: &memory, ..world };
        let caller = self.terms.caller.clone();
        let eviction = Eviction {
            pod: key.clone(),
            via: Via::Evict,
            uid: Some(uid.clone()),
            caller,
            dry_run: false,
        };
        let mut decision = judge_eviction(world, &eviction);
        if let Some((group, attempt)) = decision.attempt.take() {
            let objection = self.terms.before_handover(world, pod).map(Hold::from);
            if let Some(hold) = objection.or_else(|| self.begin_handover(group, attempt).err()) {
                return Some(hold);
            }
        }
        if decision.verdict() == Verdict::Skip {
            return None;
        }
        if let Some(concern) = self.terms.before_eviction(world, pod, &decision) {
            if self.terms.is_awaited_by_an_operator(world, pod, &decision) {
                self.ask(Action::Nudge { pod: key, uid });
            } else if let Some(since) = decision.deciding().filter_map(|it| it.waiting_since).min()
            {
                self.memory.delay(pod, since);
            }
            return Some(concern.into());
        }
        if let Err(hold) = self.begin_move(world, pod) {
            return Some(hold);
        }
        self.memory.approve(pod, &self.terms.caller.user, self.now);
        self.about_to_evict(world, pod);
        let call = self.ask(Action::Evict { node: node.clone(), pod: key, uid });
        Some(call.refusal.map_or_else(|| asked(pod), Hold::from))
    }
}

fn asked(pod: &Pod) -> Hold {
    Concern::wait(format!("{} to stop", pod.key)).into()
}
