//! `check`'s report for a person: a line a node, then the worst findings first.

use std::collections::BTreeMap;

use console::{StyledObject, style};

use super::report::{FindingReport, NodeReport, PodReport, Report};
use crate::api::Mode;
use crate::cli::digest::{self, Depth, Entry};
use crate::cli::output::{counted, paragraph};
use crate::plan::kubectl::Flag;
use crate::plan::{Consequence, Fate, Forecast};
use crate::text::plain;

/// Past this many nodes of one verdict, the rest share a line.
const NODES_LISTED: usize = 10;

const WORST_FIRST: [Forecast; 4] =
    [Forecast::Blocked, Forecast::Downtime, Forecast::Waits, Forecast::Safe];

fn coloured(verdict: Forecast, text: String) -> StyledObject<String> {
    match verdict {
        Forecast::Safe | Forecast::Waits => style(text).green(),
        Forecast::Downtime => style(text).yellow(),
        Forecast::Blocked => style(text).red(),
    }
    .bold()
}

pub fn summary(report: &Report) -> String {
    let mut lines = Vec::new();
    for verdict in WORST_FIRST {
        let nodes = Vec::from_iter(report.nodes.iter().filter(|node| node.verdict == verdict));
        let (listed, rest) = nodes.split_at(nodes.len().min(NODES_LISTED));
        lines.extend(listed.iter().map(|node| node_line(node)));
        if !rest.is_empty() {
            let verdict = coloured(verdict, verdict.to_string());
            lines.push(format!("and {} more: {verdict}", rest.len()));
        }
    }
    let sections = WORST_FIRST.map(|verdict| section(verdict, report)).concat();
    lines.extend(sections.strip_suffix('\n').map(String::from));
    finish(lines, report)
}

pub fn every_pod(report: &Report) -> String {
    let mut lines = Vec::new();
    for node in &report.nodes {
        lines.push(node_line(node));
        lines.extend(node.findings.iter().map(|finding| finding_line("  ", finding)));
        for pod in &node.pods {
            lines.push(pod_line(pod));
            lines.extend(pod.findings.iter().map(|finding| finding_line("      ", finding)));
        }
    }
    finish(lines, report)
}

fn node_line(node: &NodeReport) -> String {
    let mut counts = Vec::new();
    let what = ["blocked", "with downtime", "after a wait"];
    for (verdict, what) in WORST_FIRST.into_iter().zip(what) {
        let count = node.pods.iter().filter(|pod| pod.verdict == verdict).count();
        counts.extend((count > 0).then(|| format!("{count} {what}")));
    }
    let pods = counted(node.pods.iter().filter(|pod| pod.fate != Fate::Stays).count(), "pod");
    let detail = match () {
        _ if node.dead && node.verdict == Forecast::Blocked => " (the node is dead)".into(),
        _ if node.dead => " (the node is dead, so nothing on it is guarded)".into(),
        _ if node.pods.is_empty() => String::new(),
        _ if counts.is_empty() => format!(" ({pods})"),
        _ => format!(" ({pods}: {})", counts.join(", ")),
    };
    let verdict = coloured(node.verdict, node.verdict.to_string());
    format!("{}: {verdict}{detail}", style(plain(&node.name)).bold())
}

fn section(verdict: Forecast, report: &Report) -> String {
    let (title, depth) = match verdict {
        Forecast::Blocked => ("Blocked until someone acts:", Depth::Blocks),
        Forecast::Downtime => ("Goes down, or is lost:", Depth::Harms),
        Forecast::Waits => ("Waits, and then goes:", Depth::Notes),
        Forecast::Safe => ("Also:", Depth::Notes),
    };
    let mut entries = Vec::new();
    for node in &report.nodes {
        for (pod, finding) in node.all_findings() {
            // A pod that is down and has no node to go to belongs with the worst.
            let is_down = pod.is_some_and(|pod| pod.verdict == Forecast::Downtime);
            let is_stranded = is_down && finding.consequence == Consequence::Stranded;
            let shown_as = if is_stranded { Forecast::Downtime } else { finding.verdict };
            entries.extend((shown_as == verdict).then(|| Entry {
                consequence: finding.consequence,
                reason: Some(finding.reason),
                flag: None,
                subject: pod.map_or(node.name.to_string(), PodReport::subject),
                node: &node.name,
                message: &finding.message,
                times: None,
            }));
        }
    }
    digest::section(coloured(verdict, title.into()), entries.into_iter(), depth)
}

fn kubectl_line(report: &Report) -> Option<String> {
    let mut pods: BTreeMap<Flag, Vec<String>> = BTreeMap::new();
    for pod in report.pods() {
        pod.flags.iter().for_each(|flag| pods.entry(*flag).or_default().push(pod.key.to_string()));
    }
    let clause = |(flag, pods): (Flag, Vec<String>)| match (flag, &pods[..]) {
        (Flag::IgnoreDaemonSets, _) => flag.to_string(),
        (_, [pod]) => format!("{flag} for {pod}"),
        _ => format!("{flag} for {} pods", pods.len()),
    };
    let clauses = Vec::from_iter(pods.into_iter().map(clause));
    (!clauses.is_empty()).then(|| format!("kubectl drain needs {}.", clauses.join(", and ")))
}

fn finish(mut lines: Vec<String>, report: &Report) -> String {
    let with = |verdict| report.nodes.iter().filter(|node| node.verdict == verdict).count();
    let mut notes = Vec::new();
    match report.nodes.len() {
        0 if report.added.is_some() => {}
        0 => lines.push("The nodes are gone.".into()),
        1 => {}
        total => {
            let [blocked, downtime, waits, safe] = WORST_FIRST.map(with);
            notes.push(format!(
                "{} of {total} nodes clear ({safe} safe, {waits} after a wait, \
                 {downtime} with downtime), {blocked} blocked.",
                total - blocked
            ));
        }
    }
    if let Some(added) = &report.added {
        notes = added.notes(report.nodes.is_empty());
    }
    notes.extend(kubectl_line(report));
    if report.mode != Mode::Enforce {
        notes.push(format!(
            "The policy's mode is {}. To see what it would deny, add --mode Enforce.",
            report.mode
        ));
    }
    notes.extend(report.caveats.iter().cloned());
    notes
        .extend(report.policy_errors.iter().map(|error| format!("Ignored in the policy: {error}")));
    lines.extend((!notes.is_empty() && !lines.is_empty()).then(String::new));
    let notes = notes.iter().map(|note| paragraph(0, note));
    lines.into_iter().map(|line| line + "\n").chain(notes).collect()
}

fn pod_line(pod: &PodReport) -> String {
    let label = |text: &str| style(format!("{text:<12}"));
    let fate = match pod.fate {
        Fate::Goes => label("goes").green(),
        Fate::GoesLater => label("goes later").green(),
        Fate::HandedOver => label("handed over").cyan(),
        Fate::Skipped => label("skipped").yellow(),
        Fate::Blocked => label("blocked").red(),
        Fate::Stays => label("stays").dim(),
    };
    let room =
        pod.room_on.as_ref().map(|node| format!(" (room on {})", plain(node))).unwrap_or_default();
    format!("  {fate} {}{}", plain(&pod.key.to_string()), style(room).dim())
}

fn finding_line(indent: &str, finding: &FindingReport) -> String {
    let denies = matches!(finding.verdict, Forecast::Blocked | Forecast::Waits);
    let label = if denies { style("") } else { style("warning: ").yellow() };
    format!("{indent}{label}{}", finding.message)
}
