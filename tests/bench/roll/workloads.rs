//! What runs on the pool, and how fast it could be rolled at best.

use std::time::Duration;

use serde_json::json;

use crate::harness::Machines;
use crate::harness::fixtures::App;

pub const START_UP: Duration = Duration::from_secs(3);
pub const REBOOT: Duration = Duration::from_secs(8);
pub const ZONES: [&str; 3] = ["a", "b", "c"];

/// The least time for the reboots. The first node goes alone, then one zone after another, and a
/// node is back once its DaemonSet's pod is.
pub fn reboots(nodes: u32, parallel: u32) -> Duration {
    let zones = ZONES.len() as u32;
    let after_the_first = |zone: u32| (nodes - zone).div_ceil(zones) - u32::from(zone == 0);
    let waves: u32 = (0..zones).map(|zone| after_the_first(zone).div_ceil(parallel)).sum();
    (REBOOT + Machines::POD_STATUS_LAG + START_UP) * (1 + waves)
}

pub struct Workload {
    pub app: App,
    /// The least time in which all its replicas can be restarted, if it is to stay up.
    pub chain: Duration,
}

/// `spare` replicas may restart at once, and each takes `restart`.
fn workload(mut app: App, spare: usize, restart: Duration) -> Workload {
    let container = &mut app.object["spec"]["template"]["spec"]["containers"][0];
    container["resources"] = json!({"requests": {"cpu": "500m", "memory": "1Gi"}});
    Workload { chain: restart * app.replicas.div_ceil(spare) as u32, app }
}

/// About five pods a node. The groups with a fixed size need at least ten nodes.
pub fn all(nodes: &[String]) -> Vec<Workload> {
    let movable = |app: App, spare| workload(app, spare, START_UP);
    let disks: Vec<&str> = nodes.iter().step_by(2).take(5).map(String::as_str).collect();
    let front = App::deployment("shop/front", nodes.len() as u32 / 2).max_unavailable(3);
    let mut all = vec![
        workload(App::daemon_set("logs/agent", nodes.len() as u32), nodes.len(), START_UP),
        movable(App::dns(2).cluster_critical(), 1),
        movable(App::deployment("ingress/controller", 3).apart(), 2),
        movable(front, 3),
        movable(App::stateful_set("data/search", 9).apart().max_unavailable(1), 1),
        workload(App::stateful_set("data/objects", 5).local_volumes(&disks), 2, REBOOT + START_UP),
    ];
    for team in 0..nodes.len() / 6 {
        let id = |name: &str| format!("team-{team}/{name}");
        all.extend([
            movable(App::deployment(&id("admin"), 1), 1),
            movable(App::deployment(&id("auth"), 2), 1),
            movable(App::deployment(&id("cart"), 2), 1),
            movable(App::stateful_set(&id("cache"), 2), 1),
            movable(App::stateful_set(&id("queue"), 3), 1),
            movable(App::deployment(&id("api"), 4).max_unavailable(1), 1),
            movable(App::deployment(&id("worker"), 5), 4),
            movable(App::deployment(&id("web"), 6).apart(), 5),
        ]);
    }
    all
}
