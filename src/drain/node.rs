//! Takes one node on from where its checkpoint says that it is, and empties it.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::bail;
use futures::{StreamExt, stream};
use kube::Api;
use kube::api::ListParams;
use tokio::time::{Instant, sleep};

use super::event::{NodeReport, Wait, gist, seconds};
use super::evict::Try;
use super::{Confirmation, Event, Run, TICK, world};
use crate::api::Outlook;
use crate::cluster::{View, bounded};
use crate::model::{Name, Node, Pod, Taint, Uid};
use crate::plan::roll::{Concern, while_terminating};

const EVICTIONS_AT_ONCE: usize = 16;
const AFTER_A_REFUSAL: Duration = Duration::from_secs(1);

pub(super) struct Task<'a> {
    pub run: &'a Run<'a>,
    pub name: Name,
    /// Kept here, as a machine that is rebuilt loses its Node and its checkpoint.
    pub old_boot_id: Name,
    report: NodeReport,
    confirmation: Confirmation,
    /// The gist of what it last said that it waits for.
    told: String,
    /// The pods that have been evicted.
    asked: HashSet<Uid>,
    /// The pods that have gone by other means, or are to stay.
    passed: HashSet<Uid>,
    refused: HashMap<Uid, (Instant, Concern)>,
}

impl Run<'_> {
    pub(super) async fn work_on(&self, name: Name) {
        (self.tell)(Event::Started { node: name.clone() });
        let (confirmation, told, asked, passed, refused) = Default::default();
        let report = NodeReport::new(&name);
        let old_boot_id =
            self.checkpoints.get(&name).map(|checkpoint| checkpoint.boot_id).unwrap_or_default();
        let mut task = Task {
            run: self,
            name,
            old_boot_id,
            report,
            confirmation,
            told,
            asked,
            passed,
            refused,
        };
        match task.carry_out().await {
            Ok(()) => (self.tell)(Event::Done { node: task.name.clone() }),
            Err(cause) => self.fail(format!("{}: {cause:#}", task.name)),
        }
        let mut state = self.state.lock();
        state.out.remove(&task.name);
        state.reports.push(task.report);
    }
}

impl Task<'_> {
    async fn carry_out(&mut self) -> anyhow::Result<()> {
        let (checkpoints, began) = (self.run.checkpoints, Instant::now());
        // Since an earlier run emptied the node, someone may have opened it again.
        if !self.is_rebooting() {
            checkpoints.begin(&self.name).await?;
            let emptied = self.empty().await;
            self.report.drain_seconds = seconds(began.elapsed());
            emptied?;
            (self.run.tell)(Event::Drained { node: self.name.clone() });
        }
        let began = Instant::now();
        let finished = self.finish().await;
        self.report.finish_seconds = seconds(began.elapsed());
        finished
    }

    pub fn node(&self) -> Option<Node> {
        self.run.cache.view().snapshot.node(&self.name).cloned()
    }

    /// Waits a moment. Fails after the timeout, or once every node that is out needs a person.
    pub async fn wait(&mut self, concern: Concern, grace: Duration) -> anyhow::Result<()> {
        let is_hopeless = {
            let mut state = self.run.state.lock();
            state.out.insert(self.name.clone(), Some(concern.clone()));
            state.out.values().all(|it| it.as_ref().is_some_and(|it| it.needs_a_person()))
        };
        if self.confirmation.has_lasted(is_hopeless) {
            bail!("{}", concern.message);
        }
        if self.run.is_late(grace) {
            bail!("the timeout passed while waiting for {}", concern.message);
        }
        let began = Instant::now();
        sleep(TICK).await;
        let (waits, gist_now) = (&mut self.report.waits, gist(&concern.message));
        let at = waits.iter().position(|it| gist(&it.message) == gist_now).unwrap_or_else(|| {
            waits.push(Wait { message: concern.message.clone(), seconds: 0.0 });
            waits.len() - 1
        });
        waits[at].seconds = seconds(Duration::from_secs_f64(waits[at].seconds) + began.elapsed());
        // Most waits are over before anyone could read of them.
        if waits[at].seconds >= 1.0 && self.told != gist_now {
            self.told = gist_now;
            (self.run.tell)(Event::Waiting {
                node: Some(self.name.clone()),
                message: concern.message,
            });
        }
        Ok(())
    }

    async fn empty(&mut self) -> anyhow::Result<()> {
        let mut first_seen: Option<HashSet<Uid>> = None;
        loop {
            let view = self.run.view();
            let Some(node) = view.snapshot.node(&self.name) else { return Ok(()) };
            let concern = match (self.run.pause(), node.cordoned, first_seen.is_some()) {
                (Some(pause), ..) => Some(pause),
                (_, false, true) => bail!("someone has uncordoned it"),
                (_, false, false) => Some(Concern::wait("the cordon to show")),
                (_, true, _) => {
                    let pods = view.snapshot.pods_on(&self.name);
                    let uids = || pods.iter().map(|pod| pod.uid.clone()).collect();
                    let first_seen = first_seen.get_or_insert_with(uids);
                    // A pod that comes back in spite of the cordon would be evicted for ever.
                    let must_go = |pod: &&Pod| {
                        !pod.stays_on_node
                            && !self.passed.contains(&pod.uid)
                            && (first_seen.contains(&pod.uid)
                                || !pod.spec.tolerates(&Taint::CORDON))
                    };
                    let (going, staying): (Vec<&Pod>, Vec<&Pod>) =
                        pods.iter().copied().partition(must_go);
                    let concern = self.move_pods(&view, node, &going).await;
                    match concern.or_else(|| self.leave_behind(&view, &staying)) {
                        None => self.unseen_pod(&view).await,
                        concern => concern,
                    }
                }
            };
            match concern {
                Some(concern) => self.wait(concern, Duration::ZERO).await?,
                None => return Ok(()),
            }
        }
    }

    async fn move_pods(&mut self, view: &View, node: &Node, pods: &[&Pod]) -> Option<Concern> {
        self.refused.retain(|_, (at, _)| at.elapsed() < AFTER_A_REFUSAL);
        let is_leaving = |pod: &&Pod| pod.is_terminating() || self.asked.contains(&pod.uid);
        let (leaving, staying): (Vec<&Pod>, Vec<&Pod>) = pods.iter().copied().partition(is_leaving);
        let mut concerns: Vec<Concern> = self.refused.values().map(|it| it.1.clone()).collect();
        let (run, due) =
            (self.run, staying.iter().filter(|it| !self.refused.contains_key(&it.uid)));
        let tries = stream::iter(due).map(async |pod| (*pod, run.try_to_move(pod).await));
        let tries: Vec<_> = tries.buffered(EVICTIONS_AT_ONCE).collect().await;
        let mut has_evicted = false;
        for (pod, outcome) in tries {
            match outcome {
                Try::Evicted => {
                    has_evicted = self.asked.insert(pod.uid.clone());
                    self.report.evicted += 1;
                    (run.tell)(Event::Evicted { node: self.name.clone(), pod: pod.key.clone() });
                }
                Try::Passed => _ = self.passed.insert(pod.uid.clone()),
                Try::Held(concern) => concerns.push(concern),
                Try::Refused(concern) => {
                    self.refused.insert(pod.uid.clone(), (Instant::now(), concern.clone()));
                    concerns.push(concern);
                }
            }
        }
        // Nothing ends the pods of a dead node.
        let leaving = leaving.into_iter().filter(|_| !node.is_dead(world(view).now));
        concerns.extend(leaving.map(|pod| while_terminating(world(view), pod)));
        concerns.extend(has_evicted.then(|| Concern::wait("its pods to stop")));
        Concern::worst(concerns)
    }

    /// Holds the node if these pods, which stay on it, would take a workload down with it.
    fn leave_behind(&self, view: &View, pods: &[&Pod]) -> Option<Concern> {
        let (world, terms) = (world(view), &self.run.options.terms);
        let pods = || pods.iter().filter(|pod| pod.is_active());
        let concern = Concern::worst(pods().filter_map(|pod| terms.before_finish(world, pod)));
        if concern.is_none() {
            pods().for_each(|pod| self.run.state.lock().recovery.left_behind(world, pod));
        }
        concern
    }

    /// The scheduler may have bound a pod just before the cordon, which the cache does not show yet.
    async fn unseen_pod(&self, view: &View) -> Option<Concern> {
        let api = Api::<k8s_openapi::api::core::v1::Pod>::all(self.run.client.clone());
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", self.name));
        let listed = match bounded(api.list_metadata(&on_node)).await {
            Ok(listed) => listed.items,
            Err(error) => return Some(Concern::wait(format!("a list of its pods: {error}"))),
        };
        let known = view.snapshot.pods_on(&self.name);
        let is_known = |uid: &String| known.iter().any(|pod| pod.uid.is(uid));
        let mut unseen = listed.into_iter().filter(|it| !it.metadata.uid.iter().any(is_known));
        let name = unseen.next()?.metadata.name?;
        let message = format!("the pod {name}, which is new or cannot be read");
        Some(Concern::new(Outlook::Action, message))
    }
}
