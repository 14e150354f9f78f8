//! An object's labels.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::{HOSTNAME, Name, PROTECT};

/// How many are kept, beside those that drainguard itself reads. A node may have 300.
const MOST: usize = 512;

/// Sorted by key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "BTreeMap<Name, Name>")]
pub struct Labels(Box<[(Name, Name)]>);

impl Labels {
    /// Past the bound, only the labels that drainguard reads are kept.
    pub(super) fn keeping(
        mut labels: BTreeMap<Name, Name>,
        is_read: impl Fn(&str) -> bool,
    ) -> Self {
        if labels.len() > MOST {
            let mut room = MOST;
            labels.retain(|key, _| {
                [PROTECT, HOSTNAME].contains(&key.as_str())
                    || is_read(key)
                    || room.checked_sub(1).map(|left| room = left).is_some()
            });
        }
        Self(labels.into_iter().map(|(key, value)| (pooled(key), value)).collect())
    }

    pub fn get(&self, key: &str) -> Option<&Name> {
        // Most keys differ in length, which makes a short scan quicker than a search.
        if self.0.len() <= 32 {
            return self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value);
        }
        let at = self.0.binary_search_by(|(name, _)| name.as_str().cmp(key)).ok()?;
        Some(&self.0[at].1)
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found == value)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(Name, Name)> {
        self.0.iter()
    }
}

/// A cluster has few label keys, and they are long. One copy of each stays in the CPU's cache.
pub(super) fn pooled(key: Name) -> Name {
    const POOL_SIZE: usize = 1024;
    thread_local!(static POOL: RefCell<HashSet<Name>> = RefCell::default());
    if !key.is_heap_allocated() || key.len() > 317 {
        return key;
    }
    POOL.with_borrow_mut(|pool| {
        if pool.len() >= POOL_SIZE {
            pool.clear();
        }
        let key = pool.get(&key).cloned().unwrap_or(key);
        pool.insert(key.clone());
        key
    })
}

impl From<BTreeMap<Name, Name>> for Labels {
    fn from(labels: BTreeMap<Name, Name>) -> Self {
        Self::keeping(labels, |_| false)
    }
}

/// Of two values for one key, the later one stands.
impl FromIterator<(Name, Name)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Name, Name)>>(pairs: I) -> Self {
        BTreeMap::from_iter(pairs).into()
    }
}
