//! The plan as it is shown. This is also its JSON output, so a field is never removed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::api::{Finish, Stage};
use crate::cli::output::{self, Format, WORKLOADS_NAMED, first_of};
use crate::model::{Key, Name};
use crate::plan::roll::{Concern, Impact, NodePlan, Schedule, Terms, flag_for};
use crate::roll::opening::Opened;
use crate::text::{abridged, plain};

#[derive(Serialize)]
#[serde(tag = "event", rename = "plan", rename_all = "camelCase")]
pub struct Proposal<'a> {
    finish: Finish,
    max_parallel: usize,
    /// Nothing will be changed.
    refused: bool,
    #[serde(flatten)]
    schedule: &'a Schedule,
    /// By an earlier run.
    done: Vec<Name>,
    /// They match, but have joined since the roll began.
    joined: &'a [Name],
    #[serde(skip)]
    terms: &'a Terms,
}

impl<'a> Proposal<'a> {
    pub fn new(opened: &'a Opened) -> Self {
        Self {
            finish: opened.roll.finish,
            max_parallel: opened.max_parallel,
            refused: opened.is_refused,
            schedule: &opened.schedule,
            done: opened.roll.names(|stage| stage == Stage::Done),
            joined: &opened.joined,
            terms: &opened.terms,
        }
    }

    /// What would let a refused plan go ahead.
    fn ways_on(&self) -> String {
        let mut text = String::new();
        if self.schedule.concerns().any(|concern| concern.impact == Impact::Blocked) {
            text += " Mend what blocks.";
        }
        let unaccepted = self
            .schedule
            .concerns()
            .filter(|it| it.impact == Impact::Downtime && !self.terms.accepts(it));
        let (spent, fresh): (Vec<_>, Vec<_>) =
            unaccepted.partition(|it| self.terms.flag(it.harm_done()).1);
        for flag in BTreeSet::from_iter(fresh.iter().map(|it| flag_for(it.harm_done()))) {
            let what =
                if flag.ends_with("stranded") { "what no node can take" } else { "the downtime" };
            text += &format!(" To accept {what}, add {flag}.");
        }
        let spent = BTreeSet::from_iter(spent.iter().filter_map(|it| it.workload.as_ref()));
        if !spent.is_empty() {
            text += &format!(
                " This roll's first plan did not name {}, and going on accepts nothing new: \
                 set an override on each such pod, or --abort the roll and begin another.",
                plain(&abridged(spent, ", "))
            );
        }
        if !self.schedule.nodes.is_empty() {
            text += " To leave such nodes out, add --skip-blocked.";
        }
        text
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
        if self.refused {
            text += &format!("\nNothing was changed.{}", self.ways_on());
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
            let subject = workload.map_or(node.name.to_string(), |it| {
                Key::new(it.namespace.clone(), it.name.clone()).to_string()
            });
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
            let times =
                first.times.filter(|times| *times > 1).map(|it| format!(", up to {it} times"));
            lines +=
                &format!("  [{place}{}] {}\n", times.unwrap_or_default(), plain(&first.message));
        }
        if folds.len() > in_full {
            let name = |(subject, fold): (&String, &Fold)| match fold.first.times {
                Some(times @ 2..) => format!("{subject} (up to {times} times)"),
                _ => subject.clone(),
            };
            let rest = Vec::from_iter(folds.iter().skip(in_full).map(name));
            let rest = rest.iter().map(String::as_str);
            let names = first_of(rest, if is_grave { WORKLOADS_NAMED } else { 5 });
            lines += &format!("  The same for {names} (see -o json)\n");
        }
    }
    if lines.is_empty() { lines } else { format!("\n{title}:\n{lines}") }
}

/// Why the plan is refused, in one line.
pub fn refusal(opened: &Opened) -> String {
    let Schedule { nodes, skipped, .. } = &opened.schedule;
    let concerns = nodes.iter().chain(skipped).flat_map(|node| &node.concerns);
    let mut unaccepted = concerns.filter(|it| {
        it.impact == Impact::Blocked || (it.impact == Impact::Downtime && !opened.terms.accepts(it))
    });
    let first = unaccepted.next().map(|concern| concern.message.as_str()).unwrap_or_default();
    format!("its plan is refused: {}", crate::text::clipped(first, 1000))
}
