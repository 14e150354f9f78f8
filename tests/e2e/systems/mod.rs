//! The stateful systems that drainguard knows with no policy.

mod real_programs;
