//! A client that writes all the time, and the check of what the database kept.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use super::RunningPostgres;
use crate::harness::{Process, eventually};

pub struct Writer<'a> {
    postgres: &'a RunningPostgres,
    process: Process,
}

/// What the client saw, and what became of its rows.
#[derive(Debug)]
pub struct Writes {
    pub acknowledged: usize,
    /// Acknowledged, but not on the primary afterwards.
    pub lost: usize,
    /// The longest time between two acknowledgements.
    pub longest_stall: Duration,
}

impl RunningPostgres {
    /// Starts a client, and waits for its first rows. Run one at a time.
    pub fn writer(&self) -> Writer<'_> {
        self.query("DROP TABLE IF EXISTS written; CREATE TABLE written (number bigint)");
        let mut command = self.host.python();
        command.args(["-c", include_str!("writer.py"), &self.address]);
        let mut writer = Writer { postgres: self, process: self.host.sandbox.spawn(&mut command) };
        writer.wait_for_rows();
        writer
    }
}

impl Writer<'_> {
    pub fn acknowledged(&self) -> usize {
        self.acknowledgements().len()
    }

    /// Waits until more rows are acknowledged, so until a primary serves.
    #[track_caller]
    pub fn wait_for_rows(&mut self) {
        let wanted = self.acknowledged() + 10;
        eventually("the client's writes to succeed", || {
            self.process.assert_running();
            let count = self.acknowledged();
            (count >= wanted).then_some(()).ok_or_else(|| format!("it stopped at {count} rows"))
        });
    }

    /// Stops once a primary serves, and looks there for every acknowledged row.
    #[track_caller]
    pub fn finish(mut self) -> Writes {
        self.wait_for_rows();
        self.process.kill();
        let rows = self.acknowledgements();
        let kept = self.postgres.query("SELECT number FROM written");
        let kept: BTreeSet<u64> = kept.lines().flat_map(str::parse).collect();
        let stalls = rows.windows(2).map(|pair| pair[1].1 - pair[0].1);
        Writes {
            acknowledged: rows.len(),
            lost: rows.iter().filter(|row| !kept.contains(&row.0)).count(),
            longest_stall: Duration::from_secs_f64(stalls.fold(0.0, f64::max)),
        }
    }

    fn acknowledgements(&self) -> Vec<(u64, f64)> {
        let output = self.process.output();
        let lines = output.split_inclusive('\n');
        let rows = lines.filter_map(|line| {
            let (number, time) = line.strip_suffix('\n')?.split_once(' ')?;
            Some((number.parse().ok()?, time.parse().ok()?))
        });
        rows.collect()
    }
}

impl Writes {
    /// Prints the figures under this title, and fails if a row was lost.
    #[track_caller]
    pub fn expect_no_loss(&self, title: &str) {
        println!("{title}: {self}");
        assert_eq!(self.lost, 0, "{title}: {self}");
    }
}

impl fmt::Display for Writes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} rows acknowledged, {} lost, longest stall {:.1?}",
            self.acknowledged, self.lost, self.longest_stall
        )
    }
}
