//! What is shipped around the binary: manifests, chart, certificates, alerts, image and crate.

mod access;
mod alerts;
mod certs;
mod chart;
mod dashboard;
mod lifecycle;
mod outside;
mod platforms;
mod render;
