//! The same faults, for data: a pool is drained and its Nodes are deleted, while nodes blip and
//! members take longer than the patience to return.

mod copies;
mod layout;
mod truth;

use std::time::Duration;

use futures::future::{join, join_all};
use tokio::time::{Instant, sleep, timeout};

use self::layout::{GROUPS, OLD};
use self::truth::{Disks, PATIENCE};
use super::replica::Replica;
use super::server::Sim;
use super::tally::{Event, Medium, Tally};
use super::{REPLICAS, admitted, in_virtual_time, seeds, start_replicas};
use crate::rules::Verdict;

const MEDIA: [Medium; 2] = [Medium::EmptyDir, Medium::Volume];
/// After this, a person gives up a last copy that nothing will ever copy.
const GIVES_UP_AFTER: Duration = Duration::from_mins(6);

/// Counts the denial of a request for a copy that has been the last for so long.
fn note_denial(sim: &Sim<Disks>, medium: Medium, last_for: Option<Duration>, node: usize) {
    let Some(last_for) = last_for else { return };
    sim.note(Event::LastCopyHeld(medium));
    if last_for > PATIENCE {
        sim.note(Event::HeldPastPatience);
    }
    if !sim.machine(node).is_ready {
        sim.note(Event::HeldInBlip);
    }
}

async fn drain(sim: &Sim<Disks>, replicas: &[Replica<Disks>], index: usize) {
    sleep(sim.millis(200)).await;
    while OLD.contains(&sim.member(index).node) {
        let (member, last_for) = (sim.member(index), sim.lock().truth.last_in(index));
        if GROUPS[member.group].is_abandoned && last_for > Some(GIVES_UP_AFTER) {
            sim.lock().change_member(index, |member| member.is_overridden = true);
        }
        let admission = async {
            let (decision, ..) = replicas[sim.below(REPLICAS)].decide(member.key()).await;
            let is_allowed = decision.verdict() == Verdict::Allow;
            note_denial(sim, Medium::EmptyDir, last_for.filter(|_| !is_allowed), member.node);
            is_allowed.then_some(())
        };
        if admitted(sim, admission).await.is_some() {
            sim.evict(index, member);
        }
        sleep(sim.millis(20_000)).await;
    }
}

/// It does not wait for the node to be drained.
async fn delete(sim: &Sim<Disks>, replicas: &[Replica<Disks>], node: usize) {
    sleep(sim.millis(2000)).await;
    while !sim.machine(node).is_deleted {
        let (began, last_for) = (Instant::now(), sim.lock().truth.last_on(node));
        // On a node with pods, the override would also be theirs.
        let is_empty = sim.lock().truth.members.iter().all(|member| member.node != node);
        if is_empty && last_for > Some(GIVES_UP_AFTER) {
            sim.lock().change_machine(node, |machine| machine.is_overridden = true);
        }
        let admission = async {
            let asked_for = sim.machine(node).node(node);
            let decision = replicas[sim.below(REPLICAS)].decide_deletion(asked_for).await;
            let is_allowed = decision.verdict() == Verdict::Allow;
            note_denial(sim, Medium::Volume, last_for.filter(|_| !is_allowed), node);
            is_allowed.then_some(())
        };
        if admitted(sim, admission).await.is_some() {
            sim.delete_node(node, began);
        }
        // Reservations run out in the first minutes, so that is when to ask often.
        let is_early = sim.began.elapsed() < Duration::from_mins(2);
        sleep(sim.millis(if is_early { 5000 } else { 60_000 })).await;
    }
}

/// Also tells whether the whole pool was gone within `limit`.
fn run(seed: u64, keeps_ledgers: bool, limit: Duration) -> (Tally, bool) {
    in_virtual_time(async {
        let sim = Sim::<Disks>::new(seed, keeps_ledgers);
        let replicas = start_replicas(&sim);
        let members = sim.lock().truth.members.len();
        let drains = join_all((0..members).map(|index| drain(&sim, &replicas, index)));
        let deletions = join_all(OLD.map(|node| delete(&sim, &replicas, node)));
        let has_ended = timeout(limit, join(drains, deletions)).await.is_ok();
        (sim.tally(), has_ended)
    })
}

#[test]
fn no_last_copy_goes_without_an_override_and_every_node_goes() {
    use Event::*;
    let (mut total, seeds) = (Tally::default(), seeds(16));
    for seed in seeds.clone() {
        let (tally, has_ended) = run(seed, true, Duration::from_hours(2));
        assert!(!MEDIA.iter().any(|it| tally.has(Lost(*it))), "seed {seed}: {tally:?}");
        assert!(has_ended, "seed {seed}: some nodes are left after {tally:?}");
        total.add(&tally);
    }
    println!("{} runs with data: {total:?}", seeds.end);
    let of_each = MEDIA.into_iter().flat_map(|it| [CopyRemoved(it), LastCopyHeld(it), GivenUp(it)]);
    for event in of_each.chain([HeldPastPatience, HeldInBlip, Conflict, Swept, FailedVerification])
    {
        assert!(total.has(event), "no {event:?} in {total:?}");
    }
}

#[test]
fn without_reservations_copies_are_lost() {
    let tallies = Vec::from_iter((0..10).map(|seed| run(seed, false, Duration::from_mins(2)).0));
    for medium in MEDIA {
        let runs = tallies.iter().filter(|tally| tally.has(Event::Lost(medium))).count();
        println!("{runs} of 10 runs without reservations lost the last copy in a {medium:?}");
        assert!(runs >= 5, "too few");
    }
}
