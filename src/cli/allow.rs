//! `drainguard allow`: sets or removes the override annotations.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::json;

use super::output::{self, Format};
use super::{Connection, load, values};
use crate::cluster::bounded;
use crate::model::{ALLOW, ALLOW_UNTIL, Key};
use crate::text::quoted;

pub const EXAMPLES: &str = "\
An override on a node or a workload covers its pods too. None lifts a PodDisruptionBudget.

Examples:
  drainguard allow pod pg-0 -n db --reason \"planned downtime, CHG-1234\"
  drainguard allow statefulset pg -n db --reason \"upgrade night\" --for 8h
  drainguard allow node node-1 --reason \"disk is failing\" --for 4h
  drainguard allow node/node-1 --remove";

#[derive(clap::Args)]
pub struct Args {
    /// pod, statefulset, deployment or node, and its name: pod NAME or pod/NAME
    #[arg(required = true, num_args = 1..=2, value_name = "OBJECT")]
    object: Vec<String>,
    /// The namespace of the pod or the workload. Without it, that of the kubeconfig context
    #[arg(short, long, value_parser = values::name)]
    namespace: Option<String>,
    /// Why the risk is accepted. It goes in the audit trail. On a terminal it is asked for
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// How long the override lasts
    #[arg(long = "for", default_value = "1h", value_parser = values::duration, value_name = "DURATION")]
    lasts: SignedDuration,
    /// When it ends, instead of --for
    #[arg(long, conflicts_with = "lasts", value_parser = values::time, value_name = "TIME")]
    until: Option<Timestamp>,
    /// Remove the override
    #[arg(long, conflicts_with_all = ["reason", "lasts", "until"])]
    remove: bool,
    /// Output format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

impl Args {
    fn target(&self) -> anyhow::Result<(ApiResource, String)> {
        let object = self.object.join("/");
        let (kind, name) = match object.split_once('/') {
            Some(("pod" | "pods" | "po", name)) => (ApiResource::erase::<Pod>(&()), name),
            Some(("node" | "nodes" | "no", name)) => (ApiResource::erase::<Node>(&()), name),
            Some(("statefulset" | "statefulsets" | "statefulset.apps" | "sts", name)) => {
                (ApiResource::erase::<StatefulSet>(&()), name)
            }
            Some(("deployment" | "deployments" | "deployment.apps" | "deploy", name)) => {
                (ApiResource::erase::<Deployment>(&()), name)
            }
            _ => bail!(
                "{} is not a pod or a node, nor a statefulset or a deployment. Write pod NAME, for one",
                quoted(&object)
            ),
        };
        Ok((
            kind,
            values::name(name).map_err(|rule| {
                anyhow::anyhow!("{} is not a name: {rule}. Give a namespace with -n", quoted(name))
            })?,
        ))
    }

    fn reason(&self) -> anyhow::Result<String> {
        let reason = match &self.reason {
            Some(reason) => reason.clone(),
            None if std::io::stdin().is_terminal() => output::ask("Why is the risk accepted?")?,
            None => bail!(
                "there is no terminal to ask on. Add --reason, to say why the risk is accepted"
            ),
        };
        ensure!(!reason.trim().is_empty(), "--reason is empty. Say why the risk is accepted");
        Ok(reason)
    }

    fn end(&self) -> anyhow::Result<Timestamp> {
        let now = Timestamp::now();
        let end = self
            .until
            .map_or_else(|| now.checked_add(self.lasts), Ok)
            .context("--for is too long")?;
        ensure!(end > now, "--until {end} has passed. Give a later time");
        Ok(end)
    }
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (kind, name) = args.target()?;
    let reason = if args.remove { None } else { Some(args.reason()?) };
    let until = if args.remove { None } else { Some(format!("{:.0}", args.end()?)) };

    let client = connection.client().await?;
    let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
    let patch =
        Patch::Merge(json!({"metadata": {"annotations": {ALLOW: reason, ALLOW_UNTIL: until}}}));
    let params = PatchParams::default();
    let (key, api): (_, Api<DynamicObject>) = match kind.kind.as_str() {
        "Node" => (Key::global(&name), Api::all_with(client, &kind)),
        _ => (Key::new(&namespace, &name), Api::namespaced_with(client, &namespace, &kind)),
    };
    let patched = bounded(api.patch_metadata(&name, &params, &patch)).await;
    let object = format!("{} {key}", kind.kind.to_lowercase());
    patched.map_err(|error| load::explain(format_args!("annotate {object}"), error))?;

    output::print(&match (args.output, &until) {
        (Format::Json, _) => output::json(
            &json!({"kind": kind.kind, "namespace": key.namespace, "name": name, "reason": reason, "until": until}),
        )?,
        (Format::Text, Some(until)) => {
            format!("Denials for {object} are only warnings until {until}.\n")
        }
        (Format::Text, None) => format!("The override on {object} is removed.\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}
