//! The cluster as it is now, past the cache. The simulation has its own [`Live`].

use jiff::Timestamp;
use kube::Client;

use super::leases::{Leases, Stored};
use super::{ApiError, Change, Reader};
use crate::api::GroupId;
use crate::model::Key;
use crate::store::{Kind, Object, Query};

pub trait Live: Sync {
    fn now(&self) -> Timestamp;
    fn list(&self, query: &Query) -> impl Future<Output = Result<Vec<Object>, ApiError>> + Send;
    fn get(
        &self,
        kind: Kind,
        key: &Key,
    ) -> impl Future<Output = Result<Option<Object>, ApiError>> + Send;
    fn read_ledger(&self, group: &GroupId)
    -> impl Future<Output = Result<Stored, ApiError>> + Send;
    /// `false` if it has changed since it was read.
    fn write_ledger(
        &self,
        group: &GroupId,
        stored: &Stored,
    ) -> impl Future<Output = Result<bool, ApiError>> + Send;
}

pub struct ApiServer {
    reader: Reader,
    leases: Leases,
}

impl ApiServer {
    /// The Leases are kept in `namespace`.
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { leases: Leases::new(client.clone(), namespace), reader: Reader(client) }
    }
}

impl Live for ApiServer {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn list(&self, query: &Query) -> Result<Vec<Object>, ApiError> {
        if let Some(name) = query.name.as_ref().filter(|_| query.kind == Kind::POD) {
            let key = Key::new(query.namespace.clone(), name.clone());
            return match self.reader.get(query.kind, &key).await {
                // A list leaves it out too.
                Err(ApiError::Undecodable { .. }) => Ok(Vec::new()),
                found => found.map(Vec::from_iter),
            };
        }
        let mut objects = Vec::new();
        let keep = |change| if let Change::Put(object) = change { Some(object) } else { None };
        self.reader.list(query, |page| objects.extend(page.into_iter().filter_map(keep))).await?;
        Ok(objects)
    }

    async fn get(&self, kind: Kind, key: &Key) -> Result<Option<Object>, ApiError> {
        self.reader.get(kind, key).await
    }

    async fn read_ledger(&self, group: &GroupId) -> Result<Stored, ApiError> {
        self.leases.read(group).await
    }

    async fn write_ledger(&self, group: &GroupId, stored: &Stored) -> Result<bool, ApiError> {
        self.leases.write(group, stored).await
    }
}
