//! Restarts a Deployment as `kubectl rollout restart` does, so that its new pod comes up first.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde::Deserialize;
use serde_json::json;

use super::Start;
use crate::api::Attempt;
use crate::cluster::{ApiError, NAME, bounded};
use crate::model::Workload;

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
const UNDONE: &str = "the Deployment has been changed, or its owner undoes the restart";

pub async fn begin(client: &Client, attempt: &Attempt, name: &str) -> Result<Start, ApiError> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("apps", "v1", "Deployment"));
    let api =
        Api::<DynamicObject>::namespaced_with(client.clone(), &attempt.pod.namespace, &resource);
    let object = bounded(api.get(name)).await?;
    let stamp = attempt.started.to_string();
    let is_stamped = |object: &DynamicObject| {
        object.data["spec"]["template"]["metadata"]["annotations"][RESTARTED_AT] == stamp.as_str()
    };
    if is_stamped(&object) {
        return Ok(Start::Waiting);
    }
    let deployment = Workload::deserialize(serde_json::to_value(&object)?)?;
    let rollout = deployment.rollout;
    if rollout.in_progress {
        // Someone else's rollout replaces the pod just as well.
        return Ok(Start::Waiting);
    }
    let has_changed = attempt.generation.is_some_and(|it| deployment.generation > it);
    if has_changed || rollout.paused || !rollout.surges_first {
        return Ok(Start::Impossible(UNDONE));
    }
    let patch = json!({
        "metadata": {"resourceVersion": object.resource_version()},
        "spec": {"template": {"metadata": {"annotations": {RESTARTED_AT: stamp}}}},
    });
    let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
    if !is_stamped(&bounded(api.patch(name, &params, &Patch::Merge(patch))).await?) {
        return Ok(Start::Impossible(UNDONE));
    }
    Ok(Start::Began(format!(
        "restarted Deployment {}, so that a successor of {} comes up first",
        deployment.key, attempt.pod.name
    )))
}
