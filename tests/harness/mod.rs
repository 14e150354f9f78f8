//! A real Kubernetes control plane on loopback, with drainguard in front of it.
//!
//! etcd, the API server, the controller manager, the scheduler, kubectl and drainguard are the real
//! programs. The kubelet, the Service and the workloads' operators are stand-ins. Pods are named
//! `namespace/name` throughout. Helpers panic when they fail, so a test reads as a list of steps:
//!
//! ```ignore
//! let cluster = Scene::start(&["node-1"]);
//! let _postgres = Patroni::new("db/pg", 1).start(&cluster);
//! cluster.expect_eviction("db/pg-0", Verdict::Denied(&["primary/SolePrimary"]));
//! ```

// Each binary that includes this module uses a part of it.
#![allow(dead_code, unused_imports)]

mod api;
mod availability;
mod balancer;
mod cli;
mod cluster;
mod control_plane;
mod controller;
mod credentials;
pub mod database;
mod drainguard;
pub mod ensemble;
pub mod fixtures;
mod handover;
mod install;
mod kubectl;
mod kubelet;
mod machines;
pub mod manual;
pub mod mounts;
mod outages;
mod pattern;
mod port;
mod prometheus;
pub mod real;
mod records;
mod replica;
mod sandbox;
mod scene;
mod setting;
mod share;
pub mod tls;
pub mod tools;
mod verdict;
mod wait;
mod watch;

pub use self::drainguard::{Drainguard, DrainguardOptions};
pub use api::{Api, Reply, id_of, items, node_path, path_of, pod_path, split_id, text};
pub use availability::Availability;
pub use cluster::{Cluster, ClusterOptions};
pub use controller::Controller;
pub use credentials::write_kubeconfig;
pub use install::Install;
pub use kubectl::Kubectl;
pub use kubelet::{is_ready, is_serving, is_terminating};
pub use machines::Machines;
pub use outages::{Outage, Outages};
pub use port::Port;
pub use prometheus::Prometheus;
pub use replica::Replica;
pub use sandbox::{Output, Process, Sandbox, Signal};
pub use scene::Scene;
pub use setting::setting;
pub use share::Weight;
pub use verdict::{Verdict, eviction, suggested_commands};
pub use wait::{DEADLINE, eventually, eventually_within, wait_until};
pub use watch::{Change, Watch};

/// The root of the checkout.
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// A Python script that runs a command on a terminal of its own, with the script's input.
pub const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
