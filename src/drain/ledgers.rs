//! Where a run reserves pods: in the webhook's Leases if it is installed, and else in memory.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use kube::api::ListParams;
use kube::{Api, Client};
use parking_lot::Mutex;

use crate::api::GroupId;
use crate::cluster::leases::Stored;
use crate::cluster::live::{ApiServer, Live};
use crate::cluster::{ApiError, NAME, bounded};
use crate::model::Key;
use crate::store::{Kind, Object, Query};

/// `None` if the webhook is not registered.
pub async fn webhook_namespace(client: &Client) -> Result<Option<String>, ApiError> {
    let api = Api::<ValidatingWebhookConfiguration>::all(client.clone());
    let named = ListParams::default().fields(&format!("metadata.name={NAME}"));
    let registration = bounded(api.list(&named)).await?.items.pop();
    Ok(registration.map(|registration| {
        let mut webhooks = registration.webhooks.into_iter().flatten();
        let service = webhooks.find_map(|webhook| webhook.client_config.service);
        service.map_or(NAME.into(), |service| service.namespace)
    }))
}

pub struct RollLedgers {
    server: ApiServer,
    own: Option<Mutex<BTreeMap<GroupId, Stored>>>,
}

impl RollLedgers {
    pub fn new(client: Client, webhook_namespace: Option<&str>) -> Self {
        let server = ApiServer::new(client, webhook_namespace.unwrap_or(NAME));
        Self { server, own: webhook_namespace.is_none().then(Mutex::default) }
    }
}

impl Live for RollLedgers {
    fn now(&self) -> Timestamp {
        self.server.now()
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>, ApiError> {
        self.server.list(query).await
    }

    async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>, ApiError> {
        self.server.get(kind, key).await
    }

    async fn read_ledger(&self, group: &GroupId) -> Result<Stored, ApiError> {
        match &self.own {
            Some(own) => Ok(own.lock().get(group).cloned().unwrap_or_default()),
            None => self.server.read_ledger(group).await,
        }
    }

    async fn write_ledger(&self, group: &GroupId, stored: &Stored) -> Result<bool, ApiError> {
        let Some(own) = &self.own else { return self.server.write_ledger(group, stored).await };
        let mut own = own.lock();
        let present = own.entry(group.clone()).or_default();
        let is_unchanged = present.version == stored.version;
        if is_unchanged {
            let writes = stored.version.as_ref().and_then(|it| it.parse().ok()).unwrap_or(0_u64);
            *present = Stored { version: Some((writes + 1).to_string()), ..stored.clone() };
        }
        Ok(is_unchanged)
    }
}
