//! `data`: the last copy of data goes only if a person says so.

pub mod catching_up;
pub mod last_copy;
#[cfg(test)]
mod tests;
