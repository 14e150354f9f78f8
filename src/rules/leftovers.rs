//! `guard/StillMarked`: an uncordon that leaves an annotation behind for the node's next drain.

use super::NodeCase;
use crate::api::{Finding, Reason};
use crate::model::{ALLOW, ALLOW_UNTIL, INTENT, Node};
use crate::text::word;

pub fn judge(case: &NodeCase, old: &Node) -> Option<Finding> {
    let node = Some(case.node).filter(|node| old.cordoned && !node.cordoned)?;
    let (what, keys) = match (node.reboot_intent, node.override_annotation.is_some()) {
        (false, false) => return None,
        (true, false) => ("the reboot intent", format!("{INTENT}-")),
        (false, true) => ("an override", format!("{ALLOW}- {ALLOW_UNTIL}-")),
        (true, true) => {
            ("the reboot intent and an override", format!("{INTENT}- {ALLOW}- {ALLOW_UNTIL}-"))
        }
    };
    let risk =
        format!("node {} still has {what}, which will apply to its next drain too", node.name());
    let exit = format!("Remove it with: kubectl annotate node {} {keys}", word(node.name()));
    Some(Finding::warn(Reason::StillMarked, risk).with_exit(exit))
}
