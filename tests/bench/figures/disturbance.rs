//! What slow decisions, changing pods and a relist do to the p99 of ordinary approvals.

use std::time::{Duration, Instant};

use super::Rounds;
use crate::population::Part;
use crate::replay::Replay;
use crate::report::{Ratio, Row, median, time};
use crate::reviews::{self, EVICTION_PATH, NODE_PATH};
use crate::site::{Backend, Site};
use crate::wrk::Load;

const CHANGES_PER_SECOND: u32 = 500;
const SLOW_DECISIONS_PER_ROUND: usize = 20;
/// 1% of the registration's timeout.
const SLOWEST_SECONDS: f64 = 0.05;
const MOST_P99_GROWTH: f64 = 2.0;

pub fn churn(sites: &[Site], rounds: Rounds) -> Vec<Row> {
    let title = format!("p99 while {CHANGES_PER_SECOND} pods a second change, against quiet");
    on_replay(&title, sites, rounds, |site, replay| {
        let pods = site.population.pods(Part::Spare);
        p99_during(site, || replay.churn(&pods, CHANGES_PER_SECOND, rounds.duration))
    })
}

pub fn relist(sites: &[Site], rounds: Rounds) -> Vec<Row> {
    on_replay("p99 during a relist, against quiet", sites, rounds, |site, _| {
        p99_during(site, || site.relist())
    })
}

fn on_replay(
    title: &str,
    sites: &[Site],
    rounds: Rounds,
    disturbed_p99: impl Fn(&Site, &Replay) -> f64,
) -> Vec<Row> {
    let row = |site: &Site| {
        let Backend::Replay(replay) = &site.backend else {
            return None;
        };
        let round = |_| {
            let quiet = quiet_p99(site, rounds);
            (disturbed_p99(site, replay), quiet)
        };
        let ratio = Ratio::new((0..rounds.count).map(round));
        Some(Row::ratio_within(title, site, ratio, MOST_P99_GROWTH))
    };
    sites.iter().filter_map(row).collect()
}

fn quiet_p99(site: &Site, rounds: Rounds) -> f64 {
    Load::Approvals.run(site, rounds.duration).p99_seconds
}

fn p99_during(site: &Site, disturbance: impl FnOnce()) -> f64 {
    Load::Approvals.during(site, disturbance).p99_seconds
}

struct SlowDecision {
    title: &'static str,
    path: &'static str,
    review: String,
    is_allowed: bool,
}

impl SlowDecision {
    fn both(site: &Site) -> [SlowDecision; 2] {
        let placement = SlowDecision {
            title: "Placement that fails on every node",
            path: EVICTION_PATH,
            review: reviews::eviction(&site.population.pods(Part::Unplaceable)[0]),
            is_allowed: false,
        };
        let cordon = SlowDecision {
            title: "Cordon of a 110-pod node",
            path: NODE_PATH,
            review: reviews::cordon(&site.population.crowded_node),
            is_allowed: true,
        };
        [placement, cordon]
    }

    /// The unplaceable pod runs on the crowded node, so both replies must tell of it.
    fn seconds(&self, site: &Site) -> f64 {
        let (response, took) = site.webhook.review(self.path, &self.review);
        let tells = response.to_string().contains("replacement/NowhereToGo");
        assert!(tells && response["allowed"] == self.is_allowed, "{}: {response}", self.title);
        took.as_secs_f64()
    }

    fn repeat(&self, site: &Site, duration: Duration) {
        let start = Instant::now();
        while start.elapsed() < duration {
            self.seconds(site);
        }
    }
}

pub fn slowest_decisions(sites: &[Site], rounds: Rounds) -> Vec<Row> {
    sites.iter().flat_map(|site| slowest_decisions_at(site, rounds)).collect()
}

fn slowest_decisions_at(site: &Site, rounds: Rounds) -> Vec<Row> {
    let decisions = SlowDecision::both(site);
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..rounds.count {
        let quiet = quiet_p99(site, rounds);
        for (decision, samples) in decisions.iter().zip(&mut samples) {
            let alone = [(); SLOW_DECISIONS_PER_ROUND].map(|()| decision.seconds(site));
            let disturbed = p99_during(site, || decision.repeat(site, rounds.duration));
            samples.push((alone, (disturbed, quiet)));
        }
    }

    let mut rows = Vec::new();
    for (SlowDecision { title, .. }, samples) in decisions.iter().zip(samples) {
        let usual = median(samples.iter().flat_map(|(alone, _)| *alone));
        let worst =
            median(samples.iter().map(|(alone, _)| alone.iter().copied().fold(0.0, f64::max)));
        let result = format!("{} at worst, {} as a rule", time(worst), time(usual));
        let target = format!("under {}", time(SLOWEST_SECONDS));
        rows.push(Row::new(title, site, result).target(target, worst < SLOWEST_SECONDS));
        let ratio = Ratio::new(samples.iter().map(|(_, p99s)| *p99s));
        let title = format!("{title}: p99 of other requests meanwhile, against quiet");
        rows.push(Row::ratio_within(title, site, ratio, MOST_P99_GROWTH));
    }
    rows
}
