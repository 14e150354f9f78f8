//! Which nodes the arguments mean, given what an earlier run has left on them.

use std::collections::BTreeMap;

use anyhow::{bail, ensure};
use jiff::{SignedDuration, Timestamp};

use super::Args;
use crate::api::{Checkpoint, Finish, Stage};
use crate::drain::Found;
use crate::model::Name;
use crate::store::Snapshot;
use crate::text::quoted;

/// What a roll did counts for no more once nobody has gone on with it for so long.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default)]
pub struct Selection {
    pub to_do: Vec<Name>,
    /// Those of them that an earlier run began.
    pub under_way: Vec<Name>,
    /// By an earlier run. The one whose checkpoint must be removed last is last.
    pub done: Vec<Name>,
    /// They match, but are younger than the roll.
    pub joined: Vec<Name>,
    /// When the roll's youngest node was made.
    pub newest: Timestamp,
}

impl Selection {
    pub fn new(
        args: &Args,
        snapshot: &Snapshot,
        found: &BTreeMap<Name, Found>,
    ) -> anyhow::Result<Self> {
        let named = args.nodes.iter().map(|name| name.strip_prefix("node/").unwrap_or(name).into());
        let selected = snapshot.nodes.around("").filter(|node| {
            args.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels))
        });
        let mut names: Vec<Name> = named.chain(selected.map(|it| it.name().clone())).collect();
        names.sort();
        names.dedup();
        ensure!(
            !names.is_empty(),
            "no node matches. List them with: kubectl get nodes --show-labels"
        );

        let checkpoint = |name: &Name| -> Option<&Checkpoint> {
            found
                .get(name)?
                .checkpoint
                .as_ref()
                .filter(|checkpoint| checkpoint.finish == args.finish())
        };
        let created = |name: &Name| found.get(name).map(|node| node.created).unwrap_or_default();
        let earlier =
            names.iter().filter_map(checkpoint).map(|checkpoint| checkpoint.newest_node).max();
        if let Some(missing) = names.iter().find(|name| snapshot.node(name).is_none())
            && !(args.delete && earlier.is_some())
        {
            bail!("there is no node {}. List them with: kubectl get nodes", quoted(missing));
        }
        let newest = earlier.or_else(|| names.iter().map(created).max()).unwrap_or_default();
        // The replacements of deleted nodes may well have the same labels, or the same names.
        let has_joined = |name: &Name| {
            checkpoint(name).is_none()
                && created(name) > newest
                && (args.delete || args.nodes.is_empty())
        };
        names.retain(|name| snapshot.node(name).is_some());
        let joined = names.extract_if(.., |name| has_joined(name)).collect();

        let written =
            names.iter().filter_map(checkpoint).map(|checkpoint| checkpoint.written).max();
        let is_abandoned =
            written.is_some_and(|it| Timestamp::now().duration_since(it) > ABANDONED_AFTER);
        let is_open_again = |name: &Name| {
            args.finish() == Finish::Cordon && snapshot.node(name).is_some_and(|it| !it.cordoned)
        };
        let stage = |name: &Name| match checkpoint(name)
            .map_or(Stage::Queued, |checkpoint| checkpoint.stage)
        {
            Stage::Done | Stage::Closing if is_abandoned || is_open_again(name) => Stage::Queued,
            stage => stage,
        };
        let is_over = names.iter().any(|name| stage(name) == Stage::Closing);
        let (mut done, to_do): (Vec<Name>, Vec<Name>) =
            names.into_iter().partition(|name| is_over || stage(name) == Stage::Done);
        done.sort_by_key(stage);
        let under_way = to_do.iter().filter(|name| stage(name).is_under_way()).cloned().collect();
        Ok(Self { to_do, under_way, done, joined, newest })
    }

    pub fn all(&self) -> Vec<Name> {
        [&self.to_do[..], &self.done].concat()
    }
}
