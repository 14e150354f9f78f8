//! Accepts connections, within limits on their number and on how slow or idle they may be.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, header};
use futures::TryFutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::audit::{Audit, Refusal};

const CONNECTIONS: usize = 1024;
/// Up to this many that have sent no request are spared, as the API server's may be among them.
const NEWCOMERS: usize = 256;
const HANDSHAKE: Duration = Duration::from_secs(5);
const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Longer than the API server's own 90 s. A request that crossed our close would fail open.
const IDLE: Duration = Duration::from_secs(120);
const LARGEST_HEAD: usize = 32 << 10;
const LAST_REQUESTS: Duration = Duration::from_secs(10);

/// The two activities of a shutdown.
#[derive(Clone, Default)]
pub struct Shutdown {
    /// It is no longer ready, and asks callers to connect elsewhere, but still answers.
    pub leaving: CancellationToken,
    /// It finishes the requests in flight, and takes no more.
    pub closing: CancellationToken,
}

/// What a connection is doing, and since when. The least is the first to be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Unused(Instant),
    Idle(Instant),
    /// Closing it would turn a denial into an approval.
    Answering(Instant),
}

fn least_needed<T: Copy>(open: &[(T, Activity)]) -> Option<T> {
    let unused =
        open.iter().filter(|(_, activity)| matches!(activity, Activity::Unused(_))).count();
    let spared =
        |activity: &Activity| unused <= NEWCOMERS && matches!(activity, Activity::Unused(_));
    open.iter().min_by_key(|(_, activity)| (spared(activity), *activity)).map(|(id, _)| *id)
}

pub struct Listener {
    routes: Router,
    tls: Option<TlsAcceptor>,
    audit: Arc<Audit>,
    shutdown: Shutdown,
}

impl Listener {
    pub fn new(
        routes: Router,
        tls: Option<TlsAcceptor>,
        audit: Arc<Audit>,
        shutdown: Shutdown,
    ) -> Arc<Self> {
        Arc::new(Self { routes, tls, audit, shutdown })
    }

    pub async fn run(self: Arc<Self>, socket: TcpListener) {
        let mut tasks = JoinSet::new();
        let mut open: HashMap<Id, (AbortHandle, Arc<Mutex<Activity>>)> = HashMap::new();
        loop {
            let accepted = tokio::select! {
                accepted = socket.accept() => accepted,
                Some(ended) = tasks.join_next_with_id() => {
                    open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                    continue;
                }
                () = self.shutdown.closing.cancelled() => break,
            };
            // Turning the newcomer away instead would let idle connections lock the API server out.
            if accepted.is_err() || open.len() >= CONNECTIONS {
                let activities: Vec<(Id, Activity)> =
                    open.iter().map(|(id, (_, activity))| (*id, *activity.lock())).collect();
                if let Some((task, _)) = least_needed(&activities).and_then(|id| open.remove(&id)) {
                    self.audit.metrics.refused(Refusal::TooManyConnections);
                    task.abort();
                }
            }
            match accepted {
                Ok((stream, _)) => {
                    let activity = Arc::new(Mutex::new(Activity::Unused(Instant::now())));
                    let task = tasks.spawn(self.clone().connection(stream, activity.clone()));
                    open.insert(task.id(), (task, activity));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(10)).await;
                }
            }
        }
        drop(socket);
        let _ = timeout(LAST_REQUESTS, async { while tasks.join_next().await.is_some() {} }).await;
    }

    async fn connection(self: Arc<Self>, stream: TcpStream, activity: Arc<Mutex<Activity>>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else { return self.serve(stream, &activity).await };
        match timeout(HANDSHAKE, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.serve(stream, &activity).await,
            // A port probe, or a spare connection that its caller did not need.
            Ok(Err(error))
                if matches!(
                    error.kind(),
                    std::io::ErrorKind::UnexpectedEof | std::io::ErrorKind::ConnectionReset
                ) => {}
            Ok(Err(error)) => {
                self.audit.metrics.refused(Refusal::Handshake);
                tracing::warn!(%error, "a TLS handshake failed");
            }
            Err(_) => self.audit.metrics.refused(Refusal::TooSlow),
        }
    }

    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        activity: &Mutex<Activity>,
    ) {
        let routes = TowerToHyperService::new(self.routes.clone());
        let service = service_fn(|request| {
            let began = Instant::now();
            *activity.lock() = Activity::Answering(began);
            routes.call(request).map_ok(move |mut response| {
                *activity.lock() = Activity::Idle(began);
                if self.shutdown.leaving.is_cancelled() {
                    response
                        .headers_mut()
                        .insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(LARGEST_HEAD);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let never_used = async {
            sleep(FIRST_REQUEST).await;
            if !matches!(*activity.lock(), Activity::Unused(_)) {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            _ = connection.as_mut() => {}
            () = never_used => {}
            () = self.shutdown.closing.child_token().cancelled_owned() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_closes_its_own_connections_before_the_api_servers() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut open =
            vec![("answering", Activity::Answering(at(0))), ("new", Activity::Unused(at(9)))];
        assert_eq!(least_needed(&open), Some("answering"));
        open.push(("idle", Activity::Idle(at(1))));
        assert_eq!(least_needed(&open), Some("idle"));
        open.extend([("flood", Activity::Unused(at(2))); NEWCOMERS]);
        assert_eq!(least_needed(&open), Some("flood"));
    }
}
