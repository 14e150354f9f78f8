//! What is shipped around the binary: manifests, chart, certificates, alerts, image and crate.

mod alerts;
mod certs;
mod chart;
mod lifecycle;
mod outside;
mod render;
