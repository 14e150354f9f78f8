//! Which nodes a revision or a condition makes due, and what is noted on one that is done.

use jiff::{SignedDuration, Timestamp};

use crate::api::Due;
use crate::model::Node;

/// A detector starts with its conditions false, and needs a while to find the cause again.
const RELAPSES_WITHIN: SignedDuration = SignedDuration::from_mins(15);
/// Several schedules may share a node, so one revision is not enough to keep.
const MOST_REVISIONS: usize = 64;

/// `Some` if the node has the condition, with since when.
fn condition(due: &Due, node: &Node) -> Option<Option<Timestamp>> {
    node.conditions
        .iter()
        .find(|it| it.is_true && Some(&it.name) == due.condition.as_ref())
        .map(|it| it.since)
}

pub fn has_condition(due: &Due, node: &Node) -> bool {
    condition(due, node).is_some()
}

pub fn is_due(due: &Due, node: &Node) -> bool {
    let is_done = node.revisions.split(',').any(|it| Some(it) == due.revision.as_deref());
    !is_done && (due.condition.is_none() || has_condition(due, node))
}

/// Whether its last step did not cure the condition, so that another would only loop.
pub fn is_still_due(due: &Due, node: &Node) -> bool {
    let since = condition(due, node).flatten();
    since
        .zip(node.done_at)
        .is_some_and(|(since, done)| since.duration_since(done) < RELAPSES_WITHIN)
}

/// A node's list of revisions, with this one.
pub fn with_revision(revisions: &str, new: &str) -> String {
    let others = revisions.split(',').filter(|it| !it.is_empty() && *it != new);
    let all = Vec::from_iter(others.chain([new]));
    all[all.len().saturating_sub(MOST_REVISIONS)..].join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_node_is_due_until_it_is_done_and_a_condition_that_comes_straight_back_is_a_loop() {
        let due = |revision: Option<&str>, condition: Option<&str>| Due {
            revision: revision.map(Into::into),
            condition: condition.map(Into::into),
            ..Due::default()
        };
        let table = [
            (due(None, None), "False", "09:00", true, false),
            (due(Some("v1"), None), "True", "09:00", false, false),
            (due(Some("v"), None), "False", "09:00", true, false),
            (due(None, Some("Reboot")), "False", "09:00", false, false),
            (due(None, Some("Reboot")), "True", "09:00", true, true),
            (due(None, Some("Reboot")), "True", "10:14", true, true),
            (due(None, Some("Reboot")), "True", "10:15", true, false),
            (due(Some("v2"), Some("Reboot")), "True", "11:00", false, false),
            (due(Some("v3"), Some("Other")), "True", "11:00", false, false),
        ];
        for (due, status, since, expected, loops) in table {
            let since = format!("2030-01-01T{since}:00Z");
            let node: Node = serde_json::from_value(json!({
                "metadata": {"name": "n", "annotations": {
                    "drainguard.dev/revisions": "v1,v2",
                    "drainguard.dev/done-at": "2030-01-01T10:00:00Z",
                }},
                "status": {"conditions": [{"type": "Reboot", "status": status, "lastTransitionTime": since}]},
            }))
            .unwrap();
            assert_eq!(
                (is_due(&due, &node), is_still_due(&due, &node)),
                (expected, loops),
                "{due:?} {since}"
            );
        }
    }

    #[test]
    fn the_oldest_revisions_make_way() {
        assert_eq!([with_revision("", "a"), with_revision("a,b", "a")], ["a", "b,a"]);
        let full = (0..100).fold(String::new(), |all, it| with_revision(&all, &it.to_string()));
        assert!(full.starts_with("36,37,") && full.ends_with(",99"), "{full}");
    }
}
