//! A simulated control plane: controllers, a scheduler, kubelets and the Eviction API. Time is in
//! seconds since the drain began. It uses nothing of the engine.

use fastrand::Rng;

use super::scenario::{App, Budget, Constraint, Scenario, Shape, State};

const AN_HOUR_AGO: i64 = -3600;
pub const GRACE: i64 = 30;

#[derive(Clone, Debug, PartialEq)]
pub struct Pod {
    /// Differs from that of every other pod, past or present.
    pub serial: usize,
    pub app: usize,
    pub ordinal: usize,
    pub node: Option<usize>,
    pub created: i64,
    pub is_ready: bool,
    /// When `is_ready` last changed.
    pub since: i64,
    /// The end of its grace period, once it is terminating.
    pub deadline: Option<i64>,
    pub is_stuck: bool,
    is_crashing: bool,
    /// When its kubelet next acts: it turns Ready or, if it is terminating, ends.
    due: Option<i64>,
}

pub struct BudgetStatus {
    pub expected: usize,
    pub healthy: usize,
    pub desired: usize,
}

pub enum Reply {
    Evicted,
    TooManyRequests,
    /// kubectl gives up on it.
    InternalError,
}

pub struct Cluster<'a> {
    pub scenario: &'a Scenario,
    pub now: i64,
    pub pods: Vec<Pod>,
    pub cordoned: Vec<bool>,
    /// Each with its workload's name.
    pub harms: Vec<&'a str>,
    pub random: Rng,
    serials: usize,
}

impl Pod {
    pub fn is_up(&self) -> bool {
        self.is_ready && self.deadline.is_none()
    }
}

impl<'a> Cluster<'a> {
    /// The seed decides how long pods take, and between nodes that are equally good.
    pub fn new(scenario: &'a Scenario, seed: u64) -> Self {
        let (mut random, mut pods) = (Rng::with_seed(seed), Vec::new());
        for (app, replicas) in scenario.apps.iter().map(|app| &app.replicas).enumerate() {
            for (ordinal, replica) in replicas.iter().enumerate() {
                let began = if replica.state == State::Starting { -2 } else { AN_HOUR_AGO };
                let changes_soon = matches!(replica.state, State::Starting | State::Ending);
                pods.push(Pod {
                    serial: pods.len(),
                    app,
                    ordinal,
                    node: replica.node,
                    created: began,
                    is_ready: replica.node.is_some() && replica.state == State::Ready,
                    since: began,
                    deadline: match replica.state {
                        State::Ending => Some(600),
                        State::Stuck => Some(AN_HOUR_AGO),
                        _ => None,
                    },
                    is_stuck: replica.state == State::Stuck,
                    is_crashing: replica.state == State::Crashing,
                    due: changes_soon.then(|| random.i64(3..=40)),
                });
            }
        }
        let cordoned = scenario.nodes.iter().map(|node| node.is_cordoned).collect();
        Self { scenario, now: 0, serials: pods.len(), pods, cordoned, harms: Vec::new(), random }
    }

    pub fn app_of(&self, pod: &Pod) -> &'a App {
        &self.scenario.apps[pod.app]
    }

    pub fn pod(&self, serial: usize) -> Option<&Pod> {
        self.pods.iter().find(|pod| pod.serial == serial)
    }

    pub fn replicas_up(&self, app: usize) -> usize {
        self.pods.iter().filter(|pod| pod.app == app && pod.is_up()).count()
    }

    pub fn budget_status(&self, app: usize, budget: Budget) -> BudgetStatus {
        let expected = self.scenario.apps[app].replicas.len();
        let desired = match budget {
            Budget::MaxUnavailable(pods) => expected.saturating_sub(pods),
            Budget::MinAvailable(pods) => pods,
        };
        BudgetStatus { expected, healthy: self.replicas_up(app), desired }
    }

    /// What the API server does with an eviction that admission has allowed.
    pub fn evict(&mut self, serial: usize) -> Reply {
        let Some(pod) = self.pod(serial).filter(|pod| pod.deadline.is_none()).cloned() else {
            return Reply::Evicted;
        };
        let app = self.app_of(&pod);
        match app.budgets[..] {
            [] => {}
            [budget] => {
                let BudgetStatus { healthy, desired, .. } = self.budget_status(pod.app, budget);
                let spares_unready = !pod.is_ready && healthy >= desired && desired > 0;
                if healthy <= desired && !spares_unready {
                    return Reply::TooManyRequests;
                }
            }
            _ => return Reply::InternalError,
        }
        if pod.is_up() && app.is_harmed(self.replicas_up(pod.app)) {
            self.harms.push(&app.name);
        }
        let (deadline, due) = (Some(self.now + GRACE), Some(self.now + self.random.i64(1..=10)));
        for own in self.pods.iter_mut().filter(|own| own.serial == serial) {
            (own.deadline, own.due) = (deadline, due);
        }
        if matches!(
            app.shape,
            Shape::Deployment | Shape::ClusterDns | Shape::Job { is_retried: true }
        ) {
            self.add_successor(&pod);
        }
        Reply::Evicted
    }

    fn add_successor(&mut self, pod: &Pod) {
        self.pods.push(Pod {
            serial: self.serials,
            node: None,
            created: self.now,
            is_ready: false,
            since: self.now,
            deadline: None,
            due: None,
            ..pod.clone()
        });
        self.serials += 1;
    }

    /// Lets a second pass.
    pub fn tick(&mut self) {
        self.now += 1;
        let now = self.now;
        let has_ended = |pod: &mut Pod| pod.deadline.is_some() && pod.due == Some(now);
        for pod in self.pods.extract_if(.., has_ended).collect::<Vec<_>>() {
            if self.app_of(&pod).shape == Shape::StatefulSet {
                self.add_successor(&pod);
            }
        }
        for pod in self.pods.iter_mut().filter(|pod| pod.due == Some(now)) {
            (pod.is_ready, pod.since) = (true, now);
        }
        self.schedule();
    }

    /// Binds each Pending pod to the least requested node that fits.
    pub fn schedule(&mut self) {
        for index in 0..self.pods.len() {
            if self.pods[index].node.is_some() {
                continue;
            }
            let mut nodes: Vec<usize> = (0..self.cordoned.len()).collect();
            nodes.retain(|node| self.can_take(*node, &self.pods[index]));
            self.random.shuffle(&mut nodes);
            if let Some(node) = nodes.into_iter().min_by_key(|node| self.percent_requested(*node)) {
                let due = self.now + self.random.i64(3..=40);
                let pod = &mut self.pods[index];
                (pod.node, pod.due) = (Some(node), (!pod.is_crashing).then_some(due));
            }
        }
    }

    /// A terminating pod keeps its place until it has ended.
    fn placed(&self) -> impl Iterator<Item = (&'a App, usize)> {
        self.pods.iter().filter_map(|pod| Some((self.app_of(pod), pod.node?)))
    }

    fn can_take(&self, node: usize, pod: &Pod) -> bool {
        let app = self.app_of(pod);
        let home = app.replicas[pod.ordinal].node;
        (!self.cordoned[node] || app.constraint == Constraint::ToleratesCordon)
            && (app.constraint != Constraint::LocalVolumes || home == Some(node))
            && self.scenario.fits(app, node, self.placed())
    }

    fn percent_requested(&self, node: usize) -> usize {
        let requested: usize = self.placed().filter(|it| it.1 == node).map(|it| it.0.cpus).sum();
        100 * requested / self.scenario.nodes[node].cpus
    }
}
