//! Reaches the cluster as kubectl does, and gets new credentials when the old ones are refused.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use arc_swap::ArcSwap;
use hyper::{Request, Response, StatusCode, Uri};
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::api::root_cause;

/// An exec plugin may call a cloud or open a browser, so it is not run for each refused request.
const RENEW_AT_MOST_EVERY: Duration = Duration::from_secs(3);

/// Where to find the cluster and the credentials for it.
#[derive(Clone)]
pub struct Source {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

struct Session {
    source: Source,
    server: Uri,
    client: ArcSwap<Client>,
    renewed: tokio::sync::Mutex<Option<Instant>>,
}

pub async fn connect(mut source: Source) -> anyhow::Result<Client> {
    let config = source.configure().await?;
    let (server, namespace) = (config.cluster_url.clone(), config.default_namespace.clone());
    let client = ArcSwap::from_pointee(authenticate(config).await?);
    let session = Arc::new(Session { source, server, client, renewed: Default::default() });
    let send = move |request| session.clone().send(request);
    Ok(Client::new(tower::service_fn(send), namespace))
}

/// An exec plugin runs here, and blocks.
async fn authenticate(config: Config) -> anyhow::Result<Client> {
    let client = tokio::task::spawn_blocking(|| Client::try_from(config)).await?;
    client.context("cannot use the kubeconfig's credentials")
}

impl Session {
    async fn send(self: Arc<Self>, request: Request<Body>) -> kube::Result<Response<Body>> {
        let (head, body) = request.into_parts();
        let again = body.try_clone().map(|body| Request::from_parts(head.clone(), body));
        let client = self.client.load_full();
        let answer = client.send(Request::from_parts(head, body)).await;
        let is_refused = match &answer {
            Ok(response) => response.status() == StatusCode::UNAUTHORIZED,
            Err(error) => matches!(error, kube::Error::Auth(_) | kube::Error::Service(_)),
        };
        if is_refused {
            self.renew().await;
        }
        // Only a 401 shows that the request was not carried out.
        let renewed = self.client.load_full();
        match again.filter(|_| is_refused && answer.is_ok() && !Arc::ptr_eq(&client, &renewed)) {
            Some(request) => renewed.send(request).await,
            None => answer,
        }
    }

    /// Reads the kubeconfig again, as a new kubectl would. If that fails, the refusal stands.
    async fn renew(&self) {
        let mut renewed = self.renewed.lock().await;
        if renewed.is_some_and(|it| it.elapsed() < RENEW_AT_MOST_EVERY) {
            return;
        }
        *renewed = Some(Instant::now());
        let config = self.source.clone().configure().await.ok();
        if let Some(config) = config.filter(|it| it.cluster_url == self.server)
            && let Ok(client) = authenticate(config).await
        {
            self.client.store(Arc::new(client));
        }
    }
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Source {
    /// Also fixes the context, so that a later `kubectl config use-context` changes nothing here.
    async fn configure(&mut self) -> anyhow::Result<Config> {
        let named = std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
        let path = self.kubeconfig.clone().or(named);
        let in_a_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        // A kubeconfig that was asked for and is broken must not fall back to another cluster.
        let mut config = if path.is_none() && self.context.is_none() && in_a_pod {
            let inferred = Config::infer().await.map_err(|error| anyhow!("{error}"));
            inferred.context("cannot find the cluster from this pod")?
        } else {
            self.read().await.map_err(|error| {
                let (path, cause) = (path.unwrap_or("~/.kube/config".into()), root_cause(&error));
                let (path, cause) = (path.display(), cause.lines().next().unwrap_or_default());
                match error {
                    KubeconfigError::ParseNoProxy(_) => anyhow!("cannot read NO_PROXY: {cause}"),
                    _ => anyhow!(
                        "cannot use the kubeconfig {path}: {cause}. Check KUBECONFIG, --kubeconfig and --context"
                    ),
                }
            })?
        };
        // The client would otherwise retry a 429 for minutes, unseen.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(config)
    }

    async fn read(&mut self) -> Result<Config, KubeconfigError> {
        let file = self.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        self.context = self.context.take().or_else(|| file.current_context.clone());
        let context = file.contexts.iter().find(|it| Some(&it.name) == self.context.as_ref());
        let cluster = context.and_then(|it| Some(&it.context.as_ref()?.cluster));
        let cluster = file.clusters.iter().find(|it| Some(&it.name) == cluster);
        let own_proxy = cluster.and_then(|it| it.cluster.as_ref()?.proxy_url.clone());
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = Config::from_custom_kubeconfig(file, &options).await?;
        // For kubectl, NO_PROXY and loopback are exceptions only to the environment's proxy.
        match own_proxy.filter(|url| !url.is_empty()) {
            Some(url) => {
                config.proxy_url = Some(url.parse().map_err(KubeconfigError::ParseProxyUrl)?)
            }
            None if is_loopback(&config.cluster_url) => config.proxy_url = None,
            None => {}
        }
        Ok(config)
    }
}
