//! Keeps each group's [`Ledger`] in a Lease.

#[cfg(test)]
mod tests;

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};

use super::{ApiError, Cache, NAME, bounded};
use crate::api::{GroupId, Ledger, Ledgers, Reservation};
use crate::groups::is_settled;
use crate::text::{clipped, digest};

const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const GROUP: &str = "drainguard.dev/group";
const LEDGER: &str = "drainguard.dev/ledger";
const SWEEP_EVERY: Duration = Duration::from_secs(30);

/// A ledger, and the version at which it was read. One that does not exist has none.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub ledger: Ledger,
    pub version: Option<String>,
    pub uid: Option<String>,
}

/// Replicas of every release must agree on this name.
fn lease_name(group: &GroupId) -> String {
    format!("{NAME}-{}", digest(&[group.namespace.as_str(), &group.name]))
}

fn group_of(lease: &Lease) -> Option<GroupId> {
    let (namespace, name) = lease.annotations().get(GROUP)?.split_once('/')?;
    Some(GroupId { namespace: namespace.into(), name: name.into() })
}

/// When it was last written, by the API server's record if the writer's own is absent or wrong.
fn written(lease: &Lease, now: Timestamp) -> Timestamp {
    let renewed = lease.spec.as_ref().and_then(|spec| Some(spec.renew_time.as_ref()?.0));
    let managed = lease.managed_fields().iter().filter_map(|entry| entry.time.as_ref());
    let recorded = managed.chain(&lease.metadata.creation_timestamp).map(|time| time.0);
    let times = recorded.chain(renewed);
    times.filter(|time| time.duration_since(now) <= Reservation::SKEW).max().unwrap_or_default()
}

fn stored(lease: &Lease, now: Timestamp) -> Result<Stored, ApiError> {
    let written = written(lease, now);
    let mut ledger = match lease.annotations().get(LEDGER).map(|json| Ledger::parse(json)) {
        Some(Ok(ledger)) => ledger,
        // Whatever it held ends a reservation's life after it was written.
        Some(Err(error)) if now.duration_since(written) <= Reservation::LIFE => {
            let (name, cause) = (lease.name_any(), error.to_string());
            let cause = clipped(&cause, 256);
            return Err(ApiError::Unreadable(format!("Lease {name} cannot be read: {cause}")));
        }
        _ => Ledger::default(),
    };
    ledger.correct_times(written, now);
    Ok(Stored { ledger, version: lease.resource_version(), uid: lease.uid() })
}

/// The ledgers of a drainguard in any namespace, or else in the default one.
pub async fn find_ledgers(client: &Client) -> Result<Ledgers, ApiError> {
    let leases = match (Leases { api: Api::all(client.clone()) }).all().await {
        Err(error) if error.code() == Some(403) => Leases::new(client.clone(), NAME).all().await,
        listed => listed,
    };
    let now = Timestamp::now();
    Ok(leases?
        .iter()
        .filter_map(|it| Some((group_of(it)?, stored(it, now).ok()?.ledger)))
        .collect())
}

#[derive(Clone)]
pub struct Leases {
    api: Api<Lease>,
}

impl Leases {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { api: Api::namespaced(client, namespace) }
    }

    async fn all(&self) -> Result<Vec<Lease>, ApiError> {
        Ok(bounded(self.api.list(&ListParams::default().labels(&format!("{MANAGED_BY}={NAME}"))))
            .await?
            .items)
    }

    /// The ledgers that hold a hand-over.
    pub async fn with_attempts(&self) -> Result<Vec<(GroupId, Stored)>, ApiError> {
        let ledgers =
            self.all().await?.into_iter().filter_map(|lease| {
                Some((group_of(&lease)?, stored(&lease, Timestamp::now()).ok()?))
            });
        Ok(ledgers.filter(|(_, stored)| stored.ledger.attempt.is_some()).collect())
    }

    pub async fn sweep_forever(&self, cache: &Cache) {
        loop {
            if let Err(error) = self.sweep(cache).await {
                tracing::warn!(%error, "cannot remove idle Leases");
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep(&self, cache: &Cache) -> Result<(), ApiError> {
        for lease in self.all().await? {
            let now = Timestamp::now();
            let Ok(mut stored) = stored(&lease, now) else { continue };
            if let Some((group, size)) = group_of(&lease).zip(stored.ledger.size) {
                let is_settled =
                    cache.stale().is_none() && is_settled(cache.view().world(now), &group);
                stored.ledger.size = size.reviewed(is_settled, now);
                if stored.ledger.size.is_some_and(|reviewed| reviewed != size) {
                    self.write(&group, &stored).await?;
                }
            }
            let is_idle = stored.ledger.is_idle(now);
            if !is_idle || !(lease.annotations().contains_key(LEDGER) || group_of(&lease).is_some())
            {
                continue;
            }
            let unchanged =
                Preconditions { resource_version: lease.resource_version(), uid: lease.uid() };
            match bounded(
                self.api
                    .delete(&lease.name_any(), &DeleteParams::default().preconditions(unchanged)),
            )
            .await
            {
                Err(error) if !error.is_conflict() && !error.is_not_found() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn read(&self, group: &GroupId) -> Result<Stored, ApiError> {
        bounded(self.api.get_opt(&lease_name(group)))
            .await?
            .as_ref()
            .map_or_else(|| Ok(Stored::default()), |lease| stored(lease, Timestamp::now()))
    }

    /// `false` if it has changed since it was read.
    pub async fn write(&self, group: &GroupId, stored: &Stored) -> Result<bool, ApiError> {
        let name = lease_name(group);
        let annotations = [
            (GROUP.into(), group.to_string()),
            (LEDGER.into(), serde_json::to_string(&stored.ledger)?),
        ];
        let lease = Lease {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                resource_version: stored.version.clone(),
                labels: Some([(MANAGED_BY.into(), NAME.into())].into()),
                annotations: Some(annotations.into()),
                // With it, an update cannot bring a deleted Lease back: the API server would create one.
                uid: stored.uid.clone(),
                ..ObjectMeta::default()
            },
            spec: Some(LeaseSpec {
                renew_time: Some(MicroTime(Timestamp::now())),
                ..LeaseSpec::default()
            }),
        };
        let written = match stored.version {
            Some(_) => bounded(self.api.replace(&name, &PostParams::default(), &lease)).await,
            None => bounded(self.api.create(&PostParams::default(), &lease)).await,
        };
        match written {
            Err(error)
                if error.is_conflict() || (error.is_not_found() && stored.version.is_some()) =>
            {
                Ok(false)
            }
            written => written.map(|_| true),
        }
    }
}
