//! Foretells drains: `check`'s forecast, the warnings of a cordon, and the order of a roll.

#[cfg(test)]
mod agreement;
mod consequence;
mod cordon;
mod deletion;
mod drain;
pub mod kubectl;
mod outcome;
pub mod roll;
#[cfg(test)]
mod strain_tests;
#[cfg(test)]
mod tests;

pub use consequence::Consequence;
pub use cordon::cordon_warnings;
pub use deletion::Deletions;
pub use drain::Plan;
pub use outcome::{Fate, Forecast, PodPlan};
