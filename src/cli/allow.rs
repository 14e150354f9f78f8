//! `drainguard allow`: sets or removes the override annotations.

use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;

use super::output::{self, Format};
use super::{Connection, load, values};
use crate::api::SubjectKind;
use crate::cluster::bounded;
use crate::model::{ALLOW, ALLOW_UNTIL, Key};
use crate::text::quoted;

pub const EXAMPLES: &str = "\
An override on a node covers its pods too. None lifts a PodDisruptionBudget.

Examples:
  drainguard allow pod pg-0 -n db --reason \"planned downtime, CHG-1234\"
  drainguard allow node node-1 --reason \"disk is failing\" --for 4h
  drainguard allow node/node-1 --remove";

#[derive(clap::Args)]
pub struct Args {
    /// pod NAME, node NAME, pod/NAME or node/NAME
    #[arg(required = true, num_args = 1..=2, value_name = "OBJECT")]
    object: Vec<String>,
    /// The pod's namespace. Without it, that of the kubeconfig context
    #[arg(short, long, value_parser = values::name)]
    namespace: Option<String>,
    /// Why the risk is accepted. It goes in the audit trail
    #[arg(long, required_unless_present = "remove", value_name = "TEXT")]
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
    fn target(&self) -> anyhow::Result<(SubjectKind, String)> {
        let object = self.object.join("/");
        let (kind, name) = match object.split_once('/') {
            Some(("pod" | "pods" | "po", name)) => (SubjectKind::Pod, name),
            Some(("node" | "nodes" | "no", name)) => (SubjectKind::Node, name),
            _ => bail!("{} is not a pod or a node. Write pod NAME or node NAME", quoted(&object)),
        };
        Ok((
            kind,
            values::name(name).map_err(|rule| {
                anyhow::anyhow!("{} is not a name: {rule}. Give a namespace with -n", quoted(name))
            })?,
        ))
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
    ensure!(
        args.reason.as_ref().is_none_or(|reason| !reason.trim().is_empty()),
        "--reason is empty. Say why the risk is accepted"
    );
    let until = if args.remove { None } else { Some(format!("{:.0}", args.end()?)) };

    let client = connection.client().await?;
    let namespace = args.namespace.as_deref().unwrap_or(client.default_namespace()).to_owned();
    let patch = Patch::Merge(
        json!({"metadata": {"annotations": {ALLOW: args.reason, ALLOW_UNTIL: until}}}),
    );
    let params = PatchParams::default();
    let (key, patched) = match kind {
        SubjectKind::Pod => (
            Key::new(&namespace, &name),
            bounded(
                Api::<Pod>::namespaced(client, &namespace).patch_metadata(&name, &params, &patch),
            )
            .await
            .map(drop),
        ),
        SubjectKind::Node => (
            Key::global(&name),
            bounded(Api::<Node>::all(client).patch_metadata(&name, &params, &patch))
                .await
                .map(drop),
        ),
    };
    let object = format!("{} {key}", kind.to_string().to_lowercase());
    patched.map_err(|error| load::explain(format_args!("annotate {object}"), error))?;

    output::print(&match (args.output, &until) {
        (Format::Json, _) => output::json(
            &json!({"kind": kind, "namespace": key.namespace, "name": name, "reason": args.reason, "until": until}),
        )?,
        (Format::Text, Some(until)) => {
            format!("Denials for {object} are only warnings until {until}.\n")
        }
        (Format::Text, None) => format!("The override on {object} is removed.\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}
