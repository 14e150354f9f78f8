//! Commands that a message suggests. Each runs as printed.

use crate::model::{ACCEPTED, DOWNTIME, Key, Node, Pod};
use crate::text::word;

/// `-n namespace name`.
pub fn target(key: &Key) -> String {
    format!("-n {} {}", word(&key.namespace), word(&key.name))
}

/// `patch` must hold no single quote.
pub fn patch(resource: &str, key: &Key, patch_type: &str, patch: &str) -> String {
    format!("kubectl patch {resource} {} --type={patch_type} -p '{patch}'", target(key))
}

/// It asks for the reason, and ends after an hour.
pub fn allow_pod(pod: &Pod) -> String {
    format!("drainguard allow pod {}", target(&pod.key))
}

/// `object` is such as `statefulset -n db pg`.
pub fn accept_downtime(object: &str) -> String {
    format!("kubectl annotate {object} {DOWNTIME}={ACCEPTED}")
}

pub fn allow_node(node: &Node) -> String {
    format!("drainguard allow node {}", word(node.name()))
}

/// The message up to the bare command that ends it, and that command.
pub fn split_off(message: &str) -> (&str, Option<&str>) {
    let starts = [": kubectl ", ": drainguard "].map(|start| message.rfind(start));
    match starts.into_iter().flatten().max() {
        Some(at) => (&message[..=at], Some(&message[at + 2..])),
        None => (message, None),
    }
}

/// Joins messages into one line. A bare command is copied to the end of its line, so only the last
/// message keeps one, and the others' go in backticks.
pub fn join<'a>(mut messages: impl DoubleEndedIterator<Item = &'a str>) -> String {
    let set_off = |message: &str| match split_off(message) {
        (prose, Some(command)) => format!("{prose} `{command}`"),
        (prose, None) => prose.to_owned(),
    };
    let last = messages.next_back().map(String::from);
    Vec::from_iter(messages.map(set_off).chain(last)).join(" Also: ")
}
