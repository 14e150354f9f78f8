//! Workloads that look stateful but have no profile, and a starting profile for each.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::StoredPolicy;
use crate::groups::World;
use crate::model::{Name, Owner, OwnerKind, Pod};
use crate::text::{digest, plain};

const PRIMARY_ROLES: [&str; 3] = ["primary", "master", "leader"];

#[derive(Serialize)]
pub struct Unprofiled {
    namespace: Name,
    kind: Name,
    name: Name,
    replicas: usize,
    /// `None` if no labels single out its pods.
    profile: Option<Value>,
}

/// The pod belongs to a StatefulSet, or belongs to an operator and has a volume claim.
fn looks_stateful(pod: &Pod, owner: &Owner) -> bool {
    owner.kind == OwnerKind::StatefulSet
        || (owner.kind == OwnerKind::Other && !pod.claims.is_empty() && !pod.is_task())
}

pub fn find(world: World) -> Vec<Unprofiled> {
    let snapshot = world.snapshot;
    let mut workloads = BTreeMap::new();
    for pod in snapshot.pods.iter().filter(|pod| pod.is_active()) {
        let Some(owner) = pod.owner.as_deref().filter(|it| looks_stateful(pod, it)) else {
            continue;
        };
        let key = (&pod.key.namespace, &owner.name, &owner.kind_name);
        workloads.entry(key).or_insert((owner, Vec::new())).1.push(pod);
    }
    let has_profile = |pod: &&Pod| {
        world.policy.profile_of(snapshot, pod).is_some_and(|it| !it.is_critical_service)
    };
    workloads.retain(|_, (_, pods)| !pods.iter().any(has_profile));
    let describe =
        |((namespace, name, kind), (owner, pods)): ((&Name, &Name, &Name), (_, Vec<_>))| {
            let workload = snapshot.workload(namespace, owner);
            let replicas = workload.map_or(pods.len(), |workload| workload.replicas);
            let labels: BTreeMap<&Name, &Name> = match workload {
                Some(workload) => workload.selector.fixed().collect(),
                None => shared_labels(&pods),
            };
            let profile = (!labels.is_empty()).then(|| profile(name, &labels, &pods, replicas));
            let (namespace, kind, name) = (namespace.clone(), kind.clone(), name.clone());
            Unprofiled { namespace, kind, name, replicas, profile }
        };
    workloads.into_iter().map(describe).collect()
}

fn shared_labels<'a>(pods: &[&'a Pod]) -> BTreeMap<&'a Name, &'a Name> {
    let labels = pods.iter().take(1).flat_map(|pod| pod.labels.iter());
    let shared = labels.filter(|(key, value)| pods.iter().all(|pod| pod.labels.has(key, value)));
    shared.map(|(key, value)| (key, value)).collect()
}

/// A label by which exactly one of several pods claims to lead.
fn primary_label<'a>(pods: &[&'a Pod]) -> Option<&'a (Name, Name)> {
    let labels = pods.iter().flat_map(|pod| pod.labels.iter());
    labels.filter(|(_, value)| PRIMARY_ROLES.contains(&value.as_str())).find(|(key, value)| {
        pods.len() > 1 && pods.iter().filter(|pod| pod.labels.has(key, value)).count() == 1
    })
}

fn profile(name: &str, labels: &BTreeMap<&Name, &Name>, pods: &[&Pod], replicas: usize) -> Value {
    // Its name must not replace a built-in profile, nor clash with another suggestion.
    let selector = json!({"matchLabels": labels});
    let stem: String = name.replace('.', "-").chars().take(48).collect();
    let name = format!("{stem}-{}", &digest(&[selector.to_string().as_str()])[..6]);
    let mut profile = json!({"name": name, "selector": selector});
    profile["rules"] = match primary_label(pods) {
        Some((key, value)) => {
            profile["primary"] = json!({"matchLabels": {key.as_str(): value}});
            json!(["primary"])
        }
        None if replicas >= 3 => json!(["quorum"]),
        None => json!(["replacement"]),
    };
    profile
}

pub fn text(workloads: &[Unprofiled]) -> String {
    let name = |it: &Unprofiled| format!("{} {}/{}", it.kind, it.namespace, it.name);
    if workloads.is_empty() {
        return String::new();
    }
    format!(
        "\nThese look stateful but have no profile, so they are guarded only as any workload is:\n\
         {}\nFor a starting profile for each, run: drainguard status --suggest\n",
        abridged_lines(workloads.iter().map(|it| format!("  {}", plain(&name(it)))).collect())
    )
}

fn abridged_lines(lines: Vec<String>) -> String {
    const SHOWN: usize = 30;
    match lines.len().checked_sub(SHOWN).filter(|more| *more > 0) {
        Some(more) => format!("{}\n  and {more} more", lines[..SHOWN].join("\n")),
        None => lines.join("\n"),
    }
}

/// The `profiles` of a DrainPolicy. Equal workloads in several namespaces share one.
pub fn suggest(workloads: &[Unprofiled]) -> anyhow::Result<String> {
    let mut seen = BTreeSet::new();
    let profiles = workloads.iter().filter_map(|workload| workload.profile.as_ref());
    let profiles: Vec<&Value> =
        profiles.filter(|it| seen.insert(it["selector"].to_string())).collect();
    Ok(format!(
        "# For the spec of the DrainPolicy \"{}\". Each rule is a guess from labels and size:\n\
         # check it against the system, and try it with drainguard check before you enforce it.\n{}",
        StoredPolicy::NAME,
        serde_saphyr::to_string(&json!({"profiles": profiles}))?
    ))
}
