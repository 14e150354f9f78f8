//! What Rook publishes about Ceph's mons.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Key, Meta, Name, Placement, Spec, Volume, or_default};
use crate::store::{Fetch, Kind, KindSpec, Row, Snapshot, whole};
use crate::text::{list, quoted};

pub const MON_LISTS: Kind = Kind(
    &KindSpec::new("v1", "ConfigMap", "configmaps", &MonList::decode)
        .called("monlists")
        .fetching(Fetch::Named(MON_LIST)),
);
pub const CEPH_CLUSTERS: Kind = Kind(
    &KindSpec::new("ceph.rook.io/v1", "CephCluster", "cephclusters", &whole::<CephCluster>)
        .custom()
        .optional(),
);

/// On any mon, this label suspends Rook's health check, which is what starts a failover.
pub const DO_NOT_RECONCILE: &str = "ceph.rook.io/do-not-reconcile";
pub const MON_LIST: &str = "rook-ceph-mon-endpoints";

/// The ConfigMap that lists a namespace's mons.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "ListWire")]
pub struct MonList {
    pub key: Key,
    pub mons: Result<Mons, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mons {
    pub members: Vec<Name>,
    pub out_of_quorum: Box<[Name]>,
    pub external: Box<[Name]>,
}

#[derive(Deserialize)]
struct ListWire {
    metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    data: BTreeMap<String, String>,
}

impl Mons {
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, String> {
        let field = |key: &str| list(data.get(key).map_or("", String::as_str));
        let mut members = Vec::new();
        for entry in field("data") {
            match entry.split_once('=') {
                Some((id, address)) if !id.is_empty() && !address.is_empty() => {
                    members.push(id.trim().into())
                }
                _ => return Err(format!("{} is not id=address", quoted(&entry))),
            }
        }
        if members.is_empty() {
            return Err("it lists no mon".into());
        }
        members.sort();
        members.dedup();
        Ok(Self { members, out_of_quorum: field("outOfQuorum"), external: field("externalMons") })
    }
}

impl MonList {
    fn decode(json: &str) -> serde_json::Result<Option<Self>> {
        Ok(whole::<Self>(json)?.filter(|list| list.key.name == MON_LIST))
    }
}

impl From<ListWire> for MonList {
    fn from(wire: ListWire) -> Self {
        Self { key: wire.metadata.key(), mons: Mons::parse(&wire.data) }
    }
}

impl Row for MonList {
    fn key(&self) -> &Key {
        &self.key
    }
}

/// An unreadable one is kept with the cause, so that it cannot pass for a healthy one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "ClusterWire")]
pub struct CephCluster {
    pub key: Key,
    pub settings: Result<CephSettings, String>,
    /// The mons in quorum, while Ceph reports some as down.
    pub quorum: Result<Option<Box<[Name]>>, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CephSettings {
    pub placement: Option<Spec>,
    pub one_mon_per_node: bool,
    /// The node label by which a stretch cluster keeps each mon in its zone.
    pub stretch_label: Option<Name>,
    /// How long a mon is out before Rook replaces it. `None` if it never does.
    pub failover_after: Option<Duration>,
}

impl Default for CephSettings {
    fn default() -> Self {
        Self {
            placement: None,
            one_mon_per_node: true,
            stretch_label: None,
            failover_after: Some(Duration::from_secs(600)),
        }
    }
}

#[derive(Deserialize)]
struct ClusterWire {
    metadata: Meta,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl CephSettings {
    fn parse(spec: &Value) -> Result<Self, String> {
        let placement = |key: &str| {
            Option::<Placement>::deserialize(&spec["placement"][key])
                .map_err(|error| format!("spec.placement.{key}: {error}"))
        };
        let placement = match (placement("mon")?, placement("all")?) {
            (None, None) => None,
            (mon, all) => Some(mon.unwrap_or_default().over(all.unwrap_or_default()).into_spec()),
        };
        let check = &spec["healthCheck"]["daemonHealth"]["mon"];
        let timeout = match check["timeout"].as_str().filter(|text| !text.is_empty()) {
            None => Self::default().failover_after,
            Some(text) => {
                let timeout =
                    text.parse::<kube::core::Duration>().ok().filter(|t| !t.is_negative());
                Some(
                    timeout
                        .ok_or_else(|| {
                            format!("the mon timeout {} is not a duration", quoted(text))
                        })?
                        .into(),
                )
            }
        };
        let host_network =
            spec["network"]["provider"] == "host" || spec["network"]["hostNetwork"] == true;
        let stretch = &spec["mon"]["stretchCluster"];
        let stretch_label =
            stretch["failureDomainLabel"].as_str().unwrap_or(Volume::TOPOLOGY[0][0]);
        Ok(Self {
            placement,
            one_mon_per_node: host_network || spec["mon"]["allowMultiplePerNode"] != true,
            stretch_label: stretch["zones"].is_array().then(|| stretch_label.into()),
            failover_after: timeout
                .filter(|timeout| !timeout.is_zero() && check["disabled"] != true),
        })
    }
}

/// Reads a health message such as `1/3 mons down, quorum a,b`.
fn quorum(status: &Value) -> Result<Option<Box<[Name]>>, String> {
    let details = &status["ceph"]["details"];
    if !details["error"].is_null() {
        return Err("Rook cannot reach Ceph".into());
    }
    if details["MON_DOWN"].is_null() {
        return Ok(None);
    }
    let message = details["MON_DOWN"]["message"].as_str().unwrap_or_default();
    let names = message.rsplit_once("quorum ").map(|(_, names)| list(names));
    match names.filter(|names| !names.is_empty() && !names.iter().any(|name| name.contains(' '))) {
        Some(names) => Ok(Some(names)),
        None => Err(format!("its MON_DOWN message {} names no quorum", quoted(message))),
    }
}

impl CephCluster {
    /// Rook allows one in a namespace.
    pub fn of<'a>(snapshot: &'a Snapshot, namespace: &str) -> Option<&'a Self> {
        snapshot.table(CEPH_CLUSTERS)?.in_namespace(namespace).first().copied()
    }
}

impl From<ClusterWire> for CephCluster {
    fn from(wire: ClusterWire) -> Self {
        Self {
            key: wire.metadata.key(),
            settings: CephSettings::parse(&wire.spec),
            quorum: quorum(&wire.status),
        }
    }
}

impl Row for CephCluster {
    fn key(&self) -> &Key {
        &self.key
    }
}
