//! CloudNativePG: where its size is, when it moves the primary, and its budgets.

#[cfg(test)]
mod tests;

use crate::api::{OperatorName, ProfileSpec, ResourceSpec};
use crate::engine::{Case, Group, Operator, Remedy};

#[derive(Debug)]
pub struct Cnpg;

impl Operator for Cnpg {
    fn serves(&self, profile: &ProfileSpec) -> bool {
        profile.operator == Some(OperatorName::CloudNativePG)
    }

    /// Set here and not in the YAML, as users' copies of the profile name only the operator.
    fn prepare(&self, profile: &mut ProfileSpec) -> Result<(), &'static str> {
        if self.serves(profile) {
            profile.resource.get_or_insert_with(|| ResourceSpec {
                api_version: "postgresql.cnpg.io/v1".into(),
                kind: "Cluster".into(),
                name_label: Some("cnpg.io/cluster".into()),
                size: Some(".spec.instances".into()),
                ..ResourceSpec::default()
            });
        }
        Ok(())
    }

    fn budget_switch(&self) -> Option<&'static str> {
        Some("set enablePDB to false in the Cluster")
    }

    /// It moves the role off any draining node, but only to a standby on a node that stays.
    fn frees_primary(&self, case: &Case, group: &Group, lift: &str) -> Option<Remedy> {
        if !case.node.is_draining() {
            return None;
        }
        let nodes = || group.other_pods().filter_map(|other| case.world.snapshot.node_of(other));
        let all_draining = nodes().all(|node| node.is_draining());
        Some(match nodes().find(|node| all_draining && node.name() != case.node.name()) {
            Some(node) => Remedy::action(format!(
                "drain {} first, so that a standby can take over, or {lift}",
                node.name()
            )),
            None => Remedy::wait(format!(
                "the operator moves the role off a draining node; if it does not, {lift}"
            )),
        })
    }
}
