//! `audit --timeline`: each node's records as events in the order of time.

use std::collections::HashMap;

use console::style;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Entry, Format, spreadsheet};
use crate::api::{Effect, Outcome, Outlook, Reason};
use crate::cli::output;
use crate::text::{duration, plain};

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Happening {
    /// drainguard, a budget or the pod's own termination began to hold the drain.
    Held,
    /// That ended.
    Released,
    /// A workload went down, or work was lost.
    Down,
    Skipped,
    /// It passed, with a warning.
    Warned,
}

#[derive(Serialize)]
struct Event {
    time: Timestamp,
    event: Happening,
    object: String,
    reason: Reason,
    caller: String,
    message: String,
}

#[derive(Serialize)]
struct Story {
    node: String,
    events: Vec<Event>,
}

fn events(Entry { record, blocked_seconds }: &Entry) -> Vec<Event> {
    let object = record.object.key().to_string();
    let event = |time, event, message: &str| Event {
        time,
        event,
        object: object.clone(),
        reason: record.reason,
        caller: record.caller.clone(),
        message: message.into(),
    };
    let mut events = Vec::new();
    if record.has_blocked() {
        events.push(event(record.first_time, Happening::Held, &record.message));
        let how = match record.outcome {
            Outcome::Blocked => return events,
            Outcome::Allowed if record.decision == Effect::Overridden => "someone overrode it",
            Outcome::Allowed => "it was allowed",
            Outcome::Skipped => "it was skipped",
            Outcome::Gone if record.went_unjudged() => "it went unjudged",
            Outcome::Gone => "it went",
            Outcome::Uncordoned => "the drain was called off",
            Outcome::Abandoned => "nobody asked again",
            Outcome::Cleared => "its cause ended",
            Outcome::HandedOver => "its work was handed over",
            Outcome::HandoverFailed => "its hand-over failed",
        };
        let held = duration(SignedDuration::from_secs(*blocked_seconds));
        let message = format!("{}: {object} was held for {held}, until {how}", record.reason);
        events.push(event(record.lasted_until(record.last_time), Happening::Released, &message));
    }
    let only_skipped_a_wait = record.harm.is_none() && record.outlook == Outlook::Wait;
    let happening = match record.decision {
        _ if record.went_unjudged() => Some(Happening::Down),
        Effect::Denied => None,
        Effect::Skipped => Some(Happening::Skipped),
        _ if record.outcome == Outcome::Allowed
            && record.reason.means_downtime()
            && !only_skipped_a_wait =>
        {
            Some(Happening::Down)
        }
        _ => Some(Happening::Warned).filter(|_| events.is_empty()),
    };
    events.extend(
        happening.map(|it| event(record.lasted_until(record.last_time), it, &record.message)),
    );
    events
}

/// The nodes in the order in which their stories begin, as `entries` are sorted by time.
fn stories(entries: &[Entry]) -> Vec<Story> {
    let (mut stories, mut places) = (Vec::<Story>::new(), HashMap::new());
    for entry in entries {
        let at = *places.entry(&entry.record.node).or_insert_with(|| {
            stories.push(Story { node: entry.record.node.clone(), events: Vec::new() });
            stories.len() - 1
        });
        stories[at].events.extend(events(entry));
    }
    stories.iter_mut().for_each(|story| story.events.sort_by_key(|event| event.time));
    stories
}

fn text(story: &Story) -> String {
    let count = |what| story.events.iter().filter(|event| event.event == what).count();
    let (held, released) = (count(Happening::Held), count(Happening::Released));
    let open = if held > released { format!(" ({} still)", held - released) } else { "".into() };
    let node = style(plain(&story.node)).bold();
    let mut text = format!("{node}: {held} held{open}, {} down\n", count(Happening::Down));
    for Event { time, event, message, .. } in &story.events {
        text += &format!("  {time:.0}  {event:<8}  {}\n", plain(message));
    }
    text
}

pub fn render(entries: &[Entry], format: Format) -> anyhow::Result<String> {
    let stories = stories(entries);
    match format {
        Format::Json => output::json(&serde_json::json!({"timeline": stories})),
        Format::Csv => {
            let row =
                |story: &Story, Event { time, event, object, reason, caller, message }: &Event| {
                    let cells: [&dyn ToString; 7] = [
                        &story.node,
                        &format!("{time:.0}"),
                        event,
                        object,
                        reason,
                        caller,
                        message,
                    ];
                    cells.map(ToString::to_string).into()
                };
            let rows = stories.iter().flat_map(|it| it.events.iter().map(|event| row(it, event)));
            let header = ["NODE", "TIME", "EVENT", "OBJECT", "REASON", "CALLER", "MESSAGE"];
            spreadsheet(&header, rows.collect())
        }
        Format::Text | Format::Wide if stories.is_empty() => Ok("No records.\n".into()),
        Format::Text | Format::Wide => Ok(stories.iter().map(text).collect::<Vec<_>>().join("\n")),
    }
}
