//! Zalando's Postgres operator: what it does on a cordon, and its budgets. Its members are Patroni's.

#[cfg(test)]
mod tests;

use crate::api::{OperatorName, ProfileSpec};
use crate::engine::{Case, Group, Operator, Remedy, SolePrimary, remedy};
use crate::model::{Budget, Pod};

#[derive(Debug)]
pub struct Zalando;

impl Operator for Zalando {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.operator == Some(OperatorName::Zalando)
    }

    fn sole_primary(&self, pod: &Pod) -> Option<SolePrimary> {
        let patch = r#"{"spec":{"numberOfInstances":2}}"#;
        let command = pod.labels.get("cluster-name").map(|name| {
            remedy::patch(
                "postgresqls.acid.zalan.do",
                &pod.key.sibling(name.clone()),
                "merge",
                patch,
            )
        });
        let risk = Some("its operator may delete it by itself once the node is cordoned");
        Some(SolePrimary { risk, command, ..SolePrimary::default() })
    }

    fn explain_budget(&self, case: &Case, budget: &Budget) -> Option<Remedy> {
        self.temporary_budget(case, budget)
    }

    fn temporary_budget(&self, case: &Case, budget: &Budget) -> Option<Remedy> {
        let is_critical = case.pod.labels.has("critical-operation", "true")
            && budget.key.name.ends_with("-critical-op-pdb");
        is_critical.then(|| {
            Remedy::wait("the operator lets go once its bootstrap or major upgrade has ended")
        })
    }

    fn budget_switch(&self) -> Option<&'static str> {
        Some("set enable_pod_disruption_budget to false in the operator's configuration")
    }

    /// It reacts to a cordon, but not to an autoscaler's taint.
    fn frees_primary(&self, case: &Case, _: &Group, lift: &str) -> Option<Remedy> {
        case.node.cordoned.then(|| {
            Remedy::wait(format!(
                "the operator moves the role off a cordoned node, once, unless the node still has \
                 its node_readiness_label, and only within the cluster's maintenanceWindows; \
                 if it does not, switch over, or {lift}"
            ))
        })
    }
}
