//! Asks an operator for a switchover, by the annotations that it names.

use std::collections::BTreeMap;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::Start;
use crate::api::{Action, Attempt};
use crate::cluster::{ApiError, NAME, bounded};
use crate::groups::{SwitchoverRequest, World};
use crate::rules::handover::switchover_request;

/// The operator clears only its own annotations, so this one shows that an attempt has been made.
const STAMP: &str = "drainguard.dev/attempt";

/// An operator drops a request that it cannot meet at that moment, so it is made again this often.
const ASK_AGAIN_SECONDS: i64 = 60;

pub struct Request<'a> {
    api: Api<DynamicObject>,
    blank: DynamicObject,
    attempt: &'a Attempt,
    candidate: &'a str,
    wanted: SwitchoverRequest,
    /// Names the attempt. The stamp adds the round.
    id: String,
    round: i64,
}

impl<'a> Request<'a> {
    pub fn new(client: &Client, world: World, attempt: &'a Attempt) -> Option<Self> {
        let Action::Switchover { candidate, .. } = &attempt.action else { return None };
        let wanted = switchover_request(world, attempt)?;
        let SwitchoverRequest { kind, key, labels, .. } = &wanted;
        let version = kind.api_version.rsplit('/').next()?;
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(kind.group(), version, kind.kind),
            kind.plural,
        );
        let mut blank = DynamicObject::new(&key.name, &resource);
        blank.metadata.labels =
            Some(labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect());
        Some(Self {
            api: Api::namespaced_with(client.clone(), &key.namespace, &resource),
            blank,
            attempt,
            candidate,
            wanted,
            id: format!("{}/{}", attempt.uid, attempt.started.as_millisecond()),
            round: world.now.duration_since(attempt.started).as_secs().max(0) / ASK_AGAIN_SECONDS,
        })
    }

    pub async fn submit(&self) -> Result<Start, ApiError> {
        let own = self.wanted.annotations.iter();
        let mut annotations: BTreeMap<String, String> =
            own.map(|(key, value)| (key.to_string(), value.to_string())).collect();
        annotations.insert(STAMP.into(), format!("{}/{}", self.id, self.round));
        match bounded(self.api.get_opt(&self.blank.name_any())).await? {
            Some(it) if self.last_round(&it) >= Some(self.round) || self.is_pending(&it) => {
                return Ok(Start::Waiting);
            }
            Some(object) => self.annotate(&object, json!(annotations)).await?,
            None => {
                let mut object = self.blank.clone();
                object.metadata.annotations = Some(annotations);
                let params =
                    PostParams { field_manager: Some(NAME.into()), ..PostParams::default() };
                bounded(self.api.create(&params, &object)).await?;
            }
        }
        Ok(Start::Began(format!(
            "asked {} to switch over from {} to {}",
            self.wanted.operator, self.attempt.pod, self.candidate
        )))
    }

    /// Takes back this attempt's request, if the operator has not cleared it. Someone else's stays.
    pub async fn withdraw(&self) -> Result<(), ApiError> {
        let SwitchoverRequest { annotations, foreign_annotations, .. } = &self.wanted;
        let is_own = |object: &DynamicObject| {
            let found = |key: &str| object.annotations().get(key);
            self.last_round(object).is_some()
                && annotations.iter().all(|(key, value)| found(key).is_some_and(|it| it == value))
                && foreign_annotations.iter().all(|key| found(key).is_none())
        };
        let removal = annotations.iter().map(|(key, _)| (*key, Value::Null)).collect();
        match bounded(self.api.get_opt(&self.blank.name_any())).await?.filter(is_own) {
            Some(object) => self.annotate(&object, removal).await,
            None => Ok(()),
        }
    }

    /// Whether the object holds anyone's request.
    fn is_pending(&self, object: &DynamicObject) -> bool {
        let own = self.wanted.annotations.iter().map(|(key, _)| key);
        own.chain(self.wanted.foreign_annotations)
            .any(|key| object.annotations().get(*key).is_some_and(|value| !value.is_empty()))
    }

    fn last_round(&self, object: &DynamicObject) -> Option<i64> {
        let (id, round) = object.annotations().get(STAMP)?.rsplit_once('/')?;
        round.parse().ok().filter(|_| id == self.id)
    }

    async fn annotate(&self, object: &DynamicObject, annotations: Value) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "annotations": annotations}});
        let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        bounded(self.api.patch(&object.name_any(), &params, &Patch::Merge(patch))).await.map(drop)
    }
}
