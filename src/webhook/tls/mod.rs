//! The certificate that is served, which can be swapped while connections are open.

pub mod files;
pub mod managed;
mod material;

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use arc_swap::ArcSwapOption;
pub use material::{Identity, provider};
use rustls::ServerConfig;
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::audit::Audit;

pub struct Served {
    identity: ArcSwapOption<Identity>,
    audit: Arc<Audit>,
}

impl std::fmt::Debug for Served {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Served")
    }
}

impl Served {
    pub fn new(audit: Arc<Audit>) -> Arc<Self> {
        Arc::new(Self { identity: ArcSwapOption::empty(), audit })
    }

    pub fn is_set(&self) -> bool {
        self.identity.load().is_some()
    }

    pub fn expires(&self) -> Option<jiff::Timestamp> {
        self.identity.load().as_ref().map(|identity| identity.expires)
    }

    fn is(&self, identity: &Identity) -> bool {
        self.identity.load().as_ref().is_some_and(|served| served.key.cert == identity.key.cert)
    }

    fn set(&self, identity: &Identity) {
        if !self.is(identity) {
            self.identity.store(Some(Arc::new(identity.clone())));
            self.audit.metrics.certificate_expiry.set(identity.expires.as_second());
            tracing::info!(expires = %identity.expires, "serving a new certificate");
        }
    }
}

impl ResolvesServerCert for Served {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.identity.load().as_ref().map(|identity| identity.key.clone())
    }
}

pub fn acceptor(served: Arc<Served>, client_ca: Option<&Path>) -> anyhow::Result<TlsAcceptor> {
    let verifier = |path: &Path| {
        let roots = material::roots(&std::fs::read(path)?)?;
        anyhow::Ok(WebPkiClientVerifier::builder_with_provider(roots, provider().into()).build()?)
    };
    let verifier = match client_ca {
        Some(path) => {
            verifier(path).with_context(|| format!("cannot use --client-ca {}", path.display()))?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(served);
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
