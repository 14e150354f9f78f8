//! `kubectl drain --force` of one node, with the real engine as the webhook.

use super::cluster::{Cluster, Reply};
use super::mirror::{self, Mirror};
use crate::cluster::memory::SharedMemory;
use crate::groups::{Caller, Eviction, Via, World};
use crate::operators;
use crate::plan::Forecast;
use crate::policy::Policy;
use crate::rules::{Verdict, judge_eviction};
use crate::scene::{cordoned, with};
use crate::store::Kind;

const RETRY_SECONDS: i64 = 5;
/// Three times the default patience. A drain that has not ended by then never does.
const GIVES_UP_AFTER: i64 = 900;

pub struct Drain<'a> {
    cluster: Cluster<'a>,
    mirror: Mirror,
    policy: &'a Policy,
    memory: SharedMemory,
}

impl<'a> Drain<'a> {
    pub fn new(cluster: Cluster<'a>, mirror: Mirror, policy: &'a Policy) -> Self {
        Self { cluster, mirror, policy, memory: SharedMemory::default() }
    }

    /// What happened, in the words of `check`, and to which workloads.
    pub fn run(mut self, node: usize) -> (Forecast, Vec<&'a str>) {
        (self.drain(node), self.cluster.harms)
    }

    fn drain(&mut self, node: usize) -> Forecast {
        let scenario = self.cluster.scenario;
        self.cluster.cordoned[node] = true;
        self.mirror
            .put(Kind::NODE, &with(scenario.node_manifest(&scenario.nodes[node]), cordoned()));
        let on_node = || self.cluster.pods.iter().filter(|pod| pod.node == Some(node));
        let mut has_waited = on_node().any(|pod| pod.deadline.is_some());
        let listed: Vec<usize> = on_node().map(|pod| pod.serial).collect();

        let mut refused = listed.clone();
        while listed.iter().any(|serial| self.cluster.pod(*serial).is_some()) {
            if self.cluster.now > GIVES_UP_AFTER {
                return Forecast::Blocked;
            }
            // kubectl asks for all at once, so they arrive in any order.
            self.cluster.random.shuffle(&mut refused);
            for serial in std::mem::take(&mut refused) {
                match self.evict(serial) {
                    Reply::Evicted => {}
                    Reply::TooManyRequests => refused.push(serial),
                    Reply::InternalError => return Forecast::Blocked,
                }
                if self.cluster.random.bool() {
                    self.cluster.schedule();
                }
            }
            has_waited |= !refused.is_empty();
            (0..RETRY_SECONDS).for_each(|_| self.cluster.tick());
        }
        if !self.cluster.harms.is_empty() {
            Forecast::Downtime
        } else if has_waited {
            Forecast::Waits
        } else {
            Forecast::Safe
        }
    }

    fn evict(&mut self, serial: usize) -> Reply {
        let Some(pod) = self.cluster.pod(serial) else { return Reply::Evicted };
        self.mirror.catch_up(&self.cluster);
        let pod = mirror::key(&self.cluster, pod);
        let eviction =
            Eviction { pod, via: Via::Evict, uid: None, caller: Caller::default(), dry_run: false };
        let (snapshot, now) = (&self.mirror.snapshot, mirror::time(self.cluster.now));
        let world = operators::world(snapshot, self.policy, now);
        self.memory.prune(world);
        let decision = judge_eviction(World { memory: &self.memory.recall(), ..world }, &eviction);
        self.memory.remember(snapshot, &eviction, &decision, now);
        match decision.verdict() {
            Verdict::Allow => self.cluster.evict(serial),
            Verdict::Deny => Reply::TooManyRequests,
            Verdict::Skip => unreachable!("only a drain controller's own pod is skipped"),
        }
    }
}
