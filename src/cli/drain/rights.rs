//! Who runs the command, and whether they may do all that it needs.

use anyhow::ensure;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::PostParams;
use kube::{Api, Client};

use crate::api::{Finish, Handover, Reason};
use crate::cli::load;
use crate::cluster::access::{self, Right};
use crate::cluster::bounded;
use crate::drain::Store;
use crate::groups::Caller;
use crate::model::Name;
use crate::plan::roll::Schedule;
use crate::store::Kind;

pub async fn who_am_i(client: &Client) -> anyhow::Result<Caller> {
    let (api, params) = (Api::all(client.clone()), PostParams::default());
    let review = bounded(api.create(&params, &SelfSubjectReview::default())).await;
    let review = review.map_err(|error| load::explain("reach the cluster", error))?;
    let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
    let pod =
        user.extra.and_then(|mut it| it.remove("authentication.kubernetes.io/pod-uid")?.pop());
    Ok(Caller::new(user.username.unwrap_or_default(), pod.map(Name::from)))
}

pub async fn require(client: &Client, rights: &[Right]) -> anyhow::Result<()> {
    let missing = access::missing(client, rights).await;
    let missing = missing.map_err(|error| load::explain("check your rights", error))?;
    ensure!(
        missing.is_empty(),
        "you may not {}. Nothing was changed. The ClusterRole drainguard-drain has what is needed",
        missing.join(", ")
    );
    Ok(())
}

pub fn to_roll(finish: Finish) -> Vec<Right> {
    let on_nodes: &[&str] =
        if finish == Finish::Delete { &["patch", "delete"] } else { &["patch"] };
    let mut rights = access::to_judge();
    rights.push(Store::right());
    rights.extend([Right::new(on_nodes, Kind::NODE), Right::new(&["create"], "pods/eviction")]);
    rights.push(Right::new(
        &["list"],
        "validatingwebhookconfigurations.admissionregistration.k8s.io",
    ));
    rights
}

pub fn for_plan(schedule: &Schedule, namespace: Option<&str>) -> Vec<Right> {
    let actions = [
        (Reason::SurgeInProgress, Handover::Surge),
        (Reason::SwitchoverInProgress, Handover::Switchover),
    ];
    let used = actions
        .into_iter()
        .filter(|it| schedule.concerns().any(|concern| concern.reason == Some(it.0)));
    let leases =
        namespace.map(|it| Right::new(&["get", "create", "update"], access::LEASES).within(it));
    used.flat_map(|(_, action)| access::to_hand_over(action)).chain(leases).collect()
}
