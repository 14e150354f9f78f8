//! Whether a restart of its Deployment would bring a pod's successor up before the pod goes.

use jiff::SignedDuration;

use crate::api::{Action, Attempt, Rule};
use crate::groups::{Case, Group};
use crate::model::{Key, Name, Pod, Shared, Workload};
use crate::rules::replacement::deployment_of;

/// The part of a hand-over's time that is kept for the new pod to start.
const TO_START: SignedDuration = SignedDuration::from_mins(1);

/// Each completes "it cannot be surged, as".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("its strategy stops an old pod first")]
    Strategy,
    #[error("its rollout is paused or under way")]
    Rollout,
    #[error("two nodes cannot mount its claim {0} at once")]
    Claim(Name),
    #[error("its minReadySeconds of {0} would outlast a hand-over")]
    SlowToCount(u32),
    #[error("ResourceQuota {0} has too little {1} left")]
    Quota(Name, Name),
    #[error("no other node is known to have a place for the new pod")]
    NoPlace,
}

/// Whether the caller can surge, and the pod is under a budget that would never let it go.
pub fn only_budget_holds(case: &Case) -> bool {
    let budgets = || case.world.snapshot.budgets_of(case.pod);
    case.caller().can.surge
        && matches!(budgets()[..], [budget] if budget.owner.is_none() && budget.spares_none())
        && deployment_of(case).is_some()
}

pub(super) fn action(case: &Case, group: &Group) -> Option<Action> {
    let deployment = deployment_of(case)?;
    // A restart replaces every replica, which only a whole and plain workload can bear.
    let is_whole = || {
        group.reference.is_workload() && !group.has(Rule::Quorum) && group.in_turn().can_spare_one()
    };
    let is_needed = group.size == 1 || (only_budget_holds(case) && is_whole());
    (is_needed && check(case, deployment).is_ok())
        .then(|| Action::Surge { deployment: deployment.key.name.clone() })
}

/// Why the pod is not surged, if it is a Deployment's that needs it.
pub fn obstacle(case: &Case) -> Option<Obstacle> {
    let is_needed = |it: &&Workload| it.replicas == 1 || only_budget_holds(case);
    check(case, deployment_of(case).filter(is_needed)?).err()
}

fn check(case: &Case, deployment: &Workload) -> Result<(), Obstacle> {
    let (snapshot, namespace) = (case.world.snapshot, &case.pod.key.namespace);
    let (rollout, min_ready) = (deployment.rollout, deployment.min_ready_seconds);
    let is_unshared = |it: &&Name| snapshot.claim(namespace, it).is_none_or(|it| it.single_writer);
    let quotas = snapshot.quotas.in_namespace(namespace);
    let full = quotas.iter().find_map(|it| Some((&it.key.name, it.lacks(&case.pod.spec)?)));
    if !rollout.surges_first {
        Err(Obstacle::Strategy)
    } else if rollout.paused || rollout.in_progress {
        Err(Obstacle::Rollout)
    } else if let Some(claim) = case.pod.claims.iter().find(is_unshared) {
        Err(Obstacle::Claim(claim.clone()))
    } else if i64::from(min_ready) > (Attempt::LIMIT - TO_START).as_secs() {
        Err(Obstacle::SlowToCount(min_ready))
    } else if let Some((quota, resource)) = full {
        Err(Obstacle::Quota(quota.clone(), resource.clone()))
    } else if has_places(case, deployment) {
        Ok(())
    } else {
        Err(Obstacle::NoPlace)
    }
}

/// Each new pod frees an old one's place, but not on this node. So several replicas need a second.
fn has_places(case: &Case, deployment: &Workload) -> bool {
    // The new pod has a new hash, which anti-affinity may go by.
    let mut template = deployment.template.clone();
    let hash = ("pod-template-hash".into(), "surge".into());
    template.labels = Shared::new(template.labels.iter().cloned().chain([hash]).collect());
    let (namespace, closed) = (&case.pod.key.namespace, Some(case.node.name()));
    let placement = case.world.search(namespace, &template).closing(closed).run();
    let has_second = || {
        let mut draft = case.world.draft();
        ["first surge", "second surge"].into_iter().all(|name| {
            let (key, labels) = (Key::new(namespace.clone(), name), template.labels.clone());
            draft.schedule(Pod { key, labels, ..case.pod.clone() }, &template, closed).is_some()
        })
    };
    placement.found.is_ok()
        && placement.unmodelled.is_none()
        && (deployment.replicas <= 1 || has_second())
}
