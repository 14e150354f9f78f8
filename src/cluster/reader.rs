//! Lists, gets and watches, decoded straight into slim objects.

use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, AsyncReadExt, StreamExt};
use kube::Client;
use kube::core::Request;
use kube::core::params::{GetParams, ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::root_cause;
use super::{ApiError, bounded};
use crate::model::Key;
use crate::operators;
use crate::store::{Fetch, Kind, Object, Query};
use crate::text::{clipped, is_name};

/// A watch ends this often, which shows that a quiet connection is still alive.
pub const WATCH_SECONDS: u32 = 20;
/// In objects. A page that passes `LARGEST_PAGE` is asked for again with fewer.
const PAGE: u32 = 200;
const LARGEST_PAGE: usize = 8 << 20;

pub enum Change {
    Put(Object),
    /// Deleted, or no longer of interest.
    Remove(Key),
    Unreadable(Key, String),
}

/// A sign of life from a watch.
pub enum Sign {
    Opened,
    Changed(Change),
    /// Every earlier change has been sent.
    Bookmark,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Position {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Envelope<M> {
    metadata: M,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn key_of(json: &str) -> serde_json::Result<Key> {
    serde_json::from_str::<Envelope<Key>>(json).map(|object| object.metadata)
}

fn change(kind: Kind, json: &str) -> serde_json::Result<Change> {
    Ok(match kind.decode(json, operators::pod_keys()) {
        Ok(Some(object)) => Change::Put(object),
        Ok(None) => Change::Remove(key_of(json)?),
        Err(error) => Change::Unreadable(key_of(json)?, clipped(&error.to_string(), 256).into()),
    })
}

fn request(kind: Kind, namespace: &str) -> Request {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let scope =
        if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
    Request::new(format!("/{root}/{}/{scope}{}", kind.api_version, kind.plural))
}

fn field_selector(kind: Kind, name: Option<&str>) -> Option<String> {
    let name = if let Fetch::Named(name) = kind.fetch { name } else { name? };
    Some(format!("metadata.name={name}"))
}

/// How a list ended.
#[derive(Debug, PartialEq)]
pub enum Listed {
    /// With the version from which to watch.
    Whole(String),
    /// Its definition is not installed.
    Absent,
    /// RBAC refuses it, and the rules can do without it.
    Forbidden,
}

#[derive(Clone)]
pub struct Reader(pub Client);

impl Reader {
    /// Hands over each page as it comes.
    pub async fn list(
        &self,
        query: &Query,
        mut page: impl FnMut(Vec<Change>),
    ) -> Result<Listed, ApiError> {
        let (kind, request) = (query.kind, request(query.kind, &query.namespace));
        let mut params = ListParams {
            label_selector: Some(query.selector.to_string())
                .filter(|selector| !selector.is_empty()),
            field_selector: field_selector(kind, query.name.as_deref()),
            ..ListParams::default()
        };
        let (mut text, mut limit) = (Vec::new(), PAGE);
        loop {
            params.limit = Some(limit);
            let call = if kind.fetch == Fetch::Metadata {
                request.list_metadata(&params)
            } else {
                request.list(&params)
            }?;
            // Straight into one buffer: kube's own readers hold a page three times over.
            text.clear();
            let read = async {
                // The API server itself bounds a single object.
                let most = if limit == 1 { u64::MAX } else { LARGEST_PAGE as u64 };
                let body = self.0.request_stream(call).await?.take(most);
                // `read_to_end` would clear the buffer's spare room again for each chunk.
                futures::io::copy_buf(body, &mut text).await.map_err(kube::Error::ReadEvents)
            };
            match bounded(read).await {
                Err(error) if error.is_not_found() && kind.is_custom => return Ok(Listed::Absent),
                Err(error) if error.code() == Some(403) => return self.refused(kind, error).await,
                read => read?,
            };
            if limit > 1 && text.len() == LARGEST_PAGE {
                limit = limit.div_ceil(8);
                continue;
            }
            if text.len() < LARGEST_PAGE / 4 {
                limit = PAGE.min(limit * 2);
            }
            let Page { metadata, items } = serde_json::from_slice(&text)?;
            page(
                items
                    .unwrap_or_default()
                    .into_iter()
                    .map(|item| change(kind, item.get()))
                    .collect::<Result<_, _>>()?,
            );
            if metadata.r#continue.is_empty() {
                return Ok(Listed::Whole(metadata.resource_version));
            }
            params.continue_token = Some(metadata.r#continue);
        }
    }

    /// RBAC refuses a custom resource whether or not it exists. Anyone may ask which do.
    async fn refused(&self, kind: Kind, refusal: ApiError) -> Result<Listed, ApiError> {
        let is_served = !kind.is_custom
            || match bounded(self.0.list_api_group_resources(kind.api_version)).await {
                Ok(served) => served.resources.iter().any(|it| it.name == kind.plural),
                Err(error) => !error.is_not_found(),
            };
        match (is_served, kind.is_optional) {
            (false, _) => Ok(Listed::Absent),
            (true, true) => Ok(Listed::Forbidden),
            (true, false) => Err(refusal),
        }
    }

    pub async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>, ApiError> {
        // No object has such a name, and it must not become part of a URL.
        if !is_name(&key.name) || !(key.namespace.is_empty() || is_name(&key.namespace)) {
            return Ok(None);
        }
        let call = request(kind, &key.namespace).get(&key.name, &GetParams::default())?;
        match bounded(self.0.request_text(call)).await {
            Err(error) if error.is_not_found() => Ok(None),
            text => {
                kind.decode(&text?, operators::pod_keys()).map_err(|error| ApiError::Undecodable {
                    object: format!("{} {key}", kind.kind),
                    cause: clipped(&error.to_string(), 256).into(),
                })
            }
        }
    }

    /// The version that the API server's storage is at now.
    pub async fn version(&self, kind: Kind) -> Result<String, ApiError> {
        let params = ListParams::default().limit(1);
        let text = bounded(self.0.request_text(request(kind, "").list_metadata(&params)?)).await?;
        Ok(serde_json::from_str::<Envelope<Position>>(&text)?.metadata.resource_version)
    }

    /// Runs one watch to its end, and keeps `version` current. Each sign of life is passed on.
    pub async fn watch(
        &self,
        kind: Kind,
        version: &mut String,
        seconds: u32,
        mut seen: impl FnMut(Sign),
    ) -> Result<(), ApiError> {
        let params = WatchParams {
            field_selector: field_selector(kind, None),
            ..WatchParams::default().timeout(seconds)
        };
        let request = request(kind, "");
        let call = if kind.fetch == Fetch::Metadata {
            request.watch_metadata(&params, version)
        } else {
            request.watch(&params, version)
        }?;
        let follow = async {
            let mut lines = pin!(self.0.request_stream(call).await?.lines());
            seen(Sign::Opened);
            while let Some(line) = lines.next().await {
                let line = line.map_err(|error| ApiError::Unreachable(root_cause(&error)))?;
                let event: Event = serde_json::from_str(&line)?;
                let json = event.object.get();
                seen(match event.r#type {
                    EventType::Added | EventType::Modified => Sign::Changed(change(kind, json)?),
                    EventType::Deleted => Sign::Changed(Change::Remove(key_of(json)?)),
                    EventType::Bookmark => Sign::Bookmark,
                    EventType::Error => {
                        return Err(kube::Error::Api(serde_json::from_str(json)?).into());
                    }
                });
                *version =
                    serde_json::from_str::<Envelope<Position>>(json)?.metadata.resource_version;
            }
            Ok(())
        };
        let deadline = Duration::from_secs(u64::from(seconds) + 8);
        tokio::time::timeout(deadline, follow).await.unwrap_or(Err(ApiError::Timeout))
    }
}
