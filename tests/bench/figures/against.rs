//! The rates and the peak memory of two builds, each on a cluster of its own.

use super::Rounds;
use super::throughput::DECISIONS;
use crate::report::{Ratio, Row};
use crate::site::Site;
use crate::wrk::Outcome;

/// By how much the first build may be worse.
const TOLERANCE: f64 = 0.2;

/// `sites` has the build under measurement first.
pub fn compare(sites: &mut [Site; 2], rounds: Rounds) -> Vec<Row> {
    sites.iter().for_each(Site::relist);
    let mut rows = vec![memory("Peak memory through first sync and a relist", sites)];
    for load in DECISIONS {
        let samples = rounds.interleave(sites, |site| load.run(site, rounds.duration));
        let rates = |index: usize| samples[index].iter().map(Outcome::rate);
        let (ratio, least) = (Ratio::new(rates(0).zip(rates(1))), 1.0 - TOLERANCE);
        let row = Row::new(load, &sites[0], describe(ratio, "a second"));
        rows.push(row.target(format!("at least {least}×"), ratio.median >= least));
    }
    rows.push(memory("Peak memory by the end of the run", sites));
    rows
}

fn memory(title: &str, [own, other]: &[Site; 2]) -> Row {
    let ratio = Ratio::new([(own.webhook.peak_mebibytes(), other.webhook.peak_mebibytes())]);
    let most = 1.0 + TOLERANCE;
    Row::new(title, own, describe(ratio, "MiB"))
        .target(format!("at most {most}×"), ratio.median <= most)
}

fn describe(Ratio { median, of, to }: Ratio, unit: &str) -> String {
    format!("{median:.2}× ({of:.0} against {to:.0} {unit})")
}
