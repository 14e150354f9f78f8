//! Reads and writes the [`Mark`] on each Node of a roll, together with its cordon and its intent.
//!
//! A mark names the process that holds the node, and that process rewrites one of its marks every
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

use crate::api::{Finish, Mark, Stage};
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
    pub mark: Option<Mark>,
}

pub struct Marks {
    api: Api<Node>,
    holder: Name,
    own: Mutex<BTreeMap<Name, Mark>>,
    renewed: Mutex<Instant>,
}

fn read(node: &str, annotations: &BTreeMap<String, String>) -> anyhow::Result<Option<Mark>> {
    let mark = annotations.get(Mark::ANNOTATION).map(|json| serde_json::from_str(json));
    mark.transpose().map_err(|error| {
        let remove = format!("kubectl annotate node {} {}-", word(node), Mark::ANNOTATION);
        anyhow!("the mark on {node} cannot be read ({error}). To start it afresh, run: {remove}")
    })
}

fn another_run(node: &str, mark: &Mark) -> anyhow::Error {
    anyhow!("another drainguard drain, by {}, is at work on {node}", quoted(&mark.user))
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

fn cordon(node: &Node, mark: &mut Mark, patch: &mut Value) {
    if !is_cordoned(node) {
        (mark.set_cordon, patch["spec"]["unschedulable"]) = (true, json!(true));
    }
}

fn remove_intent(mark: &mut Mark, patch: &mut Value) {
    if std::mem::take(&mut mark.set_intent) {
        patch["metadata"]["annotations"][INTENT] = Value::Null;
    }
}

async fn for_each(
    nodes: impl IntoIterator<Item = impl Future<Output = anyhow::Result<()>>>,
) -> anyhow::Result<()> {
    let outcomes: Vec<_> = stream::iter(nodes).buffered(WRITES_AT_ONCE).collect().await;
    outcomes.into_iter().collect()
}

impl Marks {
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
            let mark = read(&node.name_any(), node.annotations())?;
            Ok((node.name_any().into(), Found { created, mark }))
        };
        nodes.context("cannot list the nodes")?.items.into_iter().map(found).collect()
    }

    /// Names the run that is at work on one of these nodes, if there is one.
    pub async fn rival(
        &self,
        found: &BTreeMap<Name, Found>,
        nodes: &[Name],
    ) -> anyhow::Result<Option<anyhow::Error>> {
        let held = nodes.iter().filter_map(|node| Some((node, found.get(node)?.mark.as_ref()?)));
        let held: Vec<_> = held.filter(|(_, mark)| mark.holder.is_some()).collect();
        let holders: BTreeSet<_> = held.iter().map(|(_, mark)| &mark.holder).collect();
        let latest = |found: &BTreeMap<Name, Found>| {
            let marks = found.values().filter_map(|node| node.mark.as_ref());
            let marks = marks.filter(|mark| holders.contains(&mark.holder));
            marks.map(|mark| mark.written).max()
        };
        let (before, began) = (latest(found), Instant::now());
        let is_recent = before.is_some_and(|it| Timestamp::now().duration_since(it) < LONG_AGO);
        while is_recent && began.elapsed() < LAPSES_AFTER {
            sleep(RENEW_EVERY / 2).await;
            if latest(&self.survey().await?) != before {
                return Ok(held.first().map(|(node, mark)| another_run(node, mark)));
            }
        }
        Ok(None)
    }

    /// `change` gets the live node and its mark, and gives the new mark. It may add to the patch.
    async fn write(
        &self,
        name: &Name,
        change: impl Fn(&Node, Option<Mark>, &mut Value) -> anyhow::Result<Option<Mark>>,
    ) -> anyhow::Result<()> {
        let began = Instant::now();
        loop {
            let tried = Instant::now();
            let error: ApiError = match bounded(self.api.get(name)).await {
                Err(error) => error,
                Ok(node) => {
                    let mut patch =
                        json!({"metadata": {"resourceVersion": node.resource_version()}});
                    let mark = change(&node, read(name, node.annotations())?, &mut patch)?;
                    let mark = mark.map(|mark| Mark { written: Timestamp::now(), ..mark });
                    let text = mark.as_ref().map(serde_json::to_string).transpose()?;
                    patch["metadata"]["annotations"][Mark::ANNOTATION] = json!(text);
                    let params =
                        PatchParams { field_manager: Some(NAME.into()), ..Default::default() };
                    match bounded(self.api.patch(name, &params, &Patch::Merge(patch))).await {
                        Err(error) => error,
                        Ok(_) => {
                            *self.renewed.lock() = tried;
                            self.own.lock().extend(mark.map(|mark| (name.clone(), mark)));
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
        change: impl Fn(&Node, &mut Mark, &mut Value) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.write(name, |node, mark, patch| {
            let mut mark = match mark {
                Some(mark) if mark.holder.as_ref() == Some(&self.holder) => mark,
                Some(mark) => return Err(another_run(name, &mark)),
                // The kubelet of a machine that was rebuilt registers a new Node.
                None => match self.own.lock().get(name).filter(|it| it.stage > Stage::Moving) {
                    Some(mark) if mark.finish == Finish::Reboot => mark.clone(),
                    Some(_) => return Ok(None),
                    None => bail!("someone has removed {} from {name}", Mark::ANNOTATION),
                },
            };
            change(node, &mut mark, patch)?;
            Ok(Some(mark))
        })
        .await
    }

    /// Of two runs that claim at once, one meets the other's mark.
    pub async fn claim(
        &self,
        nodes: &[Name],
        found: &BTreeMap<Name, Found>,
        fresh: &Mark,
    ) -> anyhow::Result<()> {
        let claim = async |name: &Name| {
            let seen = found.get(name).and_then(|node| node.mark.as_ref());
            self.write(name, |_, mark, _| {
                let holder = Some(self.holder.clone());
                Ok(Some(match mark {
                    Some(mark) if Some(&mark) != seen && mark.holder != holder => {
                        return Err(another_run(name, &mark));
                    }
                    Some(mark) if mark.finish == fresh.finish && mark.stage < Stage::Done => {
                        Mark { holder, user: fresh.user.clone(), ..mark }
                    }
                    Some(Mark { set_cordon, set_intent, .. }) => {
                        Mark { holder, set_cordon, set_intent, ..fresh.clone() }
                    }
                    None => Mark { holder, ..fresh.clone() },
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
        self.own.lock().get(name).map_or(Stage::Done, |mark| mark.stage)
    }

    pub fn get(&self, name: &Name) -> Option<Mark> {
        self.own.lock().get(name).cloned()
    }

    /// The command that ends an unfinished roll. `done` are the nodes of its earlier runs.
    pub fn give_up_command(&self, done: &[Name]) -> Option<String> {
        let own = self.own.lock();
        let names = |has: fn(&Mark) -> bool| own.iter().filter(move |it| has(it.1)).map(|it| it.0);
        let (intent, mark) = (format!(" {INTENT}-"), format!(" {}-", Mark::ANNOTATION));
        let steps = [
            ("uncordon", names(|mark| mark.set_cordon).collect(), ""),
            ("annotate nodes", names(|mark| mark.set_intent).collect(), &intent),
            ("annotate nodes", own.keys().chain(done).collect::<Vec<_>>(), &mark),
        ];
        let steps =
            steps.into_iter().filter(|step| !step.1.is_empty()).map(|(verb, nodes, end)| {
                let nodes: Vec<String> = nodes.into_iter().map(|name| word(name)).collect();
                format!("kubectl {verb} {}{end}", nodes.join(" "))
            });
        Some(steps.collect::<Vec<_>>().join("; ")).filter(|command| !command.is_empty())
    }

    pub async fn set_stage(&self, name: &Name, stage: Stage) -> anyhow::Result<()> {
        self.update(name, |_, mark, _| {
            mark.stage = stage;
            Ok(())
        })
        .await
    }

    pub async fn cordon_all(&self, nodes: &[Name]) -> anyhow::Result<()> {
        let change = |node: &Node, mark: &mut Mark, patch: &mut Value| {
            cordon(node, mark, patch);
            Ok(())
        };
        for_each(nodes.iter().map(|name| self.update(name, change))).await
    }

    pub async fn begin(&self, name: &Name) -> anyhow::Result<()> {
        self.update(name, |node, mark, patch| {
            cordon(node, mark, patch);
            if mark.finish != Finish::Reboot {
                remove_intent(mark, patch);
            } else if !node.annotations().contains_key(INTENT) {
                (mark.set_intent, patch["metadata"]["annotations"][INTENT]) =
                    (true, json!("reboot"));
            }
            if mark.stage == Stage::Queued {
                mark.boot_id = boot_id(node);
            }
            if mark.stage < Stage::Executed {
                mark.stage = Stage::Moving;
            }
            Ok(())
        })
        .await
    }

    /// With no command, the node is rebooted by someone else, who may have been quicker.
    pub async fn before_command(&self, name: &Name, has_command: bool) -> anyhow::Result<()> {
        self.update(name, |node, mark, _| {
            anyhow::ensure!(is_cordoned(node), "someone has uncordoned it");
            (mark.stage, mark.was_ready) = (Stage::Executing, is_ready(node));
            if has_command {
                mark.boot_id = boot_id(node);
            }
            Ok(())
        })
        .await
    }

    /// Whether it took a cordon back.
    pub async fn reopen(&self, name: &Name) -> anyhow::Result<bool> {
        let had_cordon = self.own.lock().get(name).is_some_and(|mark| mark.set_cordon);
        self.update(name, |_, mark, patch| {
            if std::mem::take(&mut mark.set_cordon) {
                patch["spec"]["unschedulable"] = Value::Null;
            }
            remove_intent(mark, patch);
            mark.stage = Stage::Done;
            Ok(())
        })
        .await?;
        Ok(had_cordon)
    }

    pub async fn delete(&self, name: &Name) -> anyhow::Result<()> {
        let deleted = async {
            let node = bounded(self.api.get(name)).await?;
            // A machine that has taken the name since has no mark.
            let is_own = node.annotations().contains_key(Mark::ANNOTATION);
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
        let let_go = |_: &Node, mark: &mut Mark, _: &mut Value| {
            mark.holder = None;
            Ok(())
        };
        for_each(nodes.iter().map(|name| self.update(name, let_go))).await
    }

    /// Removes the marks of a roll that is over. A crash half way must not look like a new roll.
    pub async fn close(&self, nodes: &[Name]) -> anyhow::Result<()> {
        let Some((last, others)) = nodes.split_last() else { return Ok(()) };
        let closing = |mark: Mark| Mark { stage: Stage::Closing, ..mark };
        self.write(last, |_, mark, _| Ok(mark.map(closing))).await?;
        for_each(others.iter().map(|name| self.write(name, |_, _, _| Ok(None)))).await?;
        self.write(last, |_, _, _| Ok(None)).await
    }
}
