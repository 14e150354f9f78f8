//! The flags that let a roll run with nobody watching.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Timestamp};
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::api::Due;
use crate::cli::{dump, values};
use crate::drain::{Gates, Jobs, Prometheus, Template};
use crate::model::Name;

#[derive(clap::Args)]
#[command(next_help_heading = "Unattended")]
pub struct Unattended {
    /// A Job to run on each empty node, with its name in $NODE
    #[arg(long, value_name = "FILE", conflicts_with = "exec")]
    pub job: Option<PathBuf>,
    /// Only the nodes not yet done under this name. It may hold a date format, such as %G-%V
    #[arg(long, value_name = "NAME", value_parser = revision, conflicts_with = "delete")]
    revision: Option<(Name, Name)>,
    /// Only the nodes that have this condition
    #[arg(long, value_name = "TYPE", value_parser = condition)]
    condition: Option<Name>,
    /// Start no node after this long, and pause until the next run
    #[arg(long, value_parser = values::duration, value_name = "DURATION")]
    pub window: Option<SignedDuration>,
    /// Wait this long after each node is back
    #[arg(long, value_parser = values::duration, value_name = "DURATION", conflicts_with = "delete")]
    pub soak: Option<SignedDuration>,
    /// A shell command that must succeed before each node, and after the last. Repeatable
    #[arg(long, value_name = "COMMAND")]
    gate: Vec<String>,
    /// A query that must return nothing before each node, and after the last. Repeatable
    #[arg(long, value_name = "PROMQL", requires = "prometheus")]
    gate_query: Vec<String>,
    /// Where to send the queries
    #[arg(long, value_name = "URL", requires = "gate_query")]
    prometheus: Option<hyper::Uri>,
    /// A file with the bearer token for Prometheus
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_token_file: Option<PathBuf>,
    /// The PEM certificates that Prometheus is checked against
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_ca_file: Option<PathBuf>,
}

/// The format, and what it comes to now in UTC.
fn revision(format: &str) -> Result<(Name, Name), String> {
    let name = jiff::fmt::strtime::format(format, Timestamp::now()).map_err(|it| it.to_string())?;
    let is_plain = name.chars().all(|it| it.is_ascii_alphanumeric() || "._+-".contains(it));
    match is_plain && (1..=63).contains(&name.len()) {
        true => Ok((format.into(), name.into())),
        false => Err("it must come to 1 to 63 letters, digits, '.', '_', '+' and '-'".into()),
    }
}

fn condition(text: &str) -> Result<Name, &'static str> {
    let is_usable = !text.is_empty() && text != "Ready";
    is_usable
        .then(|| text.into())
        .ok_or("expected a condition that a step ends, such as RebootRequired")
}

impl Unattended {
    pub fn due(&self) -> Due {
        let (revision_format, revision) = self.revision.clone().unzip();
        Due { revision_format, revision, condition: self.condition.clone() }
    }

    pub fn template(&self, namespace: &str) -> anyhow::Result<Option<Template>> {
        let read = |path: &PathBuf| {
            let template = dump::as_json(path).and_then(|json| Template::new(&json, namespace));
            template.with_context(|| format!("cannot use the Job in {}", path.display()))
        };
        self.job.as_ref().map(read).transpose()
    }

    /// Finds what is wrong with the template before anything is changed.
    pub async fn jobs(&self, client: &Client) -> anyhow::Result<Option<Jobs>> {
        let Some(template) = self.template(client.default_namespace())? else { return Ok(None) };
        let jobs = Jobs { client: client.clone(), template };
        let missing = crate::cluster::access::missing(client, &jobs.rights()).await?;
        ensure!(
            missing.is_empty(),
            "--job needs the right to {}. Nothing was changed",
            missing.join(", ")
        );
        jobs.validate().await.context("the Job is refused, and nothing was changed")?;
        Ok(Some(jobs))
    }

    pub fn gates(&self) -> anyhow::Result<Gates> {
        let mut gates = Gates { commands: self.gate.clone(), ..Gates::default() };
        let Some(url) = &self.prometheus else { return Ok(gates) };
        ensure!(
            matches!(url.scheme_str(), Some("http" | "https")),
            "--prometheus must begin with http:// or https://"
        );
        // The cluster's client does for any HTTP API.
        let mut config = Config::new(url.clone());
        config.default_retry = false;
        // Otherwise it looks for the system's certificates, which drainguard's image does not have.
        config.root_cert = (url.scheme_str() == Some("http")).then(Vec::new);
        if let Some(path) = &self.prometheus_ca_file {
            let read = || CertificateDer::pem_file_iter(path)?.map(|it| Ok(it?.to_vec())).collect();
            let roots: anyhow::Result<Vec<_>> = read();
            let roots = roots.with_context(|| format!("cannot read {}", path.display()))?;
            ensure!(!roots.is_empty(), "{} has no PEM certificate", path.display());
            config.root_cert = Some(roots);
        }
        let client = Client::try_from(config)
            .context("cannot set up TLS for Prometheus. Give --prometheus-ca-file")?;
        let (token_file, queries) = (self.prometheus_token_file.clone(), self.gate_query.clone());
        gates.prometheus = Some(Prometheus { client, token_file, queries });
        Ok(gates)
    }
}
