//! The stateful systems that drainguard knows with no policy.

mod operators;
mod pod_deletion;
