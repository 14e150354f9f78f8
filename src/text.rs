//! Keeps other people's text inert in a message, a terminal, a suggested command and a name.
//! Also reads and writes durations.

use std::borrow::Cow;
use std::fmt::Display;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use smol_str::SmolStr as Name;

/// Whether a terminal would act on the character rather than show it.
fn is_active(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line, with control characters spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    if text.bytes().fold(true, |printable, byte| printable & (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    let spell = |c: char| if is_active(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect::<String>().into()
}

/// The same JSON, with the characters escaped that serde leaves as they are.
pub fn plain_json(json: &str) -> String {
    let spell = |c: char| match is_active(c) && c != '\n' {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    if json.is_ascii() && !json.contains('\x7f') {
        json.into()
    } else {
        json.chars().map(spell).collect()
    }
}

/// At most `bytes` long, ending in `...` if it was cut.
pub fn clipped(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes.saturating_sub(3))]).into()
}

/// Free text, shortened and in quotes.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", plain(&clipped(text, 120).replace('"', "\\\"")))
}

/// One word of a shell command.
pub fn word(text: &str) -> String {
    let text = plain(text);
    // Quoting fails only on a NUL, which `plain` has spelled out.
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// The first few items, and how many more there are.
pub fn abridged<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}

/// The two largest units, such as `3h12m`.
pub fn duration(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// Reads a duration of zero or more, as Go writes it (`1.5h30m`, `0`), as people do (`7d`,
/// `2 hours`), or in ISO 8601. A day is 24 hours. Months and years have no fixed length.
pub fn parse_duration(text: &str) -> Option<Duration> {
    match text.parse::<kube::core::Duration>() {
        // kube reads an empty text, or a sign alone, as zero.
        Ok(go) => (!go.is_negative() && text.contains(char::is_numeric)).then(|| go.into()),
        Err(_) => {
            let span: Span = text.parse().ok()?;
            span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        }
    }
}

/// The names in a comma-separated list. A list too long for any real group is read as empty.
pub fn list(text: &str) -> Box<[Name]> {
    const MOST: usize = 128;
    const LONGEST: usize = 16 << 10;
    let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
    if text.len() > LONGEST || items.clone().count() > MOST {
        return Box::default();
    }
    items.map(Name::from).collect()
}

/// A name for a stored object that is the same in every replica and release.
pub fn digest(parts: &[&str]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, parts.join("\0").as_bytes());
    hash.as_ref().iter().take(10).map(|byte| format!("{byte:02x}")).collect()
}

/// Whether a pod, node or namespace could have this name.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}

#[cfg(test)]
mod tests {
    use kube::CustomResourceExt;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn json_means_the_same_with_its_control_characters_escaped() {
        let text = "é\u{9b}31m\u{202e}\x7f\n";
        let json = plain_json(&serde_json::to_string_pretty(&[text]).unwrap());
        assert!(json.contains(r"é\u009b31m\u202e\u007f\n"), "{json}");
        assert_eq!(serde_json::from_str::<[String; 1]>(&json).unwrap(), [text]);
    }

    #[test]
    #[rustfmt::skip]
    fn a_duration_is_read_in_every_spelling() {
        let read = [
            ("0", 0.0), ("0s", 0.0), ("90s", 90.0), ("+5m", 300.0), ("1h30m", 5400.0),
            ("1.5h", 5400.0), ("1.5h30m", 7200.0), ("30m1h", 5400.0), ("1m1m", 120.0), (".5s", 0.5),
            ("250ms", 0.25), ("500000us", 0.5), ("500000\u{b5}s", 0.5), ("500000\u{3bc}s", 0.5),
            ("7d", 604_800.0), ("1w", 604_800.0), ("1d12h", 129_600.0), ("1h 30m", 5400.0),
            ("2 hours, 1 min", 7260.0), ("1,5h", 5400.0), ("01:30:00", 5400.0), ("PT1H30M", 5400.0),
        ];
        for (text, seconds) in read {
            assert_eq!(parse_duration(text), Some(Duration::from_secs_f64(seconds)), "{text}");
        }
        let refused =
            ["", "+", "5", "h", "-1h", "-1d", "1h ago", "1mo", "1y", "soon", "99999999999999999999h"];
        for text in refused {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    /// What the CRD's pattern admits, with numbers that are too short to overflow.
    fn admitted_patience() -> impl Strategy<Value = String> {
        let crd = serde_json::json!(crate::api::DrainPolicy::crd());
        let spec = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let pattern = spec["properties"]["patience"]["pattern"].as_str().unwrap();
        proptest::string::string_regex(&pattern.trim_matches(['^', '$']).replace('+', "{1,6}"))
            .unwrap()
    }

    proptest! {
        #[test]
        fn every_patience_that_the_crd_admits_is_read(text in admitted_patience()) {
            prop_assert!(parse_duration(&text).is_some());
        }
    }

    #[test]
    fn quoting_keeps_any_script_and_spells_out_controls() {
        assert_eq!(quoted("Sto\u{308}rung \"x\"\n"), "\"Sto\u{308}rung \\\"x\\\"\\n\"");
    }
}
