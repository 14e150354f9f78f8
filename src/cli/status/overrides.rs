//! The overrides that are in force, since each switches a guard off.

use jiff::Timestamp;
use serde::Serialize;

use crate::api::command;
use crate::groups::World;
use crate::model::{Key, Override};
use crate::text::{duration, plain, quoted, word};

#[derive(Serialize)]
pub struct InForce {
    kind: &'static str,
    #[serde(flatten)]
    key: Key,
    reason: String,
    until: Option<Timestamp>,
}

/// Those with no end come first.
pub fn find(world: World) -> Vec<InForce> {
    let snapshot = world.snapshot;
    let in_force = |kind, key: &Key, set: &Option<Box<Override>>| {
        let (reason, until) =
            set.as_ref().and_then(|it| Some((it.reason(world.now).ok()?, it.end())))?;
        Some(InForce { kind, key: key.clone(), reason: reason.into(), until })
    };
    let mut all = Vec::from_iter(
        snapshot.nodes.iter().filter_map(|it| in_force("node", &it.key, &it.override_annotation)),
    );
    for (kind, table) in
        [("statefulset", &snapshot.stateful_sets), ("deployment", &snapshot.deployments)]
    {
        all.extend(table.iter().filter_map(|it| in_force(kind, &it.key, &it.override_annotation)));
    }
    all.extend(
        snapshot.pods.iter().filter_map(|it| in_force("pod", &it.key, &it.override_annotation)),
    );
    all.sort_by(|a, b| (a.until, &a.key).cmp(&(b.until, &b.key)));
    all
}

pub fn text(overrides: &[InForce], now: Timestamp) -> String {
    let line = |InForce { kind, key, reason, until }: &InForce| {
        let target = if key.namespace.is_empty() { word(&key.name) } else { command::target(key) };
        let end = match until {
            Some(until) => format!("for another {}", duration(until.duration_since(now))),
            None => {
                format!("with no end. To remove it, run: drainguard allow {kind} {target} --remove")
            }
        };
        format!("  {kind} {}: {}, {end}\n", plain(&key.to_string()), quoted(reason))
    };
    let lines: String = overrides.iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\nOverrides:\n{lines}") }
}
