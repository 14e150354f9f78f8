//! A small Kubernetes client over untyped JSON. It never retries, so a 429 is seen as one.

use std::io::ErrorKind;
use std::sync::Arc;

use parking_lot::RwLock;
use serde_json::{Value, json};
use ureq::http::{Request, Response};
use ureq::{Agent, Body};

#[derive(Clone)]
pub struct Api {
    agent: Agent,
    server: String,
    token: String,
    impersonated: Option<String>,
    /// Shared by all copies. A request holds it until the API server has answered.
    is_closed: Arc<RwLock<bool>>,
}

#[derive(Debug)]
pub struct Reply {
    pub code: u16,
    /// A body that is not JSON is kept as a string.
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn read(mut response: Response<Body>) -> Result<Reply, ureq::Error> {
        let warnings = response.headers().get_all("warning").iter();
        let warnings = warnings
            .map(|header| {
                let header = String::from_utf8_lossy(header.as_bytes());
                serde_json::from_str(header.trim_start_matches("299 - "))
                    .unwrap_or_else(|_| header.into_owned())
            })
            .collect();
        let body = response.body_mut().with_config().read_to_string()?;
        Ok(Reply {
            code: response.status().as_u16(),
            body: serde_json::from_str(&body).unwrap_or(Value::String(body)),
            warnings,
        })
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    #[track_caller]
    pub fn expect_success(self) -> Value {
        assert!(self.is_success(), "{}: {}", self.code, self.body);
        self.body
    }

    /// The API server refused an eviction, as no replica answered for the backstop.
    pub fn failed_closed(&self) -> bool {
        self.code == 500 && self.message().contains(super::Drainguard::BACKSTOP_WEBHOOK)
    }

    pub fn message(&self) -> &str {
        text(&self.body["message"])
    }

    /// The distinct reasons in `details.causes`, sorted.
    pub fn causes(&self) -> Vec<&str> {
        let causes = self.body["details"]["causes"].as_array().into_iter();
        let mut reasons: Vec<&str> = causes.flatten().map(|c| text(&c["reason"])).collect();
        reasons.sort_unstable();
        reasons.dedup();
        reasons
    }

    pub fn warning(&self, needle: &str) -> Option<&str> {
        let mut warnings = self.warnings.iter().map(String::as_str);
        warnings.find(|warning| warning.contains(needle))
    }
}

impl Api {
    pub(super) fn new(agent: Agent, server: String, token: String) -> Api {
        Api { agent, server, token, impersonated: None, is_closed: Arc::default() }
    }

    pub fn with_token(&self, token: &str) -> Api {
        Api { token: token.to_owned(), impersonated: None, ..self.clone() }
    }

    /// Cuts off every copy, so that a thread which outlives its test cannot disturb the next one.
    pub(super) fn close(&self) {
        *self.is_closed.write() = true;
    }

    pub(super) fn is_closed(&self) -> bool {
        *self.is_closed.read()
    }

    /// Acts under another user name, with an administrator's rights.
    pub fn as_user(&self, user: &str) -> Api {
        Api { impersonated: Some(user.to_owned()), ..self.clone() }
    }

    /// Sends a request and leaves the response unread.
    pub(super) fn open(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Response<Body>, ureq::Error> {
        let is_closed = self.is_closed.read();
        if *is_closed {
            return Err(ureq::Error::Io(ErrorKind::ConnectionRefused.into()));
        }
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", content_type);
        if let Some(user) = &self.impersonated {
            request = request
                .header("impersonate-user", user)
                .header("impersonate-group", "system:masters");
        }
        match body {
            Value::Null => self.agent.run(request.body(())?),
            body => self.agent.run(request.body(body.to_string())?),
        }
    }

    /// For callers that can outlive the API server. PATCH is a JSON merge patch.
    pub fn try_send(&self, method: &str, path: &str, body: &Value) -> Result<Reply, ureq::Error> {
        let content_type = match method {
            "PATCH" => "application/merge-patch+json",
            _ => "application/json",
        };
        Reply::read(self.open(method, path, content_type, body)?)
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        self.try_send(method, path, body).expect(path)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send("GET", path, &Value::Null).expect_success()
    }

    #[track_caller]
    pub fn find(&self, path: &str) -> Option<Value> {
        let reply = self.send("GET", path, &Value::Null);
        (reply.code != 404).then(|| reply.expect_success())
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path)["items"].take()).expect("a list")
    }

    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let collection = collection_of(object);
        self.send("POST", &collection, object).expect_success()
    }

    /// Creates or updates an object by server-side apply.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let path = format!("{}?fieldManager=harness&force=true", path_of(object));
        self.patch_as("application/apply-patch+yaml", &path, object)
    }

    /// A JSON merge patch: `null` removes a field, and a list is replaced whole.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.send("PATCH", path, patch).expect_success()
    }

    /// A strategic merge patch: lists are merged by their items' keys.
    #[track_caller]
    pub fn patch_strategically(&self, path: &str, patch: &Value) -> Value {
        self.patch_as("application/strategic-merge-patch+json", path, patch)
    }

    /// Sets an annotation, or with `None` removes it.
    #[track_caller]
    pub fn annotate(&self, path: &str, key: &str, value: Option<&str>) {
        self.patch(path, &json!({"metadata": {"annotations": {key: value}}}));
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.send("DELETE", path, &Value::Null).expect_success();
    }

    #[track_caller]
    fn patch_as(&self, content_type: &str, path: &str, patch: &Value) -> Value {
        let response = self.open("PATCH", path, content_type, patch);
        response.and_then(Reply::read).expect(path).expect_success()
    }
}

/// A JSON string, or "" for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array, or none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// `namespace/name` of an object.
pub fn id_of(object: &Value) -> String {
    let metadata = &object["metadata"];
    format!("{}/{}", text(&metadata["namespace"]), text(&metadata["name"]))
}

#[track_caller]
pub fn split_id(id: &str) -> (&str, &str) {
    id.split_once('/').expect("namespace/name")
}

pub fn pod_path(pod: &str) -> String {
    let (namespace, name) = split_id(pod);
    format!("/api/v1/namespaces/{namespace}/pods/{name}")
}

pub fn node_path(node: &str) -> String {
    format!("/api/v1/nodes/{node}")
}

/// The URL path of an object that has `apiVersion` and `kind`.
pub fn path_of(object: &Value) -> String {
    let name = text(&object["metadata"]["name"]);
    format!("{}/{name}", collection_of(object))
}

fn collection_of(object: &Value) -> String {
    let root = match text(&object["apiVersion"]) {
        "v1" => "/api/v1".to_owned(),
        version => format!("/apis/{version}"),
    };
    let plural = match text(&object["kind"]).to_lowercase() {
        kind if kind == "endpoints" => kind,
        kind if kind.ends_with('s') => format!("{kind}es"),
        kind if kind.ends_with('y') => format!("{}ies", kind.trim_end_matches('y')),
        kind => format!("{kind}s"),
    };
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{root}/namespaces/{namespace}/{plural}"),
        None => format!("{root}/{plural}"),
    }
}
