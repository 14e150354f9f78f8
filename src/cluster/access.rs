//! Asks the API server what drainguard may do, so that a missing verb is named before it is needed.

use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};
use strum::IntoEnumIterator;

use super::{ApiError, bounded};
use crate::engine::Handover;
use crate::model::Kind;

/// Verbs on a resource, which is written as `plural[/subresource][.group]`.
#[derive(Clone, Default, PartialEq)]
pub struct Need {
    verbs: &'static [&'static str],
    resource: String,
    namespace: Option<String>,
    name: Option<&'static str>,
}

impl Need {
    pub fn new(verbs: &'static [&'static str], resource: impl ToString) -> Self {
        Self { verbs, resource: resource.to_string(), ..Self::default() }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }
}

/// Without these, no answer can be trusted.
pub fn to_guard(namespace: &str) -> Vec<Need> {
    let mut needs: Vec<Need> = Kind::iter()
        .filter(|kind| *kind != Kind::MonList)
        .map(|kind| Need::new(&["list", "watch"], kind))
        .collect();
    needs.extend([Kind::Pod, Kind::Node].map(|kind| Need::new(&["get"], kind)));
    needs.push(
        Need::new(&["get", "list", "create", "update", "delete"], "leases.coordination.k8s.io")
            .within(namespace),
    );
    needs
}

pub fn to_audit() -> Vec<Need> {
    vec![
        Need::new(&["create"], "events"),
        Need::new(&["get", "create", "update", "delete"], Kind::Record),
        Need::new(&["patch"], "drainpolicies/status.drainguard.dev"),
    ]
}

pub fn to_hand_over(action: Handover) -> Vec<Need> {
    match action {
        Handover::Switchover => [Kind::PatroniConfigMap, Kind::PatroniEndpoints]
            .map(|kind| Need::new(&["get", "create", "patch"], kind))
            .into(),
        Handover::Surge => vec![Need::new(&["get", "patch"], Kind::Deployment)],
    }
}

/// What is not permitted, each as `verb resource`.
pub async fn missing(client: &Client, needs: &[Need]) -> Result<Vec<String>, ApiError> {
    let mut missing = Vec::new();
    for need in needs {
        let answers =
            try_join_all(need.verbs.iter().map(|verb| is_allowed(client, need, verb))).await?;
        let place = need
            .namespace
            .as_ref()
            .map(|namespace| format!(" in namespace {namespace}"))
            .unwrap_or_default();
        let refused = need.verbs.iter().zip(answers).filter(|(_, allowed)| !allowed);
        missing.extend(refused.map(|(verb, _)| format!("{verb} {}{place}", need.resource)));
    }
    Ok(missing)
}

async fn is_allowed(client: &Client, need: &Need, verb: &str) -> Result<bool, ApiError> {
    let (path, group) = need.resource.split_once('.').unwrap_or((&need.resource, ""));
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let attributes = ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        namespace: need.namespace.clone(),
        name: need.name.map(String::from),
        ..ResourceAttributes::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let answer = bounded(Api::all(client.clone()).create(&PostParams::default(), &review)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}
