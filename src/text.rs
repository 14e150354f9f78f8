//! Keeps other people's text inert in a message, a terminal, a suggested command and a name.

use std::borrow::Cow;
use std::fmt::Display;

use jiff::SignedDuration;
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

/// At most `bytes` long, with a mark where it was cut.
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

/// The names in a comma-separated list. One that is longer than any real group's counts as empty.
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
    use super::*;

    #[test]
    fn quoting_keeps_any_script_and_spells_out_controls() {
        assert_eq!(quoted("Sto\u{308}rung \"x\"\n"), "\"Sto\u{308}rung \\\"x\\\"\\n\"");
    }
}
