//! Printing. Colour is for terminals only.

use std::io::Write;

use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::api::command;
use crate::text::{plain, plain_json};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// For a command whose text is a summary.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Detail {
    Text,
    /// Text, with nothing left out
    Wide,
    Json,
}

impl Detail {
    pub fn format(self) -> Format {
        if self == Self::Json { Format::Json } else { Format::Text }
    }
}

/// A reader that stops early, such as `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::anyhow!("cannot write the output: {error}"))
        }
        _ => Ok(()),
    }
}

/// It draws only on a terminal, and is wiped when dropped.
pub fn spinner(template: &str) -> anyhow::Result<ProgressBar> {
    let style = ProgressStyle::with_template(&format!("{{spinner}} {template}"))?;
    let progress = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(std::time::Duration::from_millis(200));
    Ok(progress)
}

pub fn json(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(plain_json(&serde_json::to_string_pretty(value)?) + "\n")
}

pub fn json_line(value: &impl Serialize) -> anyhow::Result<String> {
    Ok(plain_json(&serde_json::to_string(value)?) + "\n")
}

/// Gives the answer, trimmed.
pub fn ask(question: &str) -> anyhow::Result<String> {
    print(&format!("{question} "))?;
    std::io::stdout().flush()?;
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default().trim().into())
}

/// Indents the text, and breaks it between words. A command at its end gets a line of its own, and
/// none is ever broken, so that each can be copied whole.
pub fn paragraph(indent: usize, text: &str) -> String {
    const WIDTH: usize = 100;
    let text = plain(text);
    let (prose, command) = command::split_off(&text);
    let (mut lines, mut line, mut is_in_command) = (Vec::new(), " ".repeat(indent), false);
    let words = prose.split(|it| {
        is_in_command ^= it == '`';
        it == ' ' && !is_in_command
    });
    for word in words.filter(|word| !word.is_empty()) {
        if line.trim().is_empty() {
            line += word;
        } else if console::measure_text_width(&line) + 1 + console::measure_text_width(word)
            <= WIDTH
        {
            line = line + " " + word;
        } else {
            lines.push(std::mem::replace(&mut line, " ".repeat(indent + 2) + word));
        }
    }
    lines.push(line);
    lines.extend(command.map(|command| " ".repeat(indent + 4) + command));
    lines.join("\n") + "\n"
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Columns as kubectl prints them.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(
        rows.into_iter()
            .map(|row| row.iter().map(|cell| plain(cell).into_owned()).collect::<Vec<_>>()),
    );
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    if header.last() == Some(&"MESSAGE") {
        table.set_content_arrangement(ContentArrangement::Dynamic);
    }
    table.trim_fmt() + "\n"
}

/// So many names, and how many more there are.
pub fn first_of<'a>(names: impl ExactSizeIterator<Item = &'a str>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let shown = Vec::from_iter(names.take(most).map(plain)).join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}
