//! ECK, Elastic's operator. Its budgets allow nothing while the cluster is not green.

use crate::api::OperatorName;
use crate::groups::{About, Case, Group, Operator, OperatorBudget, Remedy};
use crate::model::Budget;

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
        let is_green =
            case.profile.and_then(|profile| profile.resource.as_ref()).is_some_and(|it| {
                let resource = it.find(case.world.snapshot, case.pod);
                resource.is_some_and(|resource| it.ill_health(resource).is_none())
            });
        Some(OperatorBudget::Managed(if is_green && budget.observed && budget.spares_none() {
            Remedy::action(
                "ECK spares no node of a cluster that has a single master, data or ingest node; \
                 add one to the Elasticsearch's nodeSets",
            )
        } else {
            Remedy::wait("ECK lets a node go once the others are up and the cluster is green")
        }))
    }
}
