//! The commands, the policy and the records, as an SRE meets them.

mod check;
mod getting_started;
mod one_screen;
mod pasting;
mod policy;
mod records;
mod rendered;

use serde_json::{Value, json};

use crate::harness::Output;

fn policy(spec: Value) -> Value {
    json!({"apiVersion": "drainguard.dev/v1alpha1", "kind": "DrainPolicy", "metadata": {"name": "default"}, "spec": spec})
}

#[track_caller]
fn assert_one_line_error(output: Output, needles: &[&str]) {
    assert_eq!(
        (output.code, output.stderr.lines().count(), output.stdout.as_str()),
        (Some(2), 1, ""),
        "{output:?}"
    );
    assert!(needles.iter().all(|needle| output.stderr.contains(needle)), "{needles:?}: {output:?}");
}
