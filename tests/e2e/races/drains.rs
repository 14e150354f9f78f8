//! Waves of evictions, each of them a drain of every node of the pool at once.

use std::collections::BTreeSet;
use std::fs;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::{Value, json};

use super::groups::{Group, POOL, Rule, Workload};
use crate::harness::{Cluster, ClusterOptions, Drainguard, eventually, eviction, text};

const UNVERIFIED: &str = "guard/Unverified";
/// The policy's default.
const PATIENCE: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Approved,
    /// Denied by the group's rule.
    Denied,
    /// Denied because drainguard could not verify it in time.
    Unverified,
    /// Refused because no replica answered for the backstop.
    FailedClosed,
    /// Let through by `failurePolicy: Ignore`.
    Unanswered,
    /// An ordinary pod, let through because drainguard could not verify it in time.
    PassedUnverified,
    /// An ordinary pod, approved once it had waited for the whole patience.
    AfterPatience,
}

impl Outcome {
    /// Whether it passed whatever else had been approved.
    pub fn is_unchecked(self) -> bool {
        matches!(self, Outcome::Unanswered | Outcome::PassedUnverified | Outcome::AfterPatience)
    }
}

#[derive(Debug)]
pub struct Eviction {
    pub uid: String,
    pub namespace: &'static str,
    pub rule: Rule,
    pub outcome: Outcome,
    /// Another eviction in the same group was in flight at the same time.
    pub raced: bool,
    sent: Instant,
    answered: Instant,
}

impl Eviction {
    pub fn passed(&self) -> bool {
        !matches!(self.outcome, Outcome::Denied | Outcome::Unverified | Outcome::FailedClosed)
    }

    pub fn overlaps(&self, other: &Eviction) -> bool {
        self.sent < other.answered && other.sent < self.answered
    }
}

/// A place in a group, and the pod that holds it now.
pub struct Member<'a> {
    group: &'a Group,
    index: usize,
    uid: String,
    ready: bool,
    /// For how many more waves it stays down.
    overdue: usize,
    /// When the first request that was denied for this pod was sent.
    first_denial: Option<Instant>,
    random: Rng,
}

impl<'a> Member<'a> {
    pub fn start(group: &'a Group, index: usize, random: Rng) -> Member<'a> {
        let uid = group.add(index);
        group.make_ready(index, &uid);
        Member { group, index, uid, ready: true, overdue: 0, first_denial: None, random }
    }

    /// A kubelet that is back takes a moment to correct its pods' conditions.
    pub fn recover_from_blip(&mut self, node: &str) {
        self.ready &= POOL[self.index] != node;
    }

    /// Most are at once. The rest come while other members leave, return or change role.
    fn delay(&mut self) -> Duration {
        let longest = self.random.choice([0, 0, 0, 20, 300]).expect("a choice");
        Duration::from_millis(self.random.u64(0..=longest))
    }

    /// Asks once for the pod's eviction, and replaces it if it goes.
    fn drain(&mut self, cluster: &Cluster) -> Eviction {
        let (group, index, uid) = (self.group, self.index, self.uid.clone());
        let (eviction_delay, ready_delay) = (self.delay(), self.delay());
        let eviction = thread::scope(|scope| {
            if !self.ready && self.overdue == 0 {
                scope.spawn(|| {
                    thread::sleep(ready_delay);
                    group.make_ready(index, &uid);
                });
            }
            thread::sleep(eviction_delay);
            self.evict(cluster)
        });
        self.ready = self.overdue == 0;
        self.overdue = self.overdue.saturating_sub(1);
        self.first_denial =
            self.first_denial.or(Some(eviction.sent)).filter(|_| !eviction.passed());
        if eviction.passed() {
            group.remove(index);
            self.uid = group.add(index);
            let is_slow = group.workload == Workload::Redis && self.random.u8(0..4) == 0;
            self.overdue = if is_slow { self.random.usize(1..=2) } else { 0 };
            // Some successors turn Ready only in the next wave.
            self.ready = !is_slow && self.random.u8(0..5) > 0;
            if self.ready {
                group.make_ready(index, &self.uid);
            } else if is_slow {
                group.make_overdue(index, &self.uid);
            }
        }
        eviction
    }

    fn evict(&self, cluster: &Cluster) -> Eviction {
        let pod = self.group.pod_id(self.index);
        // By name alone, as kubectl does. The query only marks the request in the audit log.
        let query = format!("?fieldManager={}", self.uid);
        let sent = Instant::now();
        let reply = cluster.api.post_eviction(&pod, &query, &eviction(&pod));
        let is_ordinary = self.group.workload.rule() == Rule::Availability;
        let has_waited = self.first_denial.is_some_and(|first| first.elapsed() >= PATIENCE);
        let outcome = match (reply.code, &*reply.causes()) {
            (201, _) if is_ordinary && reply.warning(UNVERIFIED).is_some() => {
                Outcome::PassedUnverified
            }
            (201, _) if is_ordinary && has_waited => Outcome::AfterPatience,
            (201, _) => Outcome::Approved,
            (429, [UNVERIFIED]) => Outcome::Unverified,
            (429, [_, ..]) => Outcome::Denied,
            _ if reply.failed_closed() => Outcome::FailedClosed,
            _ => panic!("evicting {pod}: {reply:?}"),
        };
        Eviction {
            uid: self.uid.clone(),
            namespace: self.group.namespace,
            rule: self.group.workload.rule(),
            outcome,
            raced: false,
            sent,
            answered: Instant::now(),
        }
    }
}

/// Asks for the eviction of every member, and runs `meanwhile` beside that.
pub fn wave(cluster: &Cluster, members: &mut [Member], meanwhile: impl FnOnce()) -> Vec<Eviction> {
    let start = Barrier::new(members.len() + 1);
    let mut evictions: Vec<Eviction> = thread::scope(|scope| {
        let drains = members.iter_mut().map(|member| {
            scope.spawn(|| {
                start.wait();
                member.drain(cluster)
            })
        });
        let drains: Vec<_> = drains.collect();
        start.wait();
        meanwhile();
        drains.into_iter().map(|drain| drain.join().expect("a drain")).collect()
    });
    for index in 0..evictions.len() {
        let own = &evictions[index];
        let mut rivals =
            evictions.iter().filter(|it| it.namespace == own.namespace && it.uid != own.uid);
        evictions[index].raced = rivals.any(|rival| rival.overlaps(own));
    }
    evictions
}

/// Has the API server log every eviction, for `mark_unanswered`.
pub fn with_audit_log(mut options: ClusterOptions) -> ClusterOptions {
    let policy = json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "Metadata", "resources": [{"resources": ["pods/eviction"]}]}],
    });
    options.files.push(("audit.json".to_owned(), policy.to_string()));
    let flags = [
        "--audit-policy-file=audit.json",
        "--audit-log-path=audit.log",
        "--audit-log-maxsize=10000",
    ];
    options.api_server_flags.extend(flags.map(str::to_owned));
    options
}

/// To a client, an eviction that no replica answered looks approved. The audit log tells them apart.
pub fn mark_unanswered(cluster: &Cluster, evictions: &mut [Eviction]) {
    let unanswered = eventually("the audit log to hold every eviction", || {
        let log =
            fs::read_to_string(cluster.sandbox.folder().join("audit.log")).expect("the audit log");
        let (mut logged, mut unanswered) = (0, BTreeSet::new());
        for event in log.lines().flat_map(serde_json::from_str::<Value>) {
            let Some((_, uid)) = text(&event["requestURI"]).split_once("?fieldManager=") else {
                continue;
            };
            logged += 1;
            let has = |prefix: &str| {
                let mut annotations = event["annotations"].as_object().into_iter().flatten();
                annotations.any(|(key, _)| key.starts_with(prefix))
            };
            // A pod is asked about until it goes, so only the request that passed tells of it.
            let passed = event["responseStatus"]["code"] == 201;
            if passed && has("failed-open.validating.webhook") && !has(Drainguard::BACKSTOP_WEBHOOK)
            {
                unanswered.insert(uid.to_owned());
            }
        }
        (logged == evictions.len()).then_some(unanswered).ok_or(format!("it has {logged}"))
    });
    for eviction in evictions {
        if eviction.passed() && unanswered.contains(&eviction.uid) {
            eviction.outcome = Outcome::Unanswered;
        }
    }
}
