//! `drainguard audit`: the DrainRecords, filtered, listed or summed up.

#[cfg(test)]
mod tests;
mod timeline;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::bail;
use jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, Client};
use serde::Serialize;
use strum::IntoEnumIterator;

use super::{Connection, load, output, values};
use crate::api::{DrainRecord, DrainRecordSpec, Effect, Outcome, Reason};
use crate::cluster::bounded;
use crate::text::plain;

pub const EXAMPLES: &str = "\
Examples:
  drainguard audit --since 12h --summary       # what held last night's upgrade up?
  drainguard audit --since 12h --timeline      # what happened, node by node
  drainguard audit --node node-1 -o wide       # with each message
  drainguard audit -n db --reason primary
  drainguard audit --since 7d -o csv > week.csv";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    /// Text, with each record's message
    Wide,
    Json,
    Csv,
}

#[derive(clap::Args)]
pub struct Args {
    /// Only this node and its pods
    #[arg(long)]
    node: Option<String>,
    /// Only pods in this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Only a rule, a reason, or a rule/Reason
    #[arg(long, value_parser = reasons)]
    reason: Option<Reasons>,
    /// Only what lasted past this time, or into the last 12h, 7d and so on
    #[arg(long, value_parser = values::past, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Only what began before this time
    #[arg(long, value_parser = values::past, value_name = "TIME")]
    until: Option<Timestamp>,
    /// One row a reason and decision, the longest blocked first
    #[arg(long)]
    summary: bool,
    /// Tell each node's drain in the order of time: what held it, and what went down
    #[arg(long, conflicts_with = "summary")]
    timeline: bool,
    /// Output format
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    output: Format,
}

#[derive(Clone)]
struct Reasons(Vec<Reason>);

fn reasons(text: &str) -> Result<Reasons, &'static str> {
    let names = |reason: &Reason| {
        [reason.to_string(), reason.rule().to_string(), reason.name().into()]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(text))
    };
    let found: Vec<Reason> = Reason::iter().filter(names).collect();
    if found.is_empty() {
        Err("expected a rule such as primary, or a reason such as SolePrimary")
    } else {
        Ok(Reasons(found))
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    #[serde(flatten)]
    record: DrainRecordSpec,
    blocked_seconds: i64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Total {
    reason: Reason,
    decision: Effect,
    records: usize,
    requests: u64,
    still_blocked: usize,
    blocked_seconds: i64,
    longest_blocked_seconds: i64,
}

impl Args {
    fn select(&self, records: Vec<DrainRecordSpec>, now: Timestamp) -> Vec<Entry> {
        let selected = records.into_iter().filter(|record| {
            self.node.as_ref().is_none_or(|node| *node == record.node)
                && self
                    .namespace
                    .as_ref()
                    .is_none_or(|namespace| *namespace == record.object.namespace)
                && self.reason.as_ref().is_none_or(|reasons| reasons.0.contains(&record.reason))
                && self.since.is_none_or(|since| record.lasted_until(now) >= since)
                && self.until.is_none_or(|until| record.first_time <= until)
        });
        let entry = |record: DrainRecordSpec| Entry {
            blocked_seconds: if record.has_blocked() { record.duration(now) } else { 0 },
            record,
        };
        let mut entries: Vec<Entry> = selected.map(entry).collect();
        entries.sort_by_key(|entry| entry.record.first_time);
        entries
    }

    fn render(&self, entries: &[Entry]) -> anyhow::Result<String> {
        if self.timeline {
            return timeline::render(entries, self.output);
        }
        let totals = totals(entries);
        let csv = self.output == Format::Csv;
        let seconds = |seconds: i64| {
            if csv {
                seconds.to_string()
            } else {
                crate::text::duration(SignedDuration::from_secs(seconds))
            }
        };
        let time = |time: Timestamp| format!("{time:.0}");
        let (header, rows): (&[&str], Vec<Vec<String>>) = match (self.output, self.summary) {
            (Format::Json, true) => return output::json(&serde_json::json!({"summary": totals})),
            (Format::Json, false) => {
                return output::json(&serde_json::json!({"records": entries, "summary": totals}));
            }
            (_, true) => {
                let row = |total: &Total| {
                    let counts = [
                        total.records.to_string(),
                        total.requests.to_string(),
                        total.still_blocked.to_string(),
                    ];
                    let times =
                        [seconds(total.blocked_seconds), seconds(total.longest_blocked_seconds)];
                    [total.reason.to_string(), total.decision.to_string()]
                        .into_iter()
                        .chain(counts)
                        .chain(times)
                        .collect()
                };
                (
                    &["REASON", "DECISION", "RECORDS", "REQUESTS", "OPEN", "BLOCKED", "LONGEST"],
                    totals.iter().map(row).collect(),
                )
            }
            (format, false) => {
                const HEADER: [&str; 12] = [
                    "FIRST", "OBJECT", "NODE", "CALLER", "REASON", "DECISION", "COUNT", "BLOCKED",
                    "OUTCOME", "MESSAGE", "LAST", "OVERRIDE",
                ];
                let columns = match format {
                    Format::Csv => 12,
                    Format::Wide => 10,
                    _ => 9,
                };
                let row = |Entry { record, blocked_seconds }: &Entry| {
                    let row = [
                        time(record.first_time),
                        record.object.key().to_string(),
                        record.node.clone(),
                        record.caller.clone(),
                        record.reason.to_string(),
                        record.decision.to_string(),
                        record.count.to_string(),
                        seconds(*blocked_seconds),
                        record.outcome.to_string(),
                        record.message.clone(),
                        time(record.last_time),
                        record.r#override.clone().unwrap_or_default(),
                    ];
                    row[..columns].to_vec()
                };
                (&HEADER[..columns], entries.iter().map(row).collect())
            }
        };
        match (csv, rows.is_empty()) {
            (true, _) => spreadsheet(header, rows),
            (false, true) => Ok("No records.\n".into()),
            (false, false) => Ok(output::table(header, rows)),
        }
    }
}

fn totals(entries: &[Entry]) -> Vec<Total> {
    let mut totals: BTreeMap<(Reason, Effect), Total> = BTreeMap::new();
    for Entry { record, blocked_seconds } in entries {
        let (reason, decision) = (record.reason, record.decision);
        let empty = Total {
            reason,
            decision,
            records: 0,
            requests: 0,
            still_blocked: 0,
            blocked_seconds: 0,
            longest_blocked_seconds: 0,
        };
        let total = totals.entry((reason, decision)).or_insert(empty);
        total.records += 1;
        total.requests = total.requests.saturating_add(record.count);
        total.still_blocked += usize::from(record.outcome == Outcome::Blocked);
        total.blocked_seconds += blocked_seconds;
        total.longest_blocked_seconds = total.longest_blocked_seconds.max(*blocked_seconds);
    }
    let mut totals: Vec<Total> = totals.into_values().collect();
    totals.sort_by_key(|total| std::cmp::Reverse((total.blocked_seconds, total.requests)));
    totals
}

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first.
fn spreadsheet(header: &[&str], rows: Vec<Vec<String>>) -> anyhow::Result<String> {
    let inert = |cell: &String| {
        let formula = cell.trim_start().starts_with(['=', '+', '-', '@']);
        format!("{}{}", if formula { "'" } else { "" }, plain(cell))
    };
    // With every text in quotes, a semicolon starts no cell where that is the separator.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(header.iter().map(|name| name.to_lowercase()))?;
    rows.iter().try_for_each(|row| writer.write_record(row.iter().map(inert)))?;
    Ok(String::from_utf8(writer.into_inner()?)?)
}

async fn records(client: Client) -> anyhow::Result<Vec<DrainRecordSpec>> {
    let api = Api::<kube::core::DeserializeGuard<DrainRecord>>::all(client);
    let listed = match bounded(api.list(&ListParams::default())).await {
        Err(error) if error.is_not_found() => bail!(
            "this cluster has no DrainRecords, so drainguard is not installed. Check --context"
        ),
        listed => listed.map_err(|error| load::explain("list drainrecords", error))?,
    };
    let unreadable = |error: &kube::core::error_boundary::InvalidObject| {
        eprintln!(
            "drainguard: left out the record {}: {}",
            error.metadata.name.as_deref().unwrap_or_default(),
            plain(&error.error)
        );
    };
    Ok(listed
        .items
        .into_iter()
        .filter_map(|record| record.0.inspect_err(unreadable).ok())
        .map(|record| record.spec)
        .collect())
}

pub async fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let entries = args.select(records(connection.client().await?).await?, Timestamp::now());
    output::print(&args.render(&entries)?).map(|()| ExitCode::SUCCESS)
}
