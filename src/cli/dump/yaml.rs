//! Turns YAML into JSON, event by event.
//!
//! serde's YAML readers guess a plain scalar's type and lose its spelling, so a commit hash such as
//! `1234e567`, which kubectl does not quote, would become a number.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, bail, ensure};
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use crate::text::quoted;

const DEEPEST: usize = 128;
/// How much aliases may add to a file, beside its own size.
const ALIAS_ALLOWANCE: usize = 16 << 20;
/// The fields whose values Kubernetes takes only as text.
const TEXT_FIELDS: [&str; 5] = ["labels", "annotations", "matchLabels", "nodeSelector", "values"];

/// The documents, one a line.
pub fn to_json(yaml: &str) -> anyhow::Result<String> {
    let mut writer = Writer {
        parser: Parser::new_from_str(yaml),
        line: 1,
        json: Vec::new(),
        anchors: HashMap::new(),
        allowance: ALIAS_ALLOWANCE + yaml.len(),
    };
    loop {
        match writer.next()? {
            Event::StreamEnd => return Ok(String::from_utf8(writer.json)?),
            Event::DocumentStart(..) => {
                let root = writer.next()?;
                writer.node(root, 0, false)?;
                writer.json.push(b'\n');
            }
            _ => {}
        }
    }
}

struct Writer<'a> {
    parser: Parser<'a, StrInput<'a>>,
    line: usize,
    json: Vec<u8>,
    anchors: HashMap<usize, Vec<u8>>,
    /// The bytes that anchors and aliases may still copy.
    allowance: usize,
}

impl<'a> Writer<'a> {
    fn next(&mut self) -> anyhow::Result<Event<'a>> {
        loop {
            let (event, span) = self.parser.next().context("it ends too early")??;
            self.line = span.start.line();
            if !matches!(event, Event::Comment(..)) {
                return Ok(event);
            }
        }
    }

    fn spend(&mut self, bytes: usize) -> anyhow::Result<()> {
        self.allowance = self.allowance.checked_sub(bytes).with_context(|| {
            let (line, limit) = (self.line, ALIAS_ALLOWANCE >> 20);
            format!("by line {line} its aliases expand to more than its size plus {limit} MiB")
        })?;
        Ok(())
    }

    fn node(&mut self, event: Event<'a>, depth: usize, is_text: bool) -> anyhow::Result<()> {
        ensure!(depth < DEEPEST, "line {} is nested more than {DEEPEST} deep", self.line);
        let start = self.json.len();
        let anchor = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_string = tag.is_some_and(|tag| tag.suffix() == "str");
                let is_plain = style == ScalarStyle::Plain && !is_string;
                match is_plain.then(|| literal(&text)).flatten() {
                    Some(literal) if !is_text || literal == "null" => {
                        self.json.extend(literal.as_bytes());
                    }
                    _ => serde_json::to_writer(&mut self.json, &text)?,
                }
                anchor
            }
            Event::SequenceStart(_, anchor, _) => self.sequence(depth, is_text).map(|()| anchor)?,
            Event::MappingStart(_, anchor, _) => self.mapping(depth, is_text).map(|()| anchor)?,
            Event::Alias(anchor) => {
                let size = self.anchors.get(&anchor).map(Vec::len);
                let line = self.line;
                self.spend(size.with_context(|| format!("the alias in line {line} loops"))?)?;
                self.json.extend(&self.anchors[&anchor]);
                0
            }
            _ => bail!("line {} has no value", self.line),
        };
        if anchor != 0 {
            self.spend(self.json.len() - start)?;
            self.anchors.insert(anchor, self.json[start..].to_vec());
        }
        Ok(())
    }

    fn sequence(&mut self, depth: usize, is_text: bool) -> anyhow::Result<()> {
        self.json.push(b'[');
        loop {
            match self.next()? {
                Event::SequenceEnd => break,
                item => self.node(item, depth + 1, is_text)?,
            }
            self.json.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    /// `is_text` applies to the scalars directly in it.
    fn mapping(&mut self, depth: usize, is_text: bool) -> anyhow::Result<()> {
        let (mut keys, mut merged) = (HashSet::new(), Vec::new());
        self.json.push(b'{');
        loop {
            let (key, is_plain) = match self.next()? {
                Event::MappingEnd => break,
                Event::Scalar(key, style, ..) => (key, style == ScalarStyle::Plain),
                _ => bail!("the key in line {} is not text", self.line),
            };
            let (line, start, value) = (self.line, self.json.len(), self.next()?);
            if is_plain && key == "<<" {
                self.node(value, depth + 1, is_text)?;
                merged.push(self.json.split_off(start));
                continue;
            }
            let is_text = match value {
                Event::Scalar(..) => is_text,
                _ => TEXT_FIELDS.contains(&&*key),
            };
            self.key(&key)?;
            ensure!(!keys.contains(&key), "line {line} repeats the key {}", quoted(&key));
            keys.insert(key);
            self.node(value, depth + 1, is_text)?;
            self.json.push(b',');
        }
        merged.iter().try_for_each(|json| self.merge(json, &mut keys))?;
        self.close(b'}');
        Ok(())
    }

    /// Adds the entries of a `<<`, which has a mapping or a list of them. Earlier keys stand.
    fn merge(&mut self, json: &[u8], keys: &mut HashSet<Cow<str>>) -> anyhow::Result<()> {
        self.spend(json.len())?;
        let mappings: Vec<BTreeMap<String, &RawValue>> = serde_json::from_slice(json)
            .map(|mapping| vec![mapping])
            .or_else(|_| serde_json::from_slice(json))
            .ok()
            .with_context(|| format!("the << before line {} merges no mapping", self.line))?;
        for (key, value) in mappings.into_iter().flatten() {
            if keys.insert(key.clone().into()) {
                self.key(&key)?;
                self.json.extend(value.get().bytes().chain([b',']));
            }
        }
        Ok(())
    }

    fn key(&mut self, key: &str) -> serde_json::Result<()> {
        serde_json::to_writer(&mut self.json, key).map(|()| self.json.push(b':'))
    }

    fn close(&mut self, bracket: u8) {
        self.json.pop_if(|last| *last == b',');
        self.json.push(bracket);
    }
}

/// The JSON for a plain scalar that is not text. Kubernetes has no use for other forms of numbers.
fn literal(text: &str) -> Option<&str> {
    let is_number = || {
        text.len() <= 20
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'))
            && text.parse::<serde_json::Number>().is_ok()
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        "true" | "True" | "TRUE" => Some("true"),
        "false" | "False" | "FALSE" => Some("false"),
        _ => is_number().then_some(text),
    }
}
