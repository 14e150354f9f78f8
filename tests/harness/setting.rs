//! Numbers that scale or seed a test.

use std::env;
use std::fmt::Display;
use std::str::FromStr;

/// The value of an environment variable, or `default` without one.
#[track_caller]
pub fn setting<T: FromStr<Err: Display>>(name: &str, default: T) -> T {
    match env::var(name).map(|value| value.parse()) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => panic!("{name}: {error}"),
        Err(_) => default,
    }
}
