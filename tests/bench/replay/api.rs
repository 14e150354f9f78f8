//! As much of the Kubernetes API as drainguard uses.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::Shared;
use super::selector::Filter;
use super::store::{Change, Store};
use crate::calls::{Call, Verb};
use crate::harness::text;

const ACCESS_GRANTED: &str = r#"{
    "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
    "metadata": {}, "spec": {}, "status": {"allowed": true}
}"#;

const WHO_AM_I: &str = r#"{
    "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "metadata": {},
    "status": {"userInfo": {"username": "system:serviceaccount:drainguard:drainguard"}}
}"#;

/// Each name is the `reason` of a Status.
#[derive(Clone, Copy, strum::Display)]
enum Refusal {
    BadRequest,
    NotFound,
    AlreadyExists,
    Conflict,
    Expired,
}

impl Refusal {
    fn code(self) -> StatusCode {
        match self {
            Refusal::BadRequest => StatusCode::BAD_REQUEST,
            Refusal::NotFound => StatusCode::NOT_FOUND,
            Refusal::AlreadyExists | Refusal::Conflict => StatusCode::CONFLICT,
            Refusal::Expired => StatusCode::GONE,
        }
    }

    fn status(self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "reason": self.to_string(), "message": self.to_string(), "code": self.code().as_u16(),
        })
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.code(), axum::Json(self.status())).into_response()
    }
}

/// The user has to know: the figures would be those of an error path.
fn unsupported(cause: impl std::fmt::Display) -> Refusal {
    eprintln!("The replay server refused a call: {cause}");
    Refusal::BadRequest
}

struct Target {
    group: String,
    resource: String,
    /// `namespace/`, or nothing.
    key_prefix: String,
    name: Option<String>,
    query: HashMap<String, String>,
}

impl Target {
    fn parse(uri: &Uri) -> Option<Target> {
        let segments: Vec<&str> = uri.path().split('/').skip(1).collect();
        let (group, rest) = match &segments[..] {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, _, rest @ ..] => (*group, rest),
            _ => return None,
        };
        let (key_prefix, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => {
                (format!("{namespace}/"), rest)
            }
            _ => (String::new(), rest),
        };
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Some(Target {
            group: group.to_owned(),
            resource: (*rest.first()?).to_owned(),
            key_prefix,
            name: rest.get(1).map(|&name| name.to_owned()),
            query: query.into_owned().collect(),
        })
    }

    fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    fn key(&self) -> String {
        self.key_prefix.clone() + self.name.as_deref().unwrap_or_default()
    }

    fn filter(&self) -> Result<Filter, Refusal> {
        let [labels, fields] = ["labelSelector", "fieldSelector"].map(|it| self.parameter(it));
        Filter::parse(self.key_prefix.clone(), labels, fields).map_err(unsupported)
    }

    fn verb(&self, method: &Method) -> Verb {
        match *method {
            Method::POST => Verb::Create,
            Method::PUT => Verb::Update,
            Method::PATCH => Verb::Patch,
            Method::DELETE => Verb::Delete,
            _ if self.name.is_some() => Verb::Get,
            _ if matches!(self.parameter("watch"), "true" | "1") => Verb::Watch,
            _ => Verb::List,
        }
    }
}

pub async fn answer(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let Some(target) = Target::parse(&uri) else {
        return unsupported(uri).into_response();
    };
    let verb = target.verb(&method);
    let call = Call { verb, group: target.group.clone(), resource: target.resource.clone() };
    let is_absent = call.is_for_an_absent_kind();
    shared.calls.lock().push(call);
    let store = || shared.store.lock();
    let reply = match verb {
        _ if is_absent => Err(Refusal::NotFound),
        _ if target.resource == "selfsubjectaccessreviews" => Ok(ACCESS_GRANTED.into()),
        _ if target.resource == "selfsubjectreviews" => Ok(WHO_AM_I.into()),
        Verb::Get => get(&mut store(), &target),
        Verb::List => list(&mut store(), &target),
        Verb::Watch => watch(shared.clone(), target),
        Verb::Create => create(&mut store(), &target, &body),
        Verb::Update => update(&mut store(), &target, &body),
        Verb::Delete => delete(&mut store(), &target),
        Verb::Patch => Err(unsupported(format!("PATCH {uri}"))),
    };
    let json = [("content-type", "application/json")];
    reply.map(|body| (json, body)).into_response()
}

fn get(store: &mut Store, target: &Target) -> Result<Body, Refusal> {
    let found = store.collection(&target.resource).objects.get(&target.key());
    Ok(found.ok_or(Refusal::NotFound)?.json.clone().into())
}

/// A `continue` token is the version of the first page and the last key sent.
fn list(store: &mut Store, target: &Target) -> Result<Body, Refusal> {
    let (filter, present) = (target.filter()?, store.version.to_string());
    let token = target.parameter("continue").split_once(':');
    let (version, after) = token.unwrap_or((&present, ""));
    let limit = target.parameter("limit").parse().ok();
    let limit = limit.filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    let mut matching = store.collection(&target.resource).select(&filter, after);
    let page: Vec<_> = matching.by_ref().take(limit).collect();

    let mut metadata = json!({"resourceVersion": version});
    if let Some(last) = matching.next().and(page.last()) {
        metadata["continue"] = json!(format!("{version}:{}", last.key));
    }
    let mut body = format!(r#"{{"kind":"List","apiVersion":"v1","metadata":{metadata},"items":["#);
    body.reserve(page.iter().map(|item| item.json.len() + 1).sum::<usize>() + 2);
    for (index, item) in page.iter().enumerate() {
        body += if index == 0 { "" } else { "," };
        body += &item.json;
    }
    Ok((body + "]}").into())
}

fn watch(shared: Arc<Shared>, target: Target) -> Result<Body, Refusal> {
    let version = target.parameter("resourceVersion").parse::<u64>();
    let version = version.map_err(|_| unsupported("a watch without a resourceVersion"))?;
    let seconds = target.parameter("timeoutSeconds").parse().unwrap_or(1_800);
    let watcher = Watcher {
        shared,
        filter: target.filter()?,
        resource: target.resource,
        version,
        end: Instant::now() + Duration::from_secs(seconds),
    };
    let lines = stream::unfold(Some(watcher), async |watcher| watcher?.next().await);
    Ok(Body::from_stream(lines))
}

struct Watcher {
    shared: Arc<Shared>,
    resource: String,
    filter: Filter,
    /// Changes up to this one have been sent.
    version: u64,
    end: Instant,
}

impl Watcher {
    /// The next lines, and the watcher again unless they are the last.
    async fn next(mut self) -> Option<(Result<String, Infallible>, Option<Watcher>)> {
        while Instant::now() < self.end {
            let mut lines = String::new();
            let mut changed = {
                let mut store = self.shared.store.lock();
                if self.version < store.oldest {
                    let error = json!({"type": "ERROR", "object": Refusal::Expired.status()});
                    return Some((Ok(format!("{error}\n")), None));
                }
                let collection = store.collection(&self.resource);
                for (version, change, object) in collection.changes_after(self.version) {
                    if self.filter.matches(object) {
                        lines += &format!("{{\"type\":\"{change}\",\"object\":{}}}\n", object.json);
                    }
                    self.version = *version;
                }
                collection.delivered = collection.delivered.max(self.version);
                collection.changed.subscribe()
            };
            if !lines.is_empty() {
                return Some((Ok(lines), Some(self)));
            }
            let _ = timeout_at(self.end, changed.changed()).await;
        }
        None
    }
}

fn create(store: &mut Store, target: &Target, body: &[u8]) -> Result<Body, Refusal> {
    let mut object: Value = serde_json::from_slice(body).map_err(unsupported)?;
    let metadata = &mut object["metadata"];
    if metadata["name"].is_null() {
        metadata["name"] = json!(format!("{}{}", text(&metadata["generateName"]), store.version));
    }
    metadata["uid"] = json!(format!("00000000-0000-4000-8000-{:012}", store.version));
    metadata["creationTimestamp"] = json!(format!("{:.0}", jiff::Timestamp::now()));
    let key = target.key() + text(&metadata["name"]);
    if store.collection(&target.resource).objects.contains_key(&key) {
        return Err(Refusal::AlreadyExists);
    }
    Ok(write(store, Change::Added, target, &key, object))
}

fn update(store: &mut Store, target: &Target, body: &[u8]) -> Result<Body, Refusal> {
    let object: Value = serde_json::from_slice(body).map_err(unsupported)?;
    let key = target.key();
    let stored = store.collection(&target.resource).objects.get(&key);
    let stored = stored.ok_or(Refusal::NotFound)?;
    if object["metadata"]["resourceVersion"] != stored.facts().metadata.resource_version {
        return Err(Refusal::Conflict);
    }
    Ok(write(store, Change::Modified, target, &key, object))
}

fn delete(store: &mut Store, target: &Target) -> Result<Body, Refusal> {
    let key = target.key();
    let stored = store.collection(&target.resource).objects.get(&key);
    let object = serde_json::from_str(&stored.ok_or(Refusal::NotFound)?.json);
    Ok(write(store, Change::Deleted, target, &key, object.map_err(unsupported)?))
}

fn write(store: &mut Store, change: Change, target: &Target, key: &str, mut object: Value) -> Body {
    object["metadata"]["resourceVersion"] = json!("1");
    let stored = store.commit(change, &target.resource, key, &object.to_string());
    stored.json.clone().into()
}
