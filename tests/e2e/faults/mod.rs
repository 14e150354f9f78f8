//! drainguard while things go wrong around it: outages, rotations, floods and strangers.

pub mod api_server;
mod certificates;
mod client_ca;
mod crowded_node;
mod limits;
pub mod link;
pub mod load;
pub mod minimal;
mod operator_objects;
mod outage;
mod shutdown;
pub mod wire;
