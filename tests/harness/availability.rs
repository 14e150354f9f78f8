//! Seeing, by a watch, how low a workload's count of serving pods ever fell.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::cluster::Cluster;
use super::kubelet::is_serving;
use super::pattern::matches;
use super::watch::{Change, Watch, uid};

pub struct Availability {
    count: Arc<Mutex<Count>>,
    _watch: Watch,
}

#[derive(Default)]
struct Count {
    serving: BTreeSet<String>,
    lowest: usize,
}

impl Availability {
    /// Starts to count the pods that match `pattern`, are Ready and are not terminating.
    pub fn watch(cluster: &Cluster, pattern: &str) -> Availability {
        let count = Arc::new(Mutex::new(Count::default()));
        let (shared, pattern) = (count.clone(), pattern.to_owned());
        let watch = cluster.api.watch("/api/v1/pods", move |change, pod| {
            let serving = change == Change::Applied && is_serving(pod);
            let mut count = shared.lock();
            if serving && matches(&pattern, pod) {
                count.serving.insert(uid(pod));
            } else if count.serving.remove(&uid(pod)) {
                count.lowest = count.lowest.min(count.serving.len());
            }
        });
        let at_start = count.lock().serving.len();
        count.lock().lowest = at_start;
        Availability { count, _watch: watch }
    }

    pub fn now(&self) -> usize {
        self.count.lock().serving.len()
    }

    pub fn lowest(&self) -> usize {
        self.count.lock().lowest
    }
}
