//! ECK, Elastic's operator. Its budgets allow nothing while the cluster is not green.

use jiff::SignedDuration;

use crate::api::OperatorName;
use crate::groups::{About, Case, Group, Operator, OperatorBudget, Remedy};
use crate::model::Budget;

/// Shards recover for a while after a node has come back.
const RECOVERS_WITHIN: SignedDuration = SignedDuration::from_mins(30);

fn has_long_been_whole(case: &Case, budget: &Budget) -> bool {
    let (world, Some(selector)) = (case.world, &budget.selector) else { return false };
    let pods = world.snapshot.pods.select(&budget.key.namespace, selector);
    budget.healthy >= budget.desired
        && pods.iter().all(|pod| pod.ready_for(world.now).is_some_and(|it| it >= RECOVERS_WITHIN))
}

#[derive(Debug)]
pub struct Eck;

impl Operator for Eck {
    fn about(&self) -> About {
        About::serving(|profile| profile.operator == Some(OperatorName::Eck))
    }

    fn budget(&self, case: &Case, _: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
        let cluster = case.pod.labels.get("elasticsearch.k8s.elastic.co/cluster-name")?;
        if !budget.key.name.starts_with(&format!("{cluster}-es-default")) {
            return None;
        }
        let is_ill = case
            .profile
            .and_then(|profile| profile.resource.as_ref())
            .and_then(|it| Some(it.ill_health(it.find(case.world.snapshot, case.pod)?).is_some()));
        Some(OperatorBudget::Managed(
            if is_ill == Some(false) && budget.observed && budget.spares_none() {
                Remedy::action(
                    "ECK spares no node of a cluster that has a single master, data or ingest node; \
                 add one to the Elasticsearch's nodeSets",
                )
            } else if is_ill == Some(true) && has_long_been_whole(case, budget) {
                Remedy::action(
                    "ECK's budget allows nothing until the cluster is green, and it has stayed otherwise \
                 with all its nodes up; mend its unassigned shards, or set the Elasticsearch's \
                 spec.podDisruptionBudget",
                )
            } else {
                Remedy::wait("ECK lets a node go once the others are up and the cluster is green")
            },
        ))
    }
}
