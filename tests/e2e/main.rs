//! End-to-end tests: real kubectl and a real control plane against the real binary.

#[path = "../harness/mod.rs"]
mod harness;

mod faults;
mod handover;
mod packaging;
mod placement;
mod races;
mod test_cluster;
