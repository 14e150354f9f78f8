//! Stand-ins for the machines behind the nodes, which `drainguard drain --exec` can reboot.
//!
//! As on real ones, a quick reboot does not show: the Node and its pods stay Ready throughout. The
//! new boot ID is reported first, and the pods' restarts only a moment later.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use super::{Api, Cluster, id_of, node_path};

/// The node lifecycle controller's grace period.
const NOTICED_AFTER: Duration = Duration::from_secs(50);

pub struct Machines {
    log: Arc<Mutex<Log>>,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Clone, Debug, Default)]
pub struct Log {
    /// In order.
    pub rebooted: Vec<String>,
    /// The pods that a reboot took with it, DaemonSets' aside.
    pub killed: Vec<String>,
    pub most_at_once: usize,
}

fn report(api: &Api, node: &str, ready: Option<&str>, boot_id: Option<String>) {
    let (now, mut status) = (format!("{:.0}", jiff::Timestamp::now()), json!({}));
    if let Some(ready) = ready {
        status["conditions"] =
            json!([{"type": "Ready", "status": ready, "lastTransitionTime": now}]);
    }
    if let Some(boot_id) = boot_id {
        status["nodeInfo"] = json!({"bootID": boot_id});
    }
    let _ =
        api.try_send("PATCH", &format!("{}/status", node_path(node)), &json!({"status": status}));
}

impl Machines {
    /// From a kubelet's first report on its Node to that on its pods.
    pub const POD_STATUS_LAG: Duration = Duration::from_secs(1);

    pub fn start(cluster: &Cluster, reboot_time: Duration) -> Machines {
        let folder = cluster.sandbox.folder().join("reboot");
        fs::create_dir_all(&folder).expect("create the folder");
        let (log, stop) = (Arc::new(Mutex::new(Log::default())), Arc::new(AtomicBool::new(false)));
        let (api, requests, shared, stopped) =
            (cluster.api.clone(), folder, log.clone(), stop.clone());
        let kubelet = cluster.kubelet.clone();
        let thread = thread::spawn(move || {
            // Each with when it went down, and whether that has been noticed.
            let mut down: Vec<(String, Instant, bool)> = Vec::new();
            let mut booted: Vec<(String, Instant)> = Vec::new();
            while !stopped.load(Ordering::Relaxed) {
                for request in fs::read_dir(&requests).into_iter().flatten().flatten() {
                    let node = request.file_name().to_string_lossy().into_owned();
                    let pods =
                        api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName={node}"));
                    let moved = pods
                        .iter()
                        .filter(|pod| pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet");
                    kubelet.power_off(&node);
                    let _ = fs::remove_file(request.path());
                    down.push((node.clone(), Instant::now(), false));
                    let mut log = shared.lock();
                    log.killed.extend(moved.map(id_of));
                    log.rebooted.push(node);
                    log.most_at_once = log.most_at_once.max(down.len());
                }
                for (node, since, is_noticed) in &mut down {
                    if since.elapsed() >= NOTICED_AFTER && !std::mem::replace(is_noticed, true) {
                        report(&api, node, Some("Unknown"), None);
                    }
                }
                for (node, since, is_noticed) in
                    down.extract_if(.., |it| it.1.elapsed() >= reboot_time)
                {
                    report(&api, &node, is_noticed.then_some("True"), Some(format!("{since:?}")));
                    booted.push((node, Instant::now()));
                }
                for (node, _) in booted.extract_if(.., |it| it.1.elapsed() >= Self::POD_STATUS_LAG)
                {
                    kubelet.power_on(&node);
                }
                thread::sleep(Duration::from_millis(25));
            }
        });
        Machines { log, stop, thread: Some(thread) }
    }

    /// A shell command that begins the reboot of `$NODE`, if it is run in the sandbox.
    pub fn command(&self) -> String {
        r#"touch "reboot/$NODE""#.to_owned()
    }

    pub fn log(&self) -> Log {
        self.log.lock().clone()
    }
}

impl Drop for Machines {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
