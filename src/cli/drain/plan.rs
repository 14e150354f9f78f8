//! The plan as it is shown. This is also its JSON output, so a field is never removed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::selection::Selection;
use crate::api::Finish;
use crate::cli::output::{self, Format, WORKLOADS_NAMED, first_of};
use crate::model::Name;
use crate::plan::roll::{Concern, Impact, NodePlan, Request, Schedule, Terms};
use crate::text::plain;

#[derive(Serialize)]
#[serde(tag = "event", rename = "plan", rename_all = "camelCase")]
pub struct Proposal {
    finish: Finish,
    pub max_parallel: usize,
    /// Nothing will be changed.
    pub refused: bool,
    #[serde(flatten)]
    pub schedule: Schedule,
    /// By an earlier run.
    done: Vec<Name>,
    /// They match, but have joined since the roll began.
    joined: Vec<Name>,
    #[serde(skip)]
    accepts_downtime: bool,
}

impl Proposal {
    pub fn new(schedule: Schedule, terms: &Terms, request: &Request, nodes: &Selection) -> Self {
        // Nodes that are out must be finished. The run still starts no node that is refused.
        let refused = nodes.under_way.is_empty()
            && (schedule.nodes.iter().any(|node| node.is_refused(terms.consent))
                || (schedule.nodes.is_empty() && !schedule.skipped.is_empty()));
        Self {
            finish: terms.finish,
            max_parallel: request.max_parallel,
            refused,
            schedule,
            done: nodes.done.clone(),
            joined: nodes.joined.clone(),
            accepts_downtime: terms.consent.downtime,
        }
    }

    pub fn print(&self, format: Format) -> anyhow::Result<()> {
        output::print(&match format {
            Format::Json => serde_json::to_string(self)? + "\n",
            Format::Text => self.text(),
        })
    }

    fn text(&self) -> String {
        let Schedule { nodes, waves, skipped } = &self.schedule;
        let action = match self.finish {
            Finish::Cordon => "drain",
            Finish::Reboot => "drain and reboot",
            Finish::Delete => "drain and delete",
        };
        let (count, parallel) = (nodes.len(), self.max_parallel);
        let noun = if count == 1 { "node" } else { "nodes" };
        let mut text = format!("Plan: {action} {count} {noun}, at most {parallel} at a time.\n");
        for (index, wave) in waves.iter().enumerate() {
            text += &format!("  {}. {}\n", index + 1, plain(&wave.join(", ")));
        }
        if !self.done.is_empty() {
            text += &format!("Done by an earlier run: {}\n", plain(&self.done.join(", ")));
        }
        if !self.joined.is_empty() {
            let joined = plain(&self.joined.join(", ")).into_owned();
            text += &format!("Left out, as they joined after this roll began: {joined}\n");
        }
        let sections = [
            ("Blocked until someone acts", nodes, Impact::Blocked),
            ("Goes down, or is lost", nodes, Impact::Downtime),
            ("Left out, as they are blocked", skipped, Impact::Blocked),
            ("Left out, for their downtime", skipped, Impact::Downtime),
            ("Waits", nodes, Impact::Wait),
            ("Handed over first", nodes, Impact::Handover),
            ("Also", nodes, Impact::Notice),
        ];
        text.extend(sections.map(|(title, nodes, impact)| section(title, nodes, impact)));
        let has = |impact| self.schedule.concerns().any(|concern| concern.impact == impact);
        if self.refused {
            let accept = has(Impact::Downtime) && !self.accepts_downtime;
            text += "\nNothing was changed.";
            text += if has(Impact::Blocked) { " Mend what blocks." } else { "" };
            text += if accept { " To accept the downtime, add --accept-downtime." } else { "" };
            text +=
                if nodes.is_empty() { "" } else { " To leave such nodes out, add --skip-blocked." };
        }
        text + "\n"
    }
}

/// One kind of concern about one workload, or about one node.
struct Fold<'a> {
    first: &'a Concern,
    nodes: BTreeSet<&'a str>,
}

/// Of each kind the first few workloads are given in full, and the rest by name.
fn section(title: &str, nodes: &[NodePlan], impact: Impact) -> String {
    let mut kinds: BTreeMap<_, BTreeMap<String, Fold>> = BTreeMap::new();
    for node in nodes {
        for concern in node.concerns.iter().filter(|concern| concern.impact == impact) {
            let workload = concern.workload.as_ref();
            let subject = workload
                .map_or(node.name.to_string(), |it| format!("{}/{}", it.namespace, it.name));
            let folds =
                kinds.entry((concern.flag, concern.reason, workload.is_some())).or_default();
            let fold =
                folds.entry(subject).or_insert(Fold { first: concern, nodes: BTreeSet::new() });
            fold.nodes.insert(&node.name);
        }
    }
    let is_grave = impact >= Impact::Downtime;
    let mut lines = String::new();
    for ((flag, ..), folds) in kinds {
        let in_full = match (flag, is_grave) {
            (Some(_), _) => 1,
            (_, true) => 10,
            (_, false) => 3,
        };
        for Fold { first, nodes } in folds.values().take(in_full) {
            let place = first_of(nodes.iter().copied(), 1);
            lines += &format!("  [{place}] {}\n", plain(&first.message));
        }
        if folds.len() > in_full {
            let rest = folds.keys().skip(in_full).map(String::as_str);
            let names = first_of(rest, if is_grave { WORKLOADS_NAMED } else { 5 });
            lines += &format!("  The same for {names} (see -o json)\n");
        }
    }
    if lines.is_empty() { lines } else { format!("\n{title}:\n{lines}") }
}
