//! Approvals that involve the API server, one at a time.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::json;

use super::{BOTH_SIZES, Rounds};
use crate::calls::{Call, tally};
use crate::harness::{eviction, wait_until};
use crate::population::Part;
use crate::real::{BYPASS_LABEL, Real};
use crate::report::{Ratio, Row, median, time};
use crate::reviews::{self, EVICTION_PATH};
use crate::site::{Backend, Site};

const GROUPS_PER_ROUND: usize = 20;
const EVICTION_PAIRS_PER_ROUND: usize = 50;

struct Approval {
    seconds: f64,
    calls: Vec<Call>,
}

/// The first round creates each group's Lease, and later rounds update it.
pub fn guarded(sites: &mut [Site], rounds: Rounds) -> Vec<Row> {
    let samples = rounds.interleave(sites, |site| {
        let standbys = site.population.pods(Part::Standby);
        let standbys = standbys.iter().take(GROUPS_PER_ROUND);
        standbys.map(|pod| approve(site, pod)).collect::<Vec<_>>()
    });

    let title = "Approval of a guarded pod";
    let (mut rows, mut all_counts) = (Vec::new(), BTreeSet::new());
    for (site, samples) in sites.iter().zip(&samples) {
        let approvals = || samples.iter().flatten();
        let counts: BTreeSet<usize> = approvals().map(|it| it.calls.len()).collect();
        let result = format!(
            "{} calls ({}), {}",
            either(&counts),
            tally(&samples[0][0].calls),
            time(median(approvals().map(|approval| approval.seconds))),
        );
        rows.push(
            Row::new(title, site, result).target("a fixed number of calls", counts.len() == 1),
        );
        all_counts.extend(counts);
    }
    if sites.len() > 1 {
        let row = Row::new(title, BOTH_SIZES, format!("{} calls", either(&all_counts)));
        rows.push(row.target("the same number", all_counts.len() == 1));
    }
    rows
}

fn approve(site: &Site, pod: &str) -> Approval {
    site.take_calls();
    let (response, took) = site.webhook.review(EVICTION_PATH, &reviews::eviction(pod));
    assert_eq!(response["allowed"], true, "{pod}: {response}");
    let mut calls = site.take_calls();
    calls.retain(Call::is_for_a_decision);
    assert!(!calls.is_empty(), "{pod} was approved with no reservation");
    Approval { seconds: took.as_secs_f64(), calls }
}

fn either(counts: &BTreeSet<usize>) -> String {
    let counts: Vec<String> = counts.iter().map(usize::to_string).collect();
    counts.join(" or ")
}

/// Real evictions, of which every second one bypasses drainguard.
pub fn through_the_api_server(sites: &[Site], rounds: Rounds) -> Vec<Row> {
    let [site @ Site { backend: Backend::Real(real), .. }] = sites else {
        return Vec::new();
    };
    let answered = || {
        let labels = [r#"name="eviction.drainguard.dev""#, r#"code="200""#];
        real.cluster.api_server_metric("apiserver_admission_webhook_request_total", &labels)
    };
    let pods = site.population.pods(Part::Spare);
    wait_until("the API server to reach drainguard", || {
        real.cluster.api.evict_dry_run(&pods[0]);
        answered() > 0.0
    });

    let before = answered();
    let pairs = EVICTION_PAIRS_PER_ROUND.min(pods.len() / 2 / rounds.count);
    let medians = pods.chunks(2 * pairs).take(rounds.count).map(|pods| {
        let time_pair =
            |pair: &[String]| (evict(real, &pair[0], false), evict(real, &pair[1], true));
        let (with, without): (Vec<f64>, Vec<f64>) = pods.chunks(2).map(time_pair).unzip();
        (median(with), median(without))
    });
    let ratio = Ratio::new(medians);
    let expected = (pairs * rounds.count) as f64;
    assert_eq!(answered() - before, expected, "evictions that drainguard answered");
    let title = "Eviction of an unguarded pod, with drainguard against without";
    vec![Row::ratio_within(title, site, ratio, 1.25)]
}

fn evict(real: &Real, pod: &str, bypasses: bool) -> f64 {
    let mut eviction = eviction(pod);
    if bypasses {
        eviction["metadata"]["labels"] = json!({BYPASS_LABEL: "true"});
    }
    let start = Instant::now();
    real.cluster.api.post_eviction(pod, "", &eviction).expect_success();
    start.elapsed().as_secs_f64()
}
