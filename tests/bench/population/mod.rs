//! The objects of a large cluster, and which of its pods serve which measurement.
//!
//! One team's namespace and one node are written out once, with marks where copies differ. Filling
//! in the marks is much cheaper than building 150,000 pods.

mod node;
mod object;
mod pod;
mod storage;
mod team;
mod webhooks;
mod workload;

use clap::ValueEnum;

pub use object::{FIRST_VERSION, Object};

use object::Marks;

const NODES_PER_TEAM: usize = 5;
const PODS_PER_NODE: usize = 30;
const PODS_ON_CROWDED_NODE: usize = 110;
const TEAMS_WITH_WEBHOOKS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Size {
    /// 500 nodes and 15,000 pods
    Small,
    /// 5,000 nodes and 150,000 pods
    Large,
}

impl Size {
    pub fn nodes(self) -> usize {
        match self {
            Size::Small => 500,
            Size::Large => 5_000,
        }
    }
}

/// What the benchmark uses a pod for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// Guarded, and not free to go.
    Denied,
    /// Guarded, and free to go. Each is in a group of its own.
    Standby,
    /// Guarded, and every node refuses its replacement.
    Unplaceable,
    /// Guarded, and never asked about.
    Peer,
    /// Ordinary, and its workload has room to spare.
    Unguarded,
    /// The same, under no budget. These are changed or evicted, so no load asks about them.
    Spare,
    /// Ordinary, and left alone. These replicas are the room that their workload has.
    Kept,
}

/// Objects that share a node: at most one pod, and its storage.
struct Draft {
    objects: Vec<Object>,
    /// The first object is then the pod.
    part: Option<Part>,
    is_first_replica: bool,
}

pub struct Population {
    pods: Vec<(Part, String)>,
    /// The JSON of the node that runs 110 pods.
    pub crowded_node: String,
}

impl Population {
    /// Hands each object to `store`, namespaces before their contents.
    pub fn generate(nodes: usize, mut store: impl FnMut(Object)) -> Population {
        let mut pods = Vec::new();
        store(node::agents_namespace());
        let (node, agents) = (node::node(), node::agents());
        for serial in 0..nodes {
            let marks = Marks::new(serial, serial);
            store(node.fill(&marks));
            agents.iter().for_each(|agent| store(agent.fill(&marks)));
        }

        let (first_team, other_team) = (team::drafts(true), team::drafts(false));
        let mut crowd = agents.len();
        for serial in 0..nodes / NODES_PER_TEAM {
            let drafts = [&first_team, &other_team][serial.min(1)];
            for draft in drafts {
                // Node 0 is the crowded one. Taking the others in turn keeps replicas apart.
                let crowds = draft.is_first_replica && crowd < PODS_ON_CROWDED_NODE;
                crowd += usize::from(crowds);
                let in_turn = 1 + pods.len() % (nodes - 1);
                let marks = Marks::new(serial, if crowds { 0 } else { in_turn });
                let objects: Vec<Object> = draft.objects.iter().map(|it| it.fill(&marks)).collect();
                pods.extend(draft.part.map(|part| (part, objects[0].key.clone())));
                objects.into_iter().for_each(&mut store);
            }
            if serial < TEAMS_WITH_WEBHOOKS {
                let marks = Marks::new(serial, 0);
                webhooks::registrations().iter().for_each(|it| store(it.fill(&marks)));
            }
        }

        let unguarded = |part: &Part| matches!(part, Part::Unguarded | Part::Spare | Part::Kept);
        let guarded = pods.iter().filter(|(part, _)| !unguarded(part)).count();
        let total = pods.len() + nodes * agents.len();
        assert_eq!((total, guarded * 10), (nodes * PODS_PER_NODE, total));
        assert_eq!(crowd, PODS_ON_CROWDED_NODE);
        Population { pods, crowded_node: node.fill(&Marks::new(0, 0)).json }
    }

    /// The pods with this part, as `namespace/name`, in an order that is shuffled but repeatable.
    pub fn pods(&self, part: Part) -> Vec<String> {
        let found = self.pods.iter().filter(|(its, _)| *its == part);
        let mut pods: Vec<String> = found.map(|(_, pod)| pod.clone()).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut pods);
        pods
    }
}
