//! Real replicated systems, whose members run as processes on loopback in stand-in pods.
//!
//! The stand-in kubelet starts a member's programs with its pod, and sends them SIGTERM when the pod
//! terminates. Addresses outlive the pod, and so does data that is not in an emptyDir. A member that
//! moves stays away until the client has written without it, so a lost quorum shows whatever the
//! speed of the machine.

mod ceph;
mod client;
mod etcd;
mod mongodb;
mod rabbitmq;
mod redis;
mod volume;

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::{Cluster, Process, Sandbox, Signal, eventually_within, id_of, split_id, wait_until};
pub use ceph::Ceph;
use client::Writer;
pub use etcd::Etcd;
pub use mongodb::MongoDb;
pub use rabbitmq::RabbitMq;
pub use redis::Redis;
pub use volume::Volume;

/// The size of every system but RabbitMQ.
const MEMBERS: usize = 3;
/// As if the member's volume had to follow it.
const SHORTEST_ABSENCE: Duration = Duration::from_secs(4);
/// Each RabbitMQ node takes 6 s of CPU to start, and many may do so at once.
const LONGEST_START: Duration = Duration::from_mins(5);

pub trait System: Send + Sync + 'static {
    /// Whether a pod turns Ready only once its member has joined. If not, it does so as it starts.
    const READY_MEANS_JOINED: bool;

    fn new(sandbox: &Sandbox) -> Self;
    /// The objects to create, and a pattern for each member's pod.
    fn workloads(&self) -> (Vec<Value>, Vec<&'static str>);
    /// The member's containers.
    fn programs(&self, sandbox: &Sandbox, member: usize) -> Vec<Command>;
    /// A script that `client.py` drives.
    fn client(&self) -> Command;
}

/// Dropping this ends every process and removes the data. A failing test prints the members' logs.
#[must_use]
pub struct Ensemble<S: System> {
    shared: Arc<Shared<S>>,
    patterns: Vec<&'static str>,
}

struct Shared<S> {
    system: S,
    sandbox: Sandbox,
    members: Vec<Mutex<Vec<Process>>>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The members that the system itself has said are in service.
    joined: BTreeSet<usize>,
    fewest_joined: usize,
    outages: usize,
    /// How much longer than usual a member that moves stays away.
    slowness: Duration,
    writer: Option<(Arc<Writer>, Duration)>,
}

/// What the client saw, and what became of its writes.
#[derive(Debug)]
pub struct Outcome {
    pub fewest_members: usize,
    /// How often a member was away and nothing could be written until it came back.
    pub outages: usize,
    pub acknowledged: usize,
    pub lost: usize,
    pub longest_stall: Duration,
}

impl<S: System> Ensemble<S> {
    /// Starts the members, which claim to have been Ready for an hour, and waits until all have joined.
    #[track_caller]
    pub fn start(cluster: &Cluster) -> Self {
        Self::start_on(cluster, Volume::Unlisted)
    }

    #[track_caller]
    pub fn start_on(cluster: &Cluster, volume: Volume) -> Self {
        let sandbox = Sandbox::new();
        let system = S::new(&sandbox);
        let (workloads, patterns) = system.workloads();
        let members = patterns.iter().map(|_| Mutex::default()).collect();
        let shared = Arc::new(Shared { system, sandbox, members, progress: Mutex::default() });
        for (member, pattern) in patterns.iter().enumerate() {
            let (starting, stopping) = (Arc::downgrade(&shared), Arc::downgrade(&shared));
            let kubelet = cluster.kubelet.clone();
            cluster.kubelet.backdate_ready(pattern, Duration::from_secs(3600));
            cluster.kubelet.on_start(pattern, move |pod| {
                let (shared, kubelet, pod) = (starting.clone(), kubelet.clone(), id_of(pod));
                kubelet.hold_unready(&pod);
                thread::spawn(move || Shared::run_pod(&shared, member, &kubelet, &pod));
            });
            cluster.kubelet.on_stop(pattern, move |_| {
                if let Some(shared) = stopping.upgrade() {
                    shared.stop(member);
                    volume.unmount(&shared.sandbox, member);
                }
            });
        }
        for mut workload in workloads {
            volume.add_to(cluster, &mut workload);
            cluster.create(&workload);
        }
        let ensemble = Ensemble { shared, patterns };
        ensemble.wait_until_whole(cluster);
        for pattern in &ensemble.patterns {
            cluster.kubelet.backdate_ready(pattern, Duration::ZERO);
        }
        ensemble
    }

    /// Each member's present pod.
    #[track_caller]
    pub fn pods(&self, cluster: &Cluster) -> Vec<String> {
        self.patterns.iter().map(|pattern| cluster.wait_for_ready(pattern, 1).remove(0)).collect()
    }

    #[track_caller]
    pub fn wait_until_whole(&self, cluster: &Cluster) {
        eventually_within(LONGEST_START, "every member to join", || {
            let joined = &self.shared.progress.lock().joined;
            (joined.len() == self.patterns.len()).then_some(()).ok_or_else(|| format!("{joined:?}"))
        });
        self.pods(cluster);
    }

    /// Makes each member that moves from now on stay away for at least this long.
    pub fn return_after(&self, absence: Duration) {
        self.shared.progress.lock().slowness = absence.saturating_sub(SHORTEST_ABSENCE);
    }

    /// Stops a member behind Kubernetes' back: its pod stays Ready.
    pub fn stop(&self, member: usize) {
        self.shared.stop(member);
    }

    pub fn start_again(&self, member: usize) {
        self.shared.start(member);
        self.shared.join(member);
    }

    /// Runs `disrupt` while a client writes, then looks for every write that was acknowledged.
    ///
    /// A member that has waited `longest_absence` for a write comes back, which counts as an outage.
    #[track_caller]
    pub fn write_through(
        &self,
        cluster: &Cluster,
        longest_absence: Duration,
        disrupt: impl FnOnce(),
    ) -> Outcome {
        let Shared { system, sandbox, progress, .. } = &*self.shared;
        let writer = Arc::new(Writer::start(sandbox, system.client()));
        {
            let mut progress = progress.lock();
            (progress.fewest_joined, progress.outages) = (progress.joined.len(), 0);
            progress.writer = Some((writer.clone(), longest_absence));
        }
        disrupt();
        self.wait_until_whole(cluster);
        let writes = writer.finish();
        let stored = client::stored(sandbox, system.client());
        let stalls = writes.windows(2).map(|pair| pair[1].at - pair[0].at);
        let mut progress = progress.lock();
        progress.writer = None;
        Outcome {
            fewest_members: progress.fewest_joined,
            outages: progress.outages,
            acknowledged: writes.len(),
            lost: writes.iter().filter(|write| !stored.contains(&write.number)).count(),
            longest_stall: stalls.max().unwrap_or_default(),
        }
    }
}

impl<S: System> Shared<S> {
    fn run_pod(shared: &Weak<Self>, member: usize, kubelet: &Kubelet, pod: &str) {
        let Some(shared) = shared.upgrade() else { return };
        // A Deployment's next pod starts while the last one is still terminating.
        wait_until("the member's last pod to stop", || shared.members[member].lock().is_empty());
        shared.stay_away();
        shared.start(member);
        if !S::READY_MEANS_JOINED {
            kubelet.release(pod);
        }
        shared.join(member);
        kubelet.release(pod);
    }

    fn stay_away(&self) {
        let Some((writer, longest_absence)) = self.progress.lock().writer.clone() else { return };
        let since = Instant::now();
        let slowness = self.progress.lock().slowness;
        thread::sleep(SHORTEST_ABSENCE + slowness);
        let before = writer.acknowledged();
        while writer.acknowledged() < before + 5 {
            if since.elapsed() > longest_absence {
                self.progress.lock().outages += 1;
                return;
            }
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn start(&self, member: usize) {
        let mut programs = self.system.programs(&self.sandbox, member);
        let processes = programs.iter_mut().map(|program| self.sandbox.spawn(program));
        *self.members[member].lock() = processes.collect();
    }

    fn join(&self, member: usize) {
        client::wait_until_joined(&self.sandbox, self.system.client(), member, || {
            self.restart_crashed(member)
        });
        let processes = self.members[member].lock();
        if !processes.is_empty() {
            self.progress.lock().joined.insert(member);
        }
    }

    /// As a kubelet would: a RabbitMQ node that returns with no data may crash on its first start.
    fn restart_crashed(&self, member: usize) {
        for (index, process) in self.members[member].lock().iter_mut().enumerate() {
            if !process.is_running() {
                eprintln!("--- member {member} has crashed ---\n{}", process.tail());
                let mut programs = self.system.programs(&self.sandbox, member);
                *process = self.sandbox.spawn(&mut programs[index]);
            }
        }
    }

    fn stop(&self, member: usize) {
        let mut processes = self.members[member].lock();
        {
            let mut progress = self.progress.lock();
            progress.joined.remove(&member);
            progress.fewest_joined = progress.fewest_joined.min(progress.joined.len());
        }
        processes.iter_mut().for_each(|process| process.signal(Signal::Terminate));
        for mut process in processes.drain(..) {
            process.wait();
        }
    }
}

impl<S: System> Drop for Ensemble<S> {
    fn drop(&mut self) {
        if thread::panicking() {
            for (pattern, processes) in self.patterns.iter().zip(&self.shared.members) {
                for process in processes.lock().iter() {
                    eprintln!("--- {pattern} ---\n{}", process.tail());
                }
            }
        }
        self.shared.sandbox.close();
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Outcome { fewest_members, outages, acknowledged, lost, longest_stall } = self;
        write!(
            formatter,
            "at least {fewest_members} members, {outages} absences with no write, \
             {acknowledged} writes acknowledged, {lost} lost, longest stall {longest_stall:.1?}"
        )
    }
}

/// A command that sees nothing of the user's environment, and runs in the sandbox.
fn confined(program: impl AsRef<std::ffi::OsStr>, sandbox: &Sandbox) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("HOME", sandbox.folder()).current_dir(sandbox.folder());
    command
}

fn stateful_set(id: &str, replicas: usize, labels: &Value, spec: &Value) -> Value {
    let (namespace, name) = split_id(id);
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {
            "replicas": replicas,
            "serviceName": name,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    })
}

fn container(name: &str, image: &str, ports: &[u16]) -> Value {
    let ports: Vec<Value> = ports.iter().map(|port| json!({"containerPort": port})).collect();
    json!({"name": name, "image": image, "ports": ports})
}
