//! CloudNativePG: its instances, when it moves the primary, and its budgets.

mod cluster;
#[cfg(test)]
mod tests;

use self::cluster::{CLUSTER_LABEL, CLUSTERS, Cluster};
use crate::api::OperatorName;
use crate::api::command;
use crate::groups::{
    About, Case, Declared, Group, GroupRef, Operator, OperatorBudget, Remedy, Shortfall,
    SolePrimary, Unknown,
};
use crate::model::{Budget, Name, Pod};
use crate::policy::Profile;
use crate::store::{Query, Snapshot};

#[derive(Debug)]
pub struct Cnpg;

impl Operator for Cnpg {
    fn about(&self) -> About {
        About {
            kinds: &[CLUSTERS],
            ..About::serving(|profile| profile.operator == Some(OperatorName::CloudNativePG))
        }
    }

    fn reads(&self, _: &GroupRef, pod: &Pod) -> Vec<Query> {
        let query = |name: &Name| Query::within(CLUSTERS, &pod.key.namespace).named(name.clone());
        pod.labels.get(CLUSTER_LABEL).map(query).into_iter().collect()
    }

    fn declared(&self, snapshot: &Snapshot, _: &Profile, pods: &[&Pod]) -> Option<Declared> {
        let size = Cluster::of(snapshot, pods.first()?)?.instances;
        Some(Declared { size, voters: size, one_at_a_time: 0 })
    }

    fn observe<'a>(&self, case: &Case<'a>, group: &mut Group<'a>) -> Result<(), Unknown> {
        let Some(cluster) = Cluster::of(case.world.snapshot, case.pod) else { return Ok(()) };
        for member in group.members_mut() {
            member.caught_up = cluster.can_take_over(&member.name);
            if cluster.fences(&member.name) {
                // A fenced instance is not Ready either, which alone would seem to pass.
                member.health = Err(Shortfall::lasting("is fenced"));
                member.up = member.health.clone();
            }
        }
        Ok(())
    }

    fn sole_primary(&self, pod: &Pod) -> Option<SolePrimary> {
        let cluster = pod.key.sibling(pod.labels.get(CLUSTER_LABEL)?.clone());
        let patch = r#"{"spec":{"instances":2}}"#;
        let command = command::patch(&CLUSTERS.to_string(), &cluster, "merge", patch);
        Some(SolePrimary { command: Some(command), ..SolePrimary::default() })
    }

    fn budget(&self, case: &Case, own: Option<&Group>, budget: &Budget) -> Option<OperatorBudget> {
        // The replicas' budget has the Cluster's name, and lets one go at a time.
        if case.pod.labels.has(CLUSTER_LABEL, &budget.key.name) {
            let exit = "CloudNativePG lets a replica go once the others are back";
            return Some(OperatorBudget::Managed(Remedy::wait(exit)));
        }
        let switch = "set enablePDB to false in the Cluster";
        Some(OperatorBudget::Plain { switch, frees_primary: frees_primary(case, own?, switch) })
    }
}

/// It moves the role off any draining node, but only to a standby on a node that stays.
fn frees_primary(case: &Case, group: &Group, lift: &str) -> Option<Remedy> {
    if let Some(fenced) = group.others.iter().find(|other| other.health.is_err()) {
        return Some(Remedy::action(format!(
            "the operator moves the role only while every instance is Ready, so unfence {}",
            fenced.name
        )));
    }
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
