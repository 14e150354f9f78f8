//! End-to-end tests: real kubectl and a real control plane against the real binary.

#[path = "../harness/mod.rs"]
mod harness;
#[path = "../demo/stories/mod.rs"]
mod stories;

mod agreement;
mod backstop;
mod cli;
mod data;
mod database;
mod decision_log;
mod drain_command;
mod drain_controllers;
mod ensembles;
mod faults;
mod handover;
mod kubelets;
mod mons;
mod node_pool;
mod ordinary;
mod ordinary_drains;
mod packaging;
mod placement;
mod primary;
mod races;
mod released;
mod replacement;
mod replies;
mod several_rules;
mod start_up;
mod strain;
mod systems;
mod taints;
mod teardown;
mod test_cluster;
