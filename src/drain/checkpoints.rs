//! Reads and writes the [`Checkpoint`] on each Node of a roll, together with its cordon and its intent.
//!
//! A checkpoint names the process that holds the node, and that process rewrites one of its checkpoints every
//! few seconds. Another run takes the nodes over only once it has seen none of them change.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::api::{Checkpoint, Finish, Stage};
use crate::cluster::{ApiError, NAME, bounded};
use crate::model::{INTENT, Name};
use crate::text::{digest, quoted, word};

const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A run that could not renew for this long changes nothing until it has.
const SURE_FOR: Duration = Duration::from_secs(7);
const LAPSES_AFTER: Duration = Duration::from_secs(10);
/// Older than any clock's error, so there is no need to watch it.
const LONG_AGO: SignedDuration = SignedDuration::from_mins(2);
/// The API server may itself be on a node that reboots.
const API_PATIENCE: Duration = Duration::from_secs(10 * 60);
const WRITES_AT_ONCE: usize = 16;

/// A node as it was before the run.
pub struct Found {
    pub created: Timestamp,
    pub checkpoint: Option<Checkpoint>,
}

pub struct Checkpoints {
    api: Api<Node>,
    holder: Name,
    own: Mutex<BTreeMap<Name, Checkpoint>>,
    renewed: Mutex<Instant>,
}

fn read(node: &str, annotations: &BTreeMap<String, String>) -> anyhow::Result<Option<Checkpoint>> {
    let checkpoint = annotations.get(Checkpoint::ANNOTATION).map(|json| serde_json::from_str(json));
    checkpoint.transpose().map_err(|error| {
        let remove = format!("kubectl annotate node {} {}-", word(node), Checkpoint::ANNOTATION);
        anyhow!("the mark on {node} cannot be read ({error}). To start it afresh, run: {remove}")
    })
}

fn another_run(node: &str, checkpoint: &Checkpoint) -> anyhow::Error {
    anyhow!("another drainguard drain, by {}, is at work on {node}", quoted(&checkpoint.user))
}

fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().is_some_and(|spec| spec.unschedulable == Some(true))
}

fn is_ready(node: &Node) -> bool {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

fn boot_id(node: &Node) -> Name {
    let info = node.status.as_ref().and_then(|status| status.node_info.as_ref());
    info.map(|info| info.boot_id.as_str().into()).unwrap_or_default()
}

fn cordon(node: &Node, checkpoint: &mut Checkpoint, patch: &mut Value) {
    if !is_cordoned(node) {
        (checkpoint.set_cordon, patch["spec"]["unschedulable"]) = (true, json!(true));
    }
}

fn remove_intent(checkpoint: &mut Checkpoint, patch: &mut Value) {
    if std::mem::take(&mut checkpoint.set_intent) {
        patch["metadata"]["annotations"][INTENT] = Value::Null;
    }
}

async fn for_each(
    nodes: impl IntoIterator<Item = impl Future<Output = anyhow::Result<()>>>,
) -> anyhow::Result<()> {
    let outcomes: Vec<_> = stream::iter(nodes).buffered(WRITES_AT_ONCE).collect().await;
    outcomes.into_iter().collect()
}

impl Checkpoints {
    pub fn new(client: Client) -> Self {
        let unique = [std::process::id().to_string(), Timestamp::now().to_string()];
        let holder = digest(&[&unique[0], &unique[1]]).into();
        let (own, renewed) = (Mutex::default(), Mutex::new(Instant::now()));
        Self { api: Api::all(client), holder, own, renewed }
    }

    /// Every node of the cluster.
    pub async fn survey(&self) -> anyhow::Result<BTreeMap<Name, Found>> {
        let nodes = bounded(self.api.list_metadata(&ListParams::default())).await;
        let found = |node: kube::core::PartialObjectMeta<Node>| {
            let created = node.creation_timestamp().map(|time| time.0).unwrap_or_default();
            let checkpoint = read(&node.name_any(), node.annotations())?;
            Ok((node.name_any().into(), Found { created, checkpoint }))
        };
        nodes.context("cannot list the nodes")?.items.into_iter().map(found).collect()
    }

    /// Names the run that is at work on one of these nodes, if there is one.
    pub async fn rival(
        &self,
        found: &BTreeMap<Name, Found>,
        nodes: &[Name],
    ) -> anyhow::Result<Option<anyhow::Error>> {
        let held =
            nodes.iter().filter_map(|node| Some((node, found.get(node)?.checkpoint.as_ref()?)));
        let held: Vec<_> = held.filter(|(_, checkpoint)| checkpoint.holder.is_some()).collect();
        let holders: BTreeSet<_> = held.iter().map(|(_, checkpoint)| &checkpoint.holder).collect();
        let latest = |found: &BTreeMap<Name, Found>| {
            let checkpoints = found.values().filter_map(|node| node.checkpoint.as_ref());
            let checkpoints = checkpoints.filter(|checkpoint| holders.contains(&checkpoint.holder));
            checkpoints.map(|checkpoint| checkpoint.written).max()
        };
        let (before, began) = (latest(found), Instant::now());
        let is_recent = before.is_some_and(|it| Timestamp::now().duration_since(it) < LONG_AGO);
        while is_recent && began.elapsed() < LAPSES_AFTER {
            sleep(RENEW_EVERY / 2).await;
            if latest(&self.survey().await?) != before {
                return Ok(held.first().map(|(node, checkpoint)| another_run(node, checkpoint)));
            }
        }
        Ok(None)
    }

    /// `change` gets the live node and its checkpoint, and gives the new checkpoint. It may add to the patch.
    async fn write(
        &self,
        name: &Name,
        change: impl Fn(&Node, Option<Checkpoint>, &mut Value) -> anyhow::Result<Option<Checkpoint>>,
    ) -> anyhow::Result<()> {
        let began = Instant::now();
        loop {
            let tried = Instant::now();
            let error: ApiError = match bounded(self.api.get(name)).await {
                Err(error) => error,
                Ok(node) => {
                    let mut patch =
                        json!({"metadata": {"resourceVersion": node.resource_version()}});
                    let checkpoint = change(&node, read(name, node.annotations())?, &mut patch)?;
                    let checkpoint = checkpoint
                        .map(|checkpoint| Checkpoint { written: Timestamp::now(), ..checkpoint });
                    let text = checkpoint.as_ref().map(serde_json::to_string).transpose()?;
                    patch["metadata"]["annotations"][Checkpoint::ANNOTATION] = json!(text);
                    let params =
                        PatchParams { field_manager: Some(NAME.into()), ..Default::default() };
                    match bounded(self.api.patch(name, &params, &Patch::Merge(patch))).await {
                        Err(error) => error,
                        Ok(_) => {
                            *self.renewed.lock() = tried;
                            self.own
                                .lock()
                                .extend(checkpoint.map(|checkpoint| (name.clone(), checkpoint)));
                            return Ok(());
                        }
                    }
                }
            };
            if error.is_not_found() {
                self.own.lock().remove(name);
                return Ok(());
            }
            if !error.is_transient() || began.elapsed() > API_PATIENCE {
                return Err(error).context(format!("cannot update node {name}"));
            }
            sleep(Duration::from_millis(if error.is_conflict() { 20 } else { 1000 })).await;
        }
    }

    /// Fails if the node is no longer this run's.
    async fn update(
        &self,
        name: &Name,
        change: impl Fn(&Node, &mut Checkpoint, &mut Value) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.write(name, |node, checkpoint, patch| {
            let mut checkpoint = match checkpoint {
                Some(checkpoint) if checkpoint.holder.as_ref() == Some(&self.holder) => checkpoint,
                Some(checkpoint) => return Err(another_run(name, &checkpoint)),
                // The kubelet of a machine that was rebuilt registers a new Node.
                None => match self.own.lock().get(name).filter(|it| it.stage > Stage::Moving) {
                    Some(checkpoint) if checkpoint.finish == Finish::Reboot => checkpoint.clone(),
                    Some(_) => return Ok(None),
                    None => bail!("someone has removed {} from {name}", Checkpoint::ANNOTATION),
                },
            };
            change(node, &mut checkpoint, patch)?;
            Ok(Some(checkpoint))
        })
        .await
    }

    /// Of two runs that claim at once, one meets the other's checkpoint.
    pub async fn claim(
        &self,
        nodes: &[Name],
        found: &BTreeMap<Name, Found>,
        fresh: &Checkpoint,
    ) -> anyhow::Result<()> {
        let claim = async |name: &Name| {
            let seen = found.get(name).and_then(|node| node.checkpoint.as_ref());
            self.write(name, |_, checkpoint, _| {
                let holder = Some(self.holder.clone());
                Ok(Some(match checkpoint {
                    Some(checkpoint)
                        if Some(&checkpoint) != seen && checkpoint.holder != holder =>
                    {
                        return Err(another_run(name, &checkpoint));
                    }
                    Some(checkpoint)
                        if checkpoint.finish == fresh.finish && checkpoint.stage < Stage::Done =>
                    {
                        Checkpoint { holder, user: fresh.user.clone(), ..checkpoint }
                    }
                    Some(Checkpoint { set_cordon, set_intent, .. }) => {
                        Checkpoint { holder, set_cordon, set_intent, ..fresh.clone() }
                    }
                    None => Checkpoint { holder, ..fresh.clone() },
                }))
            })
            .await
        };
        let mut nodes: Vec<&Name> = nodes.iter().collect();
        nodes.sort();
        let Some((first, others)) = nodes.split_first() else { return Ok(()) };
        claim(first).await?;
        for_each(others.iter().map(|name| claim(name))).await
    }

    /// Shows other runs that this one lives. It ends only with the cause of a failure.
    pub async fn keep(&self) -> anyhow::Error {
        loop {
            sleep(RENEW_EVERY).await;
            let own = self.own.lock().iter().min_by_key(|it| it.1.stage).map(|it| it.0.clone());
            if let Some(name) = own
                && let Err(cause) = self.update(&name, |_, _, _| Ok(())).await
            {
                return cause;
            }
        }
    }

    pub fn is_held(&self) -> bool {
        self.renewed.lock().elapsed() < SURE_FOR || self.own.lock().is_empty()
    }

    /// A node that no longer exists is done.
    pub fn stage(&self, name: &Name) -> Stage {
        self.own.lock().get(name).map_or(Stage::Done, |checkpoint| checkpoint.stage)
    }

    pub fn get(&self, name: &Name) -> Option<Checkpoint> {
        self.own.lock().get(name).cloned()
    }

    /// The command that ends an unfinished roll. `done` are the nodes of its earlier runs.
    pub fn give_up_command(&self, done: &[Name]) -> Option<String> {
        let own = self.own.lock();
        let names =
            |has: fn(&Checkpoint) -> bool| own.iter().filter(move |it| has(it.1)).map(|it| it.0);
        let (intent, checkpoint) = (format!(" {INTENT}-"), format!(" {}-", Checkpoint::ANNOTATION));
        let steps = [
            ("uncordon", names(|checkpoint| checkpoint.set_cordon).collect(), ""),
            ("annotate nodes", names(|checkpoint| checkpoint.set_intent).collect(), &intent),
            ("annotate nodes", own.keys().chain(done).collect::<Vec<_>>(), &checkpoint),
        ];
        let steps =
            steps.into_iter().filter(|step| !step.1.is_empty()).map(|(verb, nodes, end)| {
                let nodes: Vec<String> = nodes.into_iter().map(|name| word(name)).collect();
                format!("kubectl {verb} {}{end}", nodes.join(" "))
            });
        Some(steps.collect::<Vec<_>>().join("; ")).filter(|command| !command.is_empty())
    }

    pub async fn set_stage(&self, name: &Name, stage: Stage) -> anyhow::Result<()> {
        self.update(name, |_, checkpoint, _| {
            checkpoint.stage = stage;
            Ok(())
        })
        .await
    }

    pub async fn cordon_all(&self, nodes: &[Name]) -> anyhow::Result<()> {
        let change = |node: &Node, checkpoint: &mut Checkpoint, patch: &mut Value| {
            cordon(node, checkpoint, patch);
            Ok(())
        };
        for_each(nodes.iter().map(|name| self.update(name, change))).await
    }

    pub async fn begin(&self, name: &Name) -> anyhow::Result<()> {
        self.update(name, |node, checkpoint, patch| {
            cordon(node, checkpoint, patch);
            if checkpoint.finish != Finish::Reboot {
                remove_intent(checkpoint, patch);
            } else if !node.annotations().contains_key(INTENT) {
                (checkpoint.set_intent, patch["metadata"]["annotations"][INTENT]) =
                    (true, json!("reboot"));
            }
            if checkpoint.stage == Stage::Queued {
                checkpoint.boot_id = boot_id(node);
            }
            if checkpoint.stage < Stage::Executed {
                checkpoint.stage = Stage::Moving;
            }
            Ok(())
        })
        .await
    }

    /// With no command, the node is rebooted by someone else, who may have been quicker.
    pub async fn before_command(&self, name: &Name, has_command: bool) -> anyhow::Result<()> {
        self.update(name, |node, checkpoint, _| {
            anyhow::ensure!(is_cordoned(node), "someone has uncordoned it");
            (checkpoint.stage, checkpoint.was_ready) = (Stage::Executing, is_ready(node));
            if has_command {
                checkpoint.boot_id = boot_id(node);
            }
            Ok(())
        })
        .await
    }

    /// Whether it took a cordon back.
    pub async fn reopen(&self, name: &Name) -> anyhow::Result<bool> {
        let had_cordon = self.own.lock().get(name).is_some_and(|checkpoint| checkpoint.set_cordon);
        self.update(name, |_, checkpoint, patch| {
            if std::mem::take(&mut checkpoint.set_cordon) {
                patch["spec"]["unschedulable"] = Value::Null;
            }
            remove_intent(checkpoint, patch);
            checkpoint.stage = Stage::Done;
            Ok(())
        })
        .await?;
        Ok(had_cordon)
    }

    pub async fn delete(&self, name: &Name) -> anyhow::Result<()> {
        let deleted = async {
            let node = bounded(self.api.get(name)).await?;
            // A machine that has taken the name since has no checkpoint.
            let is_own = node.annotations().contains_key(Checkpoint::ANNOTATION);
            if is_own && is_cordoned(&node) {
                let uid = Preconditions { uid: node.uid(), resource_version: None };
                bounded(self.api.delete(name, &DeleteParams::default().preconditions(uid))).await?;
            }
            Ok::<_, ApiError>(is_own && !is_cordoned(&node))
        };
        match deleted.await {
            Ok(true) => bail!("someone has uncordoned it"),
            Err(error) if !error.is_not_found() => Err(error).context("cannot delete the Node"),
            _ => {
                self.own.lock().remove(name);
                Ok(())
            }
        }
    }

    /// Lets the next run take over at once.
    pub async fn release(&self) -> anyhow::Result<()> {
        let nodes: Vec<Name> = self.own.lock().keys().cloned().collect();
        let let_go = |_: &Node, checkpoint: &mut Checkpoint, _: &mut Value| {
            checkpoint.holder = None;
            Ok(())
        };
        for_each(nodes.iter().map(|name| self.update(name, let_go))).await
    }

    /// Removes the checkpoints of a roll that is over. A crash half way must not look like a new roll.
    pub async fn close(&self, nodes: &[Name]) -> anyhow::Result<()> {
        let Some((last, others)) = nodes.split_last() else { return Ok(()) };
        let closing = |checkpoint: Checkpoint| Checkpoint { stage: Stage::Closing, ..checkpoint };
        self.write(last, |_, checkpoint, _| Ok(checkpoint.map(closing))).await?;
        for_each(others.iter().map(|name| self.write(name, |_, _, _| Ok(None)))).await?;
        self.write(last, |_, _, _| Ok(None)).await
    }
}
