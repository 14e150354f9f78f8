//! An operator's own object, of which a profile reads a size and a health.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::Error;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Kind, KindSpec, Row};
use crate::model::{Key, Name};
use crate::text::{clipped, quoted};

#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub key: Key,
    pub size: Option<usize>,
    /// The distinct values at the health path.
    pub health: Box<[Name]>,
    pub members_down: Box<[Name]>,
}

impl Row for Resource {
    fn key(&self) -> &Key {
        &self.key
    }
}

/// Where in the object to look.
pub struct ResourceFields {
    size: Option<JsonPath>,
    health: Option<JsonPath>,
    members_down: Option<JsonPath>,
}

impl ResourceFields {
    /// A path may be written as for kubectl, without its `$`.
    pub fn parse([size, health, members_down]: [Option<&str>; 3]) -> Result<Self, String> {
        let parse = |text: &str| {
            JsonPath::parse(&format!("${}", text.strip_prefix('$').unwrap_or(text)))
                .map_err(|_| format!("{} is not a JSONPath such as .spec.replicas", quoted(text)))
        };
        let parse = |text: Option<&str>| text.map(parse).transpose();
        Ok(Self { size: parse(size)?, health: parse(health)?, members_down: parse(members_down)? })
    }

    fn read(&self, json: &str) -> serde_json::Result<Option<Resource>> {
        let object: Value = serde_json::from_str(json)?;
        let found = |path: &Option<JsonPath>| {
            path.as_ref().map(|path| path.query(&object).all()).unwrap_or_default().into_iter()
        };
        let count = |value: &Value| match value {
            Value::Array(items) => Some(items.len()),
            Value::String(text) => text.parse().ok(),
            _ => usize::try_from(value.as_u64()?).ok(),
        };
        let text = |value: &Value| match value {
            Value::String(text) => Some(Name::from(clipped(text, 128))),
            Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
            _ => None,
        };
        let mut health: Vec<Name> = found(&self.health).filter_map(text).collect();
        health.sort_unstable();
        health.dedup();
        health.truncate(32);
        let counts = found(&self.size).filter(|value| !value.is_null()).map(count);
        let counts: Option<Vec<usize>> = counts.collect();
        let counts = counts.ok_or_else(|| serde_json::Error::custom("its size is not a count"));
        let size = counts?.into_iter().reduce(usize::saturating_add);
        Ok(Some(Resource {
            key: Key::deserialize(&object["metadata"])?,
            size: size.map(|size| size.min(u16::MAX.into())),
            health: health.into(),
            members_down: found(&self.members_down).filter_map(text).take(32).collect(),
        }))
    }

    /// The kind whose rows hold these fields. Equal arguments give the same kind, and so one watch.
    pub fn into_kind(self, api_version: &str, kind: &str, plural: &str) -> Kind {
        // A kind lives as long as the process. Only an edit of the policy adds one.
        static KNOWN: Mutex<BTreeMap<String, Kind>> = Mutex::new(BTreeMap::new());
        let path = |path: &Option<JsonPath>| path.as_ref().map(JsonPath::to_string);
        let id = format!(
            "{api_version} {kind} {plural} {:?}",
            [&self.size, &self.health, &self.members_down].map(path)
        );
        *KNOWN.lock().entry(id).or_insert_with_key(|id| {
            let keep = |text: &str| &*text.to_owned().leak();
            let decoder = Box::leak(Box::new(move |json: &str| self.read(json)));
            let mut spec = KindSpec::new(keep(api_version), keep(kind), keep(plural), decoder);
            spec.id = keep(id);
            Kind(Box::leak(Box::new(spec.custom().optional())))
        })
    }
}
