//! The Markdown table of results.

use std::fmt::{self, Display};
use std::{fs, thread};

use crate::figures::Figure;
use crate::webhook::kibibytes;

pub struct Row {
    title: String,
    cluster: String,
    result: String,
    /// The target, and whether it was met.
    target: Option<(String, bool)>,
}

impl Row {
    pub fn new(title: impl Display, cluster: impl Display, result: String) -> Row {
        Row { title: title.to_string(), cluster: cluster.to_string(), result, target: None }
    }

    pub fn target(self, target: impl Display, is_met: bool) -> Row {
        Row { target: Some((target.to_string(), is_met)), ..self }
    }

    /// A row for a ratio that may not pass `limit`.
    pub fn ratio_within(
        title: impl Display,
        cluster: impl Display,
        ratio: Ratio,
        limit: f64,
    ) -> Row {
        let result =
            format!("{:.2}× ({} against {})", ratio.median, time(ratio.of), time(ratio.to));
        Row::new(title, cluster, result).target(format!("at most {limit}×"), ratio.median <= limit)
    }
}

impl Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (target, verdict) = match &self.target {
            Some((target, true)) => (target.as_str(), "met"),
            Some((target, false)) => (target.as_str(), "**missed**"),
            None => ("none", ""),
        };
        let cells = [&self.title, &self.cluster, target, &self.result, verdict];
        write!(formatter, "| {} |", cells.join(" | "))
    }
}

/// Two series that were measured in the same rounds.
#[derive(Clone, Copy)]
pub struct Ratio {
    /// The median of the rounds' own ratios, so drift between rounds cancels out.
    pub median: f64,
    pub of: f64,
    pub to: f64,
}

impl Ratio {
    pub fn new(rounds: impl IntoIterator<Item = (f64, f64)>) -> Ratio {
        let rounds: Vec<(f64, f64)> = rounds.into_iter().collect();
        Ratio {
            median: median(rounds.iter().map(|(of, to)| of / to)),
            of: median(rounds.iter().map(|(of, _)| *of)),
            to: median(rounds.iter().map(|(_, to)| *to)),
        }
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn time(seconds: f64) -> String {
    match seconds {
        ..0.001 => format!("{:.0} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

#[derive(Default)]
pub struct Report(Vec<(Figure, Row)>);

impl Report {
    /// Also shows the rows at once, as a run takes minutes.
    pub fn add(&mut self, figure: Figure, rows: Vec<Row>) {
        for row in rows {
            eprintln!("{row}");
            self.0.push((figure, row));
        }
    }
}

impl Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first_seen = |row: &Row| self.0.iter().position(|(_, it)| it.title == row.title);
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_by_key(|(figure, row)| (*figure, first_seen(row)));
        writeln!(formatter, "| Figure | Cluster | Target | Result | Verdict |")?;
        writeln!(formatter, "|---|---|---|---|---|")?;
        rows.iter().try_for_each(|(_, row)| writeln!(formatter, "{row}"))
    }
}

pub fn hardware() -> String {
    let read = |path| fs::read_to_string(path).expect("Linux's /proc");
    let cpus = read("/proc/cpuinfo");
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(": "));
    format!(
        "{} cores of {}, {:.0} GiB of memory, Linux {}",
        thread::available_parallelism().map_or(1, usize::from),
        model.map_or(std::env::consts::ARCH, |(_, model)| model),
        kibibytes(&read("/proc/meminfo"), "MemTotal:") / f64::from(1 << 20),
        read("/proc/sys/kernel/osrelease").trim(),
    )
}
