//! Leaves an Event on a pod or a node.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use super::{ApiError, NAME, bounded};
use crate::api::Subject;
use crate::text::clipped;

pub struct Notice {
    pub about: Subject,
    pub is_warning: bool,
    pub reason: String,
    pub action: String,
    pub message: String,
}

pub async fn publish(client: &Client, notice: Notice) -> Result<(), ApiError> {
    let Subject { kind, namespace, name, uid } = notice.about;
    let (namespace, now) =
        (Some(namespace).filter(|it| !it.is_empty()), Some(Time(Timestamp::now())));
    let api = Api::namespaced(client.clone(), namespace.as_deref().unwrap_or("default"));
    let event = Event {
        metadata: ObjectMeta { generate_name: Some(format!("{NAME}-")), ..ObjectMeta::default() },
        involved_object: ObjectReference {
            api_version: Some("v1".into()),
            kind: Some(kind.to_string()),
            namespace,
            name: Some(name),
            uid: Some(uid),
            ..ObjectReference::default()
        },
        type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.into()),
        reason: Some(notice.reason),
        action: Some(notice.action),
        message: Some(clipped(&notice.message, 1024).into()),
        source: Some(EventSource { component: Some(NAME.into()), host: None }),
        reporting_component: Some(NAME.into()),
        first_timestamp: now.clone(),
        last_timestamp: now,
        count: Some(1),
        ..Event::default()
    };
    bounded(api.create(&PostParams::default(), &event)).await.map(drop)
}
