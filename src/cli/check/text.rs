//! `check`'s report for a person: a line a node, then the worst findings first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use console::{StyledObject, style};

use super::report::{FindingReport, NodeReport, PodReport, Report};
use crate::api::{Mode, Reason};
use crate::cli::output::{WORKLOADS_NAMED, first_of};
use crate::model::Name;
use crate::plan::kubectl::Flag;
use crate::plan::{Fate, Forecast};
use crate::text::{abridged, plain};

/// Past this many nodes of one verdict, the rest share a line.
const NODES_LISTED: usize = 25;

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

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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
    let folds = fold(report);
    for verdict in WORST_FIRST {
        lines.extend(section(verdict, &folds));
    }
    lines.extend(kubectl_section(report));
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
    lines.extend(kubectl_section(report));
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
        _ if node.dead => " (the node is dead, so nothing on it is guarded)".into(),
        _ if node.pods.is_empty() => String::new(),
        _ if counts.is_empty() => format!(" ({pods})"),
        _ => format!(" ({pods}: {})", counts.join(", ")),
    };
    let verdict = coloured(node.verdict, node.verdict.to_string());
    format!("{}: {verdict}{detail}", style(plain(&node.name)).bold())
}

/// One reason about the pods of one workload.
struct Fold<'a> {
    first: &'a FindingReport,
    /// The workload that `first` is about, or else the pod or the node.
    subject: String,
    is_guarded: bool,
    /// No node could take the pod's replacement.
    is_stranded: bool,
    pods: usize,
    nodes: BTreeSet<&'a Name>,
}

fn fold(report: &Report) -> Vec<Fold<'_>> {
    let (mut folds, mut places) = (Vec::<Fold>::new(), HashMap::new());
    for node in &report.nodes {
        let of_pods =
            node.pods.iter().flat_map(|pod| pod.findings.iter().map(move |it| (Some(pod), it)));
        for (pod, finding) in node.findings.iter().map(|it| (None, it)).chain(of_pods) {
            let workload = pod.and_then(|pod| pod.workload.as_ref());
            let subject = pod.map_or(node.name.to_string(), |pod| {
                let name = workload.map_or(&pod.key.name, |owner| &owner.name);
                format!("{}/{name}", pod.key.namespace)
            });
            let key = (finding.verdict, finding.reason, workload, subject.clone());
            let at = *places.entry(key).or_insert_with(|| {
                let mut findings = pod.iter().flat_map(|pod| &pod.findings);
                folds.push(Fold {
                    first: finding,
                    subject,
                    is_guarded: pod.is_some_and(|pod| pod.is_guarded),
                    is_stranded: findings.any(|it| it.reason == Reason::NowhereToGo),
                    pods: 0,
                    nodes: BTreeSet::new(),
                });
                folds.len() - 1
            });
            folds[at].pods += 1;
            folds[at].nodes.insert(&node.name);
        }
    }
    folds.sort_by_key(|fold| (Reverse(fold.is_guarded), Reverse(fold.nodes.len())));
    folds
}

/// Of each reason the first few workloads are given in full, and the rest by name.
fn section(verdict: Forecast, folds: &[Fold]) -> Vec<String> {
    let (title, in_full) = match verdict {
        Forecast::Blocked => ("Blocked until someone acts", 10),
        Forecast::Downtime => ("Goes down, or is lost", 5),
        Forecast::Waits => ("Waits, and then goes", 2),
        Forecast::Safe => ("Also", 1),
    };
    let mut by_reason: BTreeMap<Reason, Vec<&Fold>> = BTreeMap::new();
    for fold in folds.iter().filter(|fold| fold.first.verdict == verdict) {
        by_reason.entry(fold.first.reason).or_default().push(fold);
    }
    let mut lines = Vec::new();
    for (reason, folds) in by_reason {
        let (shown, rest) = folds.split_at(folds.len().min(in_full));
        for fold in shown {
            // A cloud's node names are long, and would push the finding off the screen.
            let mut place = first_of(fold.nodes.iter().map(|node| node.as_str()), 1);
            if fold.pods > 1 {
                place += &format!("; {} alike", counted(fold.pods, "pod"));
            }
            // Never wrapped, and last on its line, so that its command can be copied whole.
            lines.push(format!("  {} {}", style(format!("[{place}]")).dim(), fold.first.message));
        }
        if !rest.is_empty() {
            let most = if verdict >= Forecast::Downtime { WORKLOADS_NAMED } else { 5 };
            let names = first_of(rest.iter().map(|fold| fold.subject.as_str()), most);
            lines.push(format!("  {reason} also for {names} (see -o wide)"));
        }
        let stranded = Vec::from_iter(folds.iter().filter(|fold| fold.is_stranded));
        if verdict == Forecast::Downtime && reason == Reason::Downtime && !stranded.is_empty() {
            let names =
                first_of(stranded.iter().map(|fold| fold.subject.as_str()), WORKLOADS_NAMED);
            lines.push(format!("  Down until a node can take them, as no other can now: {names}"));
        }
    }
    titled(coloured(verdict, format!("{title}:")), lines)
}

fn kubectl_section(report: &Report) -> Vec<String> {
    let mut pods: BTreeMap<Flag, Vec<String>> = BTreeMap::new();
    for pod in report.pods() {
        pod.flags.iter().for_each(|flag| pods.entry(*flag).or_default().push(pod.key.to_string()));
    }
    let line = |(flag, pods): (Flag, Vec<String>)| match flag {
        Flag::IgnoreDaemonSets => format!("  {flag}"),
        _ => format!("  {flag} for {}: {}", plain(&abridged(pods, ", ")), flag.why()),
    };
    titled(style("kubectl drain needs:".into()).bold(), pods.into_iter().map(line).collect())
}

fn titled(title: StyledObject<String>, lines: Vec<String>) -> Vec<String> {
    let title = (!lines.is_empty()).then(|| format!("\n{title}"));
    title.into_iter().chain(lines).collect()
}

fn finish(mut lines: Vec<String>, report: &Report) -> String {
    let with = |verdict| report.nodes.iter().filter(|node| node.verdict == verdict).count();
    match report.nodes.len() {
        0 => lines.push("The nodes are gone.".into()),
        1 => {}
        total => {
            let [blocked, downtime, waits, safe] = WORST_FIRST.map(with);
            lines.push(format!(
                "\n{} of {total} nodes clear ({safe} safe, {waits} after a wait, \
                 {downtime} with downtime), {blocked} blocked.",
                total - blocked
            ));
        }
    }
    let mut notes = Vec::new();
    if report.mode != Mode::Enforce {
        notes.push(format!(
            "The policy's mode is {}. To see what it would deny, add --mode Enforce.",
            report.mode
        ));
    }
    notes.extend(report.caveats.iter().cloned());
    notes
        .extend(report.policy_errors.iter().map(|error| format!("Ignored in the policy: {error}")));
    if !notes.is_empty() {
        lines.push(String::new());
    }
    lines.extend(notes.iter().map(|note| plain(note).into_owned()));
    lines.join("\n") + "\n"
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
