//! Releases are in use, so every later build reads what they stored and offers what they offered.
//!
//! The files in `stored` and `offered` describe 0.1.0, and those in `stored/0.2.0` what that release
//! added. Never edit one to make a test pass.

mod offered;
mod stored;
mod stored_by_0_2;
mod unfinished_rolls;
mod upgrade;

use std::fs;

use serde_json::Value;

use crate::harness::PROJECT;

const RECORDS: &str = "/apis/drainguard.dev/v1alpha1/drainrecords";

fn path(name: &str) -> String {
    format!("{PROJECT}/tests/e2e/released/{name}.yaml")
}

fn read(name: &str) -> String {
    fs::read_to_string(path(name)).expect(name)
}

/// Whether `actual` has all that `expected` has. It may have more fields, and more items in a list.
/// `<text>` and `<number>` stand for any value of that type.
fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(actual), Value::Object(expected)) => expected
            .iter()
            .all(|(key, wanted)| actual.get(key).is_some_and(|found| includes(found, wanted))),
        (Value::Array(actual), Value::Array(expected)) => {
            expected.iter().all(|wanted| actual.iter().any(|found| includes(found, wanted)))
        }
        _ if expected == "<text>" => actual.is_string(),
        _ if expected == "<number>" => actual.is_number(),
        _ => actual == expected,
    }
}

#[track_caller]
fn assert_includes(actual: &Value, expected: &Value) {
    assert!(includes(actual, expected), "expected all of\n{expected:#}\nin\n{actual:#}");
}

#[test]
fn an_addition_passes_and_a_loss_does_not() {
    use serde_json::json;
    let released = json!({"nodes": [{"name": "<text>", "roomOn": null}], "clear": true});
    let rows = [
        (json!({"nodes": [{}, {"name": "a", "roomOn": null, "new": 1}], "clear": true}), true),
        (json!({"nodes": [{"name": "a"}], "clear": true}), false),
        (json!({"nodes": [{"name": 1, "roomOn": null}], "clear": true}), false),
        (json!({"nodes": [{"name": "a", "roomOn": null}], "clear": false}), false),
        (json!({"nodes": [], "clear": true}), false),
    ];
    for (later, passes) in rows {
        assert_eq!(includes(&later, &released), passes, "{later}");
    }
}
