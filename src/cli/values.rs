//! Values on the command line.

use jiff::{SignedDuration, Timestamp};

use crate::api::Mode;

/// A name becomes part of a URL, so anything else is refused first.
pub fn name(text: &str) -> Result<String, &'static str> {
    crate::text::is_name(text)
        .then(|| text.to_owned())
        .ok_or("a Kubernetes name has only letters, digits, '-' and '.'")
}

pub fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    crate::text::parse_duration(text)
        .and_then(|duration| duration.try_into().ok())
        .filter(SignedDuration::is_positive)
        .ok_or("expected a duration above zero, such as 90s, 30m, 12h or 7d")
}

pub fn mode(text: &str) -> Result<Mode, &'static str> {
    let mut modes = [Mode::Enforce, Mode::Warn, Mode::Disabled].into_iter();
    modes
        .find(|mode| mode.to_string().eq_ignore_ascii_case(text))
        .ok_or("expected Enforce, Warn or Disabled")
}

pub fn time(text: &str) -> Result<Timestamp, &'static str> {
    text.parse().map_err(|_| "expected a time with its zone, such as 2030-01-31T22:00:00Z")
}

/// A time, or how long ago it was.
pub fn past(text: &str) -> Result<Timestamp, &'static str> {
    let ago = duration(text).ok().and_then(|ago| Timestamp::now().checked_sub(ago).ok());
    ago.or(time(text).ok())
        .ok_or("expected a duration such as 12h, or a time such as 2030-01-31T22:00:00Z")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_must_be_above_zero() {
        assert_eq!(duration("7d"), Ok(SignedDuration::from_hours(7 * 24)));
        assert!(duration("0s").is_err());
    }

    #[test]
    fn a_time_without_a_zone_is_refused() {
        assert!(past("2030-01-31T22:00:00").is_err());
        assert_eq!(past("2030-01-31T23:00:00+01:00").unwrap().to_string(), "2030-01-31T22:00:00Z");
    }
}
