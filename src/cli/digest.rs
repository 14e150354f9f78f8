//! Many findings as a few lines, the worst first. `check` and a roll's plan share it.

use std::collections::{BTreeMap, BTreeSet};

use super::output::{counted, first_of, paragraph};
use crate::api::Reason;
use crate::plan::Consequence;
use crate::plan::kubectl::Flag;

/// A section with no more than this gives each in full.
const FEW: usize = 3;
/// Of a kind that is too long to give in full. A reader looks for their own among them.
const NAMED: usize = 10;

/// One finding, about one workload or node.
pub struct Entry<'a> {
    pub consequence: Consequence,
    pub reason: Option<Reason>,
    pub flag: Option<Flag>,
    pub subject: String,
    pub node: &'a str,
    pub message: &'a str,
    /// How often it may go down.
    pub times: Option<usize>,
}

/// How much of a long section is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// Each needs a person, so the first of the gravest reasons are given in full.
    Blocks,
    /// The gravest are given in full, what holds data is named, and the rest is counted.
    Harms,
    /// A line for each reason.
    Notes,
    Everything,
}

/// The same finding on several nodes.
struct Fold<'a> {
    first: Entry<'a>,
    nodes: BTreeSet<&'a str>,
}

impl Fold<'_> {
    fn times(&self) -> Option<String> {
        self.first.times.filter(|times| *times > 1).map(|times| format!("up to {times} times"))
    }

    fn in_full(&self) -> String {
        // A cloud's node names are long, and would push the finding off the screen.
        let place = [first_of(self.nodes.iter().copied(), 1)].into_iter().chain(self.times());
        paragraph(2, &format!("[{}] {}", Vec::from_iter(place).join(", "), self.first.message))
    }

    fn kind(&self) -> String {
        let Entry { reason, flag, .. } = &self.first;
        let kind = reason.map(|it| it.to_string()).or(flag.map(|it| it.to_string()));
        kind.unwrap_or_else(|| "More".into())
    }
}

fn names(folds: &[Fold], most: usize) -> String {
    let name = |fold: &Fold| match fold.times() {
        Some(times) => format!("{} ({times})", fold.first.subject),
        None => fold.first.subject.clone(),
    };
    let mut names = Vec::from_iter(folds.iter().map(name));
    names.dedup();
    first_of(names.iter().map(String::as_str), most)
}

fn harms(mut folds: Vec<Fold>) -> String {
    // A workload is listed once, under its worst.
    let mut seen = BTreeSet::new();
    folds.retain(|fold| seen.insert(fold.first.subject.clone()));
    let of_class = |folds: &[Fold]| {
        let (label, in_full) = match folds[0].first.consequence {
            Consequence::LostData => ("Data is lost", 2),
            Consequence::Stranded => ("No node can take", 1),
            Consequence::Exposed => ("Takes traffic from outside", 1),
            Consequence::Critical => ("The cluster needs", 0),
            Consequence::Stateful => ("Holds data", 0),
            Consequence::LostWork => ("Work is lost", 0),
            Consequence::Other => {
                return format!(
                    "  And {}, which -o wide names.\n",
                    counted(folds.len(), "other workload")
                );
            }
        };
        let (shown, rest) = folds.split_at(folds.len().min(in_full));
        let too = if shown.is_empty() { "" } else { ", too" };
        let rest = (!rest.is_empty())
            .then(|| paragraph(2, &format!("{label}{too}: {}", names(rest, NAMED))));
        shown.iter().map(Fold::in_full).chain(rest).collect()
    };
    folds.chunk_by(|a, b| a.first.consequence == b.first.consequence).map(of_class).collect()
}

fn by_kind(folds: Vec<Fold>, depth: Depth) -> String {
    let mut kinds: Vec<Vec<Fold>> = Vec::new();
    for fold in folds {
        match kinds.iter_mut().find(|kind| kind[0].kind() == fold.kind()) {
            Some(kind) => kind.push(fold),
            None => kinds.push(vec![fold]),
        }
    }
    let (mut text, mut room) = (String::new(), if depth == Depth::Blocks { FEW } else { 0 });
    for folds in kinds {
        let (first, kind) = (&folds[0], folds[0].kind());
        let count = BTreeSet::from_iter(folds.iter().map(|it| &it.first.subject)).len();
        let which = if count == 1 { names(&folds, 1) } else { counted(count, "workload") };
        text += &match (depth, first.first.flag) {
            (Depth::Notes, Some(flag @ Flag::Force)) => {
                paragraph(2, &format!("{kind}, and {}: {}", flag.why(), names(&folds, NAMED)))
            }
            (Depth::Notes, _) => paragraph(2, &format!("{kind}: {which}")),
            (_, Some(flag)) => paragraph(2, &format!("Add {flag}, as {}: {which}", flag.why())),
            _ if room == 0 => paragraph(2, &format!("{kind}: {}", names(&folds, 2))),
            _ => {
                room -= 1;
                let also = (folds.len() > 1)
                    .then(|| format!("{kind} also for {}", names(&folds[1..], NAMED)));
                first.in_full() + &also.map(|it| paragraph(2, &it)).unwrap_or_default()
            }
        };
    }
    text
}

/// Empty if there is no entry.
pub fn section<'a>(
    title: impl std::fmt::Display,
    entries: impl Iterator<Item = Entry<'a>>,
    depth: Depth,
) -> String {
    let mut folds = BTreeMap::new();
    for entry in entries {
        let (key, node) =
            ((entry.consequence, entry.subject.clone(), entry.reason, entry.flag), entry.node);
        folds
            .entry(key)
            .or_insert(Fold { first: entry, nodes: BTreeSet::new() })
            .nodes
            .insert(node);
    }
    let folds = Vec::from_iter(folds.into_values());
    let lines = match depth {
        _ if folds.is_empty() => return String::new(),
        _ if folds.len() <= FEW || depth == Depth::Everything => {
            folds.iter().map(Fold::in_full).collect()
        }
        Depth::Harms => harms(folds),
        _ => by_kind(folds, depth),
    };
    format!("\n{title}\n{lines}")
}
