//! Tells the author of the DrainPolicy, in its `status`, what drainguard makes of it.

use std::time::Duration;

use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde::Deserialize;
use serde_json::json;

use super::{ApiError, Cache, access, bounded};
use crate::api::{DrainPolicy, PolicyStatus};
use crate::store::Kind;

/// RBAC for a hand-over can be granted or withdrawn at any time.
const RECHECK: Duration = Duration::from_secs(5);

pub async fn run(client: &Client, cache: &Cache) {
    let mut reported = None;
    loop {
        if let Err(error) = report(client, cache, &mut reported).await {
            tracing::warn!(%error, "cannot report the policy's status");
        }
        let _ = tokio::time::timeout(RECHECK, cache.policy_changed.notified()).await;
    }
}

async fn report(
    client: &Client,
    cache: &Cache,
    reported: &mut Option<PolicyStatus>,
) -> Result<(), ApiError> {
    let view = cache.view();
    let mut refused = Vec::new();
    for action in &view.policy.handover {
        if !access::missing(client, &access::to_hand_over(*action)).await?.is_empty() {
            refused.push(*action);
        }
    }
    cache.set_refused_handover(refused.clone());

    let Some(stored) = view.snapshot.policy() else { return Ok(()) };
    let status = PolicyStatus {
        observed_generation: stored.generation,
        valid: view.policy.errors.is_empty(),
        errors: view.policy.errors.clone(),
        handover_without_access: refused,
        resources_without_access: Kind::names(&cache.forbidden()),
    };
    let present = PolicyStatus::deserialize(&stored.status).ok();
    let is_new = reported.as_ref() != Some(&status);
    if is_new {
        tracing::info!(generation = stored.generation, mode = %view.policy.mode, errors = ?status.errors, "applied the policy");
    }
    // Two releases may read one policy differently. Each says so once, or they would never stop.
    let unanswered =
        present.as_ref().is_none_or(|present| present.observed_generation != stored.generation);
    if present.as_ref() != Some(&status) && (is_new || unanswered) {
        let (api, patch) =
            (Api::<DrainPolicy>::all(client.clone()), Patch::Merge(json!({"status": status})));
        bounded(api.patch_status(&stored.key.name, &PatchParams::default(), &patch)).await?;
    }
    *reported = Some(status);
    Ok(())
}
