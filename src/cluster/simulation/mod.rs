//! A seeded simulation of the engine and the reservation protocol, in virtual time.
//!
//! A cordoned pool is drained in parallel through replicas with stale caches and skewed clocks.
//! Calls are slow or fail, replies are lost, replicas crash between any two steps, Leases are
//! swept, budgets refuse after admission, and successors take their predecessors' names.

mod data;
mod groups;
mod replica;
mod server;
mod tally;
mod truth;

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use self::groups::GROUPS;
use self::replica::Replica;
use self::server::Sim;
use self::tally::{Event, Pass, Tally};
use self::truth::Pool;

const REPLICAS: usize = 3;
/// The API server's bound on one request.
const REQUEST: Duration = Duration::from_secs(34);

/// One request, as the API server takes it through admission. `None` if it ends there.
async fn admitted<T, A>(sim: &Sim<T>, admission: impl Future<Output = Option<A>>) -> Option<A> {
    let began = tokio::time::Instant::now();
    let crash = if sim.one_in(6) { sim.millis(1500) } else { REQUEST };
    let admitted = timeout(crash, admission).await.ok()??;
    if sim.one_in(8) {
        // The reply was lost, or something after admission refused.
        return None;
    }
    sleep(if sim.one_in(4) {
        sim.millis(34_000).min(REQUEST - began.elapsed())
    } else {
        sim.millis(50)
    })
    .await;
    Some(admitted)
}

/// `true` if the caller hears that it succeeded.
async fn evict(sim: &Sim<Pool>, replicas: &[Replica<Pool>], member: usize) -> bool {
    let admitted = admitted(sim, replicas[sim.below(REPLICAS)].admit(member)).await;
    admitted.is_some_and(|admitted| sim.delete(member, admitted) && !sim.one_in(5))
}

/// Retries by name, as kubectl does, so it may come to ask for a successor.
async fn drain(sim: &Sim<Pool>, replicas: &[Replica<Pool>], member: usize) {
    sleep(sim.millis(2000)).await;
    while !sim.has_moved(member) {
        while !(evict(sim, replicas, member).await || (sim.has_moved(member) && sim.one_in(3))) {
            sleep(Duration::from_secs(5)).await;
        }
        sleep(Duration::from_secs(5)).await;
    }
}

fn in_virtual_time<T>(run: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).build().unwrap().block_on(run)
}

fn start_replicas<T: Clone + Send + 'static>(sim: &Sim<T>) -> Vec<Replica<T>> {
    let replicas: Vec<_> = (0..REPLICAS).map(|_| Replica::new(sim)).collect();
    for replica in &replicas {
        tokio::spawn(replica.clone().sweep());
    }
    replicas
}

fn run(seed: u64, keeps_ledgers: bool) -> Tally {
    in_virtual_time(async {
        let sim = Sim::<Pool>::new(seed, keeps_ledgers);
        let replicas = start_replicas(&sim);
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

fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("DRAINGUARD_SIMULATIONS").map_or(default, |count| count.parse().unwrap())
}

#[test]
fn no_group_loses_its_last_member_and_every_drain_ends() {
    use Event::*;
    let mut total = Tally::default();
    let seeds = seeds(40);
    for seed in seeds.clone() {
        let tally = run(seed, true);
        for fault in [GuardedViolation, OrdinaryViolation, OrdinaryPodBlocked] {
            assert!(!tally.has(fault), "seed {seed}: {tally:?}");
        }
        total.add(&tally);
    }
    println!("{} runs: {total:?}", seeds.end);
    let passes = [Pass::Verified, Pass::Unverified, Pass::FromCache, Pass::AfterPatience];
    let others = [Delay, Conflict, Swept, FailedVerification, RefusedByBudget, SuccessorAskedFor];
    for event in passes.map(OrdinaryEviction).into_iter().chain(others).chain([GuardedEviction]) {
        assert!(total.has(event), "no {event:?} in {total:?}");
    }
}

#[test]
fn without_reservations_the_simulation_finds_outages() {
    let tallies: Vec<Tally> = (0..10).map(|seed| run(seed, false)).collect();
    for violation in [Event::GuardedViolation, Event::OrdinaryViolation] {
        let runs = tallies.iter().filter(|tally| tally.has(violation)).count();
        assert!(runs >= 8, "only {runs} of 10 runs had a {violation:?}");
    }
}
