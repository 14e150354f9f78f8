//! Exact resource quantities. Floats would misjudge a pod that just fits.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Name;
use crate::text::quoted;

const NANO: i128 = 1_000_000_000;
/// Kubernetes caps a quantity here too.
const LARGEST: i128 = i64::MAX as i128 * NANO;

/// Parses a Kubernetes quantity into billionths, rounded up. Those below zero are refused.
pub fn parse(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if number.len() == usize::from(number.contains('.')) || fraction.contains('.') {
        return None;
    }
    let (twos, tens): (u32, i64) = match suffix {
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "" => (0, 0),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    // Digits past what an i128 holds only round up.
    let (mut digits, mut dropped, mut is_inexact) = (0_i128, 0_i64, false);
    for digit in whole.bytes().chain(fraction.bytes()).map(|digit| i128::from(digit - b'0')) {
        if digits < (i128::MAX / 16) >> twos {
            digits = digits * 10 + digit;
        } else {
            (dropped, is_inexact) = (dropped + 1, is_inexact || digit > 0);
        }
    }
    let value = (digits + i128::from(is_inexact)) << twos;
    let shift = tens.saturating_add(9 + dropped - fraction.len() as i64);
    let power = 10_i128.saturating_pow(shift.unsigned_abs().min(40) as u32);
    let nanos = if shift >= 0 { value.saturating_mul(power) } else { round_up(value, power) };
    (nanos == 0 || !text.starts_with('-')).then_some(nanos.min(LARGEST))
}

fn round_up(value: i128, unit: i128) -> i128 {
    value / unit + i128::from(value % unit > 0)
}

/// Amounts in billionths, sorted by resource name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "BTreeMap<Name, Amount>")]
pub struct Resources(Vec<(Name, i128)>);

/// Written by hand, a quantity may be a bare number.
#[derive(Deserialize)]
#[serde(untagged)]
enum Amount {
    Text(Name),
    Number(serde_json::Number),
}

impl TryFrom<BTreeMap<Name, Amount>> for Resources {
    type Error = String;

    fn try_from(amounts: BTreeMap<Name, Amount>) -> Result<Self, String> {
        let parsed = amounts.into_iter().map(|(name, amount)| {
            let text = match amount {
                Amount::Text(text) => text,
                Amount::Number(number) => number.to_string().into(),
            };
            let nanos =
                parse(&text).ok_or_else(|| format!("{} is not a quantity", quoted(&text)))?;
            Ok((name, nanos))
        });
        parsed.collect::<Result<_, _>>().map(Self)
    }
}

impl Resources {
    pub fn get(&self, name: &str) -> i128 {
        self.iter().find(|(found, _)| *found == name).map_or(0, |(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, i128)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(Option<i128>, i128) -> i128) {
        for (name, amount) in other.iter() {
            match self.0.binary_search_by(|(found, _)| found.cmp(name)) {
                Ok(at) => self.0[at].1 = operation(Some(self.0[at].1), amount),
                Err(at) => self.0.insert(at, (name.clone(), operation(None, amount))),
            }
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, |own, amount| own.unwrap_or(0).saturating_add(amount));
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, |own, amount| own.unwrap_or(0).saturating_sub(amount));
        self.0.retain(|(_, amount)| *amount != 0);
    }

    pub fn raise_to(&mut self, other: &Self) {
        self.combine(other, |own, amount| own.unwrap_or(0).max(amount));
    }

    /// Takes from `other` only the resources that this does not name. A stated zero stays.
    pub fn default_to(&mut self, other: &Self) {
        self.combine(other, |own, amount| own.unwrap_or(amount));
    }

    pub fn add_pod(&mut self) {
        self.add(&Self(vec![(Name::new_static("pods"), NANO)]));
    }

    /// Rounds up as the scheduler does: CPU to thousandths, the rest to whole units.
    pub fn rounded(self) -> Self {
        let rounded =
            self.0.into_iter().filter(|(_, amount)| *amount != 0).map(|(name, amount)| {
                let unit = if name == "cpu" { NANO / 1000 } else { NANO };
                (name, round_up(amount, unit).saturating_mul(unit))
            });
        let mut amounts: Vec<_> = rounded.collect();
        amounts.shrink_to_fit();
        Self(amounts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact() {
        let table = [
            ("1", Some(NANO)),
            ("100m", Some(NANO / 10)),
            ("0.1", Some(NANO / 10)),
            (".5", Some(NANO / 2)),
            ("+2.", Some(2 * NANO)),
            ("1.5Gi", Some(1_610_612_736 * NANO)),
            ("16777217Ki", Some(16_777_217 * 1024 * NANO)),
            ("129e6", Some(129_000_000 * NANO)),
            ("1E", Some(NANO * NANO * NANO)),
            ("1E-3", Some(NANO / 1000)),
            ("0.1n", Some(1)),
            ("1e-400", Some(1)),
            ("0e400", Some(0)),
            ("99Ei", Some(LARGEST)),
            ("1e40000", Some(LARGEST)),
            ("1e-9223372036854775808", Some(1)),
            ("1e9223372036854775807", Some(LARGEST)),
            ("1000000000000000000000000000000000000000000000Ei", Some(LARGEST)),
            ("1.000000000000000000000000000000000000000000001", Some(NANO + 1)),
            ("1000000000000000000000000000000000000000000000e-45", Some(NANO)),
            ("-0", Some(0)),
            (".", None),
            ("", None),
            ("Gi", None),
            ("-1", None),
            ("1.2.3", None),
            ("1 Gi", None),
            ("1K", None),
        ];
        for (text, nanos) in table {
            assert_eq!(parse(text), nanos, "{text}");
        }
    }
}
