//! Races for the last copy of data: evictions of Redis on emptyDirs while nodes blip, and deletions
//! of the Nodes that share a volume.

mod copies;
mod deletions;
mod slow_webhook;

use std::thread;
use std::time::Duration;

use fastrand::Rng;

use self::copies::{Copies, Count};
use self::slow_webhook::SlowWebhook;
use super::drains::{self, Member, Outcome};
use super::groups::{Group, POOL, Workload};
use super::{bare_cluster, cluster_without_reservations, start_guard};
use crate::harness::{Cluster, setting};

const GROUPS: [(&str, usize); 5] =
    [("redis-a", 2), ("redis-b", 2), ("redis-c", 2), ("redis-d", 3), ("redis-e", 5)];

#[test]
fn races_never_take_the_last_copy() {
    let cluster = Cluster::start_with(bare_cluster());
    let waves = setting("DRAINGUARD_RACE_WAVES", 24);
    let run = Run::race(&cluster, |run| run.waves >= waves);
    for side in [&run.evictions, &run.deletions] {
        assert_eq!(side.count.losses, [""; 0]);
        // Neither denying nor approving everything may pass.
        let all = side.outcomes.len();
        assert!(side.count.removed * 10 >= all, "few copies went");
        assert!(side.with(Outcome::Denied) * 10 >= all, "few requests were denied");
    }
}

#[test]
fn without_reservations_copies_are_lost() {
    let cluster = cluster_without_reservations(bare_cluster());
    let has_lost_both =
        |run: &Run| [&run.evictions, &run.deletions].iter().all(|it| !it.count.losses.is_empty());
    let run = Run::race(&cluster, |run| (run.waves >= 4 && has_lost_both(run)) || run.waves >= 100);
    assert!(has_lost_both(&run), "the count missed a kind of loss");
}

/// The requests of one kind, and what they did to the copies.
#[derive(Default)]
struct Side {
    outcomes: Vec<Outcome>,
    count: Count,
}

impl Side {
    fn add(&mut self, outcomes: impl IntoIterator<Item = Outcome>, copies: &Copies) {
        self.outcomes.extend(outcomes);
        self.count = copies.after(self.with(Outcome::Approved));
    }

    fn with(&self, outcome: Outcome) -> usize {
        self.outcomes.iter().filter(|it| **it == outcome).count()
    }

    fn print(&self, name: &str) {
        let [approved, denied, unverified] =
            [Outcome::Approved, Outcome::Denied, Outcome::Unverified].map(|it| self.with(it));
        let (removed, lost) = (self.count.removed, self.count.losses.len());
        println!(
            "{name}: {approved} approved, {denied} denied, {unverified} unverified; \
             {removed} copies went while another stayed, and {lost} were the last"
        );
    }
}

#[derive(Default)]
struct Run {
    evictions: Side,
    deletions: Side,
    waves: usize,
    blips: usize,
}

impl Run {
    fn race(cluster: &Cluster, is_enough: impl Fn(&Run) -> bool) -> Run {
        let mut random = Rng::with_seed(setting("DRAINGUARD_RACE_SEED", 0));
        cluster.add_nodes(&POOL);
        POOL.iter().for_each(|node| cluster.cordon(node));
        cluster.add_nodes(&["spare"]);
        let in_pods = Copies::watch(&cluster.api, "/api/v1/pods", |pod| &pod["namespace"]);
        let disks = format!("/api/v1/nodes?labelSelector={}", deletions::VOLUME);
        let on_nodes = Copies::watch(&cluster.api, &disks, |it| &it["labels"][deletions::VOLUME]);
        let nodes = deletions::create_volumes(cluster);
        let groups =
            GROUPS.map(|(name, size)| Group::create(cluster, (name, Workload::Redis, size)));
        let places =
            groups.iter().flat_map(|group| (0..group.size).map(move |index| (group, index)));
        let mut members: Vec<Member> =
            places.map(|(group, index)| Member::start(group, index, random.fork())).collect();
        let _slow = SlowWebhook::start(cluster);
        let guard = start_guard(cluster);
        deletions::route_by_label(cluster, &guard);

        let (mut run, failed_open) = (Run::default(), guard.failed_open(cluster));
        while !is_enough(&run) {
            run.drain(cluster, &mut members, &mut random, &in_pods);
            run.deletions.add(deletions::wave(cluster, &guard, &nodes), &on_nodes);
            run.waves += 1;
        }
        println!("{} waves, {} blips", run.waves, run.blips);
        run.evictions.print("evictions");
        run.deletions.print("Node deletions");
        assert_eq!(guard.failed_open(cluster), failed_open, "a request passed with no answer");
        run
    }

    /// In every other wave a node blips, from before the evictions or from among them.
    fn drain(
        &mut self,
        cluster: &Cluster,
        members: &mut [Member],
        random: &mut Rng,
        copies: &Copies,
    ) {
        // Every group has a member on each of these.
        let node = (self.waves % 2 == 1).then(|| POOL[random.usize(0..2)]);
        let blip = || node.into_iter().for_each(|node| cluster.blip_node(node));
        let is_early = random.bool();
        if is_early {
            blip();
        }
        let evictions = drains::wave(cluster, members, || {
            if !is_early {
                thread::sleep(Duration::from_millis(random.u64(0..50)));
                blip();
            }
        });
        if let Some(node) = node {
            cluster.set_node_ready(node, true);
            members.iter_mut().for_each(|member| member.recover_from_blip(node));
            self.blips += 1;
        }
        self.evictions.add(evictions.iter().map(|eviction| eviction.outcome), copies);
    }
}
