//! `RolloutDeadlocked`: a rollout whose surge pod fits only where an old pod is, and which may take
//! no old pod away.

use super::deployment_of;
use crate::api::{Finding, Outlook, Reason, command};
use crate::groups::{Case, Group};
use crate::model::Pod;
use crate::placement::Placement;

/// How many Pending replicas get a search of the nodes.
const SEARCHES: usize = 16;

pub fn judge(case: &Case, group: &Group) -> Option<Finding> {
    if case.node_comes_back() || group.reference.is_critical_service() {
        return None;
    }
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let owner = snapshot.top_owner(case.pod)?;
    let deployment = deployment_of(case).filter(|deployment| deployment.rollout.surges_first)?;
    let replicas = || {
        group.pods.iter().copied().filter(|pod| snapshot.top_owner(pod).as_ref() == Some(&owner))
    };

    // Stuck on the old pods: it fits nowhere beside them, and somewhere without them.
    let (surge, causes) = replicas()
        .filter(|pod| pod.node.is_none() && !pod.is_terminating())
        .take(SEARCHES)
        .find_map(|surge| {
            let old: Vec<&Pod> = replicas().filter(|pod| pod.owner != surge.owner).collect();
            let template = Some(surge.template()).filter(|_| !old.is_empty())?;
            let search = || case.world.search(namespace, &template);
            let beside = Some(
                search().without(old.iter().copied().filter(|pod| pod.is_terminating())).run(),
            )
            .filter(Placement::is_hopeless)?;
            beside
                .found
                .err()
                .filter(|_| !search().without(old).run().is_hopeless())
                .map(|causes| (surge, causes))
        })?;

    let risk = format!(
        "the rollout of Deployment {} is stuck: maxUnavailable is 0, and its surge pod {} cannot be placed beside the old ones: {causes}",
        deployment.key, surge.key.name
    );
    let patch = r#"'{"spec":{"strategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'"#;
    let exit = format!(
        "roll out the affinity first, then the strategy. Restore the strategy once this has finished the rollout: kubectl patch deployment {} -p {patch}",
        command::target(&deployment.key)
    );
    Some(Finding::deny(Reason::RolloutDeadlocked, Outlook::Action, risk, exit))
}
