//! The answers that come from the cache: how fast they are, and that they cost no API call.

use super::{BOTH_SIZES, Rounds, large_to_small};
use crate::calls::{Call, tally};
use crate::report::{Ratio, Row, median, time};
use crate::site::Site;
use crate::wrk::{Load, Outcome};

struct Sample {
    not_found: Outcome,
    /// In the order of `DECISIONS`.
    decisions: [Outcome; 2],
    calls: Vec<Call>,
}

pub const DECISIONS: [Load; 2] = [Load::Approvals, Load::Denials];

pub fn measure(sites: &mut [Site], rounds: Rounds) -> Vec<Row> {
    let samples = rounds.interleave(sites, |site| {
        let not_found = Load::NotFound.run(site, rounds.duration);
        site.take_calls();
        let decisions = DECISIONS.map(|load| load.run(site, rounds.duration));
        Sample { not_found, decisions, calls: site.take_calls() }
    });

    let mut rows = Vec::new();
    for (site, samples) in sites.iter().zip(&samples) {
        let baseline = describe(samples.iter().map(|sample| &sample.not_found));
        rows.push(Row::new(Load::NotFound, site, baseline));
        for (index, load) in DECISIONS.into_iter().enumerate() {
            let outcomes = samples.iter().map(|sample| &sample.decisions[index]);
            let baselines = samples.iter().map(|sample| sample.not_found.rate());
            let share = Ratio::new(outcomes.clone().map(Outcome::rate).zip(baselines)).median;
            let result = format!("{}; {share:.2}× the rate of 404s", describe(outcomes));
            rows.push(Row::new(load, site, result));
        }
        rows.push(api_calls(site, samples));
    }
    for (index, load) in DECISIONS.into_iter().enumerate() {
        let ratio = large_to_small(&samples, |sample| sample.decisions[index].p99_seconds);
        let title = format!("{load}: p99");
        rows.extend(ratio.map(|ratio| Row::ratio_within(title, BOTH_SIZES, ratio, 2.0)));
    }
    rows
}

fn describe<'a>(outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> String {
    format!(
        "{:.0} a second, p99 {}, {} of CPU each",
        median(outcomes.clone().map(Outcome::rate)),
        time(median(outcomes.clone().map(|outcome| outcome.p99_seconds))),
        time(median(outcomes.map(Outcome::cpu_seconds_each))),
    )
}

fn api_calls(site: &Site, samples: &[Sample]) -> Row {
    let outcomes = samples.iter().flat_map(|sample| &sample.decisions);
    let requests: u32 = outcomes.map(|outcome| outcome.requests).sum();
    let calls = || samples.iter().flat_map(|sample| &sample.calls);
    let counted: Vec<&Call> = calls().filter(|call| call.is_for_a_decision()).collect();
    let audit = calls().filter(|call| call.is_audit()).count();
    let background = calls().count() - counted.len() - audit;
    let found = if counted.is_empty() { "0".to_owned() } else { tally(counted.iter().copied()) };
    let result = format!(
        "{found} in {requests} requests (aside: {audit} for audit, {background} on timers)"
    );
    Row::new("API calls for those denials and approvals", site, result)
        .target(0, counted.is_empty())
}
