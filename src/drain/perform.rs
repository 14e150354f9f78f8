//! Carries out one action of a roll.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::{Api, Client};
use tokio::time::{Instant, sleep};

use super::jobs::Step;
use super::{Gates, Jobs, RollLedgers, nodes};
use crate::api::{Action as HandoverAction, Attempt, GroupId, Mark, Outlook, Reservation};
use crate::cluster::admission::{LiveRead, Verifier};
use crate::cluster::live::Live;
use crate::cluster::memory::SharedMemory;
use crate::cluster::{ApiError, Cache, View, bounded};
use crate::groups::{Eviction, Memory, Via};
use crate::handover;
use crate::model::{Key, Name};
use crate::plan::roll::{Concern, Terms};
use crate::roll::{Action, Answer, is_set};

const VERIFY_WITHIN: Duration = Duration::from_secs(20);
/// How long the cache gets to show a change, so that the next step does not ask for it again.
const CACHE_LAG: Duration = Duration::from_secs(2);

pub struct Performer {
    pub client: Client,
    pub cache: Arc<Cache>,
    pub ledgers: RollLedgers,
    pub terms: Terms,
    pub command: Option<String>,
    pub jobs: Option<Jobs>,
    pub gates: Gates,
}

/// What the step went by that asked for an action.
pub struct Grounds {
    pub view: View,
    pub memory: Memory,
}

fn refused(message: impl ToString) -> Answer {
    Answer::Refused(Concern::wait(message))
}

fn describe(action: &Action) -> String {
    match action {
        Action::Mark { node, .. } | Action::Record { node, .. } => format!("the update of {node}"),
        Action::Evict { pod, .. } | Action::Nudge { pod, .. } => format!("the eviction of {pod}"),
        Action::Look { .. } => "a list of its pods".into(),
        Action::RunCommand { .. } => "the command".into(),
        Action::RunJob { job, .. } => format!("the Job {job}"),
        Action::TryImages { node } => format!("a try of the Job's images on {node}"),
        Action::CheckGates => "the gates".into(),
        Action::Delete { .. } => "its deletion".into(),
        Action::Reserve { attempt, .. }
        | Action::HandOver { attempt, .. }
        | Action::Withdraw { attempt, .. } => format!("the hand-over of {}", attempt.pod),
    }
}

impl Performer {
    pub async fn perform(&self, action: &Action, grounds: &Grounds) -> Answer {
        match self.attempt(action, grounds).await {
            Ok(answer) => answer,
            // A pod that has gone is no longer in the way, but an object that it needs may be.
            Err(error)
                if error.is_not_found()
                    && !matches!(
                        action,
                        Action::Reserve { .. }
                            | Action::HandOver { .. }
                            | Action::RunJob { .. }
                            | Action::TryImages { .. }
                    ) =>
            {
                Answer::Gone
            }
            Err(error) => {
                let outlook = if error.may_pass() { Outlook::Wait } else { Outlook::Action };
                Answer::Refused(Concern::new(outlook, format!("{}: {error}", describe(action))))
            }
        }
    }

    async fn attempt(&self, action: &Action, grounds: &Grounds) -> Result<Answer, ApiError> {
        let (client, world) = (&self.client, grounds.view.world(Timestamp::now()));
        Ok(match action {
            Action::Mark { node, uid, set, unset } => {
                if !nodes::mark(client, (node, uid), set, unset).await? {
                    return Ok(Answer::Gone);
                }
                let changes =
                    set.iter().map(|it| (*it, true)).chain(unset.iter().map(|it| (*it, false)));
                self.await_cache(node, &Vec::from_iter(changes)).await;
                Answer::Done
            }
            Action::Evict { pod, uid, .. } => match self.objection(pod, uid, grounds).await {
                Some(concern) => Answer::Refused(concern),
                None => self.evict(pod, uid).await.map(|()| Answer::Done)?,
            },
            Action::Nudge { pod, uid } => self.evict(pod, uid).await.map(|()| Answer::Done)?,
            Action::Look { node } => self.look(node).await?,
            Action::RunCommand { node } => self.run_command(node).await,
            Action::RunJob { node, job, boot_id, began, is_new } => {
                let step = Step {
                    node,
                    job,
                    boot_id,
                    began: *began,
                    is_new: *is_new,
                    finish: self.terms.finish,
                };
                let Some(jobs) = &self.jobs else { return Ok(Answer::Interrupted) };
                jobs.run(&step, &self.cache).await?
            }
            Action::TryImages { node } => match &self.jobs {
                Some(jobs) => jobs.try_images(node).await?,
                None => Answer::Done,
            },
            Action::CheckGates => self.gates.check().await.map_or_else(refused, |()| Answer::Done),
            Action::Record { node, uid, due, job } => {
                if let Some((jobs, job)) = self.jobs.as_ref().zip(job.as_ref()) {
                    jobs.delete(job).await?;
                }
                if !due.is_any_node() {
                    nodes::record(client, (node, uid), due).await?;
                }
                Answer::Done
            }
            Action::Delete { node, uid } => match nodes::delete(client, node, uid).await? {
                true => Answer::Done,
                false => refused("its cordon, which someone has removed"),
            },
            Action::Reserve { group, attempt } => self.reserve(group, attempt, grounds).await?,
            Action::HandOver { attempt, .. } => Answer::Turn(
                handover::advance(client, world, attempt, self.terms.caller.can).await?,
            ),
            Action::Withdraw { attempt, .. } => {
                handover::withdraw(client, world, attempt).await.map(|()| Answer::Done)?
            }
        })
    }

    async fn await_cache(&self, node: &Name, changes: &[(Mark, bool)]) {
        let (began, is_shown) = (Instant::now(), || {
            let view = self.cache.view();
            view.snapshot
                .node(node)
                .is_none_or(|node| changes.iter().all(|it| is_set(it.0, node) == it.1))
        });
        while !is_shown() && began.elapsed() < CACHE_LAG {
            sleep(Duration::from_millis(5)).await;
        }
    }

    /// Judges the eviction again on live reads, and reserves the pod.
    async fn objection(&self, pod: &Key, uid: &Name, grounds: &Grounds) -> Option<Concern> {
        // The verifier would write a hand-over to the shared Lease.
        let mut caller = self.terms.caller.clone();
        (caller.can.switch_over, caller.can.surge) = (false, false);
        let eviction = Eviction {
            pod: pod.clone(),
            via: Via::Evict,
            uid: Some(uid.clone()),
            caller,
            dry_run: false,
        };
        let (memory, deadline) =
            (SharedMemory::new(grounds.memory.clone()), Instant::now() + VERIFY_WITHIN);
        let mut verifier =
            Verifier::new(&self.ledgers, &memory, &grounds.view, self.cache.staleness(), deadline);
        match verifier.eviction(&eviction, LiveRead::Groups).await {
            Ok(decision) => {
                let pod = grounds.view.snapshot.pods.get(pod)?;
                self.terms.before_eviction(verifier.view.world(Timestamp::now()), pod, &decision)
            }
            Err(cause) => Some(Concern::wait(format!("{pod} to be verified: {cause}"))),
        }
    }

    async fn evict(&self, pod: &Key, uid: &Name) -> Result<(), ApiError> {
        let api = Api::<Pod>::namespaced(self.client.clone(), &pod.namespace);
        let uid = Preconditions { uid: Some(uid.to_string()), resource_version: None };
        let delete_options = Some(DeleteParams::default().preconditions(uid));
        let params = EvictParams { delete_options, ..EvictParams::default() };
        bounded(api.evict(&pod.name, &params)).await.map(drop)
    }

    async fn look(&self, node: &Name) -> Result<Answer, ApiError> {
        let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
        let listed = bounded(Api::<Pod>::all(self.client.clone()).list_metadata(&on_node)).await?;
        let view = self.cache.view();
        let known = view.snapshot.pods_on(node);
        let is_known = |uid: &String| known.iter().any(|pod| pod.uid.is(uid));
        let mut unseen =
            listed.items.into_iter().filter(|it| !it.metadata.uid.iter().any(is_known));
        Ok(unseen.next().and_then(|pod| pod.metadata.name).map_or(Answer::Done, |name| {
            let message = format!("the pod {name}, which is new or cannot be read");
            Answer::Refused(Concern::new(Outlook::Action, message))
        }))
    }

    async fn run_command(&self, node: &Name) -> Answer {
        let mut shell = tokio::process::Command::new("sh");
        shell.args(["-c", self.command.as_deref().unwrap_or_default()]).env("NODE", node.as_str());
        // Standard output is the run's own, and may be JSON.
        shell.stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true);
        match shell.status().await {
            Ok(status) if status.success() => Answer::Done,
            Ok(status) if status.code().is_none() => Answer::Interrupted,
            Ok(status) => refused(format!("the command failed: {status}")),
            Err(error) => refused(format!("cannot start the command: {error}")),
        }
    }

    async fn reserve(
        &self,
        group: &GroupId,
        attempt: &Attempt,
        grounds: &Grounds,
    ) -> Result<Answer, ApiError> {
        let (pods, now) = (&grounds.view.snapshot.pods, Timestamp::now());
        let (HandoverAction::Switchover { candidate, .. }, Some(pod)) =
            (&attempt.action, pods.get(&attempt.pod))
        else {
            return Ok(Answer::Gone);
        };
        let mut stored = self.ledgers.read_ledger(group).await?;
        let is_busy = stored.ledger.attempt.as_ref().is_some_and(|it| it.is_running(now))
            || pods
                .find(&pod.key.namespace, candidate)
                .is_none_or(|it| stored.ledger.holder(it, now).is_some());
        stored.ledger.reserve(Reservation::new(pod, &attempt.caller, now), now);
        Ok(match !is_busy && self.ledgers.write_ledger(group, &stored).await? {
            true => Answer::Done,
            false => refused(format!("another drain to be done with the group of {}", pod.key)),
        })
    }
}
