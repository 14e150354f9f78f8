//! A run in a pod. Nobody reads a Job's log, so its failures are stored for `status` and the metrics.

use jiff::Timestamp;
use k8s_openapi::api::batch::v1::Job;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};

use super::claim;
use crate::api::Roll;
use crate::cli::load;
use crate::cluster::bounded;
use crate::drain::Store;
use crate::groups::Caller;
use crate::model::{Name, OwnerKind};
use crate::plan::roll::Home;
use crate::roll::opening::{Wish, new_id};
use crate::store::Snapshot;
use crate::text::clipped;

/// The Job that this process runs in.
pub struct OwnJob {
    pub uid: Name,
    pub created: Timestamp,
}

/// Finds the pod to which the caller's token is bound.
pub fn home(snapshot: &Snapshot, caller: &Caller) -> Home {
    let account =
        caller.user.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'));
    let pod = account.zip(caller.pod_uid.as_ref()).and_then(|((namespace, _), uid)| {
        snapshot.pods.in_namespace(namespace).into_iter().find(|pod| pod.uid.is(uid))
    });
    Home {
        pod: pod.map(|pod| pod.key.clone()),
        node: pod.and_then(|pod| pod.node_name().cloned()),
        namespaces: Vec::from_iter(pod.map(|pod| pod.key.namespace.clone())),
    }
}

pub async fn own_job(
    client: &Client,
    snapshot: &Snapshot,
    home: &Home,
) -> anyhow::Result<Option<OwnJob>> {
    let pod = home.pod.as_ref().and_then(|pod| snapshot.pods.get(pod));
    let pod = pod.filter(|pod| pod.is_owned_by(OwnerKind::Job));
    let Some((pod, owner)) = pod.and_then(|pod| Some((pod, pod.owner.as_ref()?))) else {
        return Ok(None);
    };
    let named = ListParams::default().fields(&format!("metadata.name={}", owner.name));
    let listed =
        bounded(Api::<Job>::namespaced(client.clone(), &pod.key.namespace).list_metadata(&named))
            .await;
    let job = listed.map_err(|error| load::explain("read this pod's Job", error))?.items.pop();
    Ok(job.and_then(|job| {
        Some(OwnJob { uid: job.uid()?.into(), created: job.creation_timestamp()?.0 })
    }))
}

/// Stores why a run has ended before it had a plan.
pub async fn note_failure(
    store: &Store,
    wish: &Wish,
    user: Name,
    cause: &str,
) -> anyhow::Result<()> {
    let (seen, selector, now) = (store.read().await?.all, wish.selector_text(), Timestamp::now());
    let is_same = |it: &&Roll| {
        it.selector == selector && it.finish == wish.finish && it.due.is_like(&wish.due)
    };
    let roll = seen.iter().find(is_same).cloned().unwrap_or_else(|| Roll {
        id: new_id(&user, now),
        finish: wish.finish,
        selector: selector.clone(),
        due: wish.due.clone(),
        user,
        began: now,
        renewed: now,
        is_paused: true,
        ..Roll::default()
    });
    // Only a selector finds a roll with no nodes again.
    if selector.is_none() || roll.may_be_running(now) {
        return Ok(());
    }
    claim::leave(store, &seen, Roll { failure: Some(clipped(cause, 1000).into()), ..roll }).await
}
