//! Finds the Kubernetes objects in JSON documents, without building a tree of them.

use std::fmt;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::versions;
use crate::model::Name;

/// How deep lists may lie within lists.
const DEEPEST: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Type {
    pub api_version: Name,
    pub kind: Name,
}

pub fn may_be_custom(api_version: &str) -> bool {
    let group = api_version.split('/').next().unwrap_or_default();
    group.contains('.') && !group.ends_with(".k8s.io")
}

pub struct Found<'a> {
    pub of: &'a Type,
    /// `None` announces a list of this type, which may be empty.
    pub json: Option<&'a str>,
}

/// A file that is well formed, and has nothing to do with Kubernetes.
#[derive(Debug, thiserror::Error)]
pub enum NoObject {
    #[error("it is empty")]
    Empty,
    #[error("it has no apiVersion and kind, so it is cut short or not a Kubernetes object")]
    Untyped,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    api_version: Option<Name>,
    kind: Option<Name>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    items: Option<&'a RawValue>,
}

pub type Sink<'s> = &'s mut dyn FnMut(Found) -> anyhow::Result<()>;

/// `assumed` is the type of the objects that name none.
pub fn find(json: &str, assumed: Option<&Type>, sink: Sink) -> anyhow::Result<()> {
    let sink: Sink = &mut |found| versions::upgrade(found, sink);
    let mut is_empty = true;
    let documents = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
    for (index, document) in documents.enumerate() {
        let document = document.context("it is not valid JSON")?.get();
        if document != "null" {
            is_empty = false;
            value(document, assumed, 0, sink).with_context(|| format!("document {}", index + 1))?;
        }
    }
    ensure!(!is_empty, NoObject::Empty);
    Ok(())
}

fn value(json: &str, assumed: Option<&Type>, depth: usize, sink: Sink) -> anyhow::Result<()> {
    if json.starts_with('[') {
        return items(json, assumed, depth, sink);
    }
    ensure!(json.starts_with('{'), NoObject::Untyped);
    let head: Head = serde_json::from_str(json).map_err(|error| anyhow::anyhow!(cause(&error)))?;
    let own = match (head.api_version, head.kind) {
        (Some(api_version), Some(kind)) => Type { api_version, kind },
        // kubectl writes a List's kind after its items.
        (Some(_), None) if head.items.is_some() => {
            bail!("it is a List without a kind, so it is cut short")
        }
        _ => match assumed.filter(|_| head.metadata.is_some()) {
            Some(assumed) if head.items.is_some() => {
                return items(head.items.map_or("[]", RawValue::get), Some(assumed), depth, sink);
            }
            Some(assumed) => assumed.clone(),
            None => bail!(NoObject::Untyped),
        },
    };
    // An object of a kind such as AccessList has a name, and a list has none.
    let is_list = head.items.is_some() || name_of(json).is_none();
    let Some(kind) = own.kind.strip_suffix("List").filter(|_| is_list) else {
        return sink(Found { of: &own, json: Some(json) });
    };
    // The items of a typed list, such as a PodList, take their type from it.
    let item = Type { api_version: own.api_version.clone(), kind: kind.into() };
    let list = head.items.map_or("[]", RawValue::get);
    ensure!(list.starts_with('['), "its items are not a list");
    items(list, Some(&item).filter(|_| !kind.is_empty()), depth, sink)
}

fn items(json: &str, assumed: Option<&Type>, depth: usize, sink: Sink) -> anyhow::Result<()> {
    ensure!(depth < DEEPEST, "its lists are nested more than {DEEPEST} deep");
    if let Some(assumed) = assumed {
        sink(Found { of: assumed, json: None })?;
    }
    let (mut count, mut outcome) = (0, Ok(()));
    let read = serde_json::Deserializer::from_str(json).deserialize_seq(Each(|item: &str| {
        count += 1;
        outcome = value(item, assumed, depth + 1, sink);
        outcome.is_ok()
    }));
    outcome.with_context(|| format!("item {count}"))?;
    Ok(read?)
}

/// Hands over an array's items, until one is refused.
struct Each<F>(F);

impl<'de, F: FnMut(&str) -> bool> Visitor<'de> for Each<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            if !self.0(item.get()) {
                return Err(de::Error::custom("an item was refused"));
            }
        }
        Ok(())
    }
}

pub fn name_of(json: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Named {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    struct Metadata {
        name: String,
    }
    serde_json::from_str::<Named>(json).ok().map(|named| named.metadata.name)
}

/// The error's message without its line and column, which count from the object, not the file.
pub fn cause(error: &serde_json::Error) -> String {
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&position).into()
}
