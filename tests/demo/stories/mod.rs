//! Narrated drains that check their own outcome. The demo shows them and the tests run them.

pub mod controllers;
pub mod drain;
pub mod handover;
pub mod mons;
pub mod postgres;
pub mod roll;
pub mod routers;
mod terminal;
pub mod tour;
pub mod volumes;
