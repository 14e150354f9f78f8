//! An object as the API server stores it, with marks where its copies differ.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::{Map, Value, json};

use crate::harness::{id_of, path_of, text};

/// Four digits that number the team or the node.
pub const SERIAL: &str = "~S";
pub const NODE: &str = "~N";
pub const ZONE: &str = "~Z";

pub const CREATED: &str = "2025-03-04T05:06:07Z";
/// How every object's JSON gives its version, until it is changed.
pub const FIRST_VERSION: &str = r#""resourceVersion":"1""#;

pub struct Marks {
    serial: String,
    node: String,
    zone: &'static str,
}

impl Marks {
    pub fn new(serial: usize, node: usize) -> Marks {
        Marks {
            serial: format!("{serial:04}"),
            node: format!("worker-{node:04}.region-1.compute.internal"),
            zone: ["region-1a", "region-1b", "region-1c"][node % 3],
        }
    }

    fn fill(&self, marked: &str) -> String {
        let mut pieces = marked.split('~');
        let mut filled = String::with_capacity(marked.len() + 128);
        filled.extend(pieces.next());
        for piece in pieces {
            let (mark, rest) = piece.split_at(1);
            filled += match mark {
                "S" => &self.serial,
                "N" => &self.node,
                "Z" => self.zone,
                _ => panic!("unknown mark ~{mark}"),
            };
            filled += rest;
        }
        filled
    }
}

pub struct Object {
    /// The plural in its URL, such as `pods`.
    pub resource: String,
    /// `namespace/name`, or the name alone.
    pub key: String,
    pub json: String,
}

impl Object {
    /// Adds the metadata that the API server would.
    pub fn new(mut object: Value) -> Object {
        let managed = managed_fields(&object);
        let uid = uid(text(&object["kind"]), text(&object["metadata"]["name"]));
        let metadata = &mut object["metadata"];
        metadata["uid"] = json!(uid);
        metadata["resourceVersion"] = json!("1");
        metadata["generation"] = json!(1);
        metadata["creationTimestamp"] = json!(CREATED);
        metadata["managedFields"] = managed;
        let path = path_of(&object);
        Object {
            resource: path.rsplit('/').nth(1).expect("a plural").to_owned(),
            key: id_of(&object).trim_start_matches('/').to_owned(),
            json: object.to_string(),
        }
    }

    pub(super) fn fill(&self, marks: &Marks) -> Object {
        Object {
            resource: self.resource.clone(),
            key: marks.fill(&self.key),
            json: marks.fill(&self.json),
        }
    }
}

/// Up to 16 hexadecimal digits that look random, and are the same on every run.
pub fn digest(seed: &str, digits: usize) -> String {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(seed);
    format!("{hash:016x}")[..digits].to_owned()
}

fn uid(kind: &str, name: &str) -> String {
    let tail = digest(&format!("{kind}/{name}"), 12);
    format!("{SERIAL}a7c2-51be-4f08-9d36-{tail}")
}

pub fn owned_by(api_version: &str, kind: &str, name: &str) -> Value {
    json!([{
        "apiVersion": api_version, "kind": kind, "name": name, "uid": uid(kind, name),
        "controller": true, "blockOwnerDeletion": true,
    }])
}

pub fn namespace(name: &str) -> Object {
    Object::new(json!({
        "apiVersion": "v1",
        "kind": "Namespace",
        "metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}},
        "spec": {"finalizers": ["kubernetes"]},
        "status": {"phase": "Active"},
    }))
}

/// The fields of two JSON objects; the second wins.
pub fn merged(first: &Value, second: Value) -> Value {
    let fields = [first.clone(), second].into_iter().flat_map(|value| {
        serde_json::from_value::<Map<String, Value>>(value).expect("a JSON object")
    });
    Value::Object(fields.collect())
}

/// One manager owns the metadata and the spec, and another the status.
fn managed_fields(object: &Value) -> Value {
    let entry = |manager: &str, parts: &[&str]| {
        let owned = parts.iter().filter_map(|part| Some((*part, object.get(part)?.clone())));
        json!({
            "manager": manager, "operation": "Update", "apiVersion": object["apiVersion"],
            "time": CREATED, "fieldsType": "FieldsV1", "fieldsV1": field_set(&owned.collect()),
        })
    };
    let status = merged(&entry("reporter", &["status"]), json!({"subresource": "status"}));
    json!([entry("controller", &["metadata", "spec"]), status])
}

fn field_set(value: &Value) -> Value {
    let keyed = |item: &Value| {
        let key = ["name", "type"].into_iter().find(|key| item[key].is_string())?;
        Some((format!("k:{}", json!({key: item[key]})), field_set(item)))
    };
    let field = |(name, value)| (format!("f:{name}"), field_set(value));
    Value::Object(match value {
        Value::Object(fields) => fields.iter().map(field).collect(),
        Value::Array(items) => items.iter().filter_map(keyed).collect(),
        _ => Map::new(),
    })
}
