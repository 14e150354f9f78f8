//! `Downtime`: no replica will be up. It is also said of a pod that is delayed, since `Warn` mode
//! or an override may lift the delay.

use super::{budget_keeps_one, serving_in};
use crate::api::{Finding, Reason};
use crate::groups::{Case, Group, GroupRef, World, serving, spare_replicas};
use crate::model::{Pod, Service};
use crate::policy::critical::{backends, is_cluster_dns, webhooks};
use crate::text::{abridged, quoted};

pub fn judge(case: &Case, groups: &[Group]) -> Option<Finding> {
    let group = serving_in(case, groups).filter(|_| !budget_keeps_one(case))?;
    without_the_pod(case, group)
}

/// What `judge` leaves unsaid for the sake of a budget, which may have been lifted a moment ago.
pub fn if_its_budget_yields(case: &Case) -> Option<Finding> {
    let is_at_stake =
        case.pod.is_replica() && budget_keeps_one(case) && spare_replicas(case).is_none();
    let groups =
        [is_at_stake.then(|| Group::observe(case, GroupRef::ordinary(case.world, case.pod)))?];
    without_the_pod(case, serving_in(case, &groups)?)
}

fn without_the_pod(case: &Case, group: &Group) -> Option<Finding> {
    let (pod, title, absences) =
        (&case.pod.key, group.title(), group.last_member().shortage(case)?);
    let mut risk = match group.size {
        ..=1 => format!("{title} will be down until it restarts, as {pod} is its only replica"),
        _ => format!(
            "{title} will be down, as {pod} is its last replica that is up: {}",
            absences.text
        ),
    };
    if case.profile.is_some_and(|profile| profile.loses_copy(case.pod)) {
        risk += ". Its data is in an emptyDir, and goes with it";
    }
    let consequences = consequences(case.world, case.pod);
    if !consequences.is_empty() {
        risk += &format!(". Meanwhile {consequences}");
    }
    Some(Finding::warn(Reason::Downtime, risk))
}

/// Whether a pod of another workload would still answer for this Service.
pub fn has_other_backing(world: World, service: &Service, pod: &Pod) -> bool {
    let (snapshot, owner) = (world.snapshot, world.snapshot.top_owner(pod));
    let pods = snapshot.pods.select(&pod.key.namespace, &service.selector);
    pods.iter().any(|other| serving(world, other).is_ok() && snapshot.top_owner(other) != owner)
}

/// What fails while the pod's workload is down, as clauses. Empty if nothing is known to.
fn consequences(world: World, pod: &Pod) -> String {
    let snapshot = world.snapshot;
    let is_lost = |service: &Service| !has_other_backing(world, service, pod);
    let mut clauses = Vec::new();
    if is_cluster_dns(snapshot, pod) {
        clauses.push("cluster DNS fails".to_owned());
    }
    clauses.extend(webhooks(snapshot, pod).filter(|it| is_lost(it.1)).map(|(backend, _)| {
        let what = if backend.new_pods.is_some() { "pod creation" } else { "every request" };
        format!("{what} that the fail-closed webhook {} covers fails", quoted(&backend.name))
    }));
    let apis = backends(snapshot, &snapshot.api_services, pod).filter(|it| is_lost(it.1));
    clauses.extend(apis.map(|(backend, _)| format!("the API {} is unavailable", backend.name)));
    let mut services = snapshot.services_of(pod);
    services.retain(|service| is_lost(service));
    clauses.extend(
        services.iter().filter_map(|it| {
            Some(format!("the {} Service {} has no endpoint", it.exposure?, it.key))
        }),
    );
    if clauses.is_empty() {
        clauses.extend(services.iter().map(|it| format!("Service {} has no endpoint", it.key)));
    }
    clauses.sort();
    clauses.dedup();
    abridged(clauses, ", and ")
}
