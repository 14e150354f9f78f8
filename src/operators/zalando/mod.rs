//! Zalando's Postgres operator: what it does on a cordon, and its budgets. Its members are Patroni's.

#[cfg(test)]
mod tests;

use crate::api::OperatorName;
use crate::api::command;
use crate::groups::{About, Case, Group, Operator, OperatorBudget, Remedy, SolePrimary};
use crate::model::{Budget, Pod};

#[derive(Debug)]
pub struct Zalando;

impl Operator for Zalando {
    fn about(&self) -> About {
        About::serving(|profile| profile.operator == Some(OperatorName::Zalando))
    }

    fn sole_primary(&self, pod: &Pod) -> Option<SolePrimary> {
        let patch = r#"{"spec":{"numberOfInstances":2}}"#;
        let command = pod.labels.get("cluster-name").map(|name| {
            command::patch(
                "postgresqls.acid.zalan.do",
                &pod.key.sibling(name.clone()),
                "merge",
                patch,
            )
        });
        let risk = Some("its operator may delete it by itself once the node is cordoned");
        Some(SolePrimary { risk, command, ..SolePrimary::default() })
    }

    fn budget(&self, case: &Case, own: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
        if case.pod.labels.has("critical-operation", "true")
            && budget.key.name.ends_with("-critical-op-pdb")
        {
            let exit = "the operator lets go once its bootstrap or major upgrade has ended";
            return Some(OperatorBudget::Temporary(Remedy::wait(exit)));
        }
        own?;
        let switch = "set enable_pod_disruption_budget to false in the operator's configuration";
        // It reacts to a cordon, but not to an autoscaler's taint.
        let frees_primary = case.node.cordoned.then(|| {
            Remedy::wait(format!(
                "the operator moves the role off a cordoned node, once, unless the node still has \
                 its node_readiness_label, and only within the cluster's maintenanceWindows; \
                 if it does not, switch over, or {switch}"
            ))
        });
        Some(OperatorBudget::Plain { switch, frees_primary })
    }
}
