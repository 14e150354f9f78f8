//! Converts the old API versions that old dumps have, and that `helm template` has many charts fall
//! back on when it has no cluster to ask.

use serde_json::Value;

use super::objects::{Found, Sink, Type};

/// Passes the object on, in the version that drainguard reads.
pub fn upgrade(found: Found, sink: Sink) -> anyhow::Result<()> {
    let version = match (found.of.api_version.as_str(), found.of.kind.as_str()) {
        ("policy/v1beta1", "PodDisruptionBudget") => "policy/v1",
        ("apiregistration.k8s.io/v1beta1", "APIService") => "apiregistration.k8s.io/v1",
        _ => return sink(found),
    };
    let of = Type { api_version: version.into(), ..found.of.clone() };
    let json = found.json.map(|json| converted(json, version)).transpose()?;
    sink(Found { of: &of, json: json.as_deref() })
}

fn converted(json: &str, version: &str) -> serde_json::Result<String> {
    let mut object: Value = serde_json::from_str(json)?;
    object["apiVersion"] = version.into();
    // A budget's empty selector took no pod, and now takes all.
    object.pointer_mut("/spec/selector").filter(|it| is_empty(it)).map(Value::take);
    Ok(object.to_string())
}

fn is_empty(selector: &Value) -> bool {
    let has_no_terms = |terms: &Value| match terms {
        Value::Object(labels) => labels.is_empty(),
        Value::Array(expressions) => expressions.is_empty(),
        _ => terms.is_null(),
    };
    selector.as_object().is_some_and(|fields| fields.values().all(has_no_terms))
}
