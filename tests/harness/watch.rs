//! Following a collection on a thread of its own, across restarts of the API server.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::api::{Api, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Applied,
    Deleted,
}

/// Dropping this ends the watch.
#[must_use]
pub struct Watch(Arc<()>);

impl Api {
    /// Reports the objects that exist, then every change in order. `path` may carry selectors.
    pub fn watch(
        &self,
        path: &str,
        mut report: impl FnMut(Change, &Value) + Send + 'static,
    ) -> Watch {
        let handle = Arc::new(());
        let alive = Arc::downgrade(&handle);
        let mut follower = Follower {
            api: self.clone(),
            path: path.to_owned(),
            known: BTreeMap::new(),
            version: None,
        };
        // The first list is taken here, so that no change after this call is missed.
        follower.list(&mut report);
        thread::spawn(move || {
            let mut report = |change, object: &Value| {
                if alive.strong_count() > 0 {
                    report(change, object);
                }
            };
            while alive.strong_count() > 0 && !follower.api.is_closed() {
                if follower.version.is_none() {
                    follower.list(&mut report);
                }
                follower.stream(&mut report);
                thread::sleep(Duration::from_millis(200));
            }
        });
        Watch(handle)
    }
}

struct Follower {
    api: Api,
    path: String,
    /// By UID, to tell what was deleted while the watch was broken.
    known: BTreeMap<String, Value>,
    /// Where to resume; absent when a new list is needed.
    version: Option<String>,
}

impl Follower {
    fn list(&mut self, report: &mut impl FnMut(Change, &Value)) -> Option<()> {
        let list = self.api.try_send("GET", &self.path, &Value::Null).ok()?;
        let items = list.body["items"].as_array()?.iter();
        let listed = items.map(|item| (uid(item), item.clone())).collect();
        for (uid, object) in std::mem::replace(&mut self.known, listed) {
            if !self.known.contains_key(&uid) {
                report(Change::Deleted, &object);
            }
        }
        for object in self.known.values() {
            report(Change::Applied, object);
        }
        self.version = version(&list.body);
        Some(())
    }

    fn stream(&mut self, report: &mut impl FnMut(Change, &Value)) -> Option<()> {
        let separator = if self.path.contains('?') { '&' } else { '?' };
        let since = self.version.as_ref()?;
        let path = format!("{}{separator}watch=1&resourceVersion={since}", self.path);
        let response = self.api.open("GET", &path, "application/json", &Value::Null);
        for line in BufReader::new(response.ok()?.into_body().into_reader()).lines() {
            if self.api.is_closed() {
                break;
            }
            let mut event: Value = serde_json::from_str(&line.ok()?).ok()?;
            let object = event["object"].take();
            // An error carries no version, which brings on a new list.
            self.version = version(&object);
            match text(&event["type"]) {
                "ADDED" | "MODIFIED" => {
                    report(Change::Applied, &object);
                    self.known.insert(uid(&object), object);
                }
                "DELETED" => {
                    report(Change::Deleted, &object);
                    self.known.remove(&uid(&object));
                }
                _ => break,
            }
        }
        Some(())
    }
}

pub(super) fn uid(object: &Value) -> String {
    text(&object["metadata"]["uid"]).to_owned()
}

fn version(object: &Value) -> Option<String> {
    Some(object["metadata"]["resourceVersion"].as_str()?.to_owned())
}
