//! Zalando's Postgres operator: what it does on a cordon, and its budgets. Its members are Patroni's.

#[cfg(test)]
mod tests;

use crate::api::{OperatorName, ProfileSpec};
use crate::engine::{Case, Group, Operator, Remedy};

#[derive(Debug)]
pub struct Zalando;

impl Operator for Zalando {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.operator == Some(OperatorName::Zalando)
    }

    fn sole_primary_risk(&self) -> Option<&'static str> {
        Some("its operator may delete it by itself once the node is cordoned")
    }

    fn budget_switch(&self) -> Option<&'static str> {
        Some("set enable_pod_disruption_budget to false in the operator's configuration")
    }

    /// It reacts to a cordon, but not to an autoscaler's taint.
    fn frees_primary(&self, case: &Case, _: &Group, lift: &str) -> Option<Remedy> {
        case.node.cordoned.then(|| {
            Remedy::wait(format!(
                "the operator moves the role off a cordoned node, once; \
                 if it does not, switch over, or {lift}"
            ))
        })
    }
}
