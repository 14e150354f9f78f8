//! Keeps each group's [`Ledger`] in a Lease.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, Client, ResourceExt};

use super::{ApiError, NAME, bounded};
use crate::api::{GroupId, Ledger, Reservation};
use crate::text::digest;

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

fn stored(lease: &Lease) -> Result<Stored, ApiError> {
    let ledger = lease
        .annotations()
        .get(LEDGER)
        .map(|json| serde_json::from_str::<Ledger>(json))
        .transpose();
    let ledger = ledger.map_err(|error| {
        ApiError::Unreadable(format!("Lease {} cannot be read: {error}", lease.name_any()))
    })?;
    Ok(Stored {
        ledger: ledger.unwrap_or_default(),
        version: lease.resource_version(),
        uid: lease.uid(),
    })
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
        let ledgers = self
            .all()
            .await?
            .into_iter()
            .filter_map(|lease| Some((group_of(&lease)?, stored(&lease).ok()?)));
        Ok(ledgers.filter(|(_, stored)| stored.ledger.attempt.is_some()).collect())
    }

    pub async fn sweep_forever(&self) {
        loop {
            if let Err(error) = self.sweep().await {
                tracing::warn!(%error, "cannot remove idle Leases");
            }
            tokio::time::sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep(&self) -> Result<(), ApiError> {
        for lease in self.all().await? {
            let now = Timestamp::now();
            let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
            // Whatever an unreadable ledger held has expired a reservation's life after its last write.
            let outlived =
                renewed.is_none_or(|time| now.duration_since(time.0) > Reservation::LIFE);
            if group_of(&lease).is_none()
                || !stored(&lease).map_or(outlived, |stored| stored.ledger.is_idle(now))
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
            .map_or_else(|| Ok(Stored::default()), stored)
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stored_lease_keeps_its_name_and_opens_whole() {
        let ledger = json!({
            "reservations": [{"uid": "u1", "pod": "pg-1", "caller": "admin", "expires": "2030-01-01T12:01:00Z"}],
            "attempt": {
                "action": {"type": "Switchover", "scope": "pg", "candidate": "pg-1"}, "pod": {"namespace": "db", "name": "pg-0"},
                "uid": "u0", "node": "n1", "caller": "admin", "started": "2030-01-01T12:00:00Z", "failed": false,
            },
        });
        let annotations = json!({"drainguard.dev/group": "db/zalando/pg", "drainguard.dev/ledger": ledger.to_string()});
        let lease: Lease =
            serde_json::from_value(json!({"metadata": {"annotations": annotations}})).unwrap();

        assert_eq!(lease_name(&group_of(&lease).unwrap()), "drainguard-e50e031b85a16661c1a5");
        assert_eq!(json!(stored(&lease).unwrap().ledger), ledger);
    }
}
