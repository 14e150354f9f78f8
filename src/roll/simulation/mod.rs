//! A simulation.
