//! Asks Patroni for a switchover through its `-failover` object, as `patronictl` does.

use std::collections::BTreeMap;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use super::Start;
use crate::cluster::{ApiError, NAME, bounded};
use crate::engine::{Action, Attempt, World, patroni_store};

/// Patroni clears only its own annotations, so this one shows that an attempt has been made.
const MARK: &str = "drainguard.dev/attempt";

/// Patroni drops a request that it cannot meet at that moment, so it is made again this often.
const ASK_AGAIN_SECONDS: i64 = 60;

pub struct Request<'a> {
    api: Api<DynamicObject>,
    blank: DynamicObject,
    attempt: &'a Attempt,
    candidate: &'a str,
    /// Names the attempt. The mark adds the round.
    id: String,
    round: i64,
}

impl<'a> Request<'a> {
    pub fn new(client: &Client, world: World, attempt: &'a Attempt) -> Option<Self> {
        let Action::Switchover { scope, candidate } = &attempt.action else { return None };
        let (kind, labels) = patroni_store(world, &attempt.pod, scope)?;
        let names = kind.names();
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk("", "v1", names.kind),
            names.plural,
        );
        // Patroni's watch sees only objects with its labels.
        let mut blank = DynamicObject::new(&format!("{scope}-failover"), &resource);
        blank.metadata.labels =
            Some(labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect());
        Some(Self {
            api: Api::namespaced_with(client.clone(), &attempt.pod.namespace, &resource),
            blank,
            attempt,
            candidate,
            id: format!("{}/{}", attempt.uid, attempt.started.as_millisecond()),
            round: world.now.duration_since(attempt.started).as_secs().max(0) / ASK_AGAIN_SECONDS,
        })
    }

    pub async fn submit(&self) -> Result<Start, ApiError> {
        let mark = format!("{}/{}", self.id, self.round);
        // Without `leader` Patroni takes it as a failover, which may promote a lagging member.
        let wanted =
            [("leader", self.attempt.pod.name.as_str()), ("member", self.candidate), (MARK, &mark)];
        let wanted: BTreeMap<String, String> =
            wanted.map(|(key, value)| (key.into(), value.into())).into();
        match bounded(self.api.get_opt(&self.blank.name_any())).await? {
            Some(object) if self.last_round(&object) >= Some(self.round) || is_pending(&object) => {
                return Ok(Start::Waiting);
            }
            Some(object) => self.annotate(&object, json!(wanted)).await?,
            None => {
                let mut object = self.blank.clone();
                object.metadata.annotations = Some(wanted);
                let params =
                    PostParams { field_manager: Some(NAME.into()), ..PostParams::default() };
                bounded(self.api.create(&params, &object)).await?;
            }
        }
        Ok(Start::Began(format!(
            "asked Patroni to switch over from {} to {}",
            self.attempt.pod, self.candidate
        )))
    }

    /// Takes back this attempt's request, if Patroni has not cleared it. Someone else's stays.
    pub async fn withdraw(&self) -> Result<(), ApiError> {
        let is_own = |object: &DynamicObject| {
            let has = |key: &str, value: &str| {
                object.annotations().get(key).is_some_and(|found| found == value)
            };
            self.last_round(object).is_some()
                && has("leader", &self.attempt.pod.name)
                && has("member", self.candidate)
                && !object.annotations().contains_key("scheduled_at")
        };
        match bounded(self.api.get_opt(&self.blank.name_any())).await?.filter(is_own) {
            Some(object) => self.annotate(&object, json!({"leader": null, "member": null})).await,
            None => Ok(()),
        }
    }

    fn last_round(&self, object: &DynamicObject) -> Option<i64> {
        let (id, round) = object.annotations().get(MARK)?.rsplit_once('/')?;
        round.parse().ok().filter(|_| id == self.id)
    }

    async fn annotate(&self, object: &DynamicObject, annotations: Value) -> Result<(), ApiError> {
        let patch = json!({"metadata": {"resourceVersion": object.resource_version(), "annotations": annotations}});
        let params = PatchParams { field_manager: Some(NAME.into()), ..PatchParams::default() };
        bounded(self.api.patch(&object.name_any(), &params, &Patch::Merge(patch))).await.map(drop)
    }
}

fn is_pending(object: &DynamicObject) -> bool {
    ["leader", "member", "scheduled_at"]
        .iter()
        .any(|key| object.annotations().get(*key).is_some_and(|value| !value.is_empty()))
}
