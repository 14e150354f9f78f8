//! Replays the pods' history and finds each eviction that took a group down. It uses nothing of
//! drainguard: it counts the members that serve.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::drains::{Eviction, Outcome};
use super::groups::{GROUPS, Rule};
use crate::harness::{Api, Change, Watch, is_ready, is_terminating, text, wait_until};

/// One state of one pod.
struct Sighting {
    version: u64,
    namespace: String,
    name: String,
    uid: String,
    leaving: bool,
    usable: bool,
}

#[derive(Debug)]
pub struct Outage {
    pub rule: Rule,
    /// The kind of pass without which the group would have stayed up. With none, it is a violation.
    pub excuse: Option<Outcome>,
    pub account: String,
}

pub struct Checker {
    history: Arc<Mutex<Vec<Sighting>>>,
    _watch: Watch,
}

impl Checker {
    /// Call it before there are pods.
    pub fn start(api: &Api) -> Checker {
        let history = Arc::new(Mutex::new(Vec::new()));
        let shared = history.clone();
        let watch = api.watch("/api/v1/pods", move |change, pod| {
            let metadata = &pod["metadata"];
            let patroni: Value =
                serde_json::from_str(text(&metadata["annotations"]["status"])).unwrap_or_default();
            let leaving = change == Change::Deleted || is_terminating(pod);
            shared.lock().push(Sighting {
                version: text(&metadata["resourceVersion"]).parse().expect("an etcd revision"),
                namespace: text(&metadata["namespace"]).to_owned(),
                name: text(&metadata["name"]).to_owned(),
                uid: text(&metadata["uid"]).to_owned(),
                leaving,
                usable: is_ready(pod) && !leaving && patroni["tags"]["nofailover"] != true,
            });
        });
        Checker { history, _watch: watch }
    }

    pub fn outages(&self, evictions: &[Eviction]) -> Vec<Outage> {
        let passed = evictions.iter().filter(|eviction| eviction.passed());
        let passed: BTreeMap<&str, &Eviction> =
            passed.map(|eviction| (&*eviction.uid, eviction)).collect();
        wait_until("the checker to have seen every evicted pod leave, and no other", || {
            let history = self.history.lock();
            let mut left: Vec<&str> =
                history.iter().filter(|it| it.leaving).map(|it| &*it.uid).collect();
            left.sort_unstable();
            left.dedup();
            left.iter().eq(passed.keys())
        });
        let history = self.history.lock();
        assert!(history.is_sorted_by(|a, b| a.version < b.version), "the watch broke off");

        let mut outages = Vec::new();
        for (namespace, workload, size) in GROUPS {
            let rule = workload.rule();
            let needed = workload.needed(size);
            // By name: the members that serve, and the eviction that ended each of the others.
            let mut serving = BTreeMap::new();
            let mut ended: BTreeMap<&str, &Eviction> = BTreeMap::new();
            for seen in history.iter().filter(|seen| seen.namespace == namespace) {
                if seen.usable {
                    serving.insert(&*seen.name, &*seen.uid);
                    ended.remove(&*seen.name);
                } else if let Some(uid) = serving.remove(&*seen.name) {
                    let last = passed[uid];
                    ended.insert(&seen.name, last);
                    if serving.len() >= needed {
                        continue;
                    }
                    // drainguard had to notice one that was over before this one began.
                    let unseen = ended.values().filter(|it| it.outcome.is_unchecked());
                    let unseen: Vec<_> = unseen.filter(|it| it.overlaps(last)).collect();
                    let excuse = match last.outcome {
                        Outcome::Approved if serving.len() + unseen.len() < needed => None,
                        Outcome::Approved => Some(unseen[0].outcome),
                        own => Some(own),
                    };
                    outages.push(Outage {
                        rule,
                        excuse,
                        account: format!(
                            "{namespace} had {} of {size} members at version {}, after {ended:#?}",
                            serving.len(),
                            seen.version
                        ),
                    });
                }
            }
        }
        outages
    }
}
