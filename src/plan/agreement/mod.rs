//! Holds `check`'s verdict for each node of many random clusters to what a simulated drain of that
//! node then does. docs/evidence.md gives the method.

mod cluster;
mod drain;
mod mirror;
mod scenario;

use std::collections::BTreeSet;

use self::cluster::Cluster;
use self::drain::Drain;
use self::mirror::Mirror;
use self::scenario::Scenario;
use super::{Forecast, Plan, PodPlan};
use crate::api::Finding;
use crate::groups::Caller;
use crate::operators;
use crate::policy::Policy;
use crate::scene::summary;

/// Each node is drained this often, with other timings and orders.
const DRAINS: u64 = 3;

/// One node's verdict, against its drains.
struct Trial {
    foretold: Forecast,
    /// Its drains differ among themselves, so no verdict could fit them all.
    depends_on_order: bool,
    /// What a drain did that `check` had not said.
    disagreement: Option<String>,
}

fn announces(steps: &[PodPlan], app: &str) -> bool {
    let own = steps.iter().filter(|step| step.pod.name.starts_with(app));
    own.flat_map(|step| &step.findings).any(Finding::means_downtime)
}

fn trial(scenario: &Scenario, mirror: &Mirror, policy: &Policy, node: usize) -> Trial {
    let (name, caller) = (scenario.nodes[node].name.as_str(), Caller::default());
    let world = operators::world(&mirror.snapshot, policy, mirror::time(0));
    let steps = Plan::new(world, &caller).drain(&name.into());
    let foretold = steps.iter().map(PodPlan::forecast).max().unwrap_or_default();

    let (mut happened, mut harms) = (BTreeSet::new(), BTreeSet::new());
    for timing in 0..DRAINS {
        let cluster = Cluster::new(scenario, scenario.seed * DRAINS + timing);
        let (outcome, harmed) = Drain::new(cluster, mirror.clone(), policy).run(node);
        harms.extend(harmed.into_iter().filter(|_| outcome != Forecast::Blocked));
        happened.insert(outcome);
    }
    harms.retain(|app| !announces(&steps, app));
    let disagreement = (!happened.contains(&foretold) || !harms.is_empty()).then(|| {
        let step = |it: &PodPlan| format!("{} {:?} {:?}\n", it.pod, it.fate, summary(&it.findings));
        format!(
            "{name}: check said {foretold}, and it was {happened:?}; unannounced: {harms:?}\n\
             {scenario}{}",
            steps.iter().map(step).collect::<String>()
        )
    });
    Trial { foretold, depends_on_order: happened.len() > 1, disagreement }
}

#[test]
fn check_foretells_simulated_drains() {
    let clusters = std::env::var("DRAINGUARD_AGREEMENTS").map_or(80, |it| it.parse().unwrap());
    let (policy, mut trials) = (Policy::built_in(operators::catalog()), Vec::new());
    for scenario in (0..clusters).map(Scenario::new) {
        let mirror = Mirror::new(&Cluster::new(&scenario, 0));
        trials.extend((0..scenario.nodes.len()).map(|it| trial(&scenario, &mirror, &policy, it)));
    }

    println!("{} nodes in {clusters} clusters, each drained {DRAINS} times", trials.len());
    for verdict in [Forecast::Safe, Forecast::Waits, Forecast::Downtime, Forecast::Blocked] {
        let own: Vec<&Trial> = trials.iter().filter(|trial| trial.foretold == verdict).collect();
        println!(
            "{verdict}: {} nodes ({:.0}%), {} disagree, {} depend on order",
            own.len(),
            100.0 * own.len() as f64 / trials.len() as f64,
            own.iter().filter(|trial| trial.disagreement.is_some()).count(),
            own.iter().filter(|trial| trial.depends_on_order).count(),
        );
        assert!(own.len() * 10 >= trials.len(), "too few nodes are {verdict}");
    }
    let disagreements = Vec::from_iter(trials.into_iter().filter_map(|it| it.disagreement));
    disagreements.iter().for_each(|disagreement| println!("{disagreement}"));
    assert_eq!(disagreements.len(), 0);
}
