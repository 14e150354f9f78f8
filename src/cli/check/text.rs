//! `check`'s report for a person.

use console::style;

use super::report::{FindingReport, NodeReport, PodReport, Report};
use crate::api::Mode;
use crate::engine::Fate;
use crate::text::plain;

/// `brief` leaves out the pods about which there is nothing to say.
pub fn render(report: &Report, brief: bool) -> String {
    let mut lines: Vec<String> =
        report.nodes.iter().flat_map(|node| node_lines(node, brief)).collect();
    let blocked = report.nodes.iter().filter(|node| !node.clear).count();
    match report.nodes.len() {
        0 => lines.push("The nodes are gone.".into()),
        1 => {}
        total => {
            lines.push(format!("\n{} of {total} nodes clear, {blocked} blocked.", total - blocked))
        }
    }

    let mut notes = Vec::new();
    if report.mode != Mode::Enforce {
        notes.push(format!("The policy's mode is {}.", report.mode));
    }
    if !report.lacking_kinds.is_empty() {
        notes.push(format!(
            "The dump has no {}. If the cluster has any, the answer may differ.",
            report.lacking_kinds.join(", ")
        ));
    }
    if !report.resources_without_access.is_empty() {
        notes.push(format!(
            "You may not list {}, so the answer does without them and may differ.",
            report.resources_without_access.join(", ")
        ));
    }
    notes.extend(
        report.unreadable.iter().map(|what| format!("Left out, as it cannot be read: {what}")),
    );
    notes
        .extend(report.policy_errors.iter().map(|error| format!("Ignored in the policy: {error}")));
    if !notes.is_empty() {
        lines.push(String::new());
    }
    lines.extend(notes.iter().map(|note| plain(note).into_owned()));
    lines.join("\n") + "\n"
}

fn node_lines(node: &NodeReport, brief: bool) -> Vec<String> {
    let verdict = if node.clear { style("clear").green() } else { style("blocked").red() };
    let dead =
        if node.ready { "" } else { " (the node is not Ready, so nothing on it is guarded)" };
    let mut lines = vec![format!("{}: {}{dead}", style(plain(&node.name)).bold(), verdict.bold())];
    lines.extend(node.findings.iter().map(|finding| finding_line("  ", finding)));
    for pod in node.pods.iter().filter(|pod| !brief || !pod.findings.is_empty()) {
        lines.push(pod_line(pod));
        lines.extend(pod.findings.iter().map(|finding| finding_line("      ", finding)));
    }
    lines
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

/// Never wrapped, so that its command can be copied whole.
fn finding_line(indent: &str, finding: &FindingReport) -> String {
    let label = if finding.blocks { style("") } else { style("warning: ").yellow() };
    format!("{indent}{label}{}", finding.message)
}
