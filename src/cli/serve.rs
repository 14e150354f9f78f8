//! `drainguard serve`: starts the parts in order, and stops them so that no request is dropped.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use kube::Client;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing_appender::non_blocking::ErrorCounter;

use super::Connection;
use crate::api::Mode;
use crate::audit::{Audit, Writer};
use crate::backstop::{Backstop, Keeper};
use crate::cluster::leases::Leases;
use crate::cluster::live::ApiServer;
use crate::cluster::{Cache, Reader, access, policy_status, watch};
use crate::drain::Store;
use crate::handover::Worker;
use crate::webhook::listener::{Listener, Shutdown};
use crate::webhook::ops::{self, Ops};
use crate::webhook::tls::files::Files;
use crate::webhook::tls::managed::{self, Managed};
use crate::webhook::tls::{self, Served};
use crate::webhook::{self, Gate};

/// How long it waits at the start for an API server that is not up yet.
const API_PATIENCE: Duration = Duration::from_secs(15);
/// How long it goes on answering after SIGTERM, while the Service stops sending it requests.
const LAME_DUCK: Duration = Duration::from_secs(5);
const FIRST_BACKSTOP_READ: Duration = Duration::from_secs(3);
const LAST_BACKSTOP_WRITE: Duration = Duration::from_secs(5);
const LAST_AUDIT_WRITES: Duration = Duration::from_secs(8);

pub const EXAMPLES: &str = "\
It logs JSON lines to standard output. RUST_LOG sets the level.

Examples:
  drainguard serve
  drainguard serve --default-mode Warn
  drainguard serve --tls-cert tls.crt --tls-key tls.key --client-ca apiserver-ca.crt";

#[derive(clap::Args)]
pub struct Args {
    /// Address of the TLS listener
    #[arg(long, default_value = "0.0.0.0:8443", value_name = "ADDRESS")]
    listen: SocketAddr,
    /// Address of /healthz, /readyz and /metrics
    #[arg(long, default_value = "0.0.0.0:8080", value_name = "ADDRESS")]
    ops_listen: SocketAddr,
    /// Where its Secret and Leases live
    #[arg(long, default_value = "drainguard", value_parser = super::values::name)]
    namespace: String,
    /// The mode for as long as there is no DrainPolicy: Enforce, Warn or Disabled
    #[arg(long, default_value = "Enforce", value_parser = super::values::mode, value_name = "MODE")]
    default_mode: Mode,
    /// PEM certificate, reloaded on change. The registration is then left alone
    #[arg(long, requires = "tls_key", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// PEM key of --tls-cert
    #[arg(long, requires = "tls_cert", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Accept only callers with a certificate from this CA
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
}

pub fn run(args: &Args, connection: &Connection) -> anyhow::Result<ExitCode> {
    let (_flush_log, dropped_log_lines) = super::log::start();
    // At the usual soft limit, idle connections could leave none for probes and the API server.
    if let Err(error) = rlimit::increase_nofile_limit(1 << 16) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    // A relist parses for many seconds. On a thread of its own it cannot hold up a request.
    let background = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_name("background")
        .enable_all()
        .build()?;
    let requests = Runtime::new()?;
    let outcome = requests.block_on(async {
        let shutdown = Shutdown::default();
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let leaving = shutdown.leaving.clone();
        tokio::spawn(async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            leaving.cancel();
        });
        serve(args, connection, &background, shutdown, dropped_log_lines).await
    });
    background.shutdown_background();
    requests.shutdown_background();
    outcome.map(|()| ExitCode::SUCCESS)
}

/// Keeps the rolls current for the metrics.
async fn follow_rolls(store: Store, audit: &Audit) {
    loop {
        match store.read().await {
            Ok(rolls) => *audit.metrics.rolls.lock() = rolls.all,
            Err(error) => tracing::debug!(%error, "cannot read the rolls"),
        }
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
}

async fn bind(flag: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {flag} {address}"))
}

async fn serve(
    args: &Args,
    connection: &Connection,
    background: &Runtime,
    shutdown: Shutdown,
    dropped_log_lines: ErrorCounter,
) -> anyhow::Result<()> {
    let (cache, audit) = (Arc::new(Cache::new(args.default_mode)), Arc::new(Audit::default()));
    let served = Served::new(audit.clone());
    let files = args
        .tls_cert
        .clone()
        .zip(args.tls_key.clone())
        .map(|(certificate, key)| Files { certificate, key });
    files.iter().try_for_each(|files| files.load(&served))?;
    let acceptor = tls::acceptor(served.clone(), args.client_ca.as_deref())?;
    let client = connection.client().await?;

    let ops = Arc::new(Ops {
        cache: cache.clone(),
        audit: audit.clone(),
        shutdown: shutdown.clone(),
        listening: AtomicBool::new(false),
        dropped_log_lines,
    });
    let ops_listener =
        Listener::new(ops::routes(ops.clone()), None, audit.clone(), Shutdown::default());
    tokio::spawn(ops_listener.run(bind("--ops-listen", args.ops_listen).await?));

    // A client's connections run on the runtime that made it.
    let own = connection.clone();
    let background_client = background.spawn(async move { own.client().await }).await??;
    let start = async {
        check_access(&client, &args.namespace, files.is_none()).await?;
        background.spawn(watch::run(Reader(background_client.clone()), cache.clone()));
        let (managed, own) = (Managed::new(client.clone(), &args.namespace), served.clone());
        tokio::spawn(async move {
            match files {
                Some(files) => files.follow(&own).await,
                None => managed.run(&own).await,
            }
        });
        while cache.unsynced().is_some() || !served.is_set() {
            sleep(Duration::from_millis(20)).await;
        }
        bind("--listen", args.listen).await
    };
    let Some(socket) = shutdown.leaving.run_until_cancelled(start).await.transpose()? else {
        return Ok(());
    };

    let requested = Arc::new(Notify::new());
    let worker = Worker {
        client: background_client.clone(),
        leases: Leases::new(background_client.clone(), &args.namespace),
        cache: cache.clone(),
        audit: audit.clone(),
        requested: requested.clone(),
    };
    background.spawn(async move {
        tokio::join!(
            worker.run(),
            worker.leases.sweep_forever(&worker.cache),
            policy_status::run(&worker.client, &worker.cache),
            follow_rolls(Store(worker.client.clone()), &worker.audit)
        )
    });
    let (backstop, stop_keeper) =
        (Arc::new(Backstop::new(client.clone(), &args.namespace)), CancellationToken::new());
    let keeper = Keeper {
        client: background_client.clone(),
        cache: cache.clone(),
        audit: audit.clone(),
        backstop: backstop.clone(),
        namespace: args.namespace.clone(),
    };
    let (leaving, stop) = (shutdown.leaving.clone(), stop_keeper.clone());
    let keeper = background.spawn(async move { keeper.run(&leaving, &stop).await });
    let (writer, stop_writer) = (
        Writer { client: background_client, cache: cache.clone(), audit: audit.clone() },
        CancellationToken::new(),
    );
    let stop = stop_writer.clone();
    let writer = background.spawn(async move { writer.run(&stop).await });

    let _ = timeout(FIRST_BACKSTOP_READ, backstop.wait_until_read()).await;
    tracing::info!(address = %socket.local_addr()?, version = env!("CARGO_PKG_VERSION"), "ready");
    let live = ApiServer::new(client, &args.namespace);
    let gate = Arc::new(Gate::new(cache.clone(), audit.clone(), live, served, backstop, requested));
    let own = gate.clone();
    background.spawn(async move { own.memory.prune_forever(&cache).await });
    let listener = tokio::spawn(
        Listener::new(webhook::routes(gate), Some(acceptor), audit, shutdown.clone()).run(socket),
    );
    ops.listening.store(true, Ordering::Relaxed);

    shutdown.leaving.cancelled().await;
    tracing::info!("shutting down");
    sleep(LAME_DUCK).await;
    stop_keeper.cancel();
    let _ = timeout(LAST_BACKSTOP_WRITE, keeper).await;
    shutdown.closing.cancel();
    listener.await?;
    stop_writer.cancel();
    let _ = timeout(LAST_AUDIT_WRITES, writer).await;
    Ok(())
}

async fn check_access(
    client: &Client,
    namespace: &str,
    keeps_certificate: bool,
) -> anyhow::Result<()> {
    let mut rights = access::to_guard(namespace);
    if keeps_certificate {
        rights.extend(managed::rights(namespace));
    }
    let began = Instant::now();
    let missing = loop {
        match access::missing(client, &rights).await {
            Err(error) if error.is_transient() && began.elapsed() < API_PATIENCE => {
                tracing::warn!(%error, "waiting for the API server");
                sleep(Duration::from_secs(2)).await;
            }
            answer => break answer.context("cannot start")?,
        }
    };
    if !missing.is_empty() {
        bail!(
            "RBAC does not let drainguard {}. Apply the manifests of this version again",
            missing.join(", ")
        );
    }
    // Guarding without an audit trail is better than not guarding.
    let missing = access::missing(client, &access::to_audit()).await?;
    if !missing.is_empty() {
        tracing::error!(
            "RBAC does not let drainguard {}, so its audit trail will have gaps",
            missing.join(", ")
        );
    }
    Ok(())
}
