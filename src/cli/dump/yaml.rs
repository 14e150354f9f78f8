//! Turns YAML into JSON text. serde-saphyr reads it, with its anchors, merges and limits.
//!
//! The library guesses the type of an unquoted scalar and forgets its spelling, so a commit hash
//! such as `1234e567`, which kubectl does not quote, would become infinity. Numbers and booleans
//! are therefore copied from the source.

use std::fmt::{self, Write};

use anyhow::Context;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{Error, NonFiniteFloatPolicy, Options, Spanned, UserMessageFormatter};

const DEEPEST: usize = 128;
/// How many bytes of text aliases may add to a file, beside its own size.
const ALIAS_ALLOWANCE: usize = 16 << 20;
/// The fields whose values Kubernetes takes only as text.
const TEXT_FIELDS: [&str; 5] = ["labels", "annotations", "matchLabels", "nodeSelector", "values"];
/// Encloses a scalar's place in the source, until its spelling is filled in. JSON has no bare NUL.
const PLACEHOLDER: char = '\0';

/// The file's size bounds what it spells out, so only what aliases add needs a limit.
fn options(size: usize) -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            max_total_scalar_bytes: 2 * size + ALIAS_ALLOWANCE,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_anchors: usize::MAX,
            max_aliases: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: (size + ALIAS_ALLOWANCE) / 8,
        },
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        ignore_binary_tag_for_string: true,
        null_as_string: true,
        emit_comments: false,
        with_snippet: false,
    }
}

/// The documents, one a line.
pub fn to_json(yaml: &str) -> anyhow::Result<String> {
    let documents: Vec<Spanned<Json<false>>> =
        serde_saphyr::from_multiple_with_options(yaml, options(yaml.len()))
            .map_err(|error| anyhow::anyhow!(cause(&error)))?;
    let mut json = String::new();
    for document in documents {
        let mut draft = String::new();
        append(&mut draft, document, false);
        let mut parts = draft.split(PLACEHOLDER);
        while let Some(finished) = parts.next() {
            json += finished;
            if let Some(place) = parts.next() {
                json += &spelled(yaml, place).context("a value has no place in the file")?;
            }
        }
        json.push('\n');
    }
    Ok(json)
}

/// The library's text for a limit names only its own counter.
fn cause(error: &Error) -> String {
    match error {
        Error::AliasError { error, .. } => cause(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, location } => {
            format!("line {} is nested more than {DEEPEST} deep", location.line())
        }
        Error::Budget { location, .. } | Error::AliasReplayLimitExceeded { location, .. } => {
            format!("its aliases expand too far, with the anchor in line {}", location.line())
        }
        _ => error.render_with_formatter(&UserMessageFormatter),
    }
}

fn append<const T: bool>(json: &mut String, node: Spanned<Json<T>>, is_text: bool) {
    let span = node.defined.span();
    let (start, length) = (span.byte_offset().unwrap_or(0), span.byte_len().unwrap_or(0));
    match node.value.0 {
        Some(finished) => *json += &finished,
        None => _ = write!(json, "{PLACEHOLDER}{is_text} {start} {length}{PLACEHOLDER}"),
    }
}

/// The JSON for a placeholder. Kubernetes writes numbers only as plain decimals.
fn spelled(yaml: &str, place: &str) -> Option<String> {
    let mut words = place.split(' ');
    let is_text = words.next()? == "true";
    let (start, length) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
    let text = yaml.get(start..)?.get(..length)?;
    let is_number = text.len() <= 20
        && !text.contains(['e', 'E'])
        && text.parse::<serde_json::Number>().is_ok();
    let is_boolean = ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_literal = !is_text && (is_number || is_boolean);
    Some(if is_literal { text.to_ascii_lowercase() } else { Value::from(text).to_string() })
}

/// A node as JSON text, since a tree of a whole dump would take many times its size. `None` is a
/// number or a boolean. `IS_TEXT` says that the node is the value of one of the `TEXT_FIELDS`.
struct Json<const IS_TEXT: bool>(Option<String>);

impl<'de, const IS_TEXT: bool> Deserialize<'de> for Json<IS_TEXT> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(None))
    }
}

impl<'de, const IS_TEXT: bool> Visitor<'de> for Json<IS_TEXT> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self(None))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(Self(None))
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(Self(None))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(Self(None))
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self(Some("null".into())))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self(Some(Value::from(text).to_string())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut json = String::from("[");
        while let Some(item) = items.next_element()? {
            json += if json.len() > 1 { "," } else { "" };
            append::<IS_TEXT>(&mut json, item, IS_TEXT);
        }
        Ok(Self(Some(json + "]")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut json = String::from("{");
        while let Some(key) = entries.next_key::<String>()? {
            let holds_text = TEXT_FIELDS.contains(&key.as_str());
            _ = write!(json, "{}{}:", if json.len() > 1 { "," } else { "" }, Value::from(key));
            if holds_text {
                append::<true>(&mut json, entries.next_value()?, IS_TEXT);
            } else {
                append::<false>(&mut json, entries.next_value()?, IS_TEXT);
            }
        }
        Ok(Self(Some(json + "}")))
    }
}
