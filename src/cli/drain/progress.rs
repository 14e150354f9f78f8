//! Shows a run's events: live on a terminal, and elsewhere as plain or JSON lines.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::json;

use crate::api::Roll;
use crate::cli::output::{self, Format};
use crate::model::Name;
use crate::roll::{Event, Outcome, Report};
use crate::text::{clipped, duration, plain};

pub struct Progress {
    format: Format,
    total: usize,
    done: Mutex<usize>,
    /// Only on a terminal.
    screen: Option<MultiProgress>,
    /// The empty name is the whole run's line.
    lines: Mutex<BTreeMap<Name, ProgressBar>>,
}

fn time(seconds: f64) -> String {
    duration(SignedDuration::from_secs(seconds.round() as i64))
}

impl Progress {
    pub fn new(format: Format, total: usize) -> Self {
        let is_live = format == Format::Text && std::io::stdout().is_terminal();
        let screen = is_live.then(|| MultiProgress::with_draw_target(ProgressDrawTarget::stdout()));
        Self { format, total, done: Mutex::new(0), screen, lines: Mutex::default() }
    }

    /// A roll must not stop half way because its output cannot be written.
    fn print(&self, text: &str) {
        let print = || _ = output::print(text);
        self.screen.as_ref().map_or_else(print, |screen| screen.suspend(print));
    }

    fn show(&self, node: &Name, status: Option<&str>) {
        let (Some(screen), mut lines) = (&self.screen, self.lines.lock()) else { return };
        let Some(status) = status else {
            return lines.remove(node).into_iter().for_each(|line| line.finish_and_clear());
        };
        let line = lines.entry(node.clone()).or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {wide_msg}");
            let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
            let line = screen.add(ProgressBar::no_length().with_style(style));
            line.enable_steady_tick(Duration::from_millis(200));
            line
        });
        line.set_message(plain(status).into_owned());
    }

    pub fn tell(&self, event: Event) {
        if self.format == Format::Json {
            let mut line = json!(event);
            line["time"] = json!(Timestamp::now());
            return self.print(&output::json_line(&line).unwrap_or_default());
        }
        let is_lasting =
            matches!(event, Event::Done { .. } | Event::Failed { .. } | Event::Handover { .. });
        let is_done = matches!(event, Event::Done { .. });
        let (node, text) = match event {
            Event::Report(report) => {
                let lines = std::mem::take(&mut *self.lines.lock());
                lines.values().for_each(ProgressBar::finish_and_clear);
                return self.print(&summary(&report));
            }
            Event::Started { node } => (node, "draining".into()),
            Event::Evicted { node, pod } => (node, format!("evicted {pod}")),
            Event::Handover { node, message } => (node, message),
            Event::Waiting { node, message, limit_seconds } => {
                let limit = limit_seconds.map(|it| format!("at most {} ", time(it as f64)));
                (
                    node.unwrap_or_default(),
                    format!("waiting {}for {message}", limit.unwrap_or_default()),
                )
            }
            Event::Drained { node } => (node, "drained".into()),
            Event::Done { node } => {
                let mut done = self.done.lock();
                *done += 1;
                (node, format!("done ({done} of {})", self.total))
            }
            Event::Failed { cause } => (Name::default(), format!("failed: {cause}")),
        };
        let line = if node.is_empty() { text } else { format!("{node}: {text}") };
        self.show(&Name::default(), None);
        self.show(&node, (!is_done).then_some(&line));
        if is_lasting || self.screen.is_none() {
            self.print(&format!("{} {}\n", Timestamp::now().strftime("%H:%M:%S"), plain(&line)));
        }
    }
}

fn summary(report: &Report) -> String {
    if report.succeeded && report.nodes.is_empty() && report.seconds == 0.0 {
        return "No node is due.\n".into();
    }
    let rows = report.nodes.iter().map(|node| {
        let longest = node.waits.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let longest =
            longest.map(|it| format!("{} for {}", time(it.seconds), clipped(&it.message, 80)));
        vec![
            node.name.to_string(),
            node.outcome.to_string(),
            node.evicted.to_string(),
            time(node.drain_seconds),
            time(node.finish_seconds),
            longest.unwrap_or_default(),
        ]
    });
    let header = ["NODE", "OUTCOME", "EVICTED", "DRAIN", "FINISH", "LONGEST WAIT"];
    let mut text = format!("\n{}\n", output::table(&header, rows));
    for outage in &report.downtime {
        let (workload, lasted) =
            (plain(&outage.workload.to_string()).into_owned(), time(outage.seconds));
        let verb = if outage.ended { "was down" } else { "has been down" };
        let often = match outage.times {
            ..=1 => format!("for {lasted}"),
            times => format!("{times} times, for {lasted} in all"),
        };
        text += &format!("{workload} {verb} {often}.\n");
    }
    if report.downtime.is_empty() {
        text += "No workload was down.\n";
    }
    let done = report.nodes.iter().filter(|node| node.outcome == Outcome::Done).count();
    text += &format!("{done} of {} nodes done in {}.\n", report.nodes.len(), time(report.seconds));
    report.failures.iter().for_each(|cause| text += &format!("Stopped: {}\n", plain(cause)));
    if let Some(command) = &report.resume {
        let state =
            if report.paused { "Paused, as its window has closed" } else { "Its cordons stay" };
        text += &format!("{state}. To go on, run: {}\n", plain(command));
    }
    if let Some(command) = &report.give_up {
        text += &format!("To give the roll up instead, run: {command}\n");
    }
    text
}

/// `stepped` are the nodes whose step had begun, and that were not known to be back.
pub fn aborted(roll: &Roll, stepped: &[Name], format: Format) -> String {
    let marked = roll.nodes.iter().filter(|node| !node.marks.is_empty());
    let nodes = Vec::from_iter(marked.map(|node| node.name.as_str()));
    if format == Format::Json {
        let event = json!({"event": "aborted", "time": Timestamp::now(), "nodes": nodes, "stepped": stepped});
        return output::json_line(&event).unwrap_or_default();
    }
    let mut text = String::from("The roll is given up, and all that it had set is taken back.\n");
    if !stepped.is_empty() {
        let stepped = plain(&stepped.join(", ")).into_owned();
        text += &format!("The step had begun on {stepped}. Cordon any that is not fit for pods.\n");
    }
    text
}
