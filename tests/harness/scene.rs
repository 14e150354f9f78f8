//! The usual setting of a test: a cluster that drainguard guards from start to end.

use std::ops::Deref;
use std::thread;

use super::cluster::{Cluster, ClusterOptions};
use super::drainguard::{Drainguard, DrainguardOptions};
use super::share::Weight;

/// Dropping it fails the test if a request passed only because drainguard did not answer.
pub struct Scene {
    pub guard: Drainguard,
    cluster: Cluster,
    failed_open_at_start: f64,
}

impl Scene {
    pub fn start(nodes: &[&str]) -> Scene {
        Scene::start_with(ClusterOptions::default(), DrainguardOptions::default(), nodes)
    }

    pub fn start_with(cluster: ClusterOptions, guard: DrainguardOptions, nodes: &[&str]) -> Scene {
        let is_heavy = cluster.weight == Weight::Heavy;
        let cluster = Cluster::start_with(cluster);
        cluster.add_nodes(nodes);
        let guard = Drainguard::start_with(&cluster, guard);
        if is_heavy {
            guard.wait_long_for_answers();
        }
        Scene { failed_open_at_start: guard.failed_open(&cluster), guard, cluster }
    }
}

impl Deref for Scene {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if !thread::panicking() {
            let unanswered = self.guard.failed_open(&self.cluster) - self.failed_open_at_start;
            assert_eq!(unanswered, 0.0, "requests passed without drainguard's answer");
        }
    }
}
