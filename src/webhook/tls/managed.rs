//! Keeps drainguard's own certificate in a Secret, and its CA in the registration.
//!
//! The Secret is the only truth, and every write is conditional, so replicas agree. A new CA is
//! trusted beside the old one before any replica serves its certificate.

use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration as Registration;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};
use tokio::time::Instant;

use super::Served;
use super::material::{Identity, issue, split};
use crate::cluster::access::Right;
use crate::cluster::{ApiError, NAME, bounded};

pub const SECRET: &str = "drainguard-tls";
const RENEW_BEFORE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// How long earlier CAs stay trusted, for replicas that are slow to switch.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const EARLIER_CAS: usize = 3;
/// How long API servers get to notice a new `caBundle`.
const PROPAGATION: Duration = Duration::from_secs(5);
const WHILE_UNSETTLED: Duration = Duration::from_secs(1);
const WHILE_SETTLED: Duration = Duration::from_secs(60);

pub fn rights(namespace: &str) -> Vec<Right> {
    let verbs = &["get", "list", "watch", "update"];
    vec![
        Right::new(&["create"], "secrets").within(namespace),
        Right::new(verbs, "secrets").within(namespace).named(SECRET),
        Right::new(verbs, "validatingwebhookconfigurations.admissionregistration.k8s.io")
            .named(NAME),
    ]
}

pub struct Managed {
    secrets: Api<Secret>,
    registrations: Api<Registration>,
    namespace: String,
    /// The bundle last seen in a sound Secret, in case the registration's is wiped too.
    known: Vec<u8>,
    /// The certificate that is about to be served, and since when the registration has trusted it.
    next: Option<(Vec<u8>, Instant)>,
}

fn field<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[], |bytes| &bytes.0)
}

fn set(secret: &mut Secret, key: &str, value: String) {
    secret.data.get_or_insert_default().insert(key.into(), ByteString(value.into_bytes()));
}

fn identity(secret: &Secret, names: &[String]) -> anyhow::Result<Identity> {
    let identity = Identity::from_pem(field(secret, "tls.crt"), field(secret, "tls.key"))?;
    identity.verify(field(secret, "ca.crt"), names)?;
    anyhow::ensure!(
        identity.expires.duration_since(Timestamp::now()) > RENEW_BEFORE,
        "it expires at {}",
        identity.expires
    );
    Ok(identity)
}

impl Managed {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), namespace),
            registrations: Api::all(client),
            namespace: namespace.into(),
            known: Vec::new(),
            next: None,
        }
    }

    pub async fn run(mut self, served: &Served) {
        let named =
            |name| watcher::Config::default().fields(&format!("metadata.name={name}")).timeout(60);
        let secret = watcher(self.secrets.clone(), named(SECRET)).default_backoff().map(drop);
        let registration =
            watcher(self.registrations.clone(), named(NAME)).default_backoff().map(drop);
        let mut changes = stream::select(secret.boxed(), registration.boxed()).ready_chunks(16);
        loop {
            let settled = self.reconcile(served).await.unwrap_or_else(|error| {
                if !error.downcast_ref().is_some_and(ApiError::is_conflict) {
                    tracing::warn!(error = format!("{error:#}"), "cannot keep the certificate");
                }
                false
            });
            // Should something else keep writing the caBundle, the fight stays slow.
            tokio::time::sleep(Duration::from_millis(100)).await;
            let _ = tokio::time::timeout(
                if settled { WHILE_SETTLED } else { WHILE_UNSETTLED },
                changes.next(),
            )
            .await;
        }
    }

    /// The names by which the API server calls it.
    fn names(&self, registration: Option<&Registration>) -> Vec<String> {
        let webhooks = registration
            .into_iter()
            .flat_map(|registration| registration.webhooks.iter().flatten());
        let registered = webhooks.filter_map(|webhook| {
            match (&webhook.client_config.service, &webhook.client_config.url) {
                (Some(service), _) => Some(format!("{}.{}.svc", service.name, service.namespace)),
                (_, url) => Some(
                    url.as_ref()?
                        .parse::<axum::http::Uri>()
                        .ok()?
                        .host()?
                        .trim_matches(['[', ']'])
                        .to_owned(),
                ),
            }
        });
        let names: std::collections::BTreeSet<String> =
            registered.chain([format!("{NAME}.{}.svc", self.namespace)]).collect();
        names.into_iter().collect()
    }

    /// Whether nothing is left to do.
    async fn reconcile(&mut self, served: &Served) -> anyhow::Result<bool> {
        let registration = bounded(self.registrations.get_opt(NAME)).await?;
        let names = self.names(registration.as_ref());
        let secret = self.sound_secret(registration.as_ref(), &names).await?;
        let identity = identity(&secret, &names)?;
        self.known = field(&secret, "ca.crt").into();

        if let Some(mut registration) = registration {
            let (before, bundle) = (registration.clone(), ByteString(self.known.clone()));
            registration
                .webhooks
                .iter_mut()
                .flatten()
                .for_each(|webhook| webhook.client_config.ca_bundle = Some(bundle.clone()));
            if registration != before {
                bounded(self.registrations.replace(NAME, &PostParams::default(), &registration))
                    .await?;
                tracing::info!("wrote the caBundle");
            }
        }

        if served.is_set() && !served.is(&identity) {
            let certificate = field(&secret, "tls.crt");
            let waiting = self.next.take().filter(|(next, _)| next == certificate);
            let (_, since) =
                self.next.insert(waiting.unwrap_or_else(|| (certificate.into(), Instant::now())));
            if since.elapsed() < PROPAGATION {
                return Ok(false);
            }
        }
        served.set(&identity);
        Ok(true)
    }

    /// Replaces a Secret that is missing, corrupt or near its end, and drops CAs that are done with.
    async fn sound_secret(
        &self,
        registration: Option<&Registration>,
        names: &[String],
    ) -> anyhow::Result<Secret> {
        let stored = bounded(self.secrets.get_opt(SECRET)).await?;
        let mut secret = stored.clone().unwrap_or_else(|| Secret {
            metadata: ObjectMeta {
                name: Some(SECRET.into()),
                labels: Some([("app.kubernetes.io/name".into(), NAME.into())].into()),
                ..ObjectMeta::default()
            },
            type_: Some("kubernetes.io/tls".into()),
            ..Secret::default()
        });
        match identity(&secret, names) {
            Ok(identity) => {
                let cas = split(field(&secret, "ca.crt"));
                let own = cas.iter().find(|ca| identity.verify(ca.as_bytes(), names).is_ok());
                match own.filter(|_| {
                    cas.len() > 1 && Timestamp::now().duration_since(identity.issued) > OVERLAP
                }) {
                    Some(own) => set(&mut secret, "ca.crt", own.clone()),
                    None => return Ok(secret),
                }
            }
            Err(fault) => {
                let cause = if stored.is_some() {
                    format!("{fault:#}")
                } else {
                    "the Secret does not exist".into()
                };
                tracing::info!(cause, "issuing a new CA and certificate");
                let webhook =
                    registration.and_then(|registration| registration.webhooks.as_ref()?.first());
                let trusted = webhook
                    .and_then(|webhook| webhook.client_config.ca_bundle.as_ref())
                    .map_or(&[][..], |bundle| &bundle.0);
                let issued = issue(names)?;
                let mut cas = vec![issued.ca];
                for ca in [trusted, &self.known].into_iter().flat_map(split) {
                    if !cas.contains(&ca) && cas.len() <= EARLIER_CAS {
                        cas.push(ca);
                    }
                }
                set(&mut secret, "ca.crt", cas.concat());
                set(&mut secret, "tls.crt", issued.certificate);
                set(&mut secret, "tls.key", issued.key);
            }
        }
        Ok(match stored {
            Some(_) => bounded(self.secrets.replace(SECRET, &PostParams::default(), &secret)).await,
            None => bounded(self.secrets.create(&PostParams::default(), &secret)).await,
        }?)
    }
}
