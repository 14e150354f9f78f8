//! Reads a stored policy part by part, so that a value from a later release costs only its part.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::api::{DrainPolicySpec, ExceptionSpec, ProfileSpec};
use crate::text::{clipped, quoted};

/// The fields of a profile without which it still guards the same pods.
const DISPENSABLE: [&str; 4] = ["rule", "rules", "health", "operator"];

/// The spec, and what was left out of it.
pub fn read(stored: &Value) -> (DrainPolicySpec, Vec<String>) {
    let (mut spec, mut errors) = (stored.clone(), Vec::new());
    if let Some(fields) = spec.as_object_mut() {
        for (index, profile) in items(fields, "profiles") {
            let Some(fields) = profile.as_object_mut() else { continue };
            let fault = |field: &str, value: &Value| {
                let alone = json!({"name": "", field: value});
                ProfileSpec::deserialize(alone).err().filter(|_| DISPENSABLE.contains(&field))
            };
            prune(fields, &format!("profiles[{index}]."), fault, &mut errors);
        }
        for (index, exception) in items(fields, "exceptions") {
            if let Err(error) = ExceptionSpec::deserialize(&*exception) {
                errors.push(describe(&format!("exceptions[{index}]"), &error));
                // This applies to nothing, and keeps the later ones' numbers.
                *exception = json!({"rules": [], "mode": "Enforce"});
            }
        }
        let fault =
            |field: &str, value: &Value| DrainPolicySpec::deserialize(json!({field: value})).err();
        prune(fields, "", fault, &mut errors);
    }
    // The API server drops unknown fields, but a policy in a file has not been through it.
    let read = serde_ignored::deserialize(&spec, |path| {
        // The library marks each optional field with a `?`.
        let path = path.to_string().replace("?.", "");
        errors.push(format!("spec: unknown field {}", quoted(&path)));
    });
    let spec: Option<_> = read.unwrap_or_else(|error| {
        errors.push(format!("spec: {error}"));
        None
    });
    (spec.unwrap_or_default(), errors)
}

fn items<'a>(
    fields: &'a mut Map<String, Value>,
    field: &str,
) -> impl Iterator<Item = (usize, &'a mut Value)> + use<'a> {
    fields.get_mut(field).and_then(Value::as_array_mut).into_iter().flatten().enumerate()
}

/// Removes each field that has a fault on its own, or of a list only the items that have one.
fn prune(
    fields: &mut Map<String, Value>,
    path: &str,
    fault: impl Fn(&str, &Value) -> Option<serde_json::Error>,
    errors: &mut Vec<String>,
) {
    fields.retain(|field, value| {
        let mut is_sound = |value: &Value| {
            let error = fault(field, value);
            errors.extend(error.as_ref().map(|error| describe(&format!("{path}{field}"), error)));
            error.is_none()
        };
        if let Some(items) = value.as_array_mut().filter(|_| fault(field, &json!([])).is_none()) {
            items.retain(|item| is_sound(&json!([item])));
        }
        is_sound(value)
    });
}

fn describe(path: &str, error: &serde_json::Error) -> String {
    format!("spec: {} in {path}", clipped(&error.to_string(), 256))
}
