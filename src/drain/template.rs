//! The Job that is a node's step: what is made of the user's template, and what its status means.

use anyhow::{Context, ensure};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ContainerStateWaiting, ContainerStatus, Pod};
use serde_json::{Value, json};

use crate::api::Roll;
use crate::model::Name;
use crate::text::is_name;

/// A Job that has failed is kept for so long. One that is missing before then was never created.
pub const KEPT_FOR: jiff::SignedDuration = jiff::SignedDuration::from_hours(7 * 24);
const CONTAINERS: [&str; 2] = ["initContainers", "containers"];

pub struct Template {
    pub namespace: Name,
    job: Value,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Running,
    /// It has succeeded, or has ended as a reboot would end it.
    Over,
    Failed(String),
}

fn containers(spec: &mut Value) -> impl Iterator<Item = &mut Value> {
    let lists = spec.as_object_mut().into_iter().flatten();
    let lists = lists.filter(|(field, _)| CONTAINERS.contains(&field.as_str()));
    lists.filter_map(|(_, list)| list.as_array_mut()).flatten()
}

impl Template {
    pub fn new(json: &str, default_namespace: &str) -> anyhow::Result<Self> {
        let documents = serde_json::Deserializer::from_str(json).into_iter::<Value>();
        let mut documents = documents.collect::<Result<Vec<_>, _>>()?;
        documents.retain(|document| !document.is_null());
        let job =
            documents.pop().filter(|_| documents.is_empty()).context("it must hold one Job")?;
        ensure!(
            job["apiVersion"] == "batch/v1" && job["kind"] == "Job",
            "it is no Job of batch/v1"
        );
        // This also shows that each field that is changed below has its proper type.
        let typed: Job = serde_json::from_value(job.clone())?;
        ensure!(
            job["spec"]["template"]["spec"]["containers"][0].is_object(),
            "it has no container"
        );
        let namespace = typed.metadata.namespace.as_deref().unwrap_or(default_namespace);
        ensure!(is_name(namespace), "its namespace is no Kubernetes name");
        Ok(Self { namespace: namespace.into(), job })
    }

    /// Pinned to the node, and run once.
    pub fn job(&self, name: &str, node: &str, boot_id: &str) -> Value {
        let (own, mut template) = (&self.job["metadata"], self.job["spec"]["template"].clone());
        template["metadata"]["labels"][Roll::POD_LABEL] = json!("step");
        let spec = &mut template["spec"];
        (spec["nodeName"], spec["restartPolicy"]) = (json!(node), json!("Never"));
        (spec["nodeSelector"], spec["affinity"]) = (Value::Null, Value::Null);
        spec["tolerations"] = json!([{"operator": "Exists"}]);
        for container in containers(spec) {
            let added = [("NODE", node), ("BOOT_ID", boot_id)];
            let theirs = container["env"].as_array().into_iter().flatten();
            let theirs = theirs.filter(|it| added.iter().all(|own| it["name"] != own.0)).cloned();
            let added = added.map(|(name, value)| json!({"name": name, "value": value}));
            container["env"] = added.into_iter().chain(theirs).collect();
        }
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": own["labels"], "annotations": own["annotations"]},
            "spec": {
                "backoffLimit": 0,
                "activeDeadlineSeconds": self.job["spec"]["activeDeadlineSeconds"],
                "ttlSecondsAfterFinished": KEPT_FOR.as_secs(),
                "template": template,
            },
        })
    }

    /// The Job's pod with nothing to run: a container fails to start only once it has its image.
    pub fn trial(&self, name: &str, node: &str) -> Value {
        let mut pod = self.job(name, node, "")["spec"]["template"].take();
        (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
        pod["metadata"]["name"] = json!(name);
        let inert = |container: &mut Value| {
            for field in [
                "args",
                "lifecycle",
                "restartPolicy",
                "livenessProbe",
                "startupProbe",
                "readinessProbe",
            ] {
                container[field] = Value::Null;
            }
            container["command"] = json!(["/drainguard-only-pulls-this-image"]);
            container.take()
        };
        let all = containers(&mut pod["spec"]).map(inert).collect();
        let spec = &mut pod["spec"];
        (spec["containers"], spec["initContainers"]) = (all, Value::Null);
        (spec["activeDeadlineSeconds"], spec["terminationGracePeriodSeconds"]) =
            (json!(600), json!(0));
        pod
    }

    /// As the user wrote it, for the API server to find its mistakes.
    pub fn as_written(&self) -> Value {
        let mut job = self.job.clone();
        job["metadata"]["name"] = Value::Null;
        job["metadata"]["generateName"] = json!("drainguard-");
        job["spec"]["template"]["spec"]["restartPolicy"] = json!("Never");
        job
    }
}

/// What CRI-O says of a command that an image lacks, where containerd fails only at the start.
const NOT_CREATED: &str = "CreateContainerError";

pub fn statuses(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten()
}

fn waiting(container: &ContainerStatus) -> Option<&ContainerStateWaiting> {
    container.state.as_ref()?.waiting.as_ref()
}

fn has_failed(pod: &Pod) -> Option<&str> {
    let status = pod.status.as_ref().filter(|it| it.phase.as_deref() == Some("Failed"))?;
    Some(status.reason.as_deref().unwrap_or_default())
}

/// Why a container of the pod cannot get its image or its settings, or cannot be made.
pub fn obstacle(pod: &Pod, is_trial: bool) -> Option<String> {
    statuses(pod).filter_map(waiting).find_map(|waiting| {
        let reason = waiting.reason.as_deref()?;
        let is_bad = reason.contains("Image")
            || reason == "CreateContainerConfigError"
            || (reason == NOT_CREATED && !is_trial);
        is_bad.then(|| format!("{reason}: {}", waiting.message.as_deref().unwrap_or_default()))
    })
}

/// Whether a trial has shown all that it can. A node that is full has no room for it until its drain.
pub fn has_images(trial: &Pod) -> bool {
    let has_image = |it: &ContainerStatus| {
        let reason = waiting(it).and_then(|waiting| waiting.reason.as_deref());
        it.container_id.is_some() || reason == Some(NOT_CREATED)
    };
    (statuses(trial).next().is_some() && statuses(trial).all(has_image))
        || has_failed(trial).is_some_and(|reason| reason.starts_with("OutOf"))
}

/// `may_reboot`: the node's boot ID is waited for next, and so has the last word.
pub fn verdict(job: &Job, pod: Option<&Pod>, may_reboot: bool) -> Verdict {
    let mut conditions = job.status.iter().flat_map(|it| it.conditions.iter().flatten());
    let end =
        conditions.find(|it| it.status == "True" && ["Complete", "Failed"].contains(&&*it.type_));
    let Some(end) = end else { return Verdict::Running };
    let exits =
        pod.into_iter().flat_map(statuses).filter_map(|it| it.state.as_ref()?.terminated.as_ref());
    let exit = exits.into_iter().find(|exit| exit.exit_code != 0);
    let why = exit.and_then(|exit| exit.reason.as_deref()).or_else(|| pod.and_then(has_failed));
    // Above 128 it was a signal, or the runtime has lost the container.
    let was_cut_off =
        exit.map_or(pod.is_none(), |exit| exit.exit_code > 128 && why != Some("OOMKilled"));
    match (&*end.type_, end.reason.as_deref(), exit) {
        ("Complete", ..) => Verdict::Over,
        (_, Some("DeadlineExceeded"), _) => Verdict::Failed("it ran past its deadline".into()),
        _ if may_reboot && was_cut_off => Verdict::Over,
        (.., Some(exit)) => {
            let cause = exit.message.as_deref().or(why).unwrap_or_default();
            Verdict::Failed(format!("it exited with {} ({cause})", exit.exit_code))
        }
        _ => Verdict::Failed(format!(
            "its pod did not run to its end ({})",
            why.unwrap_or("it is gone")
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_reboot_would_do_to_a_job_is_no_failure() {
        let table = [
            ("Suspended", "", Some((1, "Error")), true, "Running"),
            ("Complete", "", None, false, "Over"),
            ("Failed", "", Some((143, "Error")), true, "Over"),
            ("Failed", "", Some((255, "Unknown")), true, "Over"),
            ("Failed", "", None, true, "Over"),
            ("Failed", "", None, false, "it is gone"),
            ("Failed", "", Some((143, "Error")), false, "exited with 143"),
            ("Failed", "", Some((100, "Error")), true, "exited with 100"),
            ("Failed", "", Some((128, "StartError")), true, "StartError"),
            ("Failed", "", Some((137, "OOMKilled")), true, "OOMKilled"),
            ("Failed", "DeadlineExceeded", None, true, "deadline"),
        ];
        for (end, reason, exit, may_reboot, expected) in table {
            let condition = json!({"type": end, "status": "True", "reason": reason});
            let job =
                serde_json::from_value(json!({"status": {"conditions": [condition]}})).unwrap();
            let pod = exit.map(|(code, reason)| {
                let state = json!({"terminated": {"exitCode": code, "reason": reason}});
                serde_json::from_value(json!({"status": {"containerStatuses": [{"state": state}]}}))
                    .unwrap()
            });
            let verdict = format!("{:?}", verdict(&job, pod.as_ref(), may_reboot));
            assert!(verdict.contains(expected), "{end} {exit:?}: {verdict}");
        }
    }

    #[test]
    fn a_trial_shows_the_image_under_either_runtime() {
        let waiting = |reason| json!({"state": {"waiting": {"reason": reason}}});
        let table = [
            (json!({"containerID": "containerd://1"}), true),
            (waiting("CreateContainerError"), true),
            (waiting("ContainerCreating"), false),
            (waiting("ErrImagePull"), false),
        ];
        for (status, expected) in table {
            let trial = serde_json::from_value(json!({"status": {"containerStatuses": [status]}}));
            assert_eq!(has_images(&trial.unwrap()), expected, "{status}");
        }
        let pod = json!({"status": {"containerStatuses": [waiting(NOT_CREATED)]}});
        let pod = serde_json::from_value(pod).unwrap();
        assert_eq!([true, false].map(|is_trial| obstacle(&pod, is_trial).is_some()), [false, true]);
    }

    #[test]
    fn a_job_runs_once_on_its_node_and_its_trial_runs_nothing() {
        let container =
            json!({"name": "a", "args": ["rm"], "env": [{"name": "NODE", "value": "x"}]});
        let spec = json!({"restartPolicy": "OnFailure", "initContainers": [container], "containers": [container]});
        let spec = json!({"backoffLimit": 6, "parallelism": 3, "template": {"spec": spec}});
        let job = json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec}).to_string();
        let template = Template::new(&job, "ops").unwrap();

        let spec = &template.job("step", "n1", "b1")["spec"];
        assert_eq!((&spec["backoffLimit"], &spec["parallelism"]), (&json!(0), &Value::Null));
        let spec = &spec["template"]["spec"];
        assert!(spec["nodeName"] == "n1" && spec["restartPolicy"] == "Never", "{spec}");
        let env = json!([{"name": "NODE", "value": "n1"}, {"name": "BOOT_ID", "value": "b1"}]);
        assert_eq!(spec["initContainers"][0]["env"], env);
        let trial = template.trial("trial", "n1").to_string();
        assert!(trial.matches("only-pulls").count() == 2 && !trial.contains("\"rm\""), "{trial}");

        for bad in [
            "",
            "[]",
            "3",
            r#"{"kind": "Pod"}"#,
            &job.repeat(2),
            &job.replace(r#"{"spec":{"#, r#"{"metadata":1,"spec":{"#),
        ] {
            assert!(Template::new(bad, "ops").is_err(), "{bad}");
        }
    }
}
