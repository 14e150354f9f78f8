//! The replay server's objects, and the changes that its watches follow.

use std::collections::{BTreeMap, HashMap};
use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

use super::selector::{Facts, Filter};
use crate::population::FIRST_VERSION;

pub struct Stored {
    pub key: String,
    pub json: String,
    /// Read only when a selector asks, as most objects are only ever copied out.
    facts: OnceLock<Facts>,
}

impl Stored {
    pub fn new(key: String, json: String) -> Arc<Stored> {
        let facts = OnceLock::new();
        Arc::new(Stored { key, json, facts })
    }

    pub fn facts(&self) -> &Facts {
        let read = || serde_json::from_str(&self.json).expect("a stored object to have metadata");
        self.facts.get_or_init(read)
    }
}

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Change {
    Added,
    Modified,
    Deleted,
}

#[derive(Default)]
pub struct Collection {
    pub objects: BTreeMap<String, Arc<Stored>>,
    /// Oldest first, each with its version.
    history: Vec<(u64, Change, Arc<Stored>)>,
    /// The newest version that a watch has been sent.
    pub delivered: u64,
    pub changed: watch::Sender<()>,
}

impl Collection {
    /// The matching objects whose keys come after `after`.
    pub fn select<'a>(
        &'a self,
        filter: &'a Filter,
        after: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Stored>> {
        let start = Bound::Excluded(after.max(&filter.key_prefix));
        let range = self.objects.range::<str, _>((start, Bound::Unbounded));
        range
            .map(|(_, object)| object)
            .take_while(|object| object.key.starts_with(&filter.key_prefix))
            .filter(|object| filter.matches(object))
    }

    pub fn changes_after(&self, version: u64) -> &[(u64, Change, Arc<Stored>)] {
        &self.history[self.history.partition_point(|(at, ..)| *at <= version)..]
    }
}

pub struct Store {
    collections: HashMap<String, Collection>,
    pub version: u64,
    /// A watch from before this version has expired.
    pub oldest: u64,
}

impl Store {
    pub fn new() -> Store {
        Store { collections: HashMap::new(), version: 1, oldest: 1 }
    }

    pub fn collection(&mut self, resource: &str) -> &mut Collection {
        self.collections.entry(resource.to_owned()).or_default()
    }

    /// `json` holds `FIRST_VERSION`, which is replaced by the next one.
    pub fn commit(&mut self, change: Change, resource: &str, key: &str, json: &str) -> Arc<Stored> {
        self.version += 1;
        let version = self.version;
        let json = json.replacen(FIRST_VERSION, &format!(r#""resourceVersion":"{version}""#), 1);
        let object = Stored::new(key.to_owned(), json);
        let collection = self.collection(resource);
        match change {
            Change::Deleted => collection.objects.remove(key),
            _ => collection.objects.insert(key.to_owned(), object.clone()),
        };
        collection.history.push((version, change, object.clone()));
        collection.changed.send_replace(());
        object
    }

    /// Forgets every change, as an API server does when it restarts.
    pub fn compact(&mut self) {
        self.version += 1;
        self.oldest = self.version;
        for collection in self.collections.values_mut() {
            collection.history.clear();
            collection.changed.send_replace(());
        }
    }
}
