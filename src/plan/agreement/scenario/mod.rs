//! Seeded random clusters of ordinary workloads. The end-to-end tests include this module too, so
//! it uses nothing of the crate.

mod manifests;

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    /// Its nodes and workloads begin with this, so that several fit into one real cluster.
    pub name: String,
    pub nodes: Vec<Node>,
    pub apps: Vec<App>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub cpus: usize,
    pub is_special: bool,
    pub is_cordoned: bool,
}

#[derive(Clone, Debug)]
pub struct App {
    pub name: String,
    pub shape: Shape,
    pub constraint: Constraint,
    /// What each pod requests.
    pub cpus: usize,
    pub budgets: Vec<Budget>,
    pub replicas: Vec<Replica>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Deployment,
    /// A Deployment that is found to be a critical service.
    ClusterDns,
    StatefulSet,
    Job {
        is_retried: bool,
    },
    BarePod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constraint {
    None,
    OnePerNode,
    SpecialNodes,
    /// Each replica is tied to the node that it starts on.
    LocalVolumes,
    ToleratesCordon,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    MaxUnavailable(usize),
    MinAvailable(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Replica {
    /// Without one it is Pending, because no node can take it.
    pub node: Option<usize>,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Ready,
    /// It turns Ready soon after the drain begins.
    Starting,
    /// It has been unready for an hour, and its successor fares no better.
    Crashing,
    /// It is terminating, and ends soon after the drain begins.
    Ending,
    /// It is terminating, and a finalizer keeps it past its grace period.
    Stuck,
}

fn weighted<T: Copy>(random: &mut Rng, choices: &[(usize, T)]) -> T {
    let all = choices.iter().flat_map(|&(weight, choice)| vec![choice; weight]);
    random.choice(all.collect::<Vec<_>>()).expect("a choice")
}

impl Scenario {
    pub fn new(seed: u64) -> Scenario {
        let random = &mut Rng::with_seed(seed);
        let name = format!("s{seed}");
        let count = weighted(random, &[(1, 1), (3, 2), (5, 3), (5, 4), (3, 5), (3, 6)]);
        let node = |index| Node {
            name: format!("{name}-node-{index}"),
            cpus: random.usize(2..=6),
            is_special: index == 0 || random.usize(..4) == 0,
            is_cordoned: index > 0 && random.usize(..10) == 0,
        };
        let nodes = (0..count).map(node).collect();
        let mut scenario = Scenario { seed, name, nodes, apps: Vec::new() };
        for _ in 0..random.usize(count..=2 * count) {
            scenario.add_app(random);
        }
        scenario.apps.retain(|app| !app.replicas.is_empty());
        scenario
    }

    fn add_app(&mut self, random: &mut Rng) {
        let shape = weighted(
            random,
            &[
                (22, Shape::Deployment),
                (2, Shape::ClusterDns),
                (10, Shape::StatefulSet),
                (2, Shape::Job { is_retried: true }),
                (1, Shape::Job { is_retried: false }),
                (3, Shape::BarePod),
            ],
        );
        let is_service = !matches!(shape, Shape::Job { .. } | Shape::BarePod);
        let size = weighted(random, &[(3, 1), (7, 2), (7, 3), (2, 4), (1, 5)]);
        let size = if is_service { size } else { 1 };
        let constraint = weighted(
            random,
            &[
                (10, Constraint::None),
                (5, Constraint::OnePerNode),
                (2, Constraint::SpecialNodes),
                (if shape == Shape::StatefulSet { 6 } else { 0 }, Constraint::LocalVolumes),
                (1, Constraint::ToleratesCordon),
            ],
        );
        let (one_at_a_time, all_but_one) = (Budget::MaxUnavailable(1), size.max(2) - 1);
        let budgets = weighted(
            random,
            &[
                (36, &[][..]),
                (12, &[one_at_a_time]),
                (4, &[Budget::MinAvailable(all_but_one)]),
                (4, &[Budget::MinAvailable(1)]),
                (1, &[Budget::MaxUnavailable(0)]),
                (1, &[one_at_a_time, Budget::MinAvailable(1)]),
            ],
        )
        .to_vec();
        self.apps.push(App {
            name: format!("{}-app{}", self.name, char::from(b'a' + self.apps.len() as u8)),
            shape,
            constraint,
            cpus: weighted(random, &[(2, 0), (1, 1)]),
            budgets: if is_service { budgets } else { Vec::new() },
            replicas: Vec::new(),
        });
        (0..size).for_each(|_| self.add_replica(random));
    }

    fn add_replica(&mut self, random: &mut Rng) {
        let app = self.apps.last().expect("an app");
        let placed = self.apps.iter().flat_map(|app| {
            app.replicas.iter().filter_map(move |replica| Some((app, replica.node?)))
        });
        let fitting = (0..self.nodes.len()).filter(|node| self.fits(app, *node, placed.clone()));
        let node = random.choice(fitting.collect::<Vec<_>>());
        let states: &[_] = match app.shape {
            Shape::Job { .. } => &[(1, State::Ready)],
            Shape::BarePod => &[(2, State::Ready), (2, State::Ending), (1, State::Stuck)],
            _ => &[(28, State::Ready), (2, State::Starting), (2, State::Crashing)],
        };
        let state = if node.is_some() { weighted(random, states) } else { State::Ready };
        let needs_a_node = app.constraint == Constraint::LocalVolumes || app.replicas.is_empty();
        if node.is_some() || !needs_a_node {
            self.apps.last_mut().expect("an app").replicas.push(Replica { node, state });
        }
    }

    /// Whether the node has room for a pod of `app`, and suits it. A cordon is not considered.
    pub fn fits<'a>(
        &self,
        app: &App,
        node: usize,
        placed: impl Iterator<Item = (&'a App, usize)>,
    ) -> bool {
        let neighbours: Vec<&App> = placed.filter(|it| it.1 == node).map(|it| it.0).collect();
        let requested: usize = neighbours.iter().map(|neighbour| neighbour.cpus).sum();
        requested + app.cpus <= self.nodes[node].cpus
            && match app.constraint {
                Constraint::OnePerNode => neighbours.iter().all(|it| it.name != app.name),
                Constraint::SpecialNodes => self.nodes[node].is_special,
                _ => true,
            }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}", self.seed)?;
        self.nodes.iter().try_for_each(|node| writeln!(f, "  {node:?}"))?;
        for App { name, shape, constraint, cpus, budgets, replicas } in &self.apps {
            let replicas: Vec<_> = replicas.iter().map(|it| (it.node, it.state)).collect();
            writeln!(f, "  {name} {shape:?} {constraint:?}, {cpus} CPU, {budgets:?} {replicas:?}")?;
        }
        Ok(())
    }
}

impl App {
    /// Whether it is down, or loses its work, if one of `up` replicas goes. A StatefulSet of three
    /// or more that has no budget is down without its majority.
    pub fn is_harmed(&self, up: usize) -> bool {
        let size = self.replicas.len();
        match self.shape {
            Shape::Job { is_retried: true } => false,
            Shape::StatefulSet if size >= 3 && self.budgets.is_empty() => up <= size / 2 + 1,
            _ => up == 1,
        }
    }
}
