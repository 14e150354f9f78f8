//! Noting, by a watch, every moment that a workload is down. It uses none of drainguard's code.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::api::{id_of, text};
use super::cluster::Cluster;
use super::fixtures::App;
use super::kubelet::is_serving;
use super::watch::{Change, Watch, uid};

/// A time in which no replica served, or no majority of a StatefulSet of three or more.
#[derive(Clone, Debug)]
pub struct Outage {
    pub app: String,
    pub replicas: usize,
    /// The pod whose going began it, with its UID and its node.
    pub pod: String,
    pub uid: String,
    pub node: String,
    began: Instant,
    /// Absent until it has ended.
    pub lasted: Option<Duration>,
}

pub struct Outages {
    noted: Arc<Mutex<Vec<Outage>>>,
    _watch: Watch,
}

impl Outages {
    /// Starts to follow workloads that are up.
    pub fn watch(cluster: &Cluster, apps: &[App]) -> Outages {
        let noted = Arc::new(Mutex::new(Vec::<Outage>::new()));
        let mut apps: Vec<_> = apps.iter().map(|app| (app.clone(), BTreeSet::new())).collect();
        let shared = noted.clone();
        let watch = cluster.api.watch("/api/v1/pods", move |change, pod| {
            let Some((app, serving)) = apps.iter_mut().find(|(app, _)| app.owns(&id_of(pod)))
            else {
                return;
            };
            let was_up = serving.len() >= needed(app);
            if change == Change::Applied && is_serving(pod) {
                serving.insert(uid(pod));
            } else {
                serving.remove(&uid(pod));
            }
            let mut noted = shared.lock();
            match (was_up, serving.len() >= needed(app)) {
                (true, false) => noted.push(Outage {
                    app: app.id.clone(),
                    replicas: app.replicas,
                    pod: id_of(pod),
                    uid: uid(pod),
                    node: text(&pod["spec"]["nodeName"]).to_owned(),
                    began: Instant::now(),
                    lasted: None,
                }),
                (false, true) => {
                    if let Some(outage) = noted.iter_mut().rfind(|outage| outage.app == app.id) {
                        outage.lasted = Some(outage.began.elapsed());
                    }
                }
                _ => {}
            }
        });
        Outages { noted, _watch: watch }
    }

    /// In the order in which they began.
    pub fn so_far(&self) -> Vec<Outage> {
        self.noted.lock().clone()
    }
}

fn needed(app: &App) -> usize {
    match app.kind() {
        "StatefulSet" if app.replicas >= 3 => app.replicas / 2 + 1,
        _ => 1,
    }
}
