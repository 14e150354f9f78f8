//! Runs a node's step as a Job on that node.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams, LogParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::template::{self, KEPT_FOR, Template, Verdict};
use crate::api::{Finish, Outlook, Roll, command};
use crate::cluster::access::Right;
use crate::cluster::{ApiError, Cache, bounded};
use crate::model::{Key, Name};
use crate::plan::roll::Concern;
use crate::roll::Answer;
use crate::text::{clipped, digest, plain};

const POLL: Duration = Duration::from_millis(500);
/// The kubelet tries a pull again after ten seconds, which gets over a registry's hiccup.
const OBSTACLE_LASTS: Duration = Duration::from_secs(20);
const PULL_WITHIN: Duration = Duration::from_secs(5 * 60);
const LOG_LINES: i64 = 20;

pub struct Jobs {
    pub client: Client,
    pub template: Template,
}

/// One node's step.
pub struct Step<'a> {
    pub node: &'a Name,
    pub job: &'a str,
    pub boot_id: &'a str,
    pub began: Timestamp,
    pub is_new: bool,
    pub finish: Finish,
}

fn failure(message: String) -> Answer {
    Answer::Refused(Concern::new(Outlook::Action, message))
}

/// Gives an obstacle once it has lasted.
#[derive(Default)]
struct Patience(Option<Instant>);

impl Patience {
    fn has_run_out(&mut self, obstacle: Option<String>) -> Option<String> {
        self.0 = obstacle.as_ref().map(|_| self.0.unwrap_or_else(Instant::now));
        obstacle.filter(|_| self.0.is_some_and(|since| since.elapsed() >= OBSTACLE_LASTS))
    }
}

/// A host Job of the roll that has not ended, as kubectl would be told it.
pub async fn running_job(client: &Client, roll: &Roll) -> Result<Option<String>, ApiError> {
    let Some(namespace) = &roll.job_namespace else { return Ok(None) };
    let jobs =
        bounded(Api::<Job>::namespaced(client.clone(), namespace).list(&ListParams::default()))
            .await?;
    let is_own = |job: &Job| {
        roll.nodes.iter().any(|it| it.visit.job.as_deref() == job.metadata.name.as_deref())
    };
    let running = jobs
        .into_iter()
        .find(|it| is_own(it) && template::verdict(it, None, false) == Verdict::Running);
    Ok(running.map(|job| command::target(&Key::new(namespace.clone(), job.name_any()))))
}

impl Jobs {
    pub fn rights(&self) -> [Right; 3] {
        [
            Right::new(&["create", "get", "delete"], "jobs.batch"),
            Right::new(&["create", "delete"], "pods"),
            Right::new(&["get"], "pods/log"),
        ]
        .map(|right| right.within(&self.template.namespace))
    }

    fn jobs(&self) -> Api<Job> {
        Api::namespaced(self.client.clone(), &self.template.namespace)
    }

    fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.template.namespace)
    }

    /// It is sent as JSON, so that it may have fields that are newer than drainguard.
    async fn create<K: Resource<DynamicType = ()>>(
        &self,
        object: &Value,
        query: &str,
    ) -> Result<(), ApiError> {
        let url = format!(
            "{}?fieldValidation=Strict{query}",
            K::url_path(&(), Some(&self.template.namespace))
        );
        let request = hyper::Request::post(url).header("content-type", "application/json");
        let request = request.body(object.to_string().into_bytes());
        let request = request.map_err(|error| ApiError::Unreadable(error.to_string()))?;
        bounded(self.client.request::<Value>(request)).await.map(drop)
    }

    /// Has the API server judge the Job and its pod, and creates nothing.
    pub async fn validate(&self) -> Result<(), ApiError> {
        self.create::<Job>(&self.template.as_written(), "&dryRun=All").await?;
        self.create::<Pod>(&self.template.trial("drainguard-trial", "any"), "&dryRun=All").await
    }

    pub async fn try_images(&self, node: &str) -> Result<Answer, ApiError> {
        let (pods, name) = (self.pods(), format!("drainguard-trial-{}", digest(&[node])));
        let remove =
            async || match bounded(pods.delete(&name, &DeleteParams::default().grace_period(0)))
                .await
            {
                Err(error) if !error.is_not_found() => Err(error),
                _ => Ok(()),
            };
        // A run that was killed may have left one.
        remove().await?;
        self.create::<Pod>(&self.template.trial(&name, node), "").await?;
        let (began, mut patience) = (Instant::now(), Patience::default());
        let obstacle = loop {
            let trial = bounded(pods.get(&name)).await?;
            let is_late = began.elapsed() >= PULL_WITHIN;
            let late = is_late
                .then(|| "its pod did not start in five minutes. Are its volumes there?".into());
            match patience.has_run_out(template::obstacle(&trial, true)).or(late) {
                None if !template::has_images(&trial) => sleep(POLL).await,
                obstacle => break obstacle,
            }
        };
        remove().await?;
        Ok(obstacle
            .map_or(Answer::Done, |why| failure(format!("the Job cannot run on {node}: {why}"))))
    }

    /// The API server may well go away with the node, so this outlasts that.
    pub async fn run(&self, step: &Step<'_>, cache: &Cache) -> Result<Answer, ApiError> {
        let (mut patience, mut was_seen) = (Patience::default(), false);
        loop {
            match self.look(step, cache, &mut patience, &mut was_seen).await {
                Ok(Some(answer)) => return Ok(answer),
                Err(error) if !error.may_pass() => return Err(error),
                _ => sleep(POLL).await,
            }
        }
    }

    async fn look(
        &self,
        step: &Step<'_>,
        cache: &Cache,
        patience: &mut Patience,
        was_seen: &mut bool,
    ) -> Result<Option<Answer>, ApiError> {
        let has_gone_down = match cache.view().snapshot.node(step.node) {
            Some(node) => !node.boot_id.is_empty() && node.boot_id != step.boot_id,
            None => step.finish == Finish::Delete,
        };
        let Some(job) = bounded(self.jobs().get_opt(step.job)).await? else {
            if *was_seen || has_gone_down || Timestamp::now().duration_since(step.began) >= KEPT_FOR
            {
                return Ok(Some(Answer::Interrupted));
            }
            if !step.is_new {
                return Ok(Some(Answer::Gone));
            }
            let job = self.template.job(step.job, step.node, step.boot_id);
            return self.create::<Job>(&job, "").await.map(|()| None);
        };
        *was_seen = true;
        let own = ListParams::default().labels(&format!("job-name={}", step.job));
        let pod = bounded(self.pods().list(&own)).await?.items.pop();
        // A machine that was restarted before the pod began has not had its step.
        let has_begun = |pod: &Pod| {
            pod.status.as_ref().is_some_and(|it| it.phase.as_deref() != Some("Pending"))
        };
        let is_cut_off =
            has_gone_down && step.finish != Finish::Cordon && pod.as_ref().is_none_or(has_begun);
        let obstacle = pod.as_ref().and_then(|pod| template::obstacle(pod, false));
        let why = match template::verdict(&job, pod.as_ref(), step.finish == Finish::Reboot) {
            Verdict::Over => return Ok(Some(Answer::Done)),
            Verdict::Running if is_cut_off => return Ok(Some(Answer::Done)),
            Verdict::Failed(why) => why,
            Verdict::Running => match patience.has_run_out(obstacle) {
                // It must not start later, on a node that has pods again.
                Some(why) => self.delete(step.job).await.map(|()| why)?,
                None => return Ok(None),
            },
        };
        let last = match &pod {
            Some(pod) => self.show_log(pod).await.map(|line| format!(". Its last line: {line}")),
            None => None,
        };
        let job = format!("{}/{}", self.template.namespace, step.job);
        Ok(Some(failure(format!("the Job {job} failed: {why}{}", last.unwrap_or_default()))))
    }

    /// Prints the end of the failed container's log, and gives its last line.
    async fn show_log(&self, pod: &Pod) -> Option<String> {
        let failed = template::statuses(pod).find(|status| {
            let exit = status.state.as_ref().and_then(|state| state.terminated.as_ref());
            exit.is_some_and(|exit| exit.exit_code != 0)
        })?;
        let (container, tail_lines) = (Some(failed.name.clone()), Some(LOG_LINES));
        let params = LogParams {
            container,
            tail_lines,
            limit_bytes: Some(64 << 10),
            ..LogParams::default()
        };
        let log = bounded(self.pods().logs(&pod.name_any(), &params)).await.ok()?;
        log.lines().for_each(|line| eprintln!("  | {}", plain(&clipped(line, 1000))));
        log.lines().rfind(|line| !line.trim().is_empty()).map(|line| clipped(line, 300).into())
    }

    pub async fn delete(&self, job: &str) -> Result<(), ApiError> {
        match bounded(self.jobs().delete(job, &DeleteParams::background())).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }
}
