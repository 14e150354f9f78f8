//! The kinds that drainguard reads, and how each is decoded.

use serde_json::from_str;

use super::table::Row;
use super::{
    Attachment, Budget, CephCluster, Claim, CnpgCluster, Key, MonList, Namespace, Node,
    PatroniObject, Pod, Record, StoredPolicy, Volume, Workload,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::EnumIter)]
pub enum Kind {
    Node,
    Namespace,
    Pod,
    Deployment,
    ReplicaSet,
    StatefulSet,
    Budget,
    Claim,
    Volume,
    Attachment,
    PatroniConfigMap,
    PatroniEndpoints,
    MonList,
    CephCluster,
    CnpgCluster,
    Record,
    Policy,
}

#[derive(Clone, Debug)]
pub enum Object {
    Node(Node),
    Namespace(Namespace),
    Pod(Pod),
    Deployment(Workload),
    ReplicaSet(Workload),
    StatefulSet(Workload),
    Budget(Budget),
    Claim(Claim),
    Volume(Volume),
    Attachment(Attachment),
    PatroniConfigMap(PatroniObject),
    PatroniEndpoints(PatroniObject),
    MonList(MonList),
    CephCluster(CephCluster),
    CnpgCluster(CnpgCluster),
    Record(Record),
    Policy(StoredPolicy),
}

/// A kind's names in the Kubernetes API.
pub struct Names {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Names {
    /// Empty for the core group.
    pub fn group(&self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// The name that kubectl takes, such as `deployments.apps`.
impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.names();
        match names.group() {
            "" => f.write_str(names.plural),
            group => write!(f, "{}.{group}", names.plural),
        }
    }
}

impl Kind {
    pub fn names(self) -> Names {
        let (api_version, kind, plural) = match self {
            Self::Node => ("v1", "Node", "nodes"),
            Self::Namespace => ("v1", "Namespace", "namespaces"),
            Self::Pod => ("v1", "Pod", "pods"),
            Self::Deployment => ("apps/v1", "Deployment", "deployments"),
            Self::ReplicaSet => ("apps/v1", "ReplicaSet", "replicasets"),
            Self::StatefulSet => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::Budget => ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
            Self::Claim => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::Volume => ("v1", "PersistentVolume", "persistentvolumes"),
            Self::Attachment => ("storage.k8s.io/v1", "VolumeAttachment", "volumeattachments"),
            Self::PatroniConfigMap | Self::MonList => ("v1", "ConfigMap", "configmaps"),
            Self::PatroniEndpoints => ("v1", "Endpoints", "endpoints"),
            Self::CephCluster => ("ceph.rook.io/v1", "CephCluster", "cephclusters"),
            Self::CnpgCluster => ("postgresql.cnpg.io/v1", "Cluster", "clusters"),
            Self::Record => ("drainguard.dev/v1alpha1", "DrainRecord", "drainrecords"),
            Self::Policy => ("drainguard.dev/v1alpha1", "DrainPolicy", "drainpolicies"),
        };
        Names { api_version, kind, plural }
    }

    /// The kinds as which an object in a dump may be read.
    pub fn all_named(api_version: &str, kind: &str) -> impl Iterator<Item = Self> {
        <Self as strum::IntoEnumIterator>::iter().filter(move |known| {
            let names = known.names();
            (names.api_version, names.kind) == (api_version, kind)
        })
    }

    /// A custom resource, whose definition may be absent.
    pub fn is_optional(self) -> bool {
        matches!(self, Self::CephCluster | Self::CnpgCluster | Self::Record | Self::Policy)
    }

    /// `None` for an object that no rule reads.
    pub fn decode(self, json: &str) -> serde_json::Result<Option<Object>> {
        Ok(match self {
            Self::Node => Some(Object::Node(from_str(json)?)),
            Self::Namespace => Some(Object::Namespace(from_str(json)?)),
            Self::Pod => Some(Object::Pod(from_str(json)?)),
            Self::Deployment => Some(Object::Deployment(from_str(json)?)),
            // Most ReplicaSets are old revisions, kept empty for a rollback.
            Self::ReplicaSet => Some(from_str::<Workload>(json)?)
                .filter(|set| set.replicas + set.current > 0)
                .map(Object::ReplicaSet),
            Self::StatefulSet => Some(Object::StatefulSet(from_str(json)?)),
            Self::Budget => Some(Object::Budget(from_str(json)?)),
            Self::Claim => Some(Object::Claim(from_str(json)?)),
            Self::Volume => Some(Object::Volume(from_str(json)?)),
            Self::Attachment => Some(Object::Attachment(from_str(json)?)),
            Self::PatroniConfigMap => {
                PatroniObject::recognise(from_str(json)?).map(Object::PatroniConfigMap)
            }
            Self::PatroniEndpoints => {
                PatroniObject::recognise(from_str(json)?).map(Object::PatroniEndpoints)
            }
            Self::MonList => Some(from_str::<MonList>(json)?)
                .filter(|list| list.key.name == super::MON_LIST)
                .map(Object::MonList),
            Self::CephCluster => Some(Object::CephCluster(from_str(json)?)),
            Self::CnpgCluster => Some(Object::CnpgCluster(from_str(json)?)),
            Self::Record => Some(Object::Record(from_str(json)?)),
            Self::Policy => Some(Object::Policy(from_str(json)?)),
        })
    }
}

impl Object {
    pub fn key(&self) -> &Key {
        match self {
            Self::Node(row) => row.key(),
            Self::Namespace(row) => row.key(),
            Self::Pod(row) => row.key(),
            Self::Deployment(row) | Self::ReplicaSet(row) | Self::StatefulSet(row) => row.key(),
            Self::Budget(row) => row.key(),
            Self::Claim(row) => row.key(),
            Self::Volume(row) => row.key(),
            Self::Attachment(row) => row.key(),
            Self::PatroniConfigMap(row) | Self::PatroniEndpoints(row) => row.key(),
            Self::MonList(row) => row.key(),
            Self::CephCluster(row) => row.key(),
            Self::CnpgCluster(row) => row.key(),
            Self::Record(row) => row.key(),
            Self::Policy(row) => row.key(),
        }
    }
}
