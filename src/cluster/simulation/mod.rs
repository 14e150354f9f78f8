//! A seeded simulation of the engine and the reservation protocol, in virtual time.
//!
//! A cordoned pool is drained in parallel through replicas with stale caches and skewed clocks.
//! Calls are slow or fail, replies are lost, replicas crash between any two steps, Leases are
//! swept, budgets refuse after admission, and successors take their predecessors' names.

mod groups;
mod replica;
mod truth;

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use self::groups::GROUPS;
use self::replica::Replica;
use self::truth::{Sim, Tally};

const REPLICAS: usize = 3;
/// The API server's bound on one request.
const REQUEST: Duration = Duration::from_secs(34);

/// One eviction, as the API server carries it out. `true` if the caller hears that it succeeded.
async fn evict(sim: &Sim, replicas: &[Replica], member: usize) -> bool {
    let (replica, began) = (&replicas[sim.below(REPLICAS)], tokio::time::Instant::now());
    let crash = if sim.one_in(6) { sim.millis(1500) } else { REQUEST };
    let Ok(Some(judged)) = timeout(crash, replica.admit(member)).await else { return false };
    if sim.one_in(8) {
        // The reply was lost, or something after admission refused.
        return false;
    }
    sleep(if sim.one_in(4) {
        sim.millis(34_000).min(REQUEST - began.elapsed())
    } else {
        sim.millis(50)
    })
    .await;
    sim.delete(member, judged) && !sim.one_in(5)
}

/// Retries by name, as kubectl does, so it may come to ask for a successor.
async fn drain(sim: &Sim, replicas: &[Replica], member: usize) {
    sleep(sim.millis(2000)).await;
    while !sim.has_moved(member) {
        while !(evict(sim, replicas, member).await || (sim.has_moved(member) && sim.one_in(3))) {
            sleep(Duration::from_secs(5)).await;
        }
        sleep(Duration::from_secs(5)).await;
    }
}

fn run(seed: u64, keeps_ledgers: bool) -> Tally {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let sim = Sim::new(seed, keeps_ledgers);
        let replicas: Vec<Replica> = (0..REPLICAS).map(|_| Replica::new(&sim)).collect();
        for replica in &replicas {
            tokio::spawn(replica.clone().sweep());
        }
        // Two drains ask for every pod, as a tool and an impatient person would.
        let members = GROUPS.iter().map(|group| group.size).sum::<usize>();
        let drains =
            join_all((0..2 * members).map(|index| drain(&sim, &replicas, index % members)));
        assert!(
            timeout(Duration::from_secs(3600), drains).await.is_ok(),
            "seed {seed}: the drains did not end"
        );
        sim.tally()
    })
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("DRAINGUARD_SIMULATIONS").map_or(40, |count| count.parse().unwrap())
}

#[test]
fn no_group_loses_its_last_member_and_every_drain_ends() {
    let mut total = Tally::default();
    for seed in seeds() {
        let tally = run(seed, true);
        assert_eq!(tally.violations, 0, "seed {seed}");
        total.add(&tally);
    }
    println!("{} runs: {total:?}", seeds().end);
    let Tally {
        evictions,
        conflicts,
        swept,
        unverified,
        refused_by_budget,
        successors_asked_for,
        ..
    } = total;
    assert!(
        [evictions, conflicts, swept, unverified, refused_by_budget, successors_asked_for]
            .iter()
            .all(|count| *count > 0),
        "{total:?}"
    );
}

#[test]
fn without_reservations_the_simulation_finds_outages() {
    let unsafe_runs = (0..10).filter(|seed| run(*seed, false).violations > 0).count();
    assert!(unsafe_runs >= 8, "only {unsafe_runs} of 10 runs had an outage");
}
