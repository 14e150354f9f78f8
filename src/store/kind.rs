//! What drainguard must know of a kind to list, watch and decode it.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::DeserializeOwned;

use super::Row;
use super::any::{AnyRow, Object};
use crate::model::{Name, Pod, PodKeys, Selector};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fetch {
    Whole,
    /// Keeps other people's data out of drainguard's memory.
    Metadata,
    /// Only the objects with this name.
    Named(&'static str),
}

/// Any function from an object's JSON to its row, or to `None` if no rule reads that object.
pub trait Decode: Sync {
    fn row(&self, json: &str, keys: &PodKeys) -> serde_json::Result<Option<Box<dyn AnyRow>>>;
}

impl<T: Row, F: Fn(&str) -> serde_json::Result<Option<T>> + Sync> Decode for F {
    fn row(&self, json: &str, _: &PodKeys) -> serde_json::Result<Option<Box<dyn AnyRow>>> {
        Ok(self(json)?.map(|row| Box::new(row) as Box<dyn AnyRow>))
    }
}

pub(super) struct DecodePod;

impl Decode for DecodePod {
    fn row(&self, json: &str, keys: &PodKeys) -> serde_json::Result<Option<Box<dyn AnyRow>>> {
        Ok(Some(Box::new(Pod::decode(json, keys)?)))
    }
}

/// The decoder that keeps every object.
pub fn whole<T: DeserializeOwned>(json: &str) -> serde_json::Result<Option<T>> {
    serde_json::from_str(json).map(Some)
}

pub struct KindSpec {
    /// Unique, also where two kinds read the same resource in different ways.
    pub id: &'static str,
    /// Its name in metrics.
    pub label: &'static str,
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    /// A custom resource, whose definition may be absent.
    pub is_custom: bool,
    /// Only the groups that read it rest on it, and where RBAC forbids it, the rules do without.
    /// Every decision rests on the other kinds, and drainguard does not start without them.
    pub is_optional: bool,
    /// It says which nodes hold data, so no machine is destroyed without it.
    pub locates_data: bool,
    pub fetch: Fetch,
    decoder: &'static dyn Decode,
}

impl KindSpec {
    pub const fn new(
        api_version: &'static str,
        kind: &'static str,
        plural: &'static str,
        decoder: &'static dyn Decode,
    ) -> Self {
        Self {
            id: plural,
            label: plural,
            api_version,
            kind,
            plural,
            is_custom: false,
            is_optional: false,
            locates_data: false,
            fetch: Fetch::Whole,
            decoder,
        }
    }

    pub const fn custom(self) -> Self {
        Self { is_custom: true, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub const fn locating_data(self) -> Self {
        Self { locates_data: true, ..self }
    }

    pub const fn fetching(self, fetch: Fetch) -> Self {
        Self { fetch, ..self }
    }

    /// For a kind whose plural another kind has too.
    pub const fn called(self, id: &'static str) -> Self {
        Self { id, label: id, ..self }
    }
}

/// A kind that drainguard watches. `Policy::kinds` lists them all.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static KindSpec);

impl Kind {
    /// Empty for the core group.
    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Sorted. A resource that is read in two versions is named once.
    pub fn names(kinds: &[Self]) -> Vec<String> {
        Vec::from_iter(BTreeSet::from_iter(kinds.iter().map(ToString::to_string)))
    }

    /// Whether an object in a dump is read as this kind.
    pub fn reads(self, api_version: &str, kind: &str) -> bool {
        (self.api_version, self.kind) == (api_version, kind)
    }

    /// `None` for an object that no rule reads.
    pub fn decode(self, json: &str, keys: &PodKeys) -> serde_json::Result<Option<Object>> {
        Ok(self.decoder.row(json, keys)?.map(|row| Object { kind: self, row }))
    }
}

impl std::ops::Deref for Kind {
    type Target = KindSpec;

    fn deref(&self) -> &KindSpec {
        self.0
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Kind {}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.id.cmp(other.id)
    }
}

/// The name that kubectl takes, such as `deployments.apps`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            "" => f.write_str(self.plural),
            group => write!(f, "{}.{group}", self.plural),
        }
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id)
    }
}

/// One list call.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    pub kind: Kind,
    /// Empty for all of them.
    pub namespace: Name,
    pub selector: Selector,
    pub name: Option<Name>,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self::within(kind, &Name::default())
    }

    pub fn within(kind: Kind, namespace: &Name) -> Self {
        Self { kind, namespace: namespace.clone(), selector: Selector::default(), name: None }
    }

    pub fn matching(self, selector: Selector) -> Self {
        Self { selector, ..self }
    }

    pub fn named(self, name: Name) -> Self {
        Self { name: Some(name), ..self }
    }
}
