//! Asks the API server what drainguard may do, so that a missing verb is named before it is needed.

use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::api::PostParams;
use kube::{Api, Client};

use super::{ApiError, bounded};
use crate::api::Handover;
use crate::operators;
use crate::policy::Policy;
use crate::store::{Fetch, Kind};

pub const LEASES: &str = "leases.coordination.k8s.io";

/// Verbs on a resource, which is written as `plural[/subresource][.group]`.
#[derive(Clone, Default, PartialEq)]
pub struct Right {
    verbs: &'static [&'static str],
    resource: String,
    namespace: Option<String>,
    name: Option<&'static str>,
}

impl Right {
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
pub fn to_guard(namespace: &str) -> Vec<Right> {
    let leases = Right::new(&["get", "list", "create", "update", "delete"], LEASES);
    [to_judge(), vec![leases.within(namespace)]].concat()
}

/// To keep a cache, and to read a pod and its node live.
pub fn to_judge() -> Vec<Right> {
    let mut rights: Vec<Right> = Policy::built_in(operators::catalog())
        .kinds()
        .into_iter()
        .filter(|kind| !kind.is_optional && !matches!(kind.fetch, Fetch::Named(_)))
        .map(|kind| Right::new(&["list", "watch"], kind))
        .collect();
    rights.extend([Kind::POD, Kind::NODE].map(|kind| Right::new(&["get"], kind)));
    rights
}

pub fn to_audit() -> Vec<Right> {
    vec![
        Right::new(&["create"], "events"),
        Right::new(&["get", "list", "watch", "create", "update", "delete"], Kind::RECORD),
        Right::new(&["patch"], "drainpolicies/status.drainguard.dev"),
    ]
}

pub fn to_hand_over(action: Handover) -> Vec<Right> {
    match action {
        Handover::Switchover => operators::ALL
            .iter()
            .filter_map(|operator| operator.about().switchover)
            .flat_map(|switchover| switchover.kinds())
            .map(|kind| Right::new(&["get", "create", "patch"], kind))
            .collect(),
        Handover::Surge => vec![Right::new(&["get", "patch"], Kind::DEPLOYMENT)],
    }
}

/// What is not permitted, each as `verb resource`.
pub async fn missing(client: &Client, rights: &[Right]) -> Result<Vec<String>, ApiError> {
    let mut missing = Vec::new();
    for right in rights {
        let answers =
            try_join_all(right.verbs.iter().map(|verb| is_allowed(client, right, verb))).await?;
        let place = right
            .namespace
            .as_ref()
            .map(|namespace| format!(" in namespace {namespace}"))
            .unwrap_or_default();
        let refused = right.verbs.iter().zip(answers).filter(|(_, allowed)| !allowed);
        missing.extend(refused.map(|(verb, _)| format!("{verb} {}{place}", right.resource)));
    }
    Ok(missing)
}

async fn is_allowed(client: &Client, right: &Right, verb: &str) -> Result<bool, ApiError> {
    let (path, group) = right.resource.split_once('.').unwrap_or((&right.resource, ""));
    let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
    let attributes = ResourceAttributes {
        verb: Some(verb.into()),
        group: Some(group.into()),
        resource: Some(resource.into()),
        subresource: Some(subresource.into()),
        namespace: right.namespace.clone(),
        name: right.name.map(String::from),
        ..ResourceAttributes::default()
    };
    let spec =
        SelfSubjectAccessReviewSpec { resource_attributes: Some(attributes), ..Default::default() };
    let review = SelfSubjectAccessReview { spec, ..Default::default() };
    let answer = bounded(Api::all(client.clone()).create(&PostParams::default(), &review)).await?;
    Ok(answer.status.is_some_and(|status| status.allowed))
}
