//! A stand-in for every node's kubelet: it starts bound pods and removes terminating ones.
//!
//! On a node that is not Ready it does nothing, like the real one. Its settings take a pattern:
//! a pod's `namespace/name`, or the start of one followed by `*`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex, MutexGuard};
use serde_json::{Value, json};

use super::api::{Api, id_of, pod_path, text};
use super::pattern::Settings;
use super::watch::{Change, Watch, uid};

/// A hook may block, so several pods are worked on at once.
const WORKERS: usize = 4;
const TIMER_TICK: Duration = Duration::from_millis(100);

type Hook = Arc<dyn Fn(&Value) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Kubelet(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Empty while the kubelet is stopped.
    watches: Vec<Watch>,
    ready_nodes: BTreeSet<String>,
    /// Machines that are off, or whose kubelet has not yet looked at its pods.
    silent_nodes: BTreeSet<String>,
    /// By UID, as are the two sets below.
    pods: BTreeMap<String, Tracked>,
    /// Pods that may need work.
    pending: BTreeSet<String>,
    /// Pods that a worker has in hand.
    busy: BTreeSet<String>,
    unready: Settings<()>,
    lingering: Settings<()>,
    delays: Settings<Duration>,
    backdates: Settings<Duration>,
    start_hooks: Settings<Hook>,
    stop_hooks: Settings<Hook>,
}

#[derive(Default)]
struct Tracked {
    pod: Value,
    started: Option<Instant>,
    stopped: bool,
    /// What was last written to the Ready condition.
    reported: Option<bool>,
    restarts: u32,
}

enum Step {
    Start(Option<Hook>),
    Report { ready: bool, age: Duration, restarts: u32 },
    Stop(Option<Hook>),
    Remove,
}

impl Kubelet {
    /// Keeps matching pods Running but not Ready, also those that are Ready now.
    pub fn hold_unready(&self, pattern: &str) {
        self.update(|state| state.unready.set(pattern, ()));
    }

    /// Keeps matching pods in existence once they are terminating.
    pub fn hold_terminating(&self, pattern: &str) {
        self.update(|state| state.lingering.set(pattern, ()));
    }

    /// Ends the holds that were set with this pattern.
    pub fn release(&self, pattern: &str) {
        self.update(|state| {
            state.unready.remove(pattern);
            state.lingering.remove(pattern);
        });
    }

    /// Makes matching pods that are not yet Ready take this long from their start.
    pub fn delay_ready(&self, pattern: &str, delay: Duration) {
        self.update(|state| state.delays.set(pattern, delay));
    }

    /// Makes matching pods, when they next turn Ready, claim to have been so for `age`.
    pub fn backdate_ready(&self, pattern: &str, age: Duration) {
        self.update(|state| state.backdates.set(pattern, age));
    }

    /// Runs `hook` with each matching pod before it is reported Running.
    pub fn on_start(&self, pattern: &str, hook: impl Fn(&Value) + Send + Sync + 'static) {
        self.update(|state| state.start_hooks.set(pattern, Arc::new(hook)));
    }

    /// Runs `hook` with each matching pod that is terminating, before it is removed.
    pub fn on_stop(&self, pattern: &str, hook: impl Fn(&Value) + Send + Sync + 'static) {
        self.update(|state| state.stop_hooks.set(pattern, Arc::new(hook)));
    }

    /// Nothing more is reported of the node's pods, so they stay as Ready as they were.
    pub fn power_off(&self, node: &str) {
        self.update(|state| state.silent_nodes.insert(node.to_owned()));
    }

    /// Starts the node's pods again in new containers, each of which is first reported as not Ready.
    pub fn power_on(&self, node: &str) {
        self.update(|state| {
            for tracked in state.pods.values_mut().filter(|it| it.pod["spec"]["nodeName"] == node) {
                if tracked.started.take().is_some() {
                    (tracked.reported, tracked.restarts) = (None, tracked.restarts + 1);
                }
            }
            state.silent_nodes.remove(node);
        });
    }

    pub(super) fn start(&self, api: &Api) {
        let kubelet = self.clone();
        let nodes = api.watch("/api/v1/nodes", move |change, node| {
            let name = text(&node["metadata"]["name"]).to_owned();
            if change == Change::Applied && is_ready(node) {
                if !kubelet.0.state.lock().ready_nodes.contains(&name) {
                    kubelet.update(|state| state.resume(name));
                }
            } else {
                kubelet.0.state.lock().ready_nodes.remove(&name);
            }
        });
        let kubelet = self.clone();
        let pods = api.watch("/api/v1/pods", move |change, pod| {
            let mut state = kubelet.0.state.lock();
            match change {
                Change::Applied => state.pods.entry(uid(pod)).or_default().pod = pod.clone(),
                Change::Deleted => drop(state.pods.remove(&uid(pod))),
            }
            state.pending.insert(uid(pod));
            kubelet.0.changed.notify_one();
        });
        self.0.state.lock().watches = vec![nodes, pods];
        for _ in 0..WORKERS {
            let (kubelet, api) = (self.clone(), api.clone());
            thread::spawn(move || kubelet.work(&api));
        }
    }

    pub(super) fn stop(&self) {
        self.update(std::mem::take);
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) {
        let mut state = self.0.state.lock();
        change(&mut state);
        state.pending = state.pods.keys().cloned().collect();
        self.0.changed.notify_all();
    }

    fn work(&self, api: &Api) {
        let mut state = self.0.state.lock();
        while !state.watches.is_empty() {
            let Some((pod, step)) = state.claim() else {
                self.0.changed.wait_for(&mut state, TIMER_TICK);
                continue;
            };
            let done = MutexGuard::unlocked(&mut state, || step.run(api, &pod));
            state.busy.remove(&uid(&pod));
            if done && let Some(tracked) = state.pods.get_mut(&uid(&pod)) {
                match step {
                    Step::Start(_) => tracked.started = Some(Instant::now()),
                    Step::Report { ready, .. } => tracked.reported = Some(ready),
                    Step::Stop(_) => tracked.stopped = true,
                    Step::Remove => drop(state.pending.remove(&uid(&pod))),
                }
            }
        }
    }
}

impl State {
    /// The node lifecycle controller may have marked the node's pods unready meanwhile.
    fn resume(&mut self, node: String) {
        for tracked in self.pods.values_mut().filter(|it| it.pod["spec"]["nodeName"] == node) {
            tracked.reported = tracked.reported.map(|_| is_ready(&tracked.pod));
        }
        self.ready_nodes.insert(node);
    }

    /// Takes the next pod that needs a step. A pod stays pending until it needs none.
    fn claim(&mut self) -> Option<(Value, Step)> {
        let mut settled = Vec::new();
        let mut claimed = None;
        for uid in self.pending.difference(&self.busy) {
            let tracked = self.pods.get(uid);
            if let Some(tracked) = tracked
                && let Some(step) = self.next_step(tracked)
            {
                claimed = Some((tracked.pod.clone(), step));
                break;
            }
            if !tracked.is_some_and(|tracked| self.is_delayed(tracked)) {
                settled.push(uid.clone());
            }
        }
        for uid in settled {
            self.pending.remove(&uid);
        }
        self.busy.extend(claimed.iter().map(|(pod, _)| uid(pod)));
        claimed
    }

    fn next_step(&self, tracked: &Tracked) -> Option<Step> {
        let pod = &tracked.pod;
        let node = text(&pod["spec"]["nodeName"]);
        if !self.ready_nodes.contains(node) || self.silent_nodes.contains(node) {
            return None;
        }
        if is_terminating(pod) {
            if !tracked.stopped {
                return Some(Step::Stop(self.stop_hooks.get(pod)));
            }
            return self.lingering.get(pod).is_none().then_some(Step::Remove);
        }
        if matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed") {
            return None;
        }
        let Some(started) = tracked.started else {
            return Some(Step::Start(self.start_hooks.get(pod)));
        };
        let warm = tracked.reported == Some(true)
            || started.elapsed() >= self.delays.get(pod).unwrap_or_default();
        let has_just_restarted = tracked.restarts > 0 && tracked.reported.is_none();
        let ready = warm && !has_just_restarted && self.unready.get(pod).is_none();
        let age = self.backdates.get(pod).unwrap_or_default();
        (tracked.reported != Some(ready)).then_some(Step::Report {
            ready,
            age,
            restarts: tracked.restarts,
        })
    }

    fn is_delayed(&self, tracked: &Tracked) -> bool {
        tracked.reported == Some(false) && self.delays.get(&tracked.pod).is_some()
    }
}

impl Step {
    /// Returns false if the step must be tried again.
    fn run(&self, api: &Api, pod: &Value) -> bool {
        let path = pod_path(&id_of(pod));
        // The UID keeps a late write away from a successor of the same name.
        let reply = match self {
            Step::Start(hook) | Step::Stop(hook) => {
                if let Some(hook) = hook {
                    hook(pod);
                }
                return true;
            }
            Step::Report { ready, age, restarts } => {
                let status = if *ready { "True" } else { "False" };
                let since = format!("{:.0}", Timestamp::now() - *age);
                let conditions = ["Ready", "ContainersReady"].map(
                    |kind| json!({"type": kind, "status": status, "lastTransitionTime": since}),
                );
                let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
                let containers: Vec<Value> = containers
                    .map(|it| {
                        let id =
                            format!("stand-in://{}-{}-{restarts}", uid(pod), text(&it["name"]));
                        json!({
                            "name": it["name"], "ready": ready, "state": {"running": {}},
                            "containerID": id, "restartCount": restarts,
                        })
                    })
                    .collect();
                let patch = json!({
                    "metadata": {"uid": uid(pod)},
                    "status": {
                        "phase": "Running",
                        "conditions": conditions,
                        "containerStatuses": containers,
                    },
                });
                api.try_send("PATCH", &format!("{path}/status"), &patch)
            }
            Step::Remove => {
                let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid(pod)}});
                api.try_send("DELETE", &path, &options)
            }
        };
        let done = reply.is_ok_and(|reply| reply.is_success());
        if !done {
            thread::sleep(TIMER_TICK);
        }
        done
    }
}

/// Whether a pod or a node has the Ready condition.
pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

pub fn is_terminating(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Whether a Service would send the pod traffic.
pub fn is_serving(pod: &Value) -> bool {
    is_ready(pod) && !is_terminating(pod)
}
