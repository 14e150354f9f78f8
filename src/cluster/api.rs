//! Finding the API server, and saying in one line what went wrong with it.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("the API server answered {code}: {message}")]
    Refused { code: u16, message: String },
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{0}")]
    Unreadable(String),
    /// It exists, and asking again will not make it readable.
    #[error("{object} cannot be read: {cause}")]
    Undecodable { object: String, cause: String },
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    /// Someone else wrote first.
    pub fn is_conflict(&self) -> bool {
        self.code() == Some(409)
    }

    /// The same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        self.code().is_none_or(|code| code == 409 || code == 429 || code >= 500)
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                Self::Refused { code: status.code, message: status.message }
            }
            kube::Error::SerdeError(error) => error.into(),
            error => Self::Unreachable(root_cause(&error)),
        }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unreadable(format!("the API server's answer cannot be read: {error}"))
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

pub(super) fn root_cause(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |error| (*error).source())
        .last()
        .unwrap_or(error)
        .to_string()
}

/// One API call, with a deadline.
pub async fn bounded<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    const DEADLINE: Duration = Duration::from_secs(25);
    Ok(tokio::time::timeout(DEADLINE, call).await.map_err(|_| ApiError::Timeout)??)
}

/// Finds the cluster as kubectl does.
pub async fn configure(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Config> {
    let named = std::env::var_os("KUBECONFIG").filter(|path| !path.is_empty());
    let in_a_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
    // A kubeconfig that was asked for and is broken must not fall back to another cluster.
    let mut config = if kubeconfig.is_none() && named.is_none() && context.is_none() && in_a_pod {
        Config::infer()
            .await
            .map_err(|error| anyhow!("{error}"))
            .context("cannot find the cluster from this pod")?
    } else {
        let source =
            kubeconfig.or(named.as_deref().map(Path::new)).unwrap_or(Path::new("~/.kube/config"));
        let unusable = |error: kube::config::KubeconfigError| {
            let cause = root_cause(&error);
            let cause = cause.lines().next().unwrap_or_default();
            anyhow!(
                "cannot use the kubeconfig {}: {cause}. Check KUBECONFIG, --kubeconfig and --context",
                source.display()
            )
        };
        let file =
            kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(unusable)?;
        let options = KubeConfigOptions {
            context: context.map(String::from),
            ..KubeConfigOptions::default()
        };
        Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
    };
    // The client would otherwise retry a 429 for minutes, unseen.
    config.default_retry = false;
    config.connect_timeout = Some(Duration::from_secs(10));
    Ok(config)
}
