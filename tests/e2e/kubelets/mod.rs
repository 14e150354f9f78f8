//! The released image as pods on real kubelets, while drainguard itself fails: see docs/real-kubelets.md.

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
