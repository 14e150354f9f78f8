//! Serves a key pair from files, and follows their changes.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;

use super::{Identity, Served};

/// The kubelet swaps a mounted Secret through symbolic links, which file notifications miss.
const POLL: Duration = Duration::from_secs(1);

pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Files {
    pub fn load(&self, served: &Served) -> anyhow::Result<()> {
        let read = |path: &PathBuf| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let identity = Identity::from_pem(&read(&self.certificate)?, &read(&self.key)?)
            .with_context(|| {
                format!(
                    "cannot use --tls-cert {} with --tls-key {}",
                    self.certificate.display(),
                    self.key.display()
                )
            })?;
        served.set(&identity);
        Ok(())
    }

    pub async fn follow(&self, served: &Served) {
        let mut last = None;
        loop {
            tokio::time::sleep(POLL).await;
            let fault = self.load(served).err().map(|error| format!("{error:#}"));
            if let Some(error) = fault.as_ref().filter(|_| fault != last) {
                tracing::warn!(error, "keeping the certificate that is being served");
            }
            last = fault;
        }
    }
}
