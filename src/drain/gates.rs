//! The user's own checks between nodes: commands, and queries of Prometheus.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use crate::cluster::root_cause;
use crate::text::{abridged, clipped};

const COMMAND_WITHIN: Duration = Duration::from_secs(5 * 60);
const QUERY_WITHIN: Duration = Duration::from_secs(15);
const LARGEST_ANSWER: usize = 4 << 20;

#[derive(Default)]
pub struct Gates {
    pub commands: Vec<String>,
    pub prometheus: Option<Prometheus>,
}

pub struct Prometheus {
    pub client: Client,
    /// It is read for each query, as a token may be renewed.
    pub token_file: Option<PathBuf>,
    pub queries: Vec<String>,
}

#[derive(Deserialize)]
struct Reply {
    error: Option<String>,
    /// Thanos says here that a part of the data was out of reach.
    #[serde(default)]
    warnings: Vec<String>,
    data: Option<Data>,
}

#[derive(Deserialize)]
struct Data {
    result: Vec<Value>,
}

impl Gates {
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty() && self.prometheus.is_none()
    }

    /// Names the first that fails, and why. A command may hold a secret, so it goes by its number.
    pub async fn check(&self) -> Result<(), String> {
        for (command, number) in self.commands.iter().zip(1..) {
            let ended = timeout(COMMAND_WITHIN, run(command))
                .await
                .context("it did not end in five minutes");
            ended.flatten().map_err(|why| format!("--gate {number}: {why:#}"))?;
        }
        let Some(prometheus) = &self.prometheus else { return Ok(()) };
        for query in &prometheus.queries {
            let answered = timeout(QUERY_WITHIN, ask(prometheus, query)).await.ok();
            let answered = answered.context("Prometheus did not answer in 15 s").flatten();
            answered.map_err(|why| format!("{}: {why:#}", clipped(query, 120)))?;
        }
        Ok(())
    }
}

async fn run(command: &str) -> anyhow::Result<()> {
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1\n{command}")]).stdin(Stdio::null()).kill_on_drop(true);
    let output = shell.output().await.context("cannot start it")?;
    let text = String::from_utf8_lossy(&output.stdout);
    let last = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
    ensure!(output.status.success(), "{} ({})", clipped(last, 300), output.status);
    Ok(())
}

async fn ask(prometheus: &Prometheus, query: &str) -> anyhow::Result<()> {
    let query =
        form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
    let mut request = hyper::Request::get(format!("/api/v1/query?{query}"));
    if let Some(path) = &prometheus.token_file {
        let token = tokio::fs::read_to_string(path).await.context("cannot read the token")?;
        request = request.header("authorization", format!("Bearer {}", token.trim()));
    }
    let response = match prometheus.client.send(request.body(Vec::new().into())?).await {
        Ok(response) => response,
        Err(error) => bail!("cannot reach Prometheus: {}", root_cause(&error)),
    };
    let status = response.status();
    let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
    let body = body.ok().context("its answer is cut short, or is over 4 MiB")?.to_bytes();
    judge(status, &body)
}

fn series(series: &Value) -> String {
    let Some(labels) = series["metric"].as_object() else { return series.to_string() };
    let others = labels.iter().filter(|(key, _)| *key != "__name__");
    let others = Vec::from_iter(others.map(|(key, value)| format!("{key}={value}")));
    let name = labels.get("__name__").and_then(Value::as_str).unwrap_or_default();
    format!("{name}{{{}}}", clipped(&others.join(","), 200))
}

/// Only a whole answer with no series passes.
fn judge(status: hyper::StatusCode, body: &[u8]) -> anyhow::Result<()> {
    let reply = serde_json::from_slice::<Reply>(body).ok();
    let reply =
        reply.with_context(|| format!("the answer is {status}, and is not that of a query"))?;
    if let Some(error) = reply.error.iter().chain(&reply.warnings).next() {
        bail!("Prometheus says: {}", clipped(error, 300));
    }
    let data = reply.data.filter(|_| status.is_success());
    let result = data.with_context(|| format!("the answer is {status}, and has no result"))?.result;
    ensure!(result.is_empty(), "it returns {}", abridged(result.iter().map(series), ", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_answer_with_no_series_passes() {
        let table = [
            (200, r#"{"status":"success","data":{"result":[]},"infos":["a hint"]}"#, None),
            (
                200,
                r#"{"data":{"result":[{"metric":{"__name__":"up","job":"a"}}]}}"#,
                Some(r#"up{job="a"}"#),
            ),
            (200, r#"{"data":{"resultType":"scalar","result":[1,"0"]}}"#, Some("it returns")),
            (
                200,
                r#"{"data":{"result":[]},"warnings":["a store is down"]}"#,
                Some("a store is down"),
            ),
            (200, "<html>Sign in</html>", Some("not that of a query")),
            (200, "{}", Some("no result")),
            (503, r#"{"data":{"result":[]}}"#, Some("503")),
            (400, r#"{"status":"error","error":"parse error"}"#, Some("parse error")),
        ];
        for (status, body, expected) in table {
            let why =
                judge(status.try_into().unwrap(), body.as_bytes()).err().map(|it| it.to_string());
            assert_eq!(why.is_some(), expected.is_some(), "{body}");
            assert!(why.unwrap_or_default().contains(expected.unwrap_or_default()), "{body}");
        }
    }
}
