//! The plan of `drainguard drain`: what each node costs, in which order the nodes go, and which of
//! them can go together.

mod assess;
mod concern;
mod demands;
mod gaps;
pub mod hosts;
mod room;
mod terms;
#[cfg(test)]
mod tests;
mod wave;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use assess::assess;
pub use assess::{NodePlan, before_deletion, before_start, while_terminating};
pub use concern::{Concern, Impact};
pub use demands::Expectation;
pub use gaps::Gaps;
use serde::Serialize;
pub use terms::{Flags, Home, Terms, flag_for};
pub use wave::{Pace, Waves};

use crate::api::{Finish, Harm, Reason, WorkloadId};
use crate::groups::{Away, World};
use crate::model::{Name, Node};
use crate::placement::with_census;
use crate::policy::Role;
use crate::store::Snapshot;

#[derive(Clone, Debug, Serialize)]
pub struct Schedule {
    /// In the order in which they start.
    pub nodes: Vec<NodePlan>,
    /// The nodes that can go together. A run does not wait for a whole wave to end.
    pub waves: Vec<Vec<Name>>,
    /// Left out, as they are blocked or would cause downtime.
    pub skipped: Vec<NodePlan>,
    #[serde(flatten)]
    pub gaps: Gaps,
}

#[derive(Default)]
pub struct Request<'a> {
    pub nodes: &'a [Name],
    /// Those of them that an earlier run began.
    pub under_way: &'a [Name],
    pub max_parallel: usize,
    pub skip_refused: bool,
    /// An earlier run has brought a node through its step.
    pub is_proven: bool,
    pub deleted_voters: usize,
}

/// Adds the node that an autoscaler would bring for the pods of each of these.
pub fn expect_new_nodes(snapshot: &mut Snapshot, terms: &Terms, nodes: &[Name]) {
    for name in nodes {
        if let Some(node) = snapshot.node(name).filter(|node| terms.is_autoscaled(node)) {
            snapshot.put_node(node.planned_twin());
        }
    }
}

impl Schedule {
    /// `world` has the policy `for_a_roll`.
    pub fn new(world: World, terms: &Terms, request: &Request) -> Self {
        let mut snapshot = world.snapshot.clone();
        expect_new_nodes(&mut snapshot, terms, request.nodes);
        let counted = with_census(&snapshot, world.policy.large_group);
        let returns = |name: &&Name| {
            terms.finish == Finish::Reboot && counted.node(name).is_some_and(Node::is_rebooting)
        };
        let returning = Vec::from_iter(request.under_way.iter().filter(returns).cloned());
        let snapshot = room::after_return(World { snapshot: &counted, ..world }, &returning);
        let world = World { snapshot: &snapshot, ..world };

        let (mut nodes, mut skipped) = choose(world, terms, request);
        nodes.iter_mut().chain(&mut skipped).for_each(|node| node.rank(world));
        let mut schedule =
            Self { gaps: Gaps::of(world, &nodes), nodes, waves: Vec::new(), skipped };
        let going_down = schedule.going_down();
        schedule.order(world, terms, request, &going_down);
        if terms.finish == Finish::Reboot && !going_down.is_empty() {
            schedule.count_restarts(&room::restarts(world, &schedule.waves, &going_down));
        }
        schedule
    }

    pub fn concerns(&self) -> impl Iterator<Item = &Concern> {
        self.nodes.iter().flat_map(|node| &node.concerns)
    }

    fn going_down(&self) -> BTreeSet<WorkloadId> {
        let restarts = self.concerns().filter(|concern| is_a_restart(concern));
        restarts.filter_map(|concern| concern.workload.clone()).collect()
    }

    fn count_restarts(&mut self, times: &BTreeMap<WorkloadId, usize>) {
        // A pod that comes back to its node goes down a second time, with that node.
        let returns = |it: &&Concern| it.reason == Some(Reason::ComesBack);
        let twice = BTreeSet::from_iter(
            self.concerns().filter(returns).filter_map(|it| it.workload.clone()),
        );
        let count = |it: &WorkloadId| Some(times.get(it)? * if twice.contains(it) { 2 } else { 1 });
        let concerns = self.nodes.iter_mut().flat_map(|node| &mut node.concerns);
        for concern in concerns.filter(|concern| is_a_restart(concern)) {
            concern.times = concern.workload.as_ref().and_then(count);
        }
    }

    fn order(
        &mut self,
        world: World,
        terms: &Terms,
        request: &Request,
        going_down: &BTreeSet<WorkloadId>,
    ) {
        let pace = Pace {
            expectation: Expectation { began: world.now, expects_missing: false },
            is_proven: request.is_proven,
            ..Pace::default()
        };
        let (mut waves, nodes) = (Waves::new(world, terms, pace), &mut self.nodes);
        let chains = waves.chains(nodes.iter().map(|node| &node.name));
        let rounds = nodes.len().div_ceil(request.max_parallel);
        let zone_of = |node: &NodePlan| world.snapshot.node(&node.name).and_then(Node::zone);
        let goes_down = |node: &NodePlan| {
            let mut workloads = node.concerns.iter().filter_map(|it| it.workload.as_ref());
            workloads.any(|workload| going_down.contains(workload))
        };
        nodes.sort_by_cached_key(|node| {
            // A group whose members must go one after another sets the pace, if it is long enough.
            let chain = chains.get(&node.name).copied().filter(|chain| chain * 2 > rounds);
            (
                !request.under_way.contains(&node.name),
                // Late in a roll, what must restart or switch over lands on a node that is done.
                goes_down(node),
                Reverse(chain),
                node.has(Impact::Downtime) || node.has(Impact::Wait),
                has_primary(world, &node.name),
                // Early in it, pods have only nodes to go to that are still to be drained.
                node.pods,
                node.name.clone(),
            )
        });
        let mut zones = HashMap::new();
        nodes.iter().zip(0..).for_each(|(node, at)| _ = zones.entry(zone_of(node)).or_insert(at));
        nodes.sort_by_key(|node| {
            let is_own = terms.home.node.as_ref() == Some(&node.name);
            (!request.under_way.contains(&node.name), is_own, zones[&zone_of(node)])
        });

        let mut queue: Vec<Name> = nodes.iter().map(|node| node.name.clone()).collect();
        while !queue.is_empty() {
            let wave = waves.fill(&[], &mut queue, request.max_parallel, |_| true);
            // If every node has to wait for something, the first goes alone.
            let wave = if wave.is_empty() { vec![queue.remove(0)] } else { wave };
            waves.prove(&wave);
            self.waves.push(wave);
        }
        let places: HashMap<&Name, usize> = self.waves.iter().flatten().zip(0..).collect();
        nodes.sort_by_key(|node| places.get(&node.name));
    }
}

fn is_a_restart(concern: &Concern) -> bool {
    concern.goes_down() && concern.pod.is_some() && concern.harm_done() == Harm::Restart
}

/// The nodes that go, and those that are left out.
fn choose(world: World, terms: &Terms, request: &Request) -> (Vec<NodePlan>, Vec<NodePlan>) {
    let reboots = terms.finish == Finish::Reboot;
    let away = Away { deleted_voters: request.deleted_voters, ..Away::default() };
    let (mut names, mut skipped) = (request.nodes.to_vec(), Vec::new());
    loop {
        let mut nodes = if reboots {
            names.chunks(1).flat_map(|alone| assess(world, terms, alone, &away)).collect()
        } else {
            assess(world, terms, &names, &away)
        };
        let before = skipped.len();
        let may_skip = |node: &NodePlan| {
            request.skip_refused
                && node.is_refused(terms)
                && !request.under_way.contains(&node.name)
        };
        skipped.extend(
            nodes.extract_if(.., |it| may_skip(it) && (reboots || !it.depends_on_others())),
        );
        if skipped.len() == before {
            // Each of these makes room for the others, so only a few are left out at a time.
            let refused = nodes.iter().filter(|node| may_skip(node)).count();
            skipped.extend(nodes.extract_if(.., |node| may_skip(node)).take(refused.div_ceil(4)));
        }
        // A node that is left out stays open, which changes where the others' pods can go.
        if reboots || skipped.len() == before {
            return (nodes, skipped);
        }
        names = nodes.into_iter().map(|node| node.name).collect();
    }
}

fn has_primary(world: World, node: &Name) -> bool {
    world
        .snapshot
        .pods_on(node)
        .into_iter()
        .any(|pod| world.profile_of(pod).is_some_and(|profile| profile.role(pod) == Role::Primary))
}
