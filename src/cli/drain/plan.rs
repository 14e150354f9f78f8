//! The plan as it is shown. This is also its JSON output, so a field is never removed.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::api::{Finish, Stage, WorkloadId};
use crate::cli::digest::{self, Depth, Entry};
use crate::cli::output::{self, Detail, counted, first_of, paragraph};
use crate::model::{Key, Name};
use crate::plan::Consequence;
use crate::plan::kubectl::Flag;
use crate::plan::roll::{Concern, Impact, NodePlan, Schedule, Terms, flag_for};
use crate::roll::opening::Opened;
use crate::text::{abridged, plain};

const NODES_NAMED: usize = 12;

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

    pub fn print(&self, detail: Detail) -> anyhow::Result<()> {
        output::print(&match detail {
            Detail::Json => output::json_line(self)?,
            _ => self.text(detail == Detail::Wide),
        })
    }

    fn text(&self, is_wide: bool) -> String {
        let Schedule { nodes, waves, skipped, gaps } = &self.schedule;
        let action = match self.finish {
            Finish::Cordon => "drain",
            Finish::Reboot => "drain and reboot",
            Finish::Delete => "drain and delete",
        };
        let (count, parallel) = (counted(nodes.len(), "node"), self.max_parallel);
        let mut text = format!("Plan: {action} {count}, at most {parallel} at a time.\n");
        let most = if is_wide { usize::MAX } else { NODES_NAMED };
        let order = Vec::from_iter(waves.iter().map(|wave| wave.join(" + ")));
        let lists = [
            ("Order, unless one must wait", Vec::from_iter(order.iter().map(String::as_str))),
            ("Done by an earlier run", self.done.iter().map(Name::as_str).collect()),
            (
                "Left out, as they joined after this roll began",
                self.joined.iter().map(Name::as_str).collect(),
            ),
        ];
        for (title, names) in lists.into_iter().filter(|list| !list.1.is_empty()) {
            text += &paragraph(0, &format!("{title}: {}", first_of(names.into_iter(), most)));
        }
        let sections = [
            (
                "Blocked until someone acts:",
                nodes,
                Impact::Blocked..=Impact::Blocked,
                Depth::Blocks,
            ),
            ("Goes down, or is lost:", nodes, Impact::Downtime..=Impact::Downtime, Depth::Harms),
            (
                "Left out, as they are blocked:",
                skipped,
                Impact::Blocked..=Impact::Blocked,
                Depth::Blocks,
            ),
            (
                "Left out, and would go down:",
                skipped,
                Impact::Downtime..=Impact::Downtime,
                Depth::Harms,
            ),
            (
                "Waits, or is handed over first:",
                nodes,
                Impact::Handover..=Impact::Wait,
                Depth::Notes,
            ),
            ("Also:", nodes, Impact::Notice..=Impact::Notice, Depth::Notes),
        ];
        for (title, nodes, impacts, depth) in sections {
            let concerns =
                nodes.iter().flat_map(|node| node.concerns.iter().map(move |it| (node, it)));
            let entries = concerns.filter(|(_, it)| impacts.contains(&it.impact)).map(entry);
            text +=
                &digest::section(title, entries, if is_wide { Depth::Everything } else { depth });
        }
        text += "\n";
        let gaps = [
            ("surged with no readiness probe", &gaps.without_readiness_probe),
            ("behind a Service with no preStop delay", &gaps.without_pre_stop),
        ];
        for (what, workloads) in gaps.into_iter().filter(|gap| !gap.1.is_empty()) {
            let names = Vec::from_iter(workloads.iter().map(name));
            let which = match is_wide || names.len() == 1 {
                true => names.join(", "),
                false => counted(names.len(), "workload"),
            };
            text += &paragraph(0, &format!("May drop a few requests, being {what}: {which}."));
        }
        text += &paragraph(0, &self.totals());
        if self.refused {
            text += &paragraph(0, &format!("Nothing was changed.{}", self.ways_on()));
        }
        text
    }

    fn totals(&self) -> String {
        let Schedule { nodes, .. } = self.schedule;
        let workloads = |is_counted: fn(&Concern) -> bool| {
            let own = self.schedule.concerns().filter(|it| is_counted(it));
            BTreeSet::from_iter(own.filter_map(|it| it.workload.as_ref())).len()
        };
        let pods = counted(nodes.iter().map(|node| node.pods).sum(), "pod");
        let handed_over = workloads(|it| it.impact == Impact::Handover);
        let down = workloads(Concern::goes_down);
        let stranded = workloads(|it| {
            it.impact == Impact::Downtime && it.consequence == Consequence::Stranded
        });
        let losses = self
            .schedule
            .concerns()
            .filter(|it| it.impact == Impact::Downtime && it.consequence == Consequence::LostData);
        let mut clauses =
            vec![format!("{pods} to move"), format!("{} down", counted(down, "workload"))];
        let more = [
            (stranded, "with no node to go to"),
            (losses.count(), "losing data"),
            (handed_over, "handed over"),
            (workloads(|it| it.flag == Some(Flag::Force)), "gone for good"),
            (self.schedule.skipped.len(), "of the nodes left out"),
        ];
        clauses.extend(
            more.iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}")),
        );
        format!("In all: {}, {}.", counted(nodes.len(), "node"), clauses.join(", "))
    }
}

fn name(workload: &WorkloadId) -> String {
    Key::new(workload.namespace.clone(), workload.name.clone()).to_string()
}

fn entry<'a>((node, concern): (&'a NodePlan, &'a Concern)) -> Entry<'a> {
    Entry {
        consequence: concern.consequence,
        reason: concern.reason,
        flag: concern.flag,
        subject: concern.workload.as_ref().map_or(node.name.to_string(), name),
        node: &node.name,
        message: &concern.message,
        times: concern.times,
    }
}

/// Why the plan is refused, in one line.
pub fn refusal(opened: &Opened) -> String {
    let Schedule { nodes, skipped, .. } = &opened.schedule;
    let mut concerns = nodes.iter().chain(skipped).flat_map(|node| &node.concerns);
    let first = concerns.find(|it| opened.terms.refuses(it)).map_or("", |it| &it.message);
    format!("its plan is refused: {}", crate::text::clipped(first, 1000))
}
