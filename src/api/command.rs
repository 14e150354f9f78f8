//! Commands that a message suggests. Each runs as printed.

use crate::model::{ACCEPTED, ALLOW, ALLOW_UNTIL, DOWNTIME, Key, Node, Override, Pod};
use crate::text::word;

/// `-n namespace name`.
pub fn target(key: &Key) -> String {
    format!("-n {} {}", word(&key.namespace), word(&key.name))
}

/// `patch` must hold no single quote.
pub fn patch(resource: &str, key: &Key, patch_type: &str, patch: &str) -> String {
    format!("kubectl patch {resource} {} --type={patch_type} -p '{patch}'", target(key))
}

fn annotate(object: &str, present: Option<&Override>) -> String {
    let replace =
        if present.is_some() { format!(" --overwrite {ALLOW_UNTIL}-") } else { String::new() };
    format!("kubectl annotate {object}{replace} {ALLOW}=\"<why>\"")
}

pub fn allow_pod(pod: &Pod) -> String {
    annotate(&format!("pod {}", target(&pod.key)), pod.override_annotation.as_deref())
}

/// `object` is such as `statefulset -n db pg`.
pub fn accept_downtime(object: &str) -> String {
    format!("kubectl annotate {object} {DOWNTIME}={ACCEPTED}")
}

pub fn allow_node(node: &Node) -> String {
    annotate(&format!("node {}", word(node.name())), node.override_annotation.as_deref())
}
