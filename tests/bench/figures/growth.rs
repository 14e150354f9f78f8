//! The times that grow with the cluster.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::{BOTH_SIZES, MOST_GROWTH, Rounds, large_to_small};
use crate::report::{Row, median, time};
use crate::site::Site;

const CHECK_DEADLINE: Duration = Duration::from_mins(10);

pub fn time_to_ready(sites: &mut [Site], rounds: Rounds) -> Vec<Row> {
    measure("Time to ready", sites, rounds, |site| site.webhook.restart(&site.sandbox))
}

pub fn check_all(sites: &mut [Site], rounds: Rounds) -> Vec<Row> {
    measure("`check --all`", sites, rounds, |site| {
        let start = Instant::now();
        let mut check = site.sandbox.spawn(site.drainguard().args(["check", "--all"]));
        while check.is_running() {
            assert!(start.elapsed() < CHECK_DEADLINE, "`check --all` did not end");
            sleep(Duration::from_millis(5));
        }
        let took = start.elapsed();
        let names_reason = check.output().contains("SolePrimary");
        let is_blocked = check.wait().code() == Some(1);
        assert!(
            is_blocked && names_reason,
            "`check --all` found no blocked node:\n{}",
            check.tail()
        );
        took
    })
}

fn measure(
    title: &str,
    sites: &mut [Site],
    rounds: Rounds,
    run: impl Fn(&mut Site) -> Duration,
) -> Vec<Row> {
    let samples = rounds.interleave(sites, |site| run(site).as_secs_f64());
    let row =
        |(site, seconds): (&Site, &Vec<f64>)| Row::new(title, site, time(median(seconds.clone())));
    let growth = large_to_small(&samples, |seconds| *seconds);
    let growth = growth.map(|ratio| Row::ratio_within(title, BOTH_SIZES, ratio, MOST_GROWTH));
    sites.iter().zip(&samples).map(row).chain(growth).collect()
}
