//! What is shipped around the binary: manifests, chart, certificates, monitoring and releases.

mod access;
mod alerts;
mod certs;
mod chart;
mod dashboard;
mod image;
mod lifecycle;
pub mod outside;
mod platforms;
mod release;
mod render;
mod rolls;
