//! Probes and metrics.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tracing_appender::non_blocking::ErrorCounter;

use super::listener::Shutdown;
use crate::audit::Audit;
use crate::cluster::Cache;

pub struct Ops {
    pub cache: Arc<Cache>,
    pub audit: Arc<Audit>,
    pub shutdown: Shutdown,
    pub listening: AtomicBool,
    pub dropped_log_lines: ErrorCounter,
}

pub fn routes(ops: Arc<Ops>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(ops)
}

async fn ready(State(ops): State<Arc<Ops>>) -> (StatusCode, String) {
    let unready = |why: String| (StatusCode::SERVICE_UNAVAILABLE, why + "\n");
    if ops.shutdown.leaving.is_cancelled() {
        unready("shutting down".into())
    } else if let Some(kind) = ops.cache.unsynced() {
        unready(format!("waiting for the first list of {kind}"))
    } else if !ops.listening.load(Ordering::Relaxed) {
        unready("waiting for a certificate".into())
    } else {
        // It stays ready while stale: with no replica left, every eviction would pass.
        (
            StatusCode::OK,
            ops.cache.stale().map_or("ok\n".into(), |stale| format!("ok, but {stale}\n")),
        )
    }
}

async fn metrics(State(ops): State<Arc<Ops>>) -> impl IntoResponse {
    let text = ops.audit.metrics.render(&ops.cache, ops.dropped_log_lines.dropped_lines());
    let format =
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    text.map(|text| (format, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}
