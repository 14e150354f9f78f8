//! Counts the copies of data from the API server's history. It uses nothing of drainguard.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::harness::{Api, Change, Watch, is_ready, is_terminating, text, wait_until};

#[derive(Clone, Debug, Default)]
pub struct Count {
    /// By the name of the data, the UIDs of the objects that have a copy.
    holders: BTreeMap<String, BTreeSet<String>>,
    gone: BTreeSet<String>,
    versions: Vec<u64>,
    /// Copies that went while another stayed.
    pub removed: usize,
    /// An account of each time that the last one went.
    pub losses: Vec<String>,
}

pub struct Copies {
    count: Arc<Mutex<Count>>,
    _watch: Watch,
}

impl Copies {
    /// Call it before there are such objects. `data_of` names the data that each is meant to hold.
    ///
    /// An object has its copy from when it is first Ready until it terminates, so a blip takes none.
    /// After a loss, the next to be Ready begins with new data.
    pub fn watch(api: &Api, path: &str, data_of: fn(&Value) -> &Value) -> Copies {
        let count = Arc::new(Mutex::new(Count::default()));
        let shared = count.clone();
        let watch = api.watch(path, move |change, object| {
            let (count, metadata) = (&mut *shared.lock(), &object["metadata"]);
            let (uid, version) = (text(&metadata["uid"]), text(&metadata["resourceVersion"]));
            count.versions.push(version.parse().expect("an etcd revision"));
            let data = text(data_of(metadata));
            let holders = count.holders.entry(data.to_owned()).or_default();
            if change == Change::Deleted || is_terminating(object) {
                count.gone.insert(uid.to_owned());
                match (holders.remove(uid), holders.len()) {
                    (false, _) => {}
                    (true, 0) => count.losses.push(format!(
                        "the last copy of {data} went with {} at version {version}",
                        metadata["name"]
                    )),
                    (true, _) => count.removed += 1,
                }
            } else if is_ready(object) {
                holders.insert(uid.to_owned());
            }
        });
        Copies { count, _watch: watch }
    }

    /// The count, once it has seen as many objects go as were let go.
    pub fn after(&self, passed: usize) -> Count {
        wait_until(
            "the count to have seen every object leave that was let go, and no other",
            || self.count.lock().gone.len() == passed,
        );
        let count = self.count.lock().clone();
        assert!(count.versions.is_sorted_by(|a, b| a < b), "the watch broke off");
        count
    }
}
