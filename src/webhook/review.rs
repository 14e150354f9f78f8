//! Reads an AdmissionReview.
//!
//! kube's `AdmissionRequest` is not used: it builds a tree of `options`, which can take a hundred
//! times the body's size. These structs borrow from the body, and skip what drainguard does not read.

#[cfg(test)]
mod tests;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Call, Refused, Route};
use crate::api::Reason;
use crate::audit::Refusal;
use crate::backstop::registration::REVIEW_VERSION;
use crate::groups::{Caller, Eviction, NodeChange, NodeRequest, Via};
use crate::model::{Key, Name, Node};
use crate::text::{clipped, quoted};

const DEEPEST: usize = 128;
/// No Kubernetes name or UID is longer.
const LONGEST_NAME: usize = 253;

/// What the reply needs to know of the review.
#[derive(Debug)]
pub struct Envelope {
    pub(super) call: Call,
    pub api_version: Name,
    pub uid: Name,
}

#[derive(Debug)]
pub enum Question {
    Eviction(Eviction),
    Node(Box<NodeRequest>),
    /// Something that drainguard does not judge, perhaps with a warning.
    Other(Option<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Review<'a> {
    api_version: Name,
    kind: Name,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Request<'a> {
    uid: Name,
    resource: Resource,
    #[serde(default)]
    sub_resource: Name,
    #[serde(default)]
    name: Name,
    #[serde(default)]
    namespace: Name,
    operation: Name,
    #[serde(default)]
    user_info: User,
    dry_run: Option<bool>,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
    #[serde(borrow)]
    options: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Resource {
    #[serde(default)]
    group: Name,
    resource: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: Name,
    extra: Option<Extra>,
}

#[derive(Deserialize)]
struct Extra {
    #[serde(default, rename = "authentication.kubernetes.io/pod-uid")]
    pod_uid: Option<Vec<Name>>,
}

/// The same in `policy/v1` and `v1beta1`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct EvictionObject {
    delete_options: Option<DeleteOptions>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct DeleteOptions {
    grace_period_seconds: Option<i64>,
    dry_run: Option<Vec<IgnoredAny>>,
    preconditions: Option<Preconditions>,
}

#[derive(Deserialize)]
struct Preconditions {
    uid: Option<Name>,
}

/// serde limits only the depth of what it keeps, not of what it skips.
fn is_too_deep(json: &[u8]) -> bool {
    if json.iter().filter(|byte| matches!(byte, b'{' | b'[')).count() <= DEEPEST {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    json.iter().any(|byte| {
        match (in_string, std::mem::take(&mut escaped), byte) {
            (_, false, b'"') => in_string = !in_string,
            (true, false, b'\\') => escaped = true,
            (false, _, b'{' | b'[') => depth += 1,
            (false, _, b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > DEEPEST
    })
}

pub fn parse(body: &[u8], route: Route) -> Result<(Envelope, Question), Refused> {
    let malformed = |why: &dyn std::fmt::Display| {
        Refused(Refusal::Malformed, format!("the body is not an AdmissionReview: {why}"))
    };
    if is_too_deep(body) {
        return Err(Refused(
            Refusal::Malformed,
            format!("the body is nested more than {DEEPEST} deep"),
        ));
    }
    let text = std::str::from_utf8(body).map_err(|error| malformed(&error))?;
    let Review { api_version, kind, request } =
        serde_json::from_str(text).map_err(|error| malformed(&error))?;
    if kind != "AdmissionReview"
        || !matches!(api_version.as_str(), "admission.k8s.io/v1" | "admission.k8s.io/v1beta1")
    {
        return Err(malformed(&format_args!(
            "its kind is {} and its apiVersion {}",
            quoted(&kind),
            quoted(&api_version)
        )));
    }
    if request.uid.is_empty() || request.uid.len() > LONGEST_NAME {
        return Err(malformed(&"request.uid is empty or too long"));
    }

    let Resource { group, resource } = &request.resource;
    let question = match (
        route,
        group.as_str(),
        resource.as_str(),
        request.sub_resource.as_str(),
        request.operation.as_str(),
    ) {
        (Route::Eviction, "", "pods", "eviction", "CREATE") => {
            request.eviction().map_err(|why| malformed(&why))?
        }
        (Route::Pod, "", "pods", "", "DELETE") => request.deletion(),
        (Route::Node, "", "nodes", "", "UPDATE" | "DELETE") => {
            request.node().unwrap_or_else(|error| {
                Question::Other(Some(format!(
                    "{}: the Node in this request cannot be read: {error}",
                    Reason::Unverified
                )))
            })
        }
        _ => Question::Other(None),
    };
    let call = if api_version.ends_with(REVIEW_VERSION) { Call::Backstop } else { Call::Only };
    Ok((Envelope { call, api_version, uid: request.uid }, question))
}

impl Request<'_> {
    fn caller(&self) -> Caller {
        let pod_uid = self
            .user_info
            .extra
            .as_ref()
            .and_then(|extra| extra.pod_uid.as_ref()?.first().cloned());
        Caller::new(clipped(&self.user_info.username, LONGEST_NAME), pod_uid)
    }

    fn eviction(&self) -> Result<Question, String> {
        if [&self.name, &self.namespace].iter().any(|name| name.is_empty()) {
            return Err("an Eviction needs request.name and request.namespace".into());
        }
        if self.name.len().max(self.namespace.len()) > LONGEST_NAME {
            return Ok(Question::Other(None));
        }
        let object = self
            .object
            .map(|object| serde_json::from_str::<EvictionObject>(object.get()))
            .transpose();
        let options = object
            .map_err(|error| format!("request.object: {error}"))?
            .unwrap_or_default()
            .delete_options
            .unwrap_or_default();
        Ok(Question::Eviction(Eviction {
            pod: Key::new(self.namespace.clone(), self.name.clone()),
            via: Via::Evict,
            uid: options.preconditions.and_then(|preconditions| preconditions.uid),
            caller: self.caller(),
            // `kubectl drain --dry-run=server` sets only the second.
            dry_run: self.dry_run == Some(true)
                || options.dry_run.is_some_and(|stages| !stages.is_empty()),
        }))
    }

    /// A forced delete is not judged. Nor is that of a collection, which has no name.
    fn deletion(&self) -> Question {
        let options = self.options.and_then(|it| serde_json::from_str(it.get()).ok());
        let DeleteOptions { grace_period_seconds, preconditions, .. } = options.unwrap_or_default();
        let is_name = |name: &Name| (1..=LONGEST_NAME).contains(&name.len());
        if grace_period_seconds == Some(0) || !is_name(&self.name) || !is_name(&self.namespace) {
            return Question::Other(None);
        }
        Question::Eviction(Eviction {
            pod: Key::new(self.namespace.clone(), self.name.clone()),
            via: Via::Delete,
            uid: preconditions.and_then(|preconditions| preconditions.uid),
            caller: self.caller(),
            dry_run: self.dry_run == Some(true),
        })
    }

    fn node(&self) -> serde_json::Result<Question> {
        let read = |object: Option<&RawValue>| {
            serde_json::from_str::<Node>(object.map_or("null", RawValue::get))
        };
        // When a collection is deleted the request has no name, so take it from the object.
        let old = read(self.old_object)?;
        let (node, change) = match self.operation.as_str() {
            "DELETE" => (old, NodeChange::Delete),
            _ => (read(self.object)?, NodeChange::Update { old: Box::new(old) }),
        };
        if node.name().len().max(node.uid.len()) > LONGEST_NAME {
            return Ok(Question::Other(None));
        }
        Ok(Question::Node(Box::new(NodeRequest {
            node,
            change,
            caller: self.caller(),
            dry_run: self.dry_run == Some(true),
            ends_machine: false,
        })))
    }
}
