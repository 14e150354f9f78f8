//! The watcher against a scripted API server, in virtual time.

use std::collections::VecDeque;
use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::http::{Response, Uri};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::*;
use crate::model::fixtures::{annotations, pod, with};

/// A part of the URL to expect, a status, and lines that each come after so many milliseconds.
type Reply = (&'static str, u16, Vec<(u64, Value)>);

fn named(name: &str, version: &str) -> Value {
    let pod = pod(&format!("db/{name}"), "n1", json!({}));
    with(pod, json!({"metadata": {"resourceVersion": version}}))
}

fn list(url: &'static str, version: &str, items: &[Value]) -> Reply {
    (url, 200, vec![(0, json!({"metadata": {"resourceVersion": version}, "items": items}))])
}

fn event(r#type: &str, name: &str, version: &str) -> Value {
    json!({"type": r#type, "object": named(name, version)})
}

/// A call that the script does not expect never gets an answer.
fn watch(script: Vec<Reply>) -> Arc<Cache> {
    let script = Arc::new(Mutex::new(VecDeque::from(script)));
    let server = Router::new().fallback(async move |uri: Uri| {
        let reply = script.lock().pop_front_if(|reply| uri.to_string().contains(reply.0));
        let Some((_, status, lines)) = reply else { return std::future::pending().await };
        let lines = stream::iter(lines).then(|(delay, line)| async move {
            sleep(Duration::from_millis(delay)).await;
            Ok::<_, Infallible>(format!("{line}\n"))
        });
        Response::builder().status(status).body(Body::from_stream(lines)).unwrap()
    });
    let (reader, cache) = (Reader(kube::Client::new(server, "")), Arc::<Cache>::default());
    let others = cache.view().policy.kinds().into_iter().filter(|kind| *kind != Kind::POD);
    others.for_each(|kind| cache.caught_up(kind));
    let shared = cache.clone();
    tokio::spawn(async move { keep_current(&reader, &shared, Kind::POD).await });
    cache
}

/// Whether the cache is fresh after this long, and its pods.
async fn after(millis: u64, cache: &Cache) -> (bool, String) {
    sleep(Duration::from_millis(millis)).await;
    let keys = cache.view().snapshot.keys(&Query::all(Kind::POD), |_| true);
    (cache.stale().is_none(), keys.iter().map(|key| key.name.as_str()).collect())
}

#[tokio::test(start_paused = true)]
async fn a_resumed_watch_is_fresh_only_once_the_missed_changes_have_arrived() {
    let busy = json!({"status": "Failure", "code": 429});
    for gap in [("watch", 200, vec![]), ("watch", 429, vec![(0, busy)])] {
        let missed = [("ADDED", "b", "11"), ("DELETED", "a", "12"), ("BOOKMARK", "", "12")];
        let missed = missed.map(|(r#type, name, version)| (1000, event(r#type, name, version)));
        let cache = watch(vec![
            list("limit=200", "10", &[named("a", "10")]),
            gap,
            list("limit=1", "12", &[]),
            ("resourceVersion=10", 200, missed.into()),
        ]);
        assert_eq!(after(500, &cache).await, (false, "a".into()));
        assert_eq!(after(1000, &cache).await, (false, "ab".into()));
        assert_eq!(after(2000, &cache).await, (true, "b".into()));
    }
}

#[tokio::test(start_paused = true)]
async fn storage_that_has_gone_back_in_time_is_listed_again() {
    let cache = watch(vec![
        list("limit=200", "10", &[named("a", "10")]),
        ("watch", 200, vec![]),
        list("limit=1", "7", &[]),
        list("limit=200", "7", &[named("b", "7")]),
    ]);
    assert_eq!(after(1000, &cache).await, (true, "b".into()));
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_too_large_is_asked_for_again_with_fewer_objects() {
    let large = with(named("a", "1"), annotations(json!({"a": "a".repeat(1 << 20)})));
    let cache = watch(vec![
        list("limit=200", "1", &vec![large; 9]),
        list("limit=25", "1", &[named("b", "1")]),
    ]);
    assert_eq!(after(1000, &cache).await, (true, "b".into()));
}
