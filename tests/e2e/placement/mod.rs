//! Puts random clusters and pods to placement and to the real scheduler. See docs/evidence.md.

mod cases;
mod constraints;
mod dice;
mod requests;
mod scheduler;
mod terms;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use std::thread;

use drainguard::testing::place;
use serde_json::{Value, json};

use self::cases::Case;
use self::constraints::CONSTRAINTS;
use self::scheduler::{Answer, Scheduler};
use crate::harness::{setting, text};

/// No verdict may be rarer than this.
const LEAST_VERDICT_SHARE: f64 = 0.3;
/// Each constraint must decide the verdict of at least one pod in this many.
const RAREST_CONSTRAINT: usize = 1000;

#[test]
fn placement_agrees_with_the_scheduler() {
    let first = setting("DRAINGUARD_PLACEMENT_SEED", 0);
    let clusters = setting("DRAINGUARD_PLACEMENT_CLUSTERS", 60);
    let scheduler = Scheduler::start();
    let mut tally = Tally::default();
    let (sender, answered) = mpsc::sync_channel(4);
    thread::scope(|scope| {
        // The scheduler works on the next case while placement works on this one.
        scope.spawn(move || {
            for case in (first..first + clusters).map(Case::new) {
                let objects = scheduler.load(&case);
                let answers = scheduler.ask(&case.pods);
                sender.send((case, objects, answers)).expect("a receiver");
            }
        });
        for (case, objects, answers) in answered {
            for (pod, answer) in case.pods.iter().zip(answers) {
                if let Err(difference) = compare(&objects, pod, &answer) {
                    let (seed, said) = (case.seed, &answer.message);
                    tally.disagreements.push(format!(
                        "seed {seed}: {difference}\n  scheduler: {said}\n  pod: {pod}"
                    ));
                }
                tally.count(&objects, pod, &answer);
            }
        }
    });
    tally.print(clusters);
    tally.check();
}

fn node_for(objects: &[Value], pod: &Value) -> Option<String> {
    place(objects, pod).expect("readable objects").node
}

fn nodes(objects: &[Value]) -> impl Iterator<Item = &str> {
    let nodes = objects.iter().filter(|object| object["kind"] == "Node");
    nodes.map(|node| text(&node["metadata"]["name"]))
}

fn compare(objects: &[Value], pod: &Value, answer: &Answer) -> Result<(), String> {
    for (form, pod) in [("as written", pod), ("as stored", &answer.stored)] {
        let placed = place(objects, pod)?;
        let agrees = match &placed.node {
            Some(node) => answer.nodes.contains(node),
            None => answer.nodes.is_empty(),
        };
        if placed.unknown || !agrees {
            return Err(format!("for the pod {form}, placement says {placed:?}"));
        }
    }
    // Placement stops at the first node that fits, which would hide a fault on the others.
    let fitting = nodes(objects).filter(|node| node_for(&only_ready(objects, node), pod).is_some());
    let fitting: BTreeSet<String> = fitting.map(str::to_owned).collect();
    if fitting == answer.nodes {
        Ok(())
    } else {
        Err(format!("node by node, placement accepts {fitting:?}"))
    }
}

/// A node that is not Ready takes no pod, but its pods and its topology still count.
fn only_ready(objects: &[Value], node: &str) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for object in &mut objects {
        if object["kind"] == "Node" && object["metadata"]["name"] != node {
            object["status"]["conditions"] = json!([]);
        }
    }
    objects
}

#[derive(Default)]
struct Tally {
    pods: usize,
    placeable: usize,
    pairs: usize,
    /// For each constraint, the pods whose verdict turns when it is taken away.
    decided: BTreeMap<&'static str, usize>,
    disagreements: Vec<String>,
}

impl Tally {
    fn count(&mut self, objects: &[Value], pod: &Value, answer: &Answer) {
        let placeable = !answer.nodes.is_empty();
        self.pods += 1;
        self.placeable += usize::from(placeable);
        self.pairs += nodes(objects).count();
        for (name, constraint) in CONSTRAINTS {
            let without = constraint.remove(objects, pod);
            let turns = without
                .is_some_and(|(objects, pod)| node_for(&objects, &pod).is_some() != placeable);
            *self.decided.entry(name).or_default() += usize::from(turns);
        }
    }

    fn share(&self, pods: usize) -> f64 {
        pods as f64 / self.pods as f64
    }

    fn print(&self, clusters: u64) {
        let Tally { pods, pairs, .. } = self;
        println!("{clusters} clusters, {pods} pods, {pairs} pairs of a pod and a node");
        let verdicts = [
            ("disagreements", self.disagreements.len()),
            ("can be placed", self.placeable),
            ("cannot be placed", self.pods - self.placeable),
        ];
        let decided = CONSTRAINTS.iter().map(|(name, _)| (*name, self.decided[name]));
        for (name, count) in verdicts.into_iter().chain(decided) {
            println!("{name:<32}{count:>6}{:>6.1}%", 100.0 * self.share(count));
        }
    }

    fn check(&self) {
        let first = &self.disagreements[..self.disagreements.len().min(10)];
        assert!(first.is_empty(), "{}", first.join("\n"));
        for verdict in [self.placeable, self.pods - self.placeable] {
            assert!(self.share(verdict) >= LEAST_VERDICT_SHARE, "a verdict is too rare");
        }
        let least = self.pods.div_ceil(RAREST_CONSTRAINT);
        let rare: Vec<_> = self.decided.iter().filter(|(_, count)| **count < least).collect();
        // A slice this short can miss the rarest constraint by chance.
        let spared = usize::from(self.pods < RAREST_CONSTRAINT);
        assert!(rare.len() <= spared, "these decided too seldom: {rare:?}");
    }
}
