//! A roll's changes to a Node.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::api::{Checkpoint, Due, Mark};
use crate::cluster::{ApiError, NAME, bounded};
use crate::model::{Autoscaler, DONE_AT, EXCLUDE_FROM_BALANCERS, INTENT, REVISIONS, Taint};
use crate::roll::due::with_revision;

/// A kubelet and several controllers write to a Node too.
const TRIES: usize = 5;

fn patch(node: &Node, set: &BTreeSet<Mark>, unset: &BTreeSet<Mark>) -> Value {
    let mut patch = json!({"metadata": {"resourceVersion": node.resource_version()}});
    for mark in set.union(unset) {
        let is_set = set.contains(mark);
        let (field, key, value) = match mark {
            Mark::Cordon => {
                patch["spec"]["unschedulable"] = json!(is_set.then_some(true));
                continue;
            }
            Mark::Queued => {
                let (key, taints) =
                    (Taint::QUEUED.key, node.spec.iter().flat_map(|it| it.taints.iter()));
                let others = taints.flatten().filter(|taint| taint.key != key).map(|it| json!(it));
                let own = is_set.then(|| json!({"key": key, "effect": "PreferNoSchedule"}));
                patch["spec"]["taints"] = others.chain(own).collect();
                continue;
            }
            Mark::Intent => ("annotations", INTENT, "reboot"),
            Mark::NoKarpenter => ("annotations", Autoscaler::Karpenter.node_opt_out(), "true"),
            Mark::NoScaleDown => ("annotations", Autoscaler::Cluster.node_opt_out(), "true"),
            Mark::NoBalancers => ("labels", EXCLUDE_FROM_BALANCERS, "true"),
            Mark::Checkpoint => ("annotations", Checkpoint::ANNOTATION, ""),
        };
        patch["metadata"][field][key] = json!(is_set.then_some(value));
    }
    patch
}

/// `None` if no Node has this name and UID.
async fn get(api: &Api<Node>, name: &str, uid: &str) -> Result<Option<Node>, ApiError> {
    Ok(bounded(api.get_opt(name)).await?.filter(|node| node.uid().as_deref() == Some(uid)))
}

/// `false` if the Node has gone.
pub async fn mark(
    client: &Client,
    (name, uid): (&str, &str),
    set: &BTreeSet<Mark>,
    unset: &BTreeSet<Mark>,
) -> Result<bool, ApiError> {
    update(client, (name, uid), |node| patch(node, set, unset)).await
}

/// Notes that the node has been done. Unlike a mark, this stays.
pub async fn record(client: &Client, node: (&str, &str), due: &Due) -> Result<bool, ApiError> {
    let patch = |node: &Node| {
        let mut notes = json!({DONE_AT: format!("{:.0}", Timestamp::now())});
        if let Some(revision) = &due.revision {
            let earlier = node.annotations().get(REVISIONS).map_or("", String::as_str);
            notes[REVISIONS] = json!(with_revision(earlier, revision));
        }
        json!({"metadata": {"resourceVersion": node.resource_version(), "annotations": notes}})
    };
    update(client, node, patch).await
}

async fn update(
    client: &Client,
    (name, uid): (&str, &str),
    patch: impl Fn(&Node) -> Value,
) -> Result<bool, ApiError> {
    let api = Api::<Node>::all(client.clone());
    let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    let mut tries = 1..TRIES;
    loop {
        let Some(node) = get(&api, name, uid).await? else { return Ok(false) };
        match bounded(api.patch(name, &params, &Patch::Merge(patch(&node)))).await {
            Err(error) if error.is_conflict() && tries.next().is_some() => {}
            patched => return patched.map(|_| true),
        }
    }
}

/// Deletes the Node only as it was seen to be cordoned. `false` if it is not.
pub async fn delete(client: &Client, name: &str, uid: &str) -> Result<bool, ApiError> {
    let api = Api::<Node>::all(client.clone());
    let Some(node) = get(&api, name, uid).await? else { return Ok(true) };
    if node.spec.as_ref().and_then(|spec| spec.unschedulable) != Some(true) {
        return Ok(false);
    }
    let same = Preconditions { uid: node.uid(), resource_version: node.resource_version() };
    bounded(api.delete(name, &DeleteParams::default().preconditions(same))).await.map(|_| true)
}
