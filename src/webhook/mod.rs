//! The HTTP side: listeners, routes, AdmissionReview in and out, and TLS.

mod body;
mod gate;
pub mod listener;
pub mod ops;
pub mod probe;
mod queues;
mod reply;
mod review;
pub mod tls;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
pub use gate::Gate;
use tokio::time::Instant;

use self::review::Question;
use crate::audit::Refusal;
use crate::backstop::Covered;
use crate::text::{clipped, plain};

/// A request that gets no verdict.
#[derive(Debug)]
struct Refused(Refusal, String);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Route {
    Eviction,
    Node,
    Pod,
}

/// Which of the API server's calls about a request this is.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Only,
    Backstop,
    /// The one that fails open, beside the backstop's. That one leaves the audit trail.
    BesideBackstop,
}

pub fn routes(gate: Arc<Gate>) -> Router {
    let to = |route| post(move |State(gate), request| validate(gate, route, request));
    Router::new()
        .route("/validate/eviction", to(Route::Eviction))
        .route("/validate/node", to(Route::Node))
        .route("/validate/pod", to(Route::Pod))
        .fallback(|State(gate): State<Arc<Gate>>, request: Request| async move {
            // A body that is left unread would cost the caller its connection.
            let _ = gate.bodies.read(request).await;
            (
                StatusCode::NOT_FOUND,
                "the routes are POST /validate/eviction, /validate/node and /validate/pod\n",
            )
        })
        .with_state(gate)
}

async fn validate(gate: Arc<Gate>, route: Route, request: Request) -> Response {
    let began = Instant::now();
    let deadline = began + time_to_verify(request.uri().query());
    let read = async {
        let body = gate.bodies.read(request).await?;
        review::parse(&body.bytes, route)
    };
    match read.await {
        Ok((mut envelope, question)) => {
            let covered =
                if envelope.call == Call::Only { gate.covers(&question) } else { Covered::No };
            if covered != Covered::No {
                envelope.call = Call::BesideBackstop;
            }
            let brief = match covered {
                Covered::Surely => gate.beside_backstop(&envelope, &question, deadline).await,
                _ => None,
            };
            let reply = match (brief, question) {
                (Some(reply), _) => reply,
                (_, Question::Eviction(eviction)) => {
                    gate.eviction(&envelope, &eviction, began, deadline).await
                }
                (_, Question::Node(request)) => {
                    gate.node(&envelope, request, began, deadline).await
                }
                (_, Question::Other(warning)) => reply::unjudged(&envelope, warning),
            };
            ([(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))], reply)
                .into_response()
        }
        Err(Refused(cause, why)) => {
            let why = plain(&clipped(&why, 512)).into_owned();
            gate.audit.metrics.refused(cause);
            tracing::warn!(cause = <&str>::from(cause), "refused a request: {why}");
            let status = match cause {
                Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
                Refusal::TooSlow => StatusCode::REQUEST_TIMEOUT,
                Refusal::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::BAD_REQUEST,
            };
            (status, why + "\n").into_response()
        }
    }
}

/// A late answer is an approval, so verifying ends a second before the API server's `timeout`.
fn time_to_verify(query: Option<&str>) -> Duration {
    let given = query
        .into_iter()
        .flat_map(|query| query.split('&'))
        .find_map(|pair| pair.strip_prefix("timeout="));
    // The API server always sends whole seconds.
    let seconds = given.and_then(|text| text.strip_suffix('s')?.parse().ok()).unwrap_or(5_u64);
    let timeout = Duration::from_secs(seconds.clamp(1, 30));
    (timeout - Duration::from_secs(1)).max(timeout / 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verifying_ends_before_the_callers_timeout() {
        let table = [
            (None, 4000),
            (Some("timeout=10s"), 9000),
            (Some("a=b&timeout=2s"), 1000),
            (Some("timeout=1s"), 500),
            (Some("timeout=0s"), 500),
            (Some("timeout=18446744073709551615s"), 29_000),
            (Some("timeout=soon"), 4000),
        ];
        for (query, millis) in table {
            assert_eq!(time_to_verify(query), Duration::from_millis(millis), "{query:?}");
        }
    }
}
