//! ECK, Elastic's operator. Its budgets allow nothing while the cluster is not green.

use crate::api::{OperatorName, ProfileSpec};
use crate::engine::{Case, Operator, Remedy};
use crate::model::Budget;

#[derive(Debug)]
pub struct Eck;

impl Operator for Eck {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.operator == Some(OperatorName::Eck)
    }

    fn explain_budget(&self, case: &Case, budget: &Budget) -> Option<Remedy> {
        let cluster = case.pod.labels.get("elasticsearch.k8s.elastic.co/cluster-name")?;
        if !budget.key.name.starts_with(&format!("{cluster}-es-default")) {
            return None;
        }
        let is_green =
            case.profile.and_then(|profile| profile.resource.as_ref()).is_some_and(|it| {
                let resource = it.find(case.world.snapshot, case.pod);
                resource.is_some_and(|resource| it.ill_health(resource).is_none())
            });
        Some(if is_green && budget.observed && budget.desired >= budget.expected {
            Remedy::action(
                "ECK spares no node of a cluster that has a single master, data or ingest node; \
                 add one to the Elasticsearch's nodeSets",
            )
        } else {
            Remedy::wait("ECK lets a node go once the others are up and the cluster is green")
        })
    }
}
