//! The measurements. Each takes the clusters that are up, and visits them all in every round.

pub mod against;
mod approvals;
mod backstop;
mod check_growth;
mod disturbance;
mod dumps;
mod growth;
mod large_group;
pub mod memory;
mod plan;
mod throughput;

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;

use crate::report::{Ratio, Row};
use crate::site::{Server, Site};

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Figure {
    /// Denials and unguarded approvals: their rate against 404s, API calls and p99
    Throughput,
    /// The API calls and latency of a guarded approval
    Guarded,
    /// Placement that fails on every node, and the cordon of a 110-pod node
    Slowest,
    /// Peak memory
    Memory,
    /// p99 while 500 pods a second change (replay server)
    Churn,
    /// p99 during a relist (replay server)
    Relist,
    /// Evictions through the API server, with and without drainguard (real server)
    Eviction,
    /// Time to ready
    Ready,
    /// The time of `check --all`
    Check,
    /// How the CPU time of `check` grows with a cluster, a group and a pool (its own dumps)
    CheckGrowth,
    /// How the CPU time of `drain --dry-run` grows with a cluster (its own dumps)
    Plan,
    /// Five drains at once of a 1,500-replica protected workload (its own real cluster)
    LargeGroup,
    /// The backstop with 2,500 groups: its cost, its writes and its delay (its own real cluster)
    Backstop,
}

impl Figure {
    /// What needs a fresh process comes first. Denials leave audit writes behind, so they are late.
    pub const RUN_ORDER: [Figure; 13] = [
        Figure::Ready,
        Figure::Check,
        Figure::Memory,
        Figure::Relist,
        Figure::Churn,
        Figure::Eviction,
        Figure::Guarded,
        Figure::Slowest,
        Figure::Throughput,
        Figure::CheckGrowth,
        Figure::Plan,
        Figure::LargeGroup,
        Figure::Backstop,
    ];

    pub fn runs_on(self, server: Server) -> bool {
        match self {
            // On a small machine the real API server's own work would be all that these show.
            Figure::Churn | Figure::Relist => server == Server::Replay,
            Figure::Eviction | Figure::LargeGroup | Figure::Backstop => server == Server::Real,
            Figure::CheckGrowth | Figure::Plan => server == Server::Replay,
            _ => true,
        }
    }

    pub fn measure(self, sites: &mut [Site], rounds: Rounds) -> Vec<Row> {
        let binary = PathBuf::from(sites[0].drainguard().get_program());
        match self {
            Figure::Throughput => throughput::measure(sites, rounds),
            Figure::Guarded => approvals::guarded(sites, rounds),
            Figure::Slowest => disturbance::slowest_decisions(sites, rounds),
            Figure::Memory => memory::through_a_relist(sites),
            Figure::Churn => disturbance::churn(sites, rounds),
            Figure::Relist => disturbance::relist(sites, rounds),
            Figure::Eviction => approvals::through_the_api_server(sites, rounds),
            Figure::Ready => growth::time_to_ready(sites, rounds),
            Figure::Check => growth::check_all(sites, rounds),
            Figure::CheckGrowth => check_growth::measure(&binary, rounds),
            Figure::Plan => plan::measure(&binary, rounds),
            Figure::Backstop => backstop::measure(&binary, rounds),
            Figure::LargeGroup => large_group::parallel_drains(&binary, rounds),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Rounds {
    pub count: usize,
    /// Of each run of wrk.
    pub duration: Duration,
}

impl Rounds {
    /// The samples of each site, in the order of `sites`.
    fn interleave<S, T>(self, sites: &mut [S], mut sample: impl FnMut(&mut S) -> T) -> Vec<Vec<T>> {
        let mut samples: Vec<Vec<T>> = sites.iter().map(|_| Vec::new()).collect();
        for _ in 0..self.count {
            for (site, samples) in sites.iter_mut().zip(&mut samples) {
                samples.push(sample(site));
            }
        }
        samples
    }
}

/// For ten times the cluster. Half as much again still counts as linear.
const MOST_GROWTH: f64 = 15.0;

/// Only the replay server has both sizes up at once, so two series are always those.
const BOTH_SIZES: &str = "large against small, replayed";

fn large_to_small<T>(samples: &[Vec<T>], value: impl Fn(&T) -> f64) -> Option<Ratio> {
    let [small, large] = samples else { return None };
    let rounds = large.iter().map(&value).zip(small.iter().map(&value));
    Some(Ratio::new(rounds))
}
