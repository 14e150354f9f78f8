//! What a simulated cluster is made of. Time is in seconds since the simulation began.

use std::collections::BTreeSet;

pub const LONG_AGO: i64 = -3600;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Machine {
    pub name: String,
    pub pool: &'static str,
    pub zone: Option<&'static str>,
    /// How many replicas it has room for.
    pub room: usize,
    /// From the end of the command until it goes down, and from then until it is up.
    pub shutdown: i64,
    pub reboot: i64,
    /// The command fails this often, before it succeeds.
    pub failures: usize,
    /// Its Node is deleted during its reboot.
    pub registers_again: bool,
    /// It does not come up by itself.
    pub stays_off: bool,

    pub boots: u32,
    pub goes_down_at: Option<i64>,
    pub off_since: Option<i64>,
    pub on_since: i64,
    /// Its kubelet says nothing in this time, though its pods run.
    pub silent: std::ops::Range<i64>,
    pub is_patched: bool,
    pub is_destroyed: bool,
    pub node: Option<Node>,
}

/// What the API server has of a machine.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub serial: u32,
    pub is_ready: bool,
    pub since: i64,
    pub boots: u32,
    pub is_cordoned: bool,
    pub has_intent: bool,
    pub is_tainted: bool,
    pub excluded_since: Option<i64>,
    /// The annotations that keep autoscalers off it.
    pub opt_outs: BTreeSet<&'static str>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Deployment,
    /// A Deployment that stops its pod before it starts another.
    Recreated,
    StatefulSet,
    DaemonSet,
    /// Static pods.
    Etcd,
    /// Each of its pods runs for as long as a pod of another kind takes to start.
    Job,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct App {
    pub name: String,
    pub kind: Kind,
    /// The machine of each of its pods at the start.
    pub homes: Vec<usize>,
    pub start: i64,
    pub max_unavailable: Option<usize>,
    /// Each pod can run only on its first machine.
    pub is_local: bool,
    pub zone: Option<&'static str>,
    pub is_apart: bool,
    pub tolerates_all: bool,
    pub has_service: bool,
    /// A load balancer sends to the nodes that have its pods.
    pub is_balanced: bool,
    pub is_protected: bool,
    /// A new Job comes whenever its machine takes pods.
    pub recurs: bool,
    /// Its pods never start on a machine that has been patched.
    pub breaks: bool,
    /// Its pods of a later revision never start.
    pub has_bad_revision: bool,
    pub revision: u32,
    /// The restart that has been asked for.
    pub stamp: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub serial: usize,
    pub app: usize,
    pub ordinal: usize,
    pub revision: u32,
    pub machine: Option<usize>,
    pub created: i64,
    /// When it really serves from.
    pub up_at: Option<i64>,
    pub containers: u32,
    /// When it was asked to stop.
    pub stopped: Option<i64>,

    pub shows_ready: bool,
    pub shows_since: i64,
    pub shows_containers: u32,
}

/// A volume of a StatefulSet's pod, on a machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub app: usize,
    pub ordinal: usize,
    pub machine: usize,
    pub unused_since: Option<i64>,
}

impl Machine {
    pub fn new(name: impl Into<String>, pool: &'static str) -> Self {
        let node = Some(Node { is_ready: true, since: LONG_AGO, ..Node::default() });
        Self {
            name: name.into(),
            pool,
            room: 20,
            reboot: 8,
            on_since: LONG_AGO,
            node,
            ..Self::default()
        }
    }

    pub fn is_cordoned(&self) -> bool {
        self.node.as_ref().is_some_and(|node| node.is_cordoned)
    }
}

impl App {
    pub fn new(name: &str, kind: Kind, homes: &[usize]) -> Self {
        Self { name: name.into(), kind, homes: homes.to_vec(), start: 5, ..Self::default() }
    }

    /// No drain moves its pods.
    pub fn stays(&self) -> bool {
        matches!(self.kind, Kind::DaemonSet | Kind::Etcd)
    }

    pub fn takes_room(&self) -> bool {
        !self.stays() && self.kind != Kind::Job
    }

    /// With fewer pods that serve, it is down.
    pub fn floor(&self) -> usize {
        let (size, majority) = (self.homes.len(), self.homes.len() / 2 + 1);
        match self.kind {
            Kind::Job => 0,
            Kind::DaemonSet => usize::from(self.has_service),
            Kind::Etcd => majority,
            Kind::StatefulSet if size >= 3 && self.max_unavailable.is_none() => majority,
            _ => 1,
        }
    }
}
