//! The released image as pods on real kubelets, while drainguard itself fails: see docs/evidence.md.

mod drain;
mod hold;
mod machines;
mod outage;
mod release;
mod roll;
mod schedule;
mod site;
mod traffic;
mod two_nodes;
